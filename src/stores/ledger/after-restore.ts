import type { Database } from "./database.js";
import { type Dialect, type Sql, sql } from "./sql.js";

const RESTORED = JSON.stringify({
  reason: "restored",
  message:
    "The Ledger went back to an earlier state, by a restore or a failover, in which this call was queued. It may have run since.",
});

/**
 * Takes nothing on trust that may have changed in the commits that were lost: a queued call may have run, an attempt in
 * doubt may have been followed by another, a question may have been answered, and a ticket may have been used. The
 * queued calls expire, so that none is claimed or approved a second time, and the next sweeps end them.
 */
export function doubtStatements(dialect: Dialect): Sql[] {
  return [
    sql`update open_calls set runs = runs + 1, may_have_run = 1, version = version + 1,
               asked_in = null, deadline = case when continuation is null then deadline else 0 end,
               doubt = case when status = 'queued' then ${RESTORED} else doubt end,
               expires_at = case when status = 'queued' then 0 else expires_at end`,
    sql`update changes set runs = runs + 1
         where superseded = 0 and call_seq in (select seq from checks cross join calls where calls.call_id = checks.call_id)`,
    sql`update approvals set expires_at = created_at 
         where status = case when call_id is null then 'granted' else 'pending' end`,
    // Readers hold cursors of changes that were lost. New changes must come later than any of those.
    dialect === "sqlite"
      ? sql`update sqlite_sequence set seq = seq + 1000000000 where name = 'changes'`
      : sql`select setval('ledger_seq', nextval('ledger_seq') + 1000000000)`,
  ];
}

export function doubtOpenWork(db: Database): Promise<void> {
  return db.writeWithoutLimit(doubtStatements(db.dialect));
}
