import {
  ArchiveRestore,
  CornerLeftUp,
  Ellipsis,
  FileDiff,
  Folder as FolderIcon,
  GitBranch,
  MessageSquare,
} from "lucide-react";
import { useEffect, useSyncExternalStore } from "react";
import { filingCommands, historyCommands, toggleChanges } from "../actions/commands";
import { choose, send, steer, stop } from "../actions/send";
import { unarchive } from "../actions/threads";
import { Asks } from "../asks/Asks";
import { Composer } from "../composer/Composer";
import { Goal, Queue } from "../composer/Queue";
import { host } from "../host";
import { call } from "../hub/connection";
import { Button, IconButton } from "../parts/buttons";
import { Menu } from "../parts/Menu";
import { Empty, Loading, Problem } from "../parts/marks";
import { TopBar } from "../parts/TopBar";
import type { ListedThread, UserInput } from "../protocol";
import { useFolderName } from "../sidebar/ThreadRow";
import { runningTurn } from "../state/conversation";
import { open, useConversation, useFollowing } from "../state/conversations";
import { useView } from "../state/view";
import { titleOf } from "../text/format";
import { Folder } from "../text/Link";
import { Words } from "../text/Words";
import { Transcript } from "../transcript/Transcript";
import { Tools } from "../workbench/Tools";
import { Gauge } from "./Gauge";

function onVisibilityChange(listener: () => void) {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

function useMarkedRead(threadId: string) {
  const isVisible = useSyncExternalStore(onVisibilityChange, () => !document.hidden);
  const expectedRevision = useConversation(threadId, ({ readState }) => readState?.firstUnread && readState.revision);
  useEffect(() => {
    if (!isVisible || !expectedRevision) return;
    call("thread/readState/update", { threadId, expectedRevision, operation: { type: "read" } }).catch(() => {});
  }, [threadId, isVisible, expectedRevision]);
}

function Header({ thread, isArchived }: { thread: ListedThread; isArchived: boolean }) {
  const showsChanges = useView((view) => view.panel?.kind === "changes");
  const detail = (
    <>
      {thread.parentThreadId && (
        <a href={`#/thread/${thread.parentThreadId}`}>
          <CornerLeftUp /> Parent
        </a>
      )}
      <span title={thread.cwd}>
        <FolderIcon /> {useFolderName(thread.cwd)}
      </span>
      {thread.gitInfo?.branch && (
        <span>
          <GitBranch /> {thread.gitInfo.branch}
        </span>
      )}
    </>
  );
  return (
    <TopBar title={titleOf(thread)} detail={detail}>
      <Gauge threadId={thread.id} />
      <Tools cwd={thread.cwd} model={useConversation(thread.id, (state) => state.choices?.model)} />
      <IconButton icon={FileDiff} label="Changes" aria-pressed={showsChanges} run={toggleChanges} />
      <Menu
        label="Thread actions"
        entries={() => [...historyCommands(thread), "divider", ...filingCommands(thread, isArchived)]}
      >
        <Ellipsis />
      </Menu>
    </TopBar>
  );
}

function Dock({ thread }: { thread: ListedThread }) {
  const threadId = thread.id;
  const choices = useConversation(threadId, (state) => state.choices);
  const isRunning = useConversation(threadId, (state) => Boolean(runningTurn(state)));
  const outcome = useConversation(threadId, ({ turns }) => turns.at(-1)?.status);
  const readOnly = useConversation(threadId, (state) => state.readOnly);
  if (readOnly) {
    return (
      <div className="closed-note">
        <p>
          <Words text={readOnly} />
        </p>
        <Button run={() => open(threadId)}>Check again</Button>
      </div>
    );
  }
  return (
    <>
      <span className="unseen" role="status">
        {isRunning ? "Working" : outcome && `Turn ${outcome}`}
      </span>
      <Asks threadId={threadId} />
      <Goal threadId={threadId} />
      <Queue threadId={threadId} isRunning={isRunning} />
      {thread.parentThreadId && thread.canAcceptDirectInput === false ? (
        <p className="closed-note">A subagent takes no messages. Write to its parent, or fork it.</p>
      ) : (
        <Composer
          draftKey={threadId}
          cwd={thread.cwd}
          agent={thread.tieline.agent}
          choosing={choices && { choices, choose: (picked) => choose(threadId, picked) }}
          send={(input) => send(threadId, input)}
          running={
            isRunning
              ? { steer: (input: UserInput[]) => steer(threadId, input), stop: () => stop(threadId) }
              : undefined
          }
        />
      )}
    </>
  );
}

export function ThreadView({ threadId }: { threadId: string }) {
  useFollowing(threadId);
  useMarkedRead(threadId);
  const thread = useConversation(threadId, (state) => state.thread);
  const failure = useConversation(threadId, (state) => state.failure);
  const isArchived = useConversation(threadId, (state) => state.isArchived);
  const content = useConversation(threadId, ({ isLoaded, turns, pending }) =>
    turns.length + pending.length > 0 ? "turns" : isLoaded ? "none" : "unknown",
  );
  useEffect(() => {
    if (!thread) return;
    host.remember("lastThread", thread.id);
    host.editor?.adopt([thread.id]);
  }, [thread]);

  return (
    <Folder value={thread?.cwd ?? ""}>
      {thread ? <Header thread={thread} isArchived={isArchived} /> : <TopBar title="Thread" />}
      {content === "turns" && <Transcript threadId={threadId} />}
      {content === "none" && <Empty icon={MessageSquare} title="No messages yet" />}
      {content === "unknown" &&
        (failure ? <Empty icon={MessageSquare} title="This thread cannot be opened" /> : <Loading />)}
      <div className="dock column">
        {failure && (
          <Problem failure={failure}>
            <Button run={() => open(threadId)}>Try again</Button>
          </Problem>
        )}
        {isArchived && (
          <div className="closed-note">
            This thread is archived.
            <Button run={() => unarchive(threadId)}>
              <ArchiveRestore /> Unarchive
            </Button>
          </div>
        )}
        {thread && !isArchived && <Dock thread={thread} />}
      </div>
    </Folder>
  );
}
