import { expect, test } from "vitest";
import { checkHistory } from "./checker.js";
import { checkCalls } from "./rules/calls.js";
import { RULES } from "./rules/rules.js";
import { checkSlots } from "./rules/slots.js";
import { checkStreams } from "./rules/streams.js";
import { checkTotals, DAY_MS } from "./rules/totals.js";

// One sound call, r, and a second, s, that was sent after r had ended.
const success = { callId: "c", status: "success", mayHaveRun: true };
const send = { kind: "send", id: "r", at: 10 };
const effect = { kind: "effect", id: "r", from: 20, at: 30, idempotent: false, attempt: 1, cost: "0.5" };
const answer = { kind: "answer", id: "r", at: 40, ...success, content: '{"id":"r"}' };
const watched = { kind: "watched", by: "w", cursor: 1, at: 50, ...success };
const listed = { caller: "a", capability: "t", attempts: 1, cost: "0.5", acceptedAt: 15 };
const final = { kind: "final", id: "r", at: 9000, ...success, ...listed };
const ending = (end) => [answer, watched, final].map((entry) => ({ ...entry, ...end }));
const second = { id: "s", callId: "d" };
const [send2, watched2, final2] = [
  { ...send, ...second, at: 60 },
  { ...watched, ...second, cursor: 2, at: 90 },
  { ...final, ...second },
];

const watcher = { kind: "reading", by: "w", stream: "receipts", caller: "" };
const subscribers = ["w", "x"].map((by) => ({ kind: "reading", by, stream: "events" }));
const published = { kind: "published", id: "e", cursor: 7, at: 40 };
const received = ["w", "x"].map((by) => ({ kind: "received", by, id: "e", cursor: 7 }));

const limit = { kind: "limit", capability: "t", limit: 1 };
const held = { kind: "held", capability: "t", id: "h", at: 100 };
const released = { kind: "released", at: 200 };
const overlapping = [limit, held, effect, final, { ...effect, ...second, from: 29, at: 70 }];

const budget = { kind: "budget", agent: "a", calls: 1, cost: "0.5", usedCalls: 1, usedCost: "0.5", day: 0 };
const usage = ["a/t", "a/", "/t", "/"].map((pair) => {
  const [agent, capability] = pair.split("/");
  return { kind: "usage", agent, capability, counts: { calls: 1, failures: 0, timeouts: 0 }, cost: "0.5" };
});
const counts = { calls: 1, successes: 1, failures: 0, cancelled: 0, unknown: 0, queued: 0 };
const overview = { kind: "overview", hours: 2, counts, cost: "0.5" };
const audited = { kind: "audited", id: "r", caller: "a", capability: "t" };
const counted = [final, ...usage, audited];

const SOUND = [
  ...[send, effect, answer, watcher, watched, ...subscribers, published, ...received],
  ...[limit, held, released, budget, overview, ...counted],
];

