// Files, diffs and sessions in VS Code's own editors.

import { basename } from "node:path";
import * as vscode from "vscode";
import type { FileDiff } from "../../../web/src/diff/patch";
import { sidesOf } from "../../../web/src/diff/sides";
import type { HandoffResponse } from "../../../web/src/protocol";
import type { FileLocation } from "../../../web/src/text/links";
import { uriOf } from "./folders";

const SCHEME = "tieline-diff";
const CLAUDE_CODE = "anthropic.claude-code";

const texts = new Map<string, string>();
let diffs = 0;

const statOf = (uri: vscode.Uri) => Promise.resolve(vscode.workspace.fs.stat(uri)).catch(() => undefined);

export async function openFile({ path, line, column }: FileLocation) {
  const uri = uriOf(path);
  const found = await statOf(uri);
  if (!found) throw new Error(`There is no file ${path}.`);
  if (found.type & vscode.FileType.Directory)
    return void (await vscode.commands.executeCommand("revealInExplorer", uri));
  const place = line ? new vscode.Position(line - 1, Math.max((column ?? 1) - 1, 0)) : undefined;
  await vscode.commands.executeCommand("vscode.open", uri, { selection: place && new vscode.Range(place, place) });
}

export function serveDiffs(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: ({ query }) => texts.get(query) ?? "",
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => uri.scheme === SCHEME && texts.delete(uri.query)),
  );
}

export async function openDiff({ path, lines }: FileDiff) {
  const file = uriOf(path);
  const exists = Boolean(await statOf(file));
  const sides = sidesOf(lines, exists ? new TextDecoder().decode(await vscode.workspace.fs.readFile(file)) : "");
  const shown = (side: "before" | "after") => {
    if (exists && sides.current === side) return file;
    texts.set(String(++diffs), sides[side]);
    return file.with({ scheme: SCHEME, query: String(diffs) });
  };
  const state = { before: "proposed change", after: "change", excerpt: "changed lines only" }[
    sides.current ?? "excerpt"
  ];
  await vscode.commands.executeCommand("vscode.diff", shown("before"), shown("after"), `${basename(path)} (${state})`);
}

export async function typeInTerminal(command: string) {
  const terminal = vscode.window.createTerminal({ name: "tieline" });
  terminal.show();
  // A line break would run it.
  terminal.sendText(command.replace(/\p{Cc}+/gu, " "), false);
}

export async function openInClaudeCode({ sessionId }: HandoffResponse) {
  if (!vscode.extensions.getExtension(CLAUDE_CODE)) {
    throw new Error(`Claude Code's extension is not installed. Install \`${CLAUDE_CODE}\`, or use a terminal.`);
  }
  const query = `session=${sessionId}`;
  const uri = vscode.Uri.from({ scheme: vscode.env.uriScheme, authority: CLAUDE_CODE, path: "/open", query });
  await vscode.commands.executeCommand("vscode.open", uri);
}
