import { empty, matching, matchingBest, rowsStatement, sql, type Tx } from "./sql.js";

export interface AuditEntry {
  tenant: string;
  agent: string;
  action: string;
  subject: string;
  /** `allowed`, `done`, or a refusal's reason. */
  outcome: string;
  basis: string;
  requestId: string;
  tokenId: string;
}

export interface AuditRow extends AuditEntry {
  seq: number;
  at: number;
}

const INSERT = rowsStatement<AuditEntry & { at: number }>(
  {
    tenant: "text",
    at: "bigint",
    agent: "text",
    action: "text",
    subject: "text",
    outcome: "text",
    basis: "text",
    requestId: "text",
    tokenId: "text",
  },
  `insert into audit (tenant, at, agent, action, subject, outcome, basis, request_id, token_id)
   select :tenant, :at, :agent, :action, :subject, :outcome, :basis, :requestId, :tokenId {from rows}`,
);

export async function appendAudit(tx: Tx, entries: AuditEntry[]): Promise<void> {
  await tx.forRows(
    INSERT,
    entries.map((entry) => Object.assign(entry, { at: tx.now })),
  );
}

export interface AuditFilter {
  tenant: string;
  agent?: string;
  subject?: string;
  outcome?: string;
  since?: number;
  until?: number;
  before?: { at: number; seq: number };
  limit: number;
}

export function listAudit(tx: Tx, filter: AuditFilter): Promise<AuditRow[]> {
  const { tenant, agent, subject, outcome, since = 0, until = Number.MAX_SAFE_INTEGER, before, limit } = filter;
  return tx.query(sql`
    select seq, at, tenant, agent, action, subject, outcome, basis, request_id as "requestId", token_id as "tokenId"
      from audit
     where tenant = ${tenant} and at >= ${since} and at <= ${Math.min(until, before?.at ?? until)}
       ${matchingBest(tx, { subject, agent }, Boolean(outcome) && outcome !== "allowed")}
       ${outcome && outcome !== "allowed" ? sql`and outcome <> 'allowed'` : empty}
       ${outcome === "refused" ? sql`and outcome <> 'done'` : matching({ outcome })}
       ${before ? sql`and (at < ${before.at} or seq < ${before.seq})` : empty}
     order by at desc, seq desc limit ${limit}`);
}
