// The rows of a turn that are not items.

import { Circle, CircleCheck, CircleDot, Info, ListChecks, RefreshCw } from "lucide-react";
import type { Notice, PlanStep } from "../protocol";
import { Words } from "../text/Words";

const STEP_ICONS = { pending: Circle, inProgress: CircleDot, completed: CircleCheck };
const STEP_LABELS = { pending: "To do", inProgress: "In progress", completed: "Done" };

export function NoticeRow({ notice: { message, detail, isRetry }, isPast }: { notice: Notice; isPast: boolean }) {
  const count = /\d+\/\d+$/.exec(message)?.[0].replace("/", " of ");
  // What follows the cause, such as the time to the next try, is true only for a moment.
  const cause = detail?.split(";")[0] ?? (count ? "" : message);
  return (
    <div className="note" role="note">
      {isRetry ? <RefreshCw /> : <Info />}
      {isRetry ? (
        <p>
          <strong>{isPast ? "Retried" : "Retrying"}</strong>{" "}
          {[cause, count && `attempt ${count}`].filter(Boolean).join(" · ")}
        </p>
      ) : (
        <p>
          <Words text={message} />
        </p>
      )}
    </div>
  );
}

export function Checklist({ steps }: { steps: PlanStep[] }) {
  return (
    <div className="card">
      <div className="card-head steps-head">
        <ListChecks /> <strong>Checklist</strong>
        <span className="tally">
          {steps.filter(({ status }) => status === "completed").length} of {steps.length} done
        </span>
      </div>
      <ol className="steps" aria-label="Checklist">
        {steps.map(({ step, status }, index) => {
          const Icon = STEP_ICONS[status];
          return (
            <li key={index} className={status}>
              <Icon role="img" aria-label={STEP_LABELS[status]} /> {step}
            </li>
          );
        })}
      </ol>
    </div>
  );
}
