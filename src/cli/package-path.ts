import { createRequire } from "node:module";
import { join } from "node:path";

/** A path inside the installed package, whether this code runs built or from source. */
export function packagePath(path: string): string {
  return join(createRequire(import.meta.url).resolve("#built/cli/main.js"), "../../../..", path);
}
