import assert from "node:assert/strict";
import { cue, finish, inspect, newContext, openTab, picture, step } from "./rig.js";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

const { page, role, transcript, sidebar, press, pick, shows, send, answered } = await openTab(await newContext());

await step("an image that is dropped anywhere is attached, and another file is refused", async () => {
  await pick(/^Model: /, /^Claude Sonnet/);
  const carrying = (name, type) =>
    page.evaluateHandle(
      ([png, name, type]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(atob(png), (byte) => byte.charCodeAt(0))], name, { type }));
        return { dataTransfer: transfer };
      },
      [PNG, name, type],
    );
  await sidebar.dispatchEvent("drop", await carrying("a.zip", "application/zip"));
  await shows("“a.zip” is not a PNG", page);
  const image = await carrying("a.png", "image/png");
  await sidebar.dispatchEvent("dragover", image);
  await shows("Drop images to attach them", page);
  await picture(page, "drop");
  await sidebar.dispatchEvent("drop", image);
  await role("img", "Attachment 1").waitFor();
  assert.equal(await page.getByText("Drop images").count(), 0);
});

await step(
  "a notice, a retry and the checklist are shown, and outlast a reload during the turn and after",
  async () => {
    async function showsAll(retry) {
      await shows("The API key in ANTHROPIC_API_KEY pays");
      await shows(`${retry} HTTP 500 · attempt 1 of 1`);
      await role("img", "Done", role("list", "Checklist").getByRole("listitem").filter({ hasText: "Dig" })).waitFor();
      await shows("1 of 2 done");
      assert.match(await transcript.innerText(), /make a garden.*API key.*seed 2500.*Retr.*Plant the figs/s);
      assert.equal(await transcript.getByText(/API key in|HTTP 500/).count(), 2);
    }
    await send("make a garden");
    await showsAll("Retrying");
    await page.reload();
    await showsAll("Retrying");
    cue("answer the retry");
    await answered("The bed is dug.");
    await page.reload();
    await showsAll("Retried");
    await role("img", "Attached image").waitFor();
    await inspect(page, "checklist");
  },
);

await step("find opens a command, and scrolls to a match in the middle of its output", async () => {
  await page.keyboard.press("Control+f");
  await page.keyboard.type("seed 1250.");
  await shows("1 of 1", page.getByRole("search"));
  await page.waitForFunction(() => {
    const [match] = CSS.highlights.get("current") ?? [];
    const { x, y } = match?.getBoundingClientRect() ?? {};
    return match && document.elementFromPoint(x + 2, y + 2)?.closest(".command pre");
  });
  await picture(page, "find");
  await press("Close find");
});

await step("a job's report is shown as its answer, with a way to its thread", async () => {
  await send("have Codex count");
  await answered("Codex is counting.");
  await role("button", "Job Count the figs").waitFor();
  cue("end the job");
  await answered("So there are nine.");
  await press("Codex reported back There are nine figs.");
  await transcript.locator(".unfolded strong").getByText("nine").waitFor();
  await picture(page, "report");
  await role("link", "Open", transcript).click();
  await role("link", "Parent").waitFor();
});

await step("a request for more access is put in words, and granted by keyboard", async () => {
  await role("link", "New thread").click();
  await pick(/^Model: /, /^GPT/i);
  await role("button", "Permissions: Codex's default").waitFor();
  await send("store the harvest");
  const card = role("form", "Grant more access?");
  await card.locator("[type=submit]:enabled").waitFor();
  assert.match(await role("list", "Access", card).innerText(), /^Use the network\nWrite in \S+\/outside$/);
  await inspect(page, "permissions");
  await page.keyboard.press("Alt+y");
  await answered("Stored.");
});

await step("a plan's limits have meters, for one model too, and its credits are shown", async () => {
  await press("Usage and limits");
  const codex = role("region", "Codex");
  const used = (name) => role("progressbar", name, codex).getAttribute("value");
  assert.deepEqual([await used("5 hours"), await used("Spark · 7 days")], ["42", "91"]);
  await shows(/42% used · resets in \d+d/, codex);
  await shows("Credits 250", codex);
  await role("row", /Subscription/)
    .first()
    .waitFor();
  await picture(page, "limits");
});

await finish();
