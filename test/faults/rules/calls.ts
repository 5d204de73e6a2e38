import { entriesOf, groupBy, type History, isOpen, millionths, type Seen } from "../history.js";
import { ALWAYS_KNOWN, MAX_ATTEMPTS } from "../workload.js";
import type { Violation } from "./rules.js";

const isFinal = (seen: Seen): boolean => !isOpen(seen) && seen.status !== "unknown";

/** The rules that hold for each call by itself. */
export function checkCalls(history: History): Violation[] {
  const answers = groupBy(entriesOf(history, "answer"), ({ id }) => id);
  const refusals = new Set(entriesOf(history, "refused").map(({ id }) => id));
  const effects = groupBy(entriesOf(history, "effect"), ({ id }) => id);
  const stored = groupBy(entriesOf(history, "final"), ({ id }) => id);
  const watches = groupBy(entriesOf(history, "watched"), ({ callId }) => callId);

  const violations = entriesOf(history, "rejected").map(({ id }): Violation => ({ rule: "served", id }));
  for (const id of new Set([...answers.keys(), ...effects.keys(), ...stored.keys()])) {
    const require = (rule: Violation["rule"], holds: boolean): void => void (holds || violations.push({ rule, id }));
    const answered = answers.get(id) ?? [];
    const done = effects.get(id) ?? [];
    if (done[0]?.idempotent) require("bounded", done.length <= MAX_ATTEMPTS);
    else require("once", done.length <= 1);
    // A call whose caller never heard an answer has only its stored receipt.
    const receipts = [...answered, ...(stored.get(id) ?? [])];
    const callId = receipts[0]?.callId;
    require("neverStarted", callId !== undefined && !refusals.has(id));
    if (callId === undefined) continue;
    require("oneCall", new Set(receipts.map((receipt) => receipt.callId)).size === 1);

    const last = stored.get(id)?.find((receipt) => receipt.callId === callId);
    require("ends", last !== undefined && !isOpen(last));
    if (!last || isOpen(last)) continue;
    const seen = [...answered.filter((answer) => answer.callId === callId), ...(watches.get(callId) ?? []), last];
    const ends = seen.filter(isFinal);
    const own = JSON.stringify({ id });
    require("mayHaveRun", last.mayHaveRun || !seen.some(({ mayHaveRun }) => mayHaveRun));
    require("neverStarted", done.length === 0 || seen.every((one) => isOpen(one) || one.mayHaveRun));
    require("neverStarted", done.length === 0 || ends.every(({ reason }) => reason !== "never_ran"));
    require("known", last.status !== "unknown" || !ALWAYS_KNOWN.includes(last.capability));
    require("quiet", done.every(({ idempotent, at }) => idempotent || ends.every((end) => at <= end.at)));
    // A late result may settle an `unknown` after the admin's listing.
    const settled = last.status === "unknown" ? ends.filter((end) => end.at >= last.at) : [];
    const agreed = settled[0] ?? last;
    require("final", ends.every(({ status, reason }) => status === agreed.status && reason === agreed.reason));
    require("final", last.status !== "cancelled" || !seen.some(({ status }) => status === "unknown"));
    require("effect", ends.every(
      ({ status, content = own }) => status !== "success" || (done.length > 0 && content === own),
    ));
    const cost = millionths(last.cost);
    if (!last.mayHaveRun) require("charged", cost === 0);
    else if (done[0]) require("charged", last.status === "success" ? cost === millionths(done[0].cost) : cost > 0);
  }
  return violations;
}
