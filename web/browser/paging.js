import assert from "node:assert/strict";
import { args, finish, newContext, openTab, step, url } from "./rig.js";

const { page, role, transcript, shows, press } = await openTab(await newContext(), `${url}#/thread/${args[0]}`);
const height = () => transcript.evaluate((scroller) => scroller.scrollHeight);

await step("a thread opens at its end, with few rows drawn", async () => {
  await shows("Prompt 150.");
  assert((await role("article", "You").count()) < 20);
});

await step("an earlier page arrives without moving what is being read", async () => {
  const before = await height();
  await transcript.hover();
  await page.mouse.wheel(0, -100_000);
  await page.waitForFunction((before) => document.querySelector(".scroller").scrollHeight > 2 * before, before);
  await shows("Prompt 126.");
  const { y } = await transcript.getByText("Prompt 126.").boundingBox();
  assert(y > 0 && y < 200, `the first prompt of the earlier view is at ${y}`);
});

await step("find reaches a turn that was not loaded", async () => {
  await page.keyboard.press("Control+f");
  await page.keyboard.type("prompt 3.");
  await shows("Prompt 3.", page.locator("[data-found]"));
  await press("Go to the latest");
  await shows("Prompt 150.");
});

await step("a thread is unread until it has been opened", async () => {
  await role("link", /^Another thread Unread/).click();
  await shows("Another thread");
  await page.goBack();
  await role("link", /^Another thread (now|\d+m)/).waitFor();
});

await finish();
