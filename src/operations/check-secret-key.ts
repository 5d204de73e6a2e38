import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Config, dataDirOf } from "../config.js";
import { KEY_NEEDED, keyFolderOf, NOT_SEALED, readSecretKeys, SECRET_KEY_FILE } from "../server/secret-keys.js";
import { readDirectoryEntries } from "../stores/embedded/inspect.js";
import { openEtcdDirectory } from "../stores/etcd/directory.js";
import { keysOf, storedSecrets } from "../stores/sealing/sealed-directory.js";
import { parseSealed } from "../stores/sealing/secret-key.js";
import { isSecret, openSecret } from "../stores/sealing/secrets.js";
import { createLogger } from "../telemetry/log.js";

interface Verdict {
  verdict: "ok" | "warning" | "problem";
  message: string;
}

/** Whether a server with this configuration could open the Directory's secrets. Throws a UserError if it could not. */
export async function checkSecretKey(config: Config): Promise<Verdict> {
  const folder = keyFolderOf(config);
  const keys = await readSecretKeys(config, folder);
  const secrets = await readSecrets(config).catch(() => undefined);
  if (!secrets) return { verdict: "warning", message: "It was not checked, since the Directory cannot be read." };
  for (const { key, value } of secrets) openSecret(key, value, keysOf(keys));

  const { current } = keys;
  if (!current && !folder) {
    const inTheClear = secrets.length > 0 && !secrets.some(({ value }) => parseSealed(value));
    return inTheClear ? { verdict: "warning", message: NOT_SEALED } : { verdict: "problem", message: KEY_NEEDED };
  }
  if (!current) return { verdict: "ok", message: `The next start makes ${SECRET_KEY_FILE} in the data folder.` };
  if (secrets.length === 0 || secrets.some(({ value }) => parseSealed(value)?.keyId !== current.id))
    return { verdict: "ok", message: `The next start seals the Directory's secrets with the key ${current.id}.` };
  const sealed = `The Directory's secrets are sealed with the key ${current.id}, which no backup holds.`;
  const spare = config.previous_secret_key ? " REACH_PREVIOUS_SECRET_KEY is no longer needed." : "";
  return { verdict: "ok", message: sealed + spare };
}

async function readSecrets(config: Config): Promise<{ key: string; value: string }[]> {
  if (!config.etcd) {
    const file = join(dataDirOf(config), "directory.db");
    return existsSync(file) ? readDirectoryEntries(file).filter(({ key }) => isSecret(key)) : [];
  }
  const settings = { ...config.etcd, start_timeout_seconds: 5, keep_history_seconds: 0 };
  const directory = await openEtcdDirectory(settings, createLogger("silent"));
  const secrets = storedSecrets(directory).map(({ key, entry }) => ({ key, value: entry.value }));
  await directory.close();
  return secrets;
}
