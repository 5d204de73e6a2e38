import { EtcdPermissionDeniedError } from "etcd3";
import type { Logger } from "../../telemetry/log.js";
import type { Connection } from "./connection.js";
import type { Keys } from "./keys.js";

const EVERY_KEY = { key: Buffer.of(0), range_end: Buffer.of(0) };

/**
 * By default etcd keeps every revision until its quota is full, and then takes no more writes. But compaction drops
 * the history of all keys, so Reach does it only to an etcd that it has to itself. Returns the way to stop.
 */
export function keepCompacting(
  connect: () => Promise<Connection>,
  keys: Keys,
  keepMs: number,
  log: Logger,
): () => void {
  let earlier: string | undefined;
  let warned = false;

  async function compact(): Promise<void> {
    const connection = await connect();
    const revision = earlier;
    earlier = await revisionIfAlone(connection, keys);
    if (earlier === undefined && !warned) {
      warned = true;
      log.warn(
        "etcd may hold keys of others, so Reach does not compact it. Start etcd with " +
          "--auto-compaction-retention=1h, and set etcd.keep_history_seconds to 0 to silence this.",
      );
    }
    if (earlier && revision) await connection.call((etcd, options) => etcd.kv.compact({ revision }, options));
  }

  // The usual failure is that another replica has compacted further already.
  const timer = setInterval(() => compact().catch((err) => log.debug({ err }, "etcd was not compacted")), keepMs);
  return () => clearInterval(timer);
}

async function revisionIfAlone(connection: Connection, keys: Keys): Promise<string | undefined> {
  const ours = await connection.call((etcd, options) => etcd.kv.range({ ...keys.all, count_only: true }, options));
  const { revision } = ours.header;
  try {
    const all = await connection.call((etcd, options) =>
      etcd.kv.range({ ...EVERY_KEY, revision, count_only: true }, options),
    );
    return all.count === ours.count ? revision : undefined;
  } catch (error) {
    if (error instanceof EtcdPermissionDeniedError) return undefined;
    throw error;
  }
}
