import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { finish, inspect, newContext, openTab, step } from "./rig.js";

const { page, role, press, shows } = await openTab(await newContext());
const [panel, editor] = [page.getByRole("complementary"), role("textbox", "File text")];
const pickFile = (name) => role("treeitem", new RegExp(`^${name}`)).click();

async function saveByKey() {
  await role("button", "Save").waitFor();
  await page.keyboard.press("Control+s");
}
const saved = () => role("button", "Save").waitFor({ state: "detached" });

await step("the tree marks what git sees, and opens folders as asked", async () => {
  await press("Files");
  await role("treeitem", "notes.md Added").waitFor();
  assert.equal(await role("treeitem", /basket|\.git/).count(), 0);
  for (const key of ["ArrowRight", "ArrowDown"]) {
    await role("tree", "Files").press(key);
    await role("treeitem", "basket.ts").waitFor();
  }
  await page.keyboard.press("Enter");
  const keyword = await editor.getByText("export", { exact: true }).evaluate((span) => getComputedStyle(span).color);
  assert.equal(keyword, "rgb(138, 53, 176)");
});

await step("quick open goes to a line, and a change outlives the panel until it is saved", async () => {
  await page.keyboard.press("Control+p");
  await role("textbox", "File name").fill("bskt:4");
  await role("option", /^basket\.ts/).click();
  await shows("cents", panel.locator(".cm-activeLine"));
  await page.keyboard.type("  // Never a fraction.\n");
  await press("Close the panel");
  await press("Files");
  await press("basket.ts, unsaved");
  await shows("Never a fraction", editor);
  await saveByKey();
  await role("treeitem", "basket.ts Modified").waitFor();
  assert.match(readFileSync("src/basket.ts", "utf8"), /0\);\n {2}\/\/ Never a fraction\.\n {2}return/);
  await inspect(page, "files");
});

await step("a save keeps a BOM and CRLF, and stops with a diff when the file has changed", async () => {
  await pickFile("windows.txt");
  await shows("two", editor);
  await page.keyboard.type("zero\n");
  await saveByKey();
  await saved();
  assert.equal(readFileSync("windows.txt", "utf8"), "\ufeffzero\r\none\r\ntwo\r\n");
  await page.keyboard.type("mine ");
  writeFileSync("windows.txt", "zero\r\none\r\ntheirs\r\n");
  await saveByKey();
  await shows("theirs", role("dialog", "windows.txt has changed on disk").locator(".removed"));
  assert.equal(readFileSync("windows.txt", "utf8"), "zero\r\none\r\ntheirs\r\n");
  await inspect(page, "files-conflict");
  await press("Overwrite");
  await saved();
  assert.equal(readFileSync("windows.txt", "utf8"), "zero\r\nmine one\r\ntwo\r\n");
});

await step("in half a screen the panel takes the side bar's room, and covers nothing", async () => {
  await page.setViewportSize({ width: 960, height: 900 });
  await role("navigation", "Threads").waitFor({ state: "hidden" });
  const [chat, beside] = [await page.getByRole("main").boundingBox(), await panel.boundingBox()];
  assert(chat.width >= 384 && chat.x + chat.width <= beside.x);
  await page.setViewportSize({ width: 1440, height: 900 });
});

await step("a clean file follows the disk, and what cannot be edited says why", async () => {
  writeFileSync("windows.txt", "later\n");
  await press("Read again");
  await shows("later", editor);
  await pickFile("latin.txt");
  await shows("Read only: it is not UTF-8", panel);
  await page.keyboard.type("x");
  assert.equal((await editor.innerText()).trim(), "caf\ufffd");
  await pickFile("link.txt");
  await shows("leads outside the workspace", panel);
  await pickFile("logo.svg");
  await role("img", /logo\.svg$/).waitFor();
});

await step("a file that is read in pieces is saved whole, and a diff cuts its long line short", async () => {
  const text = `${"é".repeat(300_000)}\n${"line\n".repeat(100_000)}`;
  writeFileSync("large.txt", text);
  await press("Read again");
  await pickFile("large.txt");
  await shows("ééé", editor);
  await page.keyboard.type("x");
  await saveByKey();
  await saved();
  assert(readFileSync("large.txt", "utf8") === `x${text}`);
  await press("Commit");
  await role("button", "… and 298,001 more characters").waitFor();
});

await finish();
