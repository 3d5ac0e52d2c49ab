import { ArrowLeftRight } from "lucide-react";
import { memo, type RefObject, useEffect, useReducer, useRef } from "react";
import { Guard } from "../parts/Guard";
import { agentName } from "../state/agents";
import { Explored } from "./commands";
import { FoundItem } from "./Fold";
import { ItemView } from "./ItemView";
import { UserMessage } from "./messages";
import { Checklist, NoticeRow } from "./notices";
import type { Row } from "./rows";
import { TurnEnd, Working } from "./TurnEnd";

function hasSelection(element: Element | null): boolean {
  const selection = getSelection();
  return Boolean(element && selection && !selection.isCollapsed && selection.containsNode(element, true));
}

/** New text would drop a selection, so a row stands still while it has one. */
function useHeldWhileSelected(element: RefObject<Element | null>, row: Row): Row {
  const shown = useRef(row);
  const [, redraw] = useReducer((count: number) => count + 1, 0);
  if (shown.current !== row && !hasSelection(element.current)) shown.current = row;
  const isHeld = shown.current !== row;
  useEffect(() => {
    if (isHeld) document.addEventListener("selectionchange", redraw);
    return () => document.removeEventListener("selectionchange", redraw);
  }, [isHeld]);
  return shown.current;
}

interface Props {
  threadId: string;
  row: Row;
  isLast: boolean;
  foundItem?: string;
}

function Content({ threadId, row, isLast }: Props) {
  switch (row.kind) {
    case "item":
      return (
        <ItemView
          threadId={threadId}
          turnId={row.turnId}
          item={row.item}
          isFirst={row.isFirst}
          isStreaming={row.isStreaming}
        />
      );
    case "explored":
      return <Explored id={row.key} items={row.items} />;
    case "pending":
      return <UserMessage input={row.pending.input} isPending />;
    case "working":
      return <Working threadId={threadId} since={row.since} />;
    case "end":
      return <TurnEnd threadId={threadId} turn={row.turn} isLast={isLast} />;
    case "switch":
      return (
        <div className="divider">
          <ArrowLeftRight /> Switched to {agentName(row.agent)}
        </div>
      );
    case "notice":
      return <NoticeRow notice={row.notice} isPast={row.isPast} />;
    case "steps":
      return <Checklist steps={row.steps} />;
  }
}

export const RowView = memo((props: Props) => {
  const element = useRef<HTMLDivElement>(null);
  const row = useHeldWhileSelected(element, props.row);
  return (
    <div ref={element} className="row column" data-found={props.foundItem && ""} data-last={props.isLast || undefined}>
      <Guard>
        <FoundItem value={props.foundItem}>
          <Content {...props} row={row} />
        </FoundItem>
      </Guard>
    </div>
  );
});
