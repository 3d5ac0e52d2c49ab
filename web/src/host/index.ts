import { browserHost } from "./browser";
import { editorHost } from "./editor";

export type * from "./host";
export * from "./workspace";
export const host = "acquireVsCodeApi" in window ? await editorHost() : browserHost();
