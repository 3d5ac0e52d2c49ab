import { EventEmitter, once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { type Message, openLink, PATIENCE_MS } from "../../editors/vscode/src/link";
import { answerCall, specsOf, validEntries } from "../../editors/vscode/src/tools";
import type { DiffLine } from "../src/diff/patch";
import { sidesOf } from "../src/diff/sides";
import { seeded } from "./seeded";

afterEach(() => vi.useRealTimers());

/** A link to a shell script in place of tieline. */
function linkTo(script: string) {
  const cwd = mkdtempSync(join(tmpdir(), "link-"));
  writeFileSync(join(cwd, "app-server"), script);
  const [messages, logged, ending] = [[] as Message[], [] as string[], new EventEmitter()];
  const link = openLink(
    { executable: "/bin/sh", cwd, env: {} },
    {
      onMessage: (message) => messages.push(message),
      onClose: () => ending.emit("closed"),
      log: (text) => logged.push(text),
    },
  );
  onTestFinished(() => {
    link.close();
    rmSync(cwd, { recursive: true });
  });
  return { link, messages, logged, closed: once(ending, "closed") };
}

test("a call fails after 30 seconds with no answer, unless its work takes that long", () => {
  vi.useFakeTimers();
  const { link, messages, logged } = linkTo("while read -r line; do :; done");
  link.send({ id: 1, method: "thread/list" });
  link.send({ id: 2, method: "tieline/history/sync" });
  vi.advanceTimersByTime(PATIENCE_MS - 1);
  expect(messages).toEqual([]);
  vi.advanceTimersByTime(PATIENCE_MS);
  expect(messages).toMatchObject([{ id: 1, error: { message: expect.stringContaining("no answer in 30 s") } }]);
  expect(logged).toEqual([expect.stringContaining("thread/list failed")]);
});

test("a server that ends fails its calls with its own words, and stray output is only logged", async () => {
  const { link, messages, logged, closed } = linkTo("read -r line; echo Welcome; echo 'error: bad config' >&2; exit 1");
  link.send({ id: 1, method: "initialize" });
  await closed;
  expect(messages).toMatchObject([{ id: 1, error: { message: "bad config" } }]);
  expect(logged).toContainEqual(expect.stringContaining("Welcome"));
});

test("only listed commands are offered and called", async () => {
  const faults: string[] = [];
  const ping = { name: "ping", description: "Pings", command: "net.ping" };
  const setting = [
    ping,
    ping,
    null,
    { name: "a b" },
    { name: "net", description: "Network", tools: [ping, { name: "x" }] },
  ];
  const entries = validEntries(setting, (fault) => faults.push(fault));
  expect(faults).toHaveLength(4);
  expect(specsOf(entries)).toMatchObject([{ name: "ping" }, { type: "namespace", tools: [{ name: "ping" }] }]);
  expect(JSON.stringify(specsOf(entries))).not.toContain("net.ping");

  const ids = { callId: "c", threadId: "t", turnId: "u" };
  const execute = vi.fn().mockResolvedValueOnce("pong").mockRejectedValueOnce(new Error("down"));
  const call = (tool: string, namespace?: string) =>
    answerCall(entries, { tool, namespace, arguments: 1, ...ids }, execute);
  expect(await call("ping", "net")).toEqual({ success: true, contentItems: [{ type: "inputText", text: "pong" }] });
  expect(execute).toHaveBeenCalledWith("net.ping", 1, { tool: "ping", namespace: "net", ...ids });
  expect(await call("ping")).toMatchObject({ success: false, contentItems: [{ text: "down" }] });
  for (const answer of [call("net.ping"), call("net"), call("ping", "other")])
    expect((await answer).success).toBe(false);
  expect(execute).toHaveBeenCalledTimes(2);
});

test("a change gives both whole texts, whether it has been made or not", () => {
  const below = seeded(7);
  for (let run = 0; run < 300; run++) {
    const [before, after, lines]: [string[], string[], DiffLine[]] = [[], [], []];
    const add = (kind: DiffLine["kind"] | "unshown", count: number) => {
      for (let index = 0; index < count; index++) {
        const text = `${kind} ${before.length} ${after.length}`;
        if (kind !== "added") before.push(text);
        if (kind !== "removed") after.push(text);
        if (kind !== "unshown") lines.push({ kind, text, number: (kind === "removed" ? before : after).length });
      }
    };
    for (let hunks = 1 + below(3); hunks > 0; hunks--) {
      if (lines.length > 0) lines.push({ kind: "gap", text: "" });
      const removed = below(3);
      for (const [kind, count] of [
        ["unshown", below(4)],
        ["same", 1],
        ["removed", removed],
        ["added", below(2) + (removed ? 0 : 1)],
        ["same", 1],
      ] as const)
        add(kind, count);
    }
    const ending = below(2) ? "\n" : "\r\n";
    const texts = { before: before.join(ending) + ending, after: after.join(ending) + ending };
    expect(sidesOf(lines, texts.before)).toEqual({ ...texts, current: "before" });
    expect(sidesOf(lines, texts.after)).toEqual({ ...texts, current: "after" });
    expect(sidesOf(lines, "rewritten\n").current).toBeUndefined();
  }
  const created: DiffLine[] = [{ kind: "added", text: "new", number: 1 }];
  expect(sidesOf(created, "")).toEqual({ before: "", after: "new\n", current: "before" });
  expect(sidesOf(created, "new\n")).toEqual({ before: "", after: "new\n", current: "after" });
});
