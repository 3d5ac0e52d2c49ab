import { ArrowUpFromLine, CircleAlert, CircleCheck, GitBranch, GitCommitHorizontal, Sparkles } from "lucide-react";
import { useMemo, useState } from "react";
import { create } from "zustand";
import { Diff } from "../diff/Diff";
import { parsePatch } from "../diff/patch";
import { host } from "../host";
import { call } from "../hub/connection";
import { useQuery } from "../hub/queries";
import { Button } from "../parts/buttons";
import { Empty, Loading, Problem } from "../parts/marks";
import { Switch } from "../parts/Setting";
import type { GitFile, GitOutcome, GitStatus } from "../protocol";
import { attempt } from "../state/view";
import { Ansi, terminalLines } from "../text/Ansi";
import { counted } from "../text/format";
import { Folder } from "../text/Link";
import { currentFolder, noteDiskChange, useBench, useDiskVersion, useHabits } from "../workbench/state";
import "./commit.css";

const MORE_FILES = 200;
const FILES_OPEN_AT_FIRST = 8;
const UNKNOWN = "No answer came, though git may have finished";
const LEADS = { create: "New", modify: undefined, delete: "Deleted" };

function leadOf({ conflicted, partlyStaged, staged, change }: GitFile) {
  if (conflicted) return "Conflicted";
  return staged ? (partlyStaged ? "Partly staged" : "Staged") : LEADS[change];
}

interface Work {
  message: string;
  outcomes: (GitOutcome & { title: string })[];
  doing?: string;
}

/** By repository. Hooks can take minutes, in which the panel may be closed. */
const useWork = create<Record<string, Work>>(() => ({}));
const workIn = (root: string) =>
  useWork.getState()[root] ?? { message: host.recall<string>(`commit.${root}`) ?? "", outcomes: [] };

function note(root: string, change: Partial<Work>) {
  useWork.setState({ [root]: { ...workIn(root), ...change } });
  if (change.message !== undefined) host.remember(`commit.${root}`, change.message || undefined);
}

async function runGit(root: string, [doing, done, failed]: [string, string, string], git: () => Promise<GitOutcome>) {
  note(root, { doing });
  const outcome = await git().then(
    (outcome) => ({ ...outcome, title: outcome.succeeded ? done : failed }),
    ({ code, message }) => ({ succeeded: false, output: message, title: code === "refused" ? failed : UNKNOWN }),
  );
  note(root, { doing: undefined, outcomes: [...workIn(root).outcomes, outcome] });
  noteDiskChange();
  return outcome.succeeded;
}

const push = (cwd: string) =>
  runGit(cwd, ["Pushing", "Pushed", "The push failed"], () => call("tieline/git/push", { cwd }));

async function commit(cwd: string, paths: string[]) {
  const { message } = workIn(cwd);
  note(cwd, { outcomes: [] });
  if (
    !(await runGit(cwd, ["Committing", "Committed", "Nothing was committed"], () =>
      call("tieline/git/commit", { cwd, paths, message }),
    ))
  )
    return;
  if (workIn(cwd).message === message) note(cwd, { message: "" });
  if (useHabits.getState().pushes) await push(cwd);
}

