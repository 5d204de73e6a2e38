import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { matching, sql } from "./sql.js";

export interface Subscription {
  id: string;
  tenant: string;
  agent: string;
  capability: string;
  url: string;
}

const MAX_OF_AGENT = 1000;
/** Each one adds a row to the transaction of every event, which its publisher waits for. */
const MAX_TO_CAPABILITY = 16;

export async function createSubscription(
  db: Database,
  { id, tenant, agent, identity, capability, url }: Subscription & { identity: string },
): Promise<string | undefined> {
  const own = sql`from subscriptions where tenant = ${tenant} and agent = ${agent}`;
  const statement = sql`
    insert into subscriptions (id, tenant, agent, identity, capability, url)
    select ${id}, ${tenant}, ${agent}, ${identity}, ${capability}, ${url}
     where exists (select 1 ${own} and capability = ${capability} and url = ${url})
        or ((select count(*) ${own}) < ${MAX_OF_AGENT}
            and (select count(*) ${own} and capability = ${capability}) < ${MAX_TO_CAPABILITY})
    on conflict (tenant, capability, agent, url) do update set identity = excluded.identity returning id`;
  const { results } = await db.write(() => ({
    tenant,
    agent,
    locks: [LOCK.webhooks(tenant)],
    statements: [statement],
  }));
  return (results[0]?.rows[0] as { id: string } | undefined)?.id;
}

export function listSubscriptions(
  db: Database,
  { tenant, agent }: { tenant: string; agent?: string },
): Promise<Subscription[]> {
  return db.search(sql`
    select id, tenant, agent, capability, url from subscriptions where tenant = ${tenant} ${matching({ agent })}
     order by capability, agent, url`);
}

export async function deleteSubscription(
  db: Database,
  { tenant, agent, id }: { tenant: string; agent?: string; id: string },
): Promise<boolean> {
  const own = sql`from subscriptions where id = ${id} and tenant = ${tenant} ${matching({ agent })}`;
  const statements = [
    sql`delete from webhooks where lane = ${id} and status = 'pending' and exists (select 1 ${own})`,
    sql`delete ${own}`,
  ];
  const { results } = await db.write(() => ({ tenant, agent, locks: [LOCK.webhooks(tenant)], statements }));
  return results[1]?.count === 1;
}
