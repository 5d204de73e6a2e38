import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import Database from "libsql";

function openToRead(file: string): Database.Database {
  // A file with no log is not in use, and a plain reader would leave one behind.
  const mode = existsSync(`${file}-wal`) ? "" : "&immutable=1";
  return new Database(`${pathToFileURL(file).href}?mode=ro${mode}`, { timeout: 5000 });
}

export function readDirectoryEntries(file: string): { key: string; value: string }[] {
  const database = openToRead(file);
  try {
    const rows = database.prepare("select key, value from entries").raw().all() as [ArrayBuffer, ArrayBuffer][];
    return rows.map(([key, value]) => ({ key: Buffer.from(key).toString(), value: Buffer.from(value).toString() }));
  } finally {
    database.close();
  }
}

/** Reads every page of a store's file without writing to it, and gives its `user_version`. Throws if it is damaged. */
export function checkSqliteFile(file: string): number {
  const database = openToRead(file);
  const ask = (pragma: string): unknown => (database.prepare(`pragma ${pragma}`).raw().get() as unknown[])[0];
  try {
    const verdict = String(ask("quick_check(1)"));
    if (verdict !== "ok") throw new Error(verdict.replace(/\s+/g, " "));
    return Number(ask("user_version"));
  } catch (cause) {
    throw new Error(`Cannot read ${file}: ${(cause as Error).message}`, { cause });
  } finally {
    database.close();
  }
}