function Form({
  status: { root, ahead, branch },
  paths,
  thread,
}: {
  status: GitStatus;
  paths: string[];
  thread?: string;
}) {
  const { message, outcomes, doing } = useWork((all) => all[root]) ?? workIn(root);
  const pushes = useHabits((habits) => habits.pushes);
  const [isReady, isBlank] = [!doing && paths.length > 0, message.trim() === ""];
  const label =
    isBlank && isReady ? (pushes ? "Draft, commit, push" : "Draft and commit") : pushes ? "Commit and push" : "Commit";
  // A branch with no upstream has never been pushed.
  const hasUnpushed = typeof ahead === "number" ? ahead > 0 : pushes && Boolean(branch);
  async function draft() {
    const { subject } = await call("tieline/git/subject", {
      cwd: root,
      paths,
      thread,
      model: useBench.getState().model,
    });
    // A body stays, and so does whatever was typed meanwhile.
    const now = workIn(root).message;
    note(root, { message: now === message ? now.replace(/.*/, () => subject) : `${subject}\n\n${now}` });
  }
  async function submit() {
    if (isBlank) {
      note(root, { doing: "Drafting" });
      await draft().finally(() => note(root, { doing: undefined }));
    }
    await commit(root, paths);
  }
  return (
    <div className="commit-form stack tight">
      {outcomes.map(({ title, succeeded, output }) => (
        <div key={title} className="card git-outcome" role={succeeded ? "status" : "alert"}>
          <strong className={succeeded ? "good" : "bad"}>
            {succeeded ? <CircleCheck /> : <CircleAlert />} {title}
          </strong>
          <pre tabIndex={0}>
            <Ansi text={terminalLines(output).join("\n")} />
          </pre>
        </div>
      ))}
      <textarea
        aria-label="Commit message"
        placeholder={`Message for ${branch ?? "this commit"}`}
        rows={2}
        value={message}
        onChange={({ target }) => note(root, { message: target.value })}
        onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && isReady && attempt(submit)}
      />
      <footer>
        <Button disabled={paths.length === 0} title="Ask the model for a subject" run={draft}>
          <Sparkles /> Draft
        </Button>
        <span className="spacer" />
        {/* biome-ignore lint/a11y/noLabelWithoutControl: the switch is the control. */}
        <label>
          <Switch isOn={pushes} set={(pushes) => useHabits.setState({ pushes })} /> Push
        </label>
        {hasUnpushed && paths.length === 0 && !doing ? (
          <Button className="button primary" run={() => [note(root, { outcomes: [] }), push(root)]}>
            <ArrowUpFromLine /> Push {ahead ? counted(ahead, "commit") : "the branch"}
          </Button>
        ) : (
          <Button className="button primary" disabled={!isReady} run={submit}>
            {doing ? `${doing}…` : label}
          </Button>
        )}
      </footer>
    </div>
  );
}

export default function Commit({ threadId }: { threadId?: string }) {
  const [cwd, diskVersion] = [useBench(currentFolder), useDiskVersion()];
  const { data: status, failure } = useQuery("tieline/git/status", { cwd }, diskVersion);
  const { data: diff } = useQuery("tieline/git/diff", { cwd, paths: [] }, diskVersion);
  const own = useQuery("tieline/thread/diff", threadId ? { threadId } : null, diskVersion);
  const diffs = useMemo(() => new Map(parsePatch(diff?.patch ?? "").map((file) => [file.path, file])), [diff]);
  const [picked, setPicked] = useState(new Map<string, boolean>());
  const [count, setCount] = useState(MORE_FILES);
  if (failure) return <Problem failure={failure} />;
  if (!status || (threadId && !own.data && !own.failure)) return <Loading />;

  const threads = new Set(own.data?.files.map(({ path }) => `${own.data?.root}/${path}`));
  const isThreads = ({ path }: GitFile) => threads.has(`${status.root}/${path}`);
  const isChosen = (file: GitFile) =>
    picked.get(file.path) ?? (isThreads(file) && !file.partlyStaged && !file.conflicted);
  const files = status.files.toSorted((one, other) => Number(isThreads(other)) - Number(isThreads(one)));
  const paths = files.filter(isChosen).map(({ path }) => path);
  return (
    <>
      <div className="panel-body stack commit-files" tabIndex={0}>
        {files.length === 0 ? (
          <Empty icon={GitCommitHorizontal} title="Nothing to commit" />
        ) : (
          <label>
            <input
              type="checkbox"
              aria-label="All files"
              checked={paths.length === files.length}
              onChange={({ target }) => setPicked(new Map(files.map(({ path }) => [path, target.checked])))}
            />
            <small>
              {paths.length} of {counted(files.length, "file")}
              {status.truncated && ", and more that are not listed"}
              {diff?.truncated && ". The diff stops at 4 MB"}
            </small>
            <small className="branch">
              <GitBranch /> <span className="clipped">{status.branch ?? "No branch"}</span>
            </small>
          </label>
        )}
        <Folder value={status.root}>
          {files.slice(0, count).map((file, index) => (
            <div key={file.path}>
              <input
                type="checkbox"
                aria-label={`Commit ${file.path}`}
                checked={isChosen(file)}
                onChange={({ target }) => setPicked(new Map(picked).set(file.path, target.checked))}
              />
              <Diff
                file={diffs.get(file.path) ?? { path: file.path, lines: [] }}
                lead={leadOf(file)}
                startsOpen={index < FILES_OPEN_AT_FIRST}
                firstLines={60}
              />
            </div>
          ))}
        </Folder>
        {files.length > count && <Button run={() => setCount(count + MORE_FILES)}>Show more files</Button>}
      </div>
      <Form status={status} paths={paths} thread={threadId} />
    </>
  );
}
