import { ChevronRight } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useQuery } from "../hub/queries";
import { Button } from "../parts/buttons";
import { Problem, Spinner } from "../parts/marks";
import type { ExplainedStep } from "../protocol";
import { bareCommand, counted } from "../text/format";
import "./explanation.css";

function Illustration({ of, text }: { of: string; text: string }) {
  if (!text.trim()) return null;
  return (
    <figure className="illustration">
      <figcaption>Illustrative {of}</figcaption>
      <pre>{text.trimEnd()}</pre>
    </figure>
  );
}

function Step({ step, isChosen }: { step: ExplainedStep; isChosen: boolean }) {
  const [[isOpen, setOpen], element] = [useState(isChosen), useRef<HTMLLIElement>(null)];
  useEffect(() => {
    if (!isChosen) return;
    setOpen(true);
    element.current?.scrollIntoView({ block: "nearest" });
  }, [isChosen, element]);
  return (
    <li ref={element} aria-current={isChosen ? "step" : undefined}>
      <div className="card command" data-open={isOpen || undefined}>
        <div className="card-head">
          <button type="button" className="fold" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            <ChevronRight className="chevron" />
            <code>{bareCommand(step.command)}</code>
          </button>
        </div>
        {isOpen && (
          <div className="stack">
            <p>{step.explanation || "The model left this command out."}</p>
            {step.effects.length > 0 && (
              <ol>
                {step.effects.map((effect, index) => (
                  <li key={index}>{effect}</li>
                ))}
              </ol>
            )}
            <Illustration of="state afterwards" text={step.illustrativeState} />
            <Illustration of="output" text={step.illustrativeOutput} />
          </div>
        )}
      </div>
    </li>
  );
}

export default function Explanation({ thread, turn, item }: { thread: string; turn: string; item: string }) {
  const [tries, setTries] = useState(0);
  const { data, failure, isStale } = useQuery("tieline/turn/explain", { thread, turn }, tries);
  const [asked, setAsked] = useState(item);
  // A command may have finished since the turn was explained.
  if (data && asked !== item) {
    setAsked(item);
    if (!data.steps.some((step) => step.item === item)) setTries(tries + 1);
  }
  if (failure) {
    return (
      <Problem failure={failure}>
        <Button run={() => setTries(tries + 1)}>Try again</Button>
      </Problem>
    );
  }
  if (!data || isStale) {
    return (
      <div className="empty loading">
        <Spinner label="Explaining" /> A model is reading this turn's commands.
      </div>
    );
  }
  return (
    <div className="panel-body stack explanation" tabIndex={0}>
      <p>{data.summary}</p>
      <ol className="workflow" aria-label="Steps">
        {data.steps.map((step) => (
          <Step key={step.item} step={step} isChosen={step.item === item} />
        ))}
      </ol>
      {data.leftOut > 0 && <small>It leaves out the last {counted(data.leftOut, "command")}.</small>}
      <Illustration of="result" text={data.illustrativeResult} />
      <small>A model wrote this, and made up the illustrations. The real output is in the conversation.</small>
    </div>
  );
}
