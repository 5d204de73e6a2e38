import { toNanos } from "../../base/money.js";
import type { CallStatus } from "./call-states.js";
import { rowsStatement, sql, type Tx } from "./sql.js";

export const HOUR_MS = 3_600_000;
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

/** Bucket n holds latencies up to 2^(n/2) ms. */
export function latencyBucket(elapsedMs: number): number {
  return elapsedMs <= 1 ? 0 : Math.ceil(2 * Math.log2(elapsedMs));
}

type Total = Record<string, string | number | bigint> & { calls: number; cost: bigint };

const ADD_HOURLY = rowsStatement<Total>(
  { tenant: "text", hour: "bigint", caller: "text", status: "text", bucket: "bigint", calls: "bigint", cost: "bigint" },
  `insert into hourly_totals (tenant, hour, caller, status, latency_bucket, calls, cost)
   select :tenant, :hour, :caller, :status, :bucket, :calls, :cost {from rows} where true
   on conflict (tenant, hour, caller, status, latency_bucket) do update
   set calls = hourly_totals.calls + excluded.calls, cost = hourly_totals.cost + excluded.cost`,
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
    cost: "bigint",
  },
  `insert into daily_usage (tenant, day, capability, caller, calls, failures, timeouts, cost)
   select :tenant, :day, :capability, :caller, :calls, :failures, :timeouts, :cost {from rows} where true
   on conflict (tenant, day, capability, caller) do update
   set calls = daily_usage.calls + excluded.calls, failures = daily_usage.failures + excluded.failures,
       timeouts = daily_usage.timeouts + excluded.timeouts, cost = daily_usage.cost + excluded.cost`,
);

export async function addToTotals(tx: Tx, calls: CountedCall[]): Promise<void> {
  const hourly = new Map<string, Total>();
  const daily = new Map<string, Total & { failures: number; timeouts: number }>();
  for (const { tenant, caller, capability, status, reason, acceptedAt, endedAt, count, ...call } of calls) {
    const cost = call.cost === "0" ? 0n : toNanos(call.cost) * BigInt(count);
    const hour = Math.floor(endedAt / HOUR_MS);
    const day = Math.floor(endedAt / DAY_MS);
    const bucket = latencyBucket(endedAt - acceptedAt);

    const hourKey = `${tenant}/${hour}/${caller}/${status}/${bucket}`;
    const ofHour = hourly.get(hourKey) ?? { tenant, hour, caller, status, bucket, calls: 0, cost: 0n };
    hourly.set(hourKey, ofHour);
    ofHour.calls += count;
    ofHour.cost += cost;

    const dayKey = `${tenant}/${day}/${capability}/${caller}`;
    const ofDay = daily.get(dayKey) ?? {
      tenant,
      day,
      capability,
      caller,
      calls: 0,
      failures: 0,
      timeouts: 0,
      cost: 0n,
    };
    daily.set(dayKey, ofDay);
    ofDay.calls += count;
    ofDay.cost += cost;
    if (status === "failed" || status === "unknown") ofDay.failures += count;
    if (reason === "timeout") ofDay.timeouts += count;
  }
  await tx.forRows(ADD_HOURLY, [...hourly.values()]);
  await tx.forRows(ADD_DAILY, [...daily.values()]);
}

/** The agents that called a capability in the last seven days. */
export async function recentCallers(tx: Tx, input: { tenant: string; capability: string }): Promise<string[]> {
  const rows = await tx.query<{ caller: string }>(sql`
    select distinct caller from daily_usage
     where tenant = ${input.tenant} and day >= ${Math.floor(tx.now / DAY_MS) - 7} and capability = ${input.capability}
     order by caller`);
  return rows.map((row) => row.caller);
}
