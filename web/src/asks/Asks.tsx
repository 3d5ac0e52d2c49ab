import { useConversation } from "../state/conversations";
import { CommandApproval, EditApproval, PermissionsApproval } from "./approvals";
import { Elicitation, Questions } from "./forms";

/** The oldest open request. The next takes its place. */
export function Asks({ threadId }: { threadId: string }) {
  const ask = useConversation(threadId, ({ asks }) => asks[0]);
  switch (ask?.method) {
    case "item/commandExecution/requestApproval":
      return <CommandApproval key={ask.id} {...ask} />;
    case "item/fileChange/requestApproval":
      return <EditApproval key={ask.id} {...ask} />;
    case "item/permissions/requestApproval":
      return <PermissionsApproval key={ask.id} {...ask} />;
    case "item/tool/requestUserInput":
      return <Questions key={ask.id} {...ask} />;
    case "mcpServer/elicitation/request":
      return <Elicitation key={ask.id} {...ask} />;
    default:
      return null;
  }
}
