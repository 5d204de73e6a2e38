import { create } from "@bufbuild/protobuf";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { AttemptSchema } from "../../gen/reach/v1/callback_pb.js";
import type { Adapter } from "../../src/adapters/adapter.js";
import type { Callbacks } from "../../src/link/callbacks.js";
import { execute } from "../../src/link/execute.js";
import type { LocalOffer } from "../../src/link/link-file.js";
import { judge } from "../../src/link/outbox/verdict.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function start(deliver: Adapter["deliver"]) {
  const stop = new AbortController();
  const reportedAt: number[] = [];
  const parts = {
    adapter: { deliver, close: async () => {} },
    callbacks: { url: "", tokenOf: () => "", open: () => () => {} } as unknown as Callbacks,
    offer: { endpoint: { type: "agent", url: "" } } as LocalOffer,
  };
  const control = {
    signal: stop.signal,
    progress: async () => void reportedAt.push(Date.now()),
    ask: () => Promise.reject(new Error("Nothing here asks")),
  };
  const result = execute(parts, create(AttemptSchema, { timeoutMs: 9000 }), control);
  return { result, reportedAt, stop: (reason: string) => stop.abort({ reason }) };
}

test("after a 202, the deadline is moved on well before it passes, until the call expires", async () => {
  const { result, reportedAt, stop } = start(async () => ({ kind: "accepted" }));
  await vi.advanceTimersByTimeAsync(3_600_000);
  const times = [...reportedAt, Date.now()];
  expect(Math.max(...times.slice(1).map((at, before) => at - (times[before] as number)))).toBe(3000);
  stop("timeout");
  expect((await result).outcome).toBe("unknown");
  expect(vi.getTimerCount()).toBe(0);
});

test("an adapter that ignores a cancel still meets a deadline", async () => {
  const { result, stop } = start(async (_endpoint, _delivery, { deadline }) => {
    await new Promise((resolve) => deadline.addEventListener("abort", resolve));
    return { kind: "unknown", reason: "timeout", message: "" };
  });
  stop("cancelled");
  await vi.advanceTimersByTimeAsync(9000);
  expect((await result).error?.reason).toBe("timeout");
});

test.each([
  ["rate_limited", { mayHaveArrived: false, afterMs: 700 }],
  ["overloaded", { mayHaveArrived: false }],
  ["store_unavailable", { mayHaveArrived: false }],
  ["unauthenticated", { mayHaveArrived: false }],
  ["acceptance_unknown", { mayHaveArrived: true }],
  ["budget_exceeded", { state: "refused" }],
  ["permission_denied", { state: "refused" }],
])("a forwarded dispatch that meets %s", (reason, verdict) => {
  const body = JSON.stringify({ error: { reason, message: "", retry_after_ms: 700 } });
  expect(judge({ status: 400, body })).toMatchObject(verdict);
});

test.each([200, 404, 502])("a proxy's page with the status %i neither ends nor loses a dispatch", (status) => {
  expect(judge({ status, body: "<html>Sign in to the network</html>" })).toMatchObject({ mayHaveArrived: true });
});
