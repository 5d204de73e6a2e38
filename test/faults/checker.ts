import { entriesOf, type History, type Seen } from "./history.js";
import { checkCalls } from "./rules/calls.js";
import type { Violation } from "./rules/rules.js";
import { checkSlots, mostAtWork } from "./rules/slots.js";
import { checkStreams } from "./rules/streams.js";
import { checkTotals } from "./rules/totals.js";
import { CHECKED } from "./workload.js";

export function checkHistory(history: History): Violation[] {
  return [checkCalls, checkStreams, checkSlots, checkTotals].flatMap((check) => check(history));
}

/** How often each value occurs. */
function tally(values: string[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const value of values.toSorted()) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}

function countUnknown(calls: Seen[]): { calls: number; unknown: number } {
  return { calls: calls.length, unknown: calls.filter(({ status }) => status === "unknown").length };
}

export function summarize(history: History) {
  const finals = entriesOf(history, "final");
  const unknown = finals.filter(({ status }) => status === "unknown");
  const effects = entriesOf(history, "effect");
  const effected = new Set(effects.map(({ id }) => id));
  const onceUnknown = entriesOf(history, "watched").filter(({ status }) => status === "unknown");
  return {
    calls: finals.length,
    faults: tally(entriesOf(history, "fault").map(({ what }) => what.split(":")[0] as string)),
    ends: tally(finals.map(({ status, reason }) => (reason ? `${status} (${reason})` : status))),
    refusals: tally(entriesOf(history, "refused").map(({ reason }) => reason)),
    effects: effects.length,
    events: new Set(entriesOf(history, "received").map(({ id }) => id)).size,
    budgets: entriesOf(history, "budget").length,
    mostAtWork: mostAtWork(history),
    withCheck: countUnknown(finals.filter(({ capability }) => CHECKED.includes(capability))),
    withoutCheck: countUnknown(finals.filter(({ capability }) => !CHECKED.includes(capability))),
    attemptsShutOut: new Set(entriesOf(history, "shutOut").map(({ key }) => key)).size,
    unknownWithEffect: unknown.filter(({ id }) => effected.has(id)).length,
    settledLate: new Set(onceUnknown.map(({ callId }) => callId)).size - unknown.length,
  };
}
