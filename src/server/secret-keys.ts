import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { UserError } from "../base/errors.js";
import { type Config, dataDirOf, readText } from "../config.js";
import { writePrivate } from "../server-folder.js";
import type { Directory } from "../stores/directory.js";
import { SealedDirectory, type SecretKeys } from "../stores/sealing/sealed-directory.js";
import { LEAST_SECRET_KEY_CHARS, SecretKey } from "../stores/sealing/secret-key.js";
import { NETWORK_KEYS } from "../stores/sealing/secrets.js";
import type { Logger } from "../telemetry/log.js";

// Where the key that seals the Directory's secrets comes from.

export const SECRET_KEY_FILE = "secret.key";

const HOW_TO_MAKE =
  "Set REACH_SECRET_KEY on every replica to the same output of `openssl rand -hex 32`, and keep a copy.";
export const KEY_NEEDED = `A cluster needs a secret key, with which the secrets in etcd are sealed. ${HOW_TO_MAKE}`;
export const NOT_SEALED = `The network's keys and the peers' tokens are in the clear in etcd. ${HOW_TO_MAKE}`;

type Settings = Pick<Config, "secret_key" | "secret_key_file" | "previous_secret_key">;

/** Only an embedded server keeps a key of its own. */
export function keyFolderOf(config: Config): string | undefined {
  return config.etcd ? undefined : dataDirOf(config);
}

async function readKeyFile(file: string): Promise<SecretKey> {
  const text = (await readText(file)).trim();
  if (text.length >= LEAST_SECRET_KEY_CHARS) return new SecretKey(text);
  throw new UserError(`${file} holds ${text.length} characters; a secret key has ${LEAST_SECRET_KEY_CHARS} or more.`);
}

/** The key that an embedded server made for itself, if the folder has one. */
export async function readFolderKey(folder: string | undefined): Promise<SecretKey | undefined> {
  const file = folder && join(folder, SECRET_KEY_FILE);
  return file && existsSync(file) ? readKeyFile(file) : undefined;
}

export async function writeFolderKey(
  folder: string,
  key = new SecretKey(randomBytes(32).toString("hex")),
): Promise<SecretKey> {
  await writePrivate(join(folder, SECRET_KEY_FILE), `${key.text}\n`);
  // The key's file must be safely on disk before anything is sealed with it, so its folder is synced too. Windows
  // cannot open a folder.
  const entries = process.platform === "win32" ? undefined : await open(folder);
  await entries?.sync().finally(() => entries.close());
  return key;
}

/** `folder` is that of the embedded stores. A key that is configured takes the place of the one in it. */
export async function readSecretKeys(settings: Settings, folder: string | undefined): Promise<SecretKeys> {
  const { secret_key: text, secret_key_file: file, previous_secret_key: previous } = settings;
  const configured = text ? new SecretKey(text) : file ? await readKeyFile(file) : undefined;
  const own = await readFolderKey(folder);
  const earlier = [previous ? new SecretKey(previous) : undefined, configured && own];
  return { current: configured ?? own, earlier: earlier.filter((key) => key !== undefined) };
}

/** Opens the Directory's secrets and seals them with the current key, which an embedded server makes if it has none. */
export async function openSealedDirectory(store: Directory, config: Config, log: Logger): Promise<SealedDirectory> {
  const directory = new SealedDirectory(store, log);
  await applySecretKeys(directory, config, keyFolderOf(config), log);
  return directory;
}

/** At the start, and at each reload. Two at once could each make a key, so the caller runs one at a time. */
export async function applySecretKeys(
  directory: SealedDirectory,
  settings: Settings,
  folder: string | undefined,
  log: Logger,
): Promise<void> {
  const keys = await readSecretKeys(settings, folder);
  // This comes before a key is made, so that a missing file is reported and not replaced.
  await directory.useKeys(keys);
  if (keys.current) return;
  if (folder) return directory.useKeys({ ...keys, current: await writeFolderKey(folder) });
  // A cluster of release 0.1.0 has its secrets in the clear already, and stopping it would not protect them.
  if (directory.get(NETWORK_KEYS) && directory.sealedWith() === undefined) return log.warn(NOT_SEALED);
  throw new UserError(KEY_NEEDED);
}
