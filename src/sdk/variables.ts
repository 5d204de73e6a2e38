import { ReachError } from "./errors.js";

/** An empty variable is usually left by a command that failed, so it is an error and does not count as unset. */
export function readVariable(name: string, env: Record<string, string | undefined> = process.env): string | undefined {
  const value = env[name]?.trim();
  if (value !== "") return value;
  const message = `${name} is set but empty, as after a command that failed. Give it a value, or unset it.`;
  throw new ReachError("invalid_settings", message);
}
