import { toNanos } from "../../base/money.js";
import { latencyMs } from "../../calls/model/latency.js";
import type { CallStatus } from "../../calls/model/states.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { join, raw, type Sql, sql } from "./sql.js";

// Beside the rows of each caller and capability, rows under the empty name hold the sums, which keeps reports short.

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** Ended calls that are alike. A count of -1 takes back an `unknown` one that has been settled. */
export interface CountedCalls {
  tenant: string;
  caller: string;
  capability: string;
  status: CallStatus;
  timedOut: number;
  endedAt: number;
  latencyMs: number | undefined;
  /** Of each. */
  cost: string;
  calls: number;
}

/** The bucket of the calls that have no latency. */
export const NO_LATENCY = -1;

/** Bucket n holds latencies up to 2^(n/4) ms. */
export function latencyBucket(ms: number | undefined): number {
  if (ms === undefined) return NO_LATENCY;
  return ms <= 1 ? 0 : Math.ceil(4 * Math.log2(ms));
}

/** Receipts that agree in `elapsed` and `waits`. Few have a history that bears on their latency, so most are grouped. */
export interface TimedReceipts {
  elapsed: number;
  waits: string | null;
  endedAt: number;
}

export const TIMING = raw(`at - accepted_at as elapsed,
  case when history like '%"unknown"%' or history like '%"awaiting_approval"%' then history end as waits,
  min(at) as "endedAt"`);

export function latencyOf({ elapsed, waits, endedAt }: TimedReceipts): number | undefined {
  return latencyMs({ acceptedAt: endedAt - elapsed, endedAt, history: waits ? JSON.parse(waits) : [] });
}

const BILLION = 1_000_000_000n;

/** A cost is stored as whole units and billionths, since one sum of billionths would soon outgrow 64 bits. */
function splitCost(cost: bigint): Sql {
  return sql`${Number(cost / BILLION)}, ${Number(cost % BILLION)}`;
}

/** Sums the cost of a group of rows, as text for `nanosOf`. */
export const SUM_COST = raw("cast(sum(cost_units) as text) || ' ' || cast(sum(cost_nanos) as text)");

export function nanosOf(sum: string): bigint {
  const [units = "0", nanos = "0"] = sum.split(" ");
  return BigInt(units) * BILLION + BigInt(nanos);
}

interface Total {
  key: Sql;
  calls: number;
  failures: number;
  timeouts: number;
  cancelled: number;
  cost: bigint;
}

/** The statements that add calls to the hourly and the daily totals, under `LOCK.totals`. */
export function addToTotals(counted: CountedCalls[]): Sql[] {
  const [hourly, daily] = [new Map<string, Total>(), new Map<string, Total>()];
  for (const { tenant, caller, capability, status, timedOut, endedAt, latencyMs, cost, calls } of counted) {
    const nanos = toNanos(cost) * BigInt(calls);
    const add = (totals: Map<string, Total>, ...key: (string | number)[]): void => {
      const name = key.join("/");
      const total = totals.get(name) ?? { key: join(key), calls: 0, failures: 0, timeouts: 0, cancelled: 0, cost: 0n };
      totals.set(name, total);
      total.calls += calls;
      total.cost += nanos;
      total.timeouts += timedOut * calls;
      if (status === "failed" || status === "unknown") total.failures += calls;
      if (status === "cancelled") total.cancelled += calls;
    };
    const [hour, day] = [Math.floor(endedAt / HOUR_MS), Math.floor(endedAt / DAY_MS)];
    add(hourly, tenant, hour, caller, status, latencyBucket(latencyMs));
    add(hourly, tenant, hour, "", status, latencyBucket(latencyMs));
    add(daily, tenant, day, capability, caller);
    add(daily, tenant, day, "", caller);
    add(daily, tenant, day, capability, "");
  }
  if (counted.length === 0) return [];
  const hours = [...hourly.values()].map(({ key, calls, cost }) => sql`(${key}, ${calls}, ${splitCost(cost)})`);
  const days = [...daily.values()].map(
    ({ key, calls, failures, timeouts, cancelled, cost }) =>
      sql`(${key}, ${calls}, ${failures}, ${timeouts}, ${cancelled}, ${splitCost(cost)})`,
  );
  return [
    sql`insert into hourly_totals as t (tenant, hour, caller, status, latency_bucket, calls, cost_units, cost_nanos)
        values ${join(hours)} on conflict (tenant, caller, hour, status, latency_bucket) do update
        set calls = t.calls + excluded.calls, cost_units = t.cost_units + excluded.cost_units,
            cost_nanos = t.cost_nanos + excluded.cost_nanos`,
    sql`insert into daily_usage as t (tenant, day, capability, caller, calls, failures, timeouts, cancelled,
                                      cost_units, cost_nanos)
        values ${join(days)} on conflict (tenant, caller, day, capability) do update
        set calls = t.calls + excluded.calls, failures = t.failures + excluded.failures,
            timeouts = t.timeouts + excluded.timeouts, cancelled = t.cancelled + excluded.cancelled,
            cost_units = t.cost_units + excluded.cost_units, cost_nanos = t.cost_nanos + excluded.cost_nanos`,
  ];
}

export async function sampleQueueDepths(db: Database): Promise<void> {
  const sample = (now: number): Sql => sql`
    insert into queue_depths (tenant, caller, minute, queued)
    select tenant, caller, cast(${Math.floor(now / MINUTE_MS)} as bigint), queued
      from (select tenant, caller, sum(queued) as queued from lanes group by tenant, caller
            union all select tenant, '', sum(queued) from lanes group by tenant) as depths where true
    on conflict (tenant, caller, minute) do update set queued = excluded.queued where excluded.queued > queue_depths.queued`;
  await db.write((now) => ({ locks: [LOCK.totals], statements: [sample(now)] }));
}
