import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { args, cue, finish, inspect, newContext, openTab, picture, step } from "./rig.js";

const { page, role, composer, transcript, sidebar, press, pick, shows, holds, send, answered } = await openTab(
  await newContext(),
);
const list = () => readFileSync("list.txt", "utf8");
const upload = async (file) =>
  (await Promise.all([page.waitForEvent("filechooser"), press("Import a file")]))[0].setFiles(file);

await step("a session of the stock program is one click away", async () => {
  await press("Bring in Claude Code and Codex sessions");
  await role("link", /a native prompt/).click();
  await shows("From the stock program.");
});

await step("a thread that another Codex has open is read-only, until that one ends", async () => {
  await page.evaluate((id) => location.assign(`#/thread/${id}`), args[0]);
  await shows("From the other process.");
  await role("button", "Check again").waitFor();
  assert.deepEqual([await composer.count(), await role("button", "Rewind to here").count()], [0, 0]);
  await picture(page, "read-only");
  cue("close the other Codex");
  await page.waitForFunction(
    () => document.getElementById("composer") ?? document.querySelector(".closed-note button")?.click(),
    null,
    { polling: 500 },
  );
});

await step("the thread's diff takes a comment to the composer", async () => {
  await page.keyboard.press("Control+Shift+O");
  await role("heading", "New thread").waitFor();
  await pick(/^Model: /, /^Claude Sonnet/);
  await send("greetings");
  await answered("Hello.");
  await send("swap the pear");
  await answered("Swapped.");
  await press("Changes");
  await press("Comment on line 2");
  await role("textbox", "Comment").fill("Why quince?");
  await inspect(page, "changes");
  await role("textbox", "Comment").press("Enter");
  await holds("list.txt:2\n> quince\nWhy quince?");
  await composer.fill("");
  await press("Close the panel");
});

await step("a rewind shows its files first, and Restore files takes it back", async () => {
  await press("Rewind to here", role("article", "You").last());
  await shows("Revert list.txt", role("dialog", "Rewind to here?"));
  assert.equal(list(), "apple\nquince\n");
  await inspect(page, "rewind");
  await press("Rewind");
  await holds("swap the pear");
  await transcript.getByText("Swapped.").waitFor({ state: "detached" });
  assert.equal(list(), "apple\npear\n");
  await press("Restore files");
  await shows("Swapped.");
  await holds("");
  assert.equal(list(), "apple\nquince\n");
});

await step("the thread is exported, deleted and imported again", async () => {
  await pick("Thread actions", "Export");
  await role("radio", /^tieline JSONL/).check();
  await picture(page, "export");
  const [download] = await Promise.all([page.waitForEvent("download"), press("Export")]);
  assert.equal(download.suggestedFilename(), "Fruit.jsonl");
  await pick("Thread actions", "Delete");
  await press("Delete");
  await sidebar.getByText("Fruit").waitFor({ state: "detached" });
  await upload("list.txt");
  await page.locator(".toast .failure-code").waitFor();
  await upload(await download.path());
  await shows("Swapped.");
});

await step("all threads go into one file, whose import adds none twice and replaces them only if asked", async () => {
  await send("/export-all");
  await picture(page, "export-all");
  const [download] = await Promise.all([page.waitForEvent("download"), press("Export")]);
  await upload(await download.path());
  await shows(/^Skipped \d threads that tieline has already/, page);
  await picture(page, "replace");
  await press("Replace", role("dialog", /^Replace \d threads/));
  await shows(/^Imported \d threads/, page);
  await role("link", /^Fruit/).click();
  await shows("Swapped.");
});

await step("it continues in the stock program", async () => {
  await pick("Thread actions", "Continue in Codex");
  await shows(/codex resume/, role("dialog", "Continue in Codex"));
  await picture(page, "handoff");
  await press("Close");
});

await step("a fork ends at its turn, and compacts into a new thread", async () => {
  await role("button", "Fork from here").first().click();
  await shows("This is the fork", page);
  await shows("Hello.");
  assert.equal(await role("article", "You").count(), 1);
  const fork = page.url();
  await composer.fill("carried over");
  await pick("Thread actions", "Compact");
  await role("radio", /messages only/).check();
  await press("Compact");
  await page.waitForURL((address) => address.href !== fork);
  await holds("carried over");
});

await finish();
