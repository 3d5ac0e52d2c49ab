import { expect, test } from "vitest";
import { diffOfChange, parsePatch } from "../src/diff/patch";
import { bareCommand, revealed } from "../src/text/format";
import { targetOf } from "../src/text/links";
import { type Node, parse } from "../src/text/parse";
import { seeded } from "./seeded";

const outline = ({ token, children }: Node): unknown => [
  token.type,
  token.hidden,
  children.length ? children.map(outline) : token.content,
];
const leaves = (node: Node): Node[] => (node.children.length ? node.children.flatMap(leaves) : [node]);
const formulas = (text: string) =>
  parse(text)
    .blocks.flatMap(({ node }) => leaves(node))
    .flatMap(({ token }) => (token.type.startsWith("math") ? token.content.trim() : []));

test("a text that is parsed as it grows reads as it does whole", () => {
  const pieces = [
    "word ",
    "\n",
    "\n\n",
    "\r\n",
    "# ",
    "- ",
    "1. ",
    "> ",
    "```",
    "    ",
    "**",
    "| a |\n| - |\n",
    "===",
    "$x$",
    "`",
  ];
  for (let seed = 1; seed <= 300; seed++) {
    const next = seeded(seed);
    let [text, parsed] = ["", parse("")];
    for (let count = 0; count < 40; count++) {
      text += pieces[next(pieces.length)];
      parsed = parse(text, parsed);
    }
    expect(
      parsed.blocks.map(({ node }) => outline(node)),
      text,
    ).toEqual(parse(text).blocks.map(({ node }) => outline(node)));
  }
});

test("formulas take four delimiters, and prices and code are none", () => {
  expect(formulas("$a$ \\(b\\) $$c$$ \\[d\\]\n$$\ne\n- f\n$$")).toEqual(["a", "b", "c", "d", "e\n- f"]);
  expect(formulas("From $5 to $10, `$a$`, \\$b\\$, $HOME/$USER and $ c $")).toEqual([]);
});

test("a link is to the web, to a place in a file, or to nothing", () => {
  expect(["a%20b.rs:12:3", "file:///a%20b.rs#L12C3-L14"].map(targetOf)).toEqual([
    { kind: "file", path: "a b.rs", line: 12, column: 3 },
    { kind: "file", path: "/a b.rs", line: 12, column: 3 },
  ]);
  expect(targetOf("https://example.test:80").kind).toBe("web");
  for (const href of [
    "javascript:alert(1)",
    " JavaScript:x",
    "java%09script:x",
    "data:text/html,x",
    "vscode://x",
    "//example.test",
    "file://far/a",
    "#top",
  ]) {
    expect(targetOf(href), href).toEqual({ kind: "none" });
  }
});

test("a patch keeps lines that look like headers, and decodes quoted names", () => {
  const patch = [
    'diff --git "a/caf\\303\\251" "b/caf\\303\\251"',
    '--- "a/caf\\303\\251"',
    '+++ "b/caf\\303\\251"',
    "@@ -4,2 +4,2 @@",
    " same",
    "--- a comment",
    "+++ counter",
    "\\ No newline at end of file",
    "diff --git a/logo.png b/logo.png",
    "Binary files differ",
  ];
  const lines = [
    { kind: "same", text: "same", number: 4 },
    { kind: "removed", text: "-- a comment", number: 5 },
    { kind: "added", text: "++ counter", number: 5 },
  ];
  expect(parsePatch(patch.join("\n"))).toEqual([
    { path: "café", lines },
    { path: "logo.png", lines: [] },
  ]);
  expect(diffOfChange({ path: "a", kind: { type: "add" }, diff: "one\r\n" }).lines).toEqual([
    { kind: "added", text: "one", number: 1 },
  ]);
});

test("a command loses its shell only when nothing else is lost", () => {
  expect(bareCommand("/bin/bash -lc 'ls -a'")).toBe("ls -a");
  expect(bareCommand(String.raw`bash -lc "echo \"it's\" \\ "'$HOME'`)).toBe(String.raw`echo "it's" \ $HOME`);
  for (const command of [
    "bash -c 'ls'; rm 'x'",
    'bash -c "$(evil)"',
    "bash -c 'a' 'b'",
    "./evil/bash -c ls",
    "/tmp/bash -c ls",
  ])
    expect(bareCommand(command)).toBe(command);
});

test("nothing in a command that is asked about can hide", () => {
  expect(revealed(`ls\u202e\x1b\n\n  a${"\n".repeat(90)}rm b`)).toBe("ls\\u{202e}\\u{1b}\n\n  a\n⟨90 blanks⟩\nrm b");
});
