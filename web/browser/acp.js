import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { startEditor } from "./acp-client.js";
import { args, finish, newContext, openTab, step } from "./rig.js";

const [tools, codexModel] = args;
const cwd = process.cwd();
const web = await openTab(await newContext());
const text = (words) => ({ type: "text", text: words });

/** An MCP server over HTTP. `listed` is the `Authorization` with which its tools are first asked for. */
async function httpServer() {
  const server = createServer(async (request, response) => {
    const { id, method, params } = request.method === "POST" ? await json(request) : {};
    if (id === undefined) return response.writeHead(method ? 202 : 405).end();
    if (method === "tools/list") server.emit("listed", request.headers.authorization);
    const greeting = {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "far", version: "1" },
    };
    const result = { initialize: greeting, "tools/list": { tools: [] } }[method];
    const answer = result ? { result } : { error: { code: -32601, message: "unknown" } };
    response
      .writeHead(200, { "content-type": "application/json" })
      .end(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  });
  await once(
    server
      .on("connection", (socket) => socket.unref())
      .listen(0, "127.0.0.1")
      .unref(),
    "listening",
  );
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, listed: once(server, "listed") };
}

async function wholeSession(vendor, model, otherModel) {
  const { url, listed } = await httpServer();
  const mcpServers = [
    { name: "My notes", command: `${cwd}/../bin/notes-server`, args: [], env: [] },
    { type: "http", name: "far", url, headers: [{ name: "Authorization", value: "Bearer far-token" }] },
  ];
  const editor = await startEditor(
    tools,
    vendor === "claude" ? { elicitation: { form: {} } } : { session: { notices: {} } },
  );
  const { sessionId, configOptions, modes } = await editor.request("session/new", { cwd, mcpServers });
  const prompt = async (...blocks) =>
    (await editor.request("session/prompt", { sessionId, prompt: blocks })).stopReason;
  const choose = (configId, value) => editor.request("session/set_config_option", { sessionId, configId, value });
  const said = (words) => editor.next(({ content }) => content?.text?.includes(words));
  const file = `${cwd}/${vendor} notes.txt`;

  await step(`${vendor}: a new session offers both vendors' models, modes and commands`, async () => {
    const groups = configOptions.find(({ category }) => category === "model").options;
    assert.deepEqual(groups.map(({ name }) => name).slice(0, 2), ["Claude Code", "Codex"]);
    assert.equal(modes.availableModes.length, 5);
    const chosen = await choose("model", model);
    assert.equal(chosen.configOptions.find(({ id }) => id === "model").currentValue, model);
    await editor.request("session/set_mode", { sessionId, modeId: "ask-first" });
    await editor.next(({ currentModeId }) => currentModeId === "ask-first");
    const { availableCommands } = await editor.next((update) => update.availableCommands);
    for (const name of ["compact", "review", "prune"])
      assert.ok(availableCommands.some((command) => command.name === name));
    await assert.rejects(choose("model", "no-such-model"), { code: -32602, message: /pick one/ });
    await assert.rejects(prompt({ type: "audio", data: "", mimeType: "audio/wav" }), /no audio/);
  });

  await step(`${vendor}: a turn thinks, plans, edits, asks, and uses the editor's MCP servers`, async () => {
    const image = { type: "image", mimeType: "image/png", data: readFileSync("pixel.png", "base64") };
    const embedded = { type: "resource", resource: { uri: pathToFileURL(file).href, text: "unsaved-words" } };
    const turn = prompt(text("Tidy"), embedded, image);
    if (vendor === "codex") assert.match((await editor.press("Allow")).title, /^cat /);
    await editor.next(({ kind }) => kind === "edit");
    await web.page.evaluate((id) => location.assign(`#/thread/${id}`), sessionId);
    await web.shows("Make this edit?", web.page);

    const edit = await editor.press("Allow");
    const diff = { type: "diff", path: file, oldText: "one\ntwo\n", newText: "one\n2\n" };
    assert.deepEqual([edit.kind, edit.content.at(-1)], ["edit", diff]);
    assert.equal((await editor.press("Decline")).title, "touch declined");
    assert.match((await editor.press("Allow")).title, /My_notes/);
    assert.equal(await turn, "end_turn");

    assert.equal(editor.text("agent_thought_chunk"), "Let me look.");
    assert.match(editor.text("agent_message_chunk"), /All done\.$/);
    assert.equal(editor.text("user_message_chunk"), "");
    await editor.next(({ entries }) => entries?.[0].content === "Tidy up");
    await editor.next(({ used, size }) => size > used);
    const calls = editor.calls();
    const outcome = (title) => calls.find((call) => title.test(call.title)).status;
    assert.deepEqual([/^Read/, /^Edit/, /^touch/, /: look$/].map(outcome), [
      "completed",
      "completed",
      "failed",
      "completed",
    ]);
    assert.ok(calls.every(({ status }) => status === "completed" || status === "failed"));
    assert.equal(calls.find(({ title }) => title.endsWith(": look")).content[0].content.text, "a note");
    assert.deepEqual([readFileSync(file, "utf8"), existsSync("declined")], ["one\n2\n", false]);
    assert.deepEqual(await listed, ["Bearer far-token"]);
    await web.answered("All done.");
  });

  await step(`${vendor}: a turn from the web UI shows here, and a prompt waits behind it`, async () => {
    await web.pick("Thread actions", "Rename");
    await web.role("textbox", "Name").fill(`With ${vendor}`);
    await web.press("Rename");
    await editor.next(({ title }) => title === `With ${vendor}`);
    await web.page.getByRole("dialog").waitFor({ state: "detached" });
    await web.send("From the browser");
    await said("From the browser");
    const { signal } = await editor.next(({ ask }) => ask);
    const waiting = prompt(text("Behind it"));
    await web.press(/^Allow( Alt|$)/);
    assert.equal(await waiting, "end_turn");
    assert.match(editor.text("agent_message_chunk"), /Made it\..*Your turn now\.$/s);
    assert.ok(signal.aborted, "the request is withdrawn");
  });

  await step(`${vendor}: cancelling, a failure and slash commands each end their prompt`, async () => {
    const turn = prompt(text("Go on for ever"));
    await said("For ever");
    await editor.notify("session/cancel", { sessionId });
    assert.equal(await turn, "cancelled");
    assert.equal(await prompt(text("/prune the roses")), "end_turn");
    assert.equal(await prompt(text("/compact")), "end_turn");
    assert.ok(editor.calls().some(({ title }) => title === "Compact the context"));
    if (vendor === "codex") await assert.rejects(prompt(text("Fail now")), { code: -32603, message: /no such luck/ });
  });

  if (vendor === "claude") {
    await step("a model's question is a choice, and an MCP server's form is a form", async () => {
      const turn = prompt(text("Ask me"));
      assert.equal((await editor.press("Blue")).title, "Which colour?");
      await editor.press("Allow");
      const { ask, answer } = await editor.next((entry) => entry.ask?.mode === "form");
      assert.deepEqual(Object.keys(ask.requestedSchema.properties), ["colour"]);
      answer({ action: "accept", content: { colour: "teal" } });
      assert.equal(await turn, "end_turn");
    });

    await step("a subagent's edit is asked about with its diff, and its words stay its own", async () => {
      const turn = prompt(text("Delegate"));
      assert.equal((await editor.press("Allow")).content.at(-1).newText, "yes\n");
      assert.equal(await turn, "end_turn");
      assert.match(editor.text("agent_message_chunk"), /Blue and teal\.Delegated\.$/);
    });
  }

  await step(
    `${vendor}: another editor lists, loads and resumes it, goes on with the other vendor, and deletes it`,
    async () => {
      await editor.quit();
      const other = await startEditor(tools, {});
      const { sessions } = await other.request("session/list", { cwd });
      assert.deepEqual([sessions[0].sessionId, sessions[0].cwd], [sessionId, cwd]);
      await assert.rejects(other.request("session/prompt", { sessionId, prompt: [text("Early")] }), /load it first/);
      const loaded = await other.request("session/load", { sessionId, cwd, mcpServers: [] });
      assert.equal(loaded.modes.currentModeId, "ask-first");
      assert.match(other.text("user_message_chunk"), /^Tidy `.*unsaved-words.*From the browser.*Behind it/s);
      assert.match(other.text("agent_message_chunk"), /All done\..*Made it\..*For ever.*Pruned\./s);
      assert.equal(other.calls().find(({ kind }) => kind === "edit").content[0].newText, "one\n2\n");

      await other.request("session/close", { sessionId });
      const replayed = other.text("user_message_chunk");
      const resumed = await other.request("session/resume", { sessionId, cwd, mcpServers: [] });
      assert.deepEqual([resumed.modes.currentModeId, other.text("user_message_chunk")], ["ask-first", replayed]);
      await other.request("session/set_config_option", { sessionId, configId: "model", value: otherModel });
      await other.request("session/prompt", { sessionId, prompt: [text("Take over")] });
      assert.match(other.text("agent_message_chunk"), /Taken over\.$/);
      await web.answered("Taken over.");
      await web.press("Rewind to here", web.role("article", "You").last());
      await web.press("Rewind");
      await other.next(({ content }) => content?.text?.includes("was rewound elsewhere"));

      for (const gone of [sessionId, sessionId, "never-was"])
        await other.request("session/delete", { sessionId: gone });
      assert.deepEqual((await other.request("session/list", { cwd })).sessions, []);
      await web.shows("This thread is archived.", web.page);
      await other.quit();
    },
  );
}

await wholeSession("claude", "sonnet", codexModel);
await wholeSession("codex", codexModel, "sonnet");
await finish();
