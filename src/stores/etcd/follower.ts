import { randomInt } from "node:crypto";
import { messageOf } from "../../base/errors.js";
import { pause } from "../../base/time.js";
import type { Logger } from "../../telemetry/log.js";
import { Conditions } from "./conditions.js";
import { Connection, isMisconfigured, type Login } from "./connection.js";
import { type Copy, type Fingerprint, readFingerprint } from "./copy.js";
import type { Keys } from "./keys.js";
import type { EtcdSettings } from "./settings.js";

// A change must be visible within a second. That allows one interval to notice a fault, one timeout to be sure of it,
// and the remaining time to switch to another member.
const CHECK_INTERVAL_MS = 200;
const PATIENCE_MS = 300;
const MAX_PATIENCE_MS = 5000;
const RECONNECT_PAUSE_MS = 25;
const CONNECTION_WAIT_MS = 2000;
const CATCH_UP_WAIT_MS = 10_000;

/**
 * Keeps the copy complete. A watch delivers the changes, but it may fail silently, so linearizable reads check the copy
 * several times a second. If a check fails, the follower opens a new connection to the next member.
 */
export class Follower {
  /** When the last check that found the copy complete was sent, on the monotonic clock. */
  completeAt = Number.NEGATIVE_INFINITY;
  readonly #conditions = new Conditions();
  readonly #login: Login = {};
  readonly #running: Promise<void>;
  #connection: Connection | undefined;
  #wantedAt = Number.NEGATIVE_INFINITY;
  #failure: unknown;
  #failures = 0;
  #timeouts = 0;
  #closed = false;

  constructor(
    private readonly copy: Copy,
    private readonly keys: Keys,
    private readonly settings: EtcdSettings,
    private readonly log: Logger,
  ) {
    this.#running = this.#run();
  }

