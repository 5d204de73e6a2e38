import { countLog } from "./count-log.js";
import type { Database } from "./database.js";
import { empty, matching, matchingBest, type Sql, sql } from "./sql.js";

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

export function insertAudit(entry: AuditEntry, now: number, condition = sql`true`): Sql {
  const { tenant, agent, action, subject, outcome, basis, requestId, tokenId } = entry;
  return sql`
    insert into audit (tenant, at, agent, action, subject, outcome, basis, request_id, token_id)
    select ${tenant}, ${now}, ${agent}, ${action}, ${subject}, ${outcome}, ${basis}, ${requestId}, ${tokenId}
     where ${condition}`;
}

export async function appendAudit(db: Database, entries: AuditEntry[]): Promise<void> {
  const { tenant, agent } = entries[0] ?? {};
  await db.write((now) => ({ tenant, agent, statements: entries.map((entry) => insertAudit(entry, now)) }));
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

export async function listAudit(db: Database, filter: AuditFilter): Promise<AuditRow[]> {
  const { tenant, agent, subject, outcome, since = 0, until = Number.MAX_SAFE_INTEGER, before, limit } = filter;
  await countLog(db);
  return db.search(sql`
    select seq, at, tenant, agent, action, subject, outcome, basis, request_id as "requestId", token_id as "tokenId"
      from audit
     where tenant = ${tenant} and at >= ${since} and at <= ${Math.min(until, before?.at ?? until)}
       ${matchingBest(db.dialect, { subject, agent }, Boolean(outcome) && outcome !== "allowed")}
       ${outcome && outcome !== "allowed" ? sql`and outcome <> 'allowed'` : empty}
       ${outcome === "refused" ? sql`and outcome <> 'done'` : matching({ outcome })}
       ${before ? sql`and (at < ${before.at} or seq < ${before.seq})` : empty}
     order by at desc, seq desc limit ${limit}`);
}