/** By the part of the checker and the rule: histories that break that rule and no other of the part. */
const BROKEN = new Map([
  [
    checkCalls,
    {
      ends: { "a call that is lost": [{ ...answer, status: "queued" }] },
      oneCall: {
        "two answers": [effect, answer, { ...answer, callId: "d" }, final],
        "two receipts": [effect, final, { ...final, callId: "d" }],
      },
      served: { "a resend is taken for another call": [{ kind: "rejected", id: "r", reason: "request_id_reused" }] },
      once: { "two effects": [effect, effect, answer, final] },
      bounded: { "four effects": [...Array(4).fill({ ...effect, idempotent: true }), answer, final] },
      effect: { "no effect": [answer, final], "another's result": [effect, { ...answer, content: "{}" }, final] },
      neverStarted: {
        "may_have_run is false": [effect, ...ending({ status: "cancelled", mayHaveRun: false, cost: "0" })],
        "a check is said to deny it": [effect, ...ending({ status: "failed", reason: "never_ran" })],
        "it was refused": [{ kind: "refused", id: "r" }, effect, final],
        "it has no receipt": [effect],
      },
      quiet: { "an effect after a cancel": [{ ...effect, at: 45 }, ...ending({ status: "cancelled" })] },
      final: { "two ends": [effect, { ...answer, status: "failed" }, watched, final] },
      mayHaveRun: {
        "it went back": [
          { ...answer, status: "running" },
          ...ending({ status: "failed", mayHaveRun: false, cost: "0" }),
        ],
      },
      known: { "it stays unknown": ending({ status: "unknown", capability: "tool.checked" }) },
      charged: {
        "the wrong cost": [effect, ...ending({ cost: "0.6" })],
        "a free effect": [effect, ...ending({ status: "failed", cost: "0" })],
        "a cost for nothing": ending({ status: "cancelled", mayHaveRun: false }),
      },
    },
  ],
  [
    checkStreams,
    {
      watched: {
        "an end is skipped": [watcher, final],
        "an end is repeated": [watcher, watched, { ...watched, cursor: 2 }, final],
        "an unknown is skipped": [watcher, { ...answer, status: "unknown" }, watched, final],
        "one watcher of two skips": [watcher, { ...watcher, by: "x", caller: "a" }, watched, final],
      },
      events: {
        "it is skipped": [subscribers[0], published],
        "one subscriber of two skips": [...subscribers, received[0]],
        "it is stored twice": [subscribers[0], received[0], { ...received[0], cursor: 8 }],
        "it has another cursor": [subscribers[0], { ...published, cursor: 6 }, received[0]],
      },
      order: {
        "a cursor goes back": [watcher, watched2, watched, final, final2],
        "a later call comes first": [watcher, answer, send2, watched2, { ...watched, cursor: 3 }, final, final2],
        "a later event comes first": [
          subscribers[0],
          published,
          send2,
          { ...received[0], id: "s", cursor: 6 },
          received[0],
        ],
      },
    },
  ],
  [
    checkSlots,
    {
      slots: {
        "two calls overlap": [...overlapping, final2],
        "one call too many is held": [limit, held, { ...held, id: "i" }, released],
      },
      slotsFree: {
        "a slot has leaked": [limit, released],
        "it is free too late": [limit, { ...held, at: 201 }, released],
      },
    },
  ],
  [
    checkTotals,
    {
      budgetUse: {
        "a call too many": [...counted, { ...budget, usedCalls: 2 }],
        "a cost too few": [...counted, { ...budget, agent: "", usedCost: "0.499999" }],
      },
      budgetLimit: {
        "by calls": [...counted, { ...budget, calls: 0 }],
        "by cost": [...counted, { ...budget, cost: "0.4" }],
      },
      reports: {
        "a row is missing": [final, audited, ...usage.slice(1)],
        "a row has no calls behind it": [...counted, { ...usage[0], agent: "b" }],
        "a cost is wrong": [final, audited, { ...usage[0], cost: "1" }, ...usage.slice(1)],
        "a settled call still counts as unknown": [...counted, { ...overview, counts: { ...counts, unknown: 1 } }],
      },
      audit: { "a row is missing": [final, ...usage], "a row is repeated": [...counted, audited] },
    },
  ],
]);

const CASES = [...BROKEN].flatMap(([check, rules]) =>
  Object.entries(rules).flatMap(([rule, cases]) =>
    Object.entries(cases).map(([how, history]) => ({ check, rule, how, history })),
  ),
);

test("a sound history breaks no rule, even when a late result settles it", () => {
  expect(checkHistory(SOUND)).toEqual([]);
  expect(checkHistory([{ ...watched, status: "unknown", cursor: 0.5, at: 0 }, ...SOUND])).toEqual([]);
});

test("every rule has a history that breaks it", () => {
  expect(new Set(CASES.map(({ rule }) => rule))).toEqual(new Set(Object.keys(RULES)));
});

test.for(CASES)("the rule $rule is broken when: $how", ({ check, rule, history }) => {
  expect(check(history).map((violation) => violation.rule)).toEqual([rule]);
  expect(checkHistory(history)).toEqual(expect.arrayContaining(check(history)));
});

test("an attempt that Reach has given up on may overlap the next holder of its slot", () => {
  expect(checkSlots([...overlapping, final2, { ...watched2, status: "unknown" }])).toEqual([]);
  expect(checkSlots([...overlapping, { ...final2, attempts: 2 }])).toEqual([]);
});

test("a call counts against the budget of the day on which it was accepted", () => {
  const nextDay = { ...budget, day: 1, usedCalls: 0, usedCost: "0" };
  expect(checkTotals([...counted, nextDay])).toEqual([]);
  expect(checkTotals([{ ...final, acceptedAt: DAY_MS }, ...usage, audited, nextDay])).toEqual([
    { rule: "budgetUse", id: "a" },
  ]);
});
