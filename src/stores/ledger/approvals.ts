import { type AuditEntry, appendAudit } from "./audit.js";
import { empty, matching, newestFirst, type Page, raw, sql, type Tx } from "./sql.js";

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
  /** Absent when any params will do. */
  paramsHash?: string;
}

const COLUMNS = raw(`seq, id, tenant, caller, capability, session_id as "sessionId", status,
  decided_by as "decidedBy", created_at as "createdAt", expires_at as "expiresAt", payload`);
const MAX_PENDING_OF_CALLER = 100;
const MAX_PENDING_BYTES_OF_CALLER = 16 * 1024 * 1024;

type NewApproval = TicketScope & { id: string; ttlMs: number; payload?: string };

async function insert(tx: Tx, approval: NewApproval, status: string, decidedBy: string | null): Promise<void> {
  const { id, tenant, caller, capability, sessionId, paramsHash, ttlMs, payload } = approval;
  await tx.query(sql`
    insert into approvals (id, tenant, caller, capability, session_id, params_hash, status, decided_by, created_at,
                           expires_at, payload)
    values (${id}, ${tenant}, ${caller}, ${capability}, ${sessionId}, ${paramsHash ?? null}, ${status}, ${decidedBy},
            ${tx.now}, ${tx.now + ttlMs}, ${payload ?? null})`);
}

/** Leaves a request, unless the same call has one that is unused. `undefined`: the caller has too many pending. */
export async function requestApproval(
  tx: Tx,
  request: NewApproval,
): Promise<Pick<Approval, "id" | "status"> | undefined> {
  const { tenant, caller, capability, sessionId, paramsHash } = request;
  const open = await tx.query<Pick<Approval, "id" | "status"> & { same: number; bytes: number | null }>(sql`
    select id, status, case when capability = ${capability} and session_id = ${sessionId}
                             and params_hash = ${paramsHash ?? null} then 1 else 0 end as same,
           octet_length(payload) as bytes
      from approvals
     where tenant = ${tenant} and status in ('pending', 'granted', 'denied') and caller = ${caller}
       and expires_at > ${tx.now}`);
  const same = open.find((approval) => approval.same === 1);
  if (same) return same;
  const pending = open.filter(({ status }) => status === "pending");
  const bytes = pending.reduce((sum, approval) => sum + (approval.bytes ?? 0), 0);
  if (pending.length >= MAX_PENDING_OF_CALLER || bytes >= MAX_PENDING_BYTES_OF_CALLER) return undefined;
  await insert(tx, request, "pending", null);
  return { id: request.id, status: "pending" };
}

export async function createTicket(tx: Tx, input: { ticket: NewApproval; audit: AuditEntry }): Promise<number> {
  await insert(tx, input.ticket, "granted", input.audit.agent);
  await appendAudit(tx, [input.audit]);
  return tx.now + input.ticket.ttlMs;
}

/** `undefined`: the request is no longer pending. */
export async function decideApproval(
  tx: Tx,
  { id, grant, ttlMs, audit }: { id: string; grant: boolean; ttlMs: number; audit: AuditEntry },
): Promise<Approval | undefined> {
  const [approval] = await tx.query<Approval>(sql`
    update approvals
       set status = ${grant ? "granted" : "denied"}, decided_by = ${audit.agent}, expires_at = ${tx.now + ttlMs}
     where id = ${id} and tenant = ${audit.tenant} and status = 'pending' and expires_at > ${tx.now}
    returning ${COLUMNS}`);
  if (approval) await appendAudit(tx, [audit]);
  return approval;
}

/** Uses up a ticket, and names who granted it. `undefined`: it is not good for this call. */
export async function useTicket(tx: Tx, id: string, scope: TicketScope): Promise<string | undefined> {
  const [used] = await tx.query<{ by: string }>(sql`
    update approvals set status = 'used'
     where id = ${id} and status = 'granted' and expires_at > ${tx.now} and tenant = ${scope.tenant}
       and caller = ${scope.caller} and capability = ${scope.capability} and session_id = ${scope.sessionId}
       and (params_hash is null or params_hash = ${scope.paramsHash ?? null})
    returning decided_by as "by"`);
  return used?.by;
}

export function listApprovals(
  tx: Tx,
  filter: { tenant: string; id?: string; status?: string } & Page,
): Promise<Approval[]> {
  const { tenant, id, status } = filter;
  return tx.query(sql`
    select ${COLUMNS} from approvals where tenant = ${tenant} ${matching({ id, status })}
    ${status === "pending" ? sql`and expires_at > ${tx.now}` : empty} ${newestFirst(filter)}`);
}
