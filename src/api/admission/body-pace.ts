import { setImmediate, setTimeout as sleep } from "node:timers/promises";

// Node accepts one connection in each round of its event loop. Reading and handling large bodies makes rounds long, so
// an agent that opened many connections at once would keep everyone's new connection waiting behind its own.

const READ_AT_ONCE_BYTES = 128 * 1024;
/** A connection this recent suggests that more are waiting. */
const RECENT_MS = 5;
/** Where connections never stop coming, a body is held up for no longer than this in all. */
const MOST_HELD_MS = 250;

let acceptedAt = Number.NEGATIVE_INFINITY;

export function noteConnection(): void {
  acceptedAt = performance.now();
}

/** For one body: says, after each chunk, what to wait for before reading the next. */
export function createBodyPace(): (soFar: number) => Promise<void> | undefined {
  let heldMs = 0;
  async function nextRound(): Promise<void> {
    await setImmediate();
    while (heldMs < MOST_HELD_MS && performance.now() - acceptedAt < RECENT_MS) {
      const begun = performance.now();
      await sleep(RECENT_MS);
      heldMs += performance.now() - begun;
    }
  }
  return (soFar) => (soFar > READ_AT_ONCE_BYTES ? nextRound() : undefined);
}
