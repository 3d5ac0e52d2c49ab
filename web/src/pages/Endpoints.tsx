import { KeyRound, Pencil, Plus, Trash2 } from "lucide-react";
import { type Editor, host } from "../host";
import { call } from "../hub/connection";
import { useLoaded } from "../hub/queries";
import { Button, IconButton } from "../parts/buttons";
import { Field, FormDialog } from "../parts/Dialog";
import { AgentMark } from "../parts/marks";
import type { EndpointEntry } from "../protocol";
import { showDialog } from "../state/view";

function EndpointForm({ endpoint, onChange }: { endpoint?: EndpointEntry; onChange(): void }) {
  async function save(field: (name: string) => string) {
    await call("tieline/endpoint/save", {
      name: field("name").trim(),
      baseUrl: field("url").trim(),
      models: field("models")
        .split(/[\s,]+/)
        .filter(Boolean),
      tools: field("tools") !== "",
      token: field("token") || (field("forget") ? "" : null),
    });
    if (endpoint && endpoint.baseUrl !== field("url").trim())
      await host.editor?.forgetToken(endpoint.name, endpoint.baseUrl);
    onChange();
  }
  return (
    <FormDialog title={endpoint ? "Edit endpoint" : "Add an endpoint"} action="Save" submit={save}>
      <Field label="Name">
        <input name="name" required readOnly={Boolean(endpoint)} defaultValue={endpoint?.name} placeholder="local" />
      </Field>
      <Field label="Base URL">
        <input name="url" type="url" required defaultValue={endpoint?.baseUrl} placeholder="http://127.0.0.1:8080/v1" />
      </Field>
      <Field label="Models" hint="Leave this empty to ask the server.">
        <input name="models" defaultValue={endpoint?.models.join(", ")} />
      </Field>
      {!host.editor && (
        <Field
          label="Token"
          hint="Kept in the keyring or a private file, sent only to this URL, and never shown again."
        >
          <input
            name="token"
            type="password"
            autoComplete="off"
            placeholder={endpoint?.hasToken ? "Saved. Type to replace it" : "Optional"}
          />
        </Field>
      )}
      {endpoint?.hasToken && (
        <label className="choice">
          <input type="checkbox" name="forget" /> Forget the saved token
        </label>
      )}
      <label className="choice">
        <input type="checkbox" name="tools" defaultChecked={endpoint?.tools} />
        <span>
          Let it use tools <small>Codex runs its commands and edits</small>
        </span>
      </label>
    </FormDialog>
  );
}

/** An editor keeps tokens itself, and asks for them outside the page. */
function EditorToken({ editor, endpoint: { name, baseUrl } }: { editor: Editor; endpoint: EndpointEntry }) {
  const { data: isSaved } = useLoaded(() => editor.hasToken(name, baseUrl), [name, baseUrl]);
  return (
    <>
      {isSaved && <span className="badge">Token in VS Code</span>}
      <IconButton icon={KeyRound} label={`Set the token of ${name}`} run={() => editor.askForToken(name, baseUrl)} />
    </>
  );
}

export function Endpoints({ endpoints, onChange }: { endpoints: EndpointEntry[]; onChange(): void }) {
  const edit = (endpoint?: EndpointEntry) => showDialog(<EndpointForm endpoint={endpoint} onChange={onChange} />);
  const remove = ({ name, baseUrl }: EndpointEntry) =>
    showDialog(
      <FormDialog
        title={`Remove ${name}?`}
        action="Remove"
        isDangerous
        submit={() =>
          call("tieline/endpoint/delete", { name })
            .then(() => host.editor?.forgetToken(name, baseUrl))
            .then(onChange)
        }
      >
        <p>Its saved token is forgotten. Its threads stay, and can go on with another model.</p>
      </FormDialog>,
    );
  return (
    <ul className="card list wraps">
      {endpoints.map((endpoint) => (
        <li key={endpoint.name}>
          <AgentMark agent={endpoint.name} />
          <div className="grow">
            {endpoint.name}
            <small className="clipped">{endpoint.baseUrl}</small>
          </div>
          {(endpoint.hasToken || endpoint.tokenEnv) && (
            <span className="badge">{endpoint.hasToken ? "Token saved" : `$${endpoint.tokenEnv}`}</span>
          )}
          {host.editor && <EditorToken editor={host.editor} endpoint={endpoint} />}
          <IconButton icon={Pencil} label={`Edit ${endpoint.name}`} run={() => edit(endpoint)} />
          <IconButton icon={Trash2} label={`Remove ${endpoint.name}`} run={() => remove(endpoint)} />
        </li>
      ))}
      <li>
        <small className="grow">The models of any server that speaks the Responses API can join the model menu.</small>
        <Button run={edit}>
          <Plus /> Add an endpoint
        </Button>
      </li>
    </ul>
  );
}
