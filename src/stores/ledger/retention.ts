import { BATCH_ROWS, isFullBatch, withinBatch } from "./batches.js";
import { type ChangeSize, deleteChanges } from "./change-log.js";
import { COUNTED, countLog } from "./count-log.js";
import type { Database } from "./database.js";
import { eraseExpiredPayloads } from "./erasure/expiries.js";
import { erasingPayloads } from "./erasure/payloads.js";
import { trimWordings } from "./learned.js";
import { LOCK } from "./locks.js";
import { LOST_REPLY_MS } from "./lost-replies.js";
import { TOPIC } from "./signals.js";
import { deleteExpiredSnapshots } from "./snapshots.js";
import { listOf, markOf, raw, type Sql, setMark, sql } from "./sql.js";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "./totals.js";
import { deleteOldWebhooks } from "./webhooks.js";

export interface Retention {
  receiptsMs: number;
  auditMs: number;
  totalsMs: number;
  /** Past this many bytes of ended calls' payloads, the oldest are erased early. */
  payloadBytes: number;
}

const IS_COUNTED = sql`seq <= ${COUNTED.changes} and coalesce(call_seq, 0) <= ${COUNTED.calls}`;

/** Rows of the table are in order of time, so looking at the first few needs no index. */
const oldest = (table: string, columns: string): Sql =>
  raw(`(select ${columns} from ${table} order by seq limit ${BATCH_ROWS}) as oldest`);

export async function trimLedger(db: Database, retention: Retention): Promise<boolean> {
  const unseenMs = await db.unseenMs(retention.receiptsMs);
  const now = db.now();
  // A record's age counts only as far as it was seen to pass.
  const cutoff = now - unseenMs - retention.receiptsMs;
  await countLog(db);
  const changes = withinBatch(
    await db.lookUp<ChangeSize>(sql`
      select seq, tenant, bytes from ${oldest("changes", "seq, tenant, bytes, at, call_seq")}
       where at < ${cutoff} and ${IS_COUNTED}`),
  );
  await deleteChanges(db, changes);
  await trimWordings(db);
  const more = [
    isFullBatch(changes),
    await deleteExpiredSnapshots(db, now),
    await deleteOldWebhooks(db, cutoff),
    await deleteOldRecords(db, now, {
      receipts: cutoff,
      audit: now - unseenMs - retention.auditMs,
      totals: now - unseenMs - retention.totalsMs,
    }),
    await eraseExpiredPayloads(db, now),
    await erasePayloads(db, retention.payloadBytes),
  ];
  return more.includes(true);
}

/** The tables whose rows can go with nothing else to change. */
async function deleteOldRecords(
  db: Database,
  now: number,
  { receipts, audit, totals }: Record<"receipts" | "audit" | "totals", number>,
): Promise<boolean> {
  // A row that a live write holds is in use, so it is passed over.
  const skipLocked = raw(db.dialect === "postgres" ? "for update skip locked" : "");
  const remove = (table: string, key: string, due: Sql): Sql => sql`
    delete from ${raw(table)}
     where (${raw(key)}) in (select ${raw(key)} from ${raw(table)} where ${due} limit ${BATCH_ROWS} ${skipLocked})`;
  const removeOldest = (table: string, before: number): Sql =>
    sql`delete from ${raw(table)} where seq in (select seq from ${oldest(table, "seq, at")} where at < ${before})`;
  const statements = [
    removeOldest("refusals", receipts),
    removeOldest("audit", audit),
    remove("approvals", "seq", sql`expires_at < ${receipts}`),
    remove("pools", "key", sql`used = 0 and version < ${receipts}`),
    remove("open_questions", "id", sql`at < ${now - HOUR_MS}`),
    remove("lost_replies", "owner, payload_hash, request_id", sql`at < ${now - LOST_REPLY_MS}`),
    remove("proposals", "id", sql`proposed_at < ${audit} and status <> 'accepted'`),
    remove("wordings", "id", sql`used_at < ${totals}`),
    remove("budget_use", "account", sql`resets_at < ${audit}`),
    remove(
      "hourly_totals",
      "tenant, caller, hour, status, latency_bucket",
      sql`hour < ${Math.floor(totals / HOUR_MS)}`,
    ),
    remove("daily_usage", "tenant, caller, day, capability", sql`day < ${Math.floor(totals / DAY_MS)}`),
    remove("queue_depths", "tenant, caller, minute", sql`minute < ${Math.floor(audit / MINUTE_MS)}`),
  ];
  const { results } = await db.write(() => ({ locks: [LOCK.totals], statements }));
  return results.some(({ count }) => count === BATCH_ROWS);
}

/** In the tenant that stores the most, the agent that does loses its oldest payloads: none can push out another's. */
async function erasePayloads(db: Database, budget: number): Promise<boolean> {
  const tenants = await db.lookUp<{ tenant: string; bytes: number }>(
    sql`select tenant, sum(bytes) as bytes from agent_bytes where kind = 'receipts' group by tenant order by 2 desc`,
  );
  const excess = tenants.reduce((sum, { bytes }) => sum + bytes, 0) - budget;
  if (excess <= 0) return false;
  const tenant = tenants[0]?.tenant;
  const [largest] = await db.lookUp<{ agent: string }>(
    sql`select agent from agent_bytes where kind = 'receipts' and tenant = ${tenant} order by bytes desc limit 1`,
  );
  const mark = `erased/${tenant}/${largest?.agent}`;
  const next = await db.lookUp<ChangeSize>(sql`
    select seq, bytes from changes where tenant = ${tenant} and topic = ${TOPIC.receipts(largest?.agent ?? "")}
       and seq > ${markOf(mark, Number.MIN_SAFE_INTEGER)} and seq <= ${COUNTED.changes}
     order by seq limit ${BATCH_ROWS}`);
  const seqs = withinBatch(withinBatch(next, excess)).map(({ seq }) => seq);
  if (seqs.length === 0) return false;
  const listed = listOf(db.dialect, seqs);
  const statements = [
    ...erasingPayloads(sql`seq in ${listed} and bytes > 0`),
    // A caller can make these copies without any approver, by cancelling calls that wait.
    sql`update approvals set payload = null where call_id in (
          select c.call_id from changes as r cross join calls as c where c.seq = r.call_seq and r.seq in ${listed})`,
    setMark(mark, seqs.at(-1) as number),
  ];
  await db.write(() => ({ locks: [LOCK.totals, LOCK.approvals(tenant as string)], statements }));
  return true;
}
