import { LayoutList } from "lucide-react";
import { comparisons } from "../actions/jobs";
import { useQuery } from "../hub/queries";
import { AgentMark, Empty, Loading, Problem } from "../parts/marks";
import { Page } from "../parts/TopBar";
import type { JobResult } from "../protocol";
import { useListVersion } from "../state/activity";
import { agentName } from "../state/agents";
import { baseName, counted, titleOf } from "../text/format";
import { CancelJob, hasEnded, JobState, timeOf } from "./job";

function JobRow({ job }: { job: JobResult }) {
  const pair = comparisons().find((ids) => ids.includes(job.threadId));
  const files = job.filesModified.length;
  const facts = [
    agentName(job.agent),
    job.worktree ? "own worktree" : baseName(job.cwd),
    timeOf(job),
    files > 0 && counted(files, "file"),
    job.error ?? job.activity,
  ];
  return (
    <li>
      <AgentMark agent={job.agent} />
      <a className="grow" href={`#/thread/${job.threadId}`}>
        <span className="clipped">{titleOf(job)}</span>
        <small className="clipped">{facts.filter(Boolean).join(" · ")}</small>
      </a>
      {(pair || job.worktree) && (
        <a href={`#/compare/${(pair ?? [job.threadId]).join("/")}`}>{pair ? "Compare" : "Changes"}</a>
      )}
      <JobState job={job} />
      <CancelJob job={job} />
    </li>
  );
}

export function Jobs() {
  const version = useListVersion();
  const running = useQuery("tieline/job/list", { unfinished: true }, version).data?.jobs ?? [];
  const { data, failure } = useQuery("tieline/job/list", { limit: 50 }, version);
  const groups = Object.entries({ Running: running, Finished: data?.jobs.filter(hasEnded) ?? [] });
  return (
    <Page title="Jobs">
      {failure ? <Problem failure={failure} /> : !data && <Loading />}
      {data?.jobs.length === 0 && (
        <Empty icon={LayoutList} title="No jobs yet">
          <p>
            A job is work that runs by itself. Start one with <code>tieline run</code>, ask for a review, or send a
            prompt to both agents.
          </p>
        </Empty>
      )}
      {groups.map(
        ([name, jobs]) =>
          jobs.length > 0 && (
            <section key={name} aria-label={name}>
              <h2>{name}</h2>
              <ul className="card list wraps">
                {jobs.map((job) => (
                  <JobRow key={job.threadId} job={job} />
                ))}
              </ul>
            </section>
          ),
      )}
    </Page>
  );
}
