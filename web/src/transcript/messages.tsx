import { BookmarkPlus, ClipboardList, Undo2 } from "lucide-react";
import { useContext, useState } from "react";
import { askToRewind } from "../actions/rewind";
import { implementPlan } from "../actions/send";
import { editTemplate } from "../composer/Templates";
import { Button, CopyButton, IconButton } from "../parts/buttons";
import type { UserInput } from "../protocol";
import { runningTurn } from "../state/conversation";
import { useConversation } from "../state/conversations";
import { asDraft } from "../state/drafts";
import { Picture } from "../text/Link";
import { Markdown } from "../text/Markdown";
import { FoundItem } from "./Fold";
import { Relayed, unwrap } from "./Relayed";

const LONG_MESSAGE = 1500;

function Attachment({ part }: { part: UserInput }) {
  if (part.type === "image") return <Picture source={part.url ?? ""} label="Attached image" />;
  if (part.type === "localImage") return <Picture source={part.path} label="Attached image" />;
  return (part.type === "skill" || part.type === "mention") && <span className="chip">{part.name}</span>;
}

interface Props {
  input: UserInput[];
  isPending?: boolean;
  /** The turn that it opens. */
  start?: { threadId: string; turnId: string };
}

export function UserMessage({ input, isPending, start }: Props) {
  const { text } = asDraft(input);
  const [isShown, setWhole] = useState(text.length < LONG_MESSAGE + 200);
  const isWhole = Boolean(useContext(FoundItem)) || isShown;
  const attachments = input.filter((part) => part.type !== "text");
  const canRewind = useConversation(start?.threadId, (state) =>
    Boolean(state.choices && !state.readOnly && !runningTurn(state)),
  );
  const relayed = unwrap(text);
  if (relayed) return <Relayed {...relayed} />;
  return (
    <article className="user-message" aria-label="You" data-pending={isPending}>
      {attachments.length > 0 && (
        <div className="attachments">
          {attachments.map((part, index) => (
            <Attachment key={index} part={part} />
          ))}
        </div>
      )}
      {text && (
        <div className="bubble">
          {isWhole ? text : `${text.slice(0, LONG_MESSAGE)}… `}
          {!isWhole && (
            <button type="button" className="link" onClick={() => setWhole(true)}>
              Show all
            </button>
          )}
        </div>
      )}
      <div className="row-actions">
        <CopyButton label="Copy the message" text={text} />
        <IconButton icon={BookmarkPlus} label="Save as a template" run={() => editTemplate({ text })} />
        {start && canRewind && (
          <IconButton icon={Undo2} label="Rewind to here" run={() => askToRewind(start.threadId, start.turnId)} />
        )}
      </div>
    </article>
  );
}

export function ProposedPlan({
  threadId,
  turnId,
  text,
  isStreaming,
}: {
  threadId: string;
  turnId: string;
  text: string;
  isStreaming: boolean;
}) {
  const isOnOffer = useConversation(
    threadId,
    (state) => state.choices?.mode === "plan" && state.turns.at(-1)?.id === turnId && !runningTurn(state),
  );
  return (
    <div className="card plan">
      <div className="card-head">
        <ClipboardList /> <strong>Plan</strong>
        <CopyButton label="Copy the plan" text={text} />
      </div>
      <Markdown text={text} isStreaming={isStreaming} />
      {isOnOffer && (
        <Button className="button primary" run={() => implementPlan(threadId)}>
          Implement this plan
        </Button>
      )}
    </div>
  );
}
