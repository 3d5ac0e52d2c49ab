import { Ellipsis, type LucideIcon } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { IS_MAC } from "../actions/commands";
import { answer } from "../hub/connection";
import { Menu } from "../parts/Menu";
import { focusComposer } from "../state/drafts";
import { attempt, useView } from "../state/view";

export const ANSWER_MODIFIER = IS_MAC ? "⌥⌘" : "Alt ";
/** So that a second press, meant for the last card, does not answer this one unread. */
const NEW_FOR_MS = 400;

export interface Reply {
  label: string;
  hint?: string;
  /** Pressed with Alt, since a bare key could be part of what the user is typing. Without one, it is in a menu. */
  key?: string;
  /** With a function, it submits the card's form. */
  result: object | ((form: FormData) => object);
}

interface Props {
  id: number;
  icon: LucideIcon;
  title: string;
  /** The first is the usual one. */
  replies: Reply[];
  children?: ReactNode;
}

/** The card goes when the hub says that the request is settled, here or in any other client. */
export function AskCard({ id, icon: Icon, title, replies, children }: Props) {
  const form = useRef<HTMLFormElement>(null);
  const [isNew, setNew] = useState(true);
  useEffect(() => {
    const timer = setTimeout(() => setNew(false), NEW_FOR_MS);
    return () => clearTimeout(timer);
  }, []);
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      // On a Mac, Option alone types letters.
      if (!event.altKey || event.ctrlKey || event.metaKey !== IS_MAC || event.repeat || useView.getState().dialog)
        return;
      const button = form.current?.querySelector<HTMLElement>(`[data-code="${event.code}"]`);
      if (button) event.preventDefault();
      button?.click();
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);

  function reply({ result }: Reply) {
    if (!form.current || (typeof result === "function" && !form.current.reportValidity())) return;
    const fields = new FormData(form.current);
    attempt(() => answer(id, typeof result === "function" ? result(fields) : result));
    if (form.current.contains(document.activeElement) && matchMedia("(pointer: fine)").matches) focusComposer();
  }
  const others = replies.filter(({ key }) => !key).map((choice) => ({ ...choice, run: () => reply(choice) }));
  return (
    <form ref={form} className="ask" aria-label={title} noValidate onSubmit={(event) => event.preventDefault()}>
      <h2 aria-live="assertive">
        <Icon /> {title}
      </h2>
      <div className="ask-body" tabIndex={0}>
        {children}
      </div>
      <footer>
        {replies
          .filter(({ key }) => key)
          .map((choice, index) => (
            <button
              key={choice.label}
              type={index === 0 ? "submit" : "button"}
              className={index === 0 ? "button primary" : "button"}
              aria-keyshortcuts={`${IS_MAC ? "Meta+" : ""}Alt+${choice.key}`}
              data-code={`Key${choice.key}`}
              disabled={isNew}
              onClick={() => reply(choice)}
            >
              {choice.label}{" "}
              <kbd aria-hidden>
                {ANSWER_MODIFIER}
                {choice.key}
              </kbd>
            </button>
          ))}
        {others.length > 0 && (
          <Menu label="Other answers" entries={() => others}>
            <Ellipsis />
          </Menu>
        )}
      </footer>
    </form>
  );
}
