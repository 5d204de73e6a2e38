import type { Page } from "../../base/page.js";
import { type AuditEntry, insertAudit } from "./audit.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { empty, listOf, matching, newestFirst, raw, type Sql, sql } from "./sql.js";

/** A request for consent. Once granted, its id is the ticket. */
export interface Approval {
  seq: number;
  id: string;
  tenant: string;
  caller: string;
  capability: string;
  sessionId: string;
  status: "pending" | "granted" | "denied" | "used";
  decidedBy: string | null;
  createdAt: number;
  expiresAt: number;
  /** JSON text of `{intent, params}`, with `writeOnly` fields masked. */
  payload: string | null;
}

/** The call that a ticket is for. */
export interface TicketScope {
  tenant: string;
  caller: string;
  capability: string;
  sessionId: string;
  /** The params under each hashing key, of which the first is stored. Absent when any params will do. */
  paramsHashes?: string[];
}

const COLUMNS = raw(`seq, id, tenant, caller, capability, session_id as "sessionId", status,
  decided_by as "decidedBy", created_at as "createdAt", expires_at as "expiresAt", payload`);
const MAX_PENDING_OF_CALLER = 100;
const MAX_PENDING_BYTES_OF_CALLER = 16 * 1024 * 1024;

export type NewApproval = TicketScope & { id: string; ttlMs: number; payload?: string };

export interface Decision {
  id: string;
  grant: boolean;
  ttlMs: number;
  audit: AuditEntry;
}

export type ApprovalFilter = { tenant: string; id?: string; status?: string } & Page;

function insert(approval: NewApproval, grantedBy: string | null, now: number, condition = sql`true`): Sql {
  const { id, tenant, caller, capability, sessionId, paramsHashes, ttlMs, payload } = approval;
  return sql`
    insert into approvals (id, tenant, caller, capability, session_id, params_hash, status, decided_by, created_at,
                           expires_at, payload)
    select ${id}, ${tenant}, ${caller}, ${capability}, ${sessionId}, ${paramsHashes?.[0]},
           ${grantedBy === null ? "pending" : "granted"}, ${grantedBy}, ${now}, ${now + ttlMs}, ${payload}
     where ${condition}`;
}

export async function requestApproval(
  db: Database,
  request: NewApproval,
): Promise<Pick<Approval, "id" | "status"> | undefined> {
  const { tenant, caller, capability, sessionId, paramsHashes = [] } = request;
  const { results } = await db.write((now) => {
    const own = sql`from approvals where tenant = ${tenant} and caller = ${caller} and expires_at > ${now}`;
    const same = sql`select id, status ${own} and status in ('pending', 'granted', 'denied') and capability = ${capability}
      and session_id = ${sessionId} and params_hash in ${listOf(db.dialect, paramsHashes)} limit 1`;
    const hasRoom = sql`(select count(*) < ${MAX_PENDING_OF_CALLER}
      and coalesce(sum(octet_length(payload)), 0) < ${MAX_PENDING_BYTES_OF_CALLER} ${own} and status = 'pending')`;
    const statements = [same, insert(request, null, now, sql`not exists (${same}) and ${hasRoom}`)];
    return { tenant, agent: caller, locks: [LOCK.approvals(tenant)], statements };
  });
  if (results[1]?.count) return { id: request.id, status: "pending" };
  return results[0]?.rows[0] as Approval | undefined;
}

export function createTicket(
  db: Database,
  { ticket, audit }: { ticket: NewApproval; audit: AuditEntry },
): Promise<number> {
  return db.transact(async ({ now, commit }) => {
    const statements = [insert(ticket, audit.agent, now), insertAudit(audit, now)];
    await commit({ tenant: audit.tenant, agent: audit.agent, statements });
    return now + ticket.ttlMs;
  });
}

export async function decideApproval(
  db: Database,
  { id, grant, ttlMs, audit }: Decision,
): Promise<Approval | undefined> {
  const { tenant, agent } = audit;
  const status = grant ? "granted" : "denied";
  const { results } = await db.write((now) => {
    const pending = sql`id = ${id} and tenant = ${tenant} and status = 'pending' and expires_at > ${now}`;
    const statements = [
      insertAudit(audit, now, sql`exists (select 1 from approvals where ${pending})`),
      sql`update approvals set status = ${status}, decided_by = ${agent}, expires_at = ${now + ttlMs} where ${pending}`,
    ];
    return { tenant, agent, locks: [LOCK.approvals(tenant)], statements };
  });
  if (!results[1]?.count) return undefined;
  const [approval] = await db.lookUp<Approval>(sql`select ${COLUMNS} from approvals where id = ${id}`);
  return approval && { ...approval, status };
}

export function listApprovals(db: Database, filter: ApprovalFilter): Promise<Approval[]> {
  const { tenant, id, status } = filter;
  return db.search(sql`
    select ${COLUMNS} from approvals where tenant = ${tenant} ${matching({ id, status })}
    ${status === "pending" ? sql`and expires_at > ${db.now()}` : empty} ${newestFirst(filter)}`);
}
