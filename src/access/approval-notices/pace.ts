/** Slack takes one message a second, and 飞书 a few more. */
export const LEAST_GAP_MS = 1000;
const BURST = 5;

/**
 * How long a channel waits after a message. It may have a short burst, and then gets one message each `floodGapMs`.
 * Every message moves `restedAt`, the time at which a whole burst is allowed again, on by that gap.
 */
export function paceAfterMessage(
  restedAt: number,
  now: number,
  floodGapMs: number,
): { delayMs: number; restedAt: number } {
  const owedMs = Math.min(Math.max(restedAt - now, 0) + floodGapMs, BURST * floodGapMs);
  return { delayMs: Math.max(LEAST_GAP_MS, owedMs - (BURST - 1) * floodGapMs), restedAt: now + owedMs };
}
