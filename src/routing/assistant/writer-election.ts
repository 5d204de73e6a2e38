import { startLoop } from "../../base/loop.js";
import type { Directory } from "../../stores/directory.js";
import type { Logger } from "../../telemetry/log.js";

const KEY = "assistant-writer";
const LEASE_SECONDS = 10;

export interface WriterElection {
  /** Whether this replica is the one that writes examples. */
  won(): boolean;
  stop(): Promise<void>;
}

/** Chooses one of the replicas that stand, by a key under a lease. It saves work; the writes are safe without it. */
export function startWriterElection(directory: Directory, stands: () => boolean, log: Logger): WriterElection {
  let lease: string | undefined;

  async function resign(): Promise<void> {
    const held = lease;
    lease = undefined;
    if (held) await directory.revokeLease(held);
  }

  const won = (): boolean => lease !== undefined && directory.get(KEY)?.value === JSON.stringify(lease);
  const loop = startLoop("choosing the replica that writes examples", 1000, log, async () => {
    if (!stands() || !won() || !(await directory.renewLease(lease as string))) await resign();
    if (!stands() || directory.get(KEY)) return undefined;
    lease = await directory.grantLease(LEASE_SECONDS);
    const put = [{ key: KEY, value: JSON.stringify(lease), lease }];
    await directory.write({ expect: [{ key: KEY, revision: 0 }], put });
    return undefined;
  });
  return {
    won,
    // If the Directory is out of reach, the lease ends by itself.
    stop: () => loop.stop().then(() => resign().catch(() => {})),
  };
}
