const FAILURES_TO_OPEN = 5;
const FIRST_PAUSE_MS = 2000;
const MAX_PAUSE_MS = 30_000;

interface Failures {
  count: number;
  openedAt?: number;
  pausedUntil: number;
}

/**
 * The failures of one endpoint since its last answer. A failure may be caused by a caller's params, so five of them
 * pause only that caller. All callers are paused after five failures that params cannot explain: failed connections, or
 * failures for five different callers.
 */
export class Breaker {
  readonly #all: Failures = { count: 0, pausedUntil: 0 };
  readonly #callers = new Map<string, Failures>();

  /** With no caller, the failure was to connect. */
  fail(caller: string | undefined): void {
    let own = caller === undefined ? undefined : this.#callers.get(caller);
    if (!own) {
      this.#all.count++;
      this.#pause(this.#all);
    }
    if (caller === undefined) return;
    own ??= { count: 0, pausedUntil: 0 };
    this.#callers.set(caller, own);
    own.count++;
    this.#pause(own);
  }

  /**
   * Notes a call that is being sent. If its caller has had failures, the call probes only for that caller, and does not
   * use up anyone else's probe.
   */
  probe(caller: string): void {
    this.#pause(this.#callers.get(caller) ?? this.#all);
  }

  /** With no caller, the pause that holds for all. */
  pausedMs(caller?: string): number {
    const own = caller === undefined ? undefined : this.#callers.get(caller);
    return Math.max(0, Math.ceil(Math.max(this.#all.pausedUntil, own?.pausedUntil ?? 0) - performance.now()));
  }

  pausedCallers(): string[] {
    return [...this.#callers.keys()].filter((caller) => this.pausedMs(caller) > 0);
  }

  /** Whether it is open, or waiting for a probe to succeed: for the caller or, with none, for anyone. */
  isOpen(caller?: string): boolean {
    const own = caller === undefined ? [...this.#callers.values()] : [this.#callers.get(caller)];
    return [this.#all, ...own].some((failures) => (failures?.count ?? 0) >= FAILURES_TO_OPEN);
  }

  /** Whether anyone has been paused lately, which is not so for an endpoint that nobody calls any more. */
  isInUse(): boolean {
    const lately = Math.max(0, performance.now() - MAX_PAUSE_MS);
    return [this.#all, ...this.#callers.values()].some(({ pausedUntil }) => pausedUntil > lately);
  }

  /**
   * The pause grows with the time spent failing and not with the number of failures, because a burst of parallel calls
   * causes many at once.
   */
  #pause(failures: Failures): void {
    if (Math.max(failures.count, this.#all.count) < FAILURES_TO_OPEN) return;
    const now = performance.now();
    failures.openedAt ??= now;
    failures.pausedUntil = now + Math.min(MAX_PAUSE_MS, Math.max(FIRST_PAUSE_MS, (now - failures.openedAt) / 4));
  }
}
