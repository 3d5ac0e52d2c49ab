import { GitFork, ScanSearch } from "lucide-react";
import { askForReview } from "../actions/jobs";
import { send } from "../actions/send";
import { fork } from "../actions/threads";
import { useTicks } from "../hub/queries";
import { Button, CopyButton, IconButton } from "../parts/buttons";
import { AgentMark, Problem } from "../parts/marks";
import type { Turn, TurnError } from "../protocol";
import { agentName, otherVendor, useHasAgent, useModelName } from "../state/agents";
import { useConversation } from "../state/conversations";
import { asInput } from "../state/drafts";
import { compact, duration, PAYERS } from "../text/format";

/** Codex's name for the cause, written as the page's own codes are. */
function codeOf({ codexErrorInfo: info }: TurnError): string {
  const name = typeof info === "string" ? info : Object.keys(info ?? {})[0];
  return !name || name === "other" ? "turn-failed" : name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function TurnEnd({ threadId, turn, isLast }: { threadId: string; turn: Turn; isLast: boolean }) {
  const { agent, model, account, tokens, failedOverFrom } = turn.tieline;
  const reviewer = otherVendor(agent);
  const [modelName, canReview] = [useModelName(model), useHasAgent(reviewer)];
  const answer = turn.items.findLast((item) => item.type === "agentMessage")?.text;
  const facts = [
    failedOverFrom && `after ${failedOverFrom} hit its limit`,
    PAYERS[account],
    (turn.durationMs ?? 0) >= 1000 && duration(turn.durationMs ?? 0),
    tokens.totalTokens > 0 && `${compact(tokens.totalTokens)} tokens`,
  ];
  return (
    <>
      {turn.error && (
        <Problem failure={{ code: codeOf(turn.error), message: turn.error.message }}>
          {isLast && <Button run={() => send(threadId, asInput({ text: "Carry on.", images: [] }))}>Carry on</Button>}
        </Problem>
      )}
      <footer className="turn-end">
        {turn.status === "interrupted" && <span className="badge">Stopped</span>}
        <AgentMark agent={agent} />
        <span className="clipped">{[modelName || agentName(agent), ...facts].filter(Boolean).join(" · ")}</span>
        <div className="row-actions">
          {answer && <CopyButton label="Copy the reply" text={answer} />}
          <IconButton icon={GitFork} label="Fork from here" run={() => fork(threadId, turn)} />
          {canReview && (
            <IconButton
              icon={ScanSearch}
              label={`Ask ${agentName(reviewer)} to review this turn`}
              run={() => askForReview(threadId, turn)}
            />
          )}
        </div>
      </footer>
    </>
  );
}

export function Working({ threadId, since }: { threadId: string; since?: number | null }) {
  useTicks(1000);
  const isWaiting = useConversation(threadId, ({ asks }) => asks.length > 0);
  return (
    <div className="step working" data-waiting={isWaiting || undefined}>
      <span className="pulse" />
      <strong>{isWaiting ? "Waiting for you" : "Working"}</strong>
      {since && <span>{duration(Date.now() - since * 1000)}</span>}
    </div>
  );
}
