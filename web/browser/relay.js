import assert from "node:assert/strict";
import { finish, inspect, newContext, openTab, step } from "./rig.js";

const { page, role, press, shows } = await openTab(await newContext());

await step("a person reads a held message, and allows it", async () => {
  await role("link", "Peers").click();
  await shows("<b>deploy</b>", role("region", "Held for you"));
  await inspect(page, "peers");
  await press("Allow");
  await shows("Delivered", role("region", "Sent"));
});

await step("a person asks a peer, and sees its answer", async () => {
  await press("Message", role("listitem", "free agent"));
  await role("textbox", /^Text/).fill("which port?");
  await role("checkbox", "Ask for an answer").check();
  await press("Send");
  await shows("Port 8080.", role("region", "Sent"));
});

await step("the recipient's thread draws both as relayed", async () => {
  await role("link", /^free agent/, role("region", "Live")).click();
  const relayed = role("article", "Message from the reader (codex)");
  assert.equal(await relayed.locator("p").textContent(), "<b>deploy</b>");
  await shows("which port?", role("article", "Message from outside this thread"));
  await inspect(page, "relayed");
});

await finish();
