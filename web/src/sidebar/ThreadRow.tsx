import { Ellipsis } from "lucide-react";
import type { ReactNode } from "react";
import { filingCommands } from "../actions/commands";
import { useWorkspace } from "../hub/connection";
import { Menu } from "../parts/Menu";
import { AgentMark, Spinner } from "../parts/marks";
import type { ListedThread } from "../protocol";
import { agentName } from "../state/agents";
import { openThreadOf, usePreferences, useView } from "../state/view";
import { age, baseName, titleOf } from "../text/format";

export function useFolderName(cwd: string): string {
  return useWorkspace().roots.find((root) => root.path === cwd)?.name ?? baseName(cwd);
}

interface Props {
  thread: ListedThread;
  isUnread?: boolean;
  isArchived?: boolean;
  children?: ReactNode;
}

function Mark({ thread: { status, recencyAt, updatedAt }, isUnread }: Props) {
  if (status.type === "active") {
    return status.activeFlags.length > 0 ? <span className="badge warn">Needs you</span> : <Spinner label="Running" />;
  }
  if (status.type === "systemError") return <span className="badge bad">Failed</span>;
  return isUnread ? (
    <span className="unread" role="img" aria-label="Unread" />
  ) : (
    <small>{age(recencyAt ?? updatedAt)}</small>
  );
}

export function ThreadRow(props: Props) {
  const { thread, isUnread, isArchived = false, children } = props;
  const isOpen = useView((view) => openThreadOf(view) === thread.id);
  const hasFolders = [useWorkspace().roots.length > 1, usePreferences((state) => state.showsAllFolders)].some(Boolean);
  const folder = useFolderName(thread.cwd);
  const facts = [agentName(thread.tieline.agent), hasFolders && folder, thread.gitInfo?.branch];
  return (
    <li>
      <div className="thread-row" data-unread={(isUnread && !isOpen) || undefined}>
        <a
          href={`#/thread/${thread.id}`}
          aria-current={isOpen ? "page" : undefined}
          onClick={() => useView.setState({ isDrawerOpen: false })}
        >
          <span className="clipped title">{titleOf(thread)}</span>
          <span className="mark">
            <Mark {...props} isUnread={isUnread && !isOpen} />
          </span>
          <small className="facts">
            <AgentMark agent={thread.tieline.agent} />
            <span className="clipped">{facts.filter(Boolean).join(" · ")}</span>
          </small>
        </a>
        <Menu label={`Actions for ${titleOf(thread)}`} entries={() => filingCommands(thread, isArchived)}>
          <Ellipsis />
        </Menu>
      </div>
      {children}
    </li>
  );
}
