// A conversation as the flat list that is drawn. The rows of a turn that has not changed keep their identity.

import type { Item, ItemOf, PlanStep, Turn } from "../protocol";
import { AFTER_THE_TURN, type Conversation, type Notice, type Pending } from "../state/conversation";

export type Row = { key: string } & (
  | { kind: "item"; turnId: string; item: Item; isFirst: boolean; isStreaming: boolean }
  | { kind: "explored"; items: ItemOf<"commandExecution">[] }
  | { kind: "switch"; agent: string }
  | { kind: "notice"; notice: Notice }
  | { kind: "steps"; steps: PlanStep[] }
  | { kind: "pending"; pending: Pending }
  | { kind: "working"; since?: number | null }
  | { kind: "end"; turn: Turn }
);

type Source = Pick<Conversation, "turns" | "notices" | "steps" | "pending">;

export const itemKey = (turnId: string, itemId: string) => `${turnId}/${itemId}`;

function onlyLooks(item: Item): item is ItemOf<"commandExecution"> {
  if (item.type !== "commandExecution" || item.source === "userShell" || item.status === "declined") return false;
  return item.commandActions.length > 0 && item.commandActions.every((action) => action.type !== "unknown");
}

function isBlank(item: Item): boolean {
  if (item.type === "reasoning") return ![...(item.summary ?? []), ...(item.content ?? [])].some(Boolean);
  return item.type === "agentMessage" && !item.text;
}

const noticeRow = (notice: Notice): Row => ({
  key: `notice/${notice.turnId}/${notice.message}`,
  kind: "notice",
  notice,
});

function rowsOfTurn(turn: Turn, { notices, steps }: Source): Row[] {
  const rows: Row[] = [];
  const own = notices.filter((notice) => notice.turnId === turn.id);
  turn.items.forEach((item, index) => {
    const [key, last] = [itemKey(turn.id, item.id), rows.at(-1)];
    if (!onlyLooks(item)) {
      const isStreaming = turn.status === "inProgress" && index === turn.items.length - 1;
      if (!isBlank(item)) rows.push({ key, kind: "item", turnId: turn.id, item, isFirst: index === 0, isStreaming });
    } else if (last?.kind === "explored") last.items.push(item);
    else rows.push({ key, kind: "explored", items: [item] });
    // The prompt stays first, even if a notice came before it.
    rows.push(...own.filter(({ position }) => Math.max(position, 1) === index + 1).map(noticeRow));
  });
  if (turn.items.length === 0) rows.push(...own.filter(({ position }) => position === 0).map(noticeRow));
  const plan = steps[turn.id];
  if (plan?.length) rows.push({ key: `steps/${turn.id}`, kind: "steps", steps: plan });
  if (turn.status !== "inProgress") rows.push({ key: `end/${turn.id}`, kind: "end", turn });
  return [...rows, ...own.filter(({ position }) => position === AFTER_THE_TURN).map(noticeRow)];
}

const known = new WeakMap<Turn, Pick<Source, "notices" | "steps"> & { rows: Row[] }>();

export function rowsOf(source: Source): Row[] {
  const { turns, notices, steps, pending } = source;
  const rows = notices.filter((notice) => !notice.turnId).map(noticeRow);
  let agent: string | undefined;
  for (const turn of turns) {
    if (agent && turn.tieline.agent !== agent)
      rows.push({ key: `switch/${turn.id}`, kind: "switch", agent: turn.tieline.agent });
    agent = turn.tieline.agent;
    let cached = known.get(turn);
    if (cached?.notices !== notices || cached.steps !== steps) {
      cached = { notices, steps, rows: rowsOfTurn(turn, source) };
      known.set(turn, cached);
    }
    for (const row of cached.rows) rows.push(row);
  }
  for (const sent of pending) rows.push({ key: `pending/${sent.clientId}`, kind: "pending", pending: sent });
  const last = turns.at(-1);
  if (last?.status === "inProgress") rows.push({ key: "working", kind: "working", since: last.startedAt });
  else if (pending.length > 0) rows.push({ key: "working", kind: "working" });
  return rows;
}
