import type { JsonObject } from "../../base/json.js";
import type { Page } from "../../base/page.js";
import { type AuditEntry, insertAudit } from "./audit.js";
import type { CallApproval } from "./call-writes.js";
import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { SIGNAL } from "./signals.js";
import { empty, listOf, matching, newestFirst, raw, type Sql, sql } from "./sql.js";

/** A request for approval. Once granted, its id is a ticket, unless a call has waited for it. */
export interface Approval {
  seq: number;
  id: string;
  tenant: string;
  caller: string;
  capability: string;
  sessionId: string;
  status: "pending" | "granted" | "denied" | "used" | "expired" | "cancelled";
  decidedBy: string | null;
  note: string | null;
  createdAt: number;
  /** For the request of a call that no longer waits, when that wait ended. */
  expiresAt: number;
  /** JSON text of `{intent, params, inferred}` and the ApprovalExtras, with `writeOnly` fields masked. */
  payload: string | null;
  /** The call that waits for it, or did. */
  callId: string | null;
  /** The callers of the calls from inside which it was asked for. */
  startedBy: string[];
}

/** What a request's payload has that its call's does not. */
export type ApprovalExtras = {
  /** The version that the call pinned. */
  version?: string;
  /** A copy of the fields that the tool will get, since a snapshot may go before the request is decided. */
  context?: JsonObject;
  /** What leads an erasure to that copy. */
  contextTies?: [owner: string, sessionId: string, ...subjects: string[]];
};

/** The call that a ticket is for. */
export interface TicketScope {
  tenant: string;
  caller: string;
  capability: string;
  sessionId: string;
  /** From `subjectKey`. A ticket holds whatever it is. */
  subject?: string;
  /** The call under each hashing key, of which the first is stored. Absent when any call will do. */
  paramsHashes?: string[];
}

const MAX_PENDING_OF_CALLER = 100;
const MAX_PENDING_BYTES_OF_CALLER = 16 * 1024 * 1024;

/** Over a caller's pending requests. A waiting call counts in place of its request if its secrets make it larger. */
export const HAS_ROOM_TO_ASK = `count(*) < ${MAX_PENDING_OF_CALLER} and ${MAX_PENDING_BYTES_OF_CALLER} > coalesce(sum(
  coalesce((select bytes from open_calls where open_calls.call_id = approvals.call_id
               and bytes > octet_length(approvals.payload)), octet_length(payload))), 0)`;

export type NewApproval = TicketScope & { id: string; ttlMs: number; payload?: string; startedBy?: string[] };

export interface Decision {
  id: string;
  grant: boolean;
  note?: string;
  ttlMs: number;
  audit: AuditEntry;
}

export type ApprovalFilter = { tenant: string; id?: string; status?: string } & Page;

export function hasRoomToAsk({ tenant, caller }: { tenant: string; caller: string }, now: number): Sql {
  return sql`(select ${raw(HAS_ROOM_TO_ASK)} from approvals
               where tenant = ${tenant} and status = 'pending' and caller = ${caller} and expires_at + 0 > ${now})`;
}

function insert(approval: NewApproval, grantedBy: string | null, now: number, condition = sql`true`): Sql {
  const { id, tenant, caller, capability, sessionId, paramsHashes, ttlMs, payload, startedBy = [] } = approval;
  return sql`
    insert into approvals (id, tenant, caller, capability, session_id, params_hash, status, decided_by, created_at,
                           expires_at, payload, started_by, subject)
    select ${id}, ${tenant}, ${caller}, ${capability}, ${sessionId}, ${paramsHashes?.[0]},
           ${grantedBy === null ? "pending" : "granted"}, ${grantedBy}, ${now}, ${now + ttlMs}, ${payload},
           ${JSON.stringify(startedBy)}, ${approval.subject}
     where ${condition}`;
}

