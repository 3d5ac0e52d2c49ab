// The parts that show one job.

import { call } from "../hub/connection";
import { useQuery } from "../hub/queries";
import { Button } from "../parts/buttons";
import { AgentMark, Problem, Spinner } from "../parts/marks";
import type { JobResult, JobStatus } from "../protocol";
import { useListVersion } from "../state/activity";
import { agentName, useModelName } from "../state/agents";
import { capitalized, duration } from "../text/format";
import { Folder } from "../text/Link";
import { Markdown } from "../text/Markdown";

const TONES: Partial<Record<JobStatus, string>> = { completed: "good", waiting: "warn", failed: "bad", stalled: "bad" };

export const hasEnded = ({ status }: JobResult) => !["queued", "running", "waiting"].includes(status);

export const useJob = (job: string) => useQuery("tieline/job/read", { job }, useListVersion());

export const timeOf = (job: JobResult) => hasEnded(job) && duration(job.stats.durationMs);

export function JobState({ job: { status } }: { job: JobResult }) {
  if (status === "running") return <Spinner label="Running" />;
  return (
    <span className={`badge ${TONES[status] ?? ""}`}>{status === "waiting" ? "Needs you" : capitalized(status)}</span>
  );
}

export function CancelJob({ job }: { job: JobResult }) {
  return !hasEnded(job) && <Button run={() => call("tieline/job/cancel", { job: job.threadId })}>Cancel</Button>;
}

export function JobHeading({ job }: { job: JobResult }) {
  return (
    <div className="job-heading">
      <AgentMark agent={job.agent} />
      <strong>{agentName(job.agent)}</strong>
      <small className="clipped">{[useModelName(job.model), timeOf(job)].filter(Boolean).join(" · ")}</small>
      <JobState job={job} />
      <a href={`#/thread/${job.threadId}`}>Open</a>
      <CancelJob job={job} />
    </div>
  );
}

export function JobAnswer({ job }: { job: JobResult }) {
  return (
    <Folder value={job.cwd}>
      {!hasEnded(job) && <small className="clipped">{job.question?.text ?? job.activity ?? "Starting…"}</small>}
      {job.error && <Problem failure={{ code: `job-${job.status}`, message: job.error }} />}
      {job.content && <Markdown text={job.content} />}
    </Folder>
  );
}
