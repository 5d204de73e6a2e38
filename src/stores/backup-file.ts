import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { messageOf, UserError } from "../base/errors.js";
import type { Handover } from "./handover.js";
import { parseSealed } from "./sealing/secret-key.js";
import { NETWORK_KEYS } from "./sealing/secrets.js";

// A backup is one SQLite file: a copy of the Ledger, with more tables for the Directory, the operator's token and the
// backup's origin.

/** What a restore needs in order to tell whether the queue may be resumed. */
export interface BackupOrigin {
  folder: string;
  /** No server ran on the folder while it was copied. */
  stopped: boolean;
  /** The folder was closed to servers afterwards. */
  final: boolean;
  ledgerVersion: string;
  handover?: Handover;
}

export interface BackupExtras {
  /** Absent in a backup of 0.1.0. */
  origin: BackupOrigin | undefined;
  entries: { key: string; value: string }[];
  adminToken: string | undefined;
}

/**
 * Copies the embedded stores of a folder, which may be in use, to a file that must not exist yet. Gives the id of the
 * secret key that a restore needs.
 */
export function writeBackupFile(folder: string, file: string, adminToken: string | undefined): string | undefined {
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
  const keys = backup.prepare("select cast(value as text) from backup_directory where cast(key as text) = ?");
  const [[stored = ""] = []] = keys.raw().all([NETWORK_KEYS]) as string[][];
  backup.close();
  return parseSealed(stored)?.keyId;
}

export function writeBackupOrigin(file: string, origin: BackupOrigin): void {
  let backup: Database.Database | undefined;
  try {
    backup = new Database(file, { timeout: 5000 });
    backup.exec("create table if not exists backup_origin (id integer primary key, origin text not null)");
    backup.prepare("replace into backup_origin values (1, ?)").run([JSON.stringify(origin)]);
  } catch (cause) {
    throw new UserError(`Cannot record the state of its queue in ${file}: ${messageOf(cause)}`, { cause });
  } finally {
    backup?.close();
  }
}

/** A text that changes whenever a server starts on the Ledger or, under 0.1.0, accepts or ends a call. */
export function readLedgerVersion(file: string): string {
  const ledger = new Database(file, { timeout: 5000 });
  try {
    // A server of 0.1.0 stored no clock, but each of its claims raised an attempt.
    const open = ledger.prepare("select 1 from sqlite_master where name = 'open_calls'").get() ? "open_calls" : "calls";
    const version = `select (select value from marks where name = 'clock/at'), (select max(seq) from audit),
      (select seq from sqlite_sequence where name = 'changes'), sum(attempt), count(*) from ${open} where status = 'queued'`;
    return JSON.stringify(ledger.prepare(version).raw().all()[0]);
  } finally {
    ledger.close();
  }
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
    const hasOrigin = rows("select 1 from sqlite_master where name = 'backup_origin'").length > 0;
    const origin = hasOrigin ? JSON.parse(rows<[string]>("select origin from backup_origin")[0]?.[0] ?? "") : undefined;
    // A backup of 0.1.0 holds secrets in the clear, which must not stay in the Ledger's free pages.
    database.exec("pragma secure_delete = on");
    database.exec("drop table backup_directory; drop table backup_operator; drop table if exists backup_origin");
    return { entries: entries.map(([key, value]) => ({ key: text(key), value: text(value) })), adminToken, origin };
  } catch (cause) {
    throw new UserError(`${name} is not a whole backup of Reach: ${messageOf(cause)}`, { cause });
  } finally {
    database.close();
  }
}
