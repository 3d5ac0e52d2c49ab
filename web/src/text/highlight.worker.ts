import highlighter from "highlight.js/lib/common";
import type { Span } from "./highlight";

const ENTITIES: Record<string, string> = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#x27;": "'" };

/** The highlighter writes HTML. The page takes none, so it is read back into spans for each line. */
function linesOf(html: string): Span[][] {
  const [lines, scopes]: [Span[][], string[]] = [[[]], []];
  for (const [piece, scope] of html.matchAll(/<span class="([^"]*)">|<\/span>|\n|[^<\n]+/g)) {
    if (scope !== undefined) scopes.push(scope);
    else if (piece === "</span>") scopes.pop();
    else if (piece === "\n") lines.push([]);
    else lines.at(-1)?.push([piece.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity), scopes.at(-1)]);
  }
  return lines;
}

self.onmessage = ({ data: { code, language }, ports: [reply] }: MessageEvent<{ code: string; language: string }>) => {
  const isKnown = highlighter.getLanguage(language);
  reply?.postMessage(isKnown ? linesOf(highlighter.highlight(code, { language, ignoreIllegals: true }).value) : []);
};
