import { matching, sql, type Tx } from "./sql.js";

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

/** Gives the id, which is the earlier one if the agent already has this subscription. */
export async function createSubscription(
  tx: Tx,
  { id, tenant, agent, identity, capability, url }: Subscription & { identity: string },
): Promise<string | undefined> {
  const own = await listSubscriptions(tx, { tenant, agent });
  const alike = own.filter((one) => one.capability === capability);
  const full = own.length >= MAX_OF_AGENT || alike.length >= MAX_TO_CAPABILITY;
  if (full && !alike.some((one) => one.url === url)) return undefined;
  const [row] = await tx.query<{ id: string }>(sql`
    insert into subscriptions (id, tenant, agent, identity, capability, url)
    values (${id}, ${tenant}, ${agent}, ${identity}, ${capability}, ${url})
    on conflict (tenant, capability, agent, url) do update set identity = excluded.identity returning id`);
  return row?.id;
}

export function listSubscriptions(
  tx: Tx,
  { tenant, agent }: { tenant: string; agent?: string },
): Promise<Subscription[]> {
  return tx.query(sql`
    select id, tenant, agent, capability, url from subscriptions where tenant = ${tenant} ${matching({ agent })}
     order by capability, agent, url`);
}

export async function deleteSubscription(
  tx: Tx,
  { tenant, agent, id }: { tenant: string; agent?: string; id: string },
): Promise<boolean> {
  const rows = await tx.query(
    sql`delete from subscriptions where id = ${id} and tenant = ${tenant} ${matching({ agent })} returning id`,
  );
  if (rows.length > 0) await tx.query(sql`delete from webhooks where lane = ${id} and status = 'pending'`);
  return rows.length > 0;
}
