import type { ItemBody, ItemStatus } from "../../protocol.generated";

/** Items that the hub passes on from Codex without reading them, so that it has no type for them. */
type PassedOn =
  | {
      type: "collabAgentToolCall";
      tool: string;
      status: ItemStatus;
      prompt?: string | null;
      receiverThreadIds: string[];
    }
  | { type: "subAgentActivity"; kind: string; agentPath: string; agentThreadId: string }
  | { type: "dynamicToolCall"; tool: string; status: ItemStatus; arguments: unknown; contentItems?: unknown[] | null }
  | { type: "imageGeneration"; savedPath?: string | null; revisedPrompt?: string | null }
  | { type: "enteredReviewMode"; review: string }
  | { type: "exitedReviewMode"; review: string };

export type Item = { id: string } & (ItemBody | PassedOn);
export type ItemOf<T extends Item["type"]> = Extract<Item, { type: T }>;
