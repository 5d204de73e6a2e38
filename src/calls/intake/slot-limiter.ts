import { hasRoom, newPool, releaseSlot, type SlotPool, SMALL_POOL, takeSlot } from "../model/slot-pool.js";

const MAX_WAIT_MS = 500;

type Waiter = (admitted: boolean) => void;

interface OfferSlots {
  pool: SlotPool;
  /** By caller, in the order of their turns. */
  waiting: Map<string, Set<Waiter>>;
}

/**
 * Holds an Invoke back for a moment while this replica's other Invokes fill its caller's share of an offer's slots. It
 * only saves work: the Ledger enforces the limit, but a call that finds a free slot costs two commits and one that
 * queues costs three.
 */
export class SlotLimiter {
  readonly #offers = new Map<string, OfferSlots>();

  isOpen(offer: string, caller: string): boolean {
    const pool = this.#offers.get(offer)?.pool;
    return !pool || hasRoom(pool, caller);
  }

  /** Gives the function that leaves the limiter, which is harmless twice. */
  async enter(offer: string, slots: number, caller: string, waitMs: number): Promise<() => void> {
    const limiter = this.#offers.get(offer) ?? { pool: newPool(slots), waiting: new Map() };
    this.#offers.set(offer, limiter);
    const { pool } = limiter;
    pool.limit = slots;
    pool.keepsSpare = slots > SMALL_POOL;
    // Only the Ledger knows whether a small offer has kept a slot for this caller.
    let inside = hasRoom(pool, caller) || (slots > 1 && !pool.keepsSpare && !pool.held.has(caller));
    if (inside) takeSlot(pool, caller);
    else inside = await wait(limiter, caller, Math.min(waitMs, MAX_WAIT_MS));
    return () => {
      if (!inside) return;
      inside = false;
      releaseSlot(pool, caller);
      admitNext(limiter);
      if (pool.used === 0) this.#offers.delete(offer);
    };
  }
}

function wait({ waiting }: OfferSlots, caller: string, waitMs: number): Promise<boolean> {
  const own = waiting.get(caller) ?? new Set();
  waiting.set(caller, own);
  return new Promise((resolve) => {
    const pass = (admitted: boolean): void => {
      own.delete(pass);
      if (own.size === 0) waiting.delete(caller);
      clearTimeout(timer);
      resolve(admitted);
    };
    const timer = setTimeout(pass, waitMs, false);
    own.add(pass);
  });
}

/** A caller that is let in goes to the back of the line. */
function admitNext({ pool, waiting }: OfferSlots): void {
  for (const [caller, own] of waiting) {
    if (pool.used >= pool.limit) return;
    if (!hasRoom(pool, caller)) continue;
    waiting.delete(caller);
    waiting.set(caller, own);
    takeSlot(pool, caller);
    const [first] = own;
    first?.(true);
  }
}
