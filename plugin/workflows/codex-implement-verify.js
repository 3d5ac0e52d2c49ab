export const meta = {
  name: "codex-implement-verify",
  description:
    "One Codex worker makes a change and a fresh one checks it, until it passes. args: {task, cwd?, check?: a command that must pass, rounds?: 1 to 5}",
  phases: [{ title: "Implement" }, { title: "Verify" }],
};

import { answerOf, cite, leg, requireText, shape } from "./legs.js";

const VERDICT = shape({ passed: { type: "boolean" }, problems: { type: "array", items: { type: "string" } } });

function verification(task, check) {
  return `Another agent says that it has done the task below, in this folder. Find out whether it has. Read the \
changes, and run ${check ? `\`${check}\`` : "the tests that cover them"}. Look for tests that were weakened, skipped or \
special-cased. Edit no file. List each problem briefly, and pass the work only if there is none.

${task}`;
}

export default async function run({ task, cwd, check, rounds = 2 }) {
  requireText("task", task);
  if (!Number.isInteger(rounds) || rounds < 1 || rounds > 5) throw new Error("args.rounds must be from 1 to 5");
  // The checker writes too, since most tests do.
  const writes = { SANDBOX: "workspace-write" };
  const goal = check ? `${task}\n\nWhen you are done, \`${check}\` must pass.` : task;
  const changes = new Set();
  let [work, verdict] = [null, null];
  for (let round = 1; round <= rounds && !verdict?.data?.passed; round++) {
    phase("Implement");
    const next = work
      ? leg(
          `fix ${round}`,
          { ...writes, RESUME: work.session },
          `A check found problems. Fix them.\n\n${cite(verdict)}`,
        )
      : leg("implement", { ...writes, CWD: cwd }, goal);
    const done = await next;
    if (!done) break;
    work = done;
    for (const note of work.notes) changes.add(note);

    phase("Verify");
    const directives = { ...writes, CWD: cwd, EFFORT: "xhigh", SCHEMA: VERDICT };
    verdict = await leg(`verify ${round}`, directives, verification(task, check));
    if (!verdict) break;
  }
  const problems = verdict?.file ? [cite(verdict)] : (verdict?.data.problems ?? []);
  return { passed: verdict?.data?.passed === true, problems, work: answerOf(work), changes: [...changes] };
}
