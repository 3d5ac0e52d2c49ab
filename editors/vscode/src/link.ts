// One `tieline app-server`, which is one connection to the hub.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

export const PATIENCE_MS = 30_000;
/** These are answered when their work is done, or wait for a person. */
const SLOW =
  /^tieline\/(history\/(sync|import|export|compact)|job\/(wait|worktree\/close)|thread\/rewind|clean|message\/send|git\/(subject|commit|push)|run\/suggest|turn\/explain)/;

export interface Launch {
  executable: string;
  cwd: string;
  env: NodeJS.ProcessEnv;
  /** As JSON. They go in on stdin, because other processes can read an environment. */
  tokens?: string;
}

export interface Message {
  id?: number;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string };
}

export interface Listener {
  onMessage(message: Message, line: string): void;
  onClose(): void;
  log(text: string): void;
}

export type Link = ReturnType<typeof openLink>;

/** Every request is answered once: by the hub, or with the reason why the hub did not. */
export function openLink({ executable, cwd, env, tokens }: Launch, { onMessage, onClose, log }: Listener) {
  const child = spawn(executable, ["app-server", ...(tokens ? ["--tokens-on-stdin"] : [])], { cwd, env });
  if (tokens) child.stdin.write(`${tokens}\n`);
  const pending = new Map<number, { method: string; timer?: NodeJS.Timeout }>();
  let complaint = "";
  let isEnded = false;
  let lastCall = Date.now();
  const toolCalls = new Set<number | undefined>();

  function receive(message: Message, line = JSON.stringify(message)) {
    if (!message.method && message.id !== undefined) {
      const call = pending.get(message.id);
      if (!call) return;
      clearTimeout(call.timer);
      pending.delete(message.id);
      lastCall = Date.now();
      if (message.error) log(`${call.method} failed: ${message.error.message}`);
    }
    if (message.method === "item/tool/call") toolCalls.add(message.id);
    onMessage(message, line);
  }
  const fail = (id: number, message: string) => receive({ id, error: { code: -32000, message } });

  function end(cause: string) {
    if (isEnded) return;
    isEnded = true;
    for (const id of pending.keys()) fail(id, cause);
    onClose();
  }

  createInterface({ input: child.stderr }).on("line", (line) => {
    complaint = `${complaint} ${line.replace(/^error: /, "").replace(/^hint:/, "Hint:")}`.slice(-1000).trim();
    log(line);
  });
  // Unlike readline, this takes no other character for the end of a line.
  let partial = "";
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of isEnded ? [] : lines) {
      const message = parsed(line);
      if (message) receive(message, line);
      else log(`${executable} printed a line that is no message: ${line.slice(0, 200)}`);
    }
  });
  child.stdin.on("error", () => {});
  child.on("error", (error) => end(`cannot start ${executable}: ${error.message}`));
  child.on("close", (status, signal) => {
    if (!isEnded) log(`${executable} ended with ${signal ?? `status ${status}`}`);
    end(complaint || "the connection to the hub was lost");
  });

  return {
    send(message: Message) {
      const { id, method } = message;
      if (!method) toolCalls.delete(id);
      if (method && id !== undefined) {
        const late = () =>
          fail(
            id,
            `\`${method}\` got no answer in ${PATIENCE_MS / 1000} s, and may yet be carried out; see "tieline: Show Log"`,
          );
        pending.set(id, { method, timer: SLOW.test(method) ? undefined : setTimeout(late, PATIENCE_MS) });
        if (isEnded) return fail(id, "the connection to the hub was lost");
      }
      child.stdin.write(`${JSON.stringify(message)}\n`);
    },

    /** Whether nobody has waited for an answer, in either direction. */
    isIdleFor: (ms: number) => pending.size + toolCalls.size === 0 && Date.now() - lastCall >= ms,

    close() {
      end("the connection to the hub was closed");
      child.stdin.end();
      child.kill();
    },
  };
}

function parsed(line: string): Message | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
