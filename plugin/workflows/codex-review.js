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
by reading the code. Give a verdict for every finding, and call it real only if you can show how it goes wrong.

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
  const [confirmed, refuted, unverified, files] = [[], [], [], []];
  const verify = async (dimension, review) => {
    const directives = { CWD: cwd, EFFORT: "xhigh", SCHEMA: VERDICTS };
    const checked = await leg(`verify: ${dimension}`, directives, verification(scope, review));
    if (checked?.file) return files.push(checked.file);
    const verdicts = checked?.data.verdicts ?? [];
    for (const { real, ...finding } of verdicts) (real ? confirmed : refuted).push(finding);
    // A finding that got no verdict must not vanish.
    if (verdicts.length < (review.data?.findings.length ?? 1)) {
      const isOpen = (finding) => !verdicts.some((verdict) => verdict.title === finding.title);
      unverified.push(...(review.data?.findings.filter(isOpen) ?? [{ findingsFile: review.file }]));
    }
  };
  const found = reviews.filter(([, review]) => review?.file || review?.data.findings.length);
  await Promise.all(found.map(([dimension, review]) => verify(dimension, review)));
  return { confirmed, refuted, unverified, verdictFiles: files };
}
