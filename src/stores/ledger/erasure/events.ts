import type { StoredEvent } from "../change-log.js";
import { LOCK } from "../locks.js";
import { SIGNAL } from "../signals.js";
import { listOf, matching, sql } from "../sql.js";
import { countBytes, dropEmptyCounts } from "../stored-bytes.js";
import { type ErasePart, isTied, scanRows } from "./erasure.js";
import { planWebhookDeletion } from "./webhooks.js";

/** An event's row stays without its body. Deleting it would show subscribers a gap, and let a resend store it again. */
export const eraseEvents: ErasePart = async (db, erasure, after) => {
  const { tenant, target, confirm, counts } = erasure;
  const { search, agent } = target;
  const scan = {
    from: sql`changes`,
    where: sql`tenant = ${tenant} and event_id is not null ${matching({ agent })}`,
    key: ["agent", "seq"],
    bytes: sql`bytes`,
    columns: sql`seq, event_id as "eventId", body`,
  };
  const { rows, next } = await scanRows<{ seq: number; eventId: string; body: string | null }>(db, scan, after);
  const seqs = rows.flatMap(({ seq, eventId, body }) => {
    const isInId = search?.inText(eventId);
    if (isInId) counts.keptIds++;
    if (body === null) return [];
    const event: StoredEvent = JSON.parse(body);
    const matches = search
      ? isInId || search.inText(event.type) || search.inJson(event.dataJson)
      : isTied(target, { ...event.ties, agent: event.publisher });
    return matches ? seq : [];
  });
  counts.events += seqs.length;
  if (seqs.length === 0) return next;

  const listed = listOf(db.dialect, seqs);
  const unsent = sql`tenant = ${tenant} and status in ('pending', 'failed') and change in ${listed}`;
  const deleteWebhooks = await planWebhookDeletion(db, erasure, unsent);
  if (!confirm) return next;
  await db.write((now) => ({
    tenant,
    locks: [LOCK.totals, LOCK.webhooks(tenant), LOCK.quota(tenant)],
    statements: [
      countBytes(sql`select 'events', tenant, agent, -sum(bytes) from changes where seq in ${listed} group by 2, 3`),
      dropEmptyCounts("events", sql`(${tenant})`),
      sql`update changes set body = null, bytes = 0 where seq in ${listed}`,
      ...deleteWebhooks(now),
    ],
  }));
  db.signal(SIGNAL.webhookDue);
  return next;
};
