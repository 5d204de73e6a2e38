import { accessSync, constants, mkdirSync } from "node:fs";
import { join } from "node:path";
import { getSystemErrorMap } from "node:util";
import Database from "libsql";
import { messageOf, UserError } from "../../base/errors.js";
import { createPrivateFile } from "./private-file.js";

// Open connections are kept here, because one that is garbage collected releases its lock.
const held = new Set<Database.Database>();

/**
 * Creates the data folder and keeps other processes out of it. Node has no file locks of its own, so this borrows
 * SQLite's, which the operating system frees however the process ends.
 */
export function lockDataFolder(dir: string): { release(): void } {
  const file = join(dir, "lock");
  let lock: Database.Database | undefined;
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    accessSync(dir, constants.W_OK);
    createPrivateFile(file);
    lock = new Database(file);
    lock.exec("pragma journal_mode = memory; begin exclusive");
  } catch (error) {
    lock?.close();
    throw new UserError(explain(dir, error), { cause: error });
  }
  held.add(lock);
  return {
    release() {
      if (held.delete(lock)) lock.close();
    },
  };
}

function explain(dir: string, error: unknown): string {
  const { code, errno = 0 } = error as NodeJS.ErrnoException;
  if (code === "SQLITE_BUSY") {
    return `The data folder ${dir} is in use by another Reach process. Stop it, or choose another folder with --data.`;
  }
  const cause = code === "EEXIST" ? "it is a file" : (getSystemErrorMap().get(errno)?.[1] ?? messageOf(error));
  return `Cannot write to the data folder ${dir}: ${cause}. Fix that, or choose another folder with --data.`;
}
