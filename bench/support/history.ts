import Database from "libsql";
import pg from "pg";
import { latencyBucket } from "../../dist/src/stores/ledger/totals.js";

export const AGENTS = 32;
export const CAPABILITIES = 4076;
const DAYS = 10;
const MAX_ELAPSED_MS = 1400;

/**
 * Fills a migrated, stopped Ledger with ten days of ended calls, with their audit rows, change log and totals. Making
 * them through the API would take hours and could not backdate them. One in 200 has failed and one in 2,000 is unknown;
 * every agent calls every capability, which is the worst case for the reports.
 */
export async function fillHistory(target: { file: string } | { url: string }, calls: number): Promise<void> {
  const start = Date.now() - DAYS * 86_400_000;
  const hash = (salt: number): string => `((n * ${salt}) % 1000003)`;
  const buckets = Array.from({ length: MAX_ELAPSED_MS }, (_, ms) => `(${ms}, ${latencyBucket(ms)})`).join();
  const padded = "substr(cast(1000000000000 + n as text), 2)";
  const payload = `'{"order_id":"SO' || n || '","note":"${"x".repeat(60)}"}'`;
  const sums =
    "count(*), sum(case when status = 'success' then 0 else 1 end), sum(case when status = 'unknown' then 1 else 0 end)";
  const statements = [
    `insert into calls (call_id, tenant, caller, request_id, capability, session_id, payload_hash, identity, status, priority, turn,
       attempt, runs, may_have_run, accepted_at, started_at, expires_at, ended_at, bytes, cost, plan, error, terms, payload, content)
     with recursive numbers(n) as (select cast(1 as bigint) union all select n + 1 from numbers where n < ${calls}),
     drawn as (select n, ${start} + n * ${DAYS * 86_400_000} / ${calls} as at, 20 + (${hash(7919)} % 200) * (n % 7) as elapsed,
       case when n % 2000 = 7 then 'unknown' when n % 200 = 3 then 'failed' else 'success' end as status from numbers)
     select '00000000-0000-7000-8000-' || ${padded}, 'default', 'agent-' || (${hash(104_729)} % ${AGENTS}), 'request-' || ${padded},
       'tool.' || (${hash(15_485_863)} % ${CAPABILITIES}) * (${hash(32_452_843)} % ${CAPABILITIES}) / ${CAPABILITIES},
       case when n % 10 = 0 then 'session-' || (n / 100) end, 'hash', '{}', status, 0, 0, 1, 1, 1, at - elapsed, at - elapsed, at, at, 200, '0.01',
       '{"provider":"tools","version":"1","cost":"0.01"}',
       case status when 'success' then null else '{"reason":"timeout","message":"No answer."}' end,
       '{"traceparent":"00-${"1".repeat(32)}-${"1".repeat(16)}-01"}', '{"params":' || ${payload} || '}', ${payload} from drawn`,
    `insert into audit (tenant, at, agent, action, subject, outcome, basis, request_id, token_id)
     select tenant, accepted_at, caller, 'call', capability, 'allowed', 'scope *', request_id, 'tok_0' from calls order by seq`,
    "insert into changes (tenant, topic, at, call_id) select tenant, 'receipts/' || caller, ended_at, call_id from calls order by seq",
    `insert into refusals (tenant, caller, request_id, capability, reason, at, body)
     select tenant, caller, request_id, '', 'no_match', ended_at,
       '{"intent":"do something new of kind ' || (seq % 997) || '","message":"","traceId":"","details":{}}' from calls where seq % 100 = 0`,
    "create temporary table buckets (elapsed bigint primary key, bucket bigint)",
    `insert into buckets values ${buckets}`,
    `insert into hourly_totals select tenant, ended_at / 3600000, caller, status, bucket, count(*), 0, count(*) * 10000000
       from calls join buckets on elapsed = ended_at - accepted_at group by 1, 2, 3, 4, 5`,
    `insert into hourly_totals select tenant, hour, '', status, latency_bucket, sum(calls), 0, sum(cost_nanos) from hourly_totals group by 1, 2, 4, 5`,
    `insert into daily_usage select tenant, ended_at / 86400000, capability, caller, ${sums}, 0, count(*) * 10000000 from calls group by 1, 2, 3, 4`,
    ...["capability, ''", "'', caller"].map(
      (
        key,
      ) => `insert into daily_usage select tenant, day, ${key}, sum(calls), sum(failures), sum(timeouts), 0, sum(cost_nanos)
                  from daily_usage where caller <> '' and capability <> '' group by tenant, day, ${key.replace(/'', |, ''/, "")}`,
    ),
    "insert into agent_bytes select 'receipts', tenant, caller, sum(bytes) from calls group by tenant, caller",
  ];

  if ("file" in target) {
    const database = new Database(target.file);
    database.exec("pragma journal_mode = off; pragma synchronous = off; pragma cache_size = -2000000");
    for (const statement of statements) database.exec(statement);
    database.close();
    return;
  }
  const client = new pg.Client(target.url);
  await client.connect();
  await client.query("set synchronous_commit = off; set work_mem = '512MB'; set maintenance_work_mem = '1GB'");
  // Building each index once is several times quicker than keeping it up through the load.
  const { rows: indexes } = await client.query(
    "select indexname, indexdef from pg_indexes where indexname ~ '^(calls|audit|changes)_(by|in)_'",
  );
  for (const { indexname } of indexes) await client.query(`drop index ${indexname}`);
  for (const statement of [...statements, ...indexes.map(({ indexdef }) => indexdef), "vacuum analyze"])
    await client.query(statement);
  await client.end();
}
