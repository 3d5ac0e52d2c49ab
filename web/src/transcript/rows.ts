// A conversation as the flat list that is drawn. The rows of a turn that has not changed keep their identity.

import type { Item, ItemOf, Notice, PlanStep, Turn } from "../protocol";
import type { Conversation, Pending } from "../state/conversation";

export type Row = { key: string } & (
  | { kind: "item"; turnId: string; item: Item; isFirst: boolean; isStreaming: boolean }
  | { kind: "explored"; turnId: string; items: ItemOf<"commandExecution">[] }
  | { kind: "switch"; agent: string }
  | { kind: "notice"; notice: Notice; isPast: boolean }
  | { kind: "steps"; steps: PlanStep[] }
  | { kind: "pending"; pending: Pending }
  | { kind: "working"; since?: number | null }
  | { kind: "end"; turn: Turn }
);

type Source = Pick<Conversation, "turns" | "notices" | "pending">;

export const itemKey = (turnId: string, itemId: string) => `${turnId}/${itemId}`;

function onlyLooks(item: Item): item is ItemOf<"commandExecution"> {
  if (item.type !== "commandExecution" || item.source === "userShell" || item.status === "declined") return false;
  return item.commandActions.length > 0 && item.commandActions.every((action) => action.type !== "unknown");
}

function isBlank(item: Item): boolean {
  if (item.type === "reasoning") return ![...(item.summary ?? []), ...(item.content ?? [])].some(Boolean);
  return item.type === "agentMessage" && !item.text;
}

const noticeRow = (owner: string, notice: Notice, isPast = false): Row => ({
  key: `notice/${owner}/${notice.isRetry ? notice.position : notice.message}`,
  kind: "notice",
  notice,
  isPast,
});

function rowsOfTurn(turn: Turn): Row[] {
  const rows: Row[] = [];
  const { notices = [], checklist = [] } = turn.tieline;
  const count = turn.items.length;
  // The prompt stays first, even if a notice came before it.
  const noticesAfter = (items: number) =>
    notices
      .filter(({ position }) => Math.min(Math.max(position, 1), count) === items)
      .map((notice) => noticeRow(turn.id, notice, turn.status !== "inProgress" || items < count));
  rows.push(...noticesAfter(0));
  turn.items.forEach((item, index) => {
    const [key, last] = [itemKey(turn.id, item.id), rows.at(-1)];
    if (!onlyLooks(item)) {
      const isStreaming = turn.status === "inProgress" && index === turn.items.length - 1;
      if (!isBlank(item)) rows.push({ key, kind: "item", turnId: turn.id, item, isFirst: index === 0, isStreaming });
    } else if (last?.kind === "explored") last.items.push(item);
    else rows.push({ key, kind: "explored", turnId: turn.id, items: [item] });
    rows.push(...noticesAfter(index + 1));
  });
  if (checklist.length > 0) rows.push({ key: `steps/${turn.id}`, kind: "steps", steps: checklist });
  if (turn.status !== "inProgress") rows.push({ key: `end/${turn.id}`, kind: "end", turn });
  return rows;
}

export function holdsItem(row: Row, { turnId, itemId }: { turnId: string; itemId: string }): boolean {
  if (row.kind !== "explored") return row.key === itemKey(turnId, itemId);
  return row.turnId === turnId && row.items.some(({ id }) => id === itemId);
}

/** An agent may give the same warning each time that it, or a turn, starts. */
function isRepeated({ message, position, isRetry }: Notice, earlier?: Turn): boolean {
  return !isRetry && position <= 1 && Boolean(earlier?.tieline.notices?.some((notice) => notice.message === message));
}

const known = new WeakMap<Turn, Row[]>();

export function rowsOf({ turns, notices, pending }: Source): Row[] {
  const rows: Row[] = [];
  let earlier: Turn | undefined;
  for (const turn of turns) {
    if (earlier && turn.tieline.agent !== earlier.tieline.agent)
      rows.push({ key: `switch/${turn.id}`, kind: "switch", agent: turn.tieline.agent });
    const own = known.get(turn) ?? rowsOfTurn(turn);
    known.set(turn, own);
    for (const row of own) if (row.kind !== "notice" || !isRepeated(row.notice, earlier)) rows.push(row);
    earlier = turn;
  }
  for (const notice of notices) if (!isRepeated(notice, earlier)) rows.push(noticeRow("", notice));
  for (const sent of pending) rows.push({ key: `pending/${sent.clientId}`, kind: "pending", pending: sent });
  const last = turns.at(-1);
  if (last?.status === "inProgress") rows.push({ key: "working", kind: "working", since: last.startedAt });
  else if (pending.length > 0) rows.push({ key: "working", kind: "working" });
  return rows;
}
