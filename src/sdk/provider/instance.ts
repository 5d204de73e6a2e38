import { setMaxListeners } from "node:events";
import type { Attempt, Check } from "../../../gen/reach/v1/callback_pb.js";
import { messageOf } from "../../base/errors.js";
import { MAX_TIMER_MS, pause } from "../../base/time.js";
import type { Connection } from "../connection.js";
import { classify, retryDelayMs } from "../failure.js";
import { watchful } from "../streams.js";
import { Arrivals } from "./arrivals.js";
import { type Execute, RunningAttempt } from "./attempt.js";
import { type AnswerCheck, answerCheck } from "./check.js";
import { type AttemptKey, type AttemptResult, createMemoryInbox, type Inbox, keyText } from "./inbox.js";
import { Lease } from "./lease.js";
import { report } from "./reporter.js";
import { Slots } from "./slots.js";

export interface InstanceOptions {
  /** A client's `connection`. */
  connection: Connection;
  /** The agent or tool form, as YAML or JSON. */
  declaration: string;
  /** The names of the declared capabilities that should get no calls for now. */
  unhealthy?: string[];
  /** The most attempts to work on at once; 32 by default. */
  concurrency?: number;
  /** It also gives the instance its id. In memory by default. */
  inbox?: Inbox;
  /** Runs one attempt, and gives its result. */
  execute: Execute;
  /** Answers for the capabilities that the declaration marks `check: true`. */
  check?: AnswerCheck;
}

export interface CloseOptions {
  /** How long running calls may take to finish before they are aborted as `unknown`; 30 seconds by default. */
  graceMs?: number;
}

export interface Instance {
  readonly id: string;
  /** Resolves at the first registration, after any outage. If Reach refuses it, rejects; the instance is then closed. */
  readonly ready: Promise<void>;
  /** Replaces the declaration, after any outage. If Reach refuses it, rejects and goes on serving the old one. */
  update(declaration: string, unhealthy?: string[]): Promise<void>;
  /** Takes no more calls, lets running ones finish, and sends their results. */
  close(options?: CloseOptions): Promise<void>;
}

const INTERRUPTED: AttemptResult = {
  outcome: "unknown",
  error: { reason: "interrupted", message: "The provider stopped while the call was running" },
};

const NEVER_RAN: AttemptResult = { outcome: "never_ran" };

/** Serves a declaration: registers, heartbeats, takes calls, runs each attempt once and delivers its result. */
export function startInstance(options: InstanceOptions): Instance {
  return new DialledInstance(options);
}

class DialledInstance implements Instance {
  readonly id: string;
  readonly ready: Promise<void>;
  readonly #connection: Connection;
  readonly #inbox: Inbox;
  readonly #lease: Lease;
  readonly #concurrency: number;
  readonly #slots: Slots;
  readonly #execute: Execute;
  readonly #find: AnswerCheck | undefined;
  readonly #arrivals = new Arrivals();
  readonly #checking = new Set<string>();
  readonly #running = new Map<string, RunningAttempt>();
  /** Attempts, from their arrival until Reach has their result. */
  readonly #tasks = new Set<Promise<void>>();
  readonly #stopped = new AbortController();
  #receiving: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  constructor({ connection, declaration, unhealthy = [], concurrency, inbox, execute, check }: InstanceOptions) {
    this.#connection = connection;
    this.#inbox = inbox ?? createMemoryInbox();
    this.id = this.#inbox.instanceId;
    this.#lease = new Lease(connection, this.id, { declaration, unhealthy });
    this.#concurrency = concurrency || 32;
    this.#slots = new Slots(this.#concurrency);
    this.#execute = execute;
    this.#find = check;
    setMaxListeners(0, this.#stopped.signal);
    this.ready = this.#start();
    this.ready.catch(() => this.close({ graceMs: 0 }));
  }

  update(declaration: string, unhealthy: string[] = []): Promise<void> {
    return this.ready.then(() => this.#lease.update({ declaration, unhealthy }));
  }

  close({ graceMs = 30_000 }: CloseOptions = {}): Promise<void> {
    this.#closing ??= this.#drain(graceMs);
    return this.#closing;
  }

  async #start(): Promise<void> {
    for (const { result = INTERRUPTED, ...key } of await this.#inbox.unacknowledged()) {
      this.#track(this.#deliver(key, result));
    }
    await this.#lease.start();
    await new Promise<void>((opened) => {
      this.#receiving = this.#receive(opened).finally(opened);
    });
  }

