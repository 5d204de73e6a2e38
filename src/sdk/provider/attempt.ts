import type { Attempt } from "../../../gen/reach/v1/callback_pb.js";
import { AnswerAction } from "../../../gen/reach/v1/invoke_pb.js";
import { messageOf } from "../../base/errors.js";
import { MAX_TIMER_MS } from "../../base/time.js";
import { toolAttributes } from "../../base/trace-context.js";
import type { Connection } from "../connection.js";
import { spell } from "../decode.js";
import { ReachError } from "../errors.js";
import { asParent } from "../parent-call.js";
import { inHandlerSpan } from "../tracing.js";
import type { Answer } from "../types.js";
import { decodeValue } from "../values.js";
import { askCaller, type NewQuestion } from "./ask.js";
import type { AttemptKey, AttemptResult } from "./inbox.js";
import { report } from "./reporter.js";
import type { Slots } from "./slots.js";

const STOPS = {
  cancelled: "The caller cancelled the call",
  timeout: "The provider did not finish by the deadline",
  shutdown: "The provider shut down before it finished",
};
type Stop = keyof typeof STOPS;

export interface AttemptControl {
  /** Aborts with a ReachError whose `reason` is `cancelled`, `timeout` or `shutdown`. */
  signal: AbortSignal;
  /** Tells the caller how far the work is, and moves the deadline on. Never rejects. */
  progress(message: string, fraction?: number): Promise<void>;
  /**
   * Asks the caller and waits for the answer, and the deadline waits too. Rejects when the call is stopped.
   *
   * @example if ((await ask(`Refund ${amount}?`)).action !== "accept") return { refunded: false };
   */
  ask<Content = Record<string, unknown>>(question: NewQuestion | string): Promise<Answer<Content>>;
}

/** Does the work. A throw is `failed`; after a cancel it is `cancelled`, and after any other abort `unknown`. */
export type Execute = (attempt: Attempt, control: AttemptControl) => Promise<AttemptResult>;

