import { useState } from "react";
import { counted } from "./format";

/** A line of megabytes, as a minified file has, takes seconds to lay out. */
export const LONGEST_LINE = 2000;
const MORE_CHARACTERS = 50_000;

export function LongLine({ text }: { text: string }) {
  const [length, setLength] = useState(LONGEST_LINE);
  return (
    <>
      {text.slice(0, length)}{" "}
      {text.length > length && (
        <button type="button" className="link" onClick={() => setLength(length + MORE_CHARACTERS)}>
          … and {counted(text.length - length, "more character")}
        </button>
      )}
    </>
  );
}
