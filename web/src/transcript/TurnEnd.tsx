import { GitFork, ScanSearch } from "lucide-react";
import { askForReview } from "../actions/jobs";
import { send } from "../actions/send";
import { askToCompact, fork } from "../actions/threads";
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

const BUSY = "The model is busy. This is not your account's limit, so try again soon or pick another model.";
const SPENT = "The account has reached a limit. Wait for it to reset, or pick a model of the other vendor.";
const UNREACHED = "The model's server could not be reached. Check the network, and carry on.";
/** The agents' own messages name the cause, but seldom a way out. */
const ADVICE: Record<string, string> = {
  "server-overloaded": BUSY,
  "rate-limit-exceeded": SPENT,
  "usage-limit-exceeded": SPENT,
  "http-connection-failed": UNREACHED,
  "response-stream-disconnected": UNREACHED,
  "context-window-exceeded": "The thread no longer fits in the model's context. Compact it to go on.",
  unauthorized: "The agent's login was refused. Sign in again in a terminal.",
};

function Failed({ threadId, error, isLast }: { threadId: string; error: TurnError; isLast: boolean }) {
  const code = codeOf(error);
  const canGoOn = useConversation(threadId, (state) => isLast && !state.isArchived && !state.readOnly);
  const remedy =
    code === "context-window-exceeded" ? (
      <Button run={() => askToCompact(threadId)}>Compact</Button>
    ) : (
      <Button run={() => send(threadId, asInput({ text: "Carry on.", images: [] }))}>Carry on</Button>
    );
  return (
    <Problem failure={{ code, message: error.message }} advice={canGoOn ? ADVICE[code] : undefined}>
      {canGoOn && remedy}
    </Problem>
  );
}

export function TurnEnd({ threadId, turn, isLast }: { threadId: string; turn: Turn; isLast: boolean }) {
  const { agent, model, account, tokens, failedOverFrom } = turn.tieline;
  const reviewer = otherVendor(agent);
  const [modelName, canReview] = [useModelName(model), useHasAgent(reviewer)];
  const answer = turn.items.findLast((item) => item.type === "agentMessage")?.text;
  const facts = [
    modelName || agentName(agent),
    failedOverFrom && `after ${failedOverFrom} hit its limit`,
    PAYERS[account],
  ];
  const costs = [
    (turn.durationMs ?? 0) >= 1000 && duration(turn.durationMs ?? 0),
    tokens.totalTokens > 0 && `${compact(tokens.totalTokens)} tokens`,
  ];
  return (
    <>
      {turn.error && <Failed threadId={threadId} error={turn.error} isLast={isLast} />}
      <footer className="turn-end">
        {turn.status === "interrupted" && <span className="badge">Stopped</span>}
        <AgentMark agent={agent} />
        <span>
          {facts.filter(Boolean).join(" · ")}
          <span className="costs">{costs.map((cost) => cost && ` · ${cost}`)}</span>
        </span>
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
