import { existsSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../base/errors.js";
import { type Config, dataDirOf } from "../config.js";
import { keyFolderOf, readSecretKeys } from "../server/secret-keys.js";
import type { Directory } from "../stores/directory.js";
import { lockDataFolder } from "../stores/embedded/data-folder.js";
import { openSqliteDirectory } from "../stores/embedded/directory.js";
import { openEtcdDirectory } from "../stores/etcd/directory.js";
import { keysOf, storedSecrets } from "../stores/sealing/sealed-directory.js";
import type { SecretKey } from "../stores/sealing/secret-key.js";
import {
  CHANNEL_SECRETS,
  CONNECTION_SECRETS,
  canOpen,
  NETWORK_KEYS,
  SIGN_IN_SECRETS,
} from "../stores/sealing/secrets.js";
import { createLogger } from "../telemetry/log.js";

/** Describes the secrets that no configured key opens and, if `confirmed`, deletes them. */
export async function discardLostSecrets(config: Config, confirmed: boolean): Promise<string[]> {
  const folder = keyFolderOf(config);
  const keys = keysOf(await readSecretKeys(config, folder));
  if (config.etcd) return discard(await openEtcdDirectory(config.etcd, createLogger("warn")), keys, confirmed);
  const file = join(dataDirOf(config), "directory.db");
  if (!existsSync(file)) throw new UserError(`${folder} holds no embedded stores; --data names the folder.`);
  const lock = lockDataFolder(dataDirOf(config));
  try {
    return await discard(await openSqliteDirectory(file), keys, confirmed);
  } finally {
    lock.release();
  }
}

async function discard(directory: Directory, keys: SecretKey[], confirmed: boolean): Promise<string[]> {
  try {
    const lost = storedSecrets(directory).filter(({ key, entry }) => !canOpen(key, entry.value, keys));
    if (confirmed) for (const { key } of lost) await directory.write({ delete: [key] });
    return [...new Set(lost.map(({ key }) => describe(key)))];
  } finally {
    await directory.close();
  }
}

function describe(key: string): string {
  if (key.startsWith(CHANNEL_SECRETS)) return `the approval channels of ${key.slice(CHANNEL_SECRETS.length)}`;
  if (key.startsWith(CONNECTION_SECRETS)) return "callers' connections";
  if (key.startsWith(SIGN_IN_SECRETS)) return "people's sign-ins at the issuer";
  return key === NETWORK_KEYS ? "the network's keys" : key.replace("peer/", "the peer ");
}
