import assert from "node:assert/strict";
import { args, finish, inspect, newContext, openTab, picture, step } from "./rig.js";

const { page, role, sidebar, press, pick, shows, holds, send, answered } = await openTab(await newContext());
const received = [];
page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => received.push(payload)));
await page.reload();

await step("a missing agent and one that is signed out each say what to do", async () => {
  await shows("claude auth login", role("list", "Agents"));
  await shows("npm install -g @openai/codex", role("list", "Agents"));
  await inspect(page, "first-run");
});

await step("an endpoint is added with a token that never comes back", async () => {
  await role("link", "Settings").click();
  await press("Add an endpoint");
  const fields = { Name: "claude", "Base URL": args[0], Models: "qwen", Token: "sk-private" };
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(new RegExp(`^${label}`)).fill(value);
  await press("Save");
  await shows("cannot name an agent", page.getByRole("alert"));
  await page.getByLabel("Name").fill("local");
  await picture(page, "endpoint");
  await press("Save");
  await shows("Token saved", page);
  await role("combobox", /^Default model/).selectOption("local/qwen");
  await inspect(page, "settings");
  assert(received.some((message) => message.includes("hasToken")) && !received.join().includes("sk-private"));
});

await step("a thread starts in the chosen root, is labelled with it, and is pinned with no Codex", async () => {
  await role("link", "New thread").click();
  await role("button", /^Model: .*qwen/).waitFor();
  await pick("Folder: api", /^Front end/);
  await send("hello");
  await answered("A local answer.");
  await holds("");
  await shows("local · Front end", sidebar);
  await pick("Thread actions", "Pin");
  await role("region", "Pinned").waitFor();
});

await step("usage counts the turn", async () => {
  await press("Usage and limits");
  await role("img", /^Tokens for each day/).waitFor();
  await role("row", /local\/qwen Own endpoint/).waitFor();
  await inspect(page, "usage");
});

await step("on a phone the side bar is a drawer, and nothing overflows", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  await sidebar.waitFor({ state: "hidden" });
  await press("Show the side bar");
  await picture(page, "drawer");
  await role("link", /local · Front end/).click();
  await sidebar.waitFor({ state: "hidden" });
  const { x, width } = await role("button", "Send").boundingBox();
  assert(x + width <= 360);
});

await step("the page can be set to start on a new thread", async () => {
  await page.goto(new URL("#/settings", page.url()).href);
  await role("checkbox", /^Reopen the last thread/).uncheck();
  await page.goto(new URL("/", page.url()).href);
  await role("heading", "New thread").waitFor();
});

await finish();
