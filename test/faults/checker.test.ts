import { expect, test } from "vitest";
import { checkHistory, RULES } from "./checker.js";

const success = { callId: "c", status: "success", mayHaveRun: true };
const answer = { kind: "answer", id: "r", at: 2, ...success, content: '{"id":"r"}' };
const effect = { kind: "effect", id: "r", at: 1, idempotent: false };
const watched = { kind: "watched", cursor: "1", at: 3, ...success };
const final = { kind: "final", id: "r", at: 9000, ...success };
const ending = (end) => [answer, watched, final].map((entry) => ({ ...entry, ...end }));

const BROKEN = {
  ends: [{ ...answer, status: "queued" }],
  oneCall: [effect, answer, { ...answer, callId: "d" }, watched, final],
  once: [effect, effect, answer, watched, final],
  bounded: [...Array(4).fill({ ...effect, idempotent: true }), answer, watched, final],
  effect: [answer, watched, final],
  neverStarted: [effect, ...ending({ status: "cancelled", mayHaveRun: false })],
  quiet: [{ ...effect, at: 5 }, ...ending({ status: "cancelled" })],
  final: [effect, { ...answer, status: "failed" }, watched, final],
  mayHaveRun: [{ ...answer, status: "running" }, ...ending({ status: "failed", mayHaveRun: false })],
  watched: [effect, answer, final],
};

test("a sound history breaks no rule, even when a late result settles it", () => {
  expect(checkHistory([effect, answer, watched, final])).toEqual([]);
  expect(checkHistory([{ ...watched, status: "unknown", at: 0 }, effect, answer, watched, final])).toEqual([]);
});

test.for(Object.keys(RULES))("a history that breaks only the rule %s is caught", (rule) => {
  expect(checkHistory(BROKEN[rule])).toEqual([{ rule, id: "r" }]);
});

test("an effect under a refused id is caught", () => {
  expect(checkHistory([{ kind: "refused", id: "r" }, effect])).toEqual([{ rule: "neverStarted", id: "r" }]);
});
