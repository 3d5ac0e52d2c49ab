// What the composer's menus show, and how it is put to the hub.

import type { Approval, Mode, Sandbox, Settings, SettingsChange } from "../protocol";

export const ACCESS = {
  readOnly: {
    label: "Read only",
    hint: "Asks before it changes anything",
    change: { permissions: ":read-only", approvalPolicy: "on-request" },
  },
  askFirst: {
    label: "Ask first",
    hint: "Asks before each edit, and each command that is not known to be harmless",
    change: { permissions: ":workspace", approvalPolicy: "untrusted" },
  },
  workspace: {
    label: "Workspace",
    hint: "Works freely in this folder, and asks to go beyond it",
    change: { permissions: ":workspace", approvalPolicy: "on-request" },
  },
  full: {
    label: "Full access",
    hint: "No sandbox and no questions",
    change: { permissions: ":danger-full-access", approvalPolicy: "never" },
  },
} satisfies Record<string, { label: string; hint: string; change: SettingsChange }>;

export type Access = keyof typeof ACCESS;

export interface Choices {
  model: string;
  effort: string | null;
  /** Absent while it is for the agent to decide. */
  access?: Access;
  mode: Mode;
}

export function accessOf(sandbox: Sandbox, approval: Approval): Access {
  if (sandbox.type === "readOnly") return "readOnly";
  if (sandbox.type !== "workspaceWrite") return "full";
  return approval === "untrusted" ? "askFirst" : "workspace";
}

export function choicesOf(settings: Settings): Choices {
  const { model, effort = null, sandboxPolicy, approvalPolicy, collaborationMode } = settings;
  return { model, effort, access: accessOf(sandboxPolicy, approvalPolicy), mode: collaborationMode.mode };
}

/** Names the permissions only when they were picked, so that a policy from the user's own settings stays whole. */
export function asChange(current: Choices, picked: Partial<Choices>): SettingsChange {
  const { model, effort, mode } = { ...current, ...picked };
  const collaborationMode = { mode, settings: { model, reasoning_effort: effort, developer_instructions: null } };
  return { model, effort, collaborationMode, ...(picked.access && ACCESS[picked.access].change) };
}
