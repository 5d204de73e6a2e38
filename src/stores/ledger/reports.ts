import { toNanos } from "../../base/money.js";
import type { CallStatus } from "../../calls/model/states.js";
import { countLog } from "./count-log.js";
import type { Database } from "./database.js";
import type { RefusedCall } from "./refusals.js";
import { empty, join, listOf, matching, raw, type Sql, sql } from "./sql.js";
import {
  DAY_MS,
  HOUR_MS,
  latencyBucket,
  latencyOf,
  MINUTE_MS,
  nanosOf,
  SUM_COST,
  TIMING,
  type TimedReceipts,
} from "./totals.js";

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
  const now = db.now();
  const start = startOfPeriod(now, hours);
  const minutes = hours <= MAX_MINUTE_HOURS ? await readMinutes(db, { tenant, caller }, start) : undefined;
  const stepMs = minutes ? MINUTE_MS : hours <= MAX_HOURLY_HOURS ? HOUR_MS : DAY_MS;
  const first = Math.ceil(start / stepMs);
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

/** A period never reaches further back than it says. One of several days starts where the daily usage does. */
function startOfPeriod(now: number, hours: number): number {
  const unitMs = hours > 24 && hours % 24 === 0 ? DAY_MS : MINUTE_MS;
  return (Math.floor(now / unitMs) + 1) * unitMs - hours * HOUR_MS;
}

async function readMinutes(db: Database, { tenant, caller }: Scope, start: number): Promise<TrafficRow[] | undefined> {
  // The log is in order of time, so its last rows hold these minutes or else the server is too busy.
  const [edge] = await db.search<{ seq: number; at: number }>(
    sql`select seq, at from changes order by seq desc limit 1 offset ${MAX_CALLS_BY_MINUTE}`,
  );
  if (edge && edge.at >= start) return undefined;
  // The concatenations keep the search on the primary key.
  const groups = await db.search<Omit<TrafficRow, "bucket"> & TimedReceipts>(sql`
    select at / ${raw(`${MINUTE_MS}`)} as step, status, cost, ${TIMING}, count(*) as calls
      from changes where seq > ${edge?.seq ?? 0} and at >= ${start} and call_seq + 0 is not null and superseded = 0
       and tenant || '' = ${tenant} ${caller ? sql`and agent || '' = ${caller}` : empty}
     group by 1, 2, 3, 4, 5`);
  return groups.map((group) => {
    const { step, status, cost, calls } = group;
    return { step, status, calls, bucket: latencyBucket(latencyOf(group)), cost: `0 ${toNanos(cost) * BigInt(calls)}` };
  });
}

export interface UsageRow {
  agent: string;
  capability: string;
  calls: number;
  failures: number;
  timeouts: number;
  cancelled: number;
  /** For `nanosOf`. */
  cost: string;
}

export type RankBy = "calls" | "spend" | "failures";

export interface UsageRows {
  since: number;
  agents: UsageRow[];
  capabilities: UsageRow[];
  /** The callers of the first and of the most failing capabilities. */
  pairs: UsageRow[];
}

/** How many capabilities of each ranking have their callers listed. */
export const DETAILED = { first: 30, failing: 100 };

export function mostFailing(rows: UsageRow[]): UsageRow[] {
  return rows.filter(({ failures }) => failures > 0).sort((a, b) => b.failures - a.failures);
}

/** Ties keep their order, which is by calls. */
function rank(rows: UsageRow[], by: RankBy): UsageRow[] {
  if (by === "spend") return rows.sort((a, b) => Number(nanosOf(b.cost) - nanosOf(a.cost)));
  return rows.sort((a, b) => b[by] - a[by]);
}

