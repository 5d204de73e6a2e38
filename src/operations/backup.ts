import { constants, existsSync } from "node:fs";
import { chmod, copyFile, link, mkdtemp, open, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { hostname, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf, UserError } from "../base/errors.js";
import { EMBEDDED_REPLICA } from "../calls/model/call.js";
import { type Config, dataDirOf } from "../config.js";
import { KEY_NEEDED, keyFolderOf, readFolderKey, readSecretKeys, writeFolderKey } from "../server/secret-keys.js";
import { TOKEN_FILE } from "../server-folder.js";
import {
  type BackupExtras,
  readLedgerVersion,
  takeBackupExtras,
  writeBackupFile,
  writeBackupOrigin,
} from "../stores/backup-file.js";
import { type Directory, type DirectoryChange, WRITE_LIMITS } from "../stores/directory.js";
import { lockDataFolder } from "../stores/embedded/data-folder.js";
import { openSqliteDirectory } from "../stores/embedded/directory.js";
import { openEtcdDirectory } from "../stores/etcd/directory.js";
import { removeHandover, requireOwnQueue, writeHandover } from "../stores/handover.js";
import type { Driver } from "../stores/ledger/driver.js";
import { openLedger } from "../stores/ledger/open-ledger.js";
import { checkPostgresUnused, copyLedgerToPostgres } from "../stores/ledger/postgres/copy.js";
import { createPostgresDriver } from "../stores/ledger/postgres/driver.js";
import { describeServer, parsePostgresUrl } from "../stores/ledger/postgres/url.js";
import { createSqliteDriver } from "../stores/ledger/sqlite/driver.js";
import { keysOf, SealedDirectory, type SecretKeys } from "../stores/sealing/sealed-directory.js";
import { parseSealed, type SecretKey } from "../stores/sealing/secret-key.js";
import { canOpen, isSecret, openSecret } from "../stores/sealing/secrets.js";
import { createLogger } from "../telemetry/log.js";
import { type RestoreSteps, takeOverQueue } from "./resume-queue.js";

type Entries = BackupExtras["entries"];

/**
 * Writes the embedded stores to one new file, which appears only once it is whole. The server may be running, unless the
 * backup is `final`: that one takes the queue with it, and no server starts on the folder afterwards.
 */
export async function backUp(folder: string, file: string, final: boolean): Promise<{ sealedWith?: string }> {
  if (existsSync(file)) throw new UserError(`${file} exists, and a backup never replaces a file.`);
  requireLedgerIn(folder);
  const adminToken = await readFile(join(folder, TOKEN_FILE), "utf8").catch(() => undefined);
  let lock: { release(): void } | undefined;
  try {
    lock = lockDataFolder(folder);
  } catch (cause) {
    if (final) throw new UserError(`A final backup needs a stopped server. ${messageOf(cause)}`, { cause });
  }
  let sealedWith: string | undefined;
  await inScratch(dirname(file), async (scratch) => {
    if (final) requireOwnQueue(folder);
    const partial = join(scratch, "backup");
    try {
      sealedWith = writeBackupFile(folder, partial, adminToken?.trim());
      const ledgerVersion = readLedgerVersion(partial);
      writeBackupOrigin(partial, { folder, stopped: lock !== undefined, final, ledgerVersion });
    } catch (cause) {
      throw cause instanceof UserError ? cause : new UserError(`Cannot write ${file}: ${messageOf(cause)}`, { cause });
    }
    const written = await open(partial);
    await written.sync().finally(() => written.close());
    if (final) writeHandover(folder, {});
    await rename(partial, file);
  }).finally(() => lock?.release());
  return { sealedWith };
}

function requireLedgerIn(folder: string): void {
  if (!existsSync(join(folder, "ledger.db")))
    throw new UserError(`${folder} holds no embedded stores; --data names the folder.`);
}

/**
 * Restores a backup into the empty stores that the configuration names, embedded or cluster. Unless `resumeQueue`, the
 * calls that the backup has as queued end `unknown`, since they may have run after it was taken.
 */
export async function restore(
  file: string,
  config: Config,
  { resumeQueue = false, discardSecrets = false }: { resumeQueue?: boolean; discardSecrets?: boolean },
): Promise<void> {
  if (!existsSync(file)) throw new UserError(`${file} does not exist.`);
  const { etcd, postgres } = config;
  const keys = await readSecretKeys(config, keyFolderOf(config));
  if (etcd && !keys.current) throw new UserError(KEY_NEEDED);

  async function unpack(scratch: string): Promise<BackupExtras & { ledgerFile: string; originKey?: SecretKey }> {
    const ledgerFile = join(scratch, "ledger.db");
    await copyFile(file, ledgerFile, constants.COPYFILE_FICLONE);
    await chmod(ledgerFile, 0o600);
    const extras = takeBackupExtras(ledgerFile, file);
    const originKey = await readFolderKey(extras.origin?.folder).catch(() => undefined);
    const openers = originKey ? [...keysOf(keys), originKey] : keysOf(keys);
    const entries = openEntries(extras.entries, openers, discardSecrets);
    await reopen(createSqliteDriver(ledgerFile), !resumeQueue);
    return { ...extras, entries, ledgerFile, originKey };
  }

  const restoreInto = (to: string, origin: BackupExtras["origin"], steps: RestoreSteps): Promise<void> =>
    resumeQueue ? takeOverQueue({ file, origin }, to, steps) : steps.prepare().then(steps.commit);

  if (etcd && postgres) {
    return inScratch(tmpdir(), async (scratch) => {
      const { entries, ledgerFile, origin } = await unpack(scratch);
      await reopen(createPostgresDriver(postgres.url), false);
      await checkPostgresUnused(postgres.url);
      await restoreInto(describeDatabase(postgres.url), origin, {
        prepare: async () => fill(await openEtcdDirectory(etcd, createLogger("warn")), keys, entries),
        commit: () => copyLedgerToPostgres(ledgerFile, postgres.url),
      });
    });
  }
  const folder = dataDirOf(config);
  const lock = lockDataFolder(folder);
  try {
    if ((await readdir(folder)).includes("ledger.db"))
      throw new UserError(`${folder} already holds a Ledger. Restore into an empty folder.`);
    await inScratch(folder, async (scratch) => {
      const { entries, adminToken, ledgerFile, origin, originKey } = await unpack(scratch);
      await restoreInto(`${folder} on ${hostname()}`, origin, {
        async prepare() {
          const current = keys.current ?? (await writeFolderKey(folder, originKey));
          await fill(await openSqliteDirectory(join(folder, "directory.db")), { ...keys, current }, entries);
          if (adminToken) await writeFile(join(folder, TOKEN_FILE), `${adminToken}\n`, { mode: 0o600, flush: true });
          removeHandover(folder);
        },
        commit: () => link(ledgerFile, join(folder, "ledger.db")),
      });
    });
  } finally {
    lock.release();
  }
}

/** For stores that were restored by other means, or whose queue was handed over, before any server starts on them. */
export async function settleStores(config: Config): Promise<void> {
  if (config.postgres) return reopen(createPostgresDriver(config.postgres.url), true);
  const folder = dataDirOf(config);
  requireLedgerIn(folder);
  const lock = lockDataFolder(folder);
  try {
    await reopen(createSqliteDriver(join(folder, "ledger.db")), true);
    removeHandover(folder);
  } finally {
    lock.release();
  }
}

/** Without its password. */
function describeDatabase(url: string): string {
  const { servers, settings } = parsePostgresUrl(url);
  return `the PostgreSQL database ${settings.dbname ?? settings.user} at ${servers.map(describeServer).join(", ")}`;
}

/** Opening a Ledger migrates it, and refuses one from a later release. */
async function reopen(driver: Driver, doubt: boolean): Promise<void> {
  const ledger = await openLedger(driver);
  try {
    await ledger.abandonAttempts(EMBEDDED_REPLICA);
    if (doubt) await ledger.doubtOpenWork();
    while (doubt && (await ledger.sweepCalls()).length > 0);
  } finally {
    await ledger.close();
  }
}

/** The entries with their secrets in the clear, to be sealed with the key of the stores that take them. */
function openEntries(entries: Entries, keys: SecretKey[], discardSecrets: boolean): Entries {
  return entries.flatMap(({ key, value }) => {
    if (!isSecret(key)) return { key, value };
    if (canOpen(key, value, keys)) return { key, value: openSecret(key, value, keys) };
    if (discardSecrets) return [];
    throw new UserError(
      `This backup's secrets are sealed with the secret key ${parseSealed(value)?.keyId}: its server's REACH_SECRET_KEY, ` +
        "or secret.key in that server's data folder. Give it as REACH_SECRET_KEY, or as REACH_PREVIOUS_SECRET_KEY if the " +
        "new stores have another. If it is lost, --discard-secrets restores all but the network's keys, its peers, " +
        "and people's connections and sign-ins.",
    );
  });
}

async function fill(store: Directory, keys: SecretKeys, entries: Entries): Promise<void> {
  const directory = new SealedDirectory(store, createLogger("silent"));
  try {
    const wanted = new Map(entries.map(({ key, value }) => [key, value]));
    const isWanted = ({ key, entry: { value } = { value: "", revision: 0 } }: DirectoryChange): boolean =>
      isSecret(key)
        ? canOpen(key, value, keysOf(keys)) && wanted.get(key) === openSecret(key, value, keysOf(keys))
        : wanted.get(key) === value;
    let foreign = false;
    store.watch((present) => {
      foreign = !present.every(isWanted);
    })();
    if (foreign)
      throw new UserError("The Directory is already in use. Restore into an empty data folder or etcd prefix.");
    await directory.useKeys(keys);
    // Sealing makes a value longer, so each secret has a write of its own.
    for (const secret of entries.filter(({ key }) => isSecret(key))) await directory.write({ put: [secret] });
    let [put, bytes]: [Entries, number] = [[], 0];
    for (const entry of entries.filter(({ key }) => !isSecret(key))) {
      const size = Buffer.byteLength(entry.value);
      if (put.length === WRITE_LIMITS.operations || bytes + size > WRITE_LIMITS.bytes) {
        await directory.write({ put });
        [put, bytes] = [[], 0];
      }
      put.push(entry);
      bytes += size;
    }
    await directory.write({ put });
  } finally {
    await directory.close();
  }
}

async function inScratch(parent: string, work: (scratch: string) => Promise<void>): Promise<void> {
  const scratch = await mkdtemp(join(parent, ".reach-")).catch((cause: NodeJS.ErrnoException) => {
    const why = cause.code === "ENOENT" ? "it does not exist" : messageOf(cause).replace(/^\w+: |, mkdtemp .*/g, "");
    throw new UserError(`Cannot write to the folder ${parent}: ${why}.`, { cause });
  });
  await work(scratch).finally(() => rm(scratch, { recursive: true, force: true }));
}
