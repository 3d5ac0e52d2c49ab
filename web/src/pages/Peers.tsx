// The live sessions on this machine, and messages to them.

import { Waypoints } from "lucide-react";
import { useState } from "react";
import { call } from "../hub/connection";
import { useQuery, useTicks } from "../hub/queries";
import { Button } from "../parts/buttons";
import { Field, FormDialog } from "../parts/Dialog";
import { AgentMark, Empty, Loading, Problem } from "../parts/marks";
import { Page } from "../parts/TopBar";
import type { Delivery, Peer, Receipt } from "../protocol";
import { refreshLists, useListVersion } from "../state/activity";
import { agentName } from "../state/agents";
import { showDialog } from "../state/view";
import { baseName, capitalized } from "../text/format";
import { senderName } from "../transcript/Relayed";

const TONES: Partial<Record<Delivery, string>> = {
  delivered: "good",
  answered: "good",
  failed: "bad",
  unknown: "warn",
};

const nameOf = (peer: Peer) => peer.name ?? peer.address;

function Compose({ peer, onSent }: { peer: Peer; onSent(id: string): void }) {
  async function submit(field: (name: string) => string) {
    const want = field("reply") ? "reply" : "none";
    onSent((await call("tieline/message/send", { to: peer.address, text: field("text"), want })).id);
  }
  return (
    <FormDialog title={`Message ${nameOf(peer)}`} action="Send" submit={submit}>
      <Field label="Text" hint={peer.busy && "It gets this when its turn ends."}>
        <textarea name="text" rows={5} required />
      </Field>
      <label>
        <input type="checkbox" name="reply" /> Ask for an answer
      </label>
    </FormDialog>
  );
}

function PeerRow({ peer, onSent }: { peer: Peer; onSent(id: string): void }) {
  const isThread = peer.transport === "inbox";
  const facts = [
    agentName(peer.agent),
    !isThread && "on its own",
    baseName(peer.cwd),
    peer.queued && `${peer.queued} queued`,
  ];
  return (
    <li aria-label={nameOf(peer)}>
      <AgentMark agent={peer.agent} />
      <a className="grow" href={isThread ? `#/thread/${peer.address}` : undefined}>
        <span className="clipped">{nameOf(peer)}</span>
        <small className="clipped">{facts.filter(Boolean).join(" · ")}</small>
      </a>
      <span className="badge">{peer.busy ? "Busy" : "Idle"}</span>
      <Button run={() => showDialog(<Compose peer={peer} onSent={onSent} />)}>Message</Button>
    </li>
  );
}

function HeldRow({ receipt: { id, held }, to, onSent }: { receipt: Receipt; to: string; onSent(id: string): void }) {
  async function decide(allow: boolean) {
    await call("tieline/message/release", { id, allow });
    if (allow) onSent(id);
    refreshLists();
  }
  return (
    <li>
      <div className="grow">
        <small>
          From {senderName(held?.from ?? "")} to {to}, which may do more than its sender
        </small>
        <span className="relayed-text">{held?.text}</span>
      </div>
      <Button run={() => decide(false)}>Decline</Button>
      <Button run={() => decide(true)}>Allow</Button>
    </li>
  );
}

function SentRow({ id, version, label }: { id: string; version: string; label(address: string): string }) {
  const { data } = useQuery("tieline/message/read", { id }, version);
  return (
    data && (
      <li>
        <div className="grow">
          <span className="clipped">To {label(data.to)}</span>
          {data.detail && <small>{capitalized(data.detail)}</small>}
          {data.answer && <span className="relayed-text">{data.answer}</span>}
        </div>
        <span className={`badge ${TONES[data.state] ?? ""}`}>{capitalized(data.state)}</span>
      </li>
    )
  );
}

export function Peers() {
  const version = `${useListVersion()} ${useTicks(2000)}`;
  const { data, failure } = useQuery("tieline/peer/list", {}, version);
  const [sent, setSent] = useState<string[]>([]);
  const onSent = (id: string) => setSent((earlier) => [id, ...earlier]);
  const label = (address: string) => data?.peers.find((peer) => peer.address === address)?.name ?? address;
  const groups = Object.entries({
    "Held for you": data?.held.map((one) => <HeldRow key={one.id} receipt={one} to={label(one.to)} onSent={onSent} />),
    Live: data?.peers.map((peer) => <PeerRow key={peer.address} peer={peer} onSent={onSent} />),
    Sent: sent.map((id) => <SentRow key={id} id={id} version={version} label={label} />),
  });
  return (
    <Page title="Peers">
      {failure ? <Problem failure={failure} /> : !data && <Loading />}
      {data?.peers.length === 0 && (
        <Empty icon={Waypoints} title="No live sessions">
          <p>
            Open threads show here, and so do <code>claude</code> and <code>codex</code> while they run in a terminal.
          </p>
        </Empty>
      )}
      {groups.map(
        ([name, rows = []]) =>
          rows.length > 0 && (
            <section key={name} aria-label={name}>
              <h2>{name}</h2>
              <ul className="card list wraps">{rows}</ul>
            </section>
          ),
      )}
    </Page>
  );
}
