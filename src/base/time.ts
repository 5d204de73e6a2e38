import { setTimeout } from "node:timers/promises";

/** The longest delay that a timer takes; a longer one would fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Waits, and says whether the whole time passed before the signal aborted. */
export function pause(ms: number, signal?: AbortSignal): Promise<boolean> {
  return setTimeout(ms, true, { signal }).catch(() => false);
}

/**
 * The wait before a retry. It doubles with each failure, counted from 1, and varies at random so that retries do not
 * arrive together.
 */
export function backoffMs(failures: number, firstMs: number, maxMs: number): number {
  return Math.round(Math.min(maxMs, firstMs * 2 ** Math.min(failures - 1, 30)) * (0.75 + Math.random() / 2));
}
