import { rowsStatement, type Tx } from "./sql.js";

/** Where an attempt would run, and the limits that it must respect across all replicas. */
export interface Slot {
  offer: string;
  maxConcurrency: number;
  qps?: number;
  holder: string;
  /** The most attempts that an instance holds at once; a replica has no such limit. */
  holderLimit?: number;
}

export interface Capacity {
  free(slot: Slot): number;
  /** How many attempts the offer's `qps` allows now, and how long until it allows more. */
  pace(slot: Slot): { allowed: number; waitMs: number };
  take(slot: Slot): void;
  save(): Promise<void>;
}

type Keyed = { key: string };
type Starts = [at: number, count: number][];

const countRunning = (column: string) =>
  rowsStatement<Keyed>(
    { key: "text" },
    `select :key as key, (select count(*) from calls where status = 'running' and ${column} = :key) as value {from rows}`,
  );
const RUNNING_BY_OFFER = countRunning("offer");
const RUNNING_BY_HOLDER = countRunning("holder");
const READ_PACE = rowsStatement<Keyed>(
  { key: "text" },
  "select offer as key, starts as value from paces {and rows} where offer = :key",
);
const WRITE_PACE = rowsStatement<{ offer: string; starts: string }>(
  { offer: "text", starts: "text" },
  `insert into paces (offer, starts) select :offer, :starts {from rows} where true
   on conflict (offer) do update set starts = excluded.starts`,
);

export async function loadCapacity(tx: Tx, slots: Slot[]): Promise<Capacity> {
  async function read<Value>(statement: typeof READ_PACE, keys: string[]): Promise<Map<string, Value>> {
    const rows = [...new Set(keys)].map((key) => ({ key }));
    const found = await tx.forRows<Keyed, Keyed & { value: Value }>(statement, rows);
    return new Map(found.map(({ key, value }) => [key, value]));
  }
  const offers = slots.map((slot) => slot.offer);
  const holders = slots.flatMap((slot) => (slot.holderLimit === undefined ? [] : [slot.holder]));
  const paced = slots.flatMap((slot) => (slot.qps === undefined ? [] : [slot.offer]));
  const byOffer = await read<number>(RUNNING_BY_OFFER, offers);
  const byHolder = await read<number>(RUNNING_BY_HOLDER, holders);
  const storedStarts = await read<string>(READ_PACE, paced);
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

  return {
    free: (slot) =>
      Math.min(
        slot.maxConcurrency - (byOffer.get(slot.offer) ?? 0),
        (slot.holderLimit ?? Number.POSITIVE_INFINITY) - (byHolder.get(slot.holder) ?? 0),
      ),
    pace({ offer, qps }) {
      if (qps === undefined) return { allowed: Number.POSITIVE_INFINITY, waitMs: 0 };
      const { limit, lengthMs, recent } = windowOf(offer, qps);
      return {
        allowed: limit - recent.reduce((sum, [, count]) => sum + count, 0),
        waitMs: Math.ceil((recent[0]?.[0] ?? tx.now) + lengthMs - tx.now),
      };
    },
    take({ offer, holder, qps }) {
      byOffer.set(offer, (byOffer.get(offer) ?? 0) + 1);
      byHolder.set(holder, (byHolder.get(holder) ?? 0) + 1);
      if (qps === undefined) return;
      const { recent } = windowOf(offer, qps);
      const last = recent.at(-1);
      if (last?.[0] === tx.now) last[1]++;
      else recent.push([tx.now, 1]);
      changed.add(offer);
    },
    async save() {
      const rows = [...changed].map((offer) => ({ offer, starts: JSON.stringify(starts.get(offer)) }));
      await tx.forRows(WRITE_PACE, rows);
    },
  };
}
