import { toNanos } from "../../base/money.js";
import type { CallStatus } from "../../calls/model/states.js";
import { raw, rowsStatement, sql, type Tx } from "./sql.js";

// Beside the rows of each caller and capability, rows under the empty name hold the sums, which keeps reports short.

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** An ended call. A count of -1 takes back an `unknown` one that has been settled. */
export interface CountedCall {
  tenant: string;
  caller: string;
  capability: string;
  status: CallStatus;
  reason: string | undefined;
  acceptedAt: number;
  endedAt: number;
  cost: string;
  count: 1 | -1;
}

/** Bucket n holds latencies up to 2^(n/4) ms. */
export function latencyBucket(elapsedMs: number): number {
  return elapsedMs <= 1 ? 0 : Math.ceil(4 * Math.log2(elapsedMs));
}

type Total = Record<string, string | number | bigint> & { calls: number; cost: bigint };

const BILLION = 1_000_000_000n;

/** A cost is stored as whole units and billionths, since one sum of billionths would soon outgrow 64 bits. */
function splitCost(total: Total): Total {
  return Object.assign(total, { units: Number(total.cost / BILLION), nanos: Number(total.cost % BILLION) });
}

/** Sums the cost of a group of rows, as text for `nanosOf`. */
export const SUM_COST = raw("cast(sum(cost_units) as text) || ' ' || cast(sum(cost_nanos) as text)");

export function nanosOf(sum: string): bigint {
  const [units = "0", nanos = "0"] = sum.split(" ");
  return BigInt(units) * BILLION + BigInt(nanos);
}

const ADD_HOURLY = rowsStatement<Total>(
  {
    tenant: "text",
    hour: "bigint",
    caller: "text",
    status: "text",
    bucket: "bigint",
    calls: "bigint",
    units: "bigint",
    nanos: "bigint",
  },
  `insert into hourly_totals (tenant, hour, caller, status, latency_bucket, calls, cost_units, cost_nanos)
   select :tenant, :hour, :caller, :status, :bucket, :calls, :units, :nanos {from rows} where true
   on conflict (tenant, caller, hour, status, latency_bucket) do update
   set calls = hourly_totals.calls + excluded.calls, cost_units = hourly_totals.cost_units + excluded.cost_units,
       cost_nanos = hourly_totals.cost_nanos + excluded.cost_nanos`,
);
const ADD_DAILY = rowsStatement<Total>(
  {
    tenant: "text",
    day: "bigint",
    capability: "text",
    caller: "text",
    calls: "bigint",
    failures: "bigint",
    timeouts: "bigint",
    units: "bigint",
    nanos: "bigint",
  },
  `insert into daily_usage (tenant, day, capability, caller, calls, failures, timeouts, cost_units, cost_nanos)
   select :tenant, :day, :capability, :caller, :calls, :failures, :timeouts, :units, :nanos {from rows} where true
   on conflict (tenant, caller, day, capability) do update
   set calls = daily_usage.calls + excluded.calls, failures = daily_usage.failures + excluded.failures,
       timeouts = daily_usage.timeouts + excluded.timeouts, cost_units = daily_usage.cost_units + excluded.cost_units,
       cost_nanos = daily_usage.cost_nanos + excluded.cost_nanos`,
);

export async function addToTotals(tx: Tx, calls: CountedCall[]): Promise<void> {
  const hourly = new Map<string, Total>();
  const daily = new Map<string, Total & { failures: number; timeouts: number }>();
  for (const call of calls) {
    const { tenant, status, count, endedAt } = call;
    const cost = call.cost === "0" ? 0n : toNanos(call.cost) * BigInt(count);
    const hour = Math.floor(endedAt / HOUR_MS);
    const day = Math.floor(endedAt / DAY_MS);
    const bucket = latencyBucket(endedAt - call.acceptedAt);
    for (const caller of [call.caller, ""]) {
      const key = `${tenant}/${hour}/${caller}/${status}/${bucket}`;
      const total = hourly.get(key) ?? { tenant, hour, caller, status, bucket, calls: 0, cost: 0n };
      hourly.set(key, total);
      total.calls += count;
      total.cost += cost;
    }
    for (const [caller, capability] of [
      [call.caller, call.capability],
      [call.caller, ""],
      ["", call.capability],
    ] as const) {
      const key = `${tenant}/${day}/${capability}/${caller}`;
      const total = daily.get(key) ?? { tenant, day, capability, caller, calls: 0, failures: 0, timeouts: 0, cost: 0n };
      daily.set(key, total);
      total.calls += count;
      total.cost += cost;
      if (status === "failed" || status === "unknown") total.failures += count;
      if (call.reason === "timeout") total.timeouts += count;
    }
  }
  await tx.forRows(ADD_HOURLY, [...hourly.values()].map(splitCost));
  await tx.forRows(ADD_DAILY, [...daily.values()].map(splitCost));
}

/** Notes how deep each caller's and each tenant's queue is, keeping the deepest of the minute. */
export async function sampleQueueDepths(tx: Tx): Promise<void> {
  await tx.query(sql`
    insert into queue_depths (tenant, caller, minute, queued)
    select tenant, caller, cast(${Math.floor(tx.now / MINUTE_MS)} as bigint), queued
      from (select tenant, caller, sum(queued) as queued from lanes group by tenant, caller
            union all select tenant, '', sum(queued) from lanes group by tenant) as depths where true
    on conflict (tenant, caller, minute) do update set queued = excluded.queued where excluded.queued > queue_depths.queued`);
}

/** The agents that called a capability in the last seven days. */
export async function recentCallers(tx: Tx, input: { tenant: string; capability: string }): Promise<string[]> {
  const rows = await tx.query<{ caller: string }>(sql`
    select distinct caller from daily_usage
     where tenant = ${input.tenant} and day >= ${Math.floor(tx.now / DAY_MS) - 7} and capability = ${input.capability}
       and caller <> ''
     order by caller`);
  return rows.map((row) => row.caller);
}

/** Whether calls of more than one agent to a capability have ended today or yesterday. */
export async function hasSeveralCallers(tx: Tx, tenant: string, capability: string): Promise<boolean> {
  const rows = await tx.query(sql`
    select distinct caller from daily_usage
     where tenant = ${tenant} and day >= ${Math.floor(tx.now / DAY_MS) - 1} and capability = ${capability}
       and caller || '' <> ''
     limit 2`);
  return rows.length > 1;
}
