import { Archive, MessagesSquare, SearchX } from "lucide-react";
import { useState } from "react";
import { isPinned, syncSessions } from "../actions/threads";
import { threadsOf } from "../host";
import { call, useWorkspace } from "../hub/connection";
import { useLoaded, useQuery } from "../hub/queries";
import { Button } from "../parts/buttons";
import { AgentMark, Empty, Problem } from "../parts/marks";
import { type ListedThread, type ParamsOf, PINNED_SECTION } from "../protocol";
import { useListVersion } from "../state/activity";
import { useConversation } from "../state/conversations";
import { go, openThreadOf, usePreferences, useView } from "../state/view";
import { ThreadRow } from "./ThreadRow";

const PAGE = 50;

type Entry = { thread: ListedThread; isUnread: boolean };

async function listThreads(params: ParamsOf<"thread/list">, pages: number) {
  const entries: Entry[] = [];
  let cursor: string | null | undefined;
  do {
    const page = await call("thread/list", { ...params, sortKey: "recency_at", limit: PAGE, cursor });
    entries.push(
      ...page.data.map((thread) => ({ thread, isUnread: Boolean(page.readStates?.[thread.id]?.firstUnread) })),
    );
    cursor = page.nextCursor;
  } while (cursor && --pages > 0);
  return { entries, hasMore: Boolean(cursor) };
}

function useThreads(params: ParamsOf<"thread/list">, pages = 1) {
  return useLoaded(() => listThreads(params, pages), [params, pages], useListVersion());
}

function useScope(): { cwd?: string[]; includedThreadIds?: string[] } {
  const workspace = useWorkspace();
  return usePreferences((state) => state.showsAllFolders) ? {} : threadsOf(workspace);
}

function Descendants({ parent, archived }: { parent: string; archived: boolean }) {
  const entries = useThreads({ ancestorThreadId: parent, archived }).data?.entries;
  if (!entries?.length) return null;
  return (
    <ul className="children" aria-label="Jobs and subagents">
      {entries.map(({ thread }) => (
        <ThreadRow key={thread.id} thread={thread} isArchived={archived} />
      ))}
    </ul>
  );
}

function periodOf({ thread }: Entry): string {
  const daysAgo = (new Date().setHours(24, 0, 0, 0) / 1000 - (thread.recencyAt ?? thread.updatedAt)) / 86_400;
  if (isPinned(thread)) return "Pinned";
  return daysAgo <= 1 ? "Today" : daysAgo <= 2 ? "Yesterday" : daysAgo <= 7 ? "This week" : "Earlier";
}

export function ThreadList({ archived }: { archived: boolean }) {
  const [scope, [pages, setPages]] = [useScope(), useState(1)];
  const { data, failure } = useThreads({ ...scope, archived }, pages);
  const pinned = useThreads({ ...scope, archived, sectionId: PINNED_SECTION }).data?.entries ?? [];
  const openId = useView(openThreadOf);
  const openParent = useConversation(openId, ({ thread }) => thread?.parentThreadId);
  if (failure) return <Problem failure={failure} />;
  if (data?.entries.length === 0) {
    if (archived) return <Empty icon={Archive} title="Nothing is archived" />;
    return (
      <Empty icon={MessagesSquare} title="No threads yet">
        Have you used Claude Code or Codex here before?
        <Button run={syncSessions}>Bring in their sessions</Button>
      </Empty>
    );
  }
  const others =
    data?.entries.filter(
      ({ thread }) => !thread.parentThreadId && !pinned.some((entry) => entry.thread.id === thread.id),
    ) ?? [];
  const showsKin = ({ id, status }: ListedThread) => id === openId || id === openParent || status.type === "active";
  return (
    <>
      {[...Map.groupBy([...pinned, ...others], periodOf)].map(([period, entries]) => (
        <section key={period} aria-label={period}>
          <h2>{period}</h2>
          <ul>
            {entries.map(({ thread, isUnread }) => (
              <ThreadRow key={thread.id} thread={thread} isUnread={isUnread} isArchived={archived}>
                {showsKin(thread) && <Descendants parent={thread.id} archived={archived} />}
              </ThreadRow>
            ))}
          </ul>
        </section>
      ))}
      {data?.hasMore && (
        <Button className="nav-item" run={() => setPages(pages + 1)}>
          Show more
        </Button>
      )}
    </>
  );
}

/** Names that hold the text, and then threads whose messages have its words. */
export function SearchResults({ text, archived }: { text: string; archived: boolean }) {
  const [scope, { roots }] = [useScope(), useWorkspace()];
  const cwd = scope.includedThreadIds ? roots.map((root) => root.path) : scope.cwd;
  const named = useThreads({ ...scope, archived, searchTerm: text }).data?.entries;
  const search = () =>
    Promise.all((cwd ?? [undefined]).map((folder) => call("tieline/history/search", { text, folder, limit: 30 })));
  const { data, failure } = useLoaded(search, [text, cwd]);
  const hits = data
    ?.flatMap((found) => found.data)
    .filter((hit) => scope.includedThreadIds?.includes(hit.threadId) ?? true)
    .filter((hit) => !named?.some(({ thread }) => thread.id === hit.threadId));
  if (named?.length === 0 && hits?.length === 0) return <Empty icon={SearchX} title="No thread matches" />;
  return (
    <ul aria-label="Search results">
      {named?.map((entry) => (
        <ThreadRow key={entry.thread.id} {...entry} isArchived={archived} />
      ))}
      {hits?.map(({ threadId, title, snippet, agent }, index) => (
        <li key={index} className="thread-row">
          <a
            href={`#/thread/${threadId}`}
            onClick={() => {
              go("thread", threadId);
              useView.setState({ find: text });
            }}
          >
            <span className="clipped title">{title}</span>
            <AgentMark agent={agent} />
            <small className="snippet">{snippet}</small>
          </a>
        </li>
      ))}
      {failure && <Problem failure={failure} />}
    </ul>
  );
}

export function useRunningJobCount(): number {
  return useQuery("tieline/job/list", { unfinished: true }, useListVersion()).data?.jobs.length ?? 0;
}
