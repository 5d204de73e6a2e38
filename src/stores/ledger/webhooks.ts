import { randomUUID } from "node:crypto";
import { SIGNAL } from "./signals.js";
import { matching, newestFirst, type Page, raw, rowsStatement, sql, type Tx } from "./sql.js";

// The webhooks of one call or one subscription form a lane. Only a lane's head has a `next_at`, which keeps them in order.

export interface WebhookOrder {
  tenant: string;
  agent: string;
  identity: string;
  url: string;
  callId?: string | null;
  subscriptionId?: string | null;
  changeSeq: number;
}

export interface Webhook extends WebhookOrder {
  seq: number;
  id: string;
  status: "pending" | "delivered" | "failed";
  attempts: number;
  createdAt: number;
  lastTryAt: number | null;
  lastError: string | null;
}

const COLUMNS = raw(`seq, id, tenant, agent, identity, url, call_id as "callId", subscription_id as "subscriptionId",
  change_seq as "changeSeq", status, attempts, created_at as "createdAt", last_try_at as "lastTryAt",
  last_error as "lastError"`);

const INSERT = rowsStatement<WebhookOrder & { id: string; lane: string; now: number }>(
  {
    id: "text",
    tenant: "text",
    agent: "text",
    identity: "text",
    url: "text",
    callId: "text",
    subscriptionId: "text",
    lane: "text",
    changeSeq: "bigint",
    now: "bigint",
  },
  `insert into webhooks (id, tenant, agent, identity, url, call_id, subscription_id, lane, change_seq, status,
                         created_at, next_at)
   select :id, :tenant, :agent, :identity, :url, :callId, :subscriptionId, :lane, :changeSeq, 'pending', :now,
          case when exists (select 1 from webhooks where lane = :lane and status = 'pending') then null else :now end
   {from rows}`,
);

/** Each order must be for a lane of its own. */
export async function queueWebhooks(tx: Tx, orders: WebhookOrder[]): Promise<void> {
  await tx.forRows(
    INSERT,
    orders.map((order) => ({
      ...order,
      id: `msg_${randomUUID()}`,
      lane: (order.callId ?? order.subscriptionId) as string,
      now: tx.now,
    })),
  );
  if (orders.length > 0) tx.signal(SIGNAL.webhookDue);
}

const RESUME = rowsStatement<{ lane: string; now: number }>(
  { lane: "text", now: "bigint" },
  `update webhooks set next_at = :now {from rows}
    where next_at is null and seq = (select min(seq) from webhooks where lane = :lane and status = 'pending')`,
);

/** Makes the next webhook of each lane due, after its head has ended or aged out. */
export async function resumeLanes(tx: Tx, ended: { lane: string }[]): Promise<void> {
  await tx.forRows(
    RESUME,
    [...new Set(ended.map(({ lane }) => lane))].map((lane) => ({ lane, now: tx.now })),
  );
}

/** The expression of the index webhooks_due_by_owner. */
const OWNER = raw("(tenant || '/' || agent)");

/**
 * Each agent that has webhooks pending, as `tenant/agent`, with the time until its first is due. The search steps
 * from one agent to the next, so no agent's backlog slows it.
 */
export function listWebhookOwners(tx: Tx): Promise<{ owner: string; dueInMs: number }[]> {
  const pending = sql`from webhooks where next_at is not null`;
  return tx.query(sql`
    with recursive owners (owner) as (
      select (select ${OWNER} ${pending} order by 1 limit 1)
      union all
      select (select ${OWNER} ${pending} and ${OWNER} > owner order by 1 limit 1) from owners where owner is not null)
    select owner, (select min(next_at) ${pending} and ${OWNER} = owner) - ${tx.now} as "dueInMs"
      from owners where owner is not null`);
}

/** An agent's next webhooks that are due, each with the size of its event, or of its call's params and result. */
export function listDueWebhooks(
  tx: Tx,
  { owner, limit }: { owner: string; limit: number },
): Promise<{ id: string; bytes: number }[]> {
  return tx.query(sql`
    select id, coalesce((select bytes from calls where call_id = webhooks.call_id),
                        (select bytes from changes where seq = webhooks.change_seq), 0) as bytes
      from webhooks where ${OWNER} = ${owner} and next_at is not null and next_at <= ${tx.now}
     order by next_at limit ${limit}`);
}

const CLAIM = rowsStatement<{ id: string; now: number; until: number }>(
  { id: "text", now: "bigint", until: "bigint" },
  `update webhooks set next_at = :until, attempts = attempts + 1, last_try_at = :now,
                       first_try_at = coalesce(first_try_at, :now)
   {from rows} where id = :id and next_at <= :now returning ${COLUMNS.sql}`,
);

/** Takes a due webhook for `holdMs`, after which another replica may. `undefined`: another has taken it. */
export async function claimWebhook(tx: Tx, claims: { id: string; holdMs: number }[]): Promise<(Webhook | undefined)[]> {
  const rows = claims.map(({ id, holdMs }) => ({ id, now: tx.now, until: tx.now + holdMs }));
  const claimed = new Map((await tx.forRows<(typeof rows)[number], Webhook>(CLAIM, rows)).map((one) => [one.id, one]));
  return claims.map(({ id }) => claimed.get(id));
}

export interface WebhookTry {
  id: string;
  attempts: number;
  /** Absent when it was delivered. */
  error?: string;
  retry?: { delayMs: number; forMs: number };
}

export async function recordWebhookTry(tx: Tx, { id, attempts, error, retry }: WebhookTry): Promise<void> {
  const [row] = await tx.query<{ lane: string; since: number | null }>(sql`
    select lane, first_try_at as since from webhooks where id = ${id} and attempts = ${attempts} and status = 'pending'`);
  if (!row) return;
  const again = retry !== undefined && tx.now < (row.since ?? tx.now) + retry.forMs;
  const status = again ? "pending" : error === undefined ? "delivered" : "failed";
  await tx.query(sql`
    update webhooks set status = ${status}, next_at = ${again ? tx.now + retry.delayMs : null},
                        last_error = ${error ?? null}
     where id = ${id}`);
  if (!again) await resumeLanes(tx, [row]);
  tx.signal(SIGNAL.webhookDue);
}

/** False when the agent has no such webhook. */
export async function replayWebhook(tx: Tx, input: { tenant: string; agent?: string; id: string }): Promise<boolean> {
  const rows = await tx.query(sql`
    update webhooks set status = 'pending', next_at = ${tx.now}, first_try_at = null
     where id = ${input.id} and tenant = ${input.tenant} ${matching({ agent: input.agent })} returning id`);
  tx.signal(SIGNAL.webhookDue);
  return rows.length > 0;
}

export function listWebhooks(
  tx: Tx,
  filter: { tenant: string; agent?: string; status?: string; lane?: string } & Page,
): Promise<Webhook[]> {
  const { tenant, agent, status, lane } = filter;
  return tx.query(sql`
    select ${COLUMNS} from webhooks where tenant = ${tenant} ${matching({ agent, status, lane })} ${newestFirst(filter)}`);
}
