import { backoffMs } from "../../../base/time.js";
import type { Call } from "../../model/call.js";

const FIRST_GAP_MS = 250;
const SHORT_GAP_MS = 3000;
const DETACHED_GAP_MS = 30_000;
const LONGEST_GAP_MS = 10 * 60_000;
const GIVE_UP_MS = 7 * 24 * 3_600_000;

/** Whether the attempt's provider has taken it over until the call's expiry, as after a 202. */
export function isDetached({ deadline, expiresAt }: Call): boolean {
  return deadline === expiresAt;
}

/** The wait before the next check. The longer a call has been in doubt, the more rarely it is asked about. */
export function gapMs(call: Call, tries: number, now: number): number {
  const { status, plan, startedAt = now, endedAt = now } = call;
  const short = backoffMs(tries + 1, FIRST_GAP_MS, SHORT_GAP_MS);
  if (status === "unknown") return Math.round(Math.min(LONGEST_GAP_MS, Math.max(short, (now - endedAt) / 10)));
  if (isDetached(call)) return Math.round(Math.min(DETACHED_GAP_MS, Math.max(short, (now - startedAt) / 10)));
  // "Still running" moves the deadline by one timeout, so the next answer must come within that.
  return Math.round(Math.min(short, Math.max(FIRST_GAP_MS, plan?.timeoutMs ?? 0)));
}

export function isGivenUp({ status, endedAt }: Call, now: number): boolean {
  return status === "unknown" && now - (endedAt ?? now) > GIVE_UP_MS;
}
