// JSON-RPC with the hub, over a link that is opened again whenever it breaks.

import { create } from "zustand";
import { version } from "../../package.json";
import { host, type Link, type Workspace } from "../host";
import type { HubEvent, Method, ParamsOf, ResultOf } from "../protocol";
import { Failure, lostConnection } from "./failure";

const DELTA_BATCH_MS = 50;
const LONGEST_RETRY_MS = 4000;
const SILENCE_STEP_MS = 10_000;

interface ConnectionState {
  codexHome?: string;
  workspace?: Workspace;
  /** Counts the connections made, so that what was read from the hub can be read again. */
  epoch: number;
  /** Why there is no connection now. */
  failure?: Failure;
}

export const useConnection = create<ConnectionState>(() => ({ epoch: 0 }));

/** For what is drawn only once there has been a connection. */
export const useWorkspace = () => useConnection((state) => state.workspace as Workspace);

const calls = new Map<number, { resolve(result: never): void; reject(failure: Failure): void }>();
const listeners: ((events: HubEvent[]) => void)[] = [];
let link: Link | undefined;
let lastId = 0;
let silentSteps = 0;
let batch: HubEvent[] = [];

export function onEvents(listener: (events: HubEvent[]) => void) {
  listeners.push(listener);
}

/** Cutting a text can leave half a character, which the hub could not read. */
const encoded = (message: object) =>
  JSON.stringify(message, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));

export function call<M extends Method>(method: M, params: ParamsOf<M>): Promise<ResultOf<M>> {
  return new Promise((resolve, reject) => {
    if (!link) return reject(lostConnection());
    calls.set(++lastId, { resolve, reject });
    link.send(encoded({ id: lastId, method, params }));
  });
}

export function answer(id: number, result: unknown) {
  if (!link) throw lostConnection();
  link.send(encoded({ id, result }));
}

function deliver() {
  const events = batch;
  batch = [];
  if (events.length > 0) for (const listener of listeners) listener(events);
}

/** Deltas wait a moment for more. Any other message sends them on first, so the order is kept. */
function receive(text: string) {
  silentSteps = 0;
  const message = JSON.parse(text);
  if (message.method) batch.push(message);
  if (/delta$/i.test(message.method)) {
    if (batch.length === 1) setTimeout(deliver, DELTA_BATCH_MS);
    return;
  }
  deliver();
  if (message.method) return;
  const waiting = calls.get(message.id);
  calls.delete(message.id);
  if (message.error) waiting?.reject(Failure.fromHub(message.error));
  else waiting?.resolve(message.result as never);
}

function drop() {
  link = undefined;
  for (const waiting of calls.values()) waiting.reject(lostConnection());
  calls.clear();
}

/** A link can die without closing, as a forwarded port does. A slow call is told apart by asking something quick. */
function watchForSilence(giveUp: () => void) {
  silentSteps = 0;
  return setInterval(() => {
    silentSteps = calls.size > 0 ? silentSteps + 1 : 0;
    if (silentSteps === 1) call("thread/loaded/list", { limit: 1 }).catch(() => {});
    if (silentSteps > 3) giveUp();
  }, SILENCE_STEP_MS);
}

export async function stayConnected(): Promise<never> {
  for (let failures = 0; ; failures++) {
    let onEnd = () => {};
    const closed = new Promise<void>((resolve) => (onEnd = resolve));
    let failure = lostConnection();
    // A link that was given up may still speak, or close, when the next is in use.
    let isOver = false;
    const end = () => {
      if (isOver) return;
      isOver = true;
      link?.close();
      drop();
      onEnd();
    };
    const watch = watchForSilence(end);
    try {
      const opened = await host.connect((message) => isOver || receive(message), end);
      link = opened;
      const { codexHome } = await call("initialize", {
        clientInfo: { name: host.name, version },
        capabilities: { experimentalApi: true },
        tieline: { titles: true, keepTurns: true },
      });
      useConnection.setState({ codexHome });
      useConnection.setState(({ epoch }) => ({ workspace: opened.workspace, epoch: epoch + 1, failure: undefined }));
      failures = 0;
      await closed;
    } catch (error) {
      failure = Failure.of(error);
      end();
    }
    clearInterval(watch);
    useConnection.setState({ failure });
    await new Promise((resolve) => setTimeout(resolve, Math.min(400 * 2 ** failures, LONGEST_RETRY_MS)));
  }
}
