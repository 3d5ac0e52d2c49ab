// The commands that the user lists in `tieline.tools`, as tools for agents.

import { messageOf } from "./refusal";

interface Entry {
  name: string;
  description: string;
  command?: string;
  inputSchema?: object;
  /** Makes it a namespace. */
  tools?: Entry[];
}

export interface ToolCall {
  tool: string;
  namespace?: string | null;
  arguments: unknown;
  callId: string;
  threadId: string;
  turnId: string;
}

function faultOf(entry: Partial<Entry> | null, earlier: Entry[], mayNest: boolean): string | undefined {
  if (typeof entry?.name !== "string" || !/^[\w-]{1,64}$/.test(entry.name)) {
    return "needs a `name` of up to 64 letters, digits, `_` or `-`";
  }
  if (earlier.some(({ name }) => name === entry.name)) return "has the name of an earlier one";
  if (typeof entry.description !== "string") return "needs a `description`";
  if (entry.tools) return mayNest && Array.isArray(entry.tools) ? undefined : "cannot have these `tools`";
  if (typeof entry.command !== "string") return "needs a `command`";
  if (entry.inputSchema && (entry.inputSchema as { type?: unknown }).type !== "object") {
    return 'needs an `inputSchema` whose `type` is "object"';
  }
}

/** The entries that are valid. Each of the others is reported. */
export function validEntries(setting: unknown, report: (fault: string) => void, mayNest = true): Entry[] {
  const entries: Entry[] = [];
  for (const entry of Array.isArray(setting) ? setting : []) {
    const fault = faultOf(entry, entries, mayNest);
    const tools = !fault && entry.tools ? validEntries(entry.tools, report, false) : undefined;
    if (fault)
      report(`The entry ${JSON.stringify(entry?.name ?? entry)} of \`tieline.tools\` ${fault}, and is left out.`);
    else if (tools?.length !== 0) entries.push({ ...entry, tools });
  }
  return entries;
}

/** As `thread/start` takes them. The model is not told the commands. */
export function specsOf(entries: Entry[]): object[] {
  return entries.map(({ name, description, tools, inputSchema = { type: "object", properties: {} } }) =>
    tools
      ? { type: "namespace", name, description, tools: specsOf(tools) }
      : { type: "function", name, description, inputSchema },
  );
}

/** The answer to `item/tool/call`. */
export async function answerCall(
  entries: Entry[],
  { tool, namespace, callId, threadId, turnId, ...call }: ToolCall,
  execute: (command: string, ...args: unknown[]) => PromiseLike<unknown>,
) {
  const answer = (success: boolean, text: string) => ({ success, contentItems: [{ type: "inputText", text }] });
  const listed = namespace ? entries.find(({ name }) => name === namespace)?.tools : entries;
  const command = listed?.find(({ name, tools }) => name === tool && !tools)?.command;
  if (!command) return answer(false, `The user's VS Code settings list no tool \`${tool}\`.`);
  try {
    const metadata = { tool, namespace: namespace ?? undefined, callId, threadId, turnId };
    const result = await execute(command, call.arguments, metadata);
    return answer(true, typeof result === "string" ? result : (JSON.stringify(result) ?? "Done."));
  } catch (error) {
    return answer(false, messageOf(error));
  }
}
