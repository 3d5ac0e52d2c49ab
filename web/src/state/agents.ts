// The agents and their models.

import { create } from "zustand";
import { call, useConnection } from "../hub/connection";
import type { AgentEntry, Model, Settings } from "../protocol";
import { attempt } from "./view";

export const useAgents = create<{ agents: AgentEntry[]; defaults?: Settings; defaultAgent?: string }>(() => ({
  agents: [],
}));

export async function loadAgents() {
  useAgents.setState(await call("tieline/agent/list", {}));
}
useConnection.subscribe(({ epoch }, earlier) => epoch !== earlier.epoch && attempt(loadAgents));

const NAMES: Record<string, string> = { claude: "Claude Code", codex: "Codex" };
export const agentName = (id: string) => NAMES[id] ?? id;
export const otherVendor = (id: string) => (id === "codex" ? "claude" : "codex");

export function findModel(agents: AgentEntry[], id: string): { agent: string; model: Model } | undefined {
  for (const { id: agent, models } of agents) {
    const model = models.find((candidate) => candidate.model === id);
    if (model) return { agent, model };
  }
}

export const useModelName = (id: string) => useAgents(({ agents }) => findModel(agents, id)?.model.displayName ?? id);
export const useHasAgent = (id: string) =>
  useAgents(({ agents }) => agents.some((agent) => agent.id === id && !agent.problem));

/** What the agent cannot do, and so is not offered. */
export const lacksOf = (id?: string) => useAgents.getState().agents.find((agent) => agent.id === id)?.lacks ?? [];
