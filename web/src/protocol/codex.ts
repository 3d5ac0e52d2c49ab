// The methods and notifications that the hub serves in Codex's own terms, as far as the page uses them.

import type * as wire from "../../protocol.generated";
import type { Item } from "./items";

type Of<T = unknown> = { threadId: string } & T;
type InTurn<T = unknown> = Of<{ turnId: string } & T>;
type Message = { input: wire.UserInput[]; clientUserMessageId: string };
type Entry = Of<{ queuedSubmissionId: string }>;

export const PINNED_SECTION = "01984de2-8f74-7c91-a3b2-5c5e937cf318";

export type ListedThread = wire.Thread & { section?: { id: string } | null };
export type Queued = Omit<wire.QueuedSubmission, "input"> & { input: wire.UserInput[] };
export type Skill = { name: string; description: string; path: string; enabled: boolean };

export interface Opened {
  thread: wire.Thread;
  model: string;
  reasoningEffort: string | null;
  approvalPolicy: wire.Approval;
  sandbox: wire.Sandbox;
  collaborationMode?: wire.CollaborationMode;
  initialTurnsPage?: wire.Page<wire.Turn>;
  /** On resuming: the notices since the last turn, and why the thread cannot be written to. */
  tieline?: { notices: wire.Notice[]; readOnly: string | null };
}

export interface CodexMethods {
  "thread/start": [wire.SettingsChange, Opened];
  "thread/resume": [Of<{ excludeTurns: true; initialTurnsPage: wire.TurnsListParams }>, Opened];
  "thread/fork": [Of<{ excludeTurns: true; lastTurnId: string; beforeTurnId: string }>, Opened];
  "thread/loaded/list": [{ limit: number }, { data: string[] }];
  "thread/unsubscribe": [Of, unknown];
  "thread/archive": [Of, unknown];
  "thread/unarchive": [Of, unknown];
  "thread/delete": [Of, unknown];
  "thread/name/set": [Of<{ name: string }>, unknown];
  "thread/section/move": [Of<{ sectionId: string | null }>, unknown];
  "thread/readState/update": [Of<{ expectedRevision: string; operation: { type: "read" } }>, unknown];
  "thread/settings/update": [Of<wire.SettingsChange>, unknown];
  "thread/compact/start": [Of, unknown];
  "thread/goal/get": [Of, { goal: wire.Goal | null }];
  "thread/goal/set": [Of<{ objective: string; status: wire.GoalStatus }>, unknown];
  "thread/goal/clear": [Of, unknown];
  "thread/queue/list": [Of<{ limit: number }>, { data: Queued[] }];
  "thread/queue/update": [Entry & { input: wire.UserInput[] }, unknown];
  "thread/queue/delete": [Entry, unknown];
  "thread/queue/start": [Entry, unknown];
  "thread/queue/reorder": [Of<{ queuedSubmissionIds: string[] }>, unknown];
  "turn/start": [Of<Message & wire.SettingsChange>, { turn: wire.Turn }];
  "turn/steer": [Of<Message & { expectedTurnId: string }>, unknown];
  "turn/interrupt": [InTurn, unknown];
  "skills/list": [{ cwds: string[] }, { data: { skills: Skill[] }[] }];
  fuzzyFileSearch: [
    { query: string; roots: string[] },
    { files: { path: string; root: string; file_name: string; match_type: "file" | "directory" }[] },
  ];
}

type Delta = InTurn<{ itemId: string; delta: string; summaryIndex?: number; contentIndex?: number }>;

interface Notifications {
  "thread/started": { thread: wire.Thread };
  "thread/status/changed": Of<{ status: wire.ThreadStatus }>;
  "thread/name/updated": Of<{ threadName: string }>;
  "thread/readState/changed": Of<{ readState: wire.ReadState }>;
  "thread/section/changed": Of<{ sectionId: string | null }>;
  "thread/settings/updated": Of<{ threadSettings: wire.Settings }>;
  "thread/tokenUsage/updated": InTurn<{ tokenUsage: wire.TokenUsage }>;
  "thread/goal/updated": Of<{ goal: wire.Goal }>;
  "thread/goal/cleared": Of;
  "thread/queue/changed": Of;
  "thread/archived": Of;
  "thread/unarchived": Of;
  "thread/deleted": Of;
  "thread/reverted": Of;
  "turn/started": Of<{ turn: wire.Turn }>;
  "turn/completed": Of<{ turn: wire.Turn }>;
  "turn/plan/updated": InTurn<{ plan: wire.PlanStep[] }>;
  "item/started": InTurn<{ item: Item }>;
  "item/completed": InTurn<{ item: Item }>;
  "item/agentMessage/delta": Delta;
  "item/plan/delta": Delta;
  "item/reasoning/summaryTextDelta": Delta;
  "item/reasoning/textDelta": Delta;
  "item/commandExecution/outputDelta": Delta;
  "serverRequest/resolved": Of<{ requestId: number }>;
  "tieline/job/progress": wire.JobProgress;
  "tieline/terminal/changed": wire.TerminalList;
  "tieline/terminal/output": wire.TerminalOutput;
  warning: Of<{ message: string }>;
  error: InTurn<{ error: wire.TurnError; willRetry: boolean }>;
}

export interface UserQuestion {
  id: string;
  header: string;
  question: string;
  isSecret?: boolean;
  options?: { label: string; description: string }[] | null;
}

type Choices = { enum?: string[]; enumNames?: string[]; oneOf?: Titled[]; anyOf?: Titled[] };
type Titled = { const: string; title: string };

export interface FormField extends Choices {
  type: "string" | "number" | "integer" | "boolean" | "array";
  title?: string | null;
  description?: string | null;
  default?: string | number | boolean | string[] | null;
  format?: string | null;
  minimum?: number | null;
  maximum?: number | null;
  items?: Choices;
}

export type GrantPlace =
  | { type: "path"; path: string }
  | { type: "glob_pattern"; pattern: string }
  | { type: "special"; value: { kind: string; path?: string; subpath?: string | null } };

export interface Permissions {
  network?: { enabled?: boolean | null } | null;
  fileSystem?: {
    read?: string[] | null;
    write?: string[] | null;
    entries?: { access: string; path: GrantPlace }[] | null;
  } | null;
}

export type Decision = string | Record<string, unknown>;
type Approving = InTurn<{ itemId: string; reason?: string | null }>;

interface Requests {
  "item/commandExecution/requestApproval": Approving & {
    command?: string | null;
    cwd?: string | null;
    availableDecisions?: Decision[] | null;
    additionalPermissions?: Permissions | null;
    networkApprovalContext?: { host: string } | null;
  };
  "item/fileChange/requestApproval": Approving & { grantRoot?: string | null };
  "item/permissions/requestApproval": Approving & { permissions: Permissions };
  "item/tool/requestUserInput": InTurn<{ questions: UserQuestion[] }>;
  "mcpServer/elicitation/request": Of<{
    serverName: string;
    message?: string;
    url?: string;
    requestedSchema?: { properties?: Record<string, FormField>; required?: string[] | null };
    _meta?: { tool_params?: unknown } | null;
  }>;
}

export type Notification = { [M in keyof Notifications]: { method: M; params: Notifications[M] } }[keyof Notifications];
export type Ask = { [M in keyof Requests]: { id: number; method: M; params: Requests[M] } }[keyof Requests];
export type AskOf<M extends Ask["method"]> = Extract<Ask, { method: M }>;
/** All that the hub sends unasked. */
export type HubEvent = Notification | Ask;
