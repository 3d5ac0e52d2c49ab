import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { finish, inspect, newContext, openTab, step } from "./rig.js";
import { terminalOf } from "./shell.js";

const tab = await openTab(await newContext());
const [{ page, role, press, pick, shows }, { drawer, prints }] = [tab, terminalOf(tab)];
const bar = page.locator(".tools");
const command = role("textbox", /^Command/);

async function run(folder, expected) {
  await pick(/^Folder: /, new RegExp(`^${folder}`));
  await press("Run the project");
  assert.equal(await command.inputValue(), expected);
  await command.press("Enter");
}

await step("a package's script is shown, runs, links its address, and stops by its partner", async () => {
  await run("shop", "npm run dev");
  const address = await drawer.getByRole("link").getAttribute("href");
  assert.equal(await (await fetch(address)).text(), "shop");
  await inspect(page, "run");
  await press("Stop the project", bar);
  await shows("Ended", drawer);
  assert.ok(existsSync("shop/stopped"));
  await assert.rejects(fetch(address));
});

await step("Make, Cargo, Python and Django projects run", async () => {
  await run("make", "make run");
  await prints("made by make");
  await run("cargo", "cargo run");
  await prints("made by rust 42");
  await run("python", "python3 main.py");
  await prints("made by python 42");
  await shows("Exit 3", drawer);
  await run("django", "python3 manage.py runserver");
  await role("link", /^127\.0\.0\.1/, drawer).waitFor();
  await press("Stop the project", bar);
  await role("button", "Run the project").waitFor();
});

await step("a model's suggestion waits for the user, and is then remembered", async () => {
  await pick(/^Folder: /, /^unknown/);
  await press("Run the project");
  await shows("It has one script.", page);
  assert.equal(await command.inputValue(), "sh launch.sh");
  assert.equal(await role("button", "Close sh launch.sh").count(), 0);
  await inspect(page, "run-suggestion");
  await press("Run");
  await prints("launched 42");
  await press("Close sh launch.sh");
  await role("button", "Close sh launch.sh").waitFor({ state: "detached" });
  await press("Run the project");
  await prints("launched 42");
});

await finish();
