// Jobs that worked in their own worktrees, side by side.

import { Patch } from "../diff/Diff";
import { call } from "../hub/connection";
import { useQuery } from "../hub/queries";
import { Button } from "../parts/buttons";
import { Loading, Problem } from "../parts/marks";
import { TopBar } from "../parts/TopBar";
import type { JobResult } from "../protocol";
import { agentName } from "../state/agents";
import { toast } from "../state/view";
import { counted } from "../text/format";
import { Folder } from "../text/Link";
import { hasEnded, JobAnswer, JobHeading, useJob } from "./job";

function WorktreeDiff({ job }: { job: JobResult }) {
  const { data, failure } = useQuery("tieline/job/worktree/diff", { job: job.threadId }, job.status);
  return (
    <Folder value={job.worktree?.path ?? job.cwd}>
      {failure && <Problem failure={failure} />}
      {data?.truncated && <small>The diff is too large to show whole. Applying it brings all of it.</small>}
      <Patch patch={data?.patch ?? ""} />
    </Folder>
  );
}

function Contender({ id }: { id: string }) {
  const { data: job, failure } = useJob(id);
  if (failure) return <Problem failure={failure} />;
  if (!job) return <Loading />;
  async function close(apply: boolean) {
    const { filesModified } = await call("tieline/job/worktree/close", { job: id, apply });
    toast({
      message: apply ? `Applied the changes to ${counted(filesModified.length, "file")}.` : "Discarded the worktree.",
    });
  }
  return (
    <section className="contender stack" aria-label={agentName(job.agent)}>
      <JobHeading job={job} />
      <JobAnswer job={job} />
      {job.worktree && hasEnded(job) && <WorktreeDiff job={job} />}
      {hasEnded(job) && (
        <footer>
          {job.worktree ? (
            <>
              <Button run={() => close(false)}>Discard</Button>
              <Button className="button primary" run={() => close(true)}>
                Apply these changes
              </Button>
            </>
          ) : (
            <small>
              {job.filesModified.length > 0 ? "Its worktree has been applied or discarded." : "It changed no files."}
            </small>
          )}
        </footer>
      )}
    </section>
  );
}

export function Compare({ jobs }: { jobs: string[] }) {
  const prompt = useQuery("tieline/job/read", { job: jobs[0] }).data?.preview;
  return (
    <>
      <TopBar title="Compare" />
      <div className="page" tabIndex={0}>
        <div className="comparison">
          {prompt && <p className="bubble">{prompt}</p>}
          <small>Each works in a copy of your files. Yours change only when you apply one.</small>
          <div className="contenders">
            {jobs.map((id) => (
              <Contender key={id} id={id} />
            ))}
          </div>
        </div>
      </div>
    </>
  );
}
