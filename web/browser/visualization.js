import assert from "node:assert/strict";
import { finish, newContext, openTab, step } from "./rig.js";

const context = await newContext();
// The fragment's refused request is what this checks, and no fault.
await context.removeAllListeners("console");
const { page, send, answered, role, transcript } = await openTab(context);
const frame = page.frameLocator("iframe[title='sales-chart.html']");

await step("the line becomes a frame that works, and stays text in a fence", async () => {
  await send("draw the sales");
  await answered("That is all.");
  await role("button", "Press", frame).click();
  await frame.getByText("Pressed").waitFor();
  assert.equal(await transcript.locator("iframe").count(), 1);
  await transcript.locator("pre").getByText("codex-inline-vis").waitFor();
});

await step("it reaches neither the page nor the network", async () => {
  assert.equal(await frame.getByText(/reached|refused/).textContent(), "refused refused refused");
});

await step("a page from outside the visualizations folder waits for a press", async () => {
  await role("button", "Run this page").click();
  await page.frameLocator("iframe[title='other.html']").getByText("From the project").waitFor();
});

await finish();
