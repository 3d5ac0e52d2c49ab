import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { finish, inspect, newContext, openTab, picture, step } from "./rig.js";

const { page, role, press, send, shows, answered } = await openTab(await newContext());
const panel = page.getByRole("complementary");
const git = (args) => execSync(`git ${args}`, { encoding: "utf8" });
const hook = (script) => writeFileSync(".git/hooks/pre-commit", `#!/bin/sh\n${script}\n`, { mode: 0o755 });

await step("a command's mark explains the whole turn, once, with its illustrations labelled", async () => {
  await role("button", /^Model: /).waitFor();
  await send("fix the total");
  await answered("The total now adds up");
  await press("Explain");
  await shows("Prints <b>six</b> times seven.", panel);
  assert.equal(await panel.getByText("Counts the lines").count(), 0);
  await press(/^awk/, panel);
  await shows("Counts the lines", panel);
  assert.equal(await role("figure", "Illustrative output").count(), 2);
  await inspect(page, "explanation");
  await page.reload();
  await press("Explain");
  await shows("The total is right.", panel);
});

await step("the thread's files are chosen, and a hook's refusal changes nothing", async () => {
  await press("Commit");
  await shows("2 of 4 files", panel);
  assert.ok(await role("checkbox", "Commit new [1].txt").isChecked());
  await shows("item.price", panel);
  await press("Draft");
  await page.waitForFunction(() => document.querySelector(".commit-form textarea").value === "Add up the prices");
  await role("textbox", "Commit message").fill("Add up the basket's prices");
  const before = git("status --short");
  hook("echo 'basket.js:2: the linter wants <braces>' >&2; exit 1");
  await press("Commit", panel);
  await shows("the linter wants <braces>", panel.getByRole("alert"));
  assert.equal(git("status --short"), before);
  await inspect(page, "commit");
});

await step("the commit is pushed, and what was staged still is", async () => {
  hook("true");
  await role("checkbox", "Push").check();
  await press("Commit and push");
  await shows("Pushed", panel);
  await shows("0 of 2 files", panel);
  const pushed = git("-C ../outside show --name-only --format=%s trunk");
  assert.equal(pushed, "Add up the basket's prices\n\nbasket.js\nnew [1].txt\n");
  assert.equal(git("status --short --branch"), "## trunk...origin/trunk\n M mine.txt\nM  staged.txt\n");
});

await step("with no message, one press drafts a subject and commits", async () => {
  await role("checkbox", "Push").uncheck();
  await role("checkbox", "Commit staged.txt").check();
  await picture(page, "commit-at-once");
  await press("Draft and commit");
  await shows("0 of 1 file", panel);
  assert.equal(git("show --name-only --format=%s"), "Add up the prices\n\nstaged.txt\n");
});

await step("with the setting on, a turn is explained unasked", async () => {
  await page.evaluate(() => {
    const { send } = WebSocket.prototype;
    WebSocket.prototype.send = function (text) {
      if (text.includes("tieline/turn/explain")) window.hasAsked = true;
      send.call(this, text);
    };
  });
  await role("link", "Settings").click();
  await role("checkbox", /^Explain commands after each turn/).check();
  await page.goBack();
  await role("button", /^Model: /).waitFor();
  await send("once more");
  await answered("Done again.");
  await page.waitForFunction(() => window.hasAsked);
  await press("Explain", page.locator(".command", { hasText: "echo again" }));
  await shows("Counts the lines", panel);
});

await finish();
