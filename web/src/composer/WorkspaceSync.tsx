// How the copy of the project on a gateway stands.

import { FolderSync } from "lucide-react";
import { call } from "../hub/connection";
import { useQuery, useTicks } from "../hub/queries";
import { Button } from "../parts/buttons";
import { Dialog } from "../parts/Dialog";
import { Problem } from "../parts/marks";
import { useAgents } from "../state/agents";
import { showDialog } from "../state/view";

interface Subject {
  agent: string;
  cwd: string;
}

const LABELS = {
  starting: "First cycle",
  synced: "In step",
  conflicts: "Conflicts",
  failed: "Failed",
  stopped: "Stopped",
};

function useStatus(subject: Subject, everyMs: number) {
  const { data, failure } = useQuery("tieline/workspace/sync", subject, useTicks(everyMs));
  return { status: data, failure, label: data ? LABELS[data.state] : "Not running" };
}

function Details(subject: Subject) {
  const { status, failure, label } = useStatus(subject, 500);
  const run = !status || status.state === "stopped";
  return (
    <Dialog title="File sync" size="wide">
      <div className="stack">
        <p role="status">
          <strong>{label}</strong> {status?.remote}
          <br />
          {status?.detail}
        </p>
        {failure && <Problem failure={failure} />}
        <pre className="sync-log" role="log" aria-label="Sync log" tabIndex={0}>
          {status?.log.join("\n")}
        </pre>
        <footer>
          <Button run={() => call("tieline/workspace/sync", { ...subject, run })}>{run ? "Start" : "Stop"}</Button>
        </footer>
      </div>
    </Dialog>
  );
}

function Indicator(subject: Subject) {
  const { status, label } = useStatus(subject, 2000);
  const isTroubled = status?.state === "conflicts" || status?.state === "failed";
  return (
    <Button
      className={`picker ${isTroubled ? "warn" : ""}`}
      aria-label={`File sync: ${label}`}
      title={status?.detail}
      run={() => showDialog(<Details {...subject} />)}
    >
      <FolderSync /> <span className="roomy">{label}</span>
    </Button>
  );
}

/** Nothing is drawn or asked unless the agent has sync turned on. */
export function WorkspaceSync({ agent, cwd }: Partial<Subject>) {
  const syncs = useAgents(({ agents }) => agents.some((entry) => entry.id === agent && entry.syncs));
  return syncs && agent && cwd ? <Indicator agent={agent} cwd={cwd} /> : null;
}
