// The parts that show one job.

import { useState } from "react";
import { call } from "../hub/connection";
import { useQuery, useTicks } from "../hub/queries";
import { Button } from "../parts/buttons";
import { AgentMark, Problem, Spinner } from "../parts/marks";
import type { JobResult, JobStatus } from "../protocol";
import { refreshLists, useListVersion } from "../state/activity";
import { agentName, useModelName } from "../state/agents";
import { capitalized, duration } from "../text/format";
import { Folder } from "../text/Link";
import { Markdown } from "../text/Markdown";

const TONES: Partial<Record<JobStatus, string>> = { completed: "good", waiting: "warn", failed: "bad", stalled: "bad" };

export const hasEnded = ({ status }: JobResult) => !["queued", "running", "waiting"].includes(status);

export function useJob(job: string) {
  const [isWatched, setWatched] = useState(true);
  const loaded = useQuery("tieline/job/read", { job }, `${useListVersion()} ${useTicks(1000, isWatched)}`);
  if (loaded.data && hasEnded(loaded.data) === isWatched) setWatched(!isWatched);
  return loaded;
}

export function JobState({ job: { status } }: { job: JobResult }) {
  if (status === "running") return <Spinner label="Running" />;
  return (
    <span className={`badge ${TONES[status] ?? ""}`}>{status === "waiting" ? "Needs you" : capitalized(status)}</span>
  );
}

export function CancelJob({ job }: { job: JobResult }) {
  return (
    !hasEnded(job) && (
      <Button run={() => call("tieline/job/cancel", { job: job.threadId }).then(refreshLists)}>Cancel</Button>
    )
  );
}

export function JobHeading({ job }: { job: JobResult }) {
  return (
    <div className="job-heading">
      <AgentMark agent={job.agent} />
      <strong>{agentName(job.agent)}</strong>
      <small className="clipped">
        {useModelName(job.model)} · {duration(job.stats.durationMs)}
      </small>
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
