const TICK_MS = 250;

interface Lease {
  ttlMs: number;
  leftMs: number;
  keys: Set<string>;
}

/** Live leases and their keys. A lease runs down only while this process is able to receive heartbeats. */
export class Leases {
  readonly #leases = new Map<string, Lease>();
  readonly #leaseOfKey = new Map<string, Lease>();
  readonly #timer: NodeJS.Timeout;

  /** `onOverdue` is called on every tick until the overdue leases are ended or renewed. */
  constructor(onOverdue: () => void) {
    let last = performance.now();
    this.#timer = setInterval(() => {
      const now = performance.now();
      const spentMs = Math.min(now - last, 2 * TICK_MS);
      last = now;
      for (const lease of this.#leases.values()) {
        // A lease stays at zero for one tick, so that heartbeats which queued up during a stall are read before it
        // ends.
        lease.leftMs = lease.leftMs > 0 ? Math.max(0, lease.leftMs - spentMs) : -1;
      }
      if (this.overdue().length > 0) onOverdue();
    }, TICK_MS).unref();
  }

  add(id: string, ttlSeconds: number): void {
    this.#leases.set(id, { ttlMs: ttlSeconds * 1000, leftMs: ttlSeconds * 1000, keys: new Set() });
  }

  has(id: string): boolean {
    return this.#leases.has(id);
  }

  renew(id: string): boolean {
    const lease = this.#leases.get(id);
    if (lease) lease.leftMs = lease.ttlMs;
    return lease !== undefined;
  }

  /** Moves the key to a lease, or off its lease when there is no `id`. */
  attach(key: string, id?: string): void {
    this.#leaseOfKey.get(key)?.keys.delete(key);
    const lease = id === undefined ? undefined : this.#leases.get(id);
    lease?.keys.add(key);
    if (lease) this.#leaseOfKey.set(key, lease);
    else this.#leaseOfKey.delete(key);
  }

  overdue(): string[] {
    return [...this.#leases].filter(([, lease]) => lease.leftMs < 0).map(([id]) => id);
  }

  /** Returns the keys that go with it. */
  end(id: string): string[] {
    const keys = [...(this.#leases.get(id)?.keys ?? [])];
    for (const key of keys) this.#leaseOfKey.delete(key);
    this.#leases.delete(id);
    return keys;
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
