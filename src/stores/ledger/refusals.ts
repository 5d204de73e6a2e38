import type { Reason, RefusalDetails } from "../../base/errors.js";
import type { Page } from "../../base/page.js";
import type { Ties } from "../../calls/model/call.js";
import { insertAudit } from "./audit.js";
import type { Database } from "./database.js";
import { matching, newestFirst, sql } from "./sql.js";

export interface RefusedCall {
  tenant: string;
  caller: string;
  tokenId: string;
  requestId: string;
  capability: string;
  reason: Reason;
  body: { intent?: string; message: string; traceId: string; details: RefusalDetails; ties?: Ties; erased?: true };
}

export interface RefusalRow extends Omit<RefusedCall, "tokenId"> {
  seq: number;
  at: number;
}

export type RefusalFilter = { tenant: string; caller?: string; capability?: string; requestId?: string } & Page;

export async function recordRefusal(db: Database, refusal: RefusedCall): Promise<void> {
  const { tenant, caller: agent, capability, reason, body, requestId, tokenId } = refusal;
  const { missing, budget, approval_id } = body.details.metadata ?? {};
  const basis = missing
    ? `${missing.startsWith("rule ") ? "failed" : "missing"} ${missing}`
    : (budget ?? approval_id ?? "");
  const entry = { tenant, agent, action: "call", subject: capability, outcome: reason, basis, requestId, tokenId };
  await db.write((now) => ({
    tenant,
    agent,
    statements: [
      sql`insert into refusals (tenant, caller, request_id, capability, reason, at, body)
          values (${tenant}, ${agent}, ${requestId}, ${capability}, ${reason}, ${now}, ${JSON.stringify(body)})`,
      insertAudit(entry, now),
    ],
  }));
}

export async function listRefusals(db: Database, filter: RefusalFilter): Promise<RefusalRow[]> {
  const { tenant, caller, capability, requestId } = filter;
  const rows = await db.search<Omit<RefusalRow, "body"> & { body: string }>(sql`
    select seq, at, tenant, caller, request_id as "requestId", capability, reason, body from refusals
     where tenant = ${tenant} ${matching({ caller, capability, request_id: requestId })} ${newestFirst(filter)}`);
  return rows.map((row) => ({ ...row, body: JSON.parse(row.body) }));
}
