import { NotebookText, Pencil, Trash2 } from "lucide-react";
import { create } from "zustand";
import { call } from "../hub/connection";
import { useQuery } from "../hub/queries";
import { Button, IconButton } from "../parts/buttons";
import { Dialog, Field, FormDialog } from "../parts/Dialog";
import { Empty, Problem } from "../parts/marks";
import type { Template, TemplateChangeParams } from "../protocol";
import { addToOpenDraft } from "../state/drafts";
import { closeDialog, showDialog } from "../state/view";

const useVersion = create(() => 0);

export const useTemplates = (isWanted = true) => useQuery("tieline/template/list", isWanted ? {} : null, useVersion());

async function change(params: TemplateChangeParams) {
  await call("tieline/template/change", params);
  useVersion.setState((version) => version + 1, true);
}

export function editTemplate({ name, text }: Partial<Template>) {
  const save = (field: (name: string) => string) =>
    change({ remove: name, add: { name: field("name").trim(), text: field("text") } });
  showDialog(
    <FormDialog title={name ? "Edit template" : "New template"} action="Save" submit={save} onDone={showTemplates}>
      <Field label="Name">
        <input name="name" required defaultValue={name} />
      </Field>
      <Field label="Prompt">
        <textarea name="text" rows={6} required defaultValue={text} />
      </Field>
    </FormDialog>,
  );
}

function insert(text: string) {
  closeDialog();
  addToOpenDraft(text);
}

function Templates() {
  const { data, failure } = useTemplates();
  return (
    <Dialog title="Templates">
      {failure && <Problem failure={failure} />}
      {data?.length === 0 && (
        <Empty icon={NotebookText} title="No templates yet">
          Keep a prompt that you often use, and type / to find it in any workspace.
        </Empty>
      )}
      <ul className="templates">
        {data?.map((template) => (
          <li key={template.name}>
            <Button className="option" run={() => insert(template.text)}>
              <span>
                {template.name} <small className="clipped">{template.text}</small>
              </span>
            </Button>
            <IconButton icon={Pencil} label={`Edit ${template.name}`} run={() => editTemplate(template)} />
            <IconButton icon={Trash2} label={`Delete ${template.name}`} run={() => change({ remove: template.name })} />
          </li>
        ))}
      </ul>
      <footer>
        <Button run={() => editTemplate({})}>New template</Button>
      </footer>
    </Dialog>
  );
}

export const showTemplates = () => showDialog(<Templates />);
