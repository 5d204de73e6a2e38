import { raw, rowsStatement, type Sql, sql, type Tx } from "./sql.js";
import { countBytes } from "./stored-bytes.js";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "./totals.js";
import { resumeLanes } from "./webhooks.js";

export interface Retention {
  receiptsMs: number;
  auditMs: number;
  totalsMs: number;
  /** Past this many bytes of ended calls' payloads, the oldest are erased early. */
  payloadBytes: number;
}

const BATCH = 500;

type Sized = { tenant: string; bytes: number };

/** Deletes one small batch of everything that is due, and says whether more is. */
export async function trimLedger(tx: Tx, retention: Retention): Promise<boolean> {
  const cutoff = tx.now - retention.receiptsMs;
  const auditCutoff = tx.now - retention.auditMs;
  const totalsCutoff = tx.now - retention.totalsMs;
  let more = false;
  async function remove<Row>(table: string, key: string, due: Sql, returning = "1 as gone"): Promise<Row[]> {
    const rows = await tx.query<Row>(sql`
      delete from ${raw(table)} where (${raw(key)}) in (select ${raw(key)} from ${due} limit ${BATCH})
      returning ${raw(returning)}`);
    more ||= rows.length === BATCH;
    return rows;
  }
  // Rows of these tables are in order of time, so looking at the first few needs no index.
  const oldest = (table: string, at: string, before: number): Sql =>
    sql`(select seq, ${raw(at)} as at from ${raw(table)} order by seq limit ${BATCH}) as oldest where at < ${before}`;

  const changes = await remove<Sized & Trimmed>(
    "changes",
    "seq",
    oldest("changes", "at", cutoff),
    "tenant, topic, seq, bytes",
  );
  await markTrimmed(tx, changes);
  const ended = sql`calls where ended_at is not null and ended_at < ${cutoff} order by ended_at`;
  await countBytes(tx, "receipts", await remove<Sized>("calls", "seq", ended, "tenant, bytes"), -1);
  const snapshots = await remove<Sized>(
    "snapshots",
    "ref",
    sql`snapshots where kept_until < ${tx.now}`,
    "tenant, bytes",
  );
  await countBytes(tx, "shared", [...changes, ...snapshots], -1);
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

interface Trimmed {
  tenant: string;
  topic: string;
  seq: number;
}

const MARK_TRIMMED = rowsStatement<Trimmed>(
  { tenant: "text", topic: "text", seq: "bigint" },
  `insert into trimmed_topics (tenant, topic, through) select :tenant, :topic, :seq {from rows} where true
   on conflict (tenant, topic) do update set through = excluded.through where excluded.through > trimmed_topics.through`,
);

/** Remembers how far each topic was cut, to tell a returning reader of the gap. */
async function markTrimmed(tx: Tx, changes: Trimmed[]): Promise<void> {
  const inOrder = changes.toSorted((a, b) => a.seq - b.seq);
  await tx.forRows(MARK_TRIMMED, [...new Map(inOrder.map((row) => [`${row.tenant}/${row.topic}`, row])).values()]);
}

const ERASE = rowsStatement<{ seq: number }>(
  { seq: "bigint" },
  "update calls set payload = null, content = null, bytes = 0 {from rows} where seq = :seq",
);

/** The tenant that stores the most loses its oldest payloads, so that none can push out another's results. */
async function erasePayloads(tx: Tx, budget: number): Promise<boolean> {
  const tenants = await tx.query<Sized>(
    sql`select tenant, bytes from stored_bytes where kind = 'receipts' order by bytes desc`,
  );
  let excess = tenants.reduce((sum, { bytes }) => sum + bytes, 0) - budget;
  if (excess <= 0) return false;
  const tenant = tenants[0]?.tenant;
  const mark = `erased/${tenant}`;
  const next = await tx.query<Sized & { seq: number; endedAt: number | null }>(sql`
    select seq, tenant, bytes, ended_at as "endedAt" from calls
     where tenant = ${tenant} and seq > coalesce((select value from marks where name = ${mark}), 0) order by seq limit ${BATCH}`);
  const passed = next.filter(({ bytes, endedAt }) => {
    const needed = excess > 0;
    if (endedAt !== null) excess -= bytes;
    return needed;
  });
  const erased = passed.filter(({ bytes, endedAt }) => endedAt !== null && bytes > 0);
  await tx.forRows(ERASE, erased);
  await countBytes(tx, "receipts", erased, -1);
  // At the end the mark starts over, for the calls that were still open when it passed them.
  await tx.query(sql`
    insert into marks (name, value) values (${mark}, ${passed.at(-1)?.seq ?? 0})
    on conflict (name) do update set value = excluded.value`);
  return excess > 0 && next.length > 0;
}
