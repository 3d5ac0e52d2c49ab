// Markdown to a tree. HTML in it is text, and no markup is ever made from it.

import markdownIt, { type StateBlock, type StateInline, type Token } from "markdown-it";
import { visualizationLine } from "./visualizations";

export interface Node {
  token: Token;
  children: Node[];
}

/** A top-level block, which starts at `offset` in the text. */
export interface Block {
  node: Node;
  offset: number;
}

export interface Parsed {
  text: string;
  blocks: Block[];
}

const LONGEST_FORMULA = 4000;
const FORMULA = /^(?:\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|\$(?!\s)([^$`\n]*[^\s$`\\])\$(?!\w))/s;

function inlineMath(state: StateInline, silent: boolean): boolean {
  if (!"$\\".includes(state.src.charAt(state.pos))) return false;
  const found = FORMULA.exec(state.src.slice(state.pos, Math.min(state.posMax, state.pos + LONGEST_FORMULA)));
  if (!found) return false;
  const [whole, dollars, brackets, parentheses, dollar] = found;
  if (!silent) {
    const display = dollars ?? brackets;
    state.push(display ? "math_block" : "math_inline", "", 0).content = display ?? parentheses ?? dollar ?? "";
  }
  state.pos += whole.length;
  return true;
}

/** A formula on lines of its own, which may hold lines that would otherwise start a list or a heading. */
function blockMath(state: StateBlock, start: number, end: number, silent: boolean): boolean {
  const lineAt = (line: number) => state.src.slice(state.bMarks[line], state.eMarks[line]).trim();
  const closer = lineAt(start) === "$$" ? "$$" : lineAt(start) === "\\[" ? "\\]" : undefined;
  for (let line = start + 1; closer && line < Math.min(end, start + 100); line++) {
    if (lineAt(line) !== closer) continue;
    if (silent) return true;
    const content = state.getLines(start + 1, line, state.blkIndent, false);
    Object.assign(state.push("math_block", "", 0), { content, map: [start, line + 1] });
    state.line = line + 1;
    return true;
  }
  return false;
}

const parser = markdownIt({ linkify: true });
// Otherwise `main.rs` would be a site in Serbia.
parser.linkify.set({ fuzzyLink: false });
// A link's target is judged where it is drawn.
parser.validateLink = () => true;
parser.inline.ruler.before("escape", "math", inlineMath);
parser.block.ruler.before("fence", "math", blockMath, { alt: ["paragraph"] });
parser.block.ruler.before("fence", "visualization", visualizationLine, { alt: ["paragraph"] });

function tree(tokens: Token[]): Node[] {
  const stack: Node[][] = [[]];
  for (const token of tokens) {
    if (token.nesting < 0) stack.pop();
    else {
      const node = { token, children: tree(token.children ?? []) };
      stack.at(-1)?.push(node);
      if (token.nesting > 0) stack.push(node.children);
    }
  }
  return stack[0] ?? [];
}

/** With the `earlier` parse of a text that has since grown, only its last two blocks are read again. */
export function parse(source: string, earlier?: Parsed): Parsed {
  const text = source.replace(/\r\n?/g, "\n");
  const open = earlier && text.startsWith(earlier.text) ? earlier.blocks.at(-2) : undefined;
  const settled = earlier && open ? earlier.blocks.slice(0, -2) : [];
  let [offset, line] = [open?.offset ?? 0, 0];
  const blocks = tree(parser.parse(text.slice(offset), {})).map((node) => {
    for (; line < (node.token.map?.[0] ?? 0); line++) offset = text.indexOf("\n", offset) + 1;
    return { node, offset };
  });
  return { text, blocks: [...settled, ...blocks] };
}
