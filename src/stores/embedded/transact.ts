import type Database from "libsql";

/**
 * Runs a transaction. The driver's own wrapper is not used: on a full disk SQLite rolls back by itself, and the wrapper
 * then reports its own failed rollback in place of the real error.
 */
export function transact(db: Database.Database, work: () => void): void {
  db.exec("begin immediate");
  try {
    work();
    db.exec("commit");
  } finally {
    if (db.inTransaction) db.exec("rollback");
  }
}
