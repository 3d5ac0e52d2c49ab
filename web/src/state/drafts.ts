// What has been typed and not sent, for each thread and for the next new one.

import { create } from "zustand";
import { host } from "../host";
import type { UserInput } from "../protocol";
import { go, openThreadOf, useView } from "./view";

export const NEW_THREAD = "new";

export interface Draft {
  text: string;
  /** Data URLs. */
  images: string[];
}

const EMPTY: Draft = { text: "", images: [] };
const useDrafts = create<Record<string, Draft>>(() => ({}));
const recalled = new Map<string, Draft>();

export function draftOf(key: string): Draft {
  if (!recalled.has(key)) {
    recalled.set(key, { text: host.recall(`draft.${key}`) ?? "", images: host.recall(`images.${key}`) ?? [] });
  }
  return useDrafts.getState()[key] ?? recalled.get(key) ?? EMPTY;
}

export const useDraft = (key: string) => useDrafts(() => draftOf(key));

export function setDraft(key: string, change: Partial<Draft>) {
  const { text, images } = change;
  useDrafts.setState({ [key]: { ...draftOf(key), ...change } });
  if (text !== undefined) host.remember(`draft.${key}`, text || undefined);
  // Images that find no room are kept until a reload.
  if (images && !(images.length > 0 && host.remember(`images.${key}`, images)))
    host.remember(`images.${key}`, undefined);
}

export const clearDraft = (key: string) => setDraft(key, EMPTY);

/** Adds to what is there, so that nothing typed is ever replaced. */
export function addToDraft(key: string, { text = "", images = [] }: Partial<Draft>) {
  const draft = draftOf(key);
  setDraft(key, {
    text: text && draft.text.trim() ? `${draft.text.trimEnd()}\n\n${text}` : text || draft.text,
    images: [...draft.images, ...images],
  });
  focusComposer();
}

/** Adds to the open thread's draft. From any other page it goes to a new thread. */
export function addToOpenDraft(text: string) {
  const threadId = openThreadOf(useView.getState());
  if (!threadId) go("new");
  addToDraft(threadId ?? NEW_THREAD, { text });
}

export function focusComposer() {
  requestAnimationFrame(() => document.getElementById("composer")?.focus());
}

export function asDraft(input: UserInput[]): Draft {
  return {
    text: input.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n"),
    images: input.flatMap((part) => (part.type === "image" && part.url?.startsWith("data:image/") ? part.url : [])),
  };
}

export function asInput({ text, images }: Draft): UserInput[] {
  const words: UserInput[] = text.trim() ? [{ type: "text", text, text_elements: [] }] : [];
  return [...words, ...images.map((url): UserInput => ({ type: "image", url }))];
}
