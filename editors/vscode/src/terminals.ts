// One of the hub's terminals in VS Code's terminal panel. Closing it there leaves its command running.

import * as vscode from "vscode";
import type { TerminalAction } from "../../../web/src/protocol";
import type { Hub } from "./hub";

const RESET = "\x1bc";

export async function showTerminal(hub: Hub, terminal: number) {
  const { terminals } = await hub.call("tieline/terminal/list", {});
  const [output, end] = [new vscode.EventEmitter<string>(), new vscode.EventEmitter<void>()];
  const decoder = new TextDecoder();
  const send = (action: TerminalAction) => void hub.call("tieline/terminal/send", { terminal, action }).catch(() => {});
  let isOver = false;
  const listening = hub.onEvent((event) => {
    if (event.method === "tieline/terminal/output" && event.params.terminal === terminal) {
      const text = decoder.decode(Buffer.from(event.params.data, "base64"), { stream: true });
      output.fire(event.params.fresh ? RESET + text : text);
      send({ type: "drawn" });
    }
    const isGone =
      event.method === "tieline/terminal/changed" && event.params.terminals.every(({ id }) => id !== terminal);
    if (!isGone && event.method !== "closed") return;
    isOver = true;
    listening.dispose();
    end.fire();
  });
  const resize = ({ rows, columns }: vscode.TerminalDimensions) => send({ type: "resize", size: { rows, columns } });
  const pty: vscode.Pseudoterminal = {
    onDidWrite: output.event,
    onDidClose: end.event,
    setDimensions: resize,
    handleInput: (text) => send({ type: "write", text }),
    open(size) {
      if (size) resize(size);
      send({ type: "attach" });
    },
    close() {
      listening.dispose();
      if (!isOver) send({ type: "detach" });
    },
  };
  vscode.window.createTerminal({ name: terminals.find(({ id }) => id === terminal)?.title ?? "Run", pty }).show(true);
}
