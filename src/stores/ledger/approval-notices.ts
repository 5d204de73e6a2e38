import type { Approval } from "./approvals.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { listOf, matching, raw, type Sql, sql } from "./sql.js";

// A row of `approval_notices` says that a channel has been told of a request. What is still to be sent is therefore
// every pending request without such a row. Making a request writes nothing here, and deciding one withdraws its notice.

export interface ChannelKey {
  tenant: string;
  id: string;
}

/** How sending to a channel has gone. The channel itself is in the Directory. */
export interface ChannelState {
  id: string;
  /** When it may next be claimed. */
  dueAt: number;
  failures: number;
  lastError: string | null;
  lastSentAt: number | null;
}

export interface ChannelClaim {
  /** Counts the channel's claims, so that a replica which took too long cannot undo a later one. */
  claim: number;
  failures: number;
  /** When the channel will again be allowed a full burst of messages. */
  restedAt: number;
}

export type UntoldRequest = Pick<Approval, "id" | "caller" | "capability" | "createdAt" | "expiresAt">;

export interface NoticeTry extends ChannelKey {
  claim: number;
  /** The requests of a message that arrived. */
  told: string[];
  /** Present when a message failed. */
  error?: string;
  delayMs: number;
  restedAt: number;
}

const STATE = raw(`id, case when held_until > next_at then held_until else next_at end as "dueAt", failures,
  last_error as "lastError", last_sent_at as "lastSentAt"`);

const isPending = (now: number): Sql => sql`a.status = 'pending' and a.expires_at > ${now}`;
const isUntold = (channel: string | Sql): Sql =>
  sql`not exists (select 1 from approval_notices where channel_id = ${channel} and approval_id = a.id)`;

const insertChannel = ({ tenant, id }: ChannelKey): Sql =>
  sql`insert into approval_channels (id, tenant) values (${id}, ${tenant}) on conflict (id) do nothing`;

function outcome(error: string | undefined, now: number): Sql {
  return error === undefined
    ? sql`failures = 0, last_error = null, last_sent_at = ${now}`
    : sql`failures = failures + 1, last_error = ${error}`;
}

async function writeChannel(db: Database, tenant: string, build: (now: number) => Sql[]): Promise<unknown[]> {
  const { results } = await db.write((now) => ({ tenant, locks: [LOCK.channels(tenant)], statements: build(now) }));
  return results[0]?.rows ?? [];
}

export async function summarizePendingApprovals(db: Database): Promise<{ count: number; oldestMs: number }> {
  const now = db.now();
  const [row] = await db.search<{ count: number; first: number | null }>(
    sql`select count(*) as count, min(created_at) as first from approvals as a where ${isPending(now)}`,
  );
  return { count: row?.count ?? 0, oldestMs: Math.max(0, now - (row?.first ?? now)) };
}

export async function addChannelState(db: Database, key: ChannelKey): Promise<void> {
  await writeChannel(db, key.tenant, () => [insertChannel(key)]);
}

export async function deleteChannelState(db: Database, { tenant, id }: ChannelKey): Promise<void> {
  await writeChannel(db, tenant, () => [
    sql`delete from approval_channels where id = ${id}`,
    sql`delete from approval_notices where channel_id = ${id}`,
  ]);
}

export function listChannelStates(db: Database, { tenant }: { tenant?: string }): Promise<ChannelState[]> {
  return db.lookUp(sql`select ${STATE} from approval_channels where true ${matching({ tenant })}`);
}

export function listUntoldCapabilities(db: Database): Promise<{ id: string; capability: string }[]> {
  return db.search(sql`
    select distinct c.id, a.capability from approval_channels as c cross join approvals as a
     where a.tenant = c.tenant and ${isPending(db.now())} and ${isUntold(raw("c.id"))}`);
}

export function listUntoldRequests(
  db: Database,
  { tenant, id, capabilities, limit }: ChannelKey & { capabilities: string[]; limit: number },
): Promise<UntoldRequest[]> {
  return db.search(sql`
    select id, caller, capability, created_at as "createdAt", expires_at as "expiresAt" from approvals as a
     where tenant = ${tenant} and ${isPending(db.now())} and capability in ${listOf(db.dialect, capabilities)}
       and ${isUntold(id)}
     order by created_at, seq limit ${limit}`);
}

export function readApprovalPayloads(
  db: Database,
  { ids, maxBytes }: { ids: string[]; maxBytes: number },
): Promise<{ id: string; payload: string }[]> {
  return db.lookUp(
    sql`select id, payload from approvals where id in ${listOf(db.dialect, ids)} and octet_length(payload) <= ${maxBytes}`,
  );
}

export async function claimChannel(
  db: Database,
  { tenant, id, holdMs }: ChannelKey & { holdMs: number },
): Promise<ChannelClaim | undefined> {
  const [claimed] = await writeChannel(db, tenant, (now) => [
    sql`update approval_channels set claims = claims + 1, held_until = ${now + holdMs}
         where id = ${id} and next_at <= ${now} and held_until <= ${now}
        returning claims as claim, failures, rested_at as "restedAt"`,
  ]);
  return claimed as ChannelClaim | undefined;
}

export async function recordNoticeTry(db: Database, tried: NoticeTry): Promise<void> {
  const { tenant, id, claim, told, error, delayMs, restedAt } = tried;
  const ownClaim = sql`id = ${id} and claims = ${claim}`;
  await writeChannel(db, tenant, (now) => [
    sql`update approval_channels set held_until = 0, next_at = ${now + delayMs}, rested_at = ${restedAt} where ${ownClaim}`,
    ...(told.length > 0 || error ? [sql`update approval_channels set ${outcome(error, now)} where ${ownClaim}`] : []),
    sql`insert into approval_notices (channel_id, approval_id)
        select c.id, a.id from approval_channels as c cross join approvals as a
         where c.id = ${id} and a.id in ${listOf(db.dialect, told)}
        on conflict (channel_id, approval_id) do nothing`,
    sql`delete from approval_notices where channel_id = ${id}
           and not exists (select 1 from approvals as a where a.id = approval_notices.approval_id and ${isPending(now)})`,
  ]);
}

export async function recordChannelTest(db: Database, test: ChannelKey & { error?: string }): Promise<void> {
  const { tenant, id, error } = test;
  const endBackoff = sql`update approval_channels set next_at = 0 where id = ${id} and failures > 0`;
  await writeChannel(db, tenant, (now) => [
    insertChannel(test),
    ...(error === undefined ? [endBackoff] : []),
    sql`update approval_channels set ${outcome(error, now)} where id = ${id}`,
  ]);
}