/** The request of an open call. No params have the empty hash, so it can never serve another call as a ticket. */
export function insertForCall(callId: string, { id, startedBy, payload }: CallApproval, now: number): Sql {
  return sql`
    insert into approvals (id, tenant, caller, capability, session_id, params_hash, status, created_at, expires_at,
                           payload, call_id, started_by)
    select ${id}, c.tenant, c.caller, c.capability, coalesce(c.session_id, ''), '', 'pending', ${now}, o.expires_at,
           coalesce(${payload ?? null}, c.payload), c.call_id, ${JSON.stringify(startedBy)}
      from open_calls as o cross join calls as c where c.seq = o.seq and o.call_id = ${callId}`;
}

/**
 * Withdraws the request of a call that ends undecided. It keeps only the call's own payload, which retention counts, or
 * a caller could store copies of one context without end by cancelling.
 */
export function closeForCall(callId: string, status: "expired" | "cancelled", now: number): Sql {
  return sql`update approvals set status = ${status}, expires_at = ${now},
                    payload = (select c.payload from calls as c where c.call_id = ${callId})
              where call_id = ${callId} and status || '' = 'pending'`;
}

export async function requestApproval(
  db: Database,
  request: NewApproval,
): Promise<Pick<Approval, "id" | "status" | "note"> | undefined> {
  const { tenant, caller, capability, sessionId, paramsHashes = [] } = request;
  const { results } = await db.write((now) => {
    const same = sql`
      select id, status, note from approvals
       where tenant = ${tenant} and caller = ${caller} and expires_at > ${now} and capability = ${capability}
         and status in ('pending', 'granted', 'denied') and session_id = ${sessionId}
         and params_hash in ${listOf(db.dialect, paramsHashes)} limit 1`;
    const statements = [same, insert(request, null, now, sql`not exists (${same}) and ${hasRoomToAsk(request, now)}`)];
    return { tenant, agent: caller, locks: [LOCK.approvals(tenant)], statements };
  });
  if (!results[1]?.count) return results[0]?.rows[0] as Approval | undefined;
  db.signal(SIGNAL.approvalRequested);
  return { id: request.id, status: "pending", note: null };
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

const pending = ({ id, audit }: Decision, now: number): Sql =>
  sql`id = ${id} and tenant = ${audit.tenant} and status = 'pending' and expires_at > ${now}`;

export function isPending(decision: Decision, now: number): Sql {
  return sql`exists (select 1 from approvals where ${pending(decision, now)})`;
}

/** They change nothing unless the request is pending. The second one changes the request. */
export function decisionStatements(decision: Decision, now: number): Sql[] {
  const { grant, note, ttlMs, audit } = decision;
  return [
    insertAudit(audit, now, isPending(decision, now)),
    sql`update approvals set status = ${grant ? "granted" : "denied"}, decided_by = ${audit.agent}, note = ${note},
               expires_at = ${now + ttlMs} where ${pending(decision, now)}`,
  ];
}

export async function decideTicketRequest(db: Database, decision: Decision): Promise<boolean> {
  const { tenant, agent } = decision.audit;
  const locks = [LOCK.approvals(tenant)];
  const { results } = await db.write((now) => ({
    tenant,
    agent,
    locks,
    statements: decisionStatements(decision, now),
  }));
  return results[1]?.count === 1;
}

export async function listApprovals(db: Database, filter: ApprovalFilter): Promise<Approval[]> {
  const { tenant, id, status } = filter;
  // Nothing is written when a request or an unused ticket runs out.
  const present = sql`case when expires_at <= ${db.now()}
    and (status = 'pending' or (status = 'granted' and call_id is null)) then 'expired' else status end`;
  const query = sql`
    select seq, id, tenant, caller, capability, session_id as "sessionId", ${present} as status, note, payload,
           decided_by as "decidedBy", created_at as "createdAt", expires_at as "expiresAt", call_id as "callId",
           started_by as "startedBy"
      from approvals where tenant = ${tenant} ${matching({ id, status: status === "expired" ? undefined : status })}
    ${status ? sql`and ${present} = ${status}` : empty} ${newestFirst(filter)}`;
  const rows = await db.search<Omit<Approval, "startedBy"> & { startedBy: string | null }>(query);
  return rows.map((row) => ({ ...row, startedBy: JSON.parse(row.startedBy ?? "[]") }));
}
