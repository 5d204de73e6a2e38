import { hash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { UserError } from "../base/errors.js";

/** What `reach login` keeps for one server, in a file that only its user can read. */
export interface SavedSignIn {
  url: string;
  signedInAt: number;
  accessToken: string;
  refreshToken: string;
  /** When the access token is replaced, which is well before it expires. */
  renewAt: number;
}

export function signInFolder(env: NodeJS.ProcessEnv): string {
  return join(env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "agent-reach", "sign-ins");
}

export function plainUrl(url: string): string {
  return (URL.parse(url)?.href ?? url).replace(/\/+$/, "");
}

const fileOf = (url: string, env: NodeJS.ProcessEnv): string =>
  join(signInFolder(env), `${hash("sha256", plainUrl(url)).slice(0, 32)}.json`);

function read(file: string): SavedSignIn {
  const text = readFileSync(file, "utf8");
  try {
    return JSON.parse(text);
  } catch {
    throw new UserError(`${file} is damaged. Delete it, and run \`reach login\` again.`);
  }
}

export function savedSignIn(url: string, env: NodeJS.ProcessEnv): SavedSignIn | undefined {
  return existsSync(fileOf(url, env)) ? read(fileOf(url, env)) : undefined;
}

export function latestSignIn(env: NodeJS.ProcessEnv): SavedSignIn | undefined {
  const folder = signInFolder(env);
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".json")) : [];
  return names.map((name) => read(join(folder, name))).sort((a, b) => b.signedInAt - a.signedInAt)[0];
}

export function saveSignIn(signIn: SavedSignIn, env: NodeJS.ProcessEnv): void {
  const file = fileOf(signIn.url, env);
  mkdirSync(signInFolder(env), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.${process.pid}`, JSON.stringify(signIn), { mode: 0o600, flush: true });
  renameSync(`${file}.${process.pid}`, file);
}

export function forgetSignIn(url: string, env: NodeJS.ProcessEnv): void {
  rmSync(fileOf(url, env), { force: true });
}
