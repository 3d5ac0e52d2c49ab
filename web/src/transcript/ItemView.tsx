import { Bot, Box, Brain, FoldVertical, Globe, ScanSearch, Wrench } from "lucide-react";
import { memo, useContext } from "react";
import { Diff } from "../diff/Diff";
import { diffOfChange } from "../diff/patch";
import { Spinner } from "../parts/marks";
import type { Item, ItemOf } from "../protocol";
import { useIsAsked } from "../state/conversations";
import { asDraft } from "../state/drafts";
import { CodeBlock } from "../text/CodeBlock";
import { baseName, capitalized } from "../text/format";
import { Picture } from "../text/Link";
import { Markdown } from "../text/Markdown";
import { Command } from "./commands";
import { Fold, FoundItem } from "./Fold";
import { JobReport } from "./JobReport";
import { ProposedPlan, UserMessage } from "./messages";
import { itemKey } from "./rows";

const LONGEST_RESULT = 50_000;
/** How the id of a message starts that the hub wrote, and not the user. */
const JOB_REPORT = "job/";
const SUBAGENT_CALLS: Record<string, string> = { spawnAgent: "Subagent", wait: "Wait for a subagent" };
const DONE = { add: "Created", delete: "Deleted", update: "Edited" };
const ASKED = { add: "Create", delete: "Delete", update: "Edit" };
const NOT_DONE = { inProgress: "Editing", failed: "Could not edit", declined: "Declined" };

const spelled = (name: string) => capitalized(name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).trim());
const Json = ({ value }: { value: unknown }) => (
  <CodeBlock code={JSON.stringify(value ?? null, null, 2).slice(0, LONGEST_RESULT)} language="json" />
);

/** An edit is open where it is asked about, and in the transcript once it has been made. */
export function FileChanges({ item, isAsked }: { item: ItemOf<"fileChange">; isAsked?: boolean }) {
  const waits = useIsAsked(item.id) && item.status === "inProgress";
  const isFound = Boolean(useContext(FoundItem));
  return (
    <div className="stack tight">
      {item.changes.map((change) => (
        <Diff
          key={`${change.path} ${item.status} ${isFound}`}
          file={diffOfChange(change)}
          firstLines={isFound ? 1000 : isAsked ? 200 : 16}
          startsOpen={
            isFound ||
            (item.changes.length <= 3 && change.kind.type !== "delete" && (isAsked || item.status === "completed"))
          }
          lead={
            waits
              ? ASKED[change.kind.type]
              : item.status === "completed"
                ? DONE[change.kind.type]
                : NOT_DONE[item.status]
          }
        />
      ))}
    </div>
  );
}

/** One of the blocks that a tool answers with. */
function ResultBlock({ block }: { block: unknown }) {
  const { text, type, data, mimeType } = block as Partial<Record<string, string>>;
  if (type === "image") return <Picture source={`data:${mimeType};base64,${data}`} label="The tool's image" />;
  return text === undefined ? <Json value={block} /> : <CodeBlock code={text.slice(0, LONGEST_RESULT)} language="" />;
}

function ToolCall({ id, item }: { id: string; item: ItemOf<"mcpToolCall" | "dynamicToolCall"> }) {
  const [server, blocks, error] =
    item.type === "mcpToolCall" ? [item.server, item.result?.content, item.error?.message] : ["", item.contentItems];
  const { prompt } = (item.arguments ?? {}) as { prompt?: unknown };
  const [label, detail] =
    server === "tieline" && item.tool === "run" && typeof prompt === "string"
      ? ["Job", prompt.slice(0, 200)]
      : server === "claude-code"
        ? [spelled(item.tool)]
        : [item.tool, server];
  return (
    <Fold id={id} icon={Wrench} label={label} detail={detail} status={item.status}>
      <Json value={item.arguments} />
      {blocks?.map((block, index) => (
        <ResultBlock key={index} block={block} />
      ))}
      {error && <p className="bad">{error}</p>}
    </Fold>
  );
}

function Subagent({
  label,
  detail,
  threads,
  isRunning,
}: {
  label: string;
  detail: string;
  threads: string[];
  isRunning?: boolean;
}) {
  return (
    <div className="step">
      {isRunning ? <Spinner label="Running" /> : <Bot />}
      <strong>{label}</strong>
      <span className="clipped">{detail}</span>
      {threads.map((id) => (
        <a key={id} href={`#/thread/${id}`}>
          Open
        </a>
      ))}
    </div>
  );
}

interface Props {
  threadId: string;
  turnId: string;
  item: Item;
  isFirst: boolean;
  isStreaming: boolean;
}

export const ItemView = memo(({ threadId, turnId, item, isFirst, isStreaming }: Props) => {
  const id = itemKey(turnId, item.id);
  switch (item.type) {
    case "userMessage":
      if (item.clientId?.startsWith(JOB_REPORT)) return <JobReport id={id} text={asDraft(item.content).text} />;
      return <UserMessage input={item.content} start={isFirst ? { threadId, turnId } : undefined} />;
    case "agentMessage":
    case "exitedReviewMode":
      return (
        <article aria-label="Reply" className="reply">
          <Markdown text={item.type === "agentMessage" ? item.text : item.review} isStreaming={isStreaming} />
        </article>
      );
    case "reasoning": {
      const text = (item.summary?.some(Boolean) ? item.summary : item.content).join("\n\n").trim();
      const line = isStreaming ? text.slice(text.lastIndexOf("\n") + 1) : text.split("\n", 1)[0];
      return (
        <Fold
          id={id}
          icon={Brain}
          label={isStreaming ? "Thinking" : "Thought"}
          detail={line?.slice(0, 200).replaceAll("**", "")}
        >
          <Markdown text={text} isStreaming={isStreaming} />
        </Fold>
      );
    }
    case "plan":
      return <ProposedPlan threadId={threadId} turnId={turnId} text={item.text} isStreaming={isStreaming} />;
    case "commandExecution":
      return <Command id={id} item={item} />;
    case "fileChange":
      return <FileChanges item={item} />;
    case "mcpToolCall":
    case "dynamicToolCall":
      return <ToolCall id={id} item={item} />;
    case "collabAgentToolCall": {
      const label = SUBAGENT_CALLS[item.tool] ?? spelled(item.tool);
      return (
        <Subagent
          label={label}
          detail={item.prompt ?? ""}
          threads={item.receiverThreadIds}
          isRunning={item.status === "inProgress"}
        />
      );
    }
    case "subAgentActivity":
      return <Subagent label="Subagent" detail={`${item.agentPath} ${item.kind}`} threads={[item.agentThreadId]} />;
    case "webSearch":
    case "enteredReviewMode":
      return (
        <div className="step">
          {item.type === "webSearch" ? <Globe /> : <ScanSearch />}
          <strong>{item.type === "webSearch" ? "Searched the web" : "Reviewing"}</strong>
          <span className="clipped">{item.type === "webSearch" ? item.query : item.review}</span>
        </div>
      );
    case "imageView":
      return <Picture source={item.path} label={baseName(item.path)} />;
    case "imageGeneration":
      return <Picture source={item.savedPath ?? ""} label={item.revisedPrompt ?? "Generated image"} />;
    case "contextCompaction":
      return (
        <div className="divider">
          <FoldVertical /> Context compacted
        </div>
      );
    default:
      return (
        <Fold id={id} icon={Box} label={spelled(item.type)}>
          <Json value={item} />
        </Fold>
      );
  }
});
