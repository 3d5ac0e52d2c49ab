import { ArrowDown } from "lucide-react";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import { Virtualizer, type VirtualizerHandle } from "virtua";
import { useShallow } from "zustand/react/shallow";
import { IconButton } from "../parts/buttons";
import type { Occurrence } from "../protocol";
import { loadOlder, useConversation } from "../state/conversations";
import { useView } from "../state/view";
import { FindBar } from "./FindBar";
import { useFollowLock } from "./follow";
import { RowView } from "./RowView";
import { holdsItem, rowsOf } from "./rows";

const LOAD_OLDER_WITHIN_PX = 1200;
const SETTLE_MS = 80;

export function Transcript({ threadId }: { threadId: string }) {
  const source = useConversation(
    threadId,
    useShallow(({ turns, notices, pending }) => ({ turns, notices, pending })),
  );
  const rows = useMemo(() => rowsOf(source), [source]);
  const isFinding = useView((view) => view.find !== undefined);
  const [scroller, list] = [useRef<HTMLDivElement>(null), useRef<VirtualizerHandle>(null)];
  const { isFollowing, follow, unfollow } = useFollowLock(scroller);
  const [found, setFound] = useState<Occurrence>();

  // When a page is put in front, positions are kept from the end.
  const firstTurn = useRef(source.turns[0]?.id);
  const wasPrepended =
    firstTurn.current !== source.turns[0]?.id && source.turns.some(({ id }) => id === firstTurn.current);
  useLayoutEffect(() => {
    firstTurn.current = source.turns[0]?.id;
  });

  useEffect(() => {
    if (source.pending.length > 0) follow();
  }, [source.pending.length, follow]);

  const foundIndex = found ? rows.findIndex((row) => holdsItem(row, found)) : -1;
  useEffect(() => {
    if (!found || foundIndex < 0) return;
    unfollow();
    list.current?.scrollToIndex(foundIndex, { align: "center" });
  }, [found, foundIndex, list, unfollow]);

  // A page that is too short to scroll also counts as near the top.
  const [isNearTop, setNearTop] = useState(false);
  const measure = () => setNearTop((scroller.current?.scrollTop ?? 0) < LOAD_OLDER_WITHIN_PX);
  const olderCursor = useConversation(threadId, (state) => state.olderCursor);
  useEffect(() => {
    const timer =
      isNearTop && olderCursor ? setTimeout(() => loadOlder(threadId).catch(() => {}), SETTLE_MS) : undefined;
    return () => clearTimeout(timer);
  }, [threadId, isNearTop, olderCursor]);

  return (
    <div className="transcript">
      {isFinding && <FindBar threadId={threadId} within={scroller} onFound={setFound} />}
      <section ref={scroller} className="scroller" aria-label="Conversation" tabIndex={0}>
        <Virtualizer ref={list} data={rows} shift={wasPrepended} bufferSize={600} onScroll={measure} onResize={measure}>
          {(row, index) => (
            <RowView
              key={row.key}
              threadId={threadId}
              row={row}
              isLast={index === rows.length - 1}
              foundItem={index === foundIndex ? found?.itemId : undefined}
            />
          )}
        </Virtualizer>
      </section>
      {!isFollowing && <IconButton icon={ArrowDown} label="Go to the latest" className="to-latest" run={follow} />}
    </div>
  );
}
