// Finds text in the whole thread, also in turns that are not loaded yet.

import { ChevronDown, ChevronUp, Search, X } from "lucide-react";
import { type RefObject, useEffect, useState } from "react";
import { useQuery, useSettled } from "../hub/queries";
import { IconButton } from "../parts/buttons";
import { isComposing } from "../parts/Options";
import { conversation, loadOlder } from "../state/conversations";
import { attempt, useView } from "../state/view";
import { itemKey } from "./rows";

function rangesOf(term: string, root: Element): Range[] {
  const [ranges, walker]: [Range[], TreeWalker] = [[], document.createTreeWalker(root, NodeFilter.SHOW_TEXT)];
  const pattern = new RegExp(
    term.replace(/[^\w\s]/g, (sign) => (sign < "\x80" ? `\\${sign}` : sign)),
    "gi",
  );
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    for (const { index, 0: text } of node.nodeValue?.matchAll(pattern) ?? []) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + text.length);
      ranges.push(range);
    }
  }
  return ranges;
}

function useMarks(term: string, within: RefObject<Element | null>) {
  useEffect(() => {
    const root = within.current;
    if (!term || !root || !CSS.highlights) return;
    const mark = () => CSS.highlights.set("found", new Highlight(...rangesOf(term, root).slice(0, 2000)));
    const changes = new MutationObserver(mark);
    changes.observe(root, { subtree: true, childList: true, characterData: true });
    mark();
    return () => {
      changes.disconnect();
      CSS.highlights.delete("found");
    };
  }, [term, within]);
}

interface Props {
  threadId: string;
  within: RefObject<Element | null>;
  onFound(found?: { key: string }): void;
}

export function FindBar({ threadId, within, onFound }: Props) {
  const text = useView((view) => view.find ?? "");
  const searchTerm = useSettled(text.trim(), 200);
  const { data } = useQuery("thread/searchOccurrences", searchTerm ? { threadId, searchTerm, limit: 1000 } : null);
  const [steps, setSteps] = useState(0);
  const hits = data?.data ?? [];
  const index = ((steps % hits.length) + hits.length) % hits.length;
  const hit = hits[index];
  useMarks(searchTerm, within);

  useEffect(() => {
    let isCurrent = true;
    attempt(async () => {
      const isLoaded = () => conversation(threadId).turns.some(({ id }) => id === hit?.turnId);
      while (hit && isCurrent && !isLoaded() && (await loadOlder(threadId, 100)));
      if (hit && isCurrent) onFound({ key: itemKey(hit.turnId, hit.itemId) });
    });
    return () => {
      isCurrent = false;
      onFound();
    };
  }, [hit, threadId, onFound]);

  const close = () => useView.setState({ find: undefined });
  return (
    <search className="find-bar">
      <Search />
      <input
        id="find"
        autoFocus
        aria-label="Find in this thread"
        placeholder="Find in this thread"
        value={text}
        onChange={({ target }) => {
          setSteps(0);
          useView.setState({ find: target.value });
        }}
        onKeyDown={(event) => {
          if (event.key === "Escape") close();
          if (event.key === "Enter" && !isComposing(event)) setSteps(steps + (event.shiftKey ? -1 : 1));
        }}
      />
      <output>{data && (hit ? `${index + 1} of ${hits.length}${data.nextCursor ? "+" : ""}` : "No match")}</output>
      <IconButton icon={ChevronUp} label="Previous match" disabled={!hit} run={() => setSteps(steps - 1)} />
      <IconButton icon={ChevronDown} label="Next match" disabled={!hit} run={() => setSteps(steps + 1)} />
      <IconButton icon={X} label="Close find" run={close} />
    </search>
  );
}
