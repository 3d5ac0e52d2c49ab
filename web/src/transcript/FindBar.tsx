// Finds text in the whole thread, also in turns that are not loaded yet.

import { ChevronDown, ChevronUp, Search, X } from "lucide-react";
import { type RefObject, useEffect, useState } from "react";
import { useQuery, useSettled } from "../hub/queries";
import { IconButton } from "../parts/buttons";
import { isComposing } from "../parts/Options";
import type { Occurrence } from "../protocol";
import { conversation, loadOlder } from "../state/conversations";
import { attempt, useView } from "../state/view";

/** The list has by then measured the row that it went to. */
const SETTLE_MS = 200;
const MARGIN_PX = 60;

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

/** Scrolls each box around a match, from the inside out, until it shows. */
function reveal(range: Range, root: Element) {
  for (let box = range.startContainer.parentElement; box && root.contains(box); box = box.parentElement) {
    const [match, frame] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
    if (match.top < frame.top + (box === root ? MARGIN_PX : 0) || match.bottom > frame.bottom)
      box.scrollTop += match.top - frame.top - frame.height / 2;
    if (box !== root && match.right > frame.right) box.scrollLeft += match.left - frame.left - MARGIN_PX;
  }
}

/** Marks each match that is drawn. The current one, `hit`, is the `nth` in the row that was found. */
function useMarks(term: string, within: RefObject<Element | null>, nth?: number, hit?: Occurrence) {
  useEffect(() => {
    const root = within.current;
    if (!term || !root || !CSS.highlights) return;
    let [timer, isRevealed] = [0, !hit];
    const mark = () => {
      const row = root.querySelector("[data-found]");
      const inRow = row ? rangesOf(term, row) : [];
      const current = inRow[nth ?? 0] ?? inRow.at(-1);
      CSS.highlights.set("found", new Highlight(...rangesOf(term, root).slice(0, 2000)));
      CSS.highlights.set("current", Object.assign(new Highlight(...(current ? [current] : [])), { priority: 1 }));
      if (isRevealed || !current) return;
      clearTimeout(timer);
      timer = window.setTimeout(() => {
        isRevealed = true;
        reveal(current, root);
      }, SETTLE_MS);
    };
    const changes = new MutationObserver(mark);
    changes.observe(root, { subtree: true, childList: true, characterData: true, attributeFilter: ["data-found"] });
    mark();
    return () => {
      changes.disconnect();
      clearTimeout(timer);
      CSS.highlights.clear();
    };
  }, [term, within, nth, hit]);
}

interface Props {
  threadId: string;
  within: RefObject<Element | null>;
  onFound(found?: Occurrence): void;
}

export function FindBar({ threadId, within, onFound }: Props) {
  const text = useView((view) => view.find ?? "");
  const searchTerm = useSettled(text.trim(), 200);
  const { data } = useQuery(
    "thread/searchOccurrences",
    searchTerm ? { threadId, searchTerm, limit: 1000, tieline: { allItems: true } } : null,
  );
  const [steps, setSteps] = useState(0);
  const hits = data?.data ?? [];
  const index = ((steps % hits.length) + hits.length) % hits.length;
  const hit = hits[index];
  const nth = index - hits.findIndex(({ turnId, itemId }) => turnId === hit?.turnId && itemId === hit.itemId);
  useMarks(searchTerm, within, hit && nth, hit);

  useEffect(() => {
    let isCurrent = true;
    attempt(async () => {
      const isLoaded = () => conversation(threadId).turns.some(({ id }) => id === hit?.turnId);
      while (hit && isCurrent && !isLoaded() && (await loadOlder(threadId, 100)));
      if (hit && isCurrent) onFound(hit);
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
