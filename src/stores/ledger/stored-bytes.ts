import type { Database } from "./database.js";
import { matching, type Sql, sql } from "./sql.js";

/**
 * Adds to what agents store. `rows` selects a kind, a tenant, an agent and bytes, each agent and kind once. The kind
 * `receipts` is the payloads of ended calls, which retention bounds; `context` and `events` count against the quota.
 */
export function countBytes(rows: Sql): Sql {
  return sql`insert into agent_bytes (kind, tenant, agent, bytes) ${rows}
             on conflict (kind, tenant, agent) do update set bytes = agent_bytes.bytes + excluded.bytes`;
}

export function dropEmptyCounts(kind: "receipts" | "context" | "events", tenants: Sql): Sql {
  return sql`delete from agent_bytes where kind = ${kind} and tenant in ${tenants} and bytes = 0`;
}

/** What counts against a tenant's quota, which is its queue, context and events: in all, and one agent's part. */
export interface QuotaUse {
  tenant: number;
  agent: number;
}

const inQuota = (tenant: string): Sql => sql`
  select caller as agent, 'queue' as kind, bytes, queued from lanes where tenant = ${tenant}
  union all
  select agent, kind, bytes, 0 from agent_bytes where kind in ('context', 'events') and tenant = ${tenant}`;

/** Selects a QuotaUse, and how many calls the agent has queued. */
export function readQuotaUse(tenant: string, agent: string): Sql {
  return sql`
    select coalesce(sum(bytes), 0) as tenant, coalesce(sum(case when agent = ${agent} then bytes end), 0) as agent,
           coalesce(sum(case when agent = ${agent} then queued end), 0) as queued
      from (${inQuota(tenant)}) as stored`;
}

/**
 * The most that an agent may store: as much as the tenant has free, and never more than half of its quota. So an agent
 * that takes all it can leaves the same amount free, and an agent that stores little is the last to be refused.
 */
export function shareOf(tenantBytes: number, limit: number): number {
  return Math.max(0, Math.floor(Math.min(limit - tenantBytes, limit / 2)));
}

export function fitsShare(use: QuotaUse, bytes: number, limit: number): boolean {
  return use.agent + bytes <= shareOf(use.tenant, limit);
}

/** `fitsShare` as the condition of a write. */
export function stillFitsShare(tenant: string, agent: string, bytes: number, limit: number): Sql {
  return sql`exists (select 1 from (${readQuotaUse(tenant, agent)}) as used
                      where agent + tenant <= ${limit - bytes} and agent <= ${Math.floor(limit / 2) - bytes})`;
}

export interface AgentStorage {
  agent: string;
  contextBytes: number;
  eventBytes: number;
  queueBytes: number;
  queuedCalls: number;
}

export async function listStorage(
  db: Database,
  { tenant, agent }: { tenant: string; agent?: string },
): Promise<{ agents: AgentStorage[]; tenantBytes: number }> {
  const agents = await db.search<AgentStorage>(sql`
    select agent, sum(case when kind = 'context' then bytes else 0 end) as "contextBytes",
           sum(case when kind = 'events' then bytes else 0 end) as "eventBytes",
           sum(case when kind = 'queue' then bytes else 0 end) as "queueBytes", sum(queued) as "queuedCalls"
      from (${inQuota(tenant)}) as stored where true ${matching({ agent })}
     group by agent order by sum(bytes) desc, agent limit 1000`);
  const [use] = await db.search<QuotaUse>(readQuotaUse(tenant, ""));
  return { agents, tenantBytes: use?.tenant ?? 0 };
}
