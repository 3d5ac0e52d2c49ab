// One of the hub's terminals, drawn by xterm.js.

import { FitAddon } from "@xterm/addon-fit";
import { WebLinksAddon } from "@xterm/addon-web-links";
import { type ITheme, Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { keyOf } from "../actions/commands";
import { call, onEvents } from "../hub/connection";
import { coloursOf } from "../parts/colours";
import type { TerminalAction, TerminalOutput } from "../protocol";
import { attempt } from "../state/view";
import { capitalized } from "../text/format";
import "./adopted-style";

const SCROLLBACK_LINES = 5000;
const MAX_SIDE = 500;
const COLOURS = { red: "bad", green: "string", yellow: "warn", blue: "name", magenta: "keyword", cyan: "type" };

const receivers = new Map<number, (output: TerminalOutput) => void>();
onEvents((events) => {
  for (const { method, params } of events)
    if (method === "tieline/terminal/output") receivers.get(params.terminal)?.(params);
});

export function pageTheme(): ITheme {
  const [background, foreground, brightBlack, selectionBackground] = coloursOf("side", "text", "faint", "strong-line");
  const values = coloursOf(...Object.values(COLOURS));
  const named = Object.keys(COLOURS).flatMap((name, index) =>
    [name, `bright${capitalized(name)}`].map((key) => [key, values[index]]),
  );
  return {
    background,
    foreground,
    brightBlack,
    selectionBackground,
    cursor: foreground,
    cursorAccent: background,
    ...Object.fromEntries(named),
  };
}

function bytesOf(base64: string): Uint8Array {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
}

function openLink(_: MouseEvent, url: string) {
  if (/^https?:\/\//i.test(url)) open(url, "_blank", "noopener,noreferrer");
}

/** Returns whether the key is the program's. Ctrl C always is. */
function takeKey(xterm: Terminal, event: KeyboardEvent): boolean {
  const shifted = event.ctrlKey && event.shiftKey && !event.altKey && event.key.toLowerCase();
  if (shifted === "c" && event.type === "keydown") {
    event.preventDefault();
    if (xterm.hasSelection()) attempt(() => navigator.clipboard.writeText(xterm.getSelection()));
  }
  // The browser itself pastes on Ctrl Shift V.
  return shifted !== "c" && shifted !== "v" && keyOf(event) !== "`";
}

/** Shows the terminal in `parent` until `detach` is called. */
export function attach(terminal: number, parent: HTMLElement) {
  const send = (action: TerminalAction) => call("tieline/terminal/send", { terminal, action });
  const tell = (action: TerminalAction) => void send(action).catch(() => {});
  const xterm = new Terminal({
    fontFamily: getComputedStyle(parent).getPropertyValue("--mono"),
    fontSize: 12.5,
    lineHeight: 1.25,
    scrollback: SCROLLBACK_LINES,
    minimumContrastRatio: 4.5,
    theme: pageTheme(),
  });
  const fitter = new FitAddon();
  xterm.loadAddon(fitter);
  xterm.loadAddon(new WebLinksAddon(openLink));
  xterm.open(parent);
  xterm.attachCustomKeyEventHandler((event) => takeKey(xterm, event));
  xterm.onData((text) => attempt(() => send({ type: "write", text })));
  // The oldest kind of mouse report is bytes, which are text only in the first 95 rows and columns.
  xterm.onBinary((text) => /^\p{ASCII}*$/u.test(text) && tell({ type: "write", text }));

  /** A screen is drawn at the size that it was made for, and only then fitted. */
  let isDrawingScreen = true;
  function fit(isClaimed = false) {
    const room = fitter.proposeDimensions();
    if (isDrawingScreen || !room?.rows || !room.cols) return;
    const [rows, columns] = [room.rows, room.cols].map((side) => Math.max(2, Math.min(side, MAX_SIDE))) as [
      number,
      number,
    ];
    if (!isClaimed && rows === xterm.rows && columns === xterm.cols) return;
    xterm.resize(columns, rows);
    tell({ type: "resize", size: { rows, columns } });
  }
  const observer = new ResizeObserver(() => fit());
  observer.observe(parent);
  // Of two windows on one terminal, the one in use sets its size.
  xterm.textarea?.addEventListener("focus", () => fit(true));

  function receive({ data, fresh }: TerminalOutput) {
    if (fresh) {
      isDrawingScreen = true;
      xterm.resize(fresh.columns, fresh.rows);
      // Cancel whatever sequence was cut short, and reset.
      xterm.write("\x18\x1bc");
    }
    xterm.write(bytesOf(data), () => {
      if (receivers.get(terminal) !== receive) return;
      tell({ type: "drawn" });
      if (!fresh) return;
      isDrawingScreen = false;
      fit();
    });
  }
  receivers.set(terminal, receive);
  tell({ type: "attach" });

  function detach() {
    receivers.delete(terminal);
    observer.disconnect();
    tell({ type: "detach" });
    xterm.dispose();
  }
  return { xterm, detach };
}
