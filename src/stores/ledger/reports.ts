import { toNanos } from "../../base/money.js";
import type { CallStatus } from "../../calls/model/states.js";
import { empty, join, matching, raw, type Sql, sql, type Tx } from "./sql.js";
import { DAY_MS, HOUR_MS, latencyBucket, MINUTE_MS, SUM_COST } from "./totals.js";

/** Whose calls a report covers: one caller's or, for the empty name, the tenant's. */
export interface Scope {
  tenant: string;
  caller: string;
}

export interface TrafficRow {
  /** Steps since the epoch. */
  step: number;
  status: CallStatus;
  bucket: number;
  calls: number;
  /** For `nanosOf`. */
  cost: string;
}

export interface Traffic {
  stepMs: number;
  first: number;
  last: number;
  rows: TrafficRow[];
  depths: { step: number; queued: number }[];
}

const MAX_MINUTE_HOURS = 3;
const MAX_HOURLY_HOURS = 15 * 24;
/** Minutes are read from the calls themselves, so a server that is busier than this is shown by the hour. */
const MAX_CALLS_BY_MINUTE = 60_000;

export async function readTraffic(tx: Tx, { tenant, caller, hours }: Scope & { hours: number }): Promise<Traffic> {
  const since = tx.now - hours * HOUR_MS;
  const minutes = hours <= MAX_MINUTE_HOURS ? await readMinutes(tx, { tenant, caller }, since + MINUTE_MS) : undefined;
  const stepMs = minutes ? MINUTE_MS : hours <= MAX_HOURLY_HOURS ? HOUR_MS : DAY_MS;
  const first = Math.floor(since / stepMs) + (minutes ? 1 : 0);
  const rows =
    minutes ??
    (await tx.query<TrafficRow>(sql`
      select hour / ${raw(`${stepMs / HOUR_MS}`)} as step, status, latency_bucket as bucket, sum(calls) as calls,
             ${SUM_COST} as cost
        from hourly_totals where tenant = ${tenant} and caller = ${caller} and hour >= ${(first * stepMs) / HOUR_MS}
       group by 1, 2, 3`));
  const depths = await tx.query<Traffic["depths"][number]>(sql`
    select minute / ${raw(`${stepMs / MINUTE_MS}`)} as step, max(queued) as queued from queue_depths
     where tenant = ${tenant} and caller = ${caller} and minute >= ${(first * stepMs) / MINUTE_MS} group by 1`);
  return { stepMs, first, last: Math.floor(tx.now / stepMs), rows, depths };
}

async function readMinutes(tx: Tx, { tenant, caller }: Scope, since: number): Promise<TrafficRow[] | undefined> {
  const recent = sql`calls where ended_at is not null and ended_at >= ${Math.floor(since / MINUTE_MS) * MINUTE_MS}`;
  const [all] = await tx.query<{ count: number }>(
    sql`select count(*) as count from (select 1 from ${recent} limit ${MAX_CALLS_BY_MINUTE}) as recent`,
  );
  if (all?.count === MAX_CALLS_BY_MINUTE) return undefined;
  // The concatenations keep the search on the index by time.
  const groups = await tx.query<{ step: number; status: CallStatus; elapsed: number; cost: string; calls: number }>(sql`
    select ended_at / ${raw(`${MINUTE_MS}`)} as step, status, ended_at - accepted_at as elapsed, cost, count(*) as calls
      from ${recent} and tenant || '' = ${tenant} ${caller ? sql`and caller || '' = ${caller}` : empty}
     group by 1, 2, 3, 4`);
  return groups.map(({ step, status, elapsed, cost, calls }) => {
    return { step, status, calls, bucket: latencyBucket(elapsed), cost: `0 ${toNanos(cost) * BigInt(calls)}` };
  });
}

export interface UsageRow {
  agent: string;
  capability: string;
  calls: number;
  failures: number;
  timeouts: number;
  /** For `nanosOf`. */
  cost: string;
}

export interface UsageRows {
  since: number;
  agents: UsageRow[];
  capabilities: UsageRow[];
  /** The callers of the most called and the most failing capabilities. */
  pairs: UsageRow[];
}

export const DETAILED_CAPABILITIES = 30;

export function mostFailing(rows: UsageRow[]): UsageRow[] {
  return rows.filter(({ failures }) => failures > 0).sort((a, b) => b.failures - a.failures);
}

export async function readUsage(tx: Tx, { tenant, caller, days }: Scope & { days: number }): Promise<UsageRows> {
  const firstDay = Math.floor(tx.now / DAY_MS) - days + 1;
  const sum = (where: Sql): Promise<UsageRow[]> =>
    tx.query(sql`
      select caller as agent, capability, sum(calls) as calls, sum(failures) as failures, sum(timeouts) as timeouts,
             ${SUM_COST} as cost
        from daily_usage where tenant = ${tenant} and day >= ${firstDay} and ${where}
       group by caller || '', capability || '', caller, capability having sum(calls) > 0 order by 3 desc, 1, 2`);
  const agents = await sum(sql`capability = '' ${matching({ caller })}`);
  const capabilities = await sum(sql`caller = ${caller} and capability <> ''`);
  const detailed = [capabilities, mostFailing(capabilities)].flatMap((rows) => rows.slice(0, DETAILED_CAPABILITIES));
  const names = detailed.map(({ capability }) => capability);
  const pairs =
    caller || names.length === 0
      ? [...new Set(detailed)]
      : await sum(sql`capability in (${join(names)}) and caller <> ''`);
  return { since: firstDay * DAY_MS, agents, capabilities, pairs };
}

export interface OpenMatters {
  /** The capability or agent of each, for at most 1,000. */
  unknownCalls: string[];
  failedWebhooks: string[];
  pendingApprovals: string[];
  queues: { capability: string; queued: number }[];
}

export async function countOpenMatters(tx: Tx, { tenant, caller }: Scope): Promise<OpenMatters> {
  const subjects = async (from: Sql): Promise<string[]> =>
    (await tx.query<{ subject: string }>(sql`select ${from} order by seq desc limit 1000`)).map(
      ({ subject }) => subject,
    );
  const own = caller ? sql`and caller || '' = ${caller}` : empty;
  return {
    unknownCalls: await subjects(sql`capability as subject from calls
      where tenant = ${tenant} and status = 'unknown' and status <> 'success' and status <> 'running' ${own}`),
    failedWebhooks: await subjects(
      sql`agent as subject from webhooks where tenant = ${tenant} and status = 'failed' ${matching({ agent: caller })}`,
    ),
    pendingApprovals: await subjects(
      sql`capability as subject from approvals where tenant = ${tenant} and status = 'pending' and expires_at > ${tx.now} ${own}`,
    ),
    queues: await tx.query(
      sql`select capability, sum(queued) as queued from lanes where tenant = ${tenant} ${own} group by capability`,
    ),
  };
}

export interface Unmatched {
  seq: number;
  at: number;
  caller: string;
  intent: string;
}

/** The latest refusals for want of a capability, newest first. A name that does not exist stands in for an intent. */
export async function listUnmatched(tx: Tx, { tenant, caller }: Scope): Promise<Unmatched[]> {
  const rows = await tx.query<Omit<Unmatched, "intent"> & { capability: string; body: string }>(sql`
    select seq, at, caller, capability, body from refusals
     where tenant = ${tenant} and reason = 'no_match' ${matching({ caller })} order by seq desc limit 1000`);
  return rows.map(({ body, capability, ...row }) => ({ ...row, intent: JSON.parse(body).intent ?? capability }));
}
