import { randomUUID } from "node:crypto";
import type { Call, Ties } from "../../calls/model/call.js";
import { BATCH_ROWS, withinBatch } from "./batches.js";
import { type CallRow, RECEIPT_COLUMNS, toCall } from "./call-rows.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { SIGNAL, TOPIC } from "./signals.js";
import { listOf, type Sql, sql } from "./sql.js";
import { countBytes, dropEmptyCounts, fitsShare, type QuotaUse, readQuotaUse, stillFitsShare } from "./stored-bytes.js";

export interface StoredEvent {
  eventId: string;
  capability: string;
  type: string;
  publisher: string;
  dataJson: string;
  ties?: Ties;
}

export interface NewEvent {
  tenant: string;
  event: StoredEvent;
  maxTenantBytes: number;
}

export interface Change {
  seq: number;
  at: number;
  call?: Call;
  event?: StoredEvent;
}

export function publishEvent(
  db: Database,
  { tenant, event, maxTenantBytes }: NewEvent,
): Promise<number | "over_quota"> {
  const { eventId, capability, publisher: agent } = event;
  const topic = TOPIC.events(capability);
  const body = JSON.stringify(event);
  const bytes = Buffer.byteLength(body);
  const published = sql`select seq from changes where tenant = ${tenant} and topic = ${topic} and event_id = ${eventId}`;
  return db.transact(async ({ now, commit }) => {
    const [[first], [use]] = await db.lookUpAll<[{ seq: number }, QuotaUse]>(published, readQuotaUse(tenant, agent));
    if (first) return first.seq;
    if (!fitsShare(use as QuotaUse, bytes, maxTenantBytes)) return "over_quota";
    const { results } = await commit({
      tenant,
      agent,
      locks: [LOCK.webhooks(tenant), LOCK.quota(tenant)],
      condition: sql`not exists (${published}) and ${stillFitsShare(tenant, agent, bytes, maxTenantBytes)}`,
      statements: [
        sql`insert into changes (tenant, topic, at, agent, bytes, event_id, body)
            values (${tenant}, ${topic}, ${now}, ${agent}, ${bytes}, ${eventId}, ${body}) returning seq`,
        sql`insert into webhooks (id, tenant, agent, identity, url, subscription_id, lane, change, status, created_at, next_at)
            select ${`msg_${randomUUID()}-`} || row_number() over (), tenant, agent, identity, url, id, id,
                   (${published}), 'pending', ${now},
                   case when not exists (select 1 from webhooks where lane = s.id and status = 'pending') then ${now} end
              from subscriptions as s where tenant = ${tenant} and capability = ${capability}`,
        countBytes(sql`values ('events', ${tenant}, ${agent}, ${bytes})`),
      ],
    });
    db.signal(SIGNAL.topic(tenant, topic));
    if (results[1]?.count) db.signal(SIGNAL.webhookDue);
    const inserted = results[0]?.rows as [{ seq: number }];
    return inserted[0].seq;
  });
}

export interface ChangeSize {
  seq: number;
  tenant: string;
  bytes: number;
}

/**
 * Deletes changes with the calls whose last receipts they are, and remembers how far each topic was cut, to tell a
 * returning reader of the gap.
 */
export async function deleteChanges(db: Database, changes: ChangeSize[]): Promise<number> {
  if (changes.length === 0) return 0;
  const tenants = [...new Set(changes.map(({ tenant }) => tenant))];
  const seqs = changes.map(({ seq }) => seq);
  const due = sql`from changes where seq in ${listOf(db.dialect, seqs)}`;
  const calls = sql`from calls where seq in (select call_seq ${due} and superseded = 0)`;
  const { results } = await db.write(() => ({
    locks: [LOCK.totals, ...tenants.map(LOCK.quota)],
    statements: [
      countBytes(sql`select case when call_seq is null then 'events' else 'receipts' end, tenant, agent, -sum(bytes)
                     ${due} group by 1, 2, 3`),
      dropEmptyCounts("events", listOf(db.dialect, tenants)),
      dropEmptyCounts("receipts", listOf(db.dialect, tenants)),
      sql`insert into trimmed_topics (tenant, topic, through)
          select tenant, topic, max(seq) ${due} and seq > 0 group by tenant, topic
          on conflict (tenant, topic) do update set through = excluded.through where excluded.through > trimmed_topics.through`,
      sql`delete from checks where call_id in (select call_id ${calls})`,
      sql`delete ${calls}`,
      sql`delete ${due}`,
    ],
  }));
  return results.at(-1)?.count ?? 0;
}

