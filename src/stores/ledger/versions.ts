import type { CallTerms, HistoryEntry } from "../../calls/model/call.js";
import type { AttemptPlan, CallStatus } from "../../calls/model/states.js";
import { WITH_STATE } from "./call-rows.js";
import type { Database } from "./database.js";
import { type Sql, sql } from "./sql.js";

/** How far back in a session, and among a capability's calls, the searches go. */
const SESSION_CALLS = 1000;
const SESSION_CALLS_READ = 8;
const MEASURED_CALLS = 10_000;
/** Calls with a history cannot be grouped by the database, so fewer of them are read. */
const MEASURED_HISTORIES = 1000;

export interface SessionCalls {
  tenant: string;
  caller: string;
  sessionId: string;
  capability: string;
}

/** The version of a session's latest call to a capability. A pinned call counts only where there is no other. */
export async function findSessionVersion(db: Database, of: SessionCalls): Promise<string | undefined> {
  const rows = await db.lookUp<{ terms: string; attempt: number; plan: string | null }>(sql`
    select c.terms, coalesce(o.attempt, r.attempt) as attempt, coalesce(o.plan, r.plan) as plan
      from (select * from (select seq, call_id, caller, capability, terms from calls
                            where tenant = ${of.tenant} and session_id = ${of.sessionId}
                            order by seq desc limit ${SESSION_CALLS}) as latest
             where caller = ${of.caller} and capability = ${of.capability}
             order by seq desc limit ${SESSION_CALLS_READ}) as c ${WITH_STATE}
     order by c.seq desc`);
  let pinned: string | undefined;
  for (const { attempt, plan, ...row } of rows) {
    const terms: CallTerms = JSON.parse(row.terms);
    const version = attempt > 0 && plan ? (JSON.parse(plan) as AttemptPlan).version : terms.sessionVersion;
    if (terms.version !== undefined) pinned ??= terms.version;
    else if (version !== undefined) return version;
  }
  return pinned;
}

export interface VersionOutcomes {
  /** The start of what is covered, which is later than was asked for when the capability had too many calls. */
  since: number;
  rows: { version: string; status: CallStatus; elapsedMs: number; calls: number }[];
}

interface LastAttempts {
  plan: string;
  status: CallStatus;
  elapsed: number;
  calls: number;
}

/** How the attempts of a capability's latest ended calls went, by their version and by how long they took. */
export async function readVersionOutcomes(
  db: Database,
  { tenant, capability, windowMs }: { tenant: string; capability: string; windowMs: number },
): Promise<VersionOutcomes> {
  const latest = sql`from calls where tenant = ${tenant} and capability = ${capability} order by seq desc`;
  const [edge] = await db.search<{ at: number }>(sql`
    select accepted_at as at from calls where seq = (select seq ${latest} limit 1 offset ${MEASURED_CALLS})`);
  const endedSince = (at: number): Sql => sql`
      from (select seq ${latest} limit ${MEASURED_CALLS}) as c cross join changes as r
     where r.call_seq = c.seq and r.superseded = 0 and r.at + 0 >= ${at} and r.attempt > 0 and r.plan is not null`;
  const asked = db.now() - windowMs;
  const withHistory = await db.search<LastAttempts & { at: number; attempt: number; history: string }>(sql`
    select r.plan, r.status, r.at - r.started_at as elapsed, 1 as calls, r.at, r.attempt, r.history
    ${endedSince(asked)} and r.history is not null order by r.at + 0 desc limit ${MEASURED_HISTORIES}`);
  const start = withHistory[MEASURED_HISTORIES - 1]?.at ?? asked;
  const groups = await db.search<LastAttempts>(sql`
    select r.plan, r.status, r.at - r.started_at as elapsed, count(*) as calls
    ${endedSince(start)} and r.history is null group by 1, 2, 3`);

  const rows = groups.map(toOutcome);
  for (const call of withHistory) {
    const history: HistoryEntry[] = JSON.parse(call.history);
    const failures = history.flatMap(({ failed }) => failed ?? []);
    for (const { version, elapsedMs } of failures) rows.push({ version, status: "failed", elapsedMs, calls: 1 });
    // A call that ended while it waited for a retry has its last attempt among those.
    if (failures.at(-1)?.attempt === call.attempt) continue;
    const settledAfterMs = call.at - (history.find(({ event }) => event === "unknown")?.at ?? call.at);
    rows.push(toOutcome({ ...call, elapsed: call.elapsed - settledAfterMs }));
  }
  return { since: Math.max(start, edge?.at ?? 0), rows };
}

function toOutcome({ plan, status, elapsed, calls }: LastAttempts): VersionOutcomes["rows"][number] {
  return { version: (JSON.parse(plan) as AttemptPlan).version, status, elapsedMs: Math.max(0, elapsed), calls };
}