/** One attempt in this process: its deadline, its signal and its outcome. */
export class RunningAttempt {
  readonly key: AttemptKey;
  readonly #work = new AbortController();
  readonly #ended = new AbortController();
  #stop: Stop | undefined;
  #deadline: NodeJS.Timeout | undefined;
  #started = false;
  #questions = 0;
  /** How many questions are open or wait for their turn. */
  #asking = 0;
  #lastAnswer: Promise<unknown> | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly attempt: Attempt,
  ) {
    this.key = { callId: attempt.callId, attempt: attempt.number };
    this.#setDeadline(attempt.remainingMs);
    if (attempt.cancelled) this.stop("cancelled");
    else if (attempt.remainingMs === 0) this.stop("timeout");
  }

  get started(): boolean {
    return this.#started;
  }

  stop(stop: Stop): void {
    this.#stop ??= stop;
    this.#work.abort(new ReachError(stop, STOPS[stop]));
  }

  /** Tells Reach at once that the outcome is unknown. The real one still follows if the work ever ends. */
  async abandon(stop: "timeout" | "shutdown"): Promise<void> {
    this.stop(stop);
    if (this.#started) await report(this.connection, this.key, stopped("unknown", stop), this.#ended.signal);
  }

  /** Ends the timers and the reports that are no longer of use. */
  dispose(): void {
    clearTimeout(this.#deadline);
    this.#ended.abort();
  }

  async run(execute: Execute, slots: Slots): Promise<AttemptResult> {
    const { attempt, connection } = this;
    const { signal } = this.#work;
    const holding = await slots.take(signal);
    try {
      if (this.#stop === "cancelled") return stopped("cancelled", this.#stop);
      if (this.#stop) return { ...stopped("not_started", this.#stop), retryable: true };
      this.#started = true;
      const control: AttemptControl = {
        signal,
        progress: (message, fraction) => this.#progress(message, fraction),
        ask: (question) => this.#ask(question),
      };
      const attributes = {
        request_id: attempt.requestId,
        "reach.call_id": attempt.callId,
        ...toolAttributes(attempt.capability, attempt.callId),
      };
      const result = await inHandlerSpan(`reach.handle ${attempt.capability}`, attributes, attempt, () =>
        asParent(connection, attempt.callId, () => execute(attempt, control)),
      );
      return withinLimit(result, attempt.maxResultBytes);
    } catch (error) {
      if (this.#stop) return stopped(this.#stop === "cancelled" ? "cancelled" : "unknown", this.#stop);
      if (!(error instanceof HandlerError)) {
        connection.logger.warn(`${attempt.capability} failed on call ${attempt.callId}: ${messageOf(error)}`);
        return { outcome: "failed", error: { reason: "handler_error", message: messageOf(error) } };
      }
      return { outcome: "failed", error: { reason: error.reason, message: error.message }, retryable: error.retryable };
    } finally {
      if (holding) slots.release();
      this.dispose();
    }
  }

  #setDeadline(inMs: number): void {
    clearTimeout(this.#deadline);
    if (this.#ended.signal.aborted || this.#asking > 0) return;
    this.#deadline = setTimeout(() => this.abandon("timeout"), Math.min(inMs, MAX_TIMER_MS));
  }

  /** A call has one question at a time, so those that are asked together take turns. */
  #ask<Content>(question: NewQuestion | string): Promise<Answer<Content>> {
    const { signal } = this.#work;
    this.#asking++;
    clearTimeout(this.#deadline);
    const answer = Promise.resolve(this.#lastAnswer).then(async () => {
      const key = { ...this.key, number: ++this.#questions };
      const { running, cancelRequested, action, contentJson } = await askCaller(
        this.connection,
        key,
        question,
        signal,
      ).catch((error) => Promise.reject(signal.aborted ? signal.reason : error));
      if (cancelRequested || !running) this.stop(cancelRequested ? "cancelled" : "timeout");
      signal.throwIfAborted();
      return {
        action: spell<Answer["action"]>(AnswerAction, action),
        content: decodeValue(contentJson) as Content,
        contentJson,
      };
    });
    this.#lastAnswer = answer
      .catch(() => {})
      .then(() => {
        this.#asking--;
        this.#setDeadline(this.attempt.timeoutMs);
      });
    return answer;
  }

  async #progress(text: string, part: number | undefined): Promise<void> {
    const fraction = part === undefined || Number.isNaN(part) ? undefined : Math.min(1, Math.max(0, part));
    const request = { ...this.key, progress: { message: String(text).slice(0, 2048), fraction } };
    try {
      const { running, cancelRequested } = await this.connection.send((rpc, call) =>
        rpc.callback.progress(request, call),
      );
      if (cancelRequested) this.stop("cancelled");
      if (running) this.#setDeadline(this.attempt.timeoutMs);
      else if (!this.#ended.signal.aborted) this.stop("timeout");
    } catch (error) {
      if (this.#ended.signal.aborted) return;
      this.connection.logger.warn(`The progress of call ${this.key.callId} was not stored: ${messageOf(error)}`);
    }
  }
}

/** Throw it from a handler to fail the call with a reason that the caller's program can read. */
export class HandlerError extends Error {
  override name = "HandlerError";
  readonly reason: string;
  /** Whether Reach should try again, which it does only for an idempotent offer. */
  readonly retryable: boolean;

  constructor(message: string, options: ErrorOptions & { reason?: string; retryable?: boolean } = {}) {
    super(message, options);
    this.reason = options.reason ?? "handler_error";
    this.retryable = options.retryable ?? false;
  }
}

function stopped(outcome: AttemptResult["outcome"], stop: Stop): AttemptResult {
  return { outcome, error: { reason: stop, message: STOPS[stop] } };
}

export function withinLimit(result: AttemptResult, maxBytes: number): AttemptResult {
  const bytes = Buffer.byteLength(result.contentJson ?? "");
  if (maxBytes === 0 || bytes <= maxBytes) return result;
  const message = `The result of ${bytes} bytes is past the limit of ${maxBytes}`;
  return { outcome: "failed", error: { reason: "too_large", message }, cost: result.cost };
}
