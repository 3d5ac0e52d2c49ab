// The window's folders as the page's workspace.

import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { relative } from "node:path";
import * as vscode from "vscode";
import type { Root } from "../../../web/src/host/workspace";

export type Folder = Root & { uri: vscode.Uri };

/** A thread that starts in a terminal has its folder's real path, so links are followed here too. */
export function folders(): Folder[] {
  return (vscode.workspace.workspaceFolders ?? []).flatMap(({ name, uri }) => {
    try {
      return uri.scheme === "file" ? { name, uri, path: realpathSync(uri.fsPath) } : [];
    } catch {
      return [];
    }
  });
}

export function activeFolder(): Folder | undefined {
  const file = vscode.window.activeTextEditor?.document.uri;
  const active = file && vscode.workspace.getWorkspaceFolder(file)?.uri.toString();
  return folders().find(({ uri }) => uri.toString() === active);
}

/** The file as the window knows it, which may be through a link. */
export function uriOf(path: string): vscode.Uri {
  const whole = path.replace(/^~(?=\/)/, homedir());
  const folder = folders().find((candidate) => whole.startsWith(`${candidate.path}/`));
  return folder ? vscode.Uri.joinPath(folder.uri, relative(folder.path, whole)) : vscode.Uri.file(whole);
}
