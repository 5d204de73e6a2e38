import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { defaultDataDir } from "../base/data-dir.js";
import { messageOf, UserError } from "../base/errors.js";
import { readVariable } from "../sdk/variables.js";

/** A server on this machine, as its data folder describes it. */
export interface LocalServer {
  folder: string;
  url: string;
  caFile?: string;
  adminToken(): string | undefined;
}

function pointerFile(env: NodeJS.ProcessEnv): string {
  return join(env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "agent-reach", "last-data-folder");
}

/** Lets this user's later commands find the server. Without a writable home they need `--data`. */
export function rememberServer(dataDir: string, env: NodeJS.ProcessEnv): void {
  try {
    mkdirSync(dirname(pointerFile(env)), { recursive: true, mode: 0o700 });
    writeFileSync(pointerFile(env), dataDir);
  } catch {}
}

/** The server that runs on the folder, or else the one that this user started last. */
export function findLocalServer(dataDir: string | undefined, env: NodeJS.ProcessEnv): LocalServer | undefined {
  const folder = dataDir ?? (readIfPresent(pointerFile(env)) || defaultDataDir(env));
  const description = readIfPresent(join(folder, "server.json"));
  if (!description) return undefined;
  try {
    const { url, ca_file } = JSON.parse(description);
    const adminToken = (): string | undefined =>
      readVariable("REACH_ADMIN_TOKEN", env) ?? readTokenFile(join(folder, "admin.token"));
    return { folder, url: new URL(url).origin, caFile: ca_file, adminToken };
  } catch (error) {
    throw new UserError(`${join(folder, "server.json")} is damaged (${messageOf(error)}); restart the server`);
  }
}

export function readTokenFile(file: string): string | undefined {
  const token = readIfPresent(file)?.trim();
  if (token === "")
    throw new UserError(`${file} is empty, and should hold a token. Delete it, and start its program again.`);
  return token;
}

function readIfPresent(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw new UserError(`Cannot read ${file}: ${messageOf(error)}`);
  }
}
