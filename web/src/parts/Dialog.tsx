import { X } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { Failure } from "../hub/failure";
import { closeDialog } from "../state/view";
import { Button, IconButton } from "./buttons";
import { Problem } from "./marks";

export function Dialog({ title, size, children }: { title: string; size?: "wide" | "bare"; children: ReactNode }) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, textarea")?.focus();
    // Closing gives the focus back to where it was.
    return () => dialog?.close();
  }, []);
  return (
    <dialog
      ref={element}
      className={size}
      aria-label={title}
      onCancel={closeDialog}
      onPointerDown={(event) => event.target === element.current && closeDialog()}
    >
      <div className="dialog-body">
        {size !== "bare" && (
          <header>
            <h2>{title}</h2>
            <IconButton icon={X} label="Close" run={closeDialog} />
          </header>
        )}
        {children}
      </div>
    </dialog>
  );
}

interface FormProps {
  title: string;
  action: string;
  isDangerous?: boolean;
  /** The dialog closes once this has worked, and otherwise shows why it has not. */
  submit(field: (name: string) => string): unknown;
  onDone?: () => void;
  children: ReactNode;
}

export function FormDialog({ title, action, isDangerous, submit, onDone = closeDialog, children }: FormProps) {
  const [{ failure, isBusy }, setState] = useState<{ failure?: Failure; isBusy?: boolean }>({});
  async function send(form: FormData) {
    setState({ isBusy: true });
    try {
      await submit((name) => String(form.get(name) ?? ""));
      onDone();
    } catch (error) {
      setState({ failure: Failure.of(error) });
    }
  }
  return (
    <Dialog title={title}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (!isBusy) send(new FormData(event.currentTarget));
        }}
      >
        {children}
        {failure && <Problem failure={failure} />}
        <footer>
          <Button run={onDone}>Cancel</Button>
          <button type="submit" className={`button ${isDangerous ? "danger" : "primary"}`} data-busy={isBusy}>
            {action}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}

export function Field({ label, hint, children }: { label: string; hint?: ReactNode; children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is among the children.
    <label className="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}
