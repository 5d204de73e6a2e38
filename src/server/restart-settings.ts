import { isDeepStrictEqual } from "node:util";
import type { Config } from "../config.js";

/** The settings that a reload does not take. */
function fixedAtStart(config: Config): Record<string, unknown> {
  const { credentials, routing, log_level, secret_key, secret_key_file, previous_secret_key, sources, ...others } =
    config;
  return { ...others, "routing.name_fallback": routing.name_fallback };
}

/** The names of the settings that have changed and take effect only after a restart. */
export function needingRestart(running: Config, next: Config): string[] {
  const [before, after] = [fixedAtStart(running), fixedAtStart(next)];
  return Object.keys({ ...before, ...after }).filter((name) => !isDeepStrictEqual(before[name], after[name]));
}
