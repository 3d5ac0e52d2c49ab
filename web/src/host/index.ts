import { browserHost } from "./browser";
import { editorHost } from "./editor";

export type * from "./host";
export * from "./workspace";
export const host = await ("acquireVsCodeApi" in window ? editorHost() : browserHost());
