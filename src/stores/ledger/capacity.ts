import { newPool, type SlotPool } from "../../calls/model/slot-pool.js";
import { type Sql, sql } from "./sql.js";
import { DAY_MS } from "./totals.js";

/** The slots of an instance are counted, and those of a replica are not. */
export function isInstance(holder: string): boolean {
  return !holder.startsWith("replica:");
}

export type Starts = [at: number, count: number, caller?: string][];

/** The attempts that run at one offer or one instance. */
export interface PoolRow {
  used: number;
  invokes: number;
  /** JSON text of the count by caller. */
  held: string;
  /** JSON text of the latest Starts, if the offer has a pace. */
  starts: string;
}

export const EMPTY_POOL: PoolRow = { used: 0, invokes: 0, held: "{}", starts: "[]" };

/**
 * Every write raises a pool's `version`, so PostgreSQL finds the live row first, however many dead ones an old snapshot
 * such as pg_dump's keeps.
 */
export function readPool(key: string): Sql {
  return sql`select used, invokes, held, starts from pools where key = ${key} order by version desc limit 1`;
}

export function toSlotPool({ used, held }: PoolRow, limit: number): SlotPool {
  return { ...newPool(limit, used), held: new Map(Object.entries(JSON.parse(held))) };
}

/** Finds two rows if calls of more than one agent to a capability have ended today or yesterday. */
export function readSomeCallers(tenant: string, capability: string, now: number): Sql {
  return sql`
    select distinct caller from daily_usage
     where tenant = ${tenant} and day >= ${Math.floor(now / DAY_MS) - 1} and capability = ${capability}
       and caller || '' <> ''
     limit 2`;
}

export interface Pace {
  /** The starts that still count. */
  recent: Starts;
  /** How many attempts the offer's `qps` allows now, and how long until it allows more. */
  allowed: number;
  waitMs: number;
  /** How many more of the latest starts would be the caller's, had their callers shared them evenly. */
  owed: number;
}

/** A sliding window, since a token bucket lets twice the rate through in its first second. */
export function paceOf(starts: Starts, qps: number, now: number, caller?: string): Pace {
  const limit = Math.max(1, Math.floor(qps));
  const lengthMs = (1000 * limit) / qps;
  const recent = starts.filter(([at]) => Math.abs(now - at) < lengthMs);
  const count = (some: Starts): number => some.reduce((sum, [, started]) => sum + started, 0);
  const callers = new Set(recent.map(([, , by]) => by)).add(caller);
  return {
    recent,
    allowed: limit - count(recent),
    waitMs: Math.ceil((recent[0]?.[0] ?? now) + lengthMs - now),
    owed: limit / callers.size - count(recent.filter(([, , by]) => by === caller)),
  };
}
