// Starting the project. A command runs only once the user has seen it.

import { Sparkles } from "lucide-react";
import type { KeyboardEvent } from "react";
import { host } from "../host";
import { call } from "../hub/connection";
import { useQuery } from "../hub/queries";
import { Field, FormDialog } from "../parts/Dialog";
import { Problem, Spinner } from "../parts/marks";
import { isComposing } from "../parts/Options";
import type { RunCommands, RunPlan } from "../protocol";
import { openThreadOf, showDialog, useView } from "../state/view";
import { baseName, revealed } from "../text/format";
import { showTerminal, useBench } from "../workbench/state";

const keyOf = (commands?: RunCommands) => JSON.stringify([commands?.run, commands?.stop || null]);

async function start(cwd: string, commands: RunCommands) {
  showTerminal((await call("tieline/run/start", { cwd, commands })).id);
  host.remember(`run.${cwd}`, keyOf(commands));
}

function submitOnEnter(event: KeyboardEvent<HTMLTextAreaElement>) {
  if (event.key !== "Enter" || isComposing(event)) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

function RunForm({ cwd, found, runs }: { cwd: string; found?: RunPlan | null; runs: boolean }) {
  const asks = runs && !found;
  const { data: suggested, failure } = useQuery(
    "tieline/run/suggest",
    asks ? { cwd, thread: openThreadOf(useView.getState()), model: useBench.getState().model } : null,
  );
  const plan = found ?? suggested;
  async function submit(field: (name: string) => string) {
    const commands = { run: field("run").trim(), stop: field("stop").trim() || null };
    if (keyOf(commands) !== keyOf(found?.commands))
      await call("tieline/run/save", { cwd, commands: commands.run ? commands : null });
    if (runs) await start(cwd, commands);
  }
  // The whole of a long command shows, and one that was typed meanwhile is not replaced.
  const box = (name: "run" | "stop") => ({
    name,
    className: "command-box",
    rows: 1,
    spellCheck: false,
    defaultValue: revealed(plan?.commands[name] ?? ""),
    onKeyDown: submitOnEnter,
  });
  return (
    <FormDialog title={`Run ${baseName(cwd)}`} action={runs ? "Run" : "Save"} submit={submit}>
      {asks && !suggested && !failure && (
        <p className="step">
          <Spinner label="Asking" /> Nothing known starts this project, so a model is being asked.
        </p>
      )}
      {failure && <Problem failure={failure} />}
      {suggested && (
        <p className="note">
          <Sparkles /> <span>A model suggests this, so read it first. {suggested.source}</span>
        </p>
      )}
      <Field
        label="Command"
        hint={`${found ? `From ${found.source}. ` : ""}${runs ? "It runs outside any sandbox." : "Leave this empty to detect it again."}`}
      >
        <textarea required={runs} {...box("run")} />
      </Field>
      <Field label="Stop command" hint="Without one, Stop interrupts it.">
        <textarea {...box("stop")} />
      </Field>
    </FormDialog>
  );
}

export async function run(cwd: string) {
  const { plan } = await call("tieline/run/detect", { cwd });
  if (plan && host.recall(`run.${cwd}`) === keyOf(plan.commands)) await start(cwd, plan.commands);
  else showDialog(<RunForm cwd={cwd} found={plan} runs />);
}

export async function edit(cwd: string) {
  const { plan } = await call("tieline/run/detect", { cwd });
  showDialog(<RunForm cwd={cwd} found={plan} runs={false} />);
}
