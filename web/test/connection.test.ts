import { afterAll, expect, test, vi } from "vitest";
import { call, stayConnected, useConnection } from "../src/hub/connection";

const hub = vi.hoisted(() => ({ isSilent: false }));
vi.mock("../src/host", () => ({
  host: {
    connect: async (receive: (message: string) => void) => ({
      workspace: {},
      close() {},
      send(message: string) {
        const { id, method } = JSON.parse(message);
        if (!hub.isSilent && method !== "tieline/history/sync") receive(JSON.stringify({ id, result: {} }));
      },
    }),
  },
}));
afterAll(() => void vi.useRealTimers());

test("a slow call is waited for, but a link that has gone silent is opened again", async () => {
  vi.useFakeTimers();
  stayConnected();
  await vi.advanceTimersByTimeAsync(0);
  const slow = call("tieline/history/sync", {}).catch((failure) => failure.code);

  await vi.advanceTimersByTimeAsync(300_000);
  expect(useConnection.getState()).toMatchObject({ epoch: 1, failure: undefined });

  hub.isSilent = true;
  await vi.advanceTimersByTimeAsync(40_000);
  expect(await slow).toBe("connection-lost");

  hub.isSilent = false;
  await vi.advanceTimersByTimeAsync(5000);
  expect(useConnection.getState()).toMatchObject({ epoch: 2, failure: undefined });
});
