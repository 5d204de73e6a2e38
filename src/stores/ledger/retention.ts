import { BATCH_ROWS, deleteBatch, isFullBatch, withinBatch } from "./batches.js";
import { deleteChanges } from "./change-log.js";
import { deleteSnapshots } from "./snapshots.js";
import { raw, rowsStatement, type Sql, sql, type Tx } from "./sql.js";
import { countBytes, type Stored } from "./stored-bytes.js";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "./totals.js";
import { resumeLanes } from "./webhooks.js";

export interface Retention {
  receiptsMs: number;
  auditMs: number;
  totalsMs: number;
  /** Past this many bytes of ended calls' payloads, the oldest are erased early. */
  payloadBytes: number;
}

/** Deletes one small batch of everything that is due, and says whether more is. */
export async function trimLedger(tx: Tx, retention: Retention): Promise<boolean> {
  const cutoff = tx.now - retention.receiptsMs;
  const auditCutoff = tx.now - retention.auditMs;
  const totalsCutoff = tx.now - retention.totalsMs;
  let more = false;
  async function remove<Row>(table: string, key: string, due: Sql, returning = "1 as gone"): Promise<Row[]> {
    const rows = await tx.query<Row>(sql`
      delete from ${raw(table)} where (${raw(key)}) in (select ${raw(key)} from ${due} limit ${BATCH_ROWS})
      returning ${raw(returning)}`);
    more ||= rows.length === BATCH_ROWS;
    return rows;
  }
  // Rows of these tables are in order of time, so looking at the first few needs no index.
  const oldest = (table: string, at: string, before: number, columns = "seq"): Sql =>
    sql`(select ${raw(columns)}, ${raw(at)} as at from ${raw(table)} order by seq limit ${BATCH_ROWS}) as oldest
        where at < ${before}`;

  const changes = await deleteChanges(tx, oldest("changes", "at", cutoff, "seq, bytes"));
  const ended = sql`calls where ended_at is not null and ended_at < ${cutoff} order by ended_at`;
  const calls = await deleteBatch<Stored>(tx, "calls", "seq", ended, "tenant, caller as agent, bytes");
  await countBytes(tx, "receipts", calls, -1);
  const snapshots = await deleteSnapshots(tx, sql`snapshots where kept_until < ${tx.now}`);
  more ||= [changes, calls, snapshots].some(isFullBatch);
  await resumeLanes(
    tx,
    await remove<{ lane: string }>("webhooks", "seq", oldest("webhooks", "created_at", cutoff), "lane"),
  );
  await remove("refusals", "seq", oldest("refusals", "at", cutoff));
  await remove("audit", "seq", oldest("audit", "at", auditCutoff));
  await remove("approvals", "seq", sql`approvals where expires_at < ${cutoff}`);
  await remove("open_questions", "id", sql`open_questions where at < ${tx.now - HOUR_MS}`);
  await remove("proposals", "id", sql`proposals where proposed_at < ${auditCutoff} and status <> 'accepted'`);
  await remove("wordings", "id", sql`wordings where used_at < ${totalsCutoff}`);
  await remove("budget_use", "account", sql`budget_use where resets_at < ${auditCutoff}`);
  const hours = sql`hourly_totals where hour < ${Math.floor(totalsCutoff / HOUR_MS)}`;
  await remove("hourly_totals", "tenant, caller, hour, status, latency_bucket", hours);
  const days = sql`daily_usage where day < ${Math.floor(totalsCutoff / DAY_MS)}`;
  await remove("daily_usage", "tenant, caller, day, capability", days);
  const minutes = sql`queue_depths where minute < ${Math.floor(auditCutoff / MINUTE_MS)}`;
  await remove("queue_depths", "tenant, caller, minute", minutes);
  return (await erasePayloads(tx, retention.payloadBytes)) || more;
}

const ERASE = rowsStatement<{ seq: number }>(
  { seq: "bigint" },
  "update calls set payload = null, content = null, bytes = 0 {from rows} where seq = :seq",
);

/** In the tenant that stores the most, the agent that does loses its oldest payloads: none can push out another's. */
async function erasePayloads(tx: Tx, budget: number): Promise<boolean> {
  const tenants = await tx.query<Omit<Stored, "agent">>(
    sql`select tenant, sum(bytes) as bytes from agent_bytes where kind = 'receipts' group by tenant order by 2 desc`,
  );
  let excess = tenants.reduce((sum, { bytes }) => sum + bytes, 0) - budget;
  if (excess <= 0) return false;
  const tenant = tenants[0]?.tenant;
  const [largest] = await tx.query<{ agent: string }>(
    sql`select agent from agent_bytes where kind = 'receipts' and tenant = ${tenant} order by bytes desc limit 1`,
  );
  const mark = `erased/${tenant}/${largest?.agent}`;
  const next = await tx.query<Stored & { seq: number }>(sql`
    select seq, tenant, caller as agent, case when ended_at is null then 0 else bytes end as bytes from calls
     where tenant = ${tenant} and caller = ${largest?.agent}
       and seq > coalesce((select value from marks where name = ${mark}), 0)
     order by seq limit ${BATCH_ROWS}`);
  const passed = withinBatch(withinBatch(next, excess));
  const erased = passed.filter(({ bytes }) => bytes > 0);
  for (const { bytes } of erased) excess -= bytes;
  await tx.forRows(ERASE, erased);
  await countBytes(tx, "receipts", erased, -1);
  // At the end the mark starts over, for the calls that were still open when it passed them.
  await tx.query(sql`
    insert into marks (name, value) values (${mark}, ${passed.at(-1)?.seq ?? 0})
    on conflict (name) do update set value = excluded.value`);
  return excess > 0 && next.length > 0;
}
