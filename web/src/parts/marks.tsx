// Small signs that stand for an agent, a state or a failure.

import { CircleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Words } from "../text/Words";

export function AgentMark({ agent = "" }: { agent?: string }) {
  return <span className="agent-mark" data-agent={agent} />;
}

export const Spinner = ({ label }: { label: string }) => <span className="spinner" role="img" aria-label={label} />;

interface ProblemProps {
  failure: { code: string; message: string };
  advice?: string;
  children?: ReactNode;
}

export function Problem({ failure, advice, children }: ProblemProps) {
  return (
    <div className="problem" role="alert">
      <CircleAlert />
      <p>
        <Words text={failure.message} /> <span className="failure-code">{failure.code}</span>
        {advice && <span className="advice">{advice}</span>}
      </p>
      {children}
    </div>
  );
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export const Loading = () => (
  <div className="empty loading">
    <Spinner label="Loading" />
  </div>
);
