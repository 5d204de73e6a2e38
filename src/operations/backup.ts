import { constants, existsSync } from "node:fs";
import { chmod, copyFile, link, mkdtemp, open, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { hostname, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf, UserError } from "../base/errors.js";
import { EMBEDDED_REPLICA } from "../calls/model/call.js";
import { type Config, dataDirOf } from "../config.js";
import { TOKEN_FILE } from "../server-folder.js";
import {
  type BackupExtras,
  readLedgerVersion,
  takeBackupExtras,
  writeBackupFile,
  writeBackupOrigin,
} from "../stores/backup-file.js";
import { type Directory, WRITE_LIMITS } from "../stores/directory.js";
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
import { createLogger } from "../telemetry/log.js";
import { type RestoreSteps, takeOverQueue } from "./resume-queue.js";

/**
 * Writes the embedded stores to one new file, which appears only once it is whole. The server may be running, unless the
 * backup is `final`: that one takes the queue with it, and no server starts on the folder afterwards.
 */
export async function backUp(folder: string, file: string, final: boolean): Promise<void> {
  if (existsSync(file)) throw new UserError(`${file} exists, and a backup never replaces a file.`);
  requireLedgerIn(folder);
  const adminToken = await readFile(join(folder, TOKEN_FILE), "utf8").catch(() => undefined);
  let lock: { release(): void } | undefined;
  try {
    lock = lockDataFolder(folder);
  } catch (cause) {
    if (final) throw new UserError(`A final backup needs a stopped server. ${messageOf(cause)}`, { cause });
  }
  await inScratch(dirname(file), async (scratch) => {
    if (final) requireOwnQueue(folder);
    const partial = join(scratch, "backup");
    try {
      writeBackupFile(folder, partial, adminToken?.trim());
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
}

function requireLedgerIn(folder: string): void {
  if (!existsSync(join(folder, "ledger.db")))
    throw new UserError(`${folder} holds no embedded stores; --data names the folder.`);
}

/**
 * Restores a backup into the empty stores that the configuration names, embedded or cluster. Unless `resumeQueue`, the
 * calls that the backup has as queued end `unknown`, since they may have run after it was taken.
 */
export async function restore(file: string, config: Config, resumeQueue: boolean): Promise<void> {
  if (!existsSync(file)) throw new UserError(`${file} does not exist.`);

  async function unpack(scratch: string): Promise<BackupExtras & { ledgerFile: string }> {
    const ledgerFile = join(scratch, "ledger.db");
    await copyFile(file, ledgerFile, constants.COPYFILE_FICLONE);
    await chmod(ledgerFile, 0o600);
    const extras = takeBackupExtras(ledgerFile, file);
    await reopen(createSqliteDriver(ledgerFile), !resumeQueue);
    return { ...extras, ledgerFile };
  }

  const restoreInto = (to: string, origin: BackupExtras["origin"], steps: RestoreSteps): Promise<void> =>
    resumeQueue ? takeOverQueue({ file, origin }, to, steps) : steps.prepare().then(steps.commit);

  const { etcd, postgres } = config;
  if (etcd && postgres) {
    return inScratch(tmpdir(), async (scratch) => {
      const { entries, ledgerFile, origin } = await unpack(scratch);
      await reopen(createPostgresDriver(postgres.url), false);
      await checkPostgresUnused(postgres.url);
      await restoreInto(describeDatabase(postgres.url), origin, {
        prepare: async () => fill(await openEtcdDirectory(etcd, createLogger("warn")), entries),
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
      const { entries, adminToken, ledgerFile, origin } = await unpack(scratch);
      await restoreInto(`${folder} on ${hostname()}`, origin, {
        async prepare() {
          await fill(await openSqliteDirectory(join(folder, "directory.db")), entries);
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

async function fill(directory: Directory, entries: BackupExtras["entries"]): Promise<void> {
  try {
    const wanted = new Map(entries.map(({ key, value }) => [key, value]));
    let foreign = false;
    directory.watch((present) => {
      foreign ||= present.some(({ key, entry }) => wanted.get(key) !== entry?.value);
    })();
    if (foreign)
      throw new UserError("The Directory is already in use. Restore into an empty data folder or etcd prefix.");
    let [put, bytes]: [BackupExtras["entries"], number] = [[], 0];
    for (const entry of entries) {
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
