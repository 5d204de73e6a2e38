import { sql, type Tx } from "./sql.js";
import { changeCall } from "./transitions.js";

const BATCH = 500;
const RESTORED = {
  reason: "restored",
  message: "The Ledger was restored from a backup in which this call was queued. It may have run since that backup.",
};

/**
 * Takes nothing on trust that may have changed since a backup: a queued call may have run, and a ticket may have been
 * used. It does one batch, and says whether more is left.
 */
export async function doubtOpenWork(tx: Tx): Promise<boolean> {
  const queued = await tx.query<{ callId: string }>(sql`
    update calls set runs = runs + 1 where seq in (select seq from calls where status = 'queued' limit ${BATCH})
    returning call_id as "callId"`);
  await changeCall(
    tx,
    queued.map(({ callId }) => ({ callId, event: { type: "drop", error: RESTORED } })),
  );
  if (queued.length === BATCH) return true;
  await tx.query(sql`update approvals set expires_at = ${tx.now} where status = 'granted' and expires_at > ${tx.now}`);
  // Readers hold cursors from after the backup. New changes must come later than any of those.
  await tx.query(
    tx.dialect === "sqlite"
      ? sql`update sqlite_sequence set seq = seq + 1000000000 where name = 'changes'`
      : sql`select setval(pg_get_serial_sequence('changes', 'seq'), nextval(pg_get_serial_sequence('changes', 'seq')) + 1000000000)`,
  );
  return false;
}
