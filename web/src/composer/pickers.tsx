// The menus under the text box.

import { ChevronDown, ClipboardList, Eye, Hand, Shield, ShieldAlert } from "lucide-react";
import { Button } from "../parts/buttons";
import { type Choice, Menu, type MenuEntry } from "../parts/Menu";
import { AgentMark } from "../parts/marks";
import type { Model } from "../protocol";
import { agentName, findModel, lacksOf, useAgents } from "../state/agents";
import { ACCESS, type Access, type Choices } from "../state/choices";
import { capitalized } from "../text/format";

export interface Choosing {
  choices: Choices;
  choose(picked: Partial<Choices>): unknown;
}

const ACCESS_ICONS = { readOnly: Eye, askFirst: Hand, workspace: Shield, full: ShieldAlert };
const effortName = (effort: string) => (effort === "xhigh" ? "Extra high" : capitalized(effort));

export function modelChoice(model: Model, { choices, choose }: Choosing): Choice {
  const keepsEffort = model.supportedReasoningEfforts.some((option) => option.reasoningEffort === choices.effort);
  return {
    label: model.displayName,
    hint: model.description,
    isCompact: true,
    isChecked: model.model === choices.model,
    run: () => choose({ model: model.model, effort: keepsEffort ? choices.effort : null }),
  };
}

export function Pickers(choosing: Choosing & { agent?: string }) {
  const { choices, choose } = choosing;
  const agents = useAgents((state) => state.agents);
  const current = findModel(agents, choices.model);
  const name = current?.model.displayName ?? choices.model;
  const efforts = current?.model.supportedReasoningEfforts ?? [];
  const effort = choices.effort ?? current?.model.defaultReasoningEffort ?? "";
  const [AccessIcon, accessName] = choices.access
    ? [ACCESS_ICONS[choices.access], ACCESS[choices.access].label]
    : [Shield, "Codex's default"];
  const canConfine = !lacksOf(current?.agent).includes("sandbox");

  const models = () =>
    agents
      .filter((agent) => agent.models.length > 0)
      .flatMap(({ id, models }): MenuEntry[] => [
        {
          heading: (
            <>
              <AgentMark agent={id} /> {agentName(id)}
            </>
          ),
        },
        ...models.map((model) => modelChoice(model, choosing)),
      ]);
  const levels = () =>
    efforts.map(({ reasoningEffort }) => ({
      label: effortName(reasoningEffort),
      isChecked: reasoningEffort === effort,
      run: () => choose({ effort: reasoningEffort }),
    }));
  const permissions = () =>
    (canConfine ? (Object.keys(ACCESS) as Access[]) : (["full"] as const)).map((access) => ({
      ...ACCESS[access],
      icon: ACCESS_ICONS[access],
      isChecked: access === choices.access,
      run: () => choose({ access }),
    }));

  return (
    <>
      <Menu label={`Model: ${name}`} className="picker model" entries={models}>
        <AgentMark agent={current?.agent ?? choosing.agent} /> <span className="clipped">{name}</span> <ChevronDown />
      </Menu>
      {efforts.length > 0 && (
        <Menu label={`Effort: ${effortName(effort)}`} className="picker" entries={levels}>
          {effortName(effort)}
        </Menu>
      )}
      <Menu
        label={`Permissions: ${accessName}`}
        className={`picker ${choices.access === "full" ? "warn" : ""}`}
        entries={permissions}
      >
        <AccessIcon /> <span className="roomy">{accessName}</span>
      </Menu>
      {(canConfine || choices.mode === "plan") && (
        <Button
          className="picker"
          aria-label="Plan mode"
          title="Plan first, and change nothing"
          aria-pressed={choices.mode === "plan"}
          run={() => choose({ mode: choices.mode === "plan" ? "default" : "plan" })}
        >
          <ClipboardList /> <span className="roomy">Plan</span>
        </Button>
      )}
    </>
  );
}
