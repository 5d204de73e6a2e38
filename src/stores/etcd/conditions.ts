/** Lets code wait until some state, changed elsewhere, meets a condition. */
export class Conditions {
  readonly #waiting = new Set<() => void>();

  /** Call after each change of the state. */
  changed(): void {
    for (const test of [...this.#waiting]) test();
  }

  /** Resolves to false if the time runs out first. */
  until(condition: () => boolean, timeoutMs: number): Promise<boolean> {
    if (condition()) return Promise.resolve(true);
    return new Promise((resolve) => {
      const end = (met: boolean) => {
        clearTimeout(timer);
        this.#waiting.delete(test);
        resolve(met);
      };
      const test = () => condition() && end(true);
      // After a stall of this process, timers fire before the replies that arrived in time are read.
      const timer = setTimeout(() => setTimeout(end, 10, false), timeoutMs);
      this.#waiting.add(test);
    });
  }
}
