import assert from "node:assert/strict";
import { cue, finish, newContext, openTab, step } from "./rig.js";

const { page, send, shows, answered, transcript } = await openTab(await newContext());

await step("a turn on another machine streams", async () => {
  await shows("app@box", page);
  await send("begin");
  await shows("One half,");
});

await step("it ends while the link is down, and shows once when that is back", async () => {
  cue("cut the link");
  await shows("connection-lost", page);
  cue("mend it");
  await answered("One half, and the other.");
  assert.equal((await transcript.textContent()).match(/begin|One half|and the other/g).length, 3);
});

await finish();
