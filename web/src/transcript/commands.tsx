import { ChevronRight, Telescope } from "lucide-react";
import { Fragment, useMemo } from "react";
import { CopyButton } from "../parts/buttons";
import { Spinner } from "../parts/marks";
import type { CommandAction, ItemOf } from "../protocol";
import { useIsAsked } from "../state/conversations";
import { Ansi, terminalLines } from "../text/Ansi";
import { bareCommand, counted, duration } from "../text/format";
import { FileLink } from "../text/Link";
import { LONGEST_LINE } from "../text/LongLine";
import { ExplainMark } from "../workbench/Tools";
import { Fold, useUnfolded } from "./Fold";

type Execution = ItemOf<"commandExecution">;

const FOLDED_LINES = 4;

function Outcome({ item }: { item: Execution }) {
  const isAsked = useIsAsked(item.id);
  if (isAsked) return <span className="badge warn">Not run yet</span>;
  if (item.status === "inProgress") return <Spinner label="Running" />;
  if (item.status === "declined") return <span className="badge">Declined</span>;
  if (item.status === "failed")
    return <span className="badge bad">{item.exitCode ? `Exit ${item.exitCode}` : "Failed"}</span>;
  return (item.durationMs ?? 0) >= 1000 && <span className="tally">{duration(item.durationMs ?? 0)}</span>;
}

export function Command({ id, item }: { id: string; item: Execution }) {
  const [isOpen, toggle] = useUnfolded(id, item.id);
  const output = item.aggregatedOutput ?? "";
  const lines = useMemo(() => (output.trim() ? terminalLines(output) : []), [output]);
  const hidden = isOpen ? 0 : Math.max(0, lines.length - FOLDED_LINES);
  const shown = isOpen ? lines : lines.slice(hidden).map((line) => line.slice(0, LONGEST_LINE));
  return (
    <div className="card command" data-open={isOpen || undefined}>
      <div className="card-head">
        <button type="button" className="fold" aria-expanded={isOpen} onClick={toggle}>
          <ChevronRight className="chevron" />
          <code>{bareCommand(item.command)}</code>
        </button>
        <Outcome item={item} />
        {isOpen && <CopyButton label="Copy the command" text={bareCommand(item.command)} />}
        {item.status !== "inProgress" && <ExplainMark rowKey={id} item={item.id} />}
      </div>
      {hidden > 0 && (
        <button type="button" className="more" onClick={toggle}>
          Show {counted(hidden, "earlier line")}
        </button>
      )}
      {lines.length > 0 && (
        <pre tabIndex={0}>
          <Ansi text={shown.join("\n")} />
        </pre>
      )}
    </div>
  );
}

function subject(action: CommandAction): string {
  if (action.type === "read") return action.name;
  if (action.type === "search") return action.query ? `“${action.query}”` : action.command;
  return (action.type === "listFiles" && action.path) || action.command;
}

const VERBS = { read: "Read", search: "Searched for", listFiles: "Listed", unknown: "Ran" };

function Look({ id, item }: { id: string; item: Execution }) {
  const [isOpen, toggle] = useUnfolded(`${id}/look`, item.id);
  return (
    <div className="stack tight">
      <div className="step">
        <span className="clipped">
          {item.commandActions.map((action, index) => (
            <Fragment key={index}>
              {index > 0 && ", "}
              {VERBS[action.type]}{" "}
              {action.type === "read" ? <FileLink path={action.path}>{action.name}</FileLink> : subject(action)}
            </Fragment>
          ))}
        </span>
        {item.status === "failed" && <Outcome item={item} />}
        <button type="button" className="fold" aria-label="Output" aria-expanded={isOpen} onClick={toggle}>
          <ChevronRight className="chevron" />
        </button>
      </div>
      {isOpen && <Command id={id} item={item} />}
    </div>
  );
}

/** A run of commands that only read, search and list. */
export function Explored({ id, items }: { id: string; items: Execution[] }) {
  const names = [...new Set(items.flatMap((item) => item.commandActions).map(subject))].join(", ");
  const isRunning = items.some((item) => item.status === "inProgress");
  return (
    <Fold
      id={id}
      icon={Telescope}
      label={isRunning ? "Exploring" : "Explored"}
      detail={names}
      status={isRunning ? "inProgress" : ""}
    >
      {items.map((item) => (
        <Look key={item.id} id={`${id}/${item.id}`} item={item} />
      ))}
    </Fold>
  );
}
