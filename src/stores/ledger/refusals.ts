import type { Reason, RefusalDetails } from "../../base/errors.js";
import { appendAudit } from "./audit.js";
import { matching, newestFirst, type Page, rowsStatement, sql, type Tx } from "./sql.js";

export interface RefusedCall {
  tenant: string;
  caller: string;
  tokenId: string;
  requestId: string;
  capability: string;
  reason: Reason;
  body: { intent?: string; message: string; traceId: string; details: RefusalDetails };
}

export interface RefusalRow extends Omit<RefusedCall, "tokenId"> {
  seq: number;
  at: number;
}

const INSERT = rowsStatement<Omit<RefusalRow, "seq" | "body"> & { body: string }>(
  { tenant: "text", caller: "text", requestId: "text", capability: "text", reason: "text", at: "bigint", body: "text" },
  `insert into refusals (tenant, caller, request_id, capability, reason, at, body)
   select :tenant, :caller, :requestId, :capability, :reason, :at, :body {from rows}`,
);

export async function recordRefusal(tx: Tx, refusals: RefusedCall[]): Promise<undefined[]> {
  await tx.forRows(
    INSERT,
    refusals.map((refusal) => ({ ...refusal, at: tx.now, body: JSON.stringify(refusal.body) })),
  );
  await appendAudit(
    tx,
    refusals.map(({ tenant, caller, capability, reason, body, requestId, tokenId }) => {
      const { missing, budget, approval_id } = body.details.metadata ?? {};
      const basis = missing
        ? `${missing.startsWith("rule ") ? "failed" : "missing"} ${missing}`
        : (budget ?? approval_id ?? "");
      return { tenant, agent: caller, action: "call", subject: capability, outcome: reason, basis, requestId, tokenId };
    }),
  );
  return refusals.map(() => undefined);
}

export async function listRefusals(
  tx: Tx,
  filter: { tenant: string; caller?: string; capability?: string; requestId?: string } & Page,
): Promise<RefusalRow[]> {
  const { tenant, caller, capability, requestId } = filter;
  const rows = await tx.query<Omit<RefusalRow, "body"> & { body: string }>(sql`
    select seq, at, tenant, caller, request_id as "requestId", capability, reason, body from refusals
     where tenant = ${tenant} ${matching({ caller, capability, request_id: requestId })} ${newestFirst(filter)}`);
  return rows.map((row) => ({ ...row, body: JSON.parse(row.body) }));
}
