import { hasRoom, isNearlyFull, newPool, type SlotPool, takeSlot } from "../../calls/model/slot-pool.js";
import { raw, rowsStatement, sql, type Tx } from "./sql.js";
import { hasSeveralCallers } from "./totals.js";

/** Where an attempt would run, and the limits that it must respect across all replicas. */
export interface Slot {
  offer: string;
  maxConcurrency: number;
  qps?: number;
  holder: string;
  /** The most attempts that an instance holds at once; a replica has no such limit. */
  holderLimit?: number;
}

/** A slot that a call to a capability may take. */
export interface WantedSlot {
  tenant: string;
  capability: string;
  slot: Slot;
}

export interface Capacity {
  /** The offer's slots and, for an instance, its own. */
  pools(slot: Slot): SlotPool[];
  /** How many slots nobody holds. */
  free(slot: Slot): number;
  hasRoom(slot: Slot, caller: string): boolean;
  /** How many attempts the offer's `qps` allows now, and how long until it allows more. */
  pace(slot: Slot): { allowed: number; waitMs: number };
  /** How many more of the offer's latest starts would be the caller's, had their callers shared them evenly. */
  paceOwed(slot: Slot, caller: string): number;
  take(slot: Slot, caller: string): void;
  save(): Promise<void>;
}

type Keyed = { key: string };
type Starts = [at: number, count: number, caller?: string][];

const countRunning = (column: string) =>
  rowsStatement<Keyed>(
    { key: "text" },
    `select :key as key, (select count(*) from calls where status = 'running' and ${column} = :key) as value {from rows}`,
  );
const RUNNING = { offer: countRunning("offer"), holder: countRunning("holder") };
const READ_PACE = rowsStatement<Keyed>(
  { key: "text" },
  "select offer as key, starts as value from paces {and rows} where offer = :key",
);
const WRITE_PACE = rowsStatement<{ offer: string; starts: string }>(
  { offer: "text", starts: "text" },
  `insert into paces (offer, starts) select :offer, :starts {from rows} where true
   on conflict (offer) do update set starts = excluded.starts`,
);

async function readByKey<Value>(tx: Tx, statement: typeof READ_PACE, keys: string[]): Promise<Map<string, Value>> {
  const rows = [...new Set(keys)].map((key) => ({ key }));
  const found = await tx.forRows<Keyed, Keyed & { value: Value }>(statement, rows);
  return new Map(found.map(({ key, value }) => [key, value]));
}

/** Who holds a pool's slots is read only when `more` could nearly fill it, so an ordinary call costs one count. */
async function loadPools(
  tx: Tx,
  column: "offer" | "holder",
  wanted: WantedSlot[],
  more: number,
): Promise<Map<string, SlotPool>> {
  const distinct = new Map(wanted.map((one) => [one.slot[column], one]));
  const running = await readByKey<number>(tx, RUNNING[column], [...distinct.keys()]);
  const pools = new Map<string, SlotPool>();
  for (const [key, { tenant, capability, slot }] of distinct) {
    const pool = newPool(column === "offer" ? slot.maxConcurrency : (slot.holderLimit ?? 0), running.get(key));
    pools.set(key, pool);
    if (pool.limit === 1 || pool.used >= pool.limit || !isNearlyFull(pool, more)) continue;
    pool.keepsSpare ||= await hasSeveralCallers(tx, tenant, capability);
    if (!pool.keepsSpare || pool.used === 0) continue;
    const held = await tx.query<{ caller: string; count: number }>(sql`
      select caller, count(*) as count from calls where status = 'running' and ${raw(column)} = ${key} group by caller`);
    pool.held = new Map(held.map(({ caller, count }) => [caller, count]));
  }
  return pools;
}

/** `more` is the most attempts that will be started on what is loaded. */
export async function loadCapacity(tx: Tx, wanted: WantedSlot[], more = wanted.length): Promise<Capacity> {
  const atInstances = wanted.filter(({ slot }) => slot.holderLimit !== undefined);
  const paced = wanted.flatMap(({ slot }) => (slot.qps === undefined ? [] : [slot.offer]));
  const byOffer = await loadPools(tx, "offer", wanted, more);
  const byHolder = await loadPools(tx, "holder", atInstances, more);
  const storedStarts = await readByKey<string>(tx, READ_PACE, paced);
  const starts = new Map<string, Starts>();
  const changed = new Set<string>();

  // A sliding window, since a token bucket lets twice the rate through in its first second.
  function windowOf(offer: string, qps: number): { limit: number; lengthMs: number; recent: Starts } {
    const limit = Math.max(1, Math.floor(qps));
    const lengthMs = (1000 * limit) / qps;
    let recent = starts.get(offer);
    if (!recent) {
      const stored: Starts = JSON.parse(storedStarts.get(offer) ?? "[]");
      recent = stored.filter(([at]) => Math.abs(tx.now - at) < lengthMs);
      starts.set(offer, recent);
    }
    return { limit, lengthMs, recent };
  }

  function pools({ offer, holder }: Slot): SlotPool[] {
    return [byOffer.get(offer), byHolder.get(holder)].filter((pool) => pool !== undefined);
  }

  return {
    pools,
    free: (slot) => Math.min(...pools(slot).map(({ limit, used }) => limit - used)),
    hasRoom: (slot, caller) => pools(slot).every((pool) => hasRoom(pool, caller)),
    pace({ offer, qps }) {
      if (qps === undefined) return { allowed: Number.POSITIVE_INFINITY, waitMs: 0 };
      const { limit, lengthMs, recent } = windowOf(offer, qps);
      return {
        allowed: limit - countStarts(recent),
        waitMs: Math.ceil((recent[0]?.[0] ?? tx.now) + lengthMs - tx.now),
      };
    },
    paceOwed({ offer, qps }, caller) {
      if (qps === undefined) return Number.POSITIVE_INFINITY;
      const { limit, recent } = windowOf(offer, qps);
      const callers = new Set(recent.map(([, , by]) => by)).add(caller);
      return limit / callers.size - countStarts(recent.filter(([, , by]) => by === caller));
    },
    take(slot, caller) {
      for (const pool of pools(slot)) takeSlot(pool, caller);
      if (slot.qps === undefined) return;
      const { recent } = windowOf(slot.offer, slot.qps);
      const last = recent.at(-1);
      if (last?.[0] === tx.now && last[2] === caller) last[1]++;
      else recent.push([tx.now, 1, caller]);
      changed.add(slot.offer);
    },
    async save() {
      const rows = [...changed].map((offer) => ({ offer, starts: JSON.stringify(starts.get(offer)) }));
      await tx.forRows(WRITE_PACE, rows);
    },
  };
}

function countStarts(starts: Starts): number {
  return starts.reduce((sum, [, count]) => sum + count, 0);
}
