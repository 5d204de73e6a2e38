import type { IKeyValue, IRangeRequest, IWatchResponse } from "etcd3";
import type { Logger } from "../../telemetry/log.js";
import type { DirectoryChange, DirectoryEntry } from "../directory.js";
import { Mirror } from "../mirror.js";
import type { Connection } from "./connection.js";
import type { Keys } from "./keys.js";

const PAGE_SIZE = 500;

/**
 * Identifies one state of the Directory. Each write changes the head key, and between two writes the only change is
 * that entries expire with their leases. Unlike etcd's revision, it is not changed by other users of the same etcd, and
 * it does not repeat after a snapshot is restored.
 */
export interface Fingerprint {
  revision: number;
  head: string | undefined;
  entries: number;
}

/** The mirror, as a copy of etcd at one revision. */
export class Copy {
  readonly mirror = new Mirror();
  /** Every change up to this one is applied; 0 before the first listing. */
  revision = 0;
  #head: string | undefined;

  constructor(
    private readonly keys: Keys,
    private readonly log: Logger,
  ) {}

  matches({ head, entries }: Fingerprint): boolean {
    return head === this.#head && entries === this.mirror.size;
  }

  /** Replaces everything with a listing at one revision. */
  async list(connection: Connection, { revision, head }: Fingerprint): Promise<void> {
    const entries = new Map<string, DirectoryEntry>();
    for (let key: Buffer | undefined = this.keys.entries.key; key; ) {
      const request: IRangeRequest = { ...this.keys.entries, key, revision, limit: PAGE_SIZE, serializable: true };
      const { kvs, more } = await connection.call((etcd, options) => etcd.kv.range(request, options));
      for (const kv of kvs) entries.set(this.keys.decode(kv.key) as string, entryOf(kv));
      const last = kvs.at(-1);
      key = more && last ? Buffer.concat([last.key, Buffer.of(0)]) : undefined;
    }
    this.revision = revision;
    this.#head = head;
    this.#apply(this.mirror.differenceTo(entries));
  }

  applyEvents(events: IWatchResponse["events"]): void {
    const changes = new Map<string, DirectoryChange>();
    for (const { type, kv } of events) {
      this.revision = Number(kv.mod_revision);
      const key = this.keys.decode(kv.key);
      if (key !== undefined) changes.set(key, type === "Put" ? { key, entry: entryOf(kv) } : { key });
      else if (kv.key.equals(this.keys.head)) this.#head = type === "Put" ? kv.value.toString() : undefined;
    }
    this.#apply([...changes.values()]);
  }

  #apply(changes: DirectoryChange[]): void {
    try {
      this.mirror.apply(changes);
    } catch (err) {
      this.log.error({ err }, "a listener of the Directory failed");
    }
  }
}

/** Reads the present fingerprint, linearizably, or the one `at` a past revision. An idle etcd is asked for one key. */
export async function readFingerprint(
  connection: Connection,
  keys: Keys,
  { at, previous }: { at?: number; previous?: Fingerprint } = {},
): Promise<Fingerprint> {
  // Not one transaction, because an etcd over its quota refuses even those that only read.
  const { header, kvs } = await connection.call((etcd, options) =>
    etcd.kv.range({ key: keys.head, revision: at }, options),
  );
  const revision = at ?? Number(header.revision);
  const head = kvs[0]?.value.toString();
  if (previous?.revision === revision && previous.head === head) return previous;
  const { count } = await connection.call((etcd, options) =>
    etcd.kv.range({ ...keys.entries, revision, count_only: true, serializable: true }, options),
  );
  return { revision, head, entries: Number(count) };
}

function entryOf(kv: IKeyValue): DirectoryEntry {
  return { value: kv.value.toString(), revision: Number(kv.mod_revision) };
}
