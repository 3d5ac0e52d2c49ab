// The official ACP client on `tieline acp`. Every message in either direction is checked against ACP's schema.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";
import { setTimeout } from "node:timers/promises";

const PATIENCE_MS = 25_000;

/** `tools` is the folder in which the SDK is installed. */
export async function startEditor(tools, clientCapabilities) {
  const require = createRequire(`${tools}/`);
  const acp = await import(require.resolve("@agentclientprotocol/sdk"));
  const schema = require("@agentclientprotocol/sdk/schema/v1/schema.json");
  const ajv = new (require("ajv/dist/2020"))({ strict: false, validateFormats: false }).addSchema(schema, "acp");
  const violations = [];

  function check(method, isResponse, value) {
    const fits = ([name, type]) => type["x-method"] === method && name.endsWith("Response") === isResponse;
    const name = Object.entries(schema.$defs).find(fits)?.[0];
    if (!name) violations.push(`the schema has no ${method}`);
    else if (!ajv.validate(`acp#/$defs/${name}`, value)) violations.push(`${name}: ${JSON.stringify(value)}`);
  }
  const checking = (asked, askedBack) =>
    new TransformStream({
      transform(message, next) {
        if (message.jsonrpc !== "2.0") violations.push(`not JSON-RPC: ${JSON.stringify(message)}`);
        if (message.method) check(message.method, false, message.params);
        else if (!message.error) check(askedBack.get(message.id), true, message.result);
        else if (!ajv.validate("acp#/$defs/Error", message.error)) violations.push(JSON.stringify(message));
        if (message.method && "id" in message) asked.set(message.id, message.method);
        // Noted here, so that an update is there before the answer that follows it.
        if (message.method === "session/update") note(message.params.update);
        next.enqueue(message);
      },
    });

  const child = spawn("tieline", ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
  const wire = acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout));
  const [byAgent, byEditor] = [new Map(), new Map()];
  const outgoing = checking(byEditor, byAgent);
  outgoing.readable.pipeTo(wire.writable).catch(() => {});

  const [news, log] = [new EventEmitter(), []];
  function note(entry) {
    log.push(entry);
    news.emit("news");
  }
  const asking = ({ params, signal }) => new Promise((answer) => note({ ask: params, answer, signal }));
  const { agent } = acp
    .client({ name: "an-editor" })
    .onRequest("session/request_permission", asking)
    .onRequest("elicitation/create", asking)
    .onNotification("session/update", () => {})
    .connect({ readable: wire.readable.pipeThrough(checking(byAgent, byEditor)), writable: outgoing.writable });

  const timeout = (what) =>
    setTimeout(PATIENCE_MS, null, { ref: false }).then(() =>
      assert.fail(`no ${what} after ${JSON.stringify(log.slice(-6))}`),
    );
  const taken = new Set();
  /** The first update or request of this kind that has not been taken yet. */
  async function next(isWanted) {
    for (;;) {
      const found = log.find((entry) => !taken.has(entry) && isWanted(entry));
      if (found) return taken.add(found) && found;
      await Promise.race([once(news, "news"), timeout(isWanted)]);
    }
  }
  return {
    log,
    next,
    greeting: await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities }),
    request: (method, params) =>
      Promise.race([agent.request(method, params), timeout(`answer to ${JSON.stringify(params)}`)]),
    notify: (method, params) => agent.notify(method, params),
    /** Waits for a permission request, and presses the button with this name. */
    async press(name) {
      const { ask, answer } = await next((entry) => entry.ask?.options);
      const option = ask.options.find((candidate) => candidate.name === name);
      assert.ok(option, JSON.stringify(ask));
      answer({ outcome: { outcome: "selected", optionId: option.optionId } });
      return ask.toolCall;
    },
    text: (kind) =>
      log.flatMap(({ sessionUpdate, content }) => (sessionUpdate === kind && content.text) || []).join(""),
    /** Each tool call with its updates laid over it. */
    calls() {
      const updates = log.filter(({ toolCallId }) => toolCallId);
      return [...new Set(updates.map(({ toolCallId }) => toolCallId))].map((id) =>
        Object.assign({}, ...updates.filter(({ toolCallId }) => toolCallId === id)),
      );
    },
    async quit() {
      child.stdin.end();
      assert.deepEqual(await once(child, "exit"), [0, null]);
      assert.deepEqual(violations, []);
    },
  };
}
