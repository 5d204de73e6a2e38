import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import Database from "libsql";

/** Reads every page of a store's file without writing to it, and gives its `user_version`. Throws if it is damaged. */
export function checkSqliteFile(file: string): number {
  // A file with no log is not in use, and a plain reader would leave one behind.
  const mode = existsSync(`${file}-wal`) ? "" : "&immutable=1";
  const database = new Database(`${pathToFileURL(file).href}?mode=ro${mode}`, { timeout: 5000 });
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
