import { browserHost } from "./browser";

export type * from "./host";
export const host = browserHost();
