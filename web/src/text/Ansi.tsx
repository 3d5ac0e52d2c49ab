import Anser from "anser";
import { memo } from "react";

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's title and link sequences.
const OPERATING_SYSTEM_COMMAND = /\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g;

/** What is left on a terminal: a progress bar that redraws its line shows only its last state. */
export function terminalLines(output: string): string[] {
  const lines = output.replace(OPERATING_SYSTEM_COMMAND, "").trimEnd().split(/\r*\n/);
  return lines.map((line) => line.slice(line.lastIndexOf("\r") + 1));
}

export const Ansi = memo(({ text }: { text: string }) =>
  Anser.ansiToJson(text, { use_classes: true, remove_empty: true }).map(({ content, fg, decorations }, index) => (
    <span key={index} className={[fg?.replace("bright-", ""), ...decorations.map((name) => `ansi-${name}`)].join(" ")}>
      {content}
    </span>
  )),
);
