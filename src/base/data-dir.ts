import { homedir } from "node:os";
import { join } from "node:path";

/** Where the embedded stores live when `--data` is not given. */
export function defaultDataDir(env: NodeJS.ProcessEnv): string {
  return join(env.XDG_DATA_HOME || join(homedir(), ".local", "share"), "agent-reach");
}
