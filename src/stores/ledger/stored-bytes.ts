import { matching, rowsStatement, sql, type Tx } from "./sql.js";

/** `receipts` counts the payloads of ended calls, which retention bounds. The others count against the quota. */
export type StoredKind = "receipts" | "context" | "events";

export interface Stored {
  tenant: string;
  agent: string;
  bytes: number;
}

const ADD = rowsStatement<Stored & { kind: StoredKind }>(
  { tenant: "text", agent: "text", kind: "text", bytes: "bigint" },
  `insert into agent_bytes (tenant, agent, kind, bytes) select :tenant, :agent, :kind, :bytes {from rows} where true
   on conflict (kind, tenant, agent) do update set bytes = agent_bytes.bytes + excluded.bytes`,
);

export async function countBytes(tx: Tx, kind: StoredKind, rows: Stored[], sign: 1 | -1 = 1): Promise<void> {
  const sums = new Map<string, Stored & { kind: StoredKind }>();
  for (const { tenant, agent, bytes } of rows) {
    if (bytes === 0) continue;
    const key = `${tenant}/${agent}`;
    const sum = sums.get(key) ?? { tenant, agent, kind, bytes: 0 };
    sums.set(key, sum);
    sum.bytes += sign * bytes;
  }
  await tx.forRows(ADD, [...sums.values()]);
  if (sign < 0 && sums.size > 0) await tx.query(sql`delete from agent_bytes where kind = ${kind} and bytes = 0`);
}

/** What counts against a tenant's quota, which is its queue, context and events: in all, and one agent's part. */
export interface QuotaUse {
  tenant: number;
  agent: number;
}

const inQuota = (tenant: string) => sql`
  select caller as agent, 'queue' as kind, bytes, queued from lanes where tenant = ${tenant}
  union all
  select agent, kind, bytes, 0 from agent_bytes where kind in ('context', 'events') and tenant = ${tenant}`;

export async function readQuotaUse(tx: Tx, tenant: string, agent: string): Promise<QuotaUse & { queued: number }> {
  const [row] = await tx.query<QuotaUse & { queued: number }>(sql`
    select coalesce(sum(bytes), 0) as tenant, coalesce(sum(case when agent = ${agent} then bytes end), 0) as agent,
           coalesce(sum(case when agent = ${agent} then queued end), 0) as queued
      from (${inQuota(tenant)}) as stored`);
  return row as QuotaUse & { queued: number };
}

/**
 * The most that an agent may store: as much as the tenant has free, and never more than half. So an agent that takes
 * all it can leaves as much again, and one that stores little is the last to be refused.
 */
export function shareOf(tenantBytes: number, limit: number): number {
  return Math.max(0, Math.floor(Math.min(limit - tenantBytes, limit / 2)));
}

export function fitsShare(use: QuotaUse, bytes: number, limit: number): boolean {
  return use.agent + bytes <= shareOf(use.tenant, limit);
}

export interface AgentStorage {
  agent: string;
  contextBytes: number;
  eventBytes: number;
  queueBytes: number;
  queuedCalls: number;
}

/** The agents that store the most, or the one that is named, and the tenant's total. */
export async function listStorage(
  tx: Tx,
  { tenant, agent }: { tenant: string; agent?: string },
): Promise<{ agents: AgentStorage[]; tenantBytes: number }> {
  const agents = await tx.query<AgentStorage>(sql`
    select agent, sum(case when kind = 'context' then bytes else 0 end) as "contextBytes",
           sum(case when kind = 'events' then bytes else 0 end) as "eventBytes",
           sum(case when kind = 'queue' then bytes else 0 end) as "queueBytes", sum(queued) as "queuedCalls"
      from (${inQuota(tenant)}) as stored where true ${matching({ agent })}
     group by agent order by sum(bytes) desc, agent limit 1000`);
  return { agents, tenantBytes: (await readQuotaUse(tx, tenant, "")).tenant };
}