  async #receive(opened: () => void): Promise<void> {
    const { rpc, logger, url } = this.#connection;
    const { signal } = this.#stopped;
    const request = { instanceId: this.id, concurrency: this.#concurrency };
    for (let failures = 0; !this.#closing; failures++) {
      try {
        for await (const { message } of watchful((signal) => rpc.callback.receive(request, { signal }), signal)) {
          if (failures > 1) logger.info("Connected to Reach again");
          failures = 0;
          opened();
          if (message.case === "attempt") this.#accept(message.value);
          if (message.case === "cancel") this.#cancel(message.value);
          if (message.case === "check") this.#check(message.value);
        }
      } catch (thrown) {
        if (this.#closing) return;
        const { error } = classify(thrown, url);
        if (error.reason === "not_found") await this.#lease.renew();
        else if (failures === 1) logger.warn(`${error.message}; the provider will keep trying to receive calls`);
      }
      if (!this.#closing) await pause(retryDelayMs(failures), signal);
    }
  }

  #cancel(callId: string): void {
    for (const running of this.#running.values()) if (running.key.callId === callId) running.stop("cancelled");
  }

  #accept(attempt: Attempt): void {
    const name = keyText({ callId: attempt.callId, attempt: attempt.number });
    if (attempt.cancelled) this.#cancel(attempt.callId);
    if (this.#running.has(name)) return;
    const running = new RunningAttempt(this.#connection, attempt);
    this.#arrivals.add(running.key);
    if (this.#closing) running.stop("shutdown");
    this.#running.set(name, running);
    this.#track(
      this.#serve(running).finally(() => {
        running.dispose();
        this.#running.delete(name);
      }),
    );
  }

  async #serve(running: RunningAttempt): Promise<void> {
    // If the inbox cannot say whether this is new, nothing may be claimed about it: the deadline settles it.
    if (!(await this.#inbox.begin(running.key))) return;
    const result = await running.run(this.#execute, this.#slots);
    await this.#inbox.finish(running.key, result).catch((error) => this.#inboxFailed(error));
    await this.#deliver(running.key, result);
  }

  /** An attempt that is still here needs no answer: its result is on its way. */
  #check(check: Check): void {
    const name = keyText(check);
    if (this.#running.has(name) || this.#checking.has(name)) return;
    this.#checking.add(name);
    this.#answer(check)
      .catch((error) => this.#inboxFailed(error))
      .finally(() => this.#checking.delete(name));
  }

  async #answer(check: Check): Promise<void> {
    const key = { callId: check.callId, attempt: check.attempt };
    // Once the inbox has it, a copy that is still on its way is not run.
    if (this.#arrivals.neverArrived(check) && (await this.#inbox.begin(key))) {
      await this.#inbox.finish(key, NEVER_RAN);
      await this.#deliver(key, NEVER_RAN);
    } else if (check.declared && this.#find)
      await answerCheck(this.#connection, this.#find, check, this.#stopped.signal);
  }

  async #deliver(key: AttemptKey, result: AttemptResult): Promise<void> {
    if (await report(this.#connection, key, result, this.#stopped.signal)) await this.#inbox.acknowledge(key);
  }

  #track(work: Promise<void>): void {
    const task = work.catch((error) => this.#inboxFailed(error)).finally(() => this.#tasks.delete(task));
    this.#tasks.add(task);
  }

  #inboxFailed(error: unknown): void {
    this.#connection.logger.warn(`The inbox failed: ${messageOf(error)}`);
  }

  async #drain(graceMs: number): Promise<void> {
    for (const running of this.#running.values()) if (!running.started) running.stop("shutdown");
    await this.#lease.end();
    // Attempts that were already on their way are handed back, rather than left to time out as `unknown`.
    await within(1_000, this.#receiving);
    await within(graceMs, this.#idle());
    for (const running of this.#running.values()) void running.abandon("shutdown");
    await within(3_000, this.#idle());
    if (this.#tasks.size > 0)
      this.#connection.logger.warn(`The provider closed before it could send the results of ${this.#tasks.size} calls`);
    for (const running of this.#running.values()) running.dispose();
    this.#stopped.abort();
  }

  async #idle(): Promise<void> {
    while (this.#tasks.size > 0) await Promise.all(this.#tasks);
  }
}

async function within(limitMs: number, work: Promise<void> | undefined): Promise<void> {
  const timer = new AbortController();
  await Promise.race([work, pause(Math.min(limitMs, MAX_TIMER_MS), timer.signal)]);
  timer.abort();
}
