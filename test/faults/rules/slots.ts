import { entriesOf, groupBy, type History } from "../history.js";
import type { Violation } from "./rules.js";

/** The calls that were `unknown` at some time. */
function findGivenUp(history: History): Set<string> {
  const seen = [...entriesOf(history, "watched"), ...entriesOf(history, "final")];
  return new Set(seen.flatMap((one) => (one.status === "unknown" ? one.callId : [])));
}

/**
 * By capability, the most calls that its providers had at work at once, before the faults were over. Reach frees the
 * slot of an attempt that it gives up on, so an attempt counts only if Reach was still waiting when its result came:
 * it was the call's last, and the call never was `unknown`.
 */
export function mostAtWork(history: History): Record<string, number> {
  const finals = new Map(entriesOf(history, "final").map((final) => [final.id, final]));
  const givenUp = findGivenUp(history);
  const held = new Set(entriesOf(history, "held").map(({ id }) => id));
  const steps = entriesOf(history, "effect").flatMap(({ id, attempt, from, at }) => {
    const last = finals.get(id);
    if (!last || last.attempts !== attempt) return [];
    if (givenUp.has(last.callId) || held.has(id)) return [];
    return [
      { capability: last.capability, at: from, step: 1 },
      { capability: last.capability, at, step: -1 },
    ];
  });
  const most: Record<string, number> = {};
  for (const [capability, own] of groupBy(steps, ({ capability }) => capability)) {
    let atWork = 0;
    for (const { step } of own.sort((a, b) => a.at - b.at || a.step - b.step)) {
      atWork += step;
      most[capability] = Math.max(most[capability] ?? 0, atWork);
    }
  }
  return most;
}

export function checkSlots(history: History): Violation[] {
  const most = mostAtWork(history);
  const releasedAt = entriesOf(history, "released")[0]?.at ?? Number.POSITIVE_INFINITY;
  const held = groupBy(
    entriesOf(history, "held").filter(({ at }) => at <= releasedAt),
    ({ capability }) => capability,
  );
  // On a busy machine a held call can miss its deadline, which frees its slot.
  const givenUp = findGivenUp(history);
  const timedOut = new Set(
    entriesOf(history, "final").flatMap((one) => (one.attempts > 1 || givenUp.has(one.callId) ? one.id : [])),
  );
  const violations: Violation[] = [];
  for (const { capability, limit } of entriesOf(history, "limit")) {
    const filled = [...new Set(held.get(capability)?.map(({ id }) => id))];
    const awaited = filled.filter((id) => !timedOut.has(id)).length;
    if (Math.max(awaited, most[capability] ?? 0) > limit) violations.push({ rule: "slots", id: capability });
    if (filled.length < limit) violations.push({ rule: "slotsFree", id: capability });
  }
  return violations;
}
