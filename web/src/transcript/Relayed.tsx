// A message that another session sent, without its envelope.

import { Waypoints } from "lucide-react";
import { CopyButton } from "../parts/buttons";

const ENVELOPE = /^\[relay\/1 from=([^\s\]]+)[^\]\n]*\] /;
const NOTE = /\s{1,2}\(From tieline: all of the above [^\n]*$/;

/** `address` is `NAME:AGENT@ID`, where the name is optional and percent-encoded. */
export function senderName(address: string): string {
  if (address === "user") return "outside this thread";
  const [, name, agent, id = ""] = address.match(/^(?:(.*):)?(.*)@(.*)$/) ?? [];
  if (!agent) return address;
  return `${name ? new URLSearchParams(`name=${name}`).get("name") : id.slice(-8)} (${agent})`;
}

export function unwrap(text: string): { from: string; body: string } | undefined {
  const [header, from] = text.match(ENVELOPE) ?? [];
  if (!header || !from) return undefined;
  // Only the last paragraph is ours. The body may imitate it.
  const end = Math.max(text.lastIndexOf("\n\n"), header.length);
  return { from: senderName(from), body: text.slice(header.length, end) + text.slice(end).replace(NOTE, "") };
}

export function Relayed({ from, body }: { from: string; body: string }) {
  return (
    <article className="card relayed" aria-label={`Message from ${from}`}>
      <div className="card-head">
        <Waypoints /> <strong className="clipped">Message from {from}</strong>
        <CopyButton label="Copy the message" text={body} />
      </div>
      <p className="relayed-text">{body}</p>
    </article>
  );
}
