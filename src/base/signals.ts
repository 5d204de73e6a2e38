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
      this.#tell(key, key);
      this.#tell(key.slice(0, key.indexOf("/") + 1), key);
    }
  }

  #tell(listenedFor: string, key: string): void {
    const listeners = this.#listeners.get(listenedFor);
    if (listeners) for (const listener of listeners) listener(key);
  }
}

/** Lets one loop sleep until there is work. A trigger that comes while the loop is awake is not lost. */
export class Wakeup {
  #triggered = false;
  #resume: (() => void) | undefined;

  readonly trigger = (): void => {
    this.#triggered = true;
    this.#resume?.();
  };

  /** True if it was triggered; false if the time ran out or the signal aborted first. */
  async wait(timeoutMs: number, signal?: AbortSignal): Promise<boolean> {
    if (!this.#triggered && !signal?.aborted) {
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          signal?.removeEventListener("abort", wake);
          this.#resume = undefined;
          resolve();
        };
        const timer = setTimeout(wake, timeoutMs);
        signal?.addEventListener("abort", wake);
        this.#resume = wake;
      });
    }
    const triggered = this.#triggered;
    this.#triggered = false;
    return triggered;
  }
}
