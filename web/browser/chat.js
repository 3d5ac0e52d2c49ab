import assert from "node:assert/strict";
import { cue, finish, inspect, newContext, openTab, picture, restingTop, step } from "./rig.js";

const MARKUP = "<img src=x onerror=alert(1)>";
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

const context = await newContext({ viewport: { width: 1440, height: 1400 } });
const { page, role, composer, transcript, sidebar, press, pick, shows, holds, send, answered } = await openTab(context);

await step("a new workspace opens on an empty composer, without the token in its address", async () => {
  await role("button", /^Model: /).waitFor();
  await shows("No threads yet", sidebar);
  assert.doesNotMatch(page.url(), /token/);
  await picture(page, "models", () => press(/^Model: /));
  await picture(page, "access", () => press(/^Permissions: /));
  await pick(/^Model: /, /^Claude Sonnet/);
});

await step("a draft takes a file by @ and a pasted image, and survives a reload", async () => {
  await composer.pressSequentially("the tour of @not");
  await role("option", /notes\.txt/).waitFor();
  await composer.press("Enter");
  await composer.evaluate((box, png) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(
      new File([Uint8Array.from(atob(png), (byte) => byte.charCodeAt(0))], "a.png", { type: "image/png" }),
    );
    box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
  }, PNG);
  await role("img", "Attachment 1").waitFor();
  await page.reload();
  await holds("the tour of @notes.txt ");
  await role("button", /^Model: Claude Sonnet/).waitFor();
  await role("img", "Attachment 1").waitFor();
});

await step("Enter in an input method sends nothing, and a double Enter sends once", async () => {
  const enter = (isComposing, times) =>
    composer.evaluate(
      (box, [isComposing, times]) => {
        while (times--) box.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", isComposing, bubbles: true }));
      },
      [isComposing, times],
    );
  await enter(true, 1);
  assert.equal(await composer.inputValue(), "the tour of @notes.txt ");
  await enter(false, 2);
  await answered("a trap");
  assert.equal(await role("article", "You").count(), 1);
  await shows(`Tour ${MARKUP}`, sidebar);
  assert.equal(await sidebar.getByRole("listitem").count(), 1);
});

await step("each kind of item is drawn, and markup stays text", async () => {
  await role("button", /^Thought Let me look/).waitFor();
  await role("button", /^Explored notes\.txt/).waitFor();
  await shows(/Claude Sonnet.* · API key/);
  assert.equal(await transcript.locator(".command pre").innerText(), `4\n5\n6\nred ${MARKUP}`);
  assert.equal(await transcript.locator(".ansi-red").innerText(), "red");
  await role("button", `${MARKUP}.txt`).waitFor();
  await transcript.locator(".katex").nth(3).waitFor();
  await shows("at $5 or $6.");
  await transcript.locator(".hljs-keyword").getByText("fn").waitFor();
  await role("img", /^Diagram: flowchart/).waitFor();
  await press("Copy code");
  await role("button", "Copied").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "fn main() {}");
  await shows(MARKUP, role("article", "Reply"));
  const foreign = `img[src^=http]:not([src^="${new URL(page.url()).origin}/assets/"])`;
  assert.equal(await page.locator(`img[src=x], a[href^=javascript], ${foreign}`).count(), 0);
});

await step("a file link opens the editor at its line", async () => {
  await press("the notes");
  await shows("two words", role("complementary", "notes.txt").locator(".cm-activeLine"));
  await inspect(page, "chat");
  await press("Close the panel");
  await picture(page, "reply");
  await page.setViewportSize({ width: 1440, height: 900 });
});

await step("messages queue during a turn, where they can be edited, reordered and removed", async () => {
  await send("a long one");
  await shows("Paragraph 60.");
  const queue = role("list", "Queued messages");
  const entry = (text) => queue.getByRole("listitem").filter({ hasText: text });
  for (const name of ["A", "B", "C"]) {
    await send(`queued ${name}`);
    await entry(`queued ${name}`).waitFor();
  }
  await press("Remove", entry("queued C"));
  await entry("queued C").waitFor({ state: "detached" });
  await press("Move up", entry("queued B"));
  await shows("queued B", queue.getByRole("listitem").first());
  await press("Edit", entry("queued A"));
  await role("textbox", "Queued message").fill("queued A, edited");
  await press("Save");
  await entry("queued A, edited").waitFor();
  await composer.fill("go left");
  await inspect(page, "queue");
  await press("Steer");
  await shows("go left");
});

