import type { LedgerClock } from "./clock.js";
import { type Driver, DriverError, type Write, type Written } from "./driver.js";
import { WriteQueue } from "./write-queue.js";

export interface PendingWrite {
  write: Write;
  urgent: boolean;
  /** The clock's `stepped` when the write was worked out. */
  stepped: number;
  /** `undefined`: it was not done, and must be worked out again. */
  resolve(written: Written | undefined): void;
  reject(error: unknown): void;
}

/** Commits together the writes that arrive in one turn of the event loop, or while no more groups may be in flight. */
export class GroupCommitter {
  /** False from a group that met an outage until one is stored. */
  isWritable = true;
  readonly #queue = new WriteQueue<PendingWrite>();
  readonly #inFlight = new Set<Promise<void>>();
  #scheduled = false;

  constructor(
    private readonly driver: Driver,
    private readonly clock: LedgerClock,
    private readonly maxInFlight: () => number,
  ) {}

  add(pending: PendingWrite): void {
    this.#queue.add(pending);
    this.#schedule();
  }

  async drained(): Promise<void> {
    while (!this.#queue.isEmpty || this.#inFlight.size > 0) {
      await Promise.all([...this.#inFlight, new Promise(setImmediate)]);
    }
  }

  #schedule(): void {
    if (this.#scheduled || this.#queue.isEmpty || this.#inFlight.size >= this.maxInFlight()) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      if (this.#queue.isEmpty) return;
      const committing: Promise<void> = this.#commit(this.#queue.nextGroup()).then(() => {
        this.#inFlight.delete(committing);
        this.#schedule();
      });
      this.#inFlight.add(committing);
      this.#schedule();
    });
  }

  async #commit(taken: PendingWrite[]): Promise<void> {
    const time = this.clock.time();
    const group: PendingWrite[] = [];
    for (const pending of taken) {
      if (pending.stepped === time.stepped) group.push(pending);
      else pending.resolve(undefined);
    }
    try {
      const written = await this.driver.commit(
        group.map(({ write }) => write),
        time,
      );
      this.isWritable = true;
      for (const [index, pending] of group.entries()) pending.resolve(written[index]);
    } catch (error) {
      const kind = error instanceof DriverError ? error.kind : "fault";
      if (group.length > 1 && (kind === "fault" || kind === "bad_text")) {
        // One bad write must not fail its neighbours.
        for (const pending of group) await this.#commit([pending]);
        return;
      }
      for (const pending of group) pending.reject(error);
      if (kind !== "unavailable" && kind !== "in_doubt") return;
      this.isWritable = false;
      // Those waiting would only meet the same outage, one timeout after another.
      const outage = new DriverError("unavailable", (error as Error).message, { cause: error });
      for (const pending of this.#queue.takeOthers()) pending.reject(outage);
    }
  }
}
