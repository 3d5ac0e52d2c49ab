// Open files. One with unsaved changes stays here until it is saved or discarded, whatever the page shows.

import { EditorState, Text } from "@codemirror/state";
import { create } from "zustand";
import { call, useConnection } from "../hub/connection";
import { noteDiskChange } from "../workbench/state";
import { colouringOf } from "./languages";
import { setupFor } from "./setup";

const PIECE_LENGTH = 200_000;

export interface Buffer {
  /** Of the file on disk that `saved` is. */
  version: string;
  readOnly?: string | null;
  image?: string;
  state?: EditorState;
  saved?: Text;
  /** Set while the file on disk differs from `saved`, and the buffer has changes of its own. */
  isOutdated?: boolean;
}

export const useBuffers = create<Record<string, Buffer | undefined>>(() => ({}));
const bufferOf = (path: string) => useBuffers.getState()[path];

export const isDirty = (buffer?: Buffer) =>
  Boolean(buffer?.state && buffer.saved && !buffer.state.doc.eq(buffer.saved));
export const placeOf = (path: string) => ({
  path,
  roots: useConnection.getState().workspace?.roots.map((root) => root.path),
});

export function change(path: string, changes: Partial<Buffer>) {
  const buffer = bufferOf(path);
  if (buffer) useBuffers.setState({ [path]: { ...buffer, ...changes } });
}

export function forgetIfClean(path: string) {
  if (!isDirty(bufferOf(path))) useBuffers.setState({ [path]: undefined });
}

/** Piece by piece, so that millions of lines do not hold up the page. Reading a large answer was a long task already. */
async function documentOf(text: string): Promise<Text> {
  let doc = Text.empty;
  for (let start = 0; start < text.length; start += PIECE_LENGTH) {
    if (text.length > PIECE_LENGTH) await new Promise((resolve) => setTimeout(resolve));
    doc = doc.append(Text.of(text.slice(start, start + PIECE_LENGTH).split("\n")));
  }
  return doc;
}

/** Reads the file if it has changed. Unsaved changes are replaced only with `discards`. */
export async function load(path: string, discards = false) {
  const knownVersion = discards ? undefined : bufferOf(path)?.version;
  const [{ content, version, readOnly }, colouring] = await Promise.all([
    call("tieline/file/open", { place: placeOf(path), knownVersion }),
    colouringOf(path),
  ]);
  const doc = await documentOf(content?.type === "text" ? content.text : "");
  const earlier = bufferOf(path);
  // A save or another read has overtaken this one.
  if (!content || (!discards && earlier && earlier.version !== knownVersion)) return;
  if (!discards && isDirty(earlier)) return change(path, { isOutdated: true });
  if (content.type === "image") return useBuffers.setState({ [path]: { version, image: content.url } });
  const anchor = Math.min(earlier?.state?.selection.main.head ?? 0, content.text.length);
  const extensions = [setupFor(content.text, Boolean(readOnly)), colouring];
  const state = EditorState.create({ doc, selection: { anchor }, extensions });
  useBuffers.setState({ [path]: { version, readOnly, state, saved: state.doc } });
}

let lastSave: Promise<unknown> = Promise.resolve();

/** Returns the conflict, if the file on disk is no longer the one that was opened, or else `overwritten`. */
export function save(path: string, overwritten?: string) {
  // A second save needs the version that the first one makes.
  const saving = lastSave.then(async () => {
    const buffer = bufferOf(path);
    if (!buffer?.state || (!isDirty(buffer) && overwritten === undefined)) return undefined;
    const saved = buffer.state.doc;
    const request = { place: placeOf(path), text: saved.toString(), version: overwritten ?? buffer.version };
    const { version, conflict } = await call("tieline/file/save", request);
    if (typeof conflict === "string") return { version, hunks: conflict };
    change(path, { version, saved, isOutdated: false });
    noteDiskChange();
    return undefined;
  });
  lastSave = saving.catch(() => {});
  return saving;
}

addEventListener("beforeunload", (event) => {
  if (Object.values(useBuffers.getState()).some(isDirty)) event.preventDefault();
});
