// One open thread, and how each event changes it. Nothing here does I/O, and what an event leaves alone keeps its identity.

import type { Failure } from "../hub/failure";
import type {
  Ask,
  Goal,
  HubEvent,
  Item,
  ListedThread,
  Notice,
  Page,
  Queued,
  ReadState,
  TokenUsage,
  Turn,
  TurnFacts,
  UserInput,
} from "../protocol";
import { type Choices, choicesOf } from "./choices";

/** A message that was sent, and that the thread does not show yet. */
export interface Pending {
  clientId: string;
  input: UserInput[];
}

export interface Conversation {
  thread?: ListedThread;
  readState?: ReadState | null;
  /** Known once the page follows the thread. */
  choices?: Choices;
  isLoaded: boolean;
  isArchived: boolean;
  failure?: Failure;
  /** The newest turns, oldest first. */
  turns: Turn[];
  olderCursor?: string | null;
  /** Those since the last turn. The next turn takes them over. */
  notices: Notice[];
  /** Why nothing can be sent for now. */
  readOnly?: string | null;
  pending: Pending[];
  queue: Queued[];
  asks: Ask[];
  usage?: TokenUsage;
  goal?: Goal | null;
}

export const UNLOADED: Conversation = {
  isLoaded: false,
  isArchived: false,
  turns: [],
  notices: [],
  pending: [],
  queue: [],
  asks: [],
};

export function runningTurn({ turns }: Conversation): Turn | undefined {
  const last = turns.at(-1);
  return last?.status === "inProgress" ? last : undefined;
}

/** Takes the newest page as the truth. Older turns stay if it joins them, so that a reader keeps their place. */
export function withNewestPage(state: Conversation, page: Page<Turn>): Conversation {
  const newest = page.data.toReversed();
  const joint = state.turns.findIndex((turn) => turn.id === newest[0]?.id);
  const older = joint > 0 ? state.turns.slice(0, joint) : [];
  const olderCursor = joint > 0 ? state.olderCursor : page.nextCursor;
  const pending = newest.flatMap((turn) => turn.items).reduce(withoutArrived, state.pending);
  return { ...state, isLoaded: true, turns: [...older, ...newest], olderCursor, pending };
}

export function withOlderPage(state: Conversation, cursor: string, page: Page<Turn>): Conversation {
  if (state.olderCursor !== cursor) return state;
  return { ...state, turns: [...page.data.toReversed(), ...state.turns], olderCursor: page.nextCursor };
}

function withoutArrived(pending: Pending[], item: Item): Pending[] {
  return item.type === "userMessage" ? pending.filter((sent) => sent.clientId !== item.clientId) : pending;
}

function upsert<T extends { id: string }>(list: T[], entry: T): T[] {
  const index = list.findLastIndex(({ id }) => id === entry.id);
  return index < 0 ? [...list, entry] : list.with(index, entry);
}

function changeItems(state: Conversation, turnId: string, change: (items: Item[]) => Item[]): Conversation {
  const turn = state.turns.findLast(({ id }) => id === turnId);
  return turn ? { ...state, turns: upsert(state.turns, { ...turn, items: change(turn.items) }) } : state;
}

function extendPart(parts: string[] = [], index: number, text: string): string[] {
  const length = Math.max(parts.length, index + 1);
  return Array.from({ length }, (_, at) => (parts[at] ?? "") + (at === index ? text : ""));
}

function extended(item: Item, part: { delta: string; summaryIndex?: number; contentIndex?: number }): Item {
  switch (item.type) {
    case "agentMessage":
    case "plan":
      return { ...item, text: item.text + part.delta };
    case "commandExecution":
      // The hub's own item keeps the start as well, and replaces this one when the command ends.
      return { ...item, aggregatedOutput: ((item.aggregatedOutput ?? "") + part.delta).slice(-(2 ** 20)) };
    case "reasoning":
      return part.contentIndex === undefined
        ? { ...item, summary: extendPart(item.summary, part.summaryIndex ?? 0, part.delta) }
        : { ...item, content: extendPart(item.content, part.contentIndex, part.delta) };
    default:
      return item;
  }
}

function changeRunning(state: Conversation, facts: Partial<TurnFacts>): Conversation {
  const turn = runningTurn(state);
  return turn ? { ...state, turns: upsert(state.turns, { ...turn, tieline: { ...turn.tieline, ...facts } }) } : state;
}

/** Places it as the hub does, whose own record comes with the turn's end. */
function withNotice(state: Conversation, heard: Omit<Notice, "position">): Conversation {
  if (heard.message === state.readOnly) return state;
  const turn = runningTurn(state);
  const notice = { ...heard, position: turn?.items.length ?? 0 };
  // A run of retries is one row.
  const stays = (earlier: Notice) =>
    notice.isRetry ? !earlier.isRetry || earlier.position !== notice.position : earlier.message !== notice.message;
  const notices = [...((turn ? turn.tieline.notices : state.notices) ?? []).filter(stays), notice];
  return turn ? changeRunning(state, { notices }) : { ...state, notices };
}

function changeThread(state: Conversation, change: Partial<ListedThread>): Conversation {
  return state.thread ? { ...state, thread: { ...state.thread, ...change } } : state;
}

export function apply(state: Conversation, event: HubEvent): Conversation {
  if ("id" in event) return { ...state, asks: [...state.asks.filter(({ id }) => id !== event.id), event] };
  switch (event.method) {
    case "turn/started":
    case "turn/completed": {
      const { turn } = event.params;
      const items = state.turns.findLast(({ id }) => id === turn.id)?.items ?? [];
      const pending = event.method === "turn/completed" ? [] : state.pending;
      return { ...state, turns: upsert(state.turns, { ...turn, items }), pending, notices: UNLOADED.notices };
    }
    case "item/started":
    case "item/completed": {
      const { turnId, item } = event.params;
      return {
        ...changeItems(state, turnId, (items) => upsert(items, item)),
        pending: withoutArrived(state.pending, item),
      };
    }
    case "item/agentMessage/delta":
    case "item/plan/delta":
    case "item/reasoning/summaryTextDelta":
    case "item/reasoning/textDelta":
    case "item/commandExecution/outputDelta":
      return changeItems(state, event.params.turnId, (items) => {
        const item = items.findLast(({ id }) => id === event.params.itemId);
        return item ? upsert(items, extended(item, event.params)) : items;
      });
    case "turn/plan/updated":
      return changeRunning(state, { checklist: event.params.plan });
    case "warning":
      return withNotice(state, { message: event.params.message, isRetry: false });
    case "error": {
      const { message, additionalDetails: detail } = event.params.error;
      return event.params.willRetry ? withNotice(state, { message, detail, isRetry: true }) : state;
    }
    case "serverRequest/resolved":
      return { ...state, asks: state.asks.filter(({ id }) => id !== event.params.requestId) };
    case "thread/settings/updated":
      return { ...state, choices: choicesOf(event.params.threadSettings) };
    case "thread/tokenUsage/updated":
      return { ...state, usage: event.params.tokenUsage };
    case "thread/goal/updated":
      return { ...state, goal: event.params.goal };
    case "thread/goal/cleared":
      return { ...state, goal: null };
    case "thread/readState/changed":
      return { ...state, readState: event.params.readState };
    case "thread/name/updated":
      return changeThread(state, { name: event.params.threadName });
    case "thread/section/changed":
      return changeThread(state, { section: event.params.sectionId ? { id: event.params.sectionId } : null });
    case "thread/archived":
      return { ...state, isArchived: true, asks: [] };
    default:
      return state;
  }
}
