import type { History, Seen } from "./history.js";
import { MAX_ATTEMPTS } from "./workload.js";

export const RULES = {
  ends: "every acknowledged call ends",
  oneCall: "a request id names one call",
  once: "no effect of a non-idempotent call happens twice",
  bounded: "an idempotent call runs at most max_attempts times",
  effect: "a success has its effect and its own result",
  neverStarted: "a call reported as never started has no effect",
  quiet: "a non-idempotent call has no effect after its final receipt",
  final: "no final receipt changes",
  mayHaveRun: "may_have_run never goes back to false",
  watched: "WatchReceipts gives every call's end, and each change once",
} as const;

export interface Violation {
  rule: keyof typeof RULES;
  id: string;
}

/** How old a listed receipt may be by the time that it is logged. */
const LISTING_MS = 2000;

type Of<Kind> = Extract<History[number], { kind: Kind }>;

const isOpen = ({ status }: Seen): boolean => status === "queued" || status === "running";
const isFinal = (seen: Seen): boolean => !isOpen(seen) && seen.status !== "unknown";

export function checkHistory(history: History): Violation[] {
  function group<Kind extends History[number]["kind"]>(kind: Kind, key: (entry: Of<Kind>) => string) {
    const groups = new Map<string, Of<Kind>[]>();
    for (const entry of history as Of<Kind>[]) {
      if (entry.kind === kind) groups.set(key(entry), [...(groups.get(key(entry)) ?? []), entry]);
    }
    return groups;
  }
  const answers = group("answer", ({ id }) => id);
  const refusals = group("refused", ({ id }) => id);
  const effects = group("effect", ({ id }) => id);
  const stored = group("final", ({ id }) => id);
  const finals = group("final", ({ callId }) => callId);
  const watches = group("watched", ({ callId }) => callId);

  const violations: Violation[] = [];
  for (const id of new Set([...answers.keys(), ...refusals.keys(), ...effects.keys()])) {
    const require = (rule: Violation["rule"], holds: boolean): void => void (holds || violations.push({ rule, id }));
    const answered = answers.get(id) ?? [];
    const done = effects.get(id) ?? [];
    if (done[0]?.idempotent) require("bounded", done.length <= MAX_ATTEMPTS);
    else require("once", done.length <= 1);
    const callId = answered[0]?.callId;
    if (callId === undefined) {
      require("neverStarted", done.length === 0 && !stored.has(id));
      continue;
    }
    require("oneCall", new Set(answered.map((answer) => answer.callId)).size === 1);

    const last = finals.get(callId)?.[0];
    require("ends", last !== undefined && !isOpen(last));
    if (!last || isOpen(last)) continue;
    const watched = watches.get(callId) ?? [];
    const seen = [...answered.filter((answer) => answer.callId === callId), ...watched, last];
    const ends = seen.filter(isFinal);
    const own = JSON.stringify({ id });
    require("watched", watched.some(({ status }) => status === last.status));
    require("watched", new Set(watched.map(({ status }) => status)).size === watched.length);
    require("mayHaveRun", last.mayHaveRun || !seen.some(({ mayHaveRun }) => mayHaveRun));
    require("neverStarted", done.length === 0 || seen.every((one) => isOpen(one) || one.mayHaveRun));
    require("quiet", done.every(({ idempotent, at }) => idempotent || ends.every((end) => at <= end.at)));
    // A late result may settle an `unknown` between the admin's listing and the end of the watch.
    const settled = last.status === "unknown" ? ends.filter((end) => end.at >= last.at - LISTING_MS) : [];
    const agreed = settled[0] ?? last;
    require("final", ends.every(({ status, reason }) => status === agreed.status && reason === agreed.reason));
    require("final", last.status !== "cancelled" || !seen.some(({ status }) => status === "unknown"));
    require("effect", ends.every(
      ({ status, content = own }) => status !== "success" || (done.length > 0 && content === own),
    ));
  }
  return violations;
}

/** How often each value occurs. */
function tally(values: string[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const value of values.toSorted()) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}

export function summarize(history: History) {
  const of = <Kind>(kind: Kind): Of<Kind>[] => history.filter((entry) => entry.kind === kind) as Of<Kind>[];
  const finals = of("final");
  const unknown = finals.filter(({ status }) => status === "unknown");
  const effected = new Set(of("effect").map(({ id }) => id));
  return {
    calls: finals.length,
    faults: tally(of("fault").map(({ what }) => what.split(":")[0] as string)),
    ends: tally(finals.map(({ status, reason }) => (reason ? `${status} (${reason})` : status))),
    refusals: tally(of("refused").map(({ reason }) => reason)),
    effects: of("effect").length,
    unknown: unknown.length,
    unknownWithEffect: unknown.filter(({ id }) => effected.has(id)).length,
    settledLate: of("watched").filter(({ status }) => status === "unknown").length - unknown.length,
  };
}
