/** Background work that follows a list in Link's file: an item that stays the same across a reload is left running. */
export class RunningSet<Item> {
  readonly #running = new Map<string, AbortController>();

  /** `start` ends its work when the signal aborts. */
  constructor(private readonly start: (item: Item, signal: AbortSignal) => void) {}

  replace(items: Item[]): void {
    const wanted = new Map(items.map((item) => [JSON.stringify(item), item]));
    for (const [key, stop] of this.#running) {
      if (wanted.has(key)) continue;
      this.#running.delete(key);
      stop.abort();
    }
    for (const [key, item] of wanted) {
      if (this.#running.has(key)) continue;
      const stop = new AbortController();
      this.#running.set(key, stop);
      this.start(item, stop.signal);
    }
  }
}
