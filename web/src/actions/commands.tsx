// Each thing that the user can do by name, defined once for the menus, the palette, the shortcuts and `/`.

import {
  Archive,
  ArchiveRestore,
  ChartColumn,
  Download,
  FileDiff,
  FoldVertical,
  GitFork,
  History,
  LayoutList,
  NotebookText,
  PanelLeft,
  Pencil,
  Pin,
  PinOff,
  RefreshCw,
  Search,
  Settings,
  SquarePen,
  SquareTerminal,
  SunMoon,
  Target,
  Trash2,
  Upload,
  Waypoints,
} from "lucide-react";
import { showTemplates } from "../composer/Templates";
import { host } from "../host";
import type { Choice } from "../parts/Menu";
import type { ListedThread } from "../protocol";
import { conversation } from "../state/conversations";
import { go, openThreadOf, showPanel, toggleSidebar, usePreferences, useView } from "../state/view";
import { workbenchCommands } from "../workbench/commands";
import { undoRewind } from "./rewind";
import * as threads from "./threads";

export interface Command extends Choice {
  /** Its name after `/` in the composer. */
  slash?: string;
  /** A key that is pressed with Ctrl, or ⌘ on a Mac. A capital needs Shift too. */
  key?: string;
}

export const IS_MAC = navigator.platform.startsWith("Mac");

export function shortcut(key: string): string {
  const isShifted = key.length === 1 && key !== key.toLowerCase();
  const name = key.length === 1 ? key.toUpperCase() : key;
  return IS_MAC ? `${isShifted ? "⇧" : ""}⌘${name}` : `Ctrl ${isShifted ? "Shift " : ""}${name}`;
}

/** The key of a shortcut, if the event is one. */
export function keyOf(event: KeyboardEvent): string | undefined {
  if (!(IS_MAC ? event.metaKey : event.ctrlKey) || event.altKey) return undefined;
  // On a keyboard with another alphabet, a shortcut goes by where its key lies.
  const key = /^\P{ASCII}$/u.test(event.key) && event.code.startsWith("Key") ? event.code.slice(3) : event.key;
  return event.shiftKey ? key.toUpperCase() : key.toLowerCase();
}

export function filingCommands(thread: ListedThread, isArchived: boolean): Command[] {
  const isPinned = threads.isPinned(thread);
  return [
    { label: "Rename", icon: Pencil, slash: "rename", run: () => threads.askForName(thread) },
    { label: isPinned ? "Unpin" : "Pin", icon: isPinned ? PinOff : Pin, run: () => threads.togglePin(thread) },
    isArchived
      ? { label: "Unarchive", icon: ArchiveRestore, run: () => threads.unarchive(thread.id) }
      : { label: "Archive", icon: Archive, slash: "archive", run: () => threads.archive(thread.id) },
    { label: "Delete", icon: Trash2, isDangerous: true, run: () => threads.askToDelete(thread) },
  ];
}

export function toggleChanges() {
  showPanel(useView.getState().panel?.kind === "changes" ? undefined : { kind: "changes" });
}

export function openFind() {
  useView.setState(({ find }) => ({ find: find ?? "" }));
  document.querySelector<HTMLInputElement>("#find")?.select();
}

export function historyCommands(thread: ListedThread): Command[] {
  const { id } = thread;
  return [
    { label: "Find in thread", icon: Search, slash: "find", key: "f", run: openFind },
    { label: "Show changes", icon: FileDiff, slash: "diff", key: "G", run: toggleChanges },
    { label: "Set a goal", icon: Target, slash: "goal", run: () => threads.askForGoal(id) },
    { label: "Fork", icon: GitFork, slash: "fork", run: () => threads.fork(id) },
    { label: "Compact", icon: FoldVertical, slash: "compact", run: () => threads.askToCompact(id) },
    { label: "Undo the last rewind", icon: History, run: () => undoRewind(id) },
    { label: "Export", icon: Download, slash: "export", run: () => threads.askToExport(thread) },
    { label: "Continue in Claude Code", icon: SquareTerminal, run: () => threads.handOff(id, "claude") },
    { label: "Continue in Codex", icon: SquareTerminal, run: () => threads.handOff(id, "codex") },
  ];
}

function switchTheme() {
  usePreferences.setState({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
}

/** All that can be done where the user is now. */
export function allCommands(): Command[] {
  const { thread, isArchived } = conversation(openThreadOf(useView.getState()) ?? "");
  return [
    { label: "New thread", icon: SquarePen, slash: "new", key: "O", run: () => go("new") },
    ...(thread ? [...historyCommands(thread), ...filingCommands(thread, isArchived)] : []),
    ...workbenchCommands(),
    { label: "Templates", icon: NotebookText, slash: "templates", run: showTemplates },
    { label: "Jobs", icon: LayoutList, slash: "jobs", run: () => go("jobs") },
    { label: "Peers", icon: Waypoints, run: () => go("peers") },
    { label: "Usage and limits", icon: ChartColumn, slash: "usage", run: () => go("usage") },
    { label: "Settings", icon: Settings, slash: "settings", key: ",", run: () => go("settings") },
    { label: "Bring in Claude Code and Codex sessions", icon: RefreshCw, slash: "bring-in", run: threads.syncSessions },
    { label: "Import a file", icon: Upload, slash: "import", run: threads.importFile },
    { label: "Export all threads", icon: Download, slash: "export-all", run: threads.askToExportAll },
    { label: "Show or hide the side bar", icon: PanelLeft, key: "b", run: toggleSidebar },
    ...(host.editor ? [] : [{ label: "Switch between light and dark", icon: SunMoon, run: switchTheme }]),
  ];
}
