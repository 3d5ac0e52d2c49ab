// Naming, filing, copying and moving threads.

import { host } from "../host";
import { call, useConnection } from "../hub/connection";
import { Dialog, Field, FormDialog } from "../parts/Dialog";
import {
  type CompactStyle,
  type ExportFormat,
  type ExportParams,
  type ImportResponse,
  type ListedThread,
  PINNED_SECTION,
  type Turn,
  type Vendor,
} from "../protocol";
import { refreshLists } from "../state/activity";
import { agentName } from "../state/agents";
import { addToDraft, asDraft, clearDraft, draftOf } from "../state/drafts";
import { go, showDialog, toast, usePreferences } from "../state/view";
import { CodeBlock } from "../text/CodeBlock";
import { counted, titleOf } from "../text/format";
import { HandoffButtons } from "./editor";

export const isPinned = (thread: ListedThread) => thread.section?.id === PINNED_SECTION;

export function togglePin(thread: ListedThread) {
  return call("thread/section/move", { threadId: thread.id, sectionId: isPinned(thread) ? null : PINNED_SECTION });
}

export function askForName(thread: ListedThread) {
  showDialog(
    <FormDialog
      title="Rename thread"
      action="Rename"
      submit={(field) => call("thread/name/set", { threadId: thread.id, name: field("name") })}
    >
      <input
        name="name"
        aria-label="Name"
        required
        defaultValue={titleOf(thread)}
        onFocus={({ target }) => target.select()}
      />
    </FormDialog>,
  );
}

export const unarchive = (threadId: string) => call("thread/unarchive", { threadId });

export async function archive(threadId: string) {
  await call("thread/archive", { threadId });
  toast({ message: "Thread archived.", action: { label: "Undo", run: () => unarchive(threadId) } });
}

export function askToDelete(thread: ListedThread) {
  const remove = () => call("thread/delete", { threadId: thread.id }).then(() => clearDraft(thread.id));
  showDialog(
    <FormDialog title="Delete this thread?" action="Delete" isDangerous submit={remove}>
      <p>“{titleOf(thread)}” and its jobs and subagents are deleted for good. Your files stay as they are.</p>
    </FormDialog>,
  );
}

/** A turn that did not finish is left out, and its prompt is offered again. */
export async function fork(threadId: string, turn?: Turn) {
  const isCutShort = turn && turn.status !== "completed";
  const end = isCutShort ? { beforeTurnId: turn.id } : { lastTurnId: turn?.id };
  const { thread } = await call("thread/fork", { threadId, excludeTurns: true, ...end });
  const prompt = turn?.items.find((item) => item.type === "userMessage");
  if (isCutShort && prompt) addToDraft(thread.id, asDraft(prompt.content));
  go("thread", thread.id);
  toast({ message: "This is the fork. The first thread is as it was." });
}

export function askForGoal(threadId: string) {
  const set = (objective: string) => call("thread/goal/set", { threadId, objective, status: "active" });
  showDialog(
    <FormDialog title="Set a goal" action="Start" submit={(field) => set(field("objective"))}>
      <Field label="Goal" hint="The thread works on it, turn after turn, until it is done or you pause it.">
        <textarea name="objective" rows={3} required />
      </Field>
    </FormDialog>,
  );
}

type Radio = [value: string, label: string, hint: string];

function Radios({ name, options }: { name: string; options: Radio[] }) {
  return options.map(([value, label, hint], index) => (
    <label key={value} className="choice">
      <input type="radio" name={name} value={value} defaultChecked={index === 0} />
      <span>
        {label} <small>{hint}</small>
      </span>
    </label>
  ));
}

export function askToCompact(threadId: string) {
  async function compact(newThread: string) {
    if (!newThread) return call("thread/compact/start", { threadId });
    const next = await call("tieline/history/compact", { thread: threadId, newThread: newThread as CompactStyle });
    addToDraft(next.threadId, draftOf(threadId));
    go("thread", next.threadId);
  }
  showDialog(
    <FormDialog title="Compact the context" action="Compact" submit={(field) => compact(field("style"))}>
      <Radios
        name="style"
        options={[
          ["", "In this thread", "The model writes a summary, and goes on from it"],
          ["tools", "In a new thread, with tool summaries", "Every message, and a line for each command and edit"],
          ["messages", "In a new thread, messages only", "Every message, and nothing of the tools"],
        ]}
      />
    </FormDialog>,
  );
}

