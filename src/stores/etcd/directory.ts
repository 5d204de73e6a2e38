import { randomUUID } from "node:crypto";
import type { CallOptions } from "@grpc/grpc-js";
import { type Etcd3, EtcdLeaseInvalidError, type ITxnRequest } from "etcd3";
import { messageOf, Refusal, UserError } from "../../base/errors.js";
import type { Logger } from "../../telemetry/log.js";
import type { Directory, DirectoryWrite } from "../directory.js";
import { checkWrite } from "../mirror.js";
import { keepCompacting } from "./compaction.js";
import { Copy } from "./copy.js";
import { Follower } from "./follower.js";
import { Keys } from "./keys.js";
import type { EtcdSettings } from "./settings.js";

// Anything else would be read as lease 0, which means none.
const LEASE_ID = /^[1-9]\d{0,18}$/;

/** The Directory of a cluster. Rejects with a UserError if etcd turns Reach down or stays away for too long. */
export async function openEtcdDirectory(settings: EtcdSettings, log: Logger): Promise<Directory> {
  const keys = new Keys(settings.prefix);
  const copy = new Copy(keys, log);
  const follower = new Follower(copy, keys, settings, log);
  try {
    await follower.started();
  } catch (cause) {
    await follower.close();
    const why = messageOf(cause).replace(/^\d+ [A-Z_]+: |\.? Resolution note:.*/gs, "");
    throw new UserError(`Cannot use etcd at ${settings.urls.join(", ")}: ${why.replace(/\s+/g, " ")}.`, { cause });
  }
  const keepMs = settings.keep_history_seconds * 1000;
  const stopCompacting = keepMs > 0 ? keepCompacting(() => follower.connection(), keys, keepMs, log) : undefined;

  const catchUp = () => follower.catchUp().catch(unavailable);

  /** Undefined when etcd does not know the lease. */
  async function call<T>(send: (etcd: Etcd3, options: CallOptions) => Promise<T>): Promise<T | undefined> {
    try {
      return await (await follower.connection()).call(send);
    } catch (error) {
      return error instanceof EtcdLeaseInvalidError ? undefined : unavailable(error);
    }
  }

  return {
    get: (key) => copy.mirror.get(key),
    watch: (listener) => copy.mirror.watch(listener),
    async write(write) {
      checkWrite(write);
      if (write.put?.some(({ lease }) => lease !== undefined && !LEASE_ID.test(lease))) return false;
      const reply = await call((etcd, options) => etcd.kv.txn(transactionOf(write, keys), options));
      await catchUp();
      return reply?.succeeded ?? false;
    },
    catchUp,
    stalenessMs: () => performance.now() - follower.completeAt,
    async grantLease(ttlSeconds) {
      const lease = await call((etcd, options) => etcd.leaseClient.leaseGrant({ TTL: Math.ceil(ttlSeconds) }, options));
      return lease?.ID ?? unavailable(new Error("etcd granted no lease"));
    },
    renewLease: async (lease) =>
      LEASE_ID.test(lease) && (await call((etcd, options) => keepAlive(etcd, lease, options))) === true,
    async revokeLease(lease) {
      if (!LEASE_ID.test(lease)) return;
      await call((etcd, options) => etcd.leaseClient.leaseRevoke({ ID: lease }, options));
      await catchUp();
    },
    async close() {
      stopCompacting?.();
      await follower.close();
    },
  };
}

function transactionOf({ expect = [], put = [], delete: deleted = [] }: DirectoryWrite, keys: Keys): ITxnRequest {
  const changes = [
    ...put.map(({ key, value, lease }) => ({
      request_put: { key: keys.encode(key), value: Buffer.from(value), lease },
    })),
    ...deleted.map((key) => ({ request_delete_range: { key: keys.encode(key) } })),
  ];
  const head = { request_put: { key: keys.head, value: Buffer.from(randomUUID()) } };
  return {
    compare: expect.map(({ key, revision }) => ({
      key: keys.encode(key),
      target: "Mod",
      result: "Equal",
      mod_revision: revision,
    })),
    success: changes.length > 0 ? [...changes, head] : [],
  };
}

/** One heartbeat on a stream of its own: the next one for this lease may reach another replica. */
async function keepAlive(etcd: Etcd3, lease: string, options: CallOptions): Promise<boolean> {
  const stream = await etcd.leaseClient.leaseKeepAlive(options);
  return new Promise((resolve, reject) => {
    stream.on("data", ({ TTL }) => resolve(Number(TTL) > 0));
    stream.on("error", reject);
    stream.on("status", ({ details }) => reject(new Error(details || "etcd did not answer the heartbeat")));
    stream.write({ ID: lease });
    stream.end();
  });
}

function unavailable(cause: unknown): never {
  const message = messageOf(cause).includes("database space exceeded")
    ? "etcd's quota is full, so the Directory takes no writes. An operator must compact and defragment it."
    : "The Directory (etcd) cannot be reached. Try again shortly.";
  throw new Refusal("store_unavailable", message, { retryAfterMs: 1000 }, { cause });
}
