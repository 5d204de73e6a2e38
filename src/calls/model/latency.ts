import type { Call } from "./call.js";

/**
 * How long a call took, without the time that people took. It starts when the call is accepted, or approved if it had
 * to be, and stops when the call first ends, however much later an `unknown` one is settled. `undefined`: the call has
 * not ended, or it ended without getting its approval.
 */
export function latencyMs({
  acceptedAt,
  endedAt,
  history,
}: Pick<Call, "acceptedAt" | "endedAt" | "history">): number | undefined {
  let start: number | undefined = acceptedAt;
  let end = endedAt;
  for (const { event, at } of history) {
    if (event === "awaiting_approval") start = undefined;
    else if (event === "approved") start = at;
    else if (event === "unknown") end = at;
  }
  return start === undefined || end === undefined ? undefined : Math.max(0, end - start);
}
