import { setTimeout as sleep } from "node:timers/promises";

/** How long the run may make no progress before the checker judges it as it is. */
export const PATIENCE_MS = 90_000;

/** Waits until nothing is left. False if the number stood still for too long first. */
export async function untilNone(left: () => number | Promise<number>, everyMs = 100): Promise<boolean> {
  let last: number | undefined;
  for (let since = performance.now(); performance.now() - since < PATIENCE_MS; await sleep(everyMs)) {
    const value = await left();
    if (value <= 0) return true;
    if (value !== last) [last, since] = [value, performance.now()];
  }
  return false;
}
