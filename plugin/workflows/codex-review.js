export const meta = {
  name: "codex-review",
  description:
    'Codex workers review changes from several sides, then try to refute each finding. args: {cwd?, scope?: "uncommitted" | "staged" | "base=BRANCH" | "commit=SHA", dimensions?: string[]}',
  phases: [{ title: "Review" }, { title: "Verify" }],
};

import { cite, leg, requireList, shape } from "./legs.js";

const DIMENSIONS = ["wrong behaviour and edge cases", "security and lost data", "races, leaks and slowness"];

const VERDICTS = shape({
  verdicts: {
    type: "array",
    items: shape({
      file: { type: "string" },
      line: { type: ["integer", "null"] },
      severity: { type: "string", enum: ["low", "medium", "high", "critical"] },
      title: { type: "string" },
      real: { type: "boolean" },
      evidence: { type: "string" },
    }),
  },
});

function verification(scope, review) {
  return `Another reviewer reports the findings below in this repository's changes (${scope}). Try to refute each one \
by reading the code. Give a verdict for every finding, with its file and title unchanged, and call it real only if you \
can show how it goes wrong.

${cite(review)}`;
}

export default async function run({ cwd, scope = "uncommitted", dimensions = DIMENSIONS }) {
  requireList("dimensions", dimensions);
  phase("Review");
  const look = async (dimension) => [
    dimension,
    await leg(`review: ${dimension}`, { CWD: cwd, REVIEW: scope }, dimension),
  ];
  const reviews = await Promise.all(dimensions.map(look));

  phase("Verify");
  const [confirmed, refuted, unverified] = [[], [], []];
  const verify = async (dimension, review) => {
    const directives = { CWD: cwd, EFFORT: "xhigh", SCHEMA: VERDICTS };
    const checked = await leg(`verify: ${dimension}`, directives, verification(scope, review));
    // A finding stays open until a verdict names it. A script cannot read a file, so those in one stay open too.
    const open = review.file ? [{ findingsFile: review.file }] : [...review.data.findings];
    for (const { real, ...finding } of checked?.data?.verdicts ?? []) {
      (real ? confirmed : refuted).push(finding);
      const at = open.findIndex(({ file, title }) => file === finding.file && title === finding.title);
      if (at >= 0) open.splice(at, 1);
    }
    unverified.push(...open.map((finding) => (checked?.file ? { ...finding, verdictsFile: checked.file } : finding)));
  };
  const found = reviews.filter(([, review]) => review?.file || review?.data.findings.length);
  await Promise.all(found.map(([dimension, review]) => verify(dimension, review)));
  return { confirmed, refuted, unverified };
}
