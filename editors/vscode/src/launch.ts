// What is started, and with which environment. Nothing here comes from the workspace.

import { constants } from "node:fs";
import { access, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import * as vscode from "vscode";
import type { Program } from "../../../web/src/host/messages";
import { Refusal } from "./refusal";

export const settings = () => vscode.workspace.getConfiguration("tieline");

/** The manifest gives these settings the scope `machine`, which a workspace cannot set. */
function chosenPath(program: Program): string | undefined {
  return (
    settings()
      .get<string>(`${program}Path`)
      ?.trim()
      .replace(/^~(?=\/)/, homedir()) || undefined
  );
}

async function isExecutable(path: string): Promise<boolean> {
  const check = () => access(path, constants.X_OK).then(async () => (await stat(path)).isFile());
  // A relative path would be taken from the workspace.
  return isAbsolute(path) && check().catch(() => false);
}

export async function findTieline(): Promise<string> {
  const chosen = chosenPath("tieline");
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".cargo/bin")];
  for (const path of chosen ? [chosen] : folders.map((folder) => join(folder, "tieline"))) {
    if (await isExecutable(path)) return path;
  }
  const cause = chosen
    ? `The setting \`tieline.tielinePath\` is \`${chosen}\`, which is not the absolute path of an executable.`
    : "The program `tieline` is not on PATH.";
  throw new Refusal("tieline-missing", cause);
}

export function environment(): NodeJS.ProcessEnv {
  // These belong to the extension host, and would change how an agent's commands run.
  const inherited = Object.entries(process.env).filter(([name]) => !/^(ELECTRON_|VSCODE_(?!GIT_))/.test(name));
  const own = { TIELINE_CLAUDE: chosenPath("claude"), TIELINE_CODEX: chosenPath("codex") };
  return Object.fromEntries([...inherited, ...Object.entries(own).filter(([, value]) => value)]);
}

export async function locate(program: Program) {
  if (!["tieline", "claude", "codex"].includes(program)) return;
  const [picked] = (await vscode.window.showOpenDialog({ title: `Where is ${program}?`, openLabel: "Use it" })) ?? [];
  if (picked) await settings().update(`${program}Path`, picked.fsPath, vscode.ConfigurationTarget.Global);
}
