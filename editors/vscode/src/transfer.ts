// Import and export, through VS Code's file dialogs.

import { copyFile, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import * as vscode from "vscode";
import type { ExportParams } from "../../../web/src/protocol";
import type { Hub } from "./hub";

export async function saveExport(hub: Hub, params: ExportParams, fileName: string) {
  const target = await vscode.window.showSaveDialog({
    defaultUri: vscode.Uri.file(join(homedir(), basename(fileName))),
  });
  if (!target) return;
  const { path, warning } = await hub.call("tieline/history/export", params);
  await copyFile(path, target.fsPath).finally(() => rm(path));
  return warning;
}

export function importing(hub: Hub) {
  let picked: vscode.Uri | undefined;
  const send = async (replace: boolean) =>
    picked ? hub.call("tieline/history/import", { path: picked.fsPath, replace }) : null;
  return {
    async importFile() {
      picked = (await vscode.window.showOpenDialog({ title: "Import a transcript", openLabel: "Import" }))?.[0];
      return send(false);
    },
    importOver: () => send(true),
  };
}
