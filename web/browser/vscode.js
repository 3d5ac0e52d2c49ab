import assert from "node:assert/strict";
import { resolve } from "node:path";
import { args, controlsOf, cue, finish, newContext, step, url } from "./rig.js";

const [otherFolder] = args;
// A service worker serves a webview's files under this name.
const isOwn = ({ origin, hostname, protocol }) =>
  origin === new URL(url).origin || hostname.endsWith(".vscode-resource.vscode-cdn.net") || protocol === "blob:";
const page = await (await newContext({}, isOwn)).newPage();
const frame = page.frameLocator("iframe.webview.ready").frameLocator("#active-frame");
const { role, composer, sidebar, press, shows, send, pick, answered } = controlsOf(frame);
const statusItem = page.locator(".statusbar-item").filter({ hasText: "tieline" });
const quickInput = page.locator(".quick-input-box input");
const tab = (name) => page.getByRole("tab", { name });

async function picture(name) {
  if (!process.env.SCREENSHOTS) return;
  await page.waitForTimeout(500);
  await page.screenshot({ path: `${process.env.SCREENSHOTS}/vscode-${name}.png` });
}

async function choose(typed, label) {
  await quickInput.fill(typed);
  await page.locator(".quick-input-list .monaco-list-row").filter({ hasText: label }).first().click();
}

async function command(title) {
  await page.locator(".command-center-center").click();
  await choose(`>${title}`, title);
}

/** Goes to a folder in VS Code's own file dialog. */
async function pickPath(title, folder, entry) {
  await page.locator(".quick-input-title").getByText(title).waitFor();
  await page.locator(".quick-input-list").getByText("..", { exact: true }).waitFor();
  await quickInput.fill(`${folder}/`);
  await page.locator(".quick-input-list").getByText(entry, { exact: true }).waitFor();
}

async function composerHas(text) {
  await composer.evaluate(async (box, wanted) => {
    while (!box.value.includes(wanted)) await new Promise(requestAnimationFrame);
  }, text);
}

async function listed(title) {
  await press("Show the side bar");
  await role("link", title, sidebar).waitFor();
  const titles = await sidebar.locator(".thread-row .title").allTextContents();
  await picture(`list-${titles.length}`);
  await press("Hide the side bar");
  return titles;
}

await step("nothing starts until the workspace is trusted", async () => {
  await page.goto(url);
  await statusItem.click();
  await shows("until you trust this workspace", frame);
  await picture("untrusted");
  await press("Manage Workspace Trust");
  await page.getByRole("button", { name: "Trust", exact: true }).click();
  await page.locator(".workspace-trust-editor.trusted").waitFor();
  await page
    .locator(".monaco-modal-editor-block")
    .getByRole("button", { name: /^Close/ })
    .click();
});

await step("a missing tieline can be located", async () => {
  await shows("/nowhere/tieline", frame);
  await picture("missing");
  await press("Locate tieline…");
  await pickPath("Where is tieline?", resolve("../bin"), "tieline");
  await page.locator(".quick-input-list").getByText("tieline", { exact: true }).click();
});

await step("it opens in the Secondary Side Bar, on no thread with `mappedOnly`, and lists a terminal's", async () => {
  await shows("What shall we do", frame);
  await page.locator(".part.auxiliarybar").getByText("tieline").first().waitFor();
  assert.deepEqual(await listed(/^From the terminal/), ["From the terminal"]);
  await press("Show the side bar");
  await role("link", /^From the terminal/, sidebar).click();
  await shows("Noted.");
  await command("tieline: Export This Thread");
  await press("Cancel", role("dialog", "Export this thread"));
});

await step("an edit is read in the diff editor and approved", async () => {
  await command("tieline: New Thread");
  await shows("What shall we do", frame);
  await pick(/^Permissions/, /^Ask first/);
  await send("Double the total");
  await statusItem.getByText("1 waiting").waitFor();
  await role("button", "Open in the diff editor").last().click();
  await tab("cart.py (proposed change)").waitFor();
  await page.locator(".monaco-diff-editor").getByText("price * 2").first().waitFor();
  await picture("approval");
  await press(/^Allow( Alt|$)/);
  await answered("Doubled in");
  await frame.locator(".hljs-number").first().waitFor();
});

