// A thread exists only from its first message. Until then it is this page's draft.

import { ChevronDown } from "lucide-react";
import { useState } from "react";
import { create } from "zustand";
import { send } from "../actions/send";
import { Composer } from "../composer/Composer";
import { host } from "../host";
import { call, useWorkspace } from "../hub/connection";
import icon from "../icon.svg";
import { AgentProblems } from "../pages/AgentStatus";
import { Menu } from "../parts/Menu";
import { Spinner } from "../parts/marks";
import { TopBar } from "../parts/TopBar";
import type { UserInput } from "../protocol";
import { findModel, useAgents } from "../state/agents";
import { asChange, type Choices, choicesOf } from "../state/choices";
import { update } from "../state/conversations";
import { asDraft, clearDraft, draftOf, NEW_THREAD, setDraft } from "../state/drafts";
import { go, useView } from "../state/view";
import { Tools } from "../workbench/Tools";

/** The model is remembered. Wider permissions and plan mode are chosen for one thread at a time. */
const usePicked = create<Partial<Choices>>(() => host.recall("model") ?? {});
usePicked.subscribe(({ model, effort }) => host.remember("model", model ? { model, effort } : undefined));

export const forgetPickedModel = () => usePicked.setState({ model: undefined, effort: undefined });

function useChoices(): Choices | undefined {
  const [{ agents, defaults, defaultAgent }, { model, effort, ...others }] = [useAgents(), usePicked()];
  if (!defaults) return undefined;
  const usual = choicesOf(defaults);
  const models = agents.flatMap((agent) => agent.models);
  usual.model ||= (models.find((candidate) => candidate.isDefault) ?? models[0])?.model ?? "";
  const choices = { ...usual, ...(model && findModel(agents, model) && { model, effort: effort ?? null }) };
  // Codex also goes by whether it trusts the folder, and says so only once the thread exists.
  if ((findModel(agents, choices.model)?.agent ?? defaultAgent) === "codex") choices.access = undefined;
  return { ...choices, ...others };
}

export function NewThread() {
  const { roots, activeRoot } = useWorkspace();
  const [pickedRoot, setRoot] = useState<string>();
  const root = roots.find(({ path }) => path === (pickedRoot ?? activeRoot)) ?? roots[0];
  const [starting, setStarting] = useState<{ input: UserInput[]; threadId: Promise<string> }>();
  const choices = useChoices();

  /** Starting an agent takes a moment, in which a second message belongs to the same thread. */
  async function submit(input: UserInput[]) {
    if (starting) return send(await starting.threadId, input);
    const threadId = start(input);
    setStarting({ input, threadId });
    await threadId.finally(() => setStarting(undefined));
  }

  async function start(input: UserInput[]): Promise<string> {
    const { collaborationMode, effort, ...settings } = choices
      ? asChange(choices, usePicked.getState().access ? { access: choices.access } : {})
      : {};
    const { thread } = await call("thread/start", { cwd: root.path, ...settings });
    update(thread.id, () => ({ thread }));
    await send(thread.id, input, { collaborationMode, effort });
    host.editor?.adopt([thread.id]);
    usePicked.setState(({ model, effort }) => ({ model, effort }), true);
    setDraft(thread.id, draftOf(NEW_THREAD));
    clearDraft(NEW_THREAD);
    if (useView.getState().route[0] === "new") go("thread", thread.id);
    return thread.id;
  }

  function choose(picked: Partial<Choices>) {
    usePicked.setState("effort" in picked ? { model: choices?.model, ...picked } : picked);
  }
  const folders = () =>
    roots.map((other) => ({
      label: other.name,
      hint: other.path,
      isChecked: other.path === root.path,
      run: () => setRoot(other.path),
    }));

  return (
    <>
      <TopBar title="New thread">
        <Tools cwd={root.path} model={choices?.model} />
      </TopBar>
      <div className="welcome column">
        <img src={icon} alt="" />
        <h2>
          What shall we do in{" "}
          {roots.length === 1 ? (
            root.name
          ) : (
            <Menu label={`Folder: ${root.name}`} className="root-picker" entries={folders}>
              {root.name} <ChevronDown />
            </Menu>
          )}
          ?<small>{root.path}</small>
        </h2>
        <Composer
          draftKey={NEW_THREAD}
          agent={useAgents((state) => state.defaultAgent)}
          cwd={root.path}
          choosing={choices?.model ? { choices, choose } : undefined}
          send={submit}
        />
        {starting ? (
          <p className="step">
            <Spinner label="Starting" /> <span className="clipped">{asDraft(starting.input).text}</span>
          </p>
        ) : (
          <AgentProblems />
        )}
      </div>
    </>
  );
}
