// Whether each agent is installed and signed in, and if not, what to do.

import { RefreshCw } from "lucide-react";
import { useEffect } from "react";
import { create } from "zustand";
import { AgentFix } from "../actions/editor";
import { call, useConnection } from "../hub/connection";
import { IconButton } from "../parts/buttons";
import { AgentMark, Spinner } from "../parts/marks";
import type { AgentEntry } from "../protocol";
import { agentName, useAgents } from "../state/agents";
import { counted } from "../text/format";
import { Words } from "../text/Words";

const useChecked = create<{ agents?: AgentEntry[] }>(() => ({}));
/** The connection on which they were checked. Another may have other executables. */
let checkedEpoch = 0;

async function check() {
  const listed = await call("tieline/agent/list", { checkLogins: true });
  useChecked.setState({ agents: listed.agents });
  useAgents.setState(listed);
}

/** A check starts the agents, so it is made once, and then only when asked for. */
function useCheckedAgents(): AgentEntry[] | undefined {
  const epoch = useConnection((state) => state.epoch);
  useEffect(() => {
    if (checkedEpoch === epoch) return;
    checkedEpoch = epoch;
    check().catch(() => {
      checkedEpoch = 0;
    });
  }, [epoch]);
  return useChecked((state) => state.agents);
}

function AgentList({ agents }: { agents: AgentEntry[] }) {
  return (
    <ul className="card list" aria-label="Agents">
      {agents.map(({ id, models, problem }) => (
        <li key={id}>
          <AgentMark agent={id} />
          <div className="grow">
            <span>
              {agentName(id)} {problem && <span className="badge warn">Not ready</span>}
            </span>
            <small>{problem ? <Words text={problem} /> : counted(models.length, "model")}</small>
            {problem && <AgentFix id={id} problem={problem} />}
          </div>
          {problem ? (
            <IconButton icon={RefreshCw} label="Check again" run={check} />
          ) : (
            <span className="badge good">Ready</span>
          )}
        </li>
      ))}
    </ul>
  );
}

export function AgentStatus() {
  const agents = useCheckedAgents();
  return agents ? (
    <AgentList agents={agents.filter(({ id }) => id === "claude" || id === "codex")} />
  ) : (
    <Spinner label="Checking the agents" />
  );
}

export function AgentProblems() {
  const troubled = useCheckedAgents()?.filter((agent) => agent.problem) ?? [];
  return troubled.length > 0 && <AgentList agents={troubled} />;
}
