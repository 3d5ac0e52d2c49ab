import { ChevronRight, type LucideIcon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Spinner } from "../parts/marks";

/** Outlives a row, which is dropped when it scrolls out of view. */
const unfolded = new Set<string>();

export function useUnfolded(id: string): [boolean, () => void] {
  const [isOpen, setOpen] = useState(unfolded.has(id));
  function toggle() {
    if (!unfolded.delete(id)) unfolded.add(id);
    setOpen(unfolded.has(id));
  }
  return [isOpen, toggle];
}

interface Props {
  id: string;
  icon: LucideIcon;
  label: string;
  detail?: ReactNode;
  status?: string;
  children: ReactNode;
}

/** One quiet line for a step of the work, which opens to show it. */
export function Fold({ id, icon: Icon, label, detail, status, children }: Props) {
  const [isOpen, toggle] = useUnfolded(id);
  return (
    <>
      <button type="button" className="fold step" aria-expanded={isOpen} onClick={toggle}>
        {status === "inProgress" ? <Spinner label="Running" /> : <Icon />}
        <strong>{label}</strong>
        {!isOpen && <span className="clipped">{detail}</span>}
        {status === "failed" && <span className="badge bad">Failed</span>}
        <ChevronRight className="chevron" />
      </button>
      {isOpen && <div className="unfolded">{children}</div>}
    </>
  );
}
