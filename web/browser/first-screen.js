// For the benchmark: the times from a load to a page that has its list of threads and the latest one's messages.

import { finish, newContext, openTab, url } from "./rig.js";

const RUNS = 7;
const { page } = await openTab(await newContext());

const times = [];
for (let run = 0; run < RUNS; run++) {
  await page.goto("about:blank");
  await page.goto(url, { waitUntil: "commit" });
  const isReady = () => document.querySelector(".thread-row") && document.querySelector(".bubble") && performance.now();
  times.push(await (await page.waitForFunction(isReady)).jsonValue());
}

console.log(JSON.stringify(times));
await finish();
