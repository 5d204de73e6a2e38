import type { Page } from "../../base/page.js";
import { BATCH_ROWS } from "./batches.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { SIGNAL } from "./signals.js";
import { empty, listOf, matching, newestFirst, raw, type Sql, sql } from "./sql.js";

// The webhooks of one call or one subscription form a lane. Only a lane's head has a `next_at`, which keeps them in order.

export interface Webhook {
  tenant: string;
  agent: string;
  identity: string;
  url: string;
  callId?: string | null;
  subscriptionId?: string | null;
  changeSeq: number;
  seq: number;
  id: string;
  status: "pending" | "delivered" | "failed";
  attempts: number;
  createdAt: number;
  lastTryAt: number | null;
  lastError: string | null;
}

const COLUMNS = raw(`seq, id, tenant, agent, identity, url, call_id as "callId", subscription_id as "subscriptionId",
  change as "changeSeq", status, attempts, created_at as "createdAt", last_try_at as "lastTryAt",
  last_error as "lastError"`);

/** Makes the next webhook of a lane due, after its head has ended or aged out. */
export function resumeLane(lane: string | Sql, now: number): Sql {
  return sql`update webhooks set next_at = ${now}
              where next_at is null and seq = (select min(seq) from webhooks where lane = ${lane} and status = 'pending')`;
}

/** The expression of the index webhooks_due_by_owner. */
const OWNER = raw("(tenant || '/' || agent)");

/** The search steps from one agent to the next, so no agent's backlog slows it. */
export function listWebhookOwners(db: Database): Promise<{ owner: string; dueInMs: number }[]> {
  const pending = sql`from webhooks where next_at is not null`;
  return db.lookUp(sql`
    with recursive owners (owner) as (
      select (select ${OWNER} ${pending} order by 1 limit 1)
      union all
      select (select ${OWNER} ${pending} and ${OWNER} > owner order by 1 limit 1) from owners where owner is not null)
    select owner, (select min(next_at) ${pending} and ${OWNER} = owner) - ${db.now()} as "dueInMs"
      from owners where owner is not null`);
}

export function listDueWebhooks(
  db: Database,
  { owner, limit }: { owner: string; limit: number },
): Promise<{ id: string; bytes: number }[]> {
  return db.lookUp(sql`
    select id, coalesce((select bytes from changes where seq = webhooks.change), 0) as bytes
      from webhooks where ${OWNER} = ${owner} and next_at is not null and next_at <= ${db.now()}
     order by next_at limit ${limit}`);
}

export async function claimWebhook(
  db: Database,
  { id, holdMs }: { id: string; holdMs: number },
): Promise<Webhook | undefined> {
  const skipLocked = db.dialect === "postgres" ? sql`for update skip locked` : empty;
  const claim = (now: number): Sql => sql`
    update webhooks set next_at = ${now + holdMs}, attempts = attempts + 1, last_try_at = ${now},
                        first_try_at = coalesce(first_try_at, ${now})
     where id = (select id from webhooks where id = ${id} ${skipLocked}) and next_at + 0 <= ${now}
    returning ${COLUMNS}`;
  const { results } = await db.write((now) => ({ statements: [claim(now)] }));
  return results[0]?.rows[0] as Webhook | undefined;
}

export interface WebhookTry {
  tenant: string;
  id: string;
  attempts: number;
  /** Absent when it was delivered. */
  error?: string;
  retry?: { delayMs: number; forMs: number };
}

export async function recordWebhookTry(
  db: Database,
  { tenant, id, attempts, error, retry }: WebhookTry,
): Promise<void> {
  await db.write((now) => {
    const again = retry ? sql`coalesce(first_try_at, ${now}) > ${now - retry.forMs}` : sql`false`;
    const record = sql`
      update webhooks set next_at = case when ${again} then ${now + (retry?.delayMs ?? 0)} end, last_error = ${error},
             status = case when ${again} then 'pending' else ${error === undefined ? "delivered" : "failed"} end
       where id = ${id} and attempts = ${attempts} and status = 'pending'`;
    const statements = [record, resumeLane(sql`(select lane from webhooks where id = ${id})`, now)];
    return { tenant, locks: [LOCK.webhooks(tenant)], statements };
  });
  db.signal(SIGNAL.webhookDue);
}

export async function replayWebhook(
  db: Database,
  { tenant, agent, id }: { tenant: string; agent?: string; id: string },
): Promise<boolean> {
  const replay = (now: number): Sql => sql`
    update webhooks set status = 'pending', next_at = ${now}, first_try_at = null
     where id = ${id} and tenant = ${tenant} ${matching({ agent })}`;
  const { results } = await db.write((now) => ({
    tenant,
    agent,
    locks: [LOCK.webhooks(tenant)],
    statements: [replay(now)],
  }));
  db.signal(SIGNAL.webhookDue);
  return results[0]?.count === 1;
}

/** Deletes a batch of the webhooks that were made before `cutoff`, and says whether it was a full one. */
export async function deleteOldWebhooks(db: Database, cutoff: number): Promise<boolean> {
  const old = await db.lookUp<{ seq: number; tenant: string; lane: string }>(sql`
    select seq, tenant, lane from (select seq, tenant, lane, created_at from webhooks order by seq limit ${BATCH_ROWS}) as oldest
     where created_at < ${cutoff}`);
  if (old.length === 0) return false;
  const seqs = old.map(({ seq }) => seq);
  await db.write((now) => ({
    locks: old.map(({ tenant }) => LOCK.webhooks(tenant)),
    statements: [
      sql`delete from webhooks where seq in ${listOf(db.dialect, seqs)}`,
      ...[...new Set(old.map(({ lane }) => lane))].map((lane) => resumeLane(lane, now)),
    ],
  }));
  return old.length === BATCH_ROWS;
}

export type WebhookFilter = { tenant: string; agent?: string; id?: string; status?: string; lane?: string } & Page;

export function listWebhooks(db: Database, filter: WebhookFilter): Promise<Webhook[]> {
  const { tenant, agent, id, status, lane } = filter;
  return db.search(sql`
    select ${COLUMNS} from webhooks where tenant = ${tenant} ${matching({ agent, id, status, lane })} ${newestFirst(filter)}`);
}
