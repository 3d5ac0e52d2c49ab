import { ChartColumn } from "lucide-react";
import { useState } from "react";
import { useQuery } from "../hub/queries";
import { Meter } from "../parts/Meter";
import { AgentMark, Empty, Loading, Problem } from "../parts/marks";
import { Page } from "../parts/TopBar";
import type { AgentLimits, LimitWindow, UsageRow } from "../protocol";
import { agentName } from "../state/agents";
import { compact, duration, PAYERS } from "../text/format";
import { Words } from "../text/Words";

const DAYS = 30;

function daysAgo(days: number): Date {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() - days);
}

const total = (rows: UsageRow[]) => rows.reduce((sum, row) => sum + row.tokens.totalTokens, 0);
const dayName = (day: Date) => day.toLocaleDateString(undefined, { month: "short", day: "numeric" });

function windowName({ windowDurationMins: minutes }: LimitWindow): string {
  if (!minutes) return "Limit";
  return minutes % 1440 === 0 ? `${minutes / 1440} days` : `${Math.round(minutes / 60)} hours`;
}

function Limits({ agent, windows, error }: AgentLimits) {
  return (
    <div className="card stack limits">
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
      {windows.length === 0 && (
        <small>{error ? <Words text={error} /> : "This account reports no usage limits."}</small>
      )}
    </div>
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
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  }));
  const { data, failure } = useQuery("tieline/usage/read", { ...span, by: "day" });
  const models = useQuery("tieline/usage/read", { ...span, by: "model" }).data?.rows;
  return (
    <Page title="Usage and limits">
      {failure ? <Problem failure={failure} /> : !data && <Loading />}
      {data && (
        <>
          <section aria-label="Limits">
            <h2>Limits</h2>
            <div className="tiles">
              {data.limits.map((limits) => (
                <Limits key={limits.agent} {...limits} />
              ))}
            </div>
          </section>
          <section aria-label="Usage">
            <h2>The last {DAYS} days</h2>
            {data.rows.length > 0 ? (
              <Chart rows={data.rows} />
            ) : (
              <Empty icon={ChartColumn} title="No turns in this time" />
            )}
            {models && models.length > 0 && <ByModel rows={models} />}
          </section>
        </>
      )}
    </Page>
  );
}
