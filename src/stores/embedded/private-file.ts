import { writeFileSync } from "node:fs";

/**
 * Creates the file, if it is missing, for its owner alone; SQLite gives its journals the same mode. An existing file
 * is never opened, since closing it again would drop every lock that this process holds on it.
 */
export function createPrivateFile(file: string): void {
  try {
    writeFileSync(file, "", { flag: "wx", mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}
