import type { Database } from "../database.js";
import { type Sql, sql } from "../sql.js";
import { resumeLane } from "../webhooks.js";
import type { Erasure } from "./erasure.js";

/** Counts the unsent among these webhooks, and gives the statements that delete all of them, under LOCK.webhooks. */
export async function planWebhookDeletion(
  db: Database,
  { counts }: Erasure,
  where: Sql,
): Promise<(now: number) => Sql[]> {
  const lanes = await db.search<{ lane: string; unsent: number }>(
    sql`select lane, count(*) as unsent from webhooks where ${where} and status <> 'delivered' group by lane`,
  );
  for (const { unsent } of lanes) counts.webhooks += unsent;
  return (now) => [sql`delete from webhooks where ${where}`, ...lanes.map(({ lane }) => resumeLane(lane, now))];
}
