import type { Command } from "commander";
import { UserError } from "../base/errors.js";
import { ReachClient } from "../sdk/client.js";
import { type ClientOptions, DEFAULT_URL } from "../sdk/connection.js";
import { UnreachableError } from "../sdk/errors.js";
import { readVariable } from "../sdk/variables.js";
import { notEmpty } from "./flags.js";
import { findLocalServer, type LocalServer } from "./local-server.js";
import { note } from "./output.js";
import { latestSignIn, plainUrl, savedSignIn } from "./saved-sign-ins.js";

export interface ClientFlags {
  data?: string;
  tenant?: string;
  json?: boolean;
}

/** Adds a command with its examples. */
export function addCommand(
  parent: Command,
  name: string,
  summary: string,
  examples: string[],
  isDefault = false,
): Command {
  const text = `\nExamples:\n${examples.map((example) => `  ${example}`).join("\n")}`;
  return parent.command(name, { isDefault }).description(summary).addHelpText("after", text);
}

/** Adds a command that talks to a server. Its action passes its flags to `connect`. */
export function addClientCommand(
  parent: Command,
  name: string,
  summary: string,
  examples: string[],
  isDefault = false,
): Command {
  return addCommand(parent, name, summary, examples, isDefault)
    .optionsGroup("Common options:")
    .option("--json", "print JSON, for scripts")
    .option("--tenant <tenant>", "for the operator: act in this tenant", notEmpty)
    .option("--data <dir>", "talk to the server that runs on this data folder", notEmpty)
    .optionsGroup("Options:");
}

export function connect(flags: ClientFlags): ReachClient {
  return new ReachClient({ ...clientOptions(flags), retryForMs: 2_000, logger: { info: note, warn: note } });
}

/**
 * The variables, or else a server on this machine, or else that of the last `reach login`. Neither a server's admin
 * token nor a sign-in ever goes to another address.
 */
export function clientOptions(flags: ClientFlags, env = process.env): ClientOptions & { url: string } {
  const { local, token, ...address } = findTarget(flags, env);
  return { ...address, token: token ?? signedInToken(address, env) ?? local?.adminToken() };
}

function signedInToken({ url, caFile }: Target, env: NodeJS.ProcessEnv): (() => Promise<string>) | undefined {
  if (!savedSignIn(url, env)) return undefined;
  let renewing: Promise<string> | undefined;
  return async () => {
    const saved = savedSignIn(url, env);
    if (saved && saved.renewAt > Date.now()) return saved.accessToken;
    renewing ??= import("./oauth-client.js")
      .then(({ renewSignIn }) => renewSignIn({ url: plainUrl(url), caFile }, env))
      .finally(() => {
        renewing = undefined;
      });
    return renewing;
  };
}

interface Target {
  url: string;
  /** REACH_TOKEN. */
  token?: string;
  caFile?: string;
  tenant?: string;
  /** Set if the server at `url` runs on this machine. */
  local?: LocalServer;
}

export function findTarget({ data, tenant }: ClientFlags, env = process.env): Target {
  const [REACH_URL, REACH_TOKEN] = [readVariable("REACH_URL", env), readVariable("REACH_TOKEN", env)];
  const { REACH_CA_FILE } = env;
  const local = REACH_URL && REACH_TOKEN && data === undefined ? undefined : findLocalServer(data, env);
  if (data !== undefined && !local)
    throw new UserError(`No server runs on ${data}; start one with: reach serve --data ${data}`);
  const url = REACH_URL || local?.url || (REACH_TOKEN ? DEFAULT_URL : latestSignIn(env)?.url);
  if (!url) {
    throw new UnreachableError(
      "No server of yours runs here. Start one with `reach serve`, run `reach login URL`, or set REACH_URL and REACH_TOKEN.",
    );
  }
  if (local?.url !== url.replace(/\/$/, "")) {
    if (data !== undefined) throw new UserError(`The server on ${data} is at ${local?.url}, but REACH_URL is ${url}`);
    return { url, token: REACH_TOKEN, caFile: REACH_CA_FILE, tenant };
  }
  return { url, token: REACH_TOKEN, caFile: REACH_CA_FILE || local.caFile, tenant, local };
}

/** For a request that must not be repeated, such as one that makes a token. */
export const ONCE = { retryForMs: 0 };

/** Walks a paged list up to `limit` items. */
export async function* pages<T>(
  limit: number,
  read: (page: { pageSize: number; pageToken: string }) => Promise<[items: T[], nextPageToken: string]>,
): AsyncGenerator<T> {
  for (let left = limit, pageToken = ""; left > 0; ) {
    const [items, next] = await read({ pageSize: Math.min(left, 1000), pageToken });
    yield* items.slice(0, left);
    if (!next) return;
    left -= items.length;
    pageToken = next;
  }
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
