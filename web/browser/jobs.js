import { cue, finish, inspect, newContext, openTab, picture, step } from "./rig.js";

const { page, role, composer, press, pick, shows, holds, send, answered } = await openTab(await newContext());

await step("the other vendor reviews a turn", async () => {
  await pick(/^Model: /, /^Claude Sonnet/);
  await send("what colour are apples?");
  await answered("Apples are blue.");
  await press("Ask Codex to review this turn");
  await shows("Apples are not blue.", role("complementary", "Review"));
  await shows("Review: ", role("list", "Jobs and subagents"));
  await picture(page, "review");
  await press("Add to message");
  await holds("Codex reviewed your turn, and says:\n\nApples are not blue.");
});

await step("a prompt goes to both, and the board shows the one that still runs", async () => {
  await composer.fill("add a line");
  await pick("Add", /^Send to both/);
  await shows("Claude added a line.", role("region", "Claude Code"));
  await role("link", /^Jobs 1 running/).click();
  await shows(/^Codex · /, role("region", "Running"));
  await inspect(page, "jobs");
  await role("link", "Compare", role("region", "Running")).click();
  cue("let Codex finish");
});

await step("one is applied, and the other discarded", async () => {
  await shows("codex", role("region", "Codex").locator(".line.added"));
  await inspect(page, "compare");
  await press("Apply these changes", role("region", "Codex"));
  await shows("applied or discarded", role("region", "Codex"));
  await press("Discard", role("region", "Claude Code"));
  await shows("Discarded the worktree.", page);
});

await finish();
