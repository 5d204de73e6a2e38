import { hasRoom, newPool, releaseSlot, type SlotPool, SMALL_POOL, takeSlot } from "../model/slot-pool.js";

const MAX_WAIT_MS = 500;
/** A share shrinks by this factor when an Invoke has to queue, and grows by this much for each round of its calls. */
const SHARE = { shrink: 0.8, grow: 0.25 } as const;

type Waiter = (admitted: boolean) => void;

interface OfferSlots {
  pool: SlotPool;
  /** By caller, in the order of their turns. */
  waiting: Map<string, Set<Waiter>>;
  /** The most slots that a caller takes from here, for those whose Invokes have met other replicas' Invokes. */
  shares: Map<string, number>;
}

function hasPlace({ pool, shares }: OfferSlots, caller: string): boolean {
  return hasRoom(pool, caller) && (pool.held.get(caller) ?? 0) < Math.floor(shares.get(caller) ?? pool.limit);
}

/**
 * Holds an Invoke back for a moment while this replica's other Invokes fill its caller's share of an offer's slots. It
 * only saves work: the Ledger enforces the limit, but a call that finds a free slot costs two commits and one that
 * queues costs three.
 */
export class SlotLimiter {
  readonly #offers = new Map<string, OfferSlots>();

  isOpen(offer: string, caller: string): boolean {
    const slots = this.#offers.get(offer);
    return !slots || hasPlace(slots, caller);
  }

  /**
   * Notes that an Invoke was queued behind `invokes` others. If those are more than this replica has, several replicas
   * are competing for the slots. Each then takes fewer, and slowly takes more again, so that they settle on equal
   * shares and seldom queue.
   */
  noteQueued(offer: string, caller: string, invokes: number): void {
    const slots = this.#offers.get(offer);
    const held = slots?.pool.held.get(caller);
    if (!slots || !held || invokes < slots.pool.used) return;
    slots.shares.set(caller, Math.max(1, Math.min(slots.shares.get(caller) ?? held, held * SHARE.shrink)));
  }

  /** Resolves with the function that frees the place, which is harmless twice. */
  async enter(offer: string, limit: number, caller: string, waitMs: number): Promise<() => void> {
    const slots = this.#offers.get(offer) ?? { pool: newPool(limit), waiting: new Map(), shares: new Map() };
    this.#offers.set(offer, slots);
    const { pool } = slots;
    pool.limit = limit;
    pool.keepsSpare = limit > SMALL_POOL;
    // Only the Ledger knows whether a small offer has kept a slot for this caller.
    let inside = hasPlace(slots, caller) || (limit > 1 && !pool.keepsSpare && !pool.held.has(caller));
    if (inside) takeSlot(pool, caller);
    else inside = await wait(slots, caller, Math.min(waitMs, MAX_WAIT_MS));
    return () => {
      if (!inside) return;
      inside = false;
      releaseSlot(pool, caller);
      const share = slots.shares.get(caller);
      if (share !== undefined) slots.shares.set(caller, Math.min(pool.limit, share + SHARE.grow / share));
      admitNext(slots);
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
function admitNext(slots: OfferSlots): void {
  const { pool, waiting } = slots;
  for (const [caller, own] of waiting) {
    if (pool.used >= pool.limit) return;
    if (!hasPlace(slots, caller)) continue;
    waiting.delete(caller);
    waiting.set(caller, own);
    takeSlot(pool, caller);
    const [first] = own;
    first?.(true);
  }
}
