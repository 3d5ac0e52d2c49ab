// The pictures in the docs, from the demo's threads.

import { args, finish, newContext, openTab, useTheme } from "./rig.js";
import { terminalOf } from "./shell.js";

const context = await newContext({ viewport: { width: 1400, height: 1032 }, deviceScaleFactor: 1.25 });
const tab = await openTab(context);
const { page, shows, role, transcript } = tab;

async function takePictures(name) {
  for (const theme of ["light", "dark"]) {
    await useTheme(page, theme);
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))));
    await page.screenshot({ path: `${args[0]}/${name}-${theme}.png` });
  }
}

await shows("would rule that out");
await role("button", /^Model: /).waitFor();
await transcript.locator(".hljs-keyword").first().waitFor();
await takePictures("web");

const terminal = terminalOf(tab);
await page.keyboard.press("Control+b");
await role("button", "src/limiter.ts:11").click();
await role("button", "File tree").click();
await role("treeitem", "limiter.ts Modified").waitFor();
await role("button", "Terminal").click();
await terminal.prints("project");
await terminal.enter("PS1='\\W $ '; clear");
await terminal.enter("sh test.sh && git status --short");
await terminal.prints("src/limiter.ts");
await takePictures("workspace");
await finish();
