interface Entry<T> {
  value: T;
  users: number;
  usedLately: boolean;
}

/** One use of a shared connection. Release it exactly once. */
export interface Held<T> {
  readonly value: T;
  release(): void;
  /** Later uses get a new connection, and this one closes when its last user releases it. */
  retire(): void;
}

const IDLE_MS = 60_000;

/** Connections by key, each closed once nobody has used it for a while. */
export class IdleCache<T> {
  private readonly current = new Map<string, Entry<T>>();
  private readonly open = new Set<Entry<T>>();
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly dispose: (value: T) => unknown,
    idleMs = IDLE_MS,
  ) {
    this.timer = setInterval(() => this.sweep(), idleMs).unref();
  }

  /** A cached value that fails `isUsable` is retired and replaced. */
  hold(key: string, create: () => T, isUsable?: (value: T) => boolean): Held<T> {
    const cached = this.current.get(key);
    if (cached && isUsable?.(cached.value) === false) this.retire(key, cached);
    const entry = this.current.get(key) ?? this.add(key, create());
    entry.users++;
    entry.usedLately = true;
    return {
      value: entry.value,
      release: () => {
        if (--entry.users === 0 && this.current.get(key) !== entry) void this.end(entry);
      },
      retire: () => this.retire(key, entry),
    };
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    this.current.clear();
    await Promise.all([...this.open].map((entry) => this.end(entry)));
  }

  private add(key: string, value: T): Entry<T> {
    const entry = { value, users: 0, usedLately: true };
    this.current.set(key, entry);
    this.open.add(entry);
    return entry;
  }

  private sweep(): void {
    for (const [key, entry] of this.current) {
      if (entry.users === 0 && !entry.usedLately) this.retire(key, entry);
      entry.usedLately = entry.users > 0;
    }
  }

  private retire(key: string, entry: Entry<T>): void {
    if (this.current.get(key) === entry) this.current.delete(key);
    if (entry.users === 0) void this.end(entry);
  }

  private async end(entry: Entry<T>): Promise<void> {
    try {
      if (this.open.delete(entry)) await this.dispose(entry.value);
    } catch {
      // The connection is no longer used, so it does not matter if it fails to close or never opened.
    }
  }
}