await step("a reader's place and selection outlast the stream", async () => {
  const paragraph = transcript.getByText("Paragraph 45.");
  await transcript.hover();
  await page.mouse.wheel(0, -400);
  await role("button", "Go to the latest").waitFor();
  await paragraph.selectText();
  const before = await restingTop(paragraph);
  cue("finish the long reply");
  await role("list", "Queued messages").waitFor({ state: "detached" });
  await role("button", "Stop").waitFor({ state: "detached" });
  assert.equal(await page.evaluate(() => String(getSelection()).trim()), "Paragraph 45.");
  assert.equal(await restingTop(paragraph), before);
  await page.evaluate(() => getSelection().removeAllRanges());
  await press("Go to the latest");
  await answered("Answer to A.");
  const turns = await transcript.innerText();
  assert.match(turns, /Paragraph 90.*go left.*Steered.*queued B.*Answer to B.*queued A, edited.*Answer to A/s);
});

await step("a turn goes on in the background, and Stop ends it", async () => {
  await send("one more");
  await shows("Never finished");
  await composer.fill("kept for later");
  await role("link", "New thread").click();
  await holds("");
  await role("link", /Tour.*Running.*Claude Code · trunk/).click();
  await holds("kept for later");
  await press("Stop");
  await shows("Stopped");
});

await step("/model moves the thread to the other vendor, and a failure has a code", async () => {
  await composer.fill("/model gpt");
  await role("option", /gpt/i).first().click();
  await role("button", /^Model: GPT/i).waitFor();
  await send("who is there?");
  await answered("Codex here.");
  await shows("Switched to Codex");
  await send("and now?");
  await transcript.getByRole("alert").locator(".failure-code").waitFor();
  await press(/^Context: \d+% used/);
  await shows("Output tokens", role("dialog", /^Context/));
  await inspect(page, "failure");
  await page.keyboard.press("Escape");
  await picture(page, "statistics", () => press(/^Context/));
});

await step("find reaches a row that is not drawn", async () => {
  await page.keyboard.press("Control+f");
  await role("textbox", "Find in this thread").fill("TOUR OF");
  await shows("1 of 1", page);
  await shows("the tour of @notes.txt", page.locator("[data-found]"));
  await press("Close find");
});

await step("a message becomes a template, which / offers", async () => {
  await role("article", "You").first().hover();
  await press("Save as a template", role("article", "You").first());
  await role("textbox", "Name").fill("Grand tour");
  await press("Save");
  await role("button", "Edit Grand tour").waitFor();
  await picture(page, "templates");
  await page.keyboard.press("Escape");
  await composer.fill("/");
  await picture(page, "slash");
  await composer.fill("/grand");
  await role("option", /Grand tour/).click();
  await holds("the tour of @notes.txt ");
});

await step("a thread is renamed, pinned, found, reopened, archived and deleted", async () => {
  await page.keyboard.press("Control+k");
  await role("option", /^Rename/).waitFor();
  await inspect(page, "palette");
  await page.keyboard.type("rename");
  await page.keyboard.press("Enter");
  await role("textbox", "Name").fill("Orchard");
  await page.keyboard.press("Enter");
  await pick("Actions for Orchard", "Pin");
  await shows("Orchard", role("region", "Pinned"));
  await role("searchbox", "Search threads").fill("steered");
  await shows("Steered.", role("list", "Search results"));
  await page.goto(new URL("/", page.url()).href);
  await role("heading", "Orchard").waitFor();
  await pick("Thread actions", "Archive");
  await shows("No threads yet", sidebar);
  await page.reload();
  await picture(page, "archived");
  await press("Unarchive");
  await composer.waitFor();
  await pick("Actions for Orchard", "Delete");
  await press("Delete");
  await role("heading", "New thread").waitFor();
  await shows("No threads yet", sidebar);
});

await finish();
