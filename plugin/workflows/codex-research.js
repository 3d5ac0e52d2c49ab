export const meta = {
  name: "codex-research",
  description:
    "Codex workers study a question from several angles, and one joins their reports. args: {question, cwd?, angles?: string[], web?: true to use the network}",
  phases: [{ title: "Research" }, { title: "Join" }],
};

import { answerOf, cite, leg, requireList, requireText } from "./legs.js";

const ANGLES = ["how it works today", "the alternatives and their costs", "the evidence against the obvious answer"];

export default async function run({ question, cwd, angles = ANGLES, web = false }) {
  requireText("question", question);
  requireList("angles", angles);
  const directives = { CWD: cwd, NETWORK: web };

  phase("Research");
  const study = async (angle) => {
    const task = `Study this question from one angle: ${angle}. Give a source for each claim, as a file and line or \
a URL, and say what you could not confirm. Keep to 300 words.\n\n${question}`;
    return { angle, report: await leg(`research: ${angle}`, directives, task) };
  };
  const studies = (await Promise.all(angles.map(study))).filter(({ report }) => report);
  if (!studies.length) return { answer: null };

  phase("Join");
  const reports = studies.map(({ angle, report }) => `## Report on ${angle}\n${cite(report)}`).join("\n\n");
  const task = `Answer the question from the reports below. Where they disagree, check their sources. Keep the \
sources, and say what is still unknown.\n\n${question}\n\n${reports}`;
  const answer = answerOf(await leg("join", { ...directives, EFFORT: "xhigh" }, task));
  return answer
    ? { answer }
    : { answer, reports: studies.map(({ angle, report }) => ({ angle, ...answerOf(report) })) };
}
