import Database from "libsql";
import pg from "pg";
import { formatOne } from "../../dist/src/stores/ledger/formats/format-1.js";
import { latencyBucket } from "../../dist/src/stores/ledger/totals.js";

// Ledgers with ten days of ended calls, with their audit rows, change log and totals. Making them through the API would
// take hours and could not backdate them. One in 200 has failed and one in 2,000 is unknown; every agent calls every
// capability, which is the worst case for the reports.

export const AGENTS = 32;
export const CAPABILITIES = 4076;
const DAYS = 10;
const MAX_ELAPSED_MS = 1400;

/** A Ledger that no server is writing to. */
export type LedgerPlace = { file: string } | { url: string };

export interface Past {
  calls: number;
  /** When the last call ended. */
  until: number;
}

export const callIdOf = (n: number): string => `00000000-0000-7000-8000-${String(n).padStart(12, "0")}`;
export const requestIdOf = (n: number): string => `request-${String(n).padStart(12, "0")}`;
export const payloadOf = (n: number): string => `{"order_id":"SO${n}","note":"${"x".repeat(60)}"}`;

/** A subquery that gives the calls, with `n` from 1. */
export function drawCalls({ calls, until }: Past): string {
  const hash = (salt: number): string => `((n * ${salt}) % 1000003)`;
  const padded = "substr(cast(1000000000000 + n as text), 2)";
  const payload = `'{"order_id":"SO' || n || '","note":"${"x".repeat(60)}"}'`;
  const spanMs = DAYS * 86_400_000;
  return `(
    with recursive numbers(n) as (select cast(1 as bigint) union all select n + 1 from numbers where n < ${calls})
    select n, '00000000-0000-7000-8000-' || ${padded} as call_id, 'request-' || ${padded} as request_id,
           'agent-' || (${hash(104_729)} % ${AGENTS}) as caller,
           'tool.' || (${hash(15_485_863)} % ${CAPABILITIES}) * (${hash(32_452_843)} % ${CAPABILITIES}) / ${CAPABILITIES} as capability,
           case when n % 10 = 0 then 'session-' || (n / 100) end as session_id, at - elapsed as accepted_at, at as ended_at,
           status, case when status <> 'success' then '{"reason":"timeout","message":"No answer."}' end as error,
           '{"params":' || ${payload} || '}' as payload, ${payload} as content
      from (select n, ${until - spanMs} + n * ${spanMs} / ${calls} as at, 20 + (${hash(7919)} % 200) * (n % 7) as elapsed,
                   case when n % 2000 = 7 then 'unknown' when n % 200 = 3 then 'failed' else 'success' end as status
              from numbers) as numbered) as drawn`;
}

const PLAN = `'{"provider":"tools","version":"1","cost":"0.01"}'`;
const TERMS = `'{"traceparent":"00-${"1".repeat(32)}-${"1".repeat(16)}-01"}'`;

/** What both formats keep alike. */
function auditAndTotals(drawn: string): string[] {
  const buckets = Array.from({ length: MAX_ELAPSED_MS }, (_, ms) => `(${ms}, ${latencyBucket(ms)})`).join();
  const usage = "daily_usage (tenant, day, capability, caller, calls, failures, timeouts, cost_units, cost_nanos)";
  const failures = "sum(case when status = 'success' then 0 else 1 end)";
  return [
    `insert into audit (tenant, at, agent, action, subject, outcome, basis, request_id, token_id)
     select 'default', accepted_at, caller, 'call', capability, 'allowed', 'scope *', request_id, 'tok_0' from ${drawn}`,
    `insert into refusals (tenant, caller, request_id, capability, reason, at, body)
     select 'default', caller, request_id, '', 'no_match', ended_at,
       '{"intent":"do something new of kind ' || (n % 997) || '","message":"","traceId":"","details":{}}'
       from ${drawn} where n % 100 = 0`,
    "create temporary table buckets (elapsed bigint primary key, bucket bigint)",
    `insert into buckets values ${buckets}`,
    `insert into hourly_totals select 'default', ended_at / 3600000, caller, status, bucket, count(*), 0, count(*) * 10000000
       from ${drawn} cross join buckets where elapsed = ended_at - accepted_at group by 2, 3, 4, 5`,
    `insert into hourly_totals select tenant, hour, '', status, latency_bucket, sum(calls), 0, sum(cost_nanos)
       from hourly_totals group by 1, 2, 4, 5`,
    `insert into ${usage} select 'default', ended_at / 86400000, capability, caller, count(*), ${failures}, ${failures}, 0,
       count(*) * 10000000 from ${drawn} group by 2, 3, 4`,
    ...["capability, ''", "'', caller"].map(
      (key) => `
        insert into ${usage} select tenant, day, ${key}, sum(calls), sum(failures), sum(timeouts), 0, sum(cost_nanos)
          from daily_usage where caller <> '' and capability <> '' group by tenant, day, ${key.replace(/'', |, ''/, "")}`,
    ),
  ];
}

