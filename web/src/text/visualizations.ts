// The line by which a model asks for a fragment of HTML to be drawn. The Codex App reads the same two forms.

import type { StateBlock } from "markdown-it";

const DIRECTIVE = /^::codex-inline-vis\{(?:mode="\w+" )?path="([^"]+)"(?: mode="\w+")?\}$/;
const MARKED = /^\ue200?visualize\ue202?(\{.*\})\ue201?$/;
const FRAGMENT = /^\/(?:.*\/)?[a-z0-9]+(?:-[a-z0-9]+)*\.html$/;
const LONGEST_LINE = 4096;

function pathIn(line: string): unknown {
  const marked = MARKED.exec(line)?.[1];
  try {
    return marked ? JSON.parse(marked).path : DIRECTIVE.exec(line)?.[1];
  } catch {
    return undefined;
  }
}

export function visualizationLine(state: StateBlock, start: number, _end: number, silent: boolean): boolean {
  const line = state.src.slice(state.bMarks[start], state.eMarks[start]).trim();
  const path = line.length <= LONGEST_LINE && pathIn(line);
  if (typeof path !== "string" || !FRAGMENT.test(path)) return false;
  if (silent) return true;
  Object.assign(state.push("visualization", "", 0), { content: path, map: [start, start + 1] });
  state.line = start + 1;
  return true;
}
