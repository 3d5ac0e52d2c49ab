// The figures of the benchmark's rows for the terminal and the files, as one line of JSON.

import { cue, finish, longestTask, newContext, openTab } from "./rig.js";
import { terminalOf } from "./shell.js";

const KEYS = 200;
const context = await newContext();
// From the key's event to the moment when xterm.js has taken the echo in, and the page says so to the hub.
await context.addInitScript(() => {
  const { send } = WebSocket.prototype;
  let pressed;
  window.echoMs = [];
  addEventListener("keydown", ({ key }) => (pressed = key === "a" && performance.now()), true);
  WebSocket.prototype.send = function (text) {
    if (pressed && text.includes('"drawn"')) {
      window.echoMs.push(performance.now() - pressed);
      pressed = undefined;
    }
    send.call(this, text);
  };
});
const tab = await openTab(context);
const [{ page, role, press, shows }, { enter, prints }] = [tab, terminalOf(tab)];
const figures = {};

await press("Terminal");
await prints("project");
await enter("echo ready-$((6 * 7)); cat");
await prints("ready-42");
for (let count = 1; count <= KEYS; count++) {
  await page.keyboard.press("a");
  await page.waitForFunction((count) => window.echoMs.length === count, count, { polling: 30 });
}
figures.echoMs = await page.evaluate(() => window.echoMs);
await page.keyboard.press("Control+c");

cue("flood");
const alive = setInterval(() => console.log("still flooding"), 10_000);
context.setDefaultTimeout(900_000);
figures.floodMs = await longestTask(page, async () => {
  await enter("yes 'a line of a build log, as long as such lines tend to be' | head -c 100000000; echo end-$((6 * 7))");
  await page.waitForFunction(() => document.querySelector(".xterm-rows").textContent.includes("end-42"), null, {
    polling: 500,
  });
});
clearInterval(alive);
cue("flooded");

await press("Hide the terminal");
await press("Files");
await role("treeitem", "large.js").waitFor();
figures.fileMs = await longestTask(page, async () => {
  await role("treeitem", "large.js").click();
  await shows("export", page.locator(".cm-line span"));
  await page.keyboard.press("Control+End");
  await page.keyboard.type("typed");
  await role("button", "Save").waitFor();
});
figures.folderMs = await longestTask(page, async () => {
  await role("treeitem", "many").click();
  await role("treeitem", "file-00001.txt").waitFor();
  await role("tree", "Files").press("End");
  await role("treeitem", "file-49999.txt").waitFor();
});

console.log(JSON.stringify(figures));
await finish();
