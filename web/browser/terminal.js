import assert from "node:assert/strict";
import { finish, inspect, newContext, openTab, step, url } from "./rig.js";
import { terminalOf } from "./shell.js";

const context = await newContext();
let tab = await openTab(context);
let terminal = terminalOf(tab);

await step("a shell opens in the project, and nothing of the terminal was loaded before", async () => {
  await tab.role("button", "Terminal").waitFor();
  assert.equal(await tab.page.evaluate(() => customElements.get("adopted-style")), undefined);
  await tab.page.keyboard.press("Control+`");
  await terminal.prints("project");
  await terminal.enter(String.raw`seq -f 'line %g' 300; printf '\e[38;2;160;20;90mhué\e[0m %s\n' 語-$((6 * 7))`);
  await terminal.prints("-42");
  const colour = await terminal.rows.getByText("hué", { exact: true }).evaluate((span) => getComputedStyle(span).color);
  assert.equal(colour, "rgb(160, 20, 90)");
});

await step("dragging its edge resizes the program's terminal", async () => {
  const { x, y } = await tab.role("separator", "Resize the terminal").boundingBox();
  const before = await terminal.rows.locator("> div").count();
  await tab.page.mouse.move(x + 300, y + 2);
  await tab.page.mouse.down();
  await tab.page.mouse.move(x + 300, y - 60);
  await tab.page.mouse.up();
  await terminal.rows
    .locator("> div")
    .nth(before + 1)
    .waitFor();
  await terminal.enter("echo rows $(tput lines).");
  await terminal.prints(`rows ${await terminal.rows.locator("> div").count()}.`);
});

await step("a selection is copied, pasted and added to the message", async () => {
  await terminal.enter("echo pick$((1 + 1))me");
  await terminal.rows.getByText("pick2me").dblclick({ force: true, position: { x: 8, y: 8 } });
  await tab.page.keyboard.press("Control+Shift+C");
  await tab.page.waitForFunction(async () => (await navigator.clipboard.readText()) === "pick2me");
  await inspect(tab.page, "terminal");
  await terminal.rows.getByText("pick2me").dblclick({ force: true, position: { x: 8, y: 8 } });
  await tab.press("Add to message");
  await tab.holds("```\npick2me\n```\n");
  await tab.page.locator("#composer:focus").waitFor();
  await tab.role("textbox", "Terminal input").focus();
  await tab.page.keyboard.press("Control+Shift+V");
  await tab.page.keyboard.press("Enter");
  await terminal.prints("pick2me: command not found");
});

await step("a new window gets the full-screen program, and then the scrollback under it", async () => {
  await terminal.enter(String.raw`printf '\e[?1049h\e[5;9Hfull %s' screen; read -r; printf '\e[?1049l'`);
  await terminal.prints("full screen");
  await tab.page.close();
  tab = await openTab(context, url);
  terminal = terminalOf(tab);
  await terminal.prints("full screen");
  assert.match(await terminal.rows.locator("> div").nth(4).innerText(), /^\s{8}full screen/);
  await terminal.enter("");
  await terminal.prints("command not found");
  for (let pages = 0; pages < 30; pages++) await tab.page.keyboard.press("Shift+PageUp");
  await terminal.prints(/^line 1\s*$/);
});

await step("the chat and Ctrl C work during a flood in a second terminal", async () => {
  await tab.press("New terminal");
  await tab.role("button", "Close bash 2").waitFor();
  await terminal.rows.getByText(/^line 1\s*$/).waitFor({ state: "detached" });
  await terminal.prints("project");
  await terminal.enter("yes flood-$((6 * 7))");
  await terminal.prints("flood-42");
  await tab.role("button", /^Model: /).waitFor();
  await tab.send("are you there?");
  await tab.answered("Still here.");
  await tab.role("textbox", "Terminal input").press("Control+c");
  await terminal.prints("project");
  await terminal.enter("exit");
  await terminal.prints("command not found");
  await tab.press("Close bash");
  await terminal.drawer.waitFor({ state: "detached" });
});

await finish();
