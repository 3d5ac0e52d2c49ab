import { Failure } from "../hub/failure";
import { addToDraft, draftOf } from "../state/drafts";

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
