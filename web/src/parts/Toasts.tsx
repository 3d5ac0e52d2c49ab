import { CircleAlert, X } from "lucide-react";
import { dismiss, useView } from "../state/view";
import { Words } from "../text/Words";
import { Button, IconButton } from "./buttons";

export function Toasts() {
  const toasts = useView((view) => view.toasts);
  return (
    <div className="toasts" role="status">
      {toasts.map((toast) => (
        <div key={toast.message} className="toast">
          {toast.code && <CircleAlert className="bad" />}
          <p>
            <Words text={toast.message} /> {toast.code && <span className="failure-code">{toast.code}</span>}
          </p>
          {toast.action && (
            <Button
              run={() => {
                dismiss(toast);
                return toast.action?.run();
              }}
            >
              {toast.action.label}
            </Button>
          )}
          <IconButton icon={X} label="Dismiss" run={() => dismiss(toast)} />
        </div>
      ))}
    </div>
  );
}
