import type { Database } from "./database.js";
import { sql } from "./sql.js";

export async function listIdentitiesInUse(db: Database): Promise<string[]> {
  const rows = await db.search<{ identity: string }>(sql`
    select c.identity from open_calls as o cross join calls as c where c.seq = o.seq
    union select identity from webhooks where status <> 'delivered'`);
  return rows.map(({ identity }) => identity);
}
