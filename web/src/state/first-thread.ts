import { type AutoResume, host, threadsOf, type Workspace } from "../host";
import { call } from "../hub/connection";

/** The thread that the page opens with, if any. */
export async function firstThread(workspace: Workspace, autoResume: AutoResume): Promise<string | undefined> {
  if (autoResume === "off") return undefined;
  const last = host.recall<string>("lastThread");
  const [remembered, latest] = await Promise.all([
    call("thread/list", { includedThreadIds: last ? [last] : [] }),
    call("thread/list", { ...threadsOf(workspace), sortKey: "recency_at", limit: 20 }),
  ]);
  const others = autoResume === "mappedOnly" ? [] : latest.data;
  return (remembered.data[0] ?? others.find((thread) => !thread.parentThreadId))?.id;
}
