// The two texts that an editor's diff viewer needs, from a change's hunks and the file as it is now.

import type { DiffLine } from "./patch";

export interface Sides {
  before: string;
  after: string;
  /** The side that is the file as it is now. With none, both hold only the hunks. */
  current?: "before" | "after";
}

interface Hunk {
  before: string[];
  after: string[];
  /** Its first line's number, if that is known. */
  start: number;
}

function hunksOf(lines: DiffLine[]): Hunk[] {
  const hunks: Hunk[] = [];
  for (const [index, { kind, text, number }] of lines.entries()) {
    if (kind === "gap") continue;
    if (index === 0 || lines[index - 1]?.kind === "gap") hunks.push({ before: [], after: [], start: number ?? 1 });
    if (kind !== "added") hunks.at(-1)?.before.push(text);
    if (kind !== "removed") hunks.at(-1)?.after.push(text);
  }
  return hunks;
}

/** `file` with one side of each hunk put in place of the other. Undefined if it does not hold them all. */
function swapped(file: string[], hunks: Hunk[], from: "before" | "after", to: "before" | "after") {
  const pieces: string[][] = [];
  let done = 0;
  for (const hunk of hunks) {
    const isAt = (start: number) => start >= done && hunk[from].every((line, at) => file[start + at] === line);
    // A hunk with no lines on this side is a whole file that is not there.
    if (hunk[from].length === 0 && file.length > 0) return undefined;
    const start = isAt(hunk.start - 1) ? hunk.start - 1 : file.findIndex((_, at) => isAt(at));
    if (start < 0) return undefined;
    pieces.push(file.slice(done, start), hunk[to]);
    done = start + hunk[from].length;
  }
  return [...pieces.flat(), ...file.slice(done)];
}

export function sidesOf(lines: DiffLine[], text: string): Sides {
  const [hunks, file] = [hunksOf(lines), text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : []];
  const ending = text.includes("\r\n") ? "\r\n" : "\n";
  const joined = (all: string[]) => all.join(ending) + (all.length > 0 && (!text || text.endsWith("\n")) ? ending : "");
  // A file can hold a hunk's shorter side either way, so the longer one tells whether the change has been made.
  const hasGrown = hunks.reduce((sum, hunk) => sum + hunk.after.length - hunk.before.length, 0) >= 0;
  for (const current of hasGrown ? (["after", "before"] as const) : (["before", "after"] as const)) {
    const other = current === "after" ? "before" : "after";
    const result = swapped(file, hunks, current, other);
    if (result) return { before: text, after: text, [other]: joined(result), current };
  }
  const excerpts = (side: "before" | "after") => hunks.map((hunk) => hunk[side].join("\n")).join("\n⋯\n");
  return { before: excerpts("before"), after: excerpts("after") };
}
