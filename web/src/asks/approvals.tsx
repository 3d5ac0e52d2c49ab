import { FilePen, KeyRound, SquareTerminal } from "lucide-react";
import type { AskOf, Decision } from "../protocol";
import { useConversation } from "../state/conversations";
import { bareCommand, revealed } from "../text/format";
import { FileChanges } from "../transcript/ItemView";
import { AskCard, type Reply } from "./AskCard";
import { Grant } from "./Grant";

type Amendment = { acceptWithExecpolicyAmendment?: { execpolicy_amendment: string[] } };

const USUAL: Decision[] = ["accept", "acceptForSession", "decline"];
const DECISIONS: Record<string, Omit<Reply, "result">> = {
  accept: { label: "Allow", key: "Y" },
  decline: { label: "Decline", key: "N" },
  acceptForSession: { label: "Allow for session", key: "A" },
  acceptWithExecpolicyAmendment: { label: "Always allow" },
  cancel: { label: "Decline and stop" },
};

/** Codex leaves `decline` off its list, but takes it. */
function repliesFor(offered: Decision[]): Reply[] {
  const nameOf = (decision: Decision) => (typeof decision === "string" ? decision : Object.keys(decision)[0]);
  return Object.entries(DECISIONS).flatMap(([name, reply]) => {
    const decision = [...offered, "decline"].find((candidate) => nameOf(candidate) === name);
    const prefix = (decision as Amendment | undefined)?.acceptWithExecpolicyAmendment?.execpolicy_amendment.join(" ");
    return decision ? { ...reply, hint: prefix && `Commands that start with: ${prefix}`, result: { decision } } : [];
  });
}

export function CommandApproval({ id, params }: AskOf<"item/commandExecution/requestApproval">) {
  const { command, cwd, reason, availableDecisions, additionalPermissions, networkApprovalContext: network } = params;
  const isElsewhere = useConversation(params.threadId, ({ thread }) => Boolean(cwd) && thread?.cwd !== cwd);
  const shown = revealed(bareCommand(command ?? ""));
  const lines = shown.split("\n").length;
  const title = network ? `Allow a connection to ${network.host}?` : "Run this command?";
  return (
    <AskCard id={id} icon={SquareTerminal} title={title} replies={repliesFor(availableDecisions ?? USUAL)}>
      {reason && <p>{reason}</p>}
      {lines > 5 && <small>It has {lines} lines.</small>}
      {shown && <pre className="asked-command">{shown}</pre>}
      {isElsewhere && <small>In {cwd}</small>}
      {additionalPermissions && <Grant permissions={additionalPermissions} />}
    </AskCard>
  );
}

export function EditApproval({ id, params }: AskOf<"item/fileChange/requestApproval">) {
  const item = useConversation(params.threadId, ({ turns }) =>
    turns.flatMap((turn) => turn.items).findLast(({ id }) => id === params.itemId),
  );
  return (
    <AskCard id={id} icon={FilePen} title="Make this edit?" replies={repliesFor(USUAL)}>
      {params.reason && <p>{params.reason}</p>}
      {params.grantRoot && <p>It also asks to write anywhere in {params.grantRoot}.</p>}
      {item?.type === "fileChange" ? (
        <FileChanges item={item} isAsked />
      ) : (
        <p className="warn">The edit could not be loaded. Decline it unless you know what it does.</p>
      )}
    </AskCard>
  );
}

export function PermissionsApproval({
  id,
  params: { permissions, reason },
}: AskOf<"item/permissions/requestApproval">) {
  const replies = [
    { label: "Allow for this turn", key: "Y", result: { permissions, scope: "turn" } },
    { label: "Allow for session", key: "A", result: { permissions, scope: "session" } },
    { label: "Decline", key: "N", result: { permissions: {} } },
  ];
  return (
    <AskCard id={id} icon={KeyRound} title="Grant more access?" replies={replies}>
      {reason && <p>{reason}</p>}
      <Grant permissions={permissions} />
    </AskCard>
  );
}
