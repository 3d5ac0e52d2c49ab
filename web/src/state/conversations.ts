// Follows the threads that are on screen, and keeps the last few so that going back is instant.

import { useEffect } from "react";
import { create } from "zustand";
import { call, onEvents, useConnection } from "../hub/connection";
import { Failure } from "../hub/failure";
import { accessOf } from "./choices";
import { apply, type Conversation, UNLOADED, withNewestPage, withOlderPage } from "./conversation";

const KEPT_THREADS = 8;
const FIRST_PAGE = { limit: 25, sortDirection: "desc", itemsView: "full" } as const;

const useConversations = create<Record<string, Conversation>>(() => ({}));
const followed = new Set<string>();

export const conversation = (id: string) => useConversations.getState()[id] ?? UNLOADED;

export function useConversation<T>(id: string | undefined, select: (state: Conversation) => T): T {
  return useConversations((all) => select(all[id ?? ""] ?? UNLOADED));
}

/** Whether an item waits for approval. */
export function useIsAsked(itemId: string): boolean {
  return useConversations((all) =>
    Object.values(all).some(({ asks }) => asks.some(({ params }) => "itemId" in params && params.itemId === itemId)),
  );
}

export function update(id: string, change: (state: Conversation) => Partial<Conversation>) {
  useConversations.setState({ [id]: { ...conversation(id), ...change(conversation(id)) } });
}

/** What cannot be read now is read on the next connection. */
function settle(id: string, reading: Promise<unknown>) {
  reading.catch((error) => error.code !== "connection-lost" && update(id, () => ({ failure: Failure.of(error) })));
}

async function readThread(threadId: string) {
  const { thread, readState } = await call("thread/read", { threadId });
  update(threadId, () => ({ thread, readState }));
}

async function readQueue(threadId: string) {
  const { data } = await call("thread/queue/list", { threadId, limit: 1000 });
  update(threadId, () => ({ queue: data }));
}

/** Resuming may have to start an agent, so the history is shown first. */
async function readHistory(threadId: string) {
  const page = await call("thread/turns/list", { threadId, ...FIRST_PAGE });
  update(threadId, (state) => withNewestPage(state, page));
}

/** The hub takes the snapshot and the subscription in one step, and then repeats its open requests. */
async function resume(threadId: string) {
  try {
    const opened = await call("thread/resume", { threadId, excludeTurns: true, initialTurnsPage: FIRST_PAGE });
    const { model, reasoningEffort: effort, sandbox, approvalPolicy, collaborationMode, initialTurnsPage } = opened;
    update(threadId, (state) => ({
      ...(initialTurnsPage && withNewestPage(state, initialTurnsPage)),
      choices: { model, effort, access: accessOf(sandbox, approvalPolicy), mode: collaborationMode?.mode ?? "default" },
      ...opened.tieline,
      isArchived: false,
      failure: undefined,
    }));
  } catch (error) {
    if (!Failure.of(error).message.includes("is archived")) throw error;
    return update(threadId, () => ({ isArchived: true }));
  }
  const [{ goal }] = await Promise.all([call("thread/goal/get", { threadId }), readQueue(threadId)]);
  update(threadId, () => ({ goal }));
}

export function open(threadId: string) {
  update(threadId, () => ({ asks: [] }));
  const history = conversation(threadId).isLoaded ? undefined : readHistory(threadId);
  settle(threadId, Promise.all([history, readThread(threadId), resume(threadId)]));
}

function leave(threadId: string) {
  followed.delete(threadId);
  call("thread/unsubscribe", { threadId }).catch(() => {});
  update(threadId, () => ({ pending: [], asks: [] }));
  const others = Object.entries(useConversations.getState()).filter(([id]) => id !== threadId);
  useConversations.setState(
    Object.fromEntries([...others.slice(-KEPT_THREADS), [threadId, conversation(threadId)]]),
    true,
  );
}

export function useFollowing(threadId: string) {
  const epoch = useConnection((state) => state.epoch);
  useEffect(() => {
    followed.add(threadId);
    return () => leave(threadId);
  }, [threadId]);
  useEffect(() => {
    if (epoch > 0) open(threadId);
  }, [threadId, epoch]);
}

/** Returns whether there were any. */
export async function loadOlder(threadId: string, limit = 50): Promise<boolean> {
  const cursor = conversation(threadId).olderCursor;
  if (!cursor) return false;
  const page = await call("thread/turns/list", { threadId, ...FIRST_PAGE, cursor, limit });
  update(threadId, (state) => withOlderPage(state, cursor, page));
  return true;
}

onEvents((events) => {
  const changed: Record<string, Conversation> = {};
  for (const event of events) {
    const id = "threadId" in event.params ? event.params.threadId : "";
    if (id in useConversations.getState()) changed[id] = apply(changed[id] ?? conversation(id), event);
  }
  useConversations.setState(changed);
  for (const { method, params } of events) {
    const id = "threadId" in params ? params.threadId : "";
    if (!followed.has(id)) continue;
    if (method === "thread/queue/changed") settle(id, readQueue(id));
    if (method === "turn/completed" || method === "turn/started") settle(id, readThread(id));
    if (method === "thread/unarchived" || method === "thread/reverted") open(id);
  }
});