await step("a link opens its line, and the selection, the file and its problems go to the composer", async () => {
  await press("the cart");
  await page.getByText("Ln 2, Col 7").waitFor();
  await command("Add Selection to tieline");
  await composerHas("cart.py:2\n```python\ntotal = price * 2\n```");
  await command("Add File to tieline");
  await composerHas("@cart.py");
  await command("Add File's Problems to tieline");
  await composerHas("- cart.py:1:7 error: Say which currency.");
  await picture("composer");
});

await step("it follows the editor's theme", async () => {
  await frame.locator("html[data-theme=light]").waitFor();
  await command("Toggle between Light/Dark Themes");
  await frame.locator("html[data-theme=dark]").waitFor();
});

await step("a turn goes on through Reload Window", async () => {
  await send("Tell me more");
  await shows("Before the reload.");
  await Promise.all([page.waitForEvent("load"), command("Developer: Reload Window")]);
  await statusItem.getByText("1 running").waitFor();
  await shows("Before the reload.");
  await picture("reloaded");
  cue("reloaded");
  await answered("Before the reload. After the reload.");
});

await step("a listed command is a tool, also while the chat is hidden, which then catches up", async () => {
  await send("Who owns it?");
  await statusItem.getByText("1 running").waitFor();
  await composer.fill("a draft");
  await command("View: Toggle Secondary Side Bar Visibility");
  await frame.locator(".offline").waitFor({ state: "attached" });
  cue("hidden");
  await statusItem.getByText("1 running").waitFor({ state: "detached" });
  await statusItem.click();
  await shows(
    /"owner":"Ada","args":\{"path":"cart.py"\},"metadata":\{"tool":"look_up","callId":.+"threadId":.+"turnId":/,
  );
  await composerHas("a draft");
  await picture("tool");
});

await step("a token is asked for by VS Code, and reaches its endpoint", async () => {
  await command("tieline: Open Settings");
  await press("Set the token of local");
  await quickInput.fill("sk-from-vscode");
  await quickInput.press("Enter");
  await shows("Token in VS Code", frame);
  await shows("VS Code gives no webview the microphone", frame);
  await picture("settings");
  await command("tieline: New Thread");
  await pick(/^Model/, /^local\/qwen/);
  await send("Show the variable");
  await answered("Looked.");
});

await step("the project runs in VS Code's terminal, and stops", async () => {
  await pick("Workspace", "Run the project");
  const box = role("textbox", /^Command/);
  assert.equal(await box.inputValue(), "make run");
  await box.fill("trap 'echo left $((8000 + 80)); exit' INT; echo serving on $((8000 + 80)); read line");
  await box.press("Enter");
  await page.locator(".xterm").getByText("serving on 8080").waitFor();
  await picture("run");
  await pick("Workspace", "Stop the project");
  await page.locator(".xterm").getByText("left 8080").waitFor();
});

await step("a handoff opens in Claude Code's extension", async () => {
  await pick("Thread actions", "Continue in Claude Code");
  await press("Open in Claude Code's extension");
  await page
    .getByText(/Opened \/open\?session=[\da-f-]{36}/)
    .first()
    .waitFor();
});

await step("a second folder keeps the first one's threads, and brings none of its own", async () => {
  await command("Workspaces: Add Folder to Workspace");
  await pickPath("Add Folder", otherFolder, "notes");
  await quickInput.press("Enter");
  await page.getByRole("dialog").getByRole("button", { name: /^Yes/ }).click();
  await shows("Looked.");
  assert.deepEqual(await listed(/^From the terminal.* project/), ["A variable", "Fix the cart", "From the terminal"]);
});

await finish();
