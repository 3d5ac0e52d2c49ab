import type { ExportFormat, ImportResponse } from "../protocol";

export interface Root {
  name: string;
  path: string;
}

export interface Workspace {
  name: string;
  roots: [Root, ...Root[]];
}

export interface Link {
  workspace: Workspace;
  send(message: string): void;
  close(): void;
}

/** All that the page needs from the program that shows it. */
export interface Host {
  /** Opens a connection to the hub. It rejects with a `Failure`. */
  connect(onMessage: (message: string) => void, onClose: () => void): Promise<Link>;
  /** Small values that belong to this workspace and outlive a reload. */
  recall<T>(key: string): T | undefined;
  /** `undefined` forgets it. Returns whether there was room. */
  remember(key: string, value: unknown): boolean;
  saveExport(thread: string, format: ExportFormat, fileName: string): Promise<void>;
  /** Lets the user pick a file. Null if they pick none. */
  importFile(): Promise<ImportResponse | null>;
  allowNotifications(): Promise<boolean>;
  notify(title: string, body: string, onClick: () => void): void;
}
