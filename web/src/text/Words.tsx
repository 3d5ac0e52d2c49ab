import { capitalized } from "./format";

/** A message from the hub, which marks commands and names with backticks. */
export function Words({ text }: { text: string }) {
  return capitalized(text)
    .split("`")
    .map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}
