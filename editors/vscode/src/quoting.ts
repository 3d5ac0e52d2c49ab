// What the user is looking at, as text for the composer.

import * as vscode from "vscode";
import { fenced } from "../../../web/src/text/format";
import { folders } from "./folders";

const LONGEST_SELECTION = 100_000;
const MOST_PROBLEMS = 100;

/** With several roots, the open thread may work in another than the file's. */
function pathOf(uri: vscode.Uri): string {
  return folders().length === 1 ? vscode.workspace.asRelativePath(uri, false) : uri.fsPath;
}

function activeEditor(): vscode.TextEditor {
  if (!vscode.window.activeTextEditor) throw new Error("Open a file first.");
  return vscode.window.activeTextEditor;
}

export function selection(): string {
  const { document, selections } = activeEditor();
  const ranges = selections.map((range) => (range.isEmpty ? document.lineAt(range.start).range : range));
  const quotes = ranges.map((range) => {
    const text = document.getText(range).replace(/\r?\n$/, "");
    if (text.length > LONGEST_SELECTION)
      throw new Error("The selection is over 100,000 characters. Add the file instead.");
    const [first, last] = [range.start.line + 1, range.start.line + text.split("\n").length];
    const place = `${pathOf(document.uri)}:${first}${last > first ? `-${last}` : ""}`;
    return `${place}\n${fenced(text, document.languageId)}`;
  });
  return quotes.join("\n");
}

/** The Explorer passes the file that was pressed, and then all that are selected. */
export function files(pressed?: unknown, selected?: unknown): string {
  const given = [Array.isArray(selected) ? selected : pressed].flat().filter((uri) => uri instanceof vscode.Uri);
  const paths = (given.length > 0 ? given : [activeEditor().document.uri]).map(pathOf);
  return paths.map((path) => (path.includes(" ") ? `@"${path}" ` : `@${path} `)).join("");
}

export function problems(): string {
  const { uri } = activeEditor().document;
  const all = vscode.languages.getDiagnostics(uri).toSorted((one, other) => one.severity - other.severity);
  if (all.length === 0) throw new Error("This file has no problems.");
  const lines = all.slice(0, MOST_PROBLEMS).map(({ range: { start }, severity, message, source }) => {
    const [place, kind] = [`${start.line + 1}:${start.character + 1}`, vscode.DiagnosticSeverity[severity]];
    return `- ${pathOf(uri)}:${place} ${kind?.toLowerCase()}: ${message}${source ? ` (${source})` : ""}\n`;
  });
  return lines.join("") + (all.length > MOST_PROBLEMS ? `- and ${all.length - MOST_PROBLEMS} more\n` : "");
}