export async function deleteEventsOf(
  db: Database,
  { tenant, agent }: { tenant: string; agent: string },
): Promise<number> {
  const events = await db.lookUp<ChangeSize>(sql`
    select seq, tenant, bytes from changes where tenant = ${tenant} and agent = ${agent} and event_id is not null
     order by seq limit ${BATCH_ROWS}`);
  return deleteChanges(db, withinBatch(events));
}

export interface ChangePage {
  changes: Change[];
  /** Everything up to here has been read. */
  cursor: number;
  more: boolean;
  /** Changes after the given cursor have aged out. */
  gap: boolean;
}

export interface TopicCursor {
  tenant: string;
  topic: string;
  after?: number;
}

const PAGE_ROWS = 200;
const PAGE_BYTES = 1024 * 1024;

type ChangeRow = CallRow & { seq: number; bytes: number; endedAt: number; content: string };

const selectChanges = (seqs: Sql): Sql => sql`
  select r.seq, ${RECEIPT_COLUMNS}, r.body as content from changes as r left join calls as c on c.seq = r.call_seq
   where r.seq in (${seqs}) order by r.seq`;

/** An erased event leaves a row with no body, which readers pass over. */
const isKept = (row: ChangeRow): boolean => row.callId !== null || row.content !== null;

function toChange(row: ChangeRow): Change {
  const { seq, endedAt: at } = row;
  return row.callId === null ? { seq, at, event: JSON.parse(row.content) } : { seq, at, call: toCall(row) };
}

export async function readChanges(db: Database, { tenant, topic, after }: TopicCursor): Promise<ChangePage> {
  const settled = await db.settledSeq();
  const readHead = sql`select coalesce((select max(seq) from changes where seq between 1 and ${settled}),
                                       (select max(through) from trimmed_topics), 0) as head`;
  if (after === undefined) {
    const [{ head }] = (await db.lookUp(readHead)) as [{ head: number }];
    return { changes: [], cursor: head, more: false, gap: false };
  }
  const all = topic === TOPIC.allReceipts;
  const next = sql`
    select seq, bytes from changes where tenant = ${tenant} and ${all ? sql`call_seq is not null` : sql`topic = ${topic}`}
       and seq > ${after} and seq <= ${settled} order by seq limit ${PAGE_ROWS}`;
  const [[first], rows, [trimmed]] = await db.lookUpAll<[{ head: number }, ChangeRow, { through: number | null }]>(
    readHead,
    selectChanges(sql`
      select seq from (select seq, sum(bytes) over (order by seq) - bytes as earlier from (${next}) as page) as summed
       where earlier < ${PAGE_BYTES}`),
    sql`select max(through) as through from trimmed_topics
         where tenant = ${tenant} and ${all ? sql`topic like 'receipts/%'` : sql`topic = ${topic}`}`,
  );
  const head = first?.head ?? 0;
  // A cursor ahead of the log comes from before the Ledger was replaced, so all that it has is new to the reader.
  if (after > head) {
    const [known] = await db.lookUp(sql`select 1 as known from trimmed_topics where through >= ${after} limit 1`);
    if (!known) return { ...(await readChanges(db, { tenant, topic, after: 0 })), gap: true };
  }
  const more = rows.length === PAGE_ROWS || rows.reduce((sum, { bytes }) => sum + bytes, 0) >= PAGE_BYTES;
  const through = trimmed?.through ?? 0;
  const cursor = more ? (rows.at(-1)?.seq ?? after) : Math.max(head, after, Math.min(through, settled));
  return { changes: rows.filter(isKept).map(toChange), cursor, more, gap: through > after };
}

export async function readChange(db: Database, seq: number): Promise<Change | undefined> {
  const [row] = await db.lookUp<ChangeRow>(selectChanges(sql`${seq}`));
  return row && isKept(row) ? toChange(row) : undefined;
}
