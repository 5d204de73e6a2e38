const MAX_WAIT_MS = 500;

interface Turnstile {
  inside: number;
  waiting: Set<(admitted: boolean) => void>;
}

/**
 * Holds an Invoke back for a moment while this replica's other Invokes fill its offer's slots. It only saves work:
 * the Ledger enforces the limit, but a call that finds a free slot costs two commits and one that queues costs three.
 */
export class Gate {
  readonly #offers = new Map<string, Turnstile>();

  isOpen(offer: string, slots: number): boolean {
    return (this.#offers.get(offer)?.inside ?? 0) < slots;
  }

  /** Gives the function that leaves the gate, which is harmless twice. */
  async enter(offer: string, slots: number, waitMs: number): Promise<() => void> {
    const turnstile = this.#offers.get(offer) ?? { inside: 0, waiting: new Set() };
    this.#offers.set(offer, turnstile);
    let inside = turnstile.inside < slots;
    if (inside) turnstile.inside++;
    else {
      inside = await new Promise<boolean>((resolve) => {
        const pass = (admitted: boolean): void => {
          turnstile.waiting.delete(pass);
          clearTimeout(timer);
          resolve(admitted);
        };
        const timer = setTimeout(pass, Math.min(waitMs, MAX_WAIT_MS), false);
        turnstile.waiting.add(pass);
      });
    }
    return () => {
      if (!inside) return;
      inside = false;
      const [next] = turnstile.waiting;
      if (next) next(true);
      else if (--turnstile.inside === 0) this.#offers.delete(offer);
    };
  }
}
