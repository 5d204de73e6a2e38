import { LRUCache } from "lru-cache";
import { messageOf, Refusal } from "../../base/errors.js";
import { Signals } from "../../base/signals.js";
import type { Logger } from "../../telemetry/log.js";
import type { LedgerClock } from "./clock.js";
import { type Driver, DriverError, type Write, type Written } from "./driver.js";
import { GroupCommitter } from "./group-commit.js";
import { type Dialect, type Sql, sql } from "./sql.js";

/** How many groups of each kind a replica may have on their way to PostgreSQL. */
export const IN_FLIGHT = { calls: 4, records: 3 } as const;
/**
 * More groups of calls pay only while they travel. At a near database they would wait for each other's locks, and two
 * large groups cost it less than four small ones.
 */
const NEAR = { roundTripMs: 3, calls: 2 } as const;
/** How long an operation is worked out again while others keep changing what it read. */
const RETRY_MS = 10_000;
const MIN_TRIES = 3;

/** One try of an operation. */
export interface Transaction {
  readonly now: number;
  /** If the write's condition is false, the operation starts over. */
  commit(write: Write, options?: WriteOptions): Promise<Written>;
}

export interface WriteOptions {
  /** It changes an open call, and goes before new work. */
  urgent?: boolean;
}

/** Thrown inside `transact`, it starts the operation over. */
export const START_OVER = new Error("What the operation read has changed");

type Rows<Types extends unknown[]> = { [At in keyof Types]: Types[At][] };

/**
 * What the Ledger's operations are written against. An operation reads without locks, decides, and then commits one
 * Write, which tests again whatever the decision rested on.
 */
export class Database {
  readonly dialect: Dialect;
  readonly signals = new Signals();
  readonly #calls: GroupCommitter;
  readonly #records: GroupCommitter;
  readonly #logged = new LRUCache<string, true>({ max: 20, ttl: 10_000 });
  #isClosed = false;

  constructor(
    private readonly driver: Driver,
    readonly clock: LedgerClock,
    private readonly log?: Logger,
  ) {
    this.dialect = driver.dialect;
    const shared = driver.dialect === "postgres";
    const callGroups = (): number => (clock.fastestReadMs < NEAR.roundTripMs ? NEAR.calls : IN_FLIGHT.calls);
    this.#calls = new GroupCommitter(driver, clock, shared ? callGroups : () => 1);
    // In groups of their own, large snapshots and deletions do not lengthen the time for which calls hold their locks.
    this.#records = shared ? new GroupCommitter(driver, clock, () => IN_FLIGHT.records) : this.#calls;
    driver.listen((keys) => this.signals.emitAll(keys));
  }

  now(): number {
    return this.clock.now();
  }

  status(): { isWritable: boolean; isSafeFromFailover: boolean } {
    return { isWritable: this.#calls.isWritable, isSafeFromFailover: this.driver.isSafeFromFailover() };
  }

  /** A read whose cost is bounded, and on which live calls may depend. */
  async lookUp<Row>(statement: Sql): Promise<Row[]> {
    return (await this.lookUpAll<[Row]>(statement))[0];
  }

  /** Several lookups in one round trip. Each sees all that those before it saw. */
  lookUpAll<Types extends unknown[]>(...statements: Sql[]): Promise<Rows<Types>> {
    return this.driver.read(statements, "lookup").catch(this.#fail) as Promise<Rows<Types>>;
  }

  /** A read that may take a while. */
  async search<Row>(statement: Sql): Promise<Row[]> {
    return (await this.driver.read([statement], "search").catch(this.#fail))[0] as Row[];
  }

  settledSeq(): Promise<number> {
    return this.driver.settledSeq().catch(this.#fail);
  }

  unseenMs(periodMs?: number): Promise<number> {
    return this.clock.unseenMs(periodMs).catch(this.#failBeforeWrite);
  }

  /** An operation that needs no read. */
  write(build: (now: number) => Write, options?: WriteOptions): Promise<Written> {
    return this.transact((tx) => tx.commit(build(tx.now), options));
  }

  /** One transaction that may take any time, for when no server runs. */
  writeWithoutLimit(statements: Sql[]): Promise<void> {
    return this.driver.migrate(sql`true`, statements).catch(this.#fail);
  }

  async wipeFreeSpace(page = 1): Promise<number | undefined> {
    return this.driver.wipeFreeSpace?.(page).catch((cause: DriverError) => {
      if (cause.kind !== "refused") this.#fail(cause);
      throw new Refusal("store_unavailable", `The records are erased, but ${cause.message}.`, {}, { cause });
    });
  }

  async transact<Output>(operation: (tx: Transaction) => Promise<Output>): Promise<Output> {
    const { clock } = this;
    for (let tries = 1, giveUpAt = 0; ; tries++) {
      const refreshing = clock.refresh();
      if (refreshing) await refreshing.catch(this.#failBeforeWrite);
      const { now, stepped } = clock.time();
      try {
        return await operation({ now, commit: (write, options) => this.#enqueue(write, stepped, options?.urgent) });
      } catch (error) {
        const stale = error instanceof DriverError && error.kind === "stale";
        if (stale) await clock.sync().catch(this.#failBeforeWrite);
        else if (error !== START_OVER) throw error instanceof DriverError ? this.#translate(error) : error;
        giveUpAt ||= performance.now() + RETRY_MS;
        if (tries >= MIN_TRIES && performance.now() > giveUpAt) this.#failBeforeWrite(error as Error);
      }
    }
  }

  #enqueue(write: Write, stepped: number, urgent = false): Promise<Written> {
    return new Promise((resolve, reject) => {
      const settle = (written: Written | undefined): void => (written ? resolve(written) : reject(START_OVER));
      (urgent || write.call ? this.#calls : this.#records).add({ write, urgent, stepped, resolve: settle, reject });
    });
  }

  /** Wakes those who wait on `key`, on every replica. Call it after the commit. */
  signal(key: string): void {
    this.signals.emitAll([key]);
    this.driver.broadcast(key);
  }

  async close(): Promise<void> {
    await Promise.all([this.#calls.drained(), this.#records.drained(), this.clock.idle()]);
    this.#isClosed = true;
    await this.driver.close();
  }

  readonly #fail = (error: DriverError): never => {
    throw this.#translate(error);
  };

  readonly #failBeforeWrite = (cause: Error): never =>
    this.#fail(new DriverError("unavailable", cause.message, { cause }));

  #translate(cause: DriverError): Error {
    if (cause.kind === "fault") return new Error("A Ledger operation failed", { cause });
    if (cause.kind === "bad_text")
      return new Refusal("invalid_request", "A name or id holds a character that cannot be stored, such as NUL.");
    if (!this.#isClosed && !this.#logged.has(messageOf(cause))) {
      this.#logged.set(messageOf(cause), true);
      this.log?.warn(`the Ledger cannot be used: ${messageOf(cause)}`);
    }
    const retry = { retryAfterMs: 1000 };
    if (cause.kind !== "in_doubt") {
      const message = "The Ledger cannot be reached or has no space. Try again.";
      return new Refusal("store_unavailable", message, retry, { cause });
    }
    const message = "The Ledger did not confirm the commit. Send the request again with the same request_id.";
    return new Refusal("acceptance_unknown", message, retry, { cause });
  }
}
