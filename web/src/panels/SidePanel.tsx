import { FileDiff, X } from "lucide-react";
import { type CSSProperties, lazy, Suspense, useEffect, useRef } from "react";
import { type OnComment, Patch } from "../diff/Diff";
import { useWorkspace } from "../hub/connection";
import { useQuery } from "../hub/queries";
import { JobAnswer, JobHeading, useJob } from "../pages/job";
import { Button, IconButton } from "../parts/buttons";
import { Grip } from "../parts/Grip";
import { Guard } from "../parts/Guard";
import { Empty, Loading, Problem } from "../parts/marks";
import { agentName } from "../state/agents";
import { useConversation } from "../state/conversations";
import { addToDraft } from "../state/drafts";
import { isNarrow, type Panel, showPanel, toast } from "../state/view";
import { baseName, counted, relativeTo } from "../text/format";
import { Folder } from "../text/Link";
import { useHabits } from "../workbench/state";

const Commit = lazy(() => import("../commit/Commit"));
const Explanation = lazy(() => import("../explain/Explanation"));
const Files = lazy(() => import("../files/Files"));

const TITLES = { changes: "Changes", review: "Review", files: "Files", commit: "Commit", explain: "Explanation" };

function Changes({ threadId }: { threadId: string }) {
  const lastTurn = useConversation(threadId, ({ turns }) => `${turns.at(-1)?.id} ${turns.at(-1)?.status}`);
  const { data, failure } = useQuery("tieline/thread/diff", { threadId }, lastTurn);
  if (failure) return <Problem failure={failure} />;
  if (!data) return <Loading />;
  const comment: OnComment = (path, { number, kind, text }, words) => {
    addToDraft(threadId, {
      text: `${path}:${number}${kind === "removed" ? " (removed)" : ""}\n> ${text.trim()}\n${words}`,
    });
    toast({ message: "The comment is in the composer." });
  };
  return (
    <div className="panel-body stack" tabIndex={0}>
      {data.missing && <Problem failure={{ code: "checkpoint-missing", message: data.missing }} />}
      {data.files.length === 0 ? (
        <Empty icon={FileDiff} title="No changes">
          What this thread does to your files shows here.
        </Empty>
      ) : (
        <small>
          {counted(data.files.length, "file")} changed. Press a line's number to comment on it.{" "}
          {data.truncated && "The diff stops at 4 MB."}
        </small>
      )}
      <Folder value={data.root ?? ""}>
        <Patch patch={data.patch} onComment={comment} />
      </Folder>
    </div>
  );
}

function Review({ id, threadId }: { id: string; threadId: string }) {
  const { data: job, failure } = useJob(id);
  if (failure) return <Problem failure={failure} />;
  if (!job) return <Loading />;
  const quote = () => {
    addToDraft(threadId, { text: `${agentName(job.agent)} reviewed your turn, and says:\n\n${job.content}` });
    if (isNarrow()) showPanel();
  };
  return (
    <div className="panel-body stack" tabIndex={0}>
      <JobHeading job={job} />
      <JobAnswer job={job} />
      {job.status === "completed" && (
        <footer>
          <Button run={quote}>Add to message</Button>
        </footer>
      )}
    </div>
  );
}

export function SidePanel({ panel, threadId = "" }: { panel: Panel; threadId?: string }) {
  const title = panel.kind === "file" ? baseName(panel.path) : TITLES[panel.kind];
  const { roots } = useWorkspace();
  const path = panel.kind === "file" ? relativeTo(roots[0].path, panel.path) : title;
  const width = useHabits((habits) => habits.panelWidth);
  const element = useRef<HTMLElement>(null);
  useEffect(() => element.current?.focus(), []);
  return (
    <aside
      ref={element}
      className="panel"
      aria-label={title}
      tabIndex={-1}
      style={{ "--panel-width": width && `${width}px` } as CSSProperties}
      onKeyDown={(event) => event.key === "Escape" && !event.defaultPrevented && showPanel()}
    >
      <Grip
        label="Resize the panel"
        edge="left"
        size={width}
        resize={(panelWidth) => useHabits.setState({ panelWidth })}
      />
      <div className="top-bar">
        <h2>{title}</h2>
        <div className="top-detail">{path !== title && <span className="clipped">{path}</span>}</div>
        <IconButton icon={X} label="Close the panel" run={() => showPanel()} />
      </div>
      {panel.kind === "changes" && <Changes threadId={threadId} />}
      {panel.kind === "review" && <Review key={panel.job} id={panel.job} threadId={threadId} />}
      <Guard key={panel.kind === "file" ? "files" : panel.kind}>
        <Suspense fallback={<Loading />}>
          {(panel.kind === "file" || panel.kind === "files") && (
            <Files location={"path" in panel ? panel : undefined} />
          )}
          {panel.kind === "commit" && <Commit threadId={threadId || undefined} />}
          {panel.kind === "explain" && <Explanation thread={threadId} {...panel} />}
        </Suspense>
      </Guard>
    </aside>
  );
}
