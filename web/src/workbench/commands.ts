import { FileSearch, FolderTree, GitCommitHorizontal, Play, Settings2, Square, SquareTerminal } from "lucide-react";
import type { Command } from "../actions/commands";
import { showQuickOpen } from "../files/QuickOpen";
import { host } from "../host";
import { call } from "../hub/connection";
import type { TerminalInfo } from "../protocol";
import { currentFolder, toggleCommit, toggleFiles, toggleTerminal, useBench } from "./state";

export const runningIn = (cwd: string, terminals: TerminalInfo[]) =>
  terminals.find((terminal) => terminal.cwd === cwd && terminal.run?.canStop);

export const runProject = async (cwd = currentFolder()) => (await import("../run/Run")).run(cwd);
export const editRunCommands = async (cwd = currentFolder()) => (await import("../run/Run")).edit(cwd);

export function runOrStop(running?: TerminalInfo): Command & { icon: typeof Play } {
  if (!running) return { label: "Run the project", icon: Play, slash: "run", run: () => runProject() };
  const label = running.run?.isStopping ? "Kill the project" : "Stop the project";
  return { label, icon: Square, run: () => call("tieline/run/stop", { terminal: running.id }) };
}

export const TERMINAL = { label: "Terminal", icon: SquareTerminal, slash: "terminal", key: "`", run: toggleTerminal };
export const FILES = { label: "Files", icon: FolderTree, slash: "files", key: "E", run: toggleFiles };
export const COMMIT = { label: "Commit", icon: GitCommitHorizontal, slash: "commit", run: toggleCommit };

export function workbenchCommands(): Command[] {
  return [
    runOrStop(runningIn(currentFolder(), useBench.getState().terminals)),
    { label: "Change the run command", icon: Settings2, run: () => editRunCommands() },
    // An editor has its own.
    ...(host.editor
      ? []
      : [TERMINAL, FILES, { label: "Open a file", icon: FileSearch, slash: "open", key: "p", run: showQuickOpen }]),
    COMMIT,
  ];
}
