import type { CallTerms } from "../../../calls/model/call.js";
import { BATCH_ROWS, isFullBatch, withinBatch } from "../batches.js";
import type { Database } from "../database.js";
import { type Sql, sql } from "../sql.js";
import { erasingCalls, RECEIPT_TEXTS, readReceipts } from "./payloads.js";

// A call whose capability has a retention of its own gets a row when it ends, when it is collected, or both. No other
// call costs anything here.

/** How long a collected call waits before it is looked at again, while its webhook is still to be sent. */
const WEBHOOK_WAIT_MS = 5000;

/** Part of the write that ends the call. If that turns out not to end it, the row does no harm. */
export function expiringAfterEnd(callId: string, dueAt: number): Sql {
  return sql`insert into payload_expiries (call_id, cause, due_at) values (${callId}, 'end', ${dueAt})
             on conflict (call_id, cause) do update set due_at = excluded.due_at`;
}

export async function noteCollected(
  db: Database,
  { callId, tenant, caller, keepMs }: { callId: string; tenant: string; caller: string; keepMs: number },
): Promise<void> {
  const note = (now: number): Sql => sql`
    insert into payload_expiries (call_id, cause, due_at) values (${callId}, 'collection', ${now + keepMs})
    on conflict (call_id, cause) do nothing`;
  await db.write((now) => ({ tenant, agent: caller, statements: [note(now)] }));
}

interface Due {
  callId: string;
  cause: string;
  dueAt: number;
  /** Absent, with the next two, once the call is past retention. */
  seq: number;
  tenant: string;
  terms: string;
  /** Zero unless the call has ended and still has its payloads. */
  bytes: number;
  awaitsWebhook: number;
}

/** Erases a batch of the payloads that were due before `before`, and says whether it was a full one. */
export async function eraseExpiredPayloads(db: Database, before: number): Promise<boolean> {
  const due = withinBatch(
    await db.lookUp<Due>(sql`
      select e.call_id as "callId", e.cause, e.due_at as "dueAt", c.seq, c.tenant, c.terms, coalesce(r.bytes, 0) as bytes,
             case when e.cause = 'collection' and exists (select 1 from webhooks where lane = e.call_id and status = 'pending')
                  then 1 else 0 end as "awaitsWebhook"
        from (select * from payload_expiries where due_at <= ${before} order by due_at limit ${BATCH_ROWS}) as e
        left join calls as c on c.call_id = e.call_id left join changes as r on r.call_seq = c.seq and r.superseded = 0`),
  );
  for (const tenant of new Set(due.map((row) => row.tenant))) {
    const own = due.filter((row) => row.tenant === tenant);
    await db.transact(async ({ now, commit }) => {
      const ready = own.filter(({ awaitsWebhook, seq }) => !awaitsWebhook && seq !== null);
      const receipts = await readReceipts(
        db,
        ready.map(({ seq }) => seq),
        RECEIPT_TEXTS,
      );
      const calls = ready.flatMap(({ seq, terms }) => {
        const ofCall = receipts.filter(({ callSeq }) => callSeq === seq);
        return ofCall.length > 0 ? { seq, terms: JSON.parse(terms) as CallTerms, receipts: ofCall } : [];
      });
      const write = erasingCalls(db, tenant ?? "", calls, now);
      for (const { callId, cause, dueAt, awaitsWebhook } of own) {
        const row = sql`call_id = ${callId} and cause = ${cause} and due_at = ${dueAt}`;
        write.statements.push(
          awaitsWebhook
            ? sql`update payload_expiries set due_at = ${now + WEBHOOK_WAIT_MS} where ${row}`
            : sql`delete from payload_expiries where ${row}`,
        );
      }
      await commit(write);
    });
  }
  return isFullBatch(due);
}
