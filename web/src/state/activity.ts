// Hears of changes to any thread: lists are then read again, and the user is told when one needs them.

import { create } from "zustand";
import { host } from "../host";
import { call, onEvents, useConnection } from "../hub/connection";
import type { ThreadStatus } from "../protocol";
import { titleOf } from "../text/format";
import { go, openThreadOf, usePreferences, useView } from "./view";

const GATHER_MS = 150;
const CHANGES_LISTS = /^thread\/(started|status|name|readState|section|archived|unarchived|deleted|reverted|settings)/;

export const useListVersion = create(() => 0);
/** Goes up whenever a thread stops working, and so has spent something. */
export const useSpendingVersion = create(() => 0);
const running = new Set<string>();
let timer: number | undefined;

export function refreshLists() {
  if (timer) return;
  timer = window.setTimeout(() => {
    timer = undefined;
    useListVersion.setState((version) => version + 1, true);
  }, GATHER_MS);
}

function news(threadId: string, status: ThreadStatus): string | undefined {
  if (status.type !== "active") {
    if (!running.delete(threadId)) return undefined;
    useSpendingVersion.setState((version) => version + 1, true);
    return status.type === "systemError" ? "The turn failed" : "Finished";
  }
  running.add(threadId);
  if (status.activeFlags.length > 0)
    return status.activeFlags[0] === "waitingOnApproval" ? "Needs your approval" : "Has a question";
}

/** The answer that the user waits for then comes in a later turn. */
async function leftWorkRunning(threadId: string) {
  const { data } = await call("thread/turns/list", { threadId, limit: 1, itemsView: "notLoaded" });
  return data[0]?.tieline.quiet;
}

async function tell(threadId: string, status: ThreadStatus) {
  const body = news(threadId, status);
  const isWatched = document.hasFocus() && openThreadOf(useView.getState()) === threadId;
  if (!body || isWatched || !usePreferences.getState().notifies) return;
  const { thread } = await call("thread/read", { threadId });
  if (status.type === "idle" && (await leftWorkRunning(threadId))) return;
  if (status.type === "active" || !thread.parentThreadId)
    host.notify(titleOf(thread), body, () => go("thread", threadId));
}

onEvents((events) => {
  for (const event of events) {
    if (CHANGES_LISTS.test(event.method) || event.method === "tieline/job/progress") refreshLists();
    if (event.method === "thread/status/changed") tell(event.params.threadId, event.params.status).catch(() => {});
    if (event.method === "thread/deleted" && openThreadOf(useView.getState()) === event.params.threadId) go("new");
  }
});

useConnection.subscribe(({ epoch }, earlier) => {
  if (epoch !== earlier.epoch) call("tieline/job/list", { follow: true, limit: 1 }).catch(() => {});
});
