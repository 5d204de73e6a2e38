import { Refusal } from "../../base/errors.js";

/** One of a list of keys, newest first. All but the newest have an end. */
export interface Replaceable {
  endsAt?: number;
}

export function unended<Key extends Replaceable>(keys: Key[], now = Date.now()): Key[] {
  return keys.filter(({ endsAt }) => endsAt === undefined || endsAt > now);
}

/** Puts `next` first, and ends every other key within the overlap. With none they are dropped, whatever a clock says. */
export function replaceKeys<Key extends Replaceable>(keys: Key[], next: Key, overlapMs: number, now: number): Key[] {
  const latest = now + overlapMs;
  const ending = keys.map((key) => ({ ...key, endsAt: Math.min(key.endsAt ?? latest, latest) }));
  return [next, ...unended(ending, now)];
}

export function checkOverlapping(keys: Replaceable[], most: number, what: string): void {
  if (keys.length <= most) return;
  const message = `At most ${most} ${what} can overlap. Wait for the oldest to end, or rotate with an overlap of 0.`;
  throw new Refusal("invalid_request", message);
}
