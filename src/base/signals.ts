type Listener = (key: string) => void;

/** Wake-ups by key. A listener for `prefix/` hears every key that has that first segment. */
export class Signals {
  readonly #listeners = new Map<string, Set<Listener>>();

  on(key: string, listener: Listener): () => void {
    const listeners = this.#listeners.get(key) ?? new Set();
    this.#listeners.set(key, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(key);
    };
  }

  emitAll(keys: Iterable<string>): void {
    for (const key of keys) {
      for (const listener of this.#listeners.get(key) ?? []) listener(key);
      for (const listener of this.#listeners.get(key.slice(0, key.indexOf("/") + 1)) ?? []) listener(key);
    }
  }
}

/** Lets one loop sleep until there is work. A ring that comes while the loop is awake is not lost. */
export class Bell {
  #rung = false;
  #wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.#rung = true;
    this.#wake?.();
  };

  /** True if it rang; false if the time ran out or the signal aborted first. */
  async wait(timeoutMs: number, signal?: AbortSignal): Promise<boolean> {
    if (!this.#rung && !signal?.aborted) {
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          signal?.removeEventListener("abort", wake);
          this.#wake = undefined;
          resolve();
        };
        const timer = setTimeout(wake, timeoutMs);
        signal?.addEventListener("abort", wake);
        this.#wake = wake;
      });
    }
    const rung = this.#rung;
    this.#rung = false;
    return rung;
  }
}
