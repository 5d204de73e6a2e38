import { EtcdPermissionDeniedError } from "etcd3";
import { messageOf } from "../../base/errors.js";
import type { Logger } from "../../telemetry/log.js";
import type { Connection } from "./connection.js";
import type { Keys } from "./keys.js";

const EVERY_KEY = { key: Buffer.of(0), range_end: Buffer.of(0) };
/** etcd gives this error if another replica compacted first, or if nothing was written since the last compaction. */
const ALREADY_COMPACTED = /required revision has been compacted/;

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
  const warned = new Set<string>();

  function warnOnce(why: string, details: object = {}): void {
    if (warned.has(why)) return;
    warned.add(why);
    log.warn(
      details,
      `${why} Start etcd with --auto-compaction-retention=1h, and set etcd.keep_history_seconds to 0 to silence this.`,
    );
  }

  async function compact(): Promise<void> {
    const connection = await connect();
    const revision = earlier;
    earlier = await revisionIfAlone(connection, keys);
    if (earlier === undefined) return warnOnce("etcd may hold keys of others, so Reach does not compact it.");
    if (revision) await connection.call((etcd, options) => etcd.kv.compact({ revision }, options));
  }

  function report(err: unknown): void {
    if (ALREADY_COMPACTED.test(messageOf(err))) return;
    if (err instanceof EtcdPermissionDeniedError) warnOnce("etcd lets only the role root compact it.", { err });
    else log.warn({ err }, "etcd was not compacted, and its history grows until it is");
  }

  const timer = setInterval(() => compact().catch(report), keepMs);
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
