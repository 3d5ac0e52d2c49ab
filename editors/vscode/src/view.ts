// The webview. While it is hidden its page has no connection, and when it is shown it catches up from the hub.

import { readFileSync } from "node:fs";
import * as vscode from "vscode";
import type { ExtensionCalls, PageEvents, ToExtension, ToPage } from "../../../web/src/host/messages";
import type { Hub } from "./hub";
import { settings } from "./launch";
import type { Link } from "./link";
import { messageOf, Refusal } from "./refusal";
import type { Threads } from "./workspace";

const REST_AFTER_MS = 1000;
const PAGE_KEY = "page.";
/** VS Code writes a workspace's whole state at each change, so a draft's larger images stay in memory. */
const LARGEST_STORED = 200_000;

type OwnCalls = "start" | "connect" | "send" | "disconnect" | "remember" | "noteAddress";

function pageFor(webview: vscode.Webview, folder: vscode.Uri): string {
  const own = webview.cspSource;
  const policy = `default-src 'none'; script-src ${own}; style-src ${own}; font-src ${own}; img-src ${own} data:;
    connect-src ${own}; worker-src blob:; base-uri 'none'; form-action 'none'`;
  return readFileSync(vscode.Uri.joinPath(folder, "index.html").fsPath, "utf8")
    .replaceAll('"./', () => `"${webview.asWebviewUri(folder)}/`)
    .replace("<head>", () => `<head><meta http-equiv="Content-Security-Policy" content="${policy}">`);
}

export class ChatView implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private link?: Link;
  /** Counts the pages, so that a connection is not left to one that has gone. */
  private pages = 0;
  /** What the page is to be told once it has connected. */
  private waiting?: ToPage[] = [];
  private address = "";
  private resting?: NodeJS.Timeout;
  private readonly remembered = new Map<string, unknown>();
  private readonly calls: ExtensionCalls;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly hub: Hub,
    private readonly threads: Threads,
    actions: Omit<ExtensionCalls, OwnCalls>,
  ) {
    const state = context.workspaceState;
    for (const key of state.keys().filter((key) => key.startsWith(PAGE_KEY))) {
      this.remembered.set(key.slice(PAGE_KEY.length), state.get(key));
    }
    this.calls = {
      ...actions,
      start: async () => {
        this.dropPage();
        const autoResume = settings().get("autoResume", "mappedOrLatest");
        return { remembered: Object.fromEntries(this.remembered), address: this.address, autoResume };
      },
      connect: () => this.connect(),
      send: async (message) => this.link?.send(JSON.parse(message)),
      disconnect: async () => this.link?.close(),
      remember: async (key, given) => {
        const value = given ?? undefined;
        this.remembered.set(key, value);
        await state.update(PAGE_KEY + key, JSON.stringify(value ?? null).length <= LARGEST_STORED ? value : undefined);
      },
      noteAddress: async (address) => {
        this.address = address;
      },
    };
  }

  resolveWebviewView(view: vscode.WebviewView) {
    const folder = vscode.Uri.joinPath(this.context.extensionUri, "web");
    this.view = view;
    view.webview.options = { enableScripts: true, localResourceRoots: [folder] };
    view.webview.onDidReceiveMessage((message) => this.answer(message));
    view.onDidChangeVisibility(() => this.restWhileHidden());
    view.onDidDispose(() => {
      if (this.view !== view) return;
      this.view = undefined;
      this.dropPage();
    });
    view.webview.html = pageFor(view.webview, folder);
  }

  tell<E extends "compose" | "command" | "go">(event: E, value: PageEvents[E]) {
    if (this.waiting) this.waiting.push({ event, value });
    else this.post({ event, value });
  }

  showWorkspace = async () => {
    const value = this.link && (await this.threads.workspace().catch(() => undefined));
    if (value?.roots[0]) this.post({ event: "workspace", value });
  };

  private post(message: ToPage) {
    this.view?.webview.postMessage(message);
  }

  /** The page may be between two calls, as when it starts a thread and then sends the message. */
  private restWhileHidden() {
    clearTimeout(this.resting);
    if (this.view?.visible || !this.link) return;
    this.resting = setTimeout(() => {
      if (!this.link?.isIdleFor(REST_AFTER_MS)) return this.restWhileHidden();
      this.link.close();
      this.waiting ??= [];
    }, REST_AFTER_MS);
  }

  private async shown() {
    const { view } = this;
    if (!view || view.visible) return;
    await new Promise<void>((resolve) => {
      const listening = view.onDidChangeVisibility(() => resolve(listening.dispose()));
    });
  }

  private dropPage() {
    const { link } = this;
    [this.link, this.waiting] = [undefined, this.waiting ?? []];
    this.pages++;
    link?.close();
  }

  private async connect() {
    const page = this.pages;
    await this.shown();
    const link: Link = await this.hub.open({
      onMessage: (_, value) => this.link === link && this.post({ event: "message", value }),
      onClose: () => {
        if (this.link !== link) return;
        this.link = undefined;
        this.post({ event: "closed", value: null });
      },
    });
    try {
      const workspace = await this.threads.workspace();
      if (page !== this.pages) throw new Error("The page has gone.");
      this.link = link;
      this.restWhileHidden();
      for (const message of this.waiting ?? []) this.post(message);
      this.waiting = undefined;
      return workspace;
    } catch (error) {
      link.close();
      throw error;
    }
  }

  private async answer({ id, name, args }: ToExtension) {
    try {
      if (!Object.hasOwn(this.calls, name)) throw new Error(`The extension has no call \`${name}\`.`);
      this.post({ id, result: await (this.calls[name] as (...args: unknown[]) => unknown)(...args) });
    } catch (error) {
      this.post({ id, failure: { code: error instanceof Refusal ? error.code : "failed", message: messageOf(error) } });
    }
  }
}
