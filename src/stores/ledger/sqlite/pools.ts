import { PRIORITY } from "../../../calls/model/call.js";
import { hasRoom, releaseSlot, type SlotPool, SMALL_POOL, takeSlot } from "../../../calls/model/slot-pool.js";
import type { Lane, Slot } from "../call-writes.js";
import { isInstance, type Pace, paceOf, readSomeCallers, type Starts } from "../capacity.js";
import type { Connection } from "./connection.js";

interface Pool extends SlotPool {
  invokes: number;
  starts: Starts;
  changed: boolean;
}

const UNPACED: Pace = { recent: [], allowed: Number.POSITIVE_INFINITY, waitMs: 0, owed: 0 };

/** The slots of offers and instances, each read once and written once in a transaction. */
export class Pools {
  readonly #pools = new Map<string, Pool>();

  constructor(
    private readonly db: Connection,
    private readonly now: number,
  ) {}

  /** How many slots nobody holds, or none if the caller may not take one. */
  room({ offer, maxConcurrency, holder, holderLimit }: Slot, lane: Lane): number {
    const atOffer = this.#roomIn(offer, maxConcurrency, lane);
    return holderLimit === undefined ? atOffer : Math.min(atOffer, this.#roomIn(holder, holderLimit, lane));
  }

  pace({ offer, qps }: Slot, caller: string): Pace {
    return qps === undefined ? UNPACED : paceOf(this.#of(offer).starts, qps, this.now, caller);
  }

  invokes({ offer }: Slot): number {
    return this.#of(offer).invokes;
  }

  take(slot: Slot, lane: Lane, { recent }: Pace): void {
    this.#count(slot.offer, lane, 1);
    if (isInstance(slot.holder)) this.#count(slot.holder, lane, 1);
    if (slot.qps === undefined) return;
    const last = recent.at(-1);
    if (last?.[0] === this.now && last[2] === lane.caller) last[1]++;
    else recent.push([this.now, 1, lane.caller]);
    this.#of(slot.offer).starts = recent;
  }

  release(offer: string, holder: string, lane: Lane): void {
    this.#count(offer, lane, -1);
    if (isInstance(holder)) this.#count(holder, lane, -1);
  }

  save(): void {
    for (const [key, { changed, used, invokes, held, starts }] of this.#pools) {
      if (!changed) continue;
      const row = [key, this.now, used, invokes, JSON.stringify(Object.fromEntries(held)), JSON.stringify(starts)];
      this.db.run("replace into pools (key, version, used, invokes, held, starts) values (?, ?, ?, ?, ?, ?)", row);
    }
  }

  #roomIn(key: string, limit: number, { tenant, capability, caller }: Lane): number {
    const pool = this.#of(key);
    pool.limit = limit;
    pool.keepsSpare = true;
    const free = limit - pool.used;
    if (hasRoom(pool, caller)) return free;
    if (free <= 0 || limit > SMALL_POOL) return 0;
    const { sql: text, values } = readSomeCallers(tenant, capability, this.now);
    return this.db.execute({ text, values }).count > 1 ? 0 : free;
  }

  #count(key: string, { caller, priority }: Lane, change: 1 | -1): void {
    const pool = this.#of(key);
    (change > 0 ? takeSlot : releaseSlot)(pool, caller);
    if (priority === PRIORITY.invoke) pool.invokes += change;
    pool.changed = true;
  }

  #of(key: string): Pool {
    let pool = this.#pools.get(key);
    if (!pool) {
      const [used, invokes, held, starts] = this.db.row<[number, number, string, string]>(
        "select used, invokes, held, starts from pools where key = ?",
        [key],
      ) ?? [0, 0, "{}", "[]"];
      const byCaller = new Map<string, number>(Object.entries(JSON.parse(held)));
      pool = { limit: 0, used, invokes, held: byCaller, starts: JSON.parse(starts), keepsSpare: true, changed: false };
      this.#pools.set(key, pool);
    }
    return pool;
  }
}
