import { constants, existsSync } from "node:fs";
import { chmod, copyFile, link, mkdtemp, open, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf, UserError } from "../base/errors.js";
import { type Config, dataDirOf } from "../config.js";
import { TOKEN_FILE } from "../server-folder.js";
import { type BackupExtras, takeBackupExtras, writeBackupFile } from "../stores/backup-file.js";
import { type Directory, WRITE_LIMITS } from "../stores/directory.js";
import { lockDataFolder } from "../stores/embedded/data-folder.js";
import { openSqliteDirectory } from "../stores/embedded/directory.js";
import { openEtcdDirectory } from "../stores/etcd/directory.js";
import { EMBEDDED_REPLICA } from "../stores/ledger/call-rows.js";
import { checkPostgresUnused, copyLedgerToPostgres } from "../stores/ledger/copy-to-postgres.js";
import type { Driver } from "../stores/ledger/driver.js";
import { openLedger } from "../stores/ledger/ledger.js";
import { createPostgresDriver } from "../stores/ledger/postgres-driver.js";
import { createSqliteDriver } from "../stores/ledger/sqlite-driver.js";
import { createLogger } from "../telemetry/log.js";

/** Writes the embedded stores to one new file, which appears only once it is whole. The server may be running. */
export async function backUp(folder: string, file: string): Promise<void> {
  if (existsSync(file)) throw new UserError(`${file} exists, and a backup never replaces a file.`);
  const adminToken = await readFile(join(folder, TOKEN_FILE), "utf8").catch(() => undefined);
  await inScratch(dirname(file), async (scratch) => {
    const partial = join(scratch, "backup");
    try {
      writeBackupFile(folder, partial, adminToken?.trim());
    } catch (cause) {
      throw cause instanceof UserError ? cause : new UserError(`Cannot write ${file}: ${messageOf(cause)}`, { cause });
    }
    const written = await open(partial);
    await written.sync().finally(() => written.close());
    await rename(partial, file);
  });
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

  const { etcd, postgres } = config;
  if (etcd && postgres) {
    return inScratch(tmpdir(), async (scratch) => {
      const { entries, ledgerFile } = await unpack(scratch);
      await reopen(createPostgresDriver(postgres.url), false);
      await checkPostgresUnused(postgres.url);
      // The Ledger goes last and in one transaction, so an interrupted restore can be run again.
      await fill(await openEtcdDirectory(etcd, createLogger("warn")), entries);
      await copyLedgerToPostgres(ledgerFile, postgres.url);
    });
  }
  const folder = dataDirOf(config);
  const lock = lockDataFolder(folder);
  try {
    if ((await readdir(folder)).includes("ledger.db"))
      throw new UserError(`${folder} already holds a Ledger. Restore into an empty folder.`);
    await inScratch(folder, async (scratch) => {
      const { entries, adminToken, ledgerFile } = await unpack(scratch);
      await fill(await openSqliteDirectory(join(folder, "directory.db")), entries);
      if (adminToken) await writeFile(join(folder, TOKEN_FILE), `${adminToken}\n`, { mode: 0o600, flush: true });
      await link(ledgerFile, join(folder, "ledger.db"));
    });
  } finally {
    lock.release();
  }
}

/** For a cluster whose PostgreSQL was restored by other means, before any replica starts on it. */
export async function settleRestoredCluster({ postgres }: Config): Promise<void> {
  if (!postgres)
    throw new UserError("--settle is for a cluster; set REACH_POSTGRES_URL and REACH_ETCD_URLS, or give --config.");
  await reopen(createPostgresDriver(postgres.url), true);
}

/** Opening a Ledger migrates it, and refuses one from a later release. */
async function reopen(driver: Driver, doubt: boolean): Promise<void> {
  const ledger = await openLedger(driver);
  try {
    await ledger.abandonAttempts(EMBEDDED_REPLICA);
    while (doubt && (await ledger.doubtOpenWork()));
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
