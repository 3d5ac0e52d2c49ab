// What the page and the VS Code extension say to each other. Both sides are compiled against this file.

import type { ExportParams, HandoffResponse, ImportResponse } from "../../protocol.generated";
import type { FileDiff } from "../diff/patch";
import type { FileLocation } from "../text/links";
import type { AutoResume, Workspace } from "./workspace";

export type Program = "tieline" | "claude" | "codex";

/** What the editor does in place of the page. */
export interface EditorActions {
  openFile(location: FileLocation): Promise<void>;
  openDiff(diff: FileDiff): Promise<void>;
  /** Puts threads on the list of a multi-root workspace, if they work in one of its folders. */
  adopt(threadIds: string[]): Promise<void>;
  /** Asks for an endpoint's token in the editor's own input box, so that the page never has it. */
  askForToken(name: string, baseUrl: string): Promise<void>;
  hasToken(name: string, baseUrl: string): Promise<boolean>;
  forgetToken(name: string, baseUrl: string): Promise<void>;
  /** Shows one of the hub's terminals, such as the one that runs the project, among the editor's own. */
  showTerminal(terminal: number): Promise<void>;
  /** Puts a command on the prompt of a terminal, for the user to run. */
  typeInTerminal(command: string): Promise<void>;
  openInClaudeCode(handoff: HandoffResponse): Promise<void>;
  /** Lets the user pick the executable. */
  locate(program: Program): Promise<void>;
  openFolder(): Promise<void>;
  manageTrust(): Promise<void>;
  showLog(): Promise<void>;
}

export interface PageStart {
  remembered: Record<string, unknown>;
  /** Where the page was before VS Code made it anew, as it does when the view is moved. */
  address: string;
  autoResume: AutoResume;
}

export interface ExtensionCalls extends EditorActions {
  start(): Promise<PageStart>;
  connect(): Promise<Workspace>;
  send(message: string): Promise<void>;
  disconnect(): Promise<void>;
  remember(key: string, value: unknown): Promise<void>;
  noteAddress(address: string): Promise<void>;
  saveExport(params: ExportParams, fileName: string): Promise<string | null | undefined>;
  importFile(): Promise<ImportResponse | null>;
  importOver(): Promise<ImportResponse | null>;
  /** Whether the user asked to see it. */
  notify(title: string, body: string): Promise<boolean>;
}

export interface PageEvents {
  message: string;
  closed: null;
  workspace: Workspace;
  /** Text for the composer. */
  compose: string;
  /** One of the page's commands, by its name after `/`. */
  command: string;
  go: string[];
}

export type EditorFailureCode = "tieline-missing" | "no-folder" | "untrusted" | "failed";

export interface ToExtension {
  id: number;
  name: keyof ExtensionCalls;
  args: unknown[];
}

export type ToPage =
  | { id: number; result?: unknown; failure?: { code: EditorFailureCode; message: string } }
  | { event: keyof PageEvents; value: unknown };
