import type { ExportParams, ImportResponse } from "../protocol";
import type { EditorActions, PageEvents } from "./messages";
import type { AutoResume, Workspace } from "./workspace";

export interface Link {
  workspace: Workspace;
  send(message: string): void;
  close(): void;
}

export interface Editor extends EditorActions {
  on<E extends keyof PageEvents>(event: E, listener: (value: PageEvents[E]) => void): void;
}

/** All that the page needs from the program that shows it. */
export interface Host {
  /** The originator of the threads that the page starts. */
  name: string;
  autoResume: AutoResume;
  /** Present inside an editor, which has viewers and a terminal of its own. */
  editor?: Editor;
  isDark(): boolean;
  /** Returns the function that ends the listening. */
  onThemeChange(listener: () => void): () => void;
  /** `url` is one of the page's own scripts. */
  startWorker(url: string): Promise<Worker>;
  /** Opens a connection to the hub. It rejects with a `Failure`. */
  connect(onMessage: (message: string) => void, onClose: () => void): Promise<Link>;
  /** Small values that belong to this workspace and outlive a reload. */
  recall<T>(key: string): T | undefined;
  /** `undefined` forgets it. Returns whether there was room. */
  remember(key: string, value: unknown): boolean;
  /** Returns the hub's warning about what the file lacks. */
  saveExport(params: ExportParams, fileName: string): Promise<string | null | undefined>;
  /** Lets the user pick a file. Null if they pick none. */
  importFile(): Promise<ImportResponse | null>;
  /** Imports the same file once more, in place of the threads that tieline has. */
  importOver(): Promise<ImportResponse | null>;
  allowNotifications(): Promise<boolean>;
  notify(title: string, body: string, onClick: () => void): void;
}
