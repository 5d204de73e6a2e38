import type { Database } from "./database.js";
import { type Sql, sql } from "./sql.js";

/** An attempt whose provider is to be asked what became of it. It goes when the call moves on or is settled. */
export interface DueCheck {
  callId: string;
  tenant: string;
  capability: string;
  attempt: number;
  tries: number;
  dueAt: number;
}

/** How many due checks are looked at, to share a page among their capabilities. */
const CONSIDERED = 5000;

export function listDueChecks(db: Database, { limit }: { limit: number }): Promise<DueCheck[]> {
  return db.lookUp(sql`
    select call_id as "callId", tenant, capability, attempt, tries, due_at as "dueAt"
      from (select * from checks where due_at <= ${db.now()} order by due_at limit ${CONSIDERED}) as due
     order by row_number() over (partition by tenant, capability order by due_at), due_at limit ${limit}`);
}

/** Passes over a row that another transaction is changing, which then decides what becomes of it. */
function unlocked(db: Database, callId: string): Sql {
  if (db.dialect === "sqlite") return sql`call_id = ${callId}`;
  return sql`call_id = (select call_id from checks where call_id = ${callId} for update skip locked)`;
}

export async function claimCheck(
  db: Database,
  { callId, tries, holdMs }: { callId: string; tries: number; holdMs: number },
): Promise<boolean> {
  const { results } = await db.write((now) => ({
    statements: [
      sql`update checks set tries = tries + 1, due_at = ${now + holdMs} where ${unlocked(db, callId)} and tries = ${tries}`,
    ],
  }));
  return results[0]?.count === 1;
}

export async function postponeCheck(db: Database, input: { callId: string; delayMs: number }): Promise<void> {
  await db.write((now) => ({
    statements: [sql`update checks set due_at = ${now + input.delayMs} where ${unlocked(db, input.callId)}`],
  }));
}

export async function dropCheck(db: Database, callId: string): Promise<void> {
  await db.write(() => ({ statements: [sql`delete from checks where ${unlocked(db, callId)}`] }));
}
