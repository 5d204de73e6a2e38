import type { Call } from "../../calls/model/call.js";
import type { CallError } from "../../calls/model/states.js";
import { deleteBatch } from "./batches.js";
import { getCall } from "./call-reads.js";
import { SIGNAL, TOPIC } from "./signals.js";
import { raw, rowsStatement, type Sql, sql, type Tx } from "./sql.js";
import { countBytes, fitsShare, readQuotaUse, type Stored } from "./stored-bytes.js";
import { queueWebhooks, type WebhookOrder } from "./webhooks.js";

// Writers take turns, so `seq` follows commit order on PostgreSQL too, and a cursor never skips a change.

export interface ReceiptChange {
  tenant: string;
  caller: string;
  callId: string;
  /** Set when the call ended `unknown`: the call's own row will change if it is settled. */
  unknownError: CallError | undefined;
  hasCallback: boolean;
}

export interface StoredEvent {
  eventId: string;
  capability: string;
  type: string;
  publisher: string;
  dataJson: string;
}

export interface Change {
  seq: number;
  at: number;
  call?: Call;
  event?: StoredEvent;
}

const LOG_RECEIPT = rowsStatement<{ tenant: string; topic: string; at: number; callId: string; body: string | null }>(
  { tenant: "text", topic: "text", at: "bigint", callId: "text", body: "text" },
  "insert into changes (tenant, topic, at, call_id, body) select :tenant, :topic, :at, :callId, :body {from rows}",
);

export async function logReceipts(tx: Tx, receipts: ReceiptChange[]): Promise<void> {
  const before = receipts.some((receipt) => receipt.hasCallback) ? await readHead(tx) : undefined;
  const rows = receipts.map(({ tenant, caller, callId, unknownError }) => {
    const topic = TOPIC.receipts(caller);
    tx.signal(SIGNAL.topic(tenant, topic));
    tx.signal(SIGNAL.topic(tenant, TOPIC.allReceipts));
    return { tenant, topic, at: tx.now, callId, body: unknownError ? JSON.stringify(unknownError) : null };
  });
  await tx.forRows(LOG_RECEIPT, rows);
  if (before === undefined) return;
  const orders = await tx.query<WebhookOrder>(sql`
    select calls.tenant, caller as agent, identity, callback_url as url, calls.call_id as "callId",
           changes.seq as "changeSeq"
      from changes join calls on calls.call_id = changes.call_id
     where changes.seq > ${before} and callback_url is not null`);
  await queueWebhooks(tx, orders);
}

/** Gives the event's cursor, which for a repeated id is that of the first. */
export async function publishEvent(
  tx: Tx,
  { tenant, event, maxTenantBytes }: { tenant: string; event: StoredEvent; maxTenantBytes: number },
): Promise<number | "over_quota"> {
  const topic = TOPIC.events(event.capability);
  const [first] = await tx.query<{ seq: number }>(
    sql`select seq from changes where tenant = ${tenant} and topic = ${topic} and event_id = ${event.eventId}`,
  );
  if (first) return first.seq;
  const body = JSON.stringify(event);
  const bytes = Buffer.byteLength(body);
  const agent = event.publisher;
  if (!fitsShare(await readQuotaUse(tx, tenant, agent), bytes, maxTenantBytes)) return "over_quota";
  const [{ seq }] = (await tx.query(sql`
    insert into changes (tenant, topic, at, event_id, publisher, bytes, body)
    values (${tenant}, ${topic}, ${tx.now}, ${event.eventId}, ${agent}, ${bytes}, ${body}) returning seq`)) as [
    { seq: number },
  ];
  await countBytes(tx, "events", [{ tenant, agent, bytes }]);
  const subscriptions = await tx.query<Omit<WebhookOrder, "changeSeq">>(sql`
    select tenant, agent, identity, url, id as "subscriptionId" from subscriptions
     where tenant = ${tenant} and capability = ${event.capability}`);
  await queueWebhooks(
    tx,
    subscriptions.map((subscription) => ({ ...subscription, changeSeq: seq })),
  );
  tx.signal(SIGNAL.topic(tenant, topic));
  return seq;
}

type Removed = Stored & { topic: string; seq: number };

