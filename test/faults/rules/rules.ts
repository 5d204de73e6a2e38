export const RULES = {
  ends: "every acknowledged call ends",
  oneCall: "a request id names one call",
  served: "a call, a resend, a cancel or a callback is turned down only because of an outage or a limit",
  once: "no effect of a non-idempotent call happens twice",
  bounded: "an idempotent call runs at most max_attempts times",
  effect: "a success has its effect and its own result",
  neverStarted: "a call reported as never started has no effect",
  quiet: "a non-idempotent call has no effect after its final receipt",
  final: "no final receipt changes",
  mayHaveRun: "may_have_run never goes back to false",
  known: "a non-idempotent call whose offer has a check does not stay unknown",
  charged: "a call with an effect is charged, a success at its provider's cost, and one that never started is not",
  watched: "WatchReceipts gives every call's end, and each change once",
  events: "Subscribe gives every event once, under the cursor that Publish gave",
  order: "cursors rise, and what was acknowledged before another was sent comes first",
  slots: "providers never have more calls at work than max_concurrency, but for attempts that Reach has given up on",
  slotsFree: "after the faults, every slot can be used at once",
  budgetUse: "a budget's use is what the receipts add up to",
  budgetLimit: "no budget is passed",
  reports: "the usage and the overview are what the receipts add up to",
  audit: "the audit has one allowed call for each receipt",
} as const;

export interface Violation {
  rule: keyof typeof RULES;
  /** The call, event, capability, budget or figure that shows it. */
  id: string;
}
