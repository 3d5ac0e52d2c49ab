import { useState } from "react";
import { shortcut } from "../actions/commands";
import { ANSWER_MODIFIER } from "../asks/AskCard";
import { host } from "../host";
import { call } from "../hub/connection";
import { Failure } from "../hub/failure";
import { useQuery } from "../hub/queries";
import { Problem } from "../parts/marks";
import { Setting, Switch } from "../parts/Setting";
import { Page } from "../parts/TopBar";
import type { Preferences as HubPreferences } from "../protocol";
import { agentName, findModel, loadAgents, useAgents } from "../state/agents";
import { attempt, type Preferences, usePreferences } from "../state/view";
import { forgetPickedModel } from "../thread/NewThread";
import { WorkbenchSettings } from "../workbench/WorkbenchSettings";
import { AgentStatus } from "./AgentStatus";
import { Endpoints } from "./Endpoints";

const SHORTCUTS = {
  "Command palette": shortcut("k"),
  "New thread": shortcut("O"),
  "Find in thread": shortcut("f"),
  "Show changes": shortcut("G"),
  ...(!host.editor && { Terminal: shortcut("`"), Files: shortcut("E"), "Open a file": shortcut("p") }),
  "Side bar": shortcut("b"),
  "Steer the running turn": shortcut("Enter"),
  "Stop the running turn": "Esc",
  "Allow, or decline": `${ANSWER_MODIFIER}Y / ${ANSWER_MODIFIER}N`,
};

function ModelSelect({
  value,
  none,
  set,
}: {
  value?: string | null;
  none: string;
  set(model: string | null): unknown;
}) {
  const agents = useAgents((state) => state.agents);
  return (
    <select value={value ?? ""} onChange={({ target }) => attempt(() => set(target.value || null))}>
      <option value="">{none}</option>
      {value && !findModel(agents, value) && <option>{value}</option>}
      {agents.map(({ id, models }) => (
        <optgroup key={id} label={agentName(id)}>
          {models.map(({ model, displayName }) => (
            <option key={model} value={model}>
              {displayName}
            </option>
          ))}
        </optgroup>
      ))}
    </select>
  );
}

async function setNotifies(notifies: boolean) {
  if (notifies && !(await host.allowNotifications())) {
    throw new Failure("refused", "The browser blocks notifications from this page. Allow them in its site settings.");
  }
  usePreferences.setState({ notifies });
}

export function Settings() {
  const { theme, notifies, reopensThread } = usePreferences();
  const [version, setVersion] = useState(0);
  const { data, failure } = useQuery("tieline/settings/read", {}, version);
  function reload() {
    setVersion((count) => count + 1);
    attempt(loadAgents);
  }
  const save = (change: Partial<HubPreferences>) =>
    call("tieline/settings/write", { ...data?.preferences, ...change }).then(reload);
  return (
    <Page title="Settings">
      {failure && <Problem failure={failure} />}
      <section>
        <h2>This page</h2>
        <div className="card list">
          {!host.editor && (
            <>
              <Setting label="Theme">
                <select
                  value={theme}
                  onChange={({ target }) => usePreferences.setState({ theme: target.value as Preferences["theme"] })}
                >
                  <option value="system">As the system</option>
                  <option value="light">Light</option>
                  <option value="dark">Dark</option>
                </select>
              </Setting>
              <Setting label="Reopen the last thread" hint="Otherwise the page starts on a new one">
                <Switch isOn={reopensThread} set={(isOn) => usePreferences.setState({ reopensThread: isOn })} />
              </Setting>
            </>
          )}
          <Setting label="Desktop notifications" hint="When a thread that you are not looking at finishes or needs you">
            <Switch isOn={notifies} set={setNotifies} />
          </Setting>
        </div>
      </section>
      <section>
        <h2>Agents</h2>
        <AgentStatus />
      </section>
      {data && (
        <>
          <section>
            <h2>Models</h2>
            <div className="card list">
              <Setting label="Default model" hint="For new threads, in every client">
                <ModelSelect
                  value={data.preferences.model}
                  none="Automatic"
                  set={(model) => save({ model }).then(forgetPickedModel)}
                />
              </Setting>
              <Setting label="Fallback model" hint="Where a turn carries on when it hits a usage limit">
                <ModelSelect
                  value={data.preferences.fallbackModel}
                  none="None"
                  set={(fallbackModel) => save({ fallbackModel })}
                />
              </Setting>
              <Setting label="Keep each thread with one agent" hint="Refuse to send its history to another vendor">
                <Switch isOn={data.preferences.keepAgent} set={(keepAgent) => save({ keepAgent })} />
              </Setting>
            </div>
            <small>
              These and the endpoints are saved in <code>{data.path}</code>, which has more.
            </small>
          </section>
          <section>
            <h2>Endpoints</h2>
            <Endpoints endpoints={data.endpoints} onChange={reload} />
          </section>
        </>
      )}
      <WorkbenchSettings />
      <section>
        <h2>Shortcuts</h2>
        <ul className="card list dense">
          {Object.entries(SHORTCUTS).map(([action, keys]) => (
            <li key={action}>
              <span className="grow">{action}</span> <kbd>{keys}</kbd>
            </li>
          ))}
        </ul>
      </section>
    </Page>
  );
}
