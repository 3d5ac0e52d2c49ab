import { Patch } from "../diff/Diff";
import { call } from "../hub/connection";
import { Button } from "../parts/buttons";
import { Dialog } from "../parts/Dialog";
import { Problem } from "../parts/marks";
import type { RewindResponse, UserInput } from "../protocol";
import { conversation, open } from "../state/conversations";
import { addToDraft, asDraft, draftOf, setDraft } from "../state/drafts";
import { closeDialog, showDialog, toast } from "../state/view";
import { counted } from "../text/format";
import { Folder } from "../text/Link";

const UNDOING = { create: "Remove", modify: "Revert", delete: "Bring back" };

export async function undoRewind(threadId: string) {
  const { turns, files } = await call("tieline/thread/rewind/undo", { threadId });
  open(threadId);
  toast({ message: `Restored ${counted(files.length, "file")} and ${counted(turns, "turn")}.` });
}

function Preview({ threadId, to, preview }: { threadId: string; to: string; preview: RewindResponse }) {
  const { turns, files, conflicts, missing, leftAlone, patch, root } = preview;
  const obstacle =
    conflicts.length > 0 ? `These files have changed since, on the same lines: ${conflicts.join(", ")}.` : missing;
  async function rewind(keepFiles: boolean) {
    closeDialog();
    const done = await call("tieline/thread/rewind", { threadId, to, keepFiles });
    const earlier = draftOf(threadId);
    if (done.input) addToDraft(threadId, asDraft(done.input as UserInput[]));
    const returned = draftOf(threadId);
    async function undo() {
      await undoRewind(threadId);
      // The message is in the thread again. It stays in the composer only if the user has worked on it.
      if (draftOf(threadId) === returned) setDraft(threadId, earlier);
    }
    const label = !keepFiles && files.length > 0 ? "Restore files" : "Undo";
    toast({ message: `Rewound ${counted(done.turns, "turn")}.`, action: { label, run: undo } });
  }
  return (
    <Dialog title="Rewind to here?" size={patch ? "wide" : undefined}>
      <p>
        This takes back {counted(turns, "turn")}, and returns your message to the composer.
        {files.length === 0 && !obstacle && " No file changes."}
      </p>
      {obstacle && <Problem failure={{ code: "files-cannot-rewind", message: obstacle }} />}
      {files.length + leftAlone.length > 0 && (
        <ul className="file-list">
          {files.map(({ path, change, certain }) => (
            <li key={path}>
              <span className="badge">{UNDOING[change]}</span> <code>{path}</code>
              {!certain && <small>changed during a command</small>}
            </li>
          ))}
          {leftAlone.map(({ path, reason }) => (
            <li key={path}>
              <span className="badge">Keep</span> <code>{path}</code>
              <small>{reason === "notHeld" ? "no checkpoint holds it" : "may be someone else's change"}</small>
            </li>
          ))}
        </ul>
      )}
      {patch && (
        <div className="stack tight preview" tabIndex={0}>
          <small>The changes that are taken back</small>
          <Folder value={root ?? conversation(threadId).thread?.cwd ?? ""}>
            <Patch patch={patch} />
          </Folder>
        </div>
      )}
      <footer>
        <Button run={closeDialog}>Cancel</Button>
        {(obstacle || files.length > 0) && <Button run={() => rewind(true)}>Conversation only</Button>}
        {!obstacle && (
          <Button className="button primary" run={() => rewind(false)}>
            Rewind
          </Button>
        )}
      </footer>
    </Dialog>
  );
}

export async function askToRewind(threadId: string, to: string) {
  const preview = await call("tieline/thread/rewind", { threadId, to, dryRun: true });
  showDialog(<Preview threadId={threadId} to={to} preview={preview} />);
}
