import type Database from "libsql";

/** The driver's own wrapper hides a full disk behind the failure of its rollback, which SQLite has already made. */
export function transact(db: Database.Database, work: () => void): void {
  db.exec("begin immediate");
  try {
    work();
    db.exec("commit");
  } finally {
    if (db.inTransaction) db.exec("rollback");
  }
}
