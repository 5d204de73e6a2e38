import type { Database } from "../database.js";
import { LOCK } from "../locks.js";
import { asExample } from "../proposals.js";
import { SIGNAL } from "../signals.js";
import { listOf, sql } from "../sql.js";
import { callsOf, type ErasePart, type Erasure, isTied, scanRows, sizeOf } from "./erasure.js";

interface Row {
  id: string;
  agent: string;
  capability: string;
  intent: string;
  subject: string | null;
  sessionId: string | null;
}

const SHARED_COLUMNS = sql`id, capability, intent, subject, session_id as "sessionId"`;

/** The concatenation keeps the scan on the primary key. */
const byId = ({ tenant }: Erasure) => ({ where: sql`tenant || '' = ${tenant}`, key: ["id"], bytes: sizeOf("intent") });

const matches = ({ target }: Erasure, row: Row): boolean => target.search?.inText(row.intent) ?? isTied(target, row);

export const eraseProposals: ErasePart = async (db, erasure, after) => {
  const scan = { ...byId(erasure), from: sql`proposals`, columns: sql`${SHARED_COLUMNS}, proposed_by as agent` };
  const { rows, next } = await scanRows<Row>(db, scan, after);
  await deleteProposals(
    db,
    erasure,
    rows.filter((row) => matches(erasure, row)),
  );
  return next;
};

/** Anyone may have proposed the words of a request that is about to be erased. A search by text finds those itself. */
export async function eraseProposalsOf(db: Database, erasure: Erasure, intents: (string | undefined)[]): Promise<void> {
  const examples = [...new Set(intents.flatMap((intent) => (intent ? asExample(intent) : [])))];
  if (erasure.target.search || examples.length === 0) return;
  const found = await db.search<Row>(
    sql`select ${SHARED_COLUMNS} from proposals where tenant = ${erasure.tenant} and intent in ${listOf(db.dialect, examples)}`,
  );
  await deleteProposals(db, erasure, found);
}

async function deleteProposals(db: Database, erasure: Erasure, proposals: Row[]): Promise<void> {
  const { tenant, confirm } = erasure;
  await erasure.noteProposals(proposals);
  if (!confirm || proposals.length === 0) return;
  const ids = proposals.map(({ id }) => id);
  const statements = [sql`delete from proposals where id in ${listOf(db.dialect, ids)}`];
  await db.write(() => ({ tenant, locks: [LOCK.proposals(tenant)], statements }));
}

/** A wording outlives its calls, so it keeps the ties of the first. The calls that are still kept give the others. */
export const eraseWordings: ErasePart = async (db, erasure, after) => {
  const { tenant, target, confirm } = erasure;
  const used =
    target.search || target.agent
      ? sql`0`
      : sql`case when id in (select wording_id from calls as c where ${callsOf(erasure)}) then 1 else 0 end`;
  const scan = {
    ...byId(erasure),
    from: sql`wordings`,
    columns: sql`${SHARED_COLUMNS}, caller as agent, ${used} as used`,
  };
  const { rows, next } = await scanRows<Row & { used: number }>(db, scan, after);
  const found = rows.filter((row) => row.used || matches(erasure, row));
  for (const caller of new Set(found.map(({ agent }) => agent))) {
    const own = found.filter(({ agent }) => agent === caller);
    const [ids, intents] = [own.map(({ id }) => id), own.map(({ intent }) => intent)];
    await eraseProposalsOf(db, erasure, intents);
    await erasure.noteWordings(caller, intents);
    if (!confirm) continue;
    const statements = [sql`delete from wordings where id in ${listOf(db.dialect, ids)}`];
    await db.write(() => ({ tenant, locks: [LOCK.wordings(tenant, caller)], statements }));
    db.signal(SIGNAL.learned(tenant, caller));
  }
  return next;
};