const MARK_TRIMMED = rowsStatement<Removed>(
  { tenant: "text", topic: "text", seq: "bigint" },
  `insert into trimmed_topics (tenant, topic, through) select :tenant, :topic, :seq {from rows} where true
   on conflict (tenant, topic) do update set through = excluded.through where excluded.through > trimmed_topics.through`,
);

/** Deletes a batch of changes, and remembers how far each topic was cut, to tell a returning reader of the gap. */
export async function deleteChanges(tx: Tx, due: Sql): Promise<Stored[]> {
  const changes = await deleteBatch<Removed>(
    tx,
    "changes",
    "seq",
    due,
    "tenant, publisher as agent, bytes, topic, seq",
  );
  const inOrder = changes.toSorted((a, b) => a.seq - b.seq);
  await tx.forRows(MARK_TRIMMED, [...new Map(inOrder.map((row) => [`${row.tenant}/${row.topic}`, row])).values()]);
  await countBytes(tx, "events", changes, -1);
  return changes;
}

/** Deletes a batch of the events that an agent has published, and says how many. */
export async function deleteEventsOf(tx: Tx, { tenant, agent }: { tenant: string; agent: string }): Promise<number> {
  return (await deleteChanges(tx, sql`changes where tenant = ${tenant} and publisher = ${agent} order by seq`)).length;
}

async function readHead(tx: Tx): Promise<number> {
  const [row] = await tx.query<{ head: number }>(
    sql`select coalesce((select max(seq) from changes), (select max(through) from trimmed_topics), 0) as head`,
  );
  return row?.head ?? 0;
}

export interface ChangePage {
  changes: Change[];
  /** Everything up to here has been read. */
  cursor: number;
  more: boolean;
  /** Changes after the given cursor have aged out. */
  gap: boolean;
}

const PAGE_ROWS = 200;
const PAGE_BYTES = 1024 * 1024;

/** One page of a topic, bounded in rows and bytes. With no cursor it is empty, and gives the present one. */
export async function readChanges(
  tx: Tx,
  { tenant, topic, after }: { tenant: string; topic: string; after?: number },
): Promise<ChangePage> {
  const head = await readHead(tx);
  if (after === undefined) return { changes: [], cursor: head, more: false, gap: false };
  // A cursor ahead of the log comes from before the Ledger was replaced, so all that it has is new to the reader.
  if (after > head) return { ...(await readChanges(tx, { tenant, topic, after: 0 })), gap: true };
  const inTopic = topic === TOPIC.allReceipts ? sql`topic like 'receipts/%'` : sql`topic = ${topic}`;
  // The concatenation keeps the search of many topics on the primary key.
  const ofTenant = raw(topic === TOPIC.allReceipts ? "tenant || ''" : "tenant");
  const found = await tx.query<{ seq: number }>(sql`
    select seq from changes where ${ofTenant} = ${tenant} and ${inTopic} and seq > ${after} and seq <= ${head}
     order by seq limit ${PAGE_ROWS}`);
  const changes: Change[] = [];
  let bytes = 0;
  let read = 0;
  for (const { seq } of found) {
    if (bytes > PAGE_BYTES) break;
    read++;
    const change = await readChange(tx, seq);
    if (change) changes.push(change);
    bytes += (change?.call?.content ?? change?.event?.dataJson ?? "").length;
  }
  const [trimmed] = await tx.query<{ through: number | null }>(
    sql`select max(through) as through from trimmed_topics where tenant = ${tenant} and ${inTopic}`,
  );
  const more = read < found.length || found.length === PAGE_ROWS;
  const gap = (trimmed?.through ?? 0) > after || changes.length < read;
  return { changes, cursor: more ? (found[read - 1]?.seq ?? after) : head, more, gap };
}

export async function readChange(tx: Tx, seq: number): Promise<Change | undefined> {
  const [row] = await tx.query<{ at: number; callId: string | null; body: string | null }>(
    sql`select at, call_id as "callId", body from changes where seq = ${seq}`,
  );
  if (!row) return undefined;
  const { at, callId, body } = row;
  if (callId === null) return { seq, at, event: JSON.parse(body as string) };
  const call = await getCall(tx, { callId });
  if (!call || body === null) return call && { seq, at, call };
  return { seq, at, call: { ...call, status: "unknown", error: JSON.parse(body), content: undefined, endedAt: at } };
}
