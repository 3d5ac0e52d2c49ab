import { useState } from "react";
import { host } from "../host";
import { call } from "../hub/connection";
import { useQuery } from "../hub/queries";
import { Button } from "../parts/buttons";
import { Field, FormDialog } from "../parts/Dialog";
import { Setting, Switch } from "../parts/Setting";
import type { VoiceSettings } from "../protocol";
import { showDialog } from "../state/view";
import { useHabits } from "./state";

const SPEECH_LEVELS = { "A quiet room": 0.005, Usual: 0.012, "A noisy room": 0.035 };

function VoiceForm({ voice, onChange }: { voice: VoiceSettings; onChange(): void }) {
  async function save(field: (name: string) => string) {
    const token = field("token") || (field("forget") ? "" : null);
    await call("tieline/voice/save", {
      baseUrl: field("url"),
      model: field("model"),
      language: field("language"),
      token,
    });
    onChange();
  }
  return (
    <FormDialog title="Transcription" action="Save" submit={save}>
      <Field label="Base URL" hint="A server with OpenAI's /audio/transcriptions. Leave this empty for Codex Realtime.">
        <input name="url" type="url" defaultValue={voice.baseUrl ?? ""} placeholder="https://api.openai.com/v1" />
      </Field>
      <Field label="Model">
        <input name="model" defaultValue={voice.model ?? ""} placeholder="whisper-1" />
      </Field>
      <Field label="Language">
        <input name="language" defaultValue={voice.language ?? ""} placeholder="Detected, or a code such as en" />
      </Field>
      <Field label="Token" hint="Sent only to this URL, and never shown again.">
        <input name="token" type="password" autoComplete="off" placeholder={voice.hasToken ? "Saved" : "Optional"} />
      </Field>
      {voice.hasToken && (
        <label className="choice">
          <input type="checkbox" name="forget" /> Remove the saved token
        </label>
      )}
    </FormDialog>
  );
}

export function WorkbenchSettings() {
  const { explainsTurns, dictates, listensOnFocus, speechLevel } = useHabits();
  const [version, setVersion] = useState(0);
  const { data: voice } = useQuery("tieline/voice/read", {}, version);
  return (
    <section>
      <h2>Explanations and voice</h2>
      <div className="card list">
        <Setting label="Explain commands after each turn" hint="Spends tokens on every turn that you watch">
          <Switch isOn={explainsTurns} set={(explainsTurns) => useHabits.setState({ explainsTurns })} />
        </Setting>
        {host.editor ? (
          <div>
            <span className="grow">
              Voice input{" "}
              <small>
                VS Code gives no webview the microphone. To dictate, open this thread in <code>tieline ui</code>.
              </small>
            </span>
          </div>
        ) : (
          <Setting label="Voice input" hint="Adds a microphone to the composer. Only speech leaves this page">
            <Switch isOn={dictates} set={(dictates) => useHabits.setState({ dictates })} />
          </Setting>
        )}
        {dictates && voice && (
          <>
            <div>
              <span className="grow">
                Speech goes to <small>{voice.baseUrl ?? "Codex Realtime, on your Codex account"}</small>
              </span>
              <Button run={() => showDialog(<VoiceForm voice={voice} onChange={() => setVersion(version + 1)} />)}>
                Change
              </Button>
            </div>
            <Setting label="Listen whenever you click in the composer">
              <Switch isOn={listensOnFocus} set={(listensOnFocus) => useHabits.setState({ listensOnFocus })} />
            </Setting>
            <Setting label="Background noise" hint="Raise this if noise is taken for speech">
              <select
                value={speechLevel}
                onChange={({ target }) => useHabits.setState({ speechLevel: Number(target.value) })}
              >
                {Object.entries(SPEECH_LEVELS).map(([name, level]) => (
                  <option key={name} value={level}>
                    {name}
                  </option>
                ))}
              </select>
            </Setting>
          </>
        )}
      </div>
    </section>
  );
}
