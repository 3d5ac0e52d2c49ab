// The figures of the benchmark's web rows, as one line of JSON.

import { finish, longestTask, newContext, openTab, url } from "./rig.js";

const RUNS = 15;
const figures = { long: [], short: [] };
const { page, role, send, shows, answered } = await openTab(await newContext({ reducedMotion: "no-preference" }));

await shows("This is prompt 24.");
await page.evaluate(() => document.fonts.ready);
figures.firstLoadBytes = await page.evaluate(() =>
  [...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")].reduce(
    (sum, entry) => sum + entry.transferSize,
    0,
  ),
);

/** In a fresh page, from the click in the side bar to the frame after the last prompt is in view. */
async function open(name, lastPrompt) {
  await page.goto(new URL("/#/jobs", url).href);
  await page.reload();
  return role("link", new RegExp(`^${name}`)).evaluate(async (link, lastPrompt) => {
    const frame = () => new Promise(requestAnimationFrame);
    const isInView = (bubble) =>
      bubble.textContent === lastPrompt &&
      bubble.checkVisibility({ visibilityProperty: true }) &&
      bubble.getBoundingClientRect().bottom < innerHeight;
    const start = performance.now();
    link.click();
    while (![...document.querySelectorAll(".bubble")].some(isInView)) await frame();
    await frame();
    return performance.now() - start;
  }, lastPrompt);
}

for (let run = 0; run < RUNS; run++) {
  figures.short.push(await open("Short", "This is prompt 24."));
  figures.long.push(await open("Long", "This is prompt 2499."));
  console.log(`opened both ${run + 1} times`);
}

await role("button", /^Model: /).waitFor();
await send("2000 at 200/s");
await role("button", "Stop").waitFor();
figures.longestTaskMs = await longestTask(page, () =>
  page.waitForFunction(() => !document.querySelector(".working"), null, { polling: 500 }),
);
await answered("1999");

console.log(JSON.stringify(figures));
await finish();
