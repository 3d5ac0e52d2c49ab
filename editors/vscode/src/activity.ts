// The workspace's running threads: in the status bar, and followed so that their tools work while the chat is hidden.

import * as vscode from "vscode";
import type { Thread } from "../../../web/src/protocol";
import { titleOf } from "../../../web/src/text/format";
import { type Hub, ORIGINATOR } from "./hub";
import { messageOf } from "./refusal";
import type { Threads } from "./workspace";

const GATHER_MS = 50;
const AFTER_CLOSING_MS = 1000;

const isWaiting = ({ status }: Thread) => status.type === "active" && status.activeFlags.length > 0;

export class Activity {
  private readonly item = vscode.window.createStatusBarItem("tieline", vscode.StatusBarAlignment.Right);
  private readonly followed = new Set<string>();
  private active: Thread[] = [];
  private timer?: NodeJS.Timeout;
  private isDisposed = false;

  constructor(
    private readonly hub: Hub,
    private readonly threads: Threads,
    private readonly output: vscode.LogOutputChannel,
  ) {
    Object.assign(this.item, { name: "tieline", command: "tieline.showActive" });
    hub.onEvent(({ method }) => {
      if (method === "closed") this.followed.clear();
      if (method === "closed") this.refreshIn(AFTER_CLOSING_MS);
      if (["opened", "thread/status/changed", "thread/name/updated"].includes(method)) this.refresh();
    });
    threads.onChange(this.refresh);
    this.refresh();
  }

  refresh = () => this.refreshIn(GATHER_MS);

  /** The id of the thread that the user wants to see, if any is at work. */
  async pick(): Promise<string | undefined> {
    if (this.active.length <= 1) return this.active[0]?.id;
    const items = this.active.map((thread) => ({
      id: thread.id,
      label: titleOf(thread),
      description: isWaiting(thread) ? "needs you" : "running",
    }));
    return (await vscode.window.showQuickPick(items, { title: "Running threads" }))?.id;
  }

  dispose() {
    this.isDisposed = true;
    clearTimeout(this.timer);
    this.item.dispose();
  }

  private refreshIn(ms: number) {
    clearTimeout(this.timer);
    if (!this.isDisposed) this.timer = setTimeout(() => this.read(), ms);
  }

  private async read() {
    try {
      this.active = (await this.hub.isRunning()) ? await this.activeThreads() : [];
      this.follow();
    } catch (error) {
      this.output.warn(messageOf(error));
      this.active = [];
      // The failure may have closed a connection, which is no reason to try again.
      clearTimeout(this.timer);
    }
    this.show();
  }

  private async activeThreads(): Promise<Thread[]> {
    const { roots, threads } = await this.threads.workspace();
    const { data: loaded } = await this.hub.call("thread/loaded/list", {});
    const filter = threads
      ? { includedThreadIds: loaded.filter((id) => threads.includes(id)) }
      : { includedThreadIds: loaded, cwd: roots.map(({ path }) => path) };
    return (await this.threads.matching(filter)).filter(({ status }) => status.type === "active");
  }

  /** The hub puts a tool call to the client that started the turn, or, once that has left, to another follower. */
  private follow() {
    const ours = this.hub.tools().length > 0 ? this.active.filter(({ originator }) => originator === ORIGINATOR) : [];
    for (const threadId of this.followed) {
      if (ours.some(({ id }) => id === threadId)) continue;
      this.followed.delete(threadId);
      this.hub.call("thread/unsubscribe", { threadId }).catch(() => {});
    }
    for (const { id: threadId } of ours.filter(({ id }) => !this.followed.has(id))) {
      this.followed.add(threadId);
      this.hub.call("thread/resume", { threadId, excludeTurns: true }).catch(() => this.followed.delete(threadId));
    }
  }

  private show() {
    const waiting = this.active.filter(isWaiting).length;
    const running = this.active.length - waiting;
    const counts = [running > 0 && `${running} running`, waiting > 0 && `${waiting} waiting`]
      .filter(Boolean)
      .join(", ");
    const icon = waiting > 0 ? "bell-dot" : running > 0 ? "sync~spin" : "comment-discussion";
    this.item.text = `$(${icon}) tieline${counts && `: ${counts}`}`;
    this.item.tooltip = this.active.map(titleOf).join("\n") || "Open the chat";
    this.item.backgroundColor = waiting > 0 ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    this.item.show();
  }
}
