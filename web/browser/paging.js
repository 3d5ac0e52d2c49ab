import assert from "node:assert/strict";
import { args, finish, newContext, openTab, restingTop, step, url } from "./rig.js";

const { page, role, transcript, shows, press, pick } = await openTab(await newContext(), `${url}#/thread/${args[0]}`);
const height = () => transcript.evaluate((scroller) => scroller.scrollHeight);

await step("a thread opens at its end, with few rows drawn", async () => {
  await shows("Prompt 150.");
  assert((await role("article", "You").count()) < 20);
});

await step("the statistics count the turns that are not loaded too", async () => {
  await press(/^Context|^Session statistics/);
  await shows(/Turns\s*150\s*Messages\s*300 · \d+ KB/, role("dialog", /^Context|^Session statistics/));
  await page.keyboard.press("Escape");
});

await step("an earlier page arrives without moving what is being read", async () => {
  // The request is held back, so that the place can be noted first.
  await page.evaluate(() => {
    const { send } = WebSocket.prototype;
    WebSocket.prototype.send = function (message) {
      if (!message.includes("thread/turns/list")) return send.call(this, message);
      WebSocket.prototype.send = send;
      window.release = () => send.call(this, message);
    };
  });
  await transcript.hover();
  await page.mouse.wheel(0, -100_000);
  await page.waitForFunction(() => window.release);
  const prompt = transcript.getByText("Prompt 128.");
  const [top, before] = [await restingTop(prompt), await height()];
  await page.evaluate(() => window.release());
  await page.waitForFunction((before) => document.querySelector(".scroller").scrollHeight > 2 * before, before);
  const moved = (await restingTop(prompt)) - top;
  assert(Math.abs(moved) <= 2, `it moved by ${moved} pixels`);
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

await step("a session file that lacks an endpoint's turns is saved with a warning", async () => {
  await role("link", /^Another thread/).click();
  await shows("Another thread");
  await pick("Thread actions", "Export");
  await role("radio", /own session file/).check();
  await press("Export");
  await shows("The native session and the thread differ", page);
});

await step("the bare address opens the last thread, or else the latest, or if so set a new one", async () => {
  const last = page.url();
  async function opensWith(prepare, address) {
    // An open thread would note itself as the last.
    await role("link", "Jobs").click();
    await role("heading", "Jobs").waitFor();
    await page.evaluate(prepare);
    await page.goto(new URL("/", url).href);
    await page.waitForURL(address);
  }
  await opensWith(() => {}, last);
  await opensWith(() => localStorage.removeItem("page.lastThread"), `**/thread/${args[0]}`);
  await opensWith(() => localStorage.setItem("page.preferences", '{"reopensThread": false}'), "**/new");
});

await finish();
