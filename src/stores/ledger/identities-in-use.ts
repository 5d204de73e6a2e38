import { sql, type Tx } from "./sql.js";

/** The identities under which work may still be delivered. */
export async function listIdentitiesInUse(tx: Tx): Promise<string[]> {
  const rows = await tx.query<{ identity: string }>(sql`
    select identity from calls where status = 'queued'
    union select identity from calls where status = 'running'
    union select identity from webhooks where status <> 'delivered'`);
  return rows.map(({ identity }) => identity);
}
