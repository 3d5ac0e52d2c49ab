// What the workflows share. `tieline setup` puts it in place of their import line.

const FOOTERS =
  /\n\[codex-check: (\w+)\]\s*\n\[codex-session: ([\w-]+)\]\s*\n\[codex-usage: input=(\d+) cached=(\d+) output=(\d+) reasoning=(\d+)\]$/;

// Claude Code puts this above a message that looks like instructions, and breaks up its tags with backslashes.
const WARNING = /^\[harness: .*\]\s+/;

const failed = [];
const spend = { jobs: 0, input: 0, cached: 0, output: 0, reasoning: 0 };

/** Reads a worker's message: an `error`, or an answer as `text` or in a `file`. */
export function parseCodex(message) {
  const given = String(message ?? "").trim();
  const warning = given.match(WARNING)?.[0] ?? "";
  const whole = given.slice(warning.length);
  const footers = whole.match(FOOTERS);
  const [input, cached, output, reasoning] = footers?.slice(3).map(Number) ?? [];
  const proof = footers ? { session: footers[2], usage: { jobs: 1, input, cached, output, reasoning } } : {};
  if (whole.startsWith("CODEX_ERROR")) return { ...proof, error: whole.split("\n")[0] };
  if (!footers) return { error: "the worker gave no proof that Codex ran" };
  const body = whole.slice(0, footers.index);
  if (checksum(body + proof.session) !== parseInt(footers[1], 16)) {
    return { ...proof, error: "the worker's message is not what Codex answered" };
  }

  const lines = body.split("\n");
  const notes = lines.flatMap((line) => line.match(/^\[codex-note: (.*)\]\s*$/)?.[1] ?? []);
  const text = lines
    .filter((line) => !line.startsWith("[codex-note: "))
    .join("\n")
    .trim();
  const file = text.match(/^\[codex-final-file: (.+) bytes=\d+\]$/)?.[1];
  return file ? { ...proof, notes, file } : { ...proof, notes, text: warning + text };
}

/** As the runner makes it: FNV-1a over all but white space and backslashes. */
function checksum(text) {
  let sum = 0x811c9dc5;
  for (const character of text.replace(/[\s\x85\\]/g, "")) sum = Math.imul(sum ^ character.codePointAt(0), 0x01000193);
  return sum >>> 0;
}

/** Runs a worker, and once more if it fails. The result is `null` if both do, and the failure is reported. */
export async function leg(label, directives, task) {
  const header = Object.entries(directives).filter(([, value]) => value !== undefined);
  const prompt = `${header.map(([name, value]) => `${name}: ${onOneLine(name, value)}\n`).join("")}\n${task}`;
  let result;
  for (const attempt of [label, `${label} (retry)`]) {
    const message = agent(prompt, { agentType: "tieline:codex-worker", label: attempt });
    result = await message.then(parseCodex, (error) => ({ error: String(error?.message ?? error) }));
    for (const [kind, count] of Object.entries(result.usage ?? {})) spend[kind] += count;
    if (result.text && (directives.SCHEMA || directives.REVIEW)) Object.assign(result, withData(result.text));
    if (!result.error) return result;
    log(`${attempt}: ${result.error}`);
    // That job goes on once it has its answer, and a second would do the same work beside it.
    if (result.error.startsWith("CODEX_ERROR: the job is waiting")) break;
  }
  failed.push({ leg: label, error: result.error, session: result.session });
  return null;
}

function withData(text) {
  try {
    // A backslash of Claude Code's is no escape, and stays as text.
    const json = text.replace(/(\\["\\/bfnrt]|\\u[\da-fA-F]{4})|\\/g, (_, valid) => valid ?? "\\\\");
    return { data: JSON.parse(json.slice(json.indexOf("{"), json.lastIndexOf("}") + 1)) };
  } catch {
    return { error: "the answer is not JSON" };
  }
}

function onOneLine(name, value) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  if (/[\r\n]/.test(text)) throw new Error(`${name} must be one line`);
  return text;
}

/** An answer as part of another worker's prompt. A script cannot read a file, but a worker can. */
export function cite(result) {
  return result.file ? `(Read it in ${result.file}.)` : result.text;
}

/** An answer as part of the workflow's result. */
export function answerOf(result) {
  return result && { session: result.session, ...(result.file ? { file: result.file } : { text: result.text }) };
}

/** The schema of an object that has exactly these properties. */
export function shape(properties) {
  return { type: "object", properties, required: Object.keys(properties), additionalProperties: false };
}

export function requireText(name, value) {
  if (typeof value !== "string" || !value.trim()) throw new Error(`args.${name} must be text`);
}

export function requireList(name, value) {
  if (!Array.isArray(value) || !value.length) throw new Error(`args.${name} must be a list of one or more texts`);
  for (const each of value) requireText(`${name}[]`, each);
}

/** Runs a workflow, and adds its failed legs and what Codex spent to the result. */
export async function conduct(workflow, args) {
  if (typeof args !== "object" && args !== undefined) throw new Error("args must be an object, not a string");
  const result = await workflow(args ?? {});
  return { complete: failed.length === 0, ...result, failed, spend };
}
