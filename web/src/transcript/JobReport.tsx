// The message that tells a model how its job ended.

import { LayoutList } from "lucide-react";
import { JobAnswer, JobHeading } from "../pages/job";
import type { JobResult } from "../protocol";
import { agentName } from "../state/agents";
import { CodeBlock } from "../text/CodeBlock";
import { Fold } from "./Fold";

/** The result is one line of JSON, among words for the model. */
function resultIn(text: string): JobResult | undefined {
  try {
    return JSON.parse(text.split("\n").find((line) => line.startsWith("{")) ?? "");
  } catch {
    return undefined;
  }
}

export function JobReport({ id, text }: { id: string; text: string }) {
  const job = resultIn(text);
  const gist = (job?.error ?? job?.content)?.trim().split("\n", 1)[0]?.slice(0, 200).replaceAll("**", "");
  return (
    <Fold
      id={id}
      icon={LayoutList}
      label={`${job ? agentName(job.agent) : "A job"} reported back`}
      detail={gist}
      status={job?.error ? "failed" : undefined}
    >
      {job ? (
        <>
          <JobHeading job={job} />
          <JobAnswer job={job} />
        </>
      ) : (
        <CodeBlock code={text} language="" />
      )}
    </Fold>
  );
}
