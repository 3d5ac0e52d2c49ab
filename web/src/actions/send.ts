// Putting the user's words and choices to a thread.

import { call } from "../hub/connection";
import type { SettingsChange, UserInput } from "../protocol";
import { asChange, type Choices } from "../state/choices";
import { runningTurn } from "../state/conversation";
import { conversation, update } from "../state/conversations";
import { asInput } from "../state/drafts";

/** Shows the message at once, until the thread has it. */
async function showing(
  threadId: string,
  input: UserInput[],
  deliver: (clientUserMessageId: string) => Promise<unknown>,
) {
  const clientId = crypto.randomUUID();
  update(threadId, ({ pending }) => ({ pending: [...pending, { clientId, input }] }));
  try {
    await deliver(clientId);
  } catch (error) {
    update(threadId, ({ pending }) => ({ pending: pending.filter((sent) => sent.clientId !== clientId) }));
    throw error;
  }
}

/** While the thread is at work, the message waits in its queue. */
export function send(threadId: string, input: UserInput[], settings?: SettingsChange): Promise<unknown> {
  const state = conversation(threadId);
  if (runningTurn(state) || state.pending.length > 0) {
    return call("thread/queue/add", { threadId, input, clientUserMessageId: crypto.randomUUID() });
  }
  return showing(threadId, input, (clientUserMessageId) =>
    call("turn/start", { threadId, input, clientUserMessageId, ...settings }),
  );
}

/** Puts the message into the turn that is running. */
export function steer(threadId: string, input: UserInput[]): Promise<unknown> {
  const expectedTurnId = runningTurn(conversation(threadId))?.id;
  if (!expectedTurnId) return send(threadId, input);
  return showing(threadId, input, (clientUserMessageId) =>
    call("turn/steer", { threadId, input, clientUserMessageId, expectedTurnId }),
  );
}

export async function stop(threadId: string) {
  const turnId = runningTurn(conversation(threadId))?.id;
  if (turnId) await call("turn/interrupt", { threadId, turnId });
}

export async function choose(threadId: string, picked: Partial<Choices>) {
  const current = conversation(threadId).choices;
  if (current) await call("thread/settings/update", { threadId, ...asChange(current, picked) });
}

export async function implementPlan(threadId: string) {
  await choose(threadId, { mode: "default" });
  await send(threadId, asInput({ text: "Implement the plan.", images: [] }));
}