export async function readUsage(
  db: Database,
  { tenant, caller, days, rankBy = "calls" }: Scope & { days: number; rankBy?: RankBy },
): Promise<UsageRows> {
  await countLog(db);
  const firstDay = Math.floor(db.now() / DAY_MS) - days + 1;
  async function sum(where: Sql): Promise<UsageRow[]> {
    const rows = await db.search<UsageRow>(sql`
      select caller as agent, capability, sum(calls) as calls, sum(failures) as failures, sum(timeouts) as timeouts,
             sum(cancelled) as cancelled, ${SUM_COST} as cost
        from daily_usage where tenant = ${tenant} and day >= ${firstDay} and ${where}
       group by caller || '', capability || '', caller, capability having sum(calls) > 0 order by 3 desc, 1, 2`);
    return rank(rows, rankBy);
  }
  const agents = await sum(sql`capability = '' ${matching({ caller })}`);
  const capabilities = await sum(sql`caller = ${caller} and capability <> ''`);
  const detailed = new Set([
    ...capabilities.slice(0, DETAILED.first),
    ...mostFailing(capabilities).slice(0, DETAILED.failing),
  ]);
  const names = [...detailed].map(({ capability }) => capability);
  const pairs =
    caller || names.length === 0 ? [...detailed] : await sum(sql`capability in (${join(names)}) and caller <> ''`);
  return { since: firstDay * DAY_MS, agents, capabilities, pairs };
}

const LATEST_CALLS = 5;

export async function listFailing(db: Database, tenant: string): Promise<string[]> {
  await countLog(db);
  const rows = await db.search<{ capability: string }>(sql`
    select capability
      from (select capability, cast(max(day) as bigint) * ${DAY_MS} as since from daily_usage
             where tenant = ${tenant} and caller = '' and day >= ${Math.floor(db.now() / DAY_MS) - 1} and failures > 0
             group by capability || '', capability) as troubled
     where 0 = (
       select max(case when status = 'success' then 1 else 0 end)
         from (select r.status, r.at from calls as c cross join changes as r
                where c.tenant = ${tenant} and c.capability = troubled.capability and r.call_seq = c.seq
                  and r.superseded = 0 and r.attempt > 0 and r.status in ('success', 'failed', 'unknown')
                order by c.seq desc limit ${LATEST_CALLS}) as latest
        where latest.at >= troubled.since)`);
  return rows.map(({ capability }) => capability);
}

export interface OpenMatters {
  /** The capability or agent of each, for at most 1,000. */
  unknownCalls: string[];
  failedWebhooks: string[];
  /** The whole tenant's, since an approver decides on other agents' calls. */
  pendingApprovals: { caller: string; capability: string; requests: number }[];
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
    pendingApprovals: await db.search(sql`
      select caller, capability, count(*) as requests from approvals
       where tenant = ${tenant} and status = 'pending' and expires_at > ${db.now()}
       group by caller, capability order by max(seq) desc`),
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
  /** Of a request that was refused as `ambiguous`, the best candidate. */
  offered?: string;
}

export interface UnmatchedRows {
  /** Newest first. */
  refusals: Unmatched[];
  /** Set when older ones are left out. */
  since?: number;
  /** What the callers of the ambiguous ones have lately sent together with a capability's name. */
  wordings: { caller: string; intent: string }[];
}

const MAX_UNMATCHED = 1000;
const MAX_WORDINGS = 5000;

/** A name that does not exist stands in for an intent. An ambiguous request is left out once its id names a call. */
export async function listUnmatched(db: Database, { tenant, caller }: Scope): Promise<UnmatchedRows> {
  const rows = await db.search<Omit<Unmatched, "intent"> & Record<"capability" | "reason" | "body", string>>(sql`
    select seq, at, caller, capability, reason, body from refusals as f
     where tenant = ${tenant} and reason in ('no_match', 'ambiguous') ${matching({ caller })}
       and body not like '{"erased":%'
       and (reason = 'no_match' or not exists (
         select 1 from calls as c where c.request_id = f.request_id and c.caller = f.caller and c.tenant || '' = f.tenant))
     order by seq desc limit ${MAX_UNMATCHED + 1}`);
  const refusals = rows.slice(0, MAX_UNMATCHED).map(({ body, capability, reason, ...row }): Unmatched => {
    const { intent = capability, details }: RefusedCall["body"] = JSON.parse(body);
    return {
      ...row,
      intent,
      offered: reason === "ambiguous" ? (details.candidates?.[0]?.capability ?? "") : undefined,
    };
  });
  const asked = new Set(refusals.flatMap(({ caller, offered }) => (offered === undefined ? [] : caller)));
  const wordings = await db.search<UnmatchedRows["wordings"][number]>(sql`
    select caller, intent from wordings where tenant = ${tenant} and caller in ${listOf(db.dialect, [...asked])}
     order by used_at desc limit ${MAX_WORDINGS}`);
  return { refusals, wordings, since: rows.length > MAX_UNMATCHED ? refusals.at(-1)?.at : undefined };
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
