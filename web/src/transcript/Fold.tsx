import { ChevronRight, type LucideIcon } from "lucide-react";
import { createContext, type ReactNode, useContext, useEffect, useState } from "react";
import { Spinner } from "../parts/marks";

/** Outlives a row, which is dropped when it scrolls out of view. */
const unfolded = new Set<string>();

/** In the row that find is at, the id of the item with the match. */
export const FoundItem = createContext<string | undefined>(undefined);

/** It opens when find comes to its row, or with `itemId` to that item. */
export function useUnfolded(id: string, itemId?: string): [boolean, () => void] {
  const [isOpen, setOpen] = useState(unfolded.has(id));
  const found = useContext(FoundItem);
  useEffect(() => {
    if (!found || (itemId && itemId !== found)) return;
    unfolded.add(id);
    setOpen(true);
  }, [found, id, itemId]);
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
        {!isOpen && detail && <span className="clipped">{detail}</span>}
        {status === "failed" && <span className="badge bad">Failed</span>}
        <ChevronRight className="chevron" />
      </button>
      {isOpen && <div className="unfolded">{children}</div>}
    </>
  );
}
