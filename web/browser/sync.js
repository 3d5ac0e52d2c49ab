import { cue, finish, inspect, newContext, openTab, step } from "./rig.js";

const { page, role, press, send, shows, answered, transcript } = await openTab(await newContext());
const dialog = role("dialog", "File sync");

await step("a file that is still on its way says so", async () => {
  await send("make a file");
  await answered("I made");
  await transcript.getByText("late.txt").click();
  await shows("has not arrived yet", page);
});

await step("the status follows the cycles, and the log has them", async () => {
  await press("File sync: In step");
  cue("a conflict");
  await shows("Conflicts", dialog);
  await shows("hashed 1/0", role("log", "Sync log"));
  await inspect(page, "sync");
});

await step("it stops and starts", async () => {
  await press("Stop", dialog);
  await shows("Stopped", dialog);
  await press("Start", dialog);
  await shows("Conflicts", dialog);
});

await finish();