/** Fills a Ledger that a server has made, and in which there is no call yet. */
export async function fillHistory(place: LedgerPlace, past: Past): Promise<void> {
  const drawn = drawCalls(past);
  await load(place, [
    `insert into calls (seq, call_id, tenant, caller, request_id, capability, session_id, priority, accepted_at, token_id,
       basis, payload_hash, identity, reserved_cost, terms, payload)
     select n, call_id, 'default', caller, request_id, capability, session_id, 0, accepted_at, 'tok_0', 'scope *', 'hash',
       '{}', '0.01', ${TERMS}, payload from ${drawn}`,
    `insert into changes (seq, tenant, topic, at, agent, bytes, call_seq, capability, accepted_at, status, cost, attempt,
       runs, may_have_run, cancel_requested, started_at, expires_at, error, plan, body)
     select n, 'default', 'receipts/' || caller, ended_at, caller, 200, n, capability, accepted_at, status, '0.01', 1, 1, 1,
       0, accepted_at, ended_at, error, ${PLAN}, content from ${drawn}`,
    ...auditAndTotals(drawn),
    "insert into agent_bytes select 'receipts', tenant, agent, sum(bytes) from changes group by tenant, agent",
    `update marks set value = ${past.calls} where name in ('counted/calls', 'counted/changes')`,
    ...("url" in place ? [`select setval('ledger_seq', ${past.calls})`] : []),
  ]);
}

/**
 * Makes an empty database a Ledger as release 0.1.0 wrote it. After the ended calls come `queued` dispatches of the
 * agent `bench` to `echo`, under an identity that the Directory knows.
 */
export async function fillFormatOne(
  place: LedgerPlace,
  past: Past,
  { queued, identity }: { queued: number; identity: string },
): Promise<void> {
  const drawn = drawCalls(past);
  await runSql(place, [
    ...formatOne("url" in place ? "postgres" : "sqlite").split(";"),
    "create table ledger_format (version bigint primary key, readable_from bigint)",
    "insert into ledger_format values (1, 1)",
  ]);
  const columns = `call_id, tenant, caller, request_id, capability, session_id, payload_hash, identity, status, priority,
    turn, attempt, runs, may_have_run, accepted_at, started_at, expires_at, ended_at, bytes, cost, plan, error, terms,
    payload, content`;
  await load(place, [
    `insert into calls (${columns})
     select call_id, 'default', caller, request_id, capability, session_id, 'hash', '{}', status, 0, 0, 1, 1, 1, accepted_at,
       accepted_at, ended_at, ended_at, 200, '0.01', ${PLAN}, error, ${TERMS}, payload, content from ${drawn}`,
    `insert into calls (${columns})
     select 'ffffffff' || substr(call_id, 9), 'default', 'bench', request_id, 'echo', null, 'hash', '${identity}', 'queued',
       1, n, 0, 0, 0, ${past.until}, null, ${past.until + 86_400_000}, null, 100, '0', null, null, ${TERMS}, payload, null
       from ${drawCalls({ ...past, calls: queued })}`,
    `insert into lanes values ('default', 'echo', 'bench', 1, ${queued}, ${100 * queued}, ${queued})`,
    `insert into changes (tenant, topic, at, call_id, body)
     select 'default', 'receipts/' || caller, ended_at, call_id, case when status = 'unknown' then error end from ${drawn}`,
    ...auditAndTotals(drawn),
  ]);
}

/** Runs the statements with the large tables' indexes dropped, since building each once is several times quicker. */
async function load(place: LedgerPlace, statements: string[]): Promise<void> {
  const tables = "('calls', 'changes', 'audit')";
  const indexes = await runSql<{ name: string; definition: string }>(place, [
    // This connection stays open, and in WAL mode it would keep the next one from turning the journal off.
    ...("file" in place ? ["pragma journal_mode = delete"] : []),
    "url" in place
      ? `select indexname as name, indexdef as definition from pg_indexes where tablename in ${tables} and indexname !~ '_pkey[0-9]*$'`
      : `select name, sql as definition from sqlite_master where type = 'index' and tbl_name in ${tables} and sql is not null`,
  ]);
  await runSql(place, [
    ...("url" in place
      ? ["set synchronous_commit = off", "set work_mem = '512MB'", "set maintenance_work_mem = '1GB'", "set jit = off"]
      : ["pragma journal_mode = off", "pragma synchronous = off", "pragma cache_size = -2000000"]),
    ...indexes.map(({ name }) => `drop index ${name}`),
    ...statements,
    ...indexes.map(({ definition }) => definition),
    "url" in place ? "vacuum analyze" : "pragma journal_mode = wal",
  ]);
}

/** Gives the last statement's rows. */
export async function runSql<Row>(place: LedgerPlace, statements: string[]): Promise<Row[]> {
  let rows: unknown[] = [];
  if ("file" in place) {
    const database = new Database(place.file);
    // A prepared statement keeps the file open after `close`, so only the one whose rows are wanted is prepared.
    for (const statement of statements) {
      if (/^select/.test(statement)) rows = database.prepare(statement).all();
      else database.exec(statement);
    }
    database.close();
    return rows as Row[];
  }
  const client = new pg.Client(place.url);
  await client.connect();
  for (const statement of statements) ({ rows } = await client.query(statement));
  await client.end();
  return rows as Row[];
}
