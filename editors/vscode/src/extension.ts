// tieline in VS Code: the web UI in a webview, joined to the hub through `tieline app-server`.

import * as vscode from "vscode";
import { Activity } from "./activity";
import { Hub } from "./hub";
import { locate } from "./launch";
import * as quoting from "./quoting";
import { showTerminal } from "./terminals";
import { Tokens } from "./tokens";
import { importing, saveExport } from "./transfer";
import { ChatView } from "./view";
import { openDiff, openFile, openInClaudeCode, serveDiffs, typeInTerminal } from "./viewers";
import { Threads } from "./workspace";

const { commands, window, workspace } = vscode;

/** An extension can have a place in the Secondary Side Bar from 1.106. */
function viewId(): string {
  const [major = 0, minor = 0] = vscode.version.split(".").map(Number);
  const inActivityBar = major === 1 && minor < 106;
  commands.executeCommand("setContext", "tieline.inActivityBar", inActivityBar);
  return inActivityBar ? "tieline.activityChat" : "tieline.chat";
}

export function activate(context: vscode.ExtensionContext) {
  const [id, output] = [viewId(), window.createOutputChannel("tieline", { log: true })];
  const tokens = new Tokens(context.secrets);
  const hub = new Hub(tokens, output);
  const threads = new Threads(hub, context.workspaceState);
  const activity = new Activity(hub, threads, output);
  const command = (name: string) => async () => void (await commands.executeCommand(name));
  const reveal = command(`${id}.focus`);

  const view = new ChatView(context, hub, threads, {
    openFile,
    openDiff,
    openInClaudeCode,
    typeInTerminal,
    locate,
    showTerminal: (terminal) => showTerminal(hub, terminal),
    adopt: threads.adopt,
    askForToken: tokens.ask,
    hasToken: tokens.has,
    forgetToken: tokens.forget,
    openFolder: command("vscode.openFolder"),
    manageTrust: command("workbench.trust.manage"),
    showLog: async () => output.show(),
    saveExport: (...args) => saveExport(hub, ...args),
    ...importing(hub),
    // A notification makes a link of `[text](command:…)`, and a model may have written the title.
    notify: async (title, body) =>
      Boolean(await window.showInformationMessage(`${body}: ${title.replaceAll("](", "] (")}`, "Open")),
  });

  const composing =
    (quote: (...args: unknown[]) => string) =>
    (...args: unknown[]) => {
      view.tell("compose", quote(...args));
      return reveal();
    };
  const inPage = (name: string) => () => {
    view.tell("command", name);
    return reveal();
  };
  const handlers = {
    open: reveal,
    newThread() {
      view.tell("go", ["new"]);
      return reveal();
    },
    async showActive() {
      const thread = await activity.pick();
      if (thread) view.tell("go", ["thread", thread]);
      return reveal();
    },
    sendSelection: composing(quoting.selection),
    sendFile: composing(quoting.files),
    sendProblems: composing(quoting.problems),
    settings: inPage("settings"),
    bringIn: inPage("bring-in"),
    import: inPage("import"),
    export: inPage("export"),
    exportAll: inPage("export-all"),
    showLog: () => output.show(),
  };

  function reconnect() {
    hub.closeAll();
    activity.refresh();
  }
  context.subscriptions.push(
    activity,
    { dispose: hub.closeAll },
    output,
    serveDiffs(),
    window.registerWebviewViewProvider(id, view, { webviewOptions: { retainContextWhenHidden: true } }),
    ...Object.entries(handlers).map(([name, run]) => commands.registerCommand(`tieline.${name}`, run)),
    window.onDidChangeWindowState(({ focused }) => focused && activity.refresh()),
    threads.onChange(view.showWorkspace),
    window.onDidChangeActiveTextEditor((editor) => editor && view.showWorkspace()),
    workspace.onDidChangeWorkspaceFolders(reconnect),
    workspace.onDidGrantWorkspaceTrust(reconnect),
    context.secrets.onDidChange(reconnect),
    workspace.onDidChangeConfiguration((change) => {
      if (["tieline", "claude", "codex"].some((name) => change.affectsConfiguration(`tieline.${name}Path`)))
        reconnect();
    }),
  );
}
