import { useEffect, useState } from "react";
import { Failure } from "../hub/failure";
import { addToDraft, draftOf } from "../state/drafts";
import { attempt } from "../state/view";

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MOST_BYTES = 5 * 2 ** 20;
const MOST_IMAGES = 8;

function asDataUrl(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export async function attachImages(draftKey: string, files: File[]) {
  for (const file of files) {
    if (!IMAGE_TYPES.includes(file.type)) {
      throw new Failure("refused", `“${file.name}” is not a PNG, JPEG, GIF or WebP image. Name other files with @.`);
    }
    if (file.size > MOST_BYTES) throw new Failure("refused", `“${file.name}” is over 5 MB. Attach a smaller image.`);
    if (draftOf(draftKey).images.length >= MOST_IMAGES)
      throw new Failure("refused", "A message takes at most 8 images.");
    addToDraft(draftKey, { images: [await asDataUrl(file)] });
  }
}

/** Takes files that are dropped anywhere, or the browser would leave the page for them. Returns whether some are held over it. */
export function useDroppedImages(draftKey: string): boolean {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", handle: (event: DragEvent) => void) =>
      addEventListener(type, (event) => event.dataTransfer?.types.includes("Files") && handle(event), {
        signal: listening.signal,
      });
    on("dragover", (event) => {
      event.preventDefault();
      setOver(true);
    });
    on("dragleave", ({ relatedTarget }) => setOver(relatedTarget !== null));
    on("drop", (event) => {
      event.preventDefault();
      setOver(false);
      attempt(() => attachImages(draftKey, [...(event.dataTransfer?.files ?? [])]));
    });
    return () => listening.abort();
  }, [draftKey]);
  return isOver;
}
