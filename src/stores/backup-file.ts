import { closeSync, existsSync, openSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { messageOf, UserError } from "../base/errors.js";

// A backup is one SQLite file: a copy of the Ledger, with two more tables for the Directory and the operator's token.

export interface BackupExtras {
  entries: { key: string; value: string }[];
  adminToken: string | undefined;
}

/** Copies the embedded stores of a folder, which may be in use, to a file that must not exist yet. */
export function writeBackupFile(folder: string, file: string, adminToken: string | undefined): void {
  if (!existsSync(join(folder, "ledger.db")))
    throw new UserError(`${folder} holds no embedded stores; --data names the folder.`);
  closeSync(openSync(file, "wx", 0o600));
  const ledger = new Database(join(folder, "ledger.db"), { timeout: 5000 });
  ledger.prepare("vacuum into ?").run([file]);
  ledger.close();
  // The Directory is read second, so that it knows every token and capability that a copied call refers to.
  const backup = new Database(file, { timeout: 5000 });
  backup.prepare("attach ? as live").run([join(folder, "directory.db")]);
  backup.exec(`create table backup_directory as select key, value from live.entries where lease is null;
               detach live; create table backup_operator (token text)`);
  backup.prepare("insert into backup_operator values (?)").run([adminToken ?? null]);
  backup.close();
}

/** Turns a copy of a backup into a plain Ledger, and gives what else it held. */
export function takeBackupExtras(copy: string, name: string): BackupExtras {
  const database = new Database(copy);
  try {
    const rows = <Row>(text: string): Row[] => database.prepare(text).raw().all() as Row[];
    const [[verdict]] = rows<[string]>("pragma quick_check(1)") as [[string]];
    if (verdict !== "ok") throw new Error(verdict.replace(/\s+/g, " "));
    const text = (bytes: ArrayBuffer): string => Buffer.from(bytes).toString();
    const entries = rows<[ArrayBuffer, ArrayBuffer]>("select key, value from backup_directory");
    const adminToken = rows<[string | null]>("select token from backup_operator")[0]?.[0] ?? undefined;
    database.exec("drop table backup_directory; drop table backup_operator");
    return { entries: entries.map(([key, value]) => ({ key: text(key), value: text(value) })), adminToken };
  } catch (cause) {
    throw new UserError(`${name} is not a whole backup of Reach: ${messageOf(cause)}`, { cause });
  } finally {
    database.close();
  }
}
