// What the thread will take up by itself: queued messages, and its goal.

import { ArrowDown, ArrowUp, ListEnd, Pause, Pencil, Play, Target, X } from "lucide-react";
import { call } from "../hub/connection";
import { IconButton } from "../parts/buttons";
import { FormDialog } from "../parts/Dialog";
import type { GoalStatus, Queued } from "../protocol";
import { useConversation } from "../state/conversations";
import { asDraft, asInput } from "../state/drafts";
import { showDialog } from "../state/view";

const GOAL_STATES: Record<GoalStatus, string> = {
  active: "Goal",
  paused: "Paused",
  blocked: "Blocked",
  usageLimited: "At a usage limit",
  budgetLimited: "Out of budget",
  complete: "Done",
};

function edit(threadId: string, { id, input }: Queued) {
  const rest = input.filter((part) => part.type !== "text");
  const save = (text: string) =>
    call("thread/queue/update", {
      threadId,
      queuedSubmissionId: id,
      input: [...asInput({ text, images: [] }), ...rest],
    });
  showDialog(
    <FormDialog title="Edit queued message" action="Save" submit={(field) => save(field("text"))}>
      <textarea name="text" aria-label="Queued message" rows={5} defaultValue={asDraft(input).text} />
    </FormDialog>,
  );
}

export function Queue({ threadId, isRunning }: { threadId: string; isRunning: boolean }) {
  const queue = useConversation(threadId, (state) => state.queue);
  function move(from: number, to: number) {
    const ids = queue.map(({ id }) => id);
    ids.splice(to, 0, ...ids.splice(from, 1));
    return call("thread/queue/reorder", { threadId, queuedSubmissionIds: ids });
  }
  if (queue.length === 0) return null;
  return (
    <ol className="tray" aria-label="Queued messages">
      {queue.map((entry, index) => {
        const named = { threadId, queuedSubmissionId: entry.id };
        return (
          <li key={entry.id}>
            <ListEnd />
            <span className="clipped">{asDraft(entry.input).text || "An image"}</span>
            {!isRunning && <IconButton icon={Play} label="Send now" run={() => call("thread/queue/start", named)} />}
            {queue.length > 1 && (
              <>
                <IconButton icon={ArrowUp} label="Move up" disabled={index === 0} run={() => move(index, index - 1)} />
                <IconButton
                  icon={ArrowDown}
                  label="Move down"
                  disabled={index === queue.length - 1}
                  run={() => move(index, index + 1)}
                />
              </>
            )}
            <IconButton icon={Pencil} label="Edit" run={() => edit(threadId, entry)} />
            <IconButton icon={X} label="Remove" run={() => call("thread/queue/delete", named)} />
          </li>
        );
      })}
    </ol>
  );
}

export function Goal({ threadId }: { threadId: string }) {
  const goal = useConversation(threadId, (state) => state.goal);
  if (!goal) return null;
  const isActive = goal.status === "active";
  return (
    <ul className="tray" aria-label="Goal">
      <li>
        <Target />
        <span className="badge">{GOAL_STATES[goal.status]}</span>
        <span className="clipped">{goal.objective}</span>
        {goal.status !== "complete" && (
          <IconButton
            icon={isActive ? Pause : Play}
            label={isActive ? "Pause the goal" : "Resume the goal"}
            run={() => call("thread/goal/set", { threadId, status: isActive ? "paused" : "active" })}
          />
        )}
        <IconButton icon={X} label="Clear the goal" run={() => call("thread/goal/clear", { threadId })} />
      </li>
    </ul>
  );
}
