// What an editor asks of the page, and the buttons that ask the editor.

import { type Editor, host } from "../host";
import { useConnection } from "../hub/connection";
import { Failure, type FailureCode } from "../hub/failure";
import { Button } from "../parts/buttons";
import type { HandoffResponse, Vendor } from "../protocol";
import { conversation } from "../state/conversations";
import { addToOpenDraft } from "../state/drafts";
import { attempt, closeDialog, go, openThreadOf, useView } from "../state/view";
import { allCommands } from "./commands";
import { takeShortcut } from "./Palette";

const INSTALL = "cargo install --locked --path crates/tieline";
const SETTLING_MS = 50;

/** A view that has just been opened has yet to connect, to pick its first thread, and to read it. */
function whenSettled(work: () => unknown) {
  const [view, threadId] = [useView.getState(), openThreadOf(useView.getState())];
  const { thread, failure } = conversation(threadId ?? "");
  if (!useConnection.getState().failure && view.route.length > 0 && (!threadId || thread || failure)) attempt(work);
  else setTimeout(() => whenSettled(work), SETTLING_MS);
}

function runCommand(name: string) {
  const command = allCommands().find(({ slash }) => slash === name);
  if (!command) throw new Failure("refused", "Open a thread first.");
  return command.run();
}

export function serveEditor(editor: Editor) {
  editor.on("compose", (text) => whenSettled(() => addToOpenDraft(text)));
  editor.on("command", (name) => whenSettled(() => runCommand(name)));
  editor.on("go", (route) => go(...route));
  editor.on("workspace", (workspace) => useConnection.setState((state) => (state.workspace ? { workspace } : {})));
  // VS Code acts on each key that reaches the window, even one that the page has taken.
  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented) return;
    takeShortcut(event);
    if (event.defaultPrevented) event.stopPropagation();
  });
}

export function ConnectionFix({ code }: { code: FailureCode }) {
  const { editor } = host;
  if (!editor) return null;
  if (code === "no-folder") return <Button run={() => editor.openFolder()}>Open a folder</Button>;
  if (code === "untrusted") return <Button run={() => editor.manageTrust()}>Manage Workspace Trust</Button>;
  if (code !== "tieline-missing") return <Button run={() => editor.showLog()}>Show the log</Button>;
  return (
    <>
      <p>
        To install it, run <code>{INSTALL}</code> in its source folder.
      </p>
      <Button run={() => editor.locate("tieline")}>Locate tieline…</Button>
    </>
  );
}

/** The hub's words name the command that installs an agent, or signs in to it. */
export function AgentFix({ id, problem }: { id: string; problem: string }) {
  const { editor } = host;
  if (!editor || (id !== "claude" && id !== "codex")) return null;
  const command = /`((?:npm install|claude|codex) [\w @/-]+)`/.exec(problem)?.[1];
  const isMissing = /TIELINE_C/.test(problem);
  return (
    <div className="fixes">
      {command && <Button run={() => editor.typeInTerminal(command)}>{isMissing ? "Install…" : "Sign in…"}</Button>}
      {isMissing && <Button run={() => editor.locate(id)}>Locate…</Button>}
    </div>
  );
}

export function HandoffButtons({ handoff, to }: { handoff: HandoffResponse; to: Vendor }) {
  const { editor } = host;
  if (!editor) return null;
  return (
    <div className="fixes">
      <Button run={() => editor.typeInTerminal(handoff.command).then(closeDialog)}>Put it in a terminal</Button>
      {to === "claude" && (
        <Button run={() => editor.openInClaudeCode(handoff).then(closeDialog)}>Open in Claude Code's extension</Button>
      )}
    </div>
  );
}
