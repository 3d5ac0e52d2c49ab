// Work that the page hands to the other vendor, or to both.

import { host } from "../host";
import { call } from "../hub/connection";
import type { Item, Turn } from "../protocol";
import { otherVendor } from "../state/agents";
import { conversation } from "../state/conversations";
import { asDraft } from "../state/drafts";
import { go, showPanel } from "../state/view";
import { titleOf } from "../text/format";

const LONGEST_CONTEXT = 200_000;
const REVIEW =
  "Review the turn that another coding agent has just taken in this folder. Check its changes and its claims against " +
  "the files. List real problems, the worst first, each with its file and line. If there are none, say so briefly.";

function retold(item: Item): string[] {
  if (item.type === "userMessage") return [`The user asked:\n${asDraft(item.content).text}`];
  if (item.type === "agentMessage" || item.type === "plan") return [`The agent said:\n${item.text}`];
  if (item.type === "commandExecution") return [`It ran (${item.status}): ${item.command}`];
  if (item.type !== "fileChange") return [];
  return item.changes.map(({ path, kind, diff }) => `File change (${kind.type}, ${item.status}): ${path}\n${diff}`);
}

export async function askForReview(threadId: string, turn: Turn) {
  const { thread } = conversation(threadId);
  const job = await call("tieline/job/start", {
    prompt: { text: REVIEW, context: turn.items.flatMap(retold).join("\n\n").slice(0, LONGEST_CONTEXT) },
    options: { agent: otherVendor(turn.tieline.agent), sandbox: "read-only" },
    cwd: thread?.cwd,
    parent: threadId,
    name: thread && `Review: ${titleOf(thread)}`,
  });
  showPanel({ kind: "review", job: job.threadId });
}

/** The pairs of jobs that were started together, newest first. */
export const comparisons = () => host.recall<string[][]>("comparisons") ?? [];

export async function sendToBoth(cwd: string, text: string) {
  const pair: string[] = [];
  try {
    for (const agent of ["claude", "codex"]) {
      const options = { agent, sandbox: "workspace-write" } as const;
      pair.push((await call("tieline/job/start", { prompt: { text }, options, cwd, worktree: true })).threadId);
    }
  } catch (error) {
    await Promise.allSettled(pair.map((job) => call("tieline/job/cancel", { job })));
    throw error;
  }
  host.remember("comparisons", [pair, ...comparisons().slice(0, 50)]);
  go("compare", ...pair);
}
