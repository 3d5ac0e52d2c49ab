// How full the context is, and behind it the session's figures.

import { askToCompact } from "../actions/threads";
import { Button } from "../parts/buttons";
import { Popover } from "../parts/Menu";
import { Meter } from "../parts/Meter";
import type { Tokens } from "../protocol";
import { conversation, useConversation } from "../state/conversations";
import { compact } from "../text/format";

function Statistics({ threadId, close }: { threadId: string; close(): void }) {
  const { usage, turns, olderCursor } = conversation(threadId);
  const items = turns.flatMap((turn) => turn.items);
  const count = (...types: string[]) => items.filter((item) => types.includes(item.type)).length;
  // An agent's own totals start again when the thread changes vendor.
  const spent = (kind: keyof Tokens) => turns.reduce((sum, turn) => sum + turn.tieline.tokens[kind], 0);
  const figures = Object.entries({
    "Input tokens": spent("inputTokens"),
    "Of those, cached": spent("cachedInputTokens"),
    "Output tokens": spent("outputTokens"),
    Turns: turns.length,
    Messages: count("userMessage", "agentMessage"),
    Commands: count("commandExecution"),
    Edits: count("fileChange"),
  });
  return (
    <div className="statistics stack">
      {usage?.modelContextWindow && (
        <Meter
          label="Context"
          detail={`${compact(usage.last.totalTokens)} of ${compact(usage.modelContextWindow)} tokens`}
          percent={(100 * usage.last.totalTokens) / usage.modelContextWindow}
        />
      )}
      <dl>
        {figures.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>
              {compact(value)}
              {olderCursor && "+"}
            </dd>
          </div>
        ))}
      </dl>
      <footer>
        <a href="#/usage">Usage and limits</a>
        <Button
          run={() => {
            close();
            askToCompact(threadId);
          }}
        >
          Compact
        </Button>
      </footer>
    </div>
  );
}

export function Gauge({ threadId }: { threadId: string }) {
  const usage = useConversation(threadId, (state) => state.usage);
  if (!usage) return null;
  const percent = usage.modelContextWindow
    ? Math.min(100, Math.round((100 * usage.last.totalTokens) / usage.modelContextWindow))
    : undefined;
  return (
    <Popover
      label={percent === undefined ? "Session statistics" : `Context: ${percent}% used`}
      className={`picker ${(percent ?? 0) >= 85 ? "warn" : ""}`}
      content={(close) => <Statistics threadId={threadId} close={close} />}
    >
      <svg viewBox="0 0 16 16" className="ring" aria-hidden>
        <circle cx="8" cy="8" r="6" />
        <circle cx="8" cy="8" r="6" pathLength={100} strokeDasharray={`${percent ?? 0} 100`} />
      </svg>
      {percent !== undefined && `${percent}%`}
    </Popover>
  );
}
