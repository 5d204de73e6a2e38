import type { Database } from "./database.js";
import { LOCK } from "./locks.js";
import { sql } from "./sql.js";
import { changeWhere } from "./sweeps.js";

const RESTORED = {
  reason: "restored",
  message: "The Ledger was restored from a backup in which this call was queued. It may have run since that backup.",
};

/**
 * Takes nothing on trust that may have changed since a backup: a queued call may have run, an attempt in doubt may have
 * been followed by another, and a ticket may have been used. It does one batch, and says whether more is left.
 */
export async function doubtOpenWork(db: Database): Promise<boolean> {
  const dropped = await changeWhere(
    db,
    () => sql`o.status = 'queued'`,
    { type: "drop", error: RESTORED },
    { addedRuns: 1 },
  );
  if (dropped.length > 0) return true;
  await db.write((now) => ({
    locks: [LOCK.everything],
    statements: [
      sql`update open_calls set runs = runs + 1, may_have_run = 1, version = version + 1 where status = 'running'`,
      sql`update changes set runs = runs + 1
           where superseded = 0 and call_seq in (select seq from checks cross join calls where calls.call_id = checks.call_id)`,
      sql`update approvals set expires_at = ${now} where status = 'granted' and expires_at > ${now}`,
      // Readers hold cursors from after the backup. New changes must come later than any of those.
      db.dialect === "sqlite"
        ? sql`update sqlite_sequence set seq = seq + 1000000000 where name = 'changes'`
        : sql`select setval('ledger_seq', nextval('ledger_seq') + 1000000000)`,
    ],
  }));
  return false;
}
