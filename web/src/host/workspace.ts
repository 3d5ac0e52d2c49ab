export interface Root {
  name: string;
  path: string;
}

export interface Workspace {
  name: string;
  roots: [Root, ...Root[]];
  /** The path of the root that a new thread starts in, if that is not the first. */
  activeRoot?: string;
  /** Its own list of threads. Without one, it has all the threads of its roots. */
  threads?: string[];
}

/** What the page opens with: the last thread or else the latest, only the last, or a new one. */
export type AutoResume = "mappedOrLatest" | "mappedOnly" | "off";

/** The workspace's threads, as a filter for `thread/list`. */
export const threadsOf = ({ roots, threads }: Workspace) =>
  threads ? { includedThreadIds: threads } : { cwd: roots.map((root) => root.path) };
