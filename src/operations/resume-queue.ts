import { existsSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../base/errors.js";
import { type BackupOrigin, readLedgerVersion, writeBackupOrigin } from "../stores/backup-file.js";
import { lockDataFolder } from "../stores/embedded/data-folder.js";
import { type Handover, readHandover, writeHandover } from "../stores/handover.js";

export interface QueueSource {
  /** The backup, and what it records of itself. */
  file: string;
  origin: BackupOrigin | undefined;
}

export interface RestoreSteps {
  /** Fills the Directory, which delivers nothing and can be done again. */
  prepare(): Promise<void>;
  /** Puts the Ledger in place, all at once. */
  commit(): Promise<void>;
}

/**
 * Fills the stores named `to`, but only if no queued call of the backup can have run elsewhere. It also makes sure that
 * none will: no server can start on the backup's folder afterwards, and no other restore can resume its queue.
 */
export async function takeOverQueue(
  { file, origin }: QueueSource,
  to: string,
  { prepare, commit }: RestoreSteps,
): Promise<void> {
  const refuse = (why: string): Error =>
    new UserError(
      `The queue of ${file} cannot be resumed, since its calls may have run: ${why}. ` +
        "Without --resume-queue they end as unknown. To keep a queue, stop the server and run: reach backup --final FILE",
    );
  if (!origin) throw refuse("the backup does not record whether its server was stopped");
  if (!origin.stopped) throw refuse("the server was running when the backup was taken");
  const { folder, final } = origin;
  const inSight = existsSync(join(folder, "ledger.db"));
  if (!inSight && !final) throw refuse(`${folder} is not here to show that its server has stayed stopped`);

  let lock: { release(): void } | undefined;
  try {
    lock = inSight ? lockDataFolder(folder) : undefined;
  } catch {
    throw refuse(`${folder} is in use, or cannot be written`);
  }
  try {
    for (const earlier of [origin.handover, inSight ? readHandover(folder) : undefined]) {
      if (earlier?.to && (earlier.done || earlier.to !== to)) throw refuse(`it has been resumed in ${earlier.to}`);
    }
    if (inSight && readLedgerVersion(join(folder, "ledger.db")) !== origin.ledgerVersion)
      throw refuse(`a server has run on ${folder} since the backup`);
    const record = (handover: Handover): void => {
      // A final backup is trusted even where its folder cannot be checked, so the backup file itself must record that
      // it has been resumed.
      if (final) writeBackupOrigin(file, { ...origin, handover });
      if (inSight) writeHandover(folder, handover);
    };
    await prepare();
    record({ to });
    await commit();
    record({ to, done: true });
  } finally {
    lock?.release();
  }
}
