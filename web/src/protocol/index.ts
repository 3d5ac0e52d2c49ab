import type { Methods as HubMethods } from "../../protocol.generated";
import type { CodexMethods } from "./codex";

export type * from "../../protocol.generated";
export * from "./codex";
export type * from "./items";

type Methods = HubMethods & CodexMethods;
/** The hub has a default for most fields, and names a missing one. */
type Sparse<T> = T extends unknown[] ? T : T extends object ? { [K in keyof T]?: Sparse<T[K]> } : T;

export type Method = keyof Methods;
export type ParamsOf<M extends Method> = Sparse<Methods[M][0]>;
export type ResultOf<M extends Method> = Methods[M][1];
