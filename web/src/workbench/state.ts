// What the panels around the chat share. This is all of them that the first load carries, with Tools.tsx.

import { create } from "zustand";
import { host } from "../host";
import { call, onEvents, useConnection } from "../hub/connection";
import type { TerminalInfo } from "../protocol";
import { conversation } from "../state/conversations";
import { openThreadOf, showPanel, useView } from "../state/view";

interface Habits {
  showsTerminal: boolean;
  terminal?: number;
  terminalHeight: number;
  panelWidth?: number;
  pushes: boolean;
  explainsTurns: boolean;
  dictates: boolean;
  listensOnFocus: boolean;
  /** The least loudness that can be speech, from 0 to 1. */
  speechLevel: number;
}

export const useHabits = create<Habits>(() => ({
  showsTerminal: false,
  terminalHeight: 280,
  pushes: false,
  explainsTurns: false,
  dictates: false,
  listensOnFocus: false,
  speechLevel: 0.012,
  ...host.recall<Habits>("workbench"),
}));
useHabits.subscribe((habits) => host.remember("workbench", habits));

interface Bench {
  /** Where the open thread works, or the next one will, and its model. */
  cwd?: string;
  model?: string;
  terminals: TerminalInfo[];
  showsTree: boolean;
  /** Goes up whenever files may have changed. */
  diskVersion: number;
}

export const useBench = create<Bench>(() => ({ terminals: [], showsTree: false, diskVersion: 0 }));

export const currentFolder = () => useBench.getState().cwd ?? useConnection.getState().workspace?.roots[0].path ?? "";
export const noteDiskChange = () => useBench.setState(({ diskVersion }) => ({ diskVersion: diskVersion + 1 }));
export const useDiskVersion = () => useBench((bench) => bench.diskVersion);
export const showTerminal = (terminal: number) =>
  host.editor?.showTerminal(terminal) ?? useHabits.setState({ showsTerminal: true, terminal });

export async function newTerminal() {
  showTerminal((await call("tieline/terminal/open", { cwd: currentFolder() })).id);
}

export async function toggleTerminal() {
  if (useHabits.getState().showsTerminal) useHabits.setState({ showsTerminal: false });
  else if (useBench.getState().terminals.length > 0) useHabits.setState({ showsTerminal: true });
  else await newTerminal();
}

export function toggleFiles() {
  const kind = useView.getState().panel?.kind;
  useBench.setState({ showsTree: true });
  showPanel(kind === "files" || kind === "file" ? undefined : { kind: "files" });
}

export const toggleCommit = () =>
  showPanel(useView.getState().panel?.kind === "commit" ? undefined : { kind: "commit" });

function takeTerminals({ terminals }: { terminals: TerminalInfo[] }) {
  useBench.setState({ terminals });
  if (terminals.length === 0) useHabits.setState({ showsTerminal: false });
}

/** The hub keeps the answer, so the panel later opens at once. */
function explainAhead(thread: string, turn: string) {
  const items = conversation(thread).turns.find(({ id }) => id === turn)?.items;
  const isWanted = useHabits.getState().explainsTurns && openThreadOf(useView.getState()) === thread;
  if (isWanted && items?.some(({ type }) => type === "commandExecution"))
    call("tieline/turn/explain", { thread, turn }).catch(() => {});
}

useConnection.subscribe(({ epoch }, earlier) => {
  if (epoch !== earlier.epoch) call("tieline/terminal/list", {}).then(takeTerminals, () => {});
});
addEventListener("focus", noteDiskChange);
onEvents((events) => {
  for (const { method, params } of events) {
    if (method === "tieline/terminal/changed") takeTerminals(params);
    if (method === "turn/completed") explainAhead(params.threadId, params.turn.id);
    if (method === "turn/completed" || (method === "item/completed" && params.item.type === "fileChange"))
      noteDiskChange();
  }
});