async function saveExport(params: ExportParams, fileName: string) {
  const warning = await host.saveExport(params, fileName);
  if (warning) toast({ code: "export-incomplete", message: warning });
}

export function askToExportAll() {
  const roots = useConnection.getState().workspace?.roots ?? [];
  const save = (folder: string) => saveExport({ folder: folder || null, format: "jsonl" }, "threads.jsonl");
  showDialog(
    <FormDialog title="Export all threads" action="Export" submit={(field) => save(field("folder"))}>
      <p>They go into one file, which Import reads on any machine. It holds whatever their commands printed.</p>
      <Radios
        name="folder"
        options={[
          ...roots.map(({ name, path }): Radio => [path, `Those of ${name}`, path]),
          ["", "Those of every folder", ""],
        ]}
      />
    </FormDialog>,
  );
}

export function askToExport(thread: ListedThread) {
  const name = titleOf(thread)
    .replace(/[^\p{L}\p{N}]+/gu, "-")
    .slice(0, 60);
  const save = (format: string) =>
    saveExport(
      { thread: thread.id, format: format as ExportFormat },
      `${name}.${format === "markdown" ? "md" : "jsonl"}`,
    );
  showDialog(
    <FormDialog title="Export this thread" action="Export" submit={(field) => save(field("format"))}>
      <Radios
        name="format"
        options={[
          ["markdown", "Markdown", "For reading"],
          ["jsonl", "tieline JSONL", "Everything, to import elsewhere"],
          ["native", "The agent's own session file", "As Claude Code or Codex keeps it"],
        ]}
      />
    </FormDialog>,
  );
}

export async function handOff(threadId: string, to: Vendor) {
  const handoff = await call("tieline/history/handoff", { thread: threadId, to });
  const { command, abridged } = handoff;
  showDialog(
    <Dialog title={`Continue in ${agentName(to)}`}>
      <p>
        The thread is now also a {agentName(to)} session{abridged && ", shortened to fit"}. Run this in a terminal:
      </p>
      <CodeBlock code={command} language="sh" />
      <HandoffButtons handoff={handoff} to={to} />
    </Dialog>,
  );
}

export async function importFile() {
  const imported = await host.importFile();
  await showImported(imported);
  const skipped = imported?.threads.filter(({ status }) => status === "skipped").length;
  if (!skipped) return;
  const replace = async () => showImported(await host.importOver());
  showDialog(
    <FormDialog title={`Replace ${counted(skipped, "thread")}?`} action="Replace" isDangerous submit={replace}>
      <p>
        tieline has these already, and has kept its own. If you replace them, you lose the turns that the file lacks,
        their queued messages, and the means to rewind their files.
      </p>
    </FormDialog>,
  );
}

async function showImported(imported: ImportResponse | null) {
  const threads = imported?.threads;
  if (!threads?.[0]) return;
  const fresh = threads.filter(({ status }) => status !== "skipped").length;
  const damaged = threads.reduce((sum, { skippedLines }) => sum + skippedLines, 0);
  const news = [
    fresh > 0 && `Imported ${counted(fresh, "thread")}.`,
    fresh < threads.length && `Skipped ${counted(threads.length - fresh, "thread")} that tieline has already.`,
    damaged > 0 && `Skipped ${counted(damaged, "damaged line")}.`,
  ];
  toast({ message: news.filter(Boolean).join(" ") });
  await host.editor?.adopt(threads.map(({ threadId }) => threadId));
  refreshLists();
  go("thread", threads[0].threadId);
}

export async function syncSessions() {
  const all = usePreferences.getState().showsAllFolders || useConnection.getState().workspace?.roots.length !== 1;
  const { threads, failures } = await call("tieline/history/sync", { all });
  await host.editor?.adopt(threads.map(({ threadId }) => threadId));
  refreshLists();
  toast({
    message:
      threads.length > 0
        ? `Brought in ${counted(threads.length, "session")}.`
        : "No new sessions in Claude Code or Codex.",
  });
  if (failures[0])
    toast({ code: "failed", message: `Could not read ${counted(failures.length, "session")}: ${failures[0].message}` });
}
