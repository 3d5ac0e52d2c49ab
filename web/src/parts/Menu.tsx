import { Check, type LucideIcon } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import { attempt } from "../state/view";

export interface Choice {
  label: string;
  hint?: string;
  icon?: LucideIcon;
  isChecked?: boolean;
  isDangerous?: boolean;
  /** Its hint shares the line, and may be cut short. */
  isCompact?: boolean;
  run(): unknown;
}

export type MenuEntry = Choice | { heading: ReactNode } | "divider";

interface Props {
  label: string;
  className?: string;
  /** What the button shows. */
  children: ReactNode;
}

const MARGIN = 8;

/** Puts `popup` on the side of `anchor` that has more room, and inside the window. */
function place(popup: HTMLElement, anchor: DOMRect) {
  const isAbove = anchor.top > innerHeight - anchor.bottom;
  const left = anchor.left > innerWidth * 0.6 ? anchor.right - popup.offsetWidth : anchor.left;
  Object.assign(popup.style, {
    left: `${Math.max(MARGIN, Math.min(left, innerWidth - popup.offsetWidth - MARGIN))}px`,
    top: isAbove ? "auto" : `${anchor.bottom + 4}px`,
    bottom: isAbove ? `${innerHeight - anchor.top + 4}px` : "auto",
    maxHeight: `${(isAbove ? anchor.top : innerHeight - anchor.bottom) - 2 * MARGIN}px`,
  });
}

function moveFocus(event: KeyboardEvent<HTMLElement>) {
  const buttons = [...event.currentTarget.querySelectorAll("button")];
  const at = buttons.indexOf(document.activeElement as HTMLButtonElement);
  const next = { ArrowDown: (at + 1) % buttons.length, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  buttons.at(next)?.focus();
}

type PopoverProps = Props & { kind?: "menu" | "dialog"; content(close: () => void): ReactNode };

export function Popover({ label, className = "icon-button", children, kind = "dialog", content }: PopoverProps) {
  const [id, button, popup] = [useId(), useRef<HTMLButtonElement>(null), useRef<HTMLDivElement>(null)];
  const [isOpen, setOpen] = useState(false);
  useLayoutEffect(() => {
    if (!isOpen || !popup.current || !button.current) return;
    place(popup.current, button.current.getBoundingClientRect());
    const first =
      popup.current.querySelector<HTMLElement>("[aria-checked=true]") ?? popup.current.querySelector("button");
    first?.focus();
  }, [isOpen, button, popup]);
  function close() {
    popup.current?.hidePopover();
    button.current?.focus();
  }
  const semantics = { role: kind, "aria-label": label, onKeyDown: moveFocus };
  return (
    <>
      <button
        ref={button}
        type="button"
        className={className}
        popoverTarget={id}
        aria-label={label}
        title={label}
        aria-haspopup={kind}
        aria-expanded={isOpen}
      >
        {children}
      </button>
      <div
        ref={popup}
        id={id}
        popover="auto"
        className="popup"
        onToggle={({ newState }) => setOpen(newState === "open")}
        {...semantics}
      >
        {isOpen && content(close)}
      </div>
    </>
  );
}

function Entry({ entry, close }: { entry: MenuEntry; close(): void }) {
  if (entry === "divider") return <hr />;
  if ("heading" in entry) return <div className="menu-heading">{entry.heading}</div>;
  const { label, hint, icon: Icon, isChecked, isDangerous, isCompact, run } = entry;
  const semantics =
    isChecked === undefined ? { role: "menuitem" } : { role: "menuitemradio", "aria-checked": isChecked };
  function choose() {
    close();
    attempt(run);
  }
  return (
    <button
      type="button"
      className={`option ${isDangerous ? "bad" : ""} ${isCompact ? "inline" : ""}`}
      title={isCompact ? hint : undefined}
      onClick={choose}
      {...semantics}
    >
      {Icon && <Icon />}
      <span>
        {label} {hint && <small>{hint}</small>}
      </span>
      {isChecked && <Check />}
    </button>
  );
}

export function Menu({ entries, ...props }: Props & { entries(): MenuEntry[] }) {
  const content = (close: () => void) =>
    entries().map((entry, index) => <Entry key={index} entry={entry} close={close} />);
  return <Popover kind="menu" content={content} {...props} />;
}
