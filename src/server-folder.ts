import { readFile, rename, rm, statfs, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { newSecret, type Tokens } from "./access/tokens.js";
import { messageOf, UserError } from "./base/errors.js";
import { type Loop, startLoop } from "./base/loop.js";
import type { Logger } from "./telemetry/log.js";

// What the server keeps in its data folder besides the stores.

export const TOKEN_FILE = "admin.token";
const ADDRESS_FILE = "server.json";

export async function writePrivate(file: string, text: string): Promise<void> {
  try {
    await writeFile(`${file}.new`, text, { mode: 0o600, flush: true });
    await rename(`${file}.new`, file);
  } catch (error) {
    throw new UserError(`Cannot write ${file}: ${messageOf(error)}`);
  }
}

/**
 * Settles the operator's token: the configured one, the one in the folder, or a new one. A replica that has neither,
 * in a cluster that another replica started, has none to give.
 */
export async function settleOperatorToken(
  tokens: Tokens,
  { configured, folder, cluster }: { configured: string | undefined; folder: string | undefined; cluster: boolean },
  log: Logger,
): Promise<string | undefined> {
  const file = folder && join(folder, TOKEN_FILE);
  const saved = file && (await readFile(file, "utf8").catch(() => "")).trim();
  if (cluster && !configured && !(await tokens.claimFirstStart())) return saved || undefined;
  const secret = configured ?? (saved || newSecret());
  if (file && secret !== saved) await writePrivate(file, `${secret}\n`);
  if (await tokens.installOperator(secret)) return secret;
  if (!configured && file) {
    await rm(file);
    return settleOperatorToken(tokens, { configured, folder, cluster }, log);
  }
  log.warn("REACH_ADMIN_TOKEN has been revoked; set a new one to have an operator again");
  return undefined;
}

/** Tells commands on this machine where the server is, until the function returned is called. */
export async function announce(
  folder: string,
  address: { url: string; ca_file?: string },
): Promise<() => Promise<void>> {
  const file = join(folder, ADDRESS_FILE);
  await writePrivate(file, `${JSON.stringify(address)}\n`);
  return () => rm(file, { force: true });
}

export async function watchFreeSpace(
  folder: string,
  reserveBytes: number,
  log: Logger,
): Promise<Loop & { isLow(): boolean }> {
  let low = false;
  async function measure(): Promise<undefined> {
    const { bavail, bsize } = await statfs(folder);
    const free = bavail * bsize;
    if (low === free < reserveBytes) return;
    low = !low;
    if (low) log.error({ free_bytes: free }, "the disk is nearly full; new calls are refused until there is space");
    else log.info({ free_bytes: free }, "the disk has space again");
  }
  await measure();
  return { ...startLoop("measuring free space", 500, log, measure), isLow: () => low };
}
