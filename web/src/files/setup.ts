// How the editor looks and what its keys do.

import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { search, searchKeymap } from "@codemirror/search";
import { EditorState, type Extension } from "@codemirror/state";
import {
  EditorView,
  highlightActiveLine,
  highlightActiveLineGutter,
  highlightSpecialChars,
  keymap,
  lineNumbers,
} from "@codemirror/view";
import { tags } from "@lezer/highlight";

const tint = (colour: string, percent: number) => `color-mix(in srgb, var(--${colour}) ${percent}%, transparent)`;
const CONTROL = {
  border: "1px solid var(--strong-line)",
  borderRadius: "6px",
  background: "var(--raised)",
  color: "inherit",
  font: "inherit",
};

const THEME = EditorView.theme({
  "&": { height: "100%", color: "var(--text)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "12px / 20px var(--mono)", scrollbarWidth: "thin" },
  ".cm-content": { padding: "8px 0", caretColor: "var(--text)" },
  ".cm-gutters": { border: "none", background: "var(--page)", color: "var(--faint)", fontSize: "11px" },
  ".cm-lineNumbers .cm-gutterElement": { minWidth: "42px", padding: "0 8px" },
  ".cm-activeLine, .cm-activeLineGutter": { background: tint("accent", 8) },
  "&.cm-focused .cm-matchingBracket": { background: "var(--strong-line)" },
  ".cm-searchMatch": { background: tint("warn", 22) },
  ".cm-searchMatch-selected": { outline: "1px solid var(--warn)" },
  ".cm-panels": {
    borderColor: "var(--line) !important",
    background: "var(--sunken)",
    color: "var(--soft)",
    font: "12px var(--sans)",
  },
  ".cm-textfield, .cm-button": CONTROL,
  ".cm-textfield:focus-visible": { outline: "2px solid var(--accent)", outlineOffset: "-1px" },
  ".cm-panel.cm-search input": { verticalAlign: "middle", accentColor: "var(--accent)" },
  ".cm-panel.cm-search label": { fontSize: "inherit" },
  ".cm-panel.cm-search [name=close]": { color: "inherit" },
});

const COLOURS = HighlightStyle.define([
  { tag: [tags.keyword, tags.tagName], color: "var(--keyword)" },
  { tag: [tags.string, tags.regexp, tags.inserted], color: "var(--string)" },
  { tag: [tags.number, tags.atom, tags.bool, tags.null], color: "var(--number)" },
  { tag: [tags.definition(tags.variableName), tags.attributeName, tags.heading], color: "var(--name)" },
  { tag: [tags.typeName, tags.className, tags.standard(tags.variableName)], color: "var(--type)" },
  { tag: [tags.comment, tags.meta], color: "var(--faint)" },
  { tag: tags.deleted, color: "var(--bad)" },
]);

export function setupFor(text: string, isReadOnly: boolean): Extension {
  return [
    THEME,
    syntaxHighlighting(COLOURS),
    lineNumbers(),
    highlightActiveLine(),
    highlightActiveLineGutter(),
    highlightSpecialChars(),
    bracketMatching(),
    history(),
    search({ top: true }),
    indentOnInput(),
    indentUnit.of(/^(\t| {4}| {2})(?=\S)/m.exec(text.slice(0, 20_000))?.[1] ?? "  "),
    keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap, indentWithTab]),
    // The hub looks after line endings. A carriage return that ends no line is part of the text, and stays.
    EditorState.lineSeparator.of("\n"),
    EditorView.clipboardInputFilter.of((pasted) => pasted.replaceAll("\r\n", "\n")),
    EditorState.readOnly.of(isReadOnly),
    EditorView.contentAttributes.of({ "aria-label": "File text", tabindex: "0" }),
  ];
}
