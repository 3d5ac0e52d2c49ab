import { expect, test } from "vitest";
import type { HubEvent, Turn } from "../src/protocol";
import { apply, type Conversation, UNLOADED, withNewestPage, withOlderPage } from "../src/state/conversation";
import { rowsOf } from "../src/transcript/rows";
import { seeded } from "./seeded";

const turn = (id: string, status = "completed", agent = "claude") =>
  ({ id, status, items: [], tieline: { agent } }) as unknown as Turn;
const event = (method: string, params: object) => ({ method, params: { threadId: "t", ...params } }) as HubEvent;

function eventsOfTurn(turnId: string, words: number, agent?: string): HubEvent[] {
  const item = { id: "reply", type: "agentMessage", text: "" };
  return [
    event("turn/started", { turn: turn(turnId, "inProgress", agent) }),
    event("item/started", { turnId, item }),
    ...Array.from({ length: words }, (_, word) =>
      event("item/agentMessage/delta", { turnId, itemId: "reply", delta: `${word} ` }),
    ),
    event("turn/completed", { turn: turn(turnId, "completed", agent) }),
  ];
}

test("a page that misses some events and resumes ends like one that missed none", () => {
  for (let seed = 1; seed <= 200; seed++) {
    const next = seeded(seed);
    const events = ["a", "b", "c", "d", "e"].flatMap((id) => eventsOfTurn(id, next(5)));
    const [lost, back] = [next(events.length), next(events.length)].sort((one, other) => one - other);
    const stored = events.slice(0, back).reduce(apply, UNLOADED).turns.toReversed();

    const resumed = withNewestPage(events.slice(0, lost).reduce(apply, UNLOADED), {
      data: stored.slice(0, 2),
      nextCursor: "older",
    });
    const whole = withOlderPage(events.slice(back).reduce(apply, resumed), "older", { data: stored.slice(2) });

    expect(whole.turns).toEqual(events.reduce(apply, UNLOADED).turns);
  }
});

test("a delta leaves the rows of other turns as they were, and a new agent gets a row", () => {
  const [delta, ...earlier] = [...eventsOfTurn("a", 1), ...eventsOfTurn("b", 2, "codex").slice(0, -1)].toReversed();
  const before = earlier.toReversed().reduce(apply, UNLOADED);

  const [old, fresh] = [rowsOf(before), rowsOf(apply(before, delta))];

  expect(fresh.map(({ kind }) => kind)).toEqual(["item", "end", "switch", "item", "working"]);
  expect([0, 1, 3].map((index) => fresh[index] === old[index])).toEqual([true, true, false]);
});

test("a notice between turns is shown until the next turn takes it over, and not again after that", () => {
  const messages = (state: Conversation) =>
    rowsOf(state).flatMap((row) => (row.kind === "notice" ? row.notice.message : []));
  const between = [...eventsOfTurn("a", 1), event("warning", { message: "Mind" })].reduce(apply, UNLOADED);
  const next = { ...turn("b", "inProgress"), tieline: { agent: "claude", notices: between.notices } };

  expect([between, apply(between, event("turn/started", { turn: next }))].map(messages)).toEqual([["Mind"], ["Mind"]]);
  const ended = event("turn/completed", { turn: { ...next, status: "completed" } });
  expect(messages([ended, event("warning", { message: "Mind" })].reduce(apply, between))).toEqual(["Mind"]);
});

test("a run of retries is one row", () => {
  const retries = [1, 2, 3].map((count) =>
    event("error", { turnId: "a", willRetry: true, error: { message: `Retry ${count}` } }),
  );
  const state = [...eventsOfTurn("a", 1).slice(0, -1), ...retries].reduce(apply, UNLOADED);
  expect(rowsOf(state).flatMap((row) => (row.kind === "notice" ? row.notice.message : []))).toEqual(["Retry 3"]);
});
