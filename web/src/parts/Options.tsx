// A list that is steered from a text box, which keeps the focus.

import { type KeyboardEvent, useEffect, useId, useState } from "react";
import { attempt } from "../state/view";
import type { Choice } from "./Menu";

export type Option = Choice & { keys?: string };

/** Enter confirms an input method's text, and Safari says so only by this key code. */
export const isComposing = ({ nativeEvent }: KeyboardEvent) => nativeEvent.isComposing || nativeEvent.keyCode === 229;

export function useOptions(label: string, options: Option[], query: string) {
  const id = useId();
  const [moved, setMoved] = useState({ query, index: 0 });
  const index = moved.query === query ? Math.min(moved.index, options.length - 1) : 0;
  useEffect(() => {
    document.getElementById(`${id}-${index}`)?.scrollIntoView({ block: "nearest" });
  }, [id, index]);

  /** Returns whether the list took the key. */
  function takeKey(event: KeyboardEvent): boolean {
    const [chosen, step] = [options[index], { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (!chosen || isComposing(event) || event.shiftKey) return false;
    if (step) setMoved({ query, index: (index + step + options.length) % options.length });
    else if (event.key === "Enter" || event.key === "Tab") attempt(chosen.run);
    else return false;
    event.preventDefault();
    return true;
  }

  const list = options.length > 0 && (
    <div id={id} className="options" role="listbox" aria-label={label} tabIndex={0}>
      {options.map(({ label, hint, icon: Icon, keys, run }, at) => (
        <button
          key={at}
          id={`${id}-${at}`}
          type="button"
          role="option"
          tabIndex={-1}
          className="option inline"
          aria-selected={at === index}
          onPointerMove={() => setMoved({ query, index: at })}
          onPointerDown={(event) => event.preventDefault()}
          onClick={() => attempt(run)}
        >
          {Icon && <Icon />}
          <span>
            {label} {hint && <small>{hint}</small>}
          </span>
          {keys && <kbd>{keys}</kbd>}
        </button>
      ))}
    </div>
  );
  return { list, takeKey, aria: list ? { "aria-controls": id, "aria-activedescendant": `${id}-${index}` } : {} };
}
