/** The slots of one offer or one instance, and who holds them. */
export interface SlotPool {
  limit: number;
  used: number;
  /** By caller. */
  held: Map<string, number>;
  /** Whether each caller must leave slots free for the others. */
  keepsSpare: boolean;
}

/** A caller leaves one slot free for every this many that it holds, or part of that. */
export const HELD_PER_SPARE = 10;
/**
 * In a pool up to this size, no slot is kept free for other callers, because one idle slot would be too large a part of
 * it.
 */
export const SMALL_POOL = 3;

export function newPool(limit: number, used = 0): SlotPool {
  return { limit, used, held: new Map(), keepsSpare: limit > SMALL_POOL };
}

/** Whether the caller may take a slot. The last one goes only to a caller that holds none. */
export function hasRoom({ limit, used, held, keepsSpare }: SlotPool, caller: string): boolean {
  return limit - used > (keepsSpare ? Math.ceil((held.get(caller) ?? 0) / HELD_PER_SPARE) : 0);
}

export function takeSlot(pool: SlotPool, caller: string): void {
  pool.used++;
  pool.held.set(caller, (pool.held.get(caller) ?? 0) + 1);
}

export function releaseSlot(pool: SlotPool, caller: string): void {
  pool.used--;
  const left = (pool.held.get(caller) ?? 1) - 1;
  if (left > 0) pool.held.set(caller, left);
  else pool.held.delete(caller);
}
