import assert from "node:assert/strict";
import { cue, finish, inspect, newContext, openTab, picture, step } from "./rig.js";

const context = await newContext();
await context.addInitScript(() => {
  window.notified = [];
  window.Notification = class {
    static requestPermission = async () => "granted";
    constructor(title, { body }) {
      window.notified.push(`${title}: ${body}`);
    }
  };
});
const first = await openTab(context);
await first.composer.waitFor();
const second = await openTab(context, new URL("#/settings", first.page.url()).href);
const both = (work) => Promise.all([first, second].map(work));
const asked = (title) => both((tab) => tab.role("form", title).locator("[type=submit]:enabled").waitFor());
const gone = (title) => both((tab) => tab.role("form", title).waitFor({ state: "detached" }));

await step("a thread that needs a person is marked in another tab, which sends a notification", async () => {
  await second.role("checkbox", /^Desktop notifications/).click();
  await first.pick(/^Model: /, /^Claude Sonnet/);
  await first.pick(/^Permissions: /, /^Ask first/);
  await first.send("do it all");
  await second.page.waitForFunction(() => window.notified.some((text) => text.endsWith("Needs your approval")));
  await second.role("link", /Needs you/).click();
});

await step("a command is allowed by keyboard in one tab, and its card leaves both", async () => {
  await asked("Run this command?");
  await first.shows("touch allowed", first.role("form", "Run this command?"));
  await first.shows("Not run yet");
  await inspect(first.page, "approval");
  await second.page.keyboard.press("Alt+y");
  await gone("Run this command?");
});

await step("an edit shows its diff, outlasts a reload, and is declined", async () => {
  await asked("Make this edit?");
  await first.page.reload();
  await asked("Make this edit?");
  await first.role("button", "Create declined", first.role("form", "Make this edit?")).waitFor();
  await first.shows("+1", first.role("form", "Make this edit?"));
  await picture(first.page, "edit");
  await first.page.keyboard.press("Alt+n");
  await gone("Make this edit?");
});

await step("a question is answered", async () => {
  await asked("A question");
  await inspect(first.page, "question");
  await first.role("radio", /^Quince/).focus();
  await first.page.keyboard.press("ArrowDown");
  await first.page.keyboard.press("Enter");
  await gone("A question");
});

await step("an MCP tool is allowed, and its form is filled in", async () => {
  await asked("A request for my__notes");
  await second.press("Allow");
  await second.role("textbox", "colour").fill("mauve");
  await asked("A request for my__notes");
  await picture(first.page, "form");
  await second.page.keyboard.press("Enter");
  await both((tab) => tab.answered("All answered."));
});

await step("a subagent's edit is shown in its parent, under which it sits and takes no messages", async () => {
  await first.send("delegate");
  await asked("Make this edit?");
  await first.shows("three", first.role("form", "Make this edit?").locator(".line.added"));
  await first.page.keyboard.press("Alt+y");
  await first.answered("The subagent is done.");
  await first.role("list", "Jobs and subagents").getByRole("link").click();
  await first.shows("Three sheep.");
  await first.shows("A subagent takes no messages", first.page);
  await first.role("link", "Parent").click();
});

await step("plan mode shows in both tabs, and ends when its plan is taken", async () => {
  await first.press("Plan mode");
  await second.page.getByRole("button", { name: "Plan mode", pressed: true }).waitFor();
  await first.send("make a plan");
  await first.shows("Pick the figs");
  await picture(first.page, "plan");
  await first.press("Implement this plan");
  await first.answered("Figs picked.");
  await second.page.getByRole("button", { name: "Plan mode", pressed: false }).waitFor();
});

await step("after the hub dies both tabs say so, reconnect, and show each message once", async () => {
  await first.send("talk on");
  await both((tab) => tab.shows("Half an answer"));
  // Reading the thread stores what has been streamed.
  await second.page.reload();
  await second.shows("Half an answer");
  await first.page.evaluate(() => {
    const note = () => (window.wasOffline ||= document.body.textContent.includes("connection-lost"));
    new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
  });
  cue("kill the hub");
  await both((tab) => tab.shows("Stopped"));
  assert(await first.page.evaluate(() => window.wasOffline));
  await second.send("still there?");
  await both((tab) => tab.answered("Back again."));
  await both(async ({ transcript }) => {
    assert.deepEqual((await transcript.innerText()).match(/talk on|Half an answer|Back again/g), [
      "talk on",
      "Half an answer",
      "Back again",
    ]);
  });
});

await step("/ offers a skill, and sets a goal", async () => {
  await first.composer.fill("/prun");
  await first.role("option", /^\/prune/).click();
  await first.page.keyboard.type("the fig tree");
  await first.page.keyboard.press("Enter");
  await first.answered("Skill used.");
  await first.send("/goal");
  await first.role("textbox", /^Goal/).fill("A full basket");
  await first.press("Start");
  await second.shows("On the way");
  await picture(first.page, "goal");
  await second.press("Clear the goal");
  await first.role("list", "Goal").waitFor({ state: "detached" });
});

await finish();
