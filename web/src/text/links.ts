// What a link in a model's words may lead to.

export interface FileLocation {
  path: string;
  line?: number;
  column?: number;
}

export type Target = { kind: "web"; url: string } | ({ kind: "file" } & FileLocation) | { kind: "none" };

const POSITION = /(?::(\d+)(?::(\d+)|-\d+)?|#L(\d+)(?:C(\d+))?(?:-L?\d+(?:C\d+)?)?)$/;

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function targetOf(href: string): Target {
  if (/^(https?:\/\/|mailto:)/i.test(href)) return { kind: "web", url: href };
  const local = href.replace(/^file:\/\/(localhost)?(?=\/)/i, "");
  const position = POSITION.exec(local);
  const path = decoded(local.slice(0, position?.index).replace(/#.*/, ""));
  if (!path || /^\s*([a-z][\w+.\s-]*:|\/\/)/i.test(path)) return { kind: "none" };
  const [line, column] = [position?.[1] ?? position?.[3], position?.[2] ?? position?.[4]];
  return { kind: "file", path, line: line ? Number(line) : undefined, column: column ? Number(column) : undefined };
}

/** Whether a code span names a place in a file, as `src/main.rs:12` does. */
export const namesALine = (code: string) =>
  code.length < 300 && /^[\w@~./-]+\.[a-z]\w*(:\d+|#L\d+)[\w:-]*$/i.test(code);

export const resolve = (cwd: string, path: string) =>
  /^[/~]/.test(path) ? path : `${cwd}/${path.replace(/^\.\//, "")}`;
