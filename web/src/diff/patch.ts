// Unified diffs, as git prints them and as a file change carries them.

import type { FileChange } from "../protocol";

export interface DiffLine {
  kind: "added" | "removed" | "same" | "gap";
  text: string;
  /** In the old file for a removed line, and otherwise in the new. */
  number?: number;
}

export interface FileDiff {
  path: string;
  lines: DiffLine[];
}

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)/;
const ESCAPES: Record<string, string> = { n: "\n", t: "\t" };

const linesIn = (text: string) => (text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : []);

/** Git quotes a name that has unusual characters, and writes each of their bytes in octal. */
function unquoted(name: string): string {
  if (!name.startsWith('"')) return name.replace(/\t$/, "");
  const bytes = (run: string) => Uint8Array.from(run.split("\\").slice(1), (octal) => Number.parseInt(octal, 8));
  return name
    .slice(1, -1)
    .replace(/(?:\\\d{3})+|\\(.)/g, (run, letter) =>
      letter ? (ESCAPES[letter] ?? letter) : new TextDecoder().decode(bytes(run)),
    );
}

/** Hunks that come before any file's header are those of `path`. */
export function parsePatch(patch: string, path = ""): FileDiff[] {
  const files: FileDiff[] = path ? [{ path, lines: [] }] : [];
  let [before, after, beforeEnd, afterEnd] = [0, 0, 0, 0];
  let hasGitHeader = false;
  for (const line of linesIn(patch)) {
    const [file, hunk, text] = [files.at(-1), HUNK.exec(line), line.slice(1)];
    if (hunk) {
      [before, after, hasGitHeader] = [Number(hunk[1]), Number(hunk[3]), false];
      [beforeEnd, afterEnd] = [before + Number(hunk[2] ?? 1), after + Number(hunk[4] ?? 1)];
      if (file?.lines.length) file.lines.push({ kind: "gap", text: hunk[5] ?? "" });
    } else if (before < beforeEnd || after < afterEnd) {
      if (line[0] === "+") file?.lines.push({ kind: "added", text, number: after++ });
      else if (line[0] === "-") file?.lines.push({ kind: "removed", text, number: before++ });
      else if (line[0] !== "\\") {
        before++;
        file?.lines.push({ kind: "same", text, number: after++ });
      }
    } else if (path) {
      // One file's change may repeat its headers.
    } else if (line.startsWith("diff --git ")) {
      files.push({ path: unquoted(/ ("?b\/.*)$/.exec(line)?.[1] ?? "").slice(2), lines: [] });
      hasGitHeader = true;
    } else if (line.startsWith("--- ") && !hasGitHeader) {
      files.push({ path: unquoted(line.slice(4)).replace(/^a\//, ""), lines: [] });
    } else if (file && line.startsWith("+++ ") && line !== "+++ /dev/null") {
      file.path = unquoted(line.slice(4)).replace(/^b\//, "");
    }
  }
  return files;
}

export function diffOfChange({ path, kind, diff }: FileChange): FileDiff {
  if (kind.type === "update") return { path: kind.move_path ?? path, lines: parsePatch(diff, path)[0]?.lines ?? [] };
  const change = kind.type === "add" ? "added" : "removed";
  return { path, lines: linesIn(diff).map((text, index) => ({ kind: change, text, number: index + 1 })) };
}
