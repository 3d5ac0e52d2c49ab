// A model's questions, and an MCP server's approvals and forms.

import { MessageCircleQuestionMark, Plug } from "lucide-react";
import { Field } from "../parts/Dialog";
import type { AskOf, FormField, UserQuestion } from "../protocol";
import { CodeBlock } from "../text/CodeBlock";
import { Link } from "../text/Link";
import { AskCard } from "./AskCard";

function Question({ id, question, options, isSecret }: UserQuestion) {
  return (
    <fieldset className="stack tight">
      <legend>{question}</legend>
      {options?.map(({ label, description }) => (
        <label key={label} className="choice">
          <input type="radio" name={id} value={label} />
          <span>
            {label} <small>{description}</small>
          </span>
        </label>
      ))}
      <input
        name={id}
        type={isSecret ? "password" : "text"}
        autoComplete="off"
        aria-label="Your own answer"
        placeholder={options?.length ? "Something else, or more to say" : "Your answer"}
      />
    </fieldset>
  );
}

export function Questions({ id, params: { questions } }: AskOf<"item/tool/requestUserInput">) {
  const collect = (form: FormData) => ({
    answers: Object.fromEntries(questions.map(({ id }) => [id, { answers: form.getAll(id).filter(Boolean) }])),
  });
  const replies = [
    { label: "Answer", key: "Y", result: collect },
    { label: "Skip", key: "N", result: { answers: {} } },
  ];
  return (
    <AskCard
      id={id}
      icon={MessageCircleQuestionMark}
      title={questions.length > 1 ? "A few questions" : "A question"}
      replies={replies}
    >
      {questions.map((question) => (
        <Question key={question.id} {...question} />
      ))}
    </AskCard>
  );
}

const INPUT_TYPES: Record<string, string> = {
  email: "email",
  uri: "url",
  date: "date",
  number: "number",
  integer: "number",
};

function FormInput({ name, field, required }: { name: string; field: FormField; required: boolean }) {
  const listing = field.items ?? field;
  const options =
    listing.oneOf ??
    listing.anyOf ??
    listing.enum?.map((value, index) => ({ const: value, title: listing.enumNames?.[index] ?? value }));
  const label = field.title ?? name;
  if (field.type === "boolean") {
    return (
      <label className="choice">
        <input type="checkbox" name={name} defaultChecked={field.default === true} />
        <span>
          {label} <small>{field.description}</small>
        </span>
      </label>
    );
  }
  const shared = { name, required, defaultValue: (field.default ?? undefined) as string | string[] | undefined };
  return (
    <Field label={label} hint={field.description}>
      {options ? (
        <select multiple={field.type === "array"} {...shared}>
          {field.type !== "array" && <option value="">Choose…</option>}
          {options.map((option) => (
            <option key={option.const} value={option.const}>
              {option.title}
            </option>
          ))}
        </select>
      ) : (
        <input
          type={INPUT_TYPES[field.format ?? field.type]}
          step={field.type === "number" ? "any" : undefined}
          min={field.minimum ?? undefined}
          max={field.maximum ?? undefined}
          {...shared}
        />
      )}
    </Field>
  );
}

function valueIn(form: FormData, name: string, { type }: FormField): unknown {
  if (type === "boolean") return form.has(name);
  if (type === "array") return form.getAll(name);
  const text = form.get(name) || undefined;
  return text && type !== "string" ? Number(text) : text;
}

export function Elicitation({ id, params }: AskOf<"mcpServer/elicitation/request">) {
  const { serverName, message, url, requestedSchema: schema, _meta: about } = params;
  const fields = Object.entries(schema?.properties ?? {});
  const accept = (form: FormData) => ({
    action: "accept",
    content: url ? null : Object.fromEntries(fields.map(([name, field]) => [name, valueIn(form, name, field)])),
  });
  const replies = [
    { label: url ? "Done" : fields.length > 0 ? "Submit" : "Allow", key: "Y", result: accept },
    { label: "Decline", key: "N", result: { action: "decline" } },
  ];
  return (
    <AskCard id={id} icon={Plug} title={`A request for ${serverName}`} replies={replies}>
      <p>{message}</p>
      {url && <Link href={url}>{url}</Link>}
      {about?.tool_params != null && <CodeBlock code={JSON.stringify(about.tool_params, null, 2)} language="json" />}
      {fields.map(([name, field]) => (
        <FormInput key={name} name={name} field={field} required={schema?.required?.includes(name) ?? false} />
      ))}
    </AskCard>
  );
}
