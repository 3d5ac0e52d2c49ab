// Where the user is, and what is open over or beside it.

import type { ReactNode } from "react";
import { create } from "zustand";
import { host } from "../host";
import { Failure } from "../hub/failure";
import type { FileLocation } from "../text/links";

export type Panel =
  | { kind: "changes" | "files" | "commit" }
  | ({ kind: "file" } & FileLocation)
  | { kind: "review"; job: string }
  | { kind: "explain"; turn: string; item: string };

export interface Toast {
  message: string;
  code?: string;
  action?: { label: string; run(): unknown };
}

interface View {
  /** The parts of the address after `#/`, such as `["thread", ID]`. */
  route: string[];
  panel?: Panel;
  dialog?: ReactNode;
  /** The text in the find bar, when that is open. */
  find?: string;
  isDrawerOpen: boolean;
  toasts: Toast[];
}

const currentRoute = () => location.hash.slice(2).split("/").filter(Boolean);

export const useView = create<View>(() => ({ route: currentRoute(), isDrawerOpen: false, toasts: [] }));

function showRoute() {
  const route = currentRoute();
  if (route.join() === useView.getState().route.join()) return;
  useView.setState({ route, panel: undefined, find: undefined, isDrawerOpen: false });
}
addEventListener("hashchange", showRoute);

export function go(...route: string[]) {
  location.hash = `/${route.join("/")}`;
  showRoute();
  useView.setState({ isDrawerOpen: false });
}

export const openThreadOf = ({ route }: View) => (route[0] === "thread" ? route[1] : undefined);
export const showPanel = (panel?: Panel) => useView.setState({ panel });
export const showDialog = (dialog?: ReactNode) => useView.setState({ dialog });
export const closeDialog = () => showDialog();

export function dismiss(gone: Toast) {
  useView.setState(({ toasts }) => ({ toasts: toasts.filter((other) => other !== gone) }));
}

export function toast(shown: Toast) {
  useView.setState(({ toasts }) => ({
    toasts: [...toasts.filter(({ message }) => message !== shown.message).slice(-2), shown],
  }));
  setTimeout(() => dismiss(shown), shown.code || shown.action ? 15_000 : 4000);
}

/** Does something that the user asked for, and tells them if it fails. Returns whether it worked. */
export async function attempt(work: () => unknown): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    const { message, code } = Failure.of(error);
    toast({ message, code });
    return false;
  }
}

export interface Preferences {
  theme: "system" | "light" | "dark";
  notifies: boolean;
  reopensThread: boolean;
  isSidebarHidden: boolean;
  showsAllFolders: boolean;
}

export const usePreferences = create<Preferences>(() => ({
  theme: "system",
  notifies: false,
  reopensThread: true,
  isSidebarHidden: false,
  showsAllFolders: false,
  ...host.recall<Preferences>("preferences"),
}));
usePreferences.subscribe((preferences) => host.remember("preferences", preferences));

/** The side bar is then a drawer, and a panel covers the thread. */
export const isNarrow = () => matchMedia("(width < 860px)").matches;

export function toggleSidebar() {
  if (isNarrow()) useView.setState(({ isDrawerOpen }) => ({ isDrawerOpen: !isDrawerOpen }));
  else if (useView.getState().panel && matchMedia("(width < 1180px)").matches) {
    // The panel has taken its room.
    showPanel();
    usePreferences.setState({ isSidebarHidden: false });
  } else usePreferences.setState(({ isSidebarHidden }) => ({ isSidebarHidden: !isSidebarHidden }));
}
