import { toNanos } from "../../base/money.js";
import type { CallStatus } from "../../calls/model/states.js";
import { countLog } from "./count-log.js";
import type { Database } from "./database.js";
import { empty, join, matching, raw, type Sql, sql } from "./sql.js";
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

export async function readTraffic(
  db: Database,
  { tenant, caller, hours }: Scope & { hours: number },
): Promise<Traffic> {
  await countLog(db);
  const since = db.now() - hours * HOUR_MS;
  const minutes = hours <= MAX_MINUTE_HOURS ? await readMinutes(db, { tenant, caller }, since + MINUTE_MS) : undefined;
  const stepMs = minutes ? MINUTE_MS : hours <= MAX_HOURLY_HOURS ? HOUR_MS : DAY_MS;
  const first = Math.floor(since / stepMs) + (minutes ? 1 : 0);
  const rows =
    minutes ??
    (await db.search<TrafficRow>(sql`
      select hour / ${raw(`${stepMs / HOUR_MS}`)} as step, status, latency_bucket as bucket, sum(calls) as calls,
             ${SUM_COST} as cost
        from hourly_totals where tenant = ${tenant} and caller = ${caller} and hour >= ${(first * stepMs) / HOUR_MS}
       group by 1, 2, 3`));
  const depths = await db.search<Traffic["depths"][number]>(sql`
    select minute / ${raw(`${stepMs / MINUTE_MS}`)} as step, max(queued) as queued from queue_depths
     where tenant = ${tenant} and caller = ${caller} and minute >= ${(first * stepMs) / MINUTE_MS} group by 1`);
  return { stepMs, first, last: Math.floor(db.now() / stepMs), rows, depths };
}

async function readMinutes(db: Database, { tenant, caller }: Scope, since: number): Promise<TrafficRow[] | undefined> {
  const start = Math.floor(since / MINUTE_MS) * MINUTE_MS;
  // The log is in order of time, so its last rows hold these minutes or else the server is too busy.
  const [edge] = await db.search<{ seq: number; at: number }>(
    sql`select seq, at from changes order by seq desc limit 1 offset ${MAX_CALLS_BY_MINUTE}`,
  );
  if (edge && edge.at >= start) return undefined;
  // The concatenations keep the search on the primary key.
  const groups = await db.search<{
    step: number;
    status: CallStatus;
    elapsed: number;
    cost: string;
    calls: number;
  }>(sql`
    select at / ${raw(`${MINUTE_MS}`)} as step, status, at - accepted_at as elapsed, cost, count(*) as calls
      from changes where seq > ${edge?.seq ?? 0} and at >= ${start} and call_seq + 0 is not null and superseded = 0
       and tenant || '' = ${tenant} ${caller ? sql`and agent || '' = ${caller}` : empty}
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

export async function readUsage(db: Database, { tenant, caller, days }: Scope & { days: number }): Promise<UsageRows> {
  await countLog(db);
  const firstDay = Math.floor(db.now() / DAY_MS) - days + 1;
  const sum = (where: Sql): Promise<UsageRow[]> =>
    db.search(sql`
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

export async function countOpenMatters(db: Database, { tenant, caller }: Scope): Promise<OpenMatters> {
  const subjects = async (from: Sql, newest = sql`seq`): Promise<string[]> =>
    (await db.search<{ subject: string }>(sql`select ${from} order by ${newest} desc limit 1000`)).map(
      ({ subject }) => subject,
    );
  const own = caller ? sql`and caller || '' = ${caller}` : empty;
  return {
    unknownCalls: await subjects(
      sql`capability as subject from changes where tenant = ${tenant} and status = 'unknown' and status <> 'success'
            and superseded = 0 ${matching({ agent: caller })}`,
      sql`call_seq`,
    ),
    failedWebhooks: await subjects(
      sql`agent as subject from webhooks where tenant = ${tenant} and status = 'failed' ${matching({ agent: caller })}`,
    ),
    pendingApprovals: await subjects(
      sql`capability as subject from approvals where tenant = ${tenant} and status = 'pending' and expires_at > ${db.now()} ${own}`,
    ),
    queues: await db.search(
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
export async function listUnmatched(db: Database, { tenant, caller }: Scope): Promise<Unmatched[]> {
  const rows = await db.search<Omit<Unmatched, "intent"> & { capability: string; body: string }>(sql`
    select seq, at, caller, capability, body from refusals
     where tenant = ${tenant} and reason = 'no_match' ${matching({ caller })} order by seq desc limit 1000`);
  return rows.map(({ body, capability, ...row }) => ({ ...row, intent: JSON.parse(body).intent ?? capability }));
}

export async function recentCallers(db: Database, input: { tenant: string; capability: string }): Promise<string[]> {
  await countLog(db);
  const rows = await db.search<{ caller: string }>(sql`
    select distinct caller from daily_usage
     where tenant = ${input.tenant} and day >= ${Math.floor(db.now() / DAY_MS) - 7} and capability = ${input.capability}
       and caller <> ''
     order by caller`);
  return rows.map((row) => row.caller);
}
