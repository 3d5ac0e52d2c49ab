import { ChartColumn, RefreshCw } from "lucide-react";
import { useState } from "react";
import { useQuery, useSettled } from "../hub/queries";
import { IconButton } from "../parts/buttons";
import { Meter } from "../parts/Meter";
import { AgentMark, Empty, Loading, Problem } from "../parts/marks";
import { Page } from "../parts/TopBar";
import type { AgentLimits, LimitWindow, UsageRow } from "../protocol";
import { useSpendingVersion } from "../state/activity";
import { agentName } from "../state/agents";
import { capitalized, compact, counted, duration, PAYERS } from "../text/format";
import { Words } from "../text/Words";

const DAYS = 30;
/** Asking starts the agents, so turns that end close together are asked about once. */
const SETTLE_MS = 3000;

function daysAgo(days: number): Date {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - days);
}

const total = (rows: UsageRow[]) => rows.reduce((sum, row) => sum + row.tokens.totalTokens, 0);
const dayName = (day: Date) => day.toLocaleDateString(undefined, { month: "short", day: "numeric" });

function windowName({ name, windowDurationMins: minutes }: LimitWindow): string {
  const length =
    minutes &&
    (minutes % 1440 === 0
      ? counted(minutes / 1440, "day")
      : minutes % 60 === 0
        ? counted(minutes / 60, "hour")
        : counted(minutes, "minute"));
  return [name, length].filter(Boolean).join(" · ") || "Limit";
}

function Limits({ agent, windows, credits, error }: AgentLimits) {
  return (
    <section className="card stack limits" aria-label={agentName(agent)}>
      <strong>
        <AgentMark agent={agent} /> {agentName(agent)}
      </strong>
      {windows.map((limit, index) => {
        const reset = limit.resetsAt ? ` · resets in ${duration(limit.resetsAt * 1000 - Date.now())}` : "";
        return (
          <Meter
            key={index}
            label={windowName(limit)}
            percent={limit.usedPercent}
            detail={`${Math.round(limit.usedPercent)}% used${reset}`}
          />
        );
      })}
      {credits && (
        <div className="meter">
          <strong>Credits</strong> <small>{capitalized(credits)}</small>
        </div>
      )}
      {windows.length === 0 && !credits && (
        <small>{error ? <Words text={error} /> : "This account reports no usage limits."}</small>
      )}
    </section>
  );
}

function AllLimits() {
  const [presses, setPresses] = useState(0);
  const version = `${presses} ${useSettled(useSpendingVersion(), SETTLE_MS)}`;
  const [sinceMs] = useState(Date.now);
  const { data, failure } = useQuery("tieline/usage/read", { sinceMs }, version);
  // An endpoint has no limits to speak of.
  const shown = data?.limits.filter(({ agent, windows }) => windows.length > 0 || ["claude", "codex"].includes(agent));
  return (
    <section aria-label="Limits">
      <h2 className="with-action">
        Limits <IconButton icon={RefreshCw} label="Refresh the limits" run={() => setPresses(presses + 1)} />
      </h2>
      {failure ? <Problem failure={failure} /> : !data && <Loading />}
      <div className="tiles">
        {shown?.map((limits) => (
          <Limits key={limits.agent} {...limits} />
        ))}
      </div>
    </section>
  );
}

function Chart({ rows }: { rows: UsageRow[] }) {
  const days = Array.from({ length: DAYS }, (_, index) => daysAgo(DAYS - 1 - index));
  // Swedish writes a date as the hub does.
  const columns = days.map((day) => ({ day, parts: rows.filter(({ key }) => key === day.toLocaleDateString("sv")) }));
  const most = Math.max(1, ...columns.map(({ parts }) => total(parts)));
  return (
    <figure className="card chart">
      <figcaption>
        <strong>{compact(total(rows))} tokens</strong>
        {[...Map.groupBy(rows, (row) => row.agent)].map(([agent, own]) => (
          <small key={agent}>
            <AgentMark agent={agent} /> {agentName(agent)} {compact(total(own))}
          </small>
        ))}
      </figcaption>
      <div className="bars" role="img" aria-label={`Tokens for each day; the most is ${compact(most)}`}>
        {columns.map(({ day, parts }) => (
          <div key={day.getTime()} title={`${dayName(day)}: ${compact(total(parts))} tokens`}>
            {parts.map((part, index) => (
              <span
                key={index}
                data-agent={part.agent}
                style={{ height: `${(100 * part.tokens.totalTokens) / most}%` }}
              />
            ))}
          </div>
        ))}
      </div>
      <div className="axis">
        <small>{dayName(daysAgo(DAYS - 1))}</small>
        <small>Today</small>
      </div>
    </figure>
  );
}

function ByModel({ rows }: { rows: UsageRow[] }) {
  return (
    <div className="card table" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {["Model", "Paid by", "Turns", "Input", "Cached", "Output"].map((name, index) => (
              <th key={name} className={index > 1 ? "right" : undefined}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(({ key, agent, account, turns, tokens }, index) => (
            <tr key={index}>
              <td>
                <AgentMark agent={agent} /> {key}
              </td>
              <td>{PAYERS[account] || "Not known"}</td>
              {[turns, tokens.inputTokens, tokens.cachedInputTokens, tokens.outputTokens].map((figure, at) => (
                <td key={at} className="right">
                  {compact(figure)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Usage() {
  const [span] = useState(() => ({
    sinceMs: daysAgo(DAYS - 1).getTime(),
    withoutLimits: true,
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  }));
  const version = useSpendingVersion();
  const { data, failure } = useQuery("tieline/usage/read", { ...span, by: "day" }, version);
  const models = useQuery("tieline/usage/read", { ...span, by: "model" }, version).data?.rows;
  return (
    <Page title="Usage and limits">
      <AllLimits />
      {failure && <Problem failure={failure} />}
      {data && (
        <section aria-label="Usage">
          <h2>The last {DAYS} days</h2>
          {data.rows.length > 0 ? (
            <Chart rows={data.rows} />
          ) : (
            <Empty icon={ChartColumn} title="No turns in this time" />
          )}
          {models && models.length > 0 && <ByModel rows={models} />}
        </section>
      )}
    </Page>
  );
}
