// How full the context is, and behind it the session's figures.

import { Sigma } from "lucide-react";
import { askToCompact } from "../actions/threads";
import { useQuery } from "../hub/queries";
import { Button } from "../parts/buttons";
import { Popover } from "../parts/Menu";
import { Meter } from "../parts/Meter";
import { Problem } from "../parts/marks";
import type { ItemTotal } from "../protocol";
import { useConversation } from "../state/conversations";
import { compact, size } from "../text/format";

function Statistics({ threadId, close }: { threadId: string; close(): void }) {
  const usage = useConversation(threadId, (state) => state.usage);
  const { data, failure } = useQuery("tieline/thread/statistics", { threadId }, usage);
  const sized = ({ count, bytes }: ItemTotal) => (count > 0 ? `${compact(count)} · ${size(bytes)}` : "0");
  const figures = Object.entries({
    "Input tokens": data && compact(data.tokens.inputTokens),
    "Of those, cached": data && compact(data.tokens.cachedInputTokens),
    "Output tokens": data && compact(data.tokens.outputTokens),
    Turns: data && compact(data.turns),
    Messages: data && sized(data.messages),
    Commands: data && sized(data.commands),
    Edits: data && sized(data.edits),
    "Stored in all": data && size(data.items.bytes),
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
      {failure && <Problem failure={failure} />}
      <dl>
        {figures.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value ?? "…"}</dd>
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
  const hasTurns = useConversation(threadId, ({ turns }) => turns.length > 0);
  if (!hasTurns) return null;
  const percent = usage?.modelContextWindow
    ? Math.min(100, Math.round((100 * usage.last.totalTokens) / usage.modelContextWindow))
    : undefined;
  return (
    <Popover
      label={percent === undefined ? "Session statistics" : `Context: ${percent}% used`}
      className={`picker ${(percent ?? 0) >= 85 ? "warn" : ""}`}
      content={(close) => <Statistics threadId={threadId} close={close} />}
    >
      {percent === undefined ? (
        <Sigma />
      ) : (
        <svg viewBox="0 0 16 16" className="ring" aria-hidden>
          <circle cx="8" cy="8" r="6" />
          <circle cx="8" cy="8" r="6" pathLength={100} strokeDasharray={`${percent} 100`} />
        </svg>
      )}
      {percent !== undefined && `${percent}%`}
    </Popover>
  );
}
