import fc from "fast-check";
import { expect, test } from "vitest";
import { type CallEvent, type CallState, hasEnded, nextState } from "../../src/calls/model/states.js";

const EXPIRES_AT = 1000;
const NEXT = {
  queued: ["cancelled", "failed", "unknown"],
  running: ["running", "queued", "success", "failed", "cancelled", "unknown"],
  unknown: ["success", "failed"],
  success: [],
  failed: [],
  cancelled: [],
};

const optional = <Value>(value: fc.Arbitrary<Value>) => fc.option(value, { nil: undefined });
const retry = optional(fc.record({ delayMs: fc.constantFrom(0, 100, 2000) }));
const result = fc.oneof(
  fc.record({ status: fc.constant("success"), ran: fc.constant(true), cost: optional(fc.constantFrom("0.5", "9")) }),
  fc.record({ status: fc.constant("cancelled"), ran: fc.constant(true) }),
  { weight: 4, arbitrary: fc.record({ status: fc.constantFrom("failed", "unknown"), ran: fc.boolean(), retry }) },
);
const from = fc.constantFrom("holder", "holder", "holder", "earlier attempt", "stranger");
const step = fc.oneof(
  { weight: 6, arbitrary: fc.record({ type: fc.constant("result"), from, result }) },
  { weight: 6, arbitrary: fc.constant({ type: "claim" } as const) },
  { weight: 2, arbitrary: fc.constant({ type: "deadline" } as const) },
  fc.constant({ type: "cancel" } as const),
  fc.constant({ type: "drop", error: { reason: "expired", message: "" } } as const),
  fc.record({ type: fc.constant("resolve"), status: fc.constantFrom("success", "failed") }),
);
const steps = fc.array(fc.tuple(step, fc.nat(80)), { maxLength: 40, size: "max" });

test("no order of events repeats an effect, reopens an end or overcharges", () => {
  const seen = new Set<string>();
  const property = fc.property(fc.boolean(), fc.integer({ min: 1, max: 4 }), steps, (idempotent, maxAttempts, all) => {
    const plan = { provider: "p", version: "1", idempotent, timeoutMs: 1, maxAttempts, cost: "1" };
    const fresh = { turn: 1, attempt: 0, holder: null, runs: 0, cancelRequested: false, expiresAt: EXPIRES_AT };
    let call: CallState = { status: "queued", plan, ...fresh };
    let now = 0;
    // Counted apart from the state: attempts that started, less those that provably never left.
    let effects = 0;
    for (const [action, elapsed] of all) {
      now += elapsed;
      if (action.type === "claim") {
        if (call.status !== "queued") continue;
        call = { ...call, status: "running", attempt: call.attempt + 1, holder: "holder" };
        expect(++effects).toBeLessThanOrEqual(idempotent ? maxAttempts : 1);
        expect(call.cancelRequested).toBe(false);
        continue;
      }
      const event: CallEvent =
        action.type === "result"
          ? {
              ...action,
              attempt: call.attempt - Number(action.from === "earlier attempt"),
              holder: action.from === "stranger" ? "stranger" : "holder",
            }
          : action;
      const next = nextState(call, event, now);
      if (action.type === "result" && action.from !== "holder") expect(next).toBeUndefined();
      if (!next) continue;
      if (event.type === "result" && call.status === "running" && !event.result.ran) effects--;

      seen.add(`${call.status} ${next.status}`);
      expect(NEXT[call.status]).toContain(next.status);
      if (call.cancelRequested) expect(next.cancelRequested).toBe(true);
      if (next.status === "queued") expect(next.runs).toBe(effects);
      if (next.status === "queued") expect(now + (next.retry?.delayMs ?? 0)).toBeLessThan(EXPIRES_AT);
      const unsent = call.status === "queued" || (event.type === "result" && !event.result.ran);
      if (unsent && effects > Number(call.status === "unknown")) expect(["queued", "unknown"]).toContain(next.status);
      if (event.type === "deadline") expect(["queued", "unknown"]).toContain(next.status);
      if (hasEnded(next.status)) expect(effects > 0 ? ["0.5", "1"] : ["0"]).toContain(next.cost);
      call = { ...call, status: next.status, runs: next.runs, cancelRequested: next.cancelRequested };
      expect(nextState(call, event, now)).toBeUndefined();
    }
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
  expect(seen.size).toBe(Object.values(NEXT).flat().length);
});

test("a call is delivered again, or fails as never run, only if no attempt may have had an effect", () => {
  const error = { reason: "lost", message: "" };
  const steps = fc.array(
    fc.constantFrom("claim", "claim", "lose", "deadline", "never_ran", "unsent", "cancel", "drop", "restore"),
    { maxLength: 12, size: "max" },
  );
  const seen = new Set<string>();
  const property = fc.property(fc.boolean(), retry, steps, (idempotent, retry, all) => {
    const plan = { provider: "p", version: "1", idempotent, timeoutMs: 1, maxAttempts: 3, cost: "1" };
    const fresh = { turn: 1, attempt: 0, runs: 0, mayHaveRun: false, cancelRequested: false, expiresAt: EXPIRES_AT };
    let call: CallState = { status: "queued", holder: "h", plan: { ...plan, checkable: "declared" }, ...fresh };
    // The attempts that may have had an effect. Those that a restore has lost are known as 0.
    const doubtful = new Set<number>();
    for (const action of all) {
      const { attempt, status } = call;
      if (action === "claim") {
        if (status !== "queued") continue;
        if (!idempotent) expect([...doubtful]).toEqual([]);
        call = { ...call, status: "running", attempt: attempt + 1 };
        doubtful.add(call.attempt);
        continue;
      }
      if (action === "restore") {
        if (hasEnded(status) && status !== "unknown") continue;
        doubtful.add(0);
        call = { ...call, runs: call.runs + 1 };
      }
      const ran = action === "lose";
      const result = { status: ran ? "unknown" : "failed", ran, error, retry } as const;
      const events: Record<string, CallEvent> = {
        lose: { type: "result", attempt, holder: "h", result },
        unsent: { type: "result", attempt, holder: "h", result },
        never_ran: { type: "never_ran", attempt, retry },
        deadline: { type: "deadline" },
        cancel: { type: "cancel" },
      };
      if ((action === "never_ran" || action === "unsent") && attempt > 0) doubtful.delete(attempt);
      const next = nextState(call, events[action] ?? { type: "drop", error }, 0);
      if (!next) continue;
      if (next.status === "failed" || next.status === "cancelled") expect([...doubtful]).toEqual([]);
      if (action === "never_ran") seen.add(`${status} ${next.status}`);
      const doubt = next.status === "running" ? (call.doubt ?? next.error) : undefined;
      call = { ...call, status: next.status, runs: next.runs, cancelRequested: next.cancelRequested, doubt };
    }
  });
  fc.assert(property, { seed: 3, numRuns: 5000 });
  expect([...seen].sort()).toEqual([
    "running cancelled",
    "running failed",
    "running queued",
    "running unknown",
    "unknown failed",
  ]);
});