  /** Resolves once the copy has been complete for the first time. */
  async started(): Promise<void> {
    const over = () => this.completeAt > 0 || isMisconfigured(this.#failure);
    await this.#conditions.until(over, this.settings.start_timeout_seconds * 1000);
    if (this.completeAt < 0) throw this.#trouble();
  }

  /** A connection to a member that answered the last check. */
  async connection(): Promise<Connection> {
    await this.#untilBack(() => this.#connection !== undefined);
    if (this.#closed || !this.#connection) throw this.#trouble();
    return this.#connection;
  }

  async catchUp(): Promise<void> {
    const now = performance.now();
    this.#wantedAt = now;
    this.#conditions.changed();
    await this.#untilBack(() => this.completeAt > now);
    if (this.completeAt <= now) throw this.#trouble();
  }

  /** During an outage this gives up soon; a slow etcd or a mere change of member gets more time. */
  async #untilBack(condition: () => boolean): Promise<void> {
    const done = () => this.#closed || condition();
    await this.#conditions.until(done, CONNECTION_WAIT_MS);
    await this.#conditions.until(() => done() || this.#isDown(), CATCH_UP_WAIT_MS);
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#conditions.changed();
    await this.#running;
  }

  async #run(): Promise<void> {
    const { urls } = this.settings;
    for (let turn = randomInt(urls.length); !this.#closed; turn++) {
      const url = urls[turn % urls.length] as string;
      try {
        await this.#follow(url);
      } catch (err) {
        if (this.#closed) return;
        this.#failure = err;
        const level = ++this.#failures === 2 * urls.length + 1 ? "warn" : "debug";
        this.log[level]({ err, member: url }, "etcd cannot be followed; trying again");
        this.#conditions.changed();
        await this.#conditions.until(() => this.#closed, this.#isDown() ? CHECK_INTERVAL_MS : RECONNECT_PAUSE_MS);
      }
    }
  }

  /** Follows one member until anything fails. */
  async #follow(url: string): Promise<void> {
    const connection = new Connection(url, this.settings, this.#login);
    let watch: Watch | undefined;
    try {
      await this.#align(connection);
      watch = await this.#watch(connection);
      for (let previous: Fingerprint | undefined; !this.#closed; ) {
        const sentAt = performance.now();
        previous = await this.#check(connection, watch, previous);
        if (this.#isDown()) this.log.info({ member: url }, "etcd is followed again");
        this.completeAt = sentAt;
        this.#connection = connection;
        this.#failure = undefined;
        this.#failures = 0;
        if (performance.now() - sentAt < PATIENCE_MS / 2) this.#timeouts = 0;
        this.#conditions.changed();
        const due = () => this.#closed || this.#wantedAt >= sentAt || watch?.failure !== undefined;
        await this.#conditions.until(due, CHECK_INTERVAL_MS);
      }
    } finally {
      this.#connection = undefined;
      watch?.stop();
      connection.retire();
    }
  }

  /** Lists again, unless etcd still has the copy's revision and, at that revision, the copy's content. */
  async #align(connection: Connection): Promise<void> {
    if (this.copy.revision > 0) {
      const past = readFingerprint(connection, this.keys, { at: this.copy.revision }).catch((error: unknown) => {
        if (!/has been compacted|future revision/.test(messageOf(error))) throw error;
      });
      const fingerprint = await this.#promptly(past);
      if (fingerprint && this.copy.matches(fingerprint)) return;
      this.log.info({ revision: this.copy.revision }, "etcd was compacted or restored; listing the Directory again");
    }
    await this.copy.list(connection, await this.#promptly(readFingerprint(connection, this.keys)));
  }

  async #watch(connection: Connection): Promise<Watch> {
    const stream = await connection.watch();
    const fail = (error: Error) => {
      watch.failure ??= error;
      this.#conditions.changed();
    };
    const watch: Watch = {
      stop() {
        watch.failure ??= new Error("the watch was stopped");
        stream.cancel();
      },
    };
    stream.on("error", fail);
    stream.on("end", () => fail(new Error("etcd ended the watch")));
    stream.on("data", ({ canceled, cancel_reason, events }) => {
      if (watch.failure) return;
      if (canceled) return fail(new Error(`etcd cancelled the watch: ${cancel_reason || "compacted"}`));
      this.copy.applyEvents(events);
      this.#conditions.changed();
    });
    stream.write({ create_request: { ...this.keys.all, start_revision: this.copy.revision + 1 } });
    return watch;
  }

  async #check(connection: Connection, watch: Watch, previous?: Fingerprint): Promise<Fingerprint> {
    if (watch.failure) throw watch.failure;
    const before = this.copy.revision;
    const present = await this.#promptly(readFingerprint(connection, this.keys, { previous }));
    if (present.revision < before) throw new Error("etcd went back to an earlier revision");
    const complete = () => this.copy.revision > present.revision || this.copy.matches(present);
    await this.#patiently(() => complete() || watch.failure !== undefined, "the watch fell behind");
    if (!complete()) throw watch.failure;
    return present;
  }

  async #promptly<T>(answer: Promise<T>): Promise<T> {
    let settled = false;
    void Promise.allSettled([answer]).then(() => {
      settled = true;
      this.#conditions.changed();
    });
    await this.#patiently(() => settled, "no answer in time");
    return answer;
  }

  /**
   * The timeout doubles each time that every member has exceeded it, so an etcd that is only slow is still followed.
   */
  async #patiently(condition: () => boolean, complaint: string): Promise<void> {
    const rounds = Math.floor(this.#timeouts / this.settings.urls.length);
    await this.#conditions.until(
      () => this.#closed || condition(),
      Math.min(PATIENCE_MS * 2 ** rounds, MAX_PATIENCE_MS),
    );
    // After a stall of this process the timer fires before the answer that is waiting has been read.
    if (!condition()) await pause(10);
    if (condition()) return;
    this.#timeouts++;
    throw new Error(complaint);
  }

  #isDown(): boolean {
    return this.#failures > 2 * this.settings.urls.length;
  }

  #trouble(): unknown {
    return this.#closed ? new Error("the Directory is closed") : (this.#failure ?? new Error("no answer in time"));
  }
}

interface Watch {
  failure?: Error;
  stop(): void;
}
