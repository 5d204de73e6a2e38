import { randomUUID } from "node:crypto";
import { messageOf, Refusal, UserError } from "../../base/errors.js";
import type { Directory, DirectoryWrite } from "../directory.js";
import { checkWrite, Mirror } from "../mirror.js";
import { connectToFile } from "./file-client.js";
import { Leases } from "./leases.js";

/** The Directory of a single server. The caller holds the data folder's lock, so the mirror is always complete. */
export async function openSqliteDirectory(file: string): Promise<Directory> {
  const disk = connectToFile("directory", file);
  const stored = await disk.call("read").catch(async (cause: unknown) => {
    await disk.close();
    throw new UserError(`Cannot open the Directory in ${file}: ${messageOf(cause)}.`, { cause });
  });
  const mirror = new Mirror();
  // A failure to record an expiry is harmless: after a restart the lease runs out again.
  const leases = new Leases(() => void inTurn(() => endLeases(leases.overdue())).catch(() => {}));
  let revision = stored.revision;
  let turn: Promise<unknown> = Promise.resolve();

  for (const { id, ttlSeconds } of stored.leases.splice(0)) leases.add(id, ttlSeconds);
  for (const { key, value, revision, lease } of stored.entries.splice(0)) {
    mirror.apply([{ key, entry: { value, revision } }]);
    leases.attach(key, lease);
  }

  /** One change at a time, so that what a write expects of the mirror still holds when it commits. */
  function inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = turn.then(work);
    turn = result.catch(() => {});
    return result;
  }

  async function commit({ expect = [], put = [], delete: deleted = [] }: DirectoryWrite): Promise<boolean> {
    if (expect.some(({ key, revision }) => (mirror.get(key)?.revision ?? 0) !== revision)) return false;
    if (put.some(({ lease }) => lease !== undefined && !leases.has(lease))) return false;
    const gone = [...new Set(deleted)].filter((key) => mirror.get(key));
    if (put.length + gone.length === 0) return true;
    await disk.call("commit", { revision: ++revision, put, delete: gone }).catch(unavailable);
    for (const { key, lease } of put) leases.attach(key, lease);
    for (const key of gone) leases.attach(key);
    mirror.apply([
      ...put.map(({ key, value }) => ({ key, entry: { value, revision } })),
      ...gone.map((key) => ({ key })),
    ]);
    return true;
  }

  /**
   * The keys are removed from memory first, so that a dead instance stops getting calls even while the disk is full.
   */
  async function endLeases(ids: string[]): Promise<void> {
    if (ids.length === 0) return;
    mirror.apply(ids.flatMap((id) => leases.end(id)).map((key) => ({ key })));
    await disk.call("endLeases", ids).catch(unavailable);
  }

  return {
    get: (key) => mirror.get(key),
    watch: (listener) => mirror.watch(listener),
    async write(write) {
      checkWrite(write);
      return inTurn(() => commit(write));
    },
    catchUp: async () => {},
    stalenessMs: () => 0,
    async grantLease(ttlSeconds) {
      const id = randomUUID();
      await disk.call("grantLease", id, ttlSeconds).catch(unavailable);
      leases.add(id, ttlSeconds);
      return id;
    },
    renewLease: async (id) => leases.renew(id),
    revokeLease: (id) => inTurn(() => endLeases([id])),
    eraseHistory: () => inTurn(() => disk.call("eraseHistory").catch(unavailable)),
    async close() {
      leases.stop();
      await inTurn(() => disk.close());
    },
  };
}

function unavailable(cause: unknown): never {
  throw new Refusal(
    "store_unavailable",
    `The Directory cannot be written: ${messageOf(cause)}. Check the disk of the data folder, then try again.`,
    { retryAfterMs: 1000 },
    { cause },
  );
}
