import type { Attempt } from "../../gen/reach/v1/callback_pb.js";
import type { Adapter, Delivery, Outcome } from "../adapters/adapter.js";
import { afterStart, cannotAsk } from "../adapters/outcomes.js";
import { onAbort } from "../adapters/signals.js";
import { messageOf } from "../base/errors.js";
import { type JsonObject, parseJson } from "../base/json.js";
import { DECIMAL } from "../base/money.js";
import { type Answer, type NewQuestion, NO_ANSWER } from "../base/question.js";
import { MAX_TIMER_MS } from "../base/time.js";
import { featureOf, WATCH_METHOD } from "../declarations/mcp-features.js";
import type { AttemptControl } from "../sdk/provider/attempt.js";
import type { AttemptResult } from "../sdk/provider/inbox.js";
import type { Callbacks, OpenAttempt, Progress } from "./callbacks.js";
import { CREDENTIAL_OWNER, type LocalOffer } from "./link-file.js";
import { ANY_HOST } from "./local-http.js";

const PROGRESS_EVERY_MS = 200;
const KEEP_ALIVE_MS = 30_000;

const NOT_SERVED: AttemptResult = {
  outcome: "not_started",
  retryable: true,
  error: { reason: "no_provider", message: "This Link does not serve the capability at the moment." },
};
const NOT_POSTED: AttemptResult = {
  outcome: "unknown",
  error: { reason: "no_result", message: "The endpoint accepted the call and has not posted its result yet." },
};

interface ExecuteParts {
  adapter: Adapter;
  callbacks: Callbacks;
  offer: LocalOffer | undefined;
  /** Aborts when Link starts to shut down. */
  closing: AbortSignal;
}

/** Delivers an attempt to its local endpoint and, after a 202, waits for what the endpoint posts. */
export async function execute(
  { adapter, callbacks, offer, closing }: ExecuteParts,
  attempt: Attempt,
  control: AttemptControl,
): Promise<AttemptResult> {
  if (!offer) return NOT_SERVED;
  const { endpoint } = offer;
  const key = { callId: attempt.callId, attempt: attempt.number };
  const delivery = toDelivery(attempt);
  // An API that was not written for Reach never calls back: its 202 is its answer.
  if (endpoint.type !== "http" || endpoint.response !== "any") {
    delivery.callback = { url: callbacks.url, token: callbacks.tokenOf(key, attempt.requestId) };
  }
  const local = new LocalAttempt(control, Math.min(attempt.timeoutMs, MAX_TIMER_MS));
  const close = callbacks.open(key, local);
  // A subscription does not finish, so a shutdown must not wait for it.
  const isWatch = delivery.params.method === WATCH_METHOD && featureOf(offer.declaration.capability);
  const unlisten = isWatch ? onAbort(closing, () => local.stop()) : undefined;
  try {
    let outcome = await adapter.deliver(endpoint, delivery, local);
    for (let number = 1; outcome.kind === "accepted" && outcome.asks; number++) {
      const { question, state } = outcome.asks;
      outcome = await local.ask(question).then(
        async (answer) =>
          afterStart(await adapter.deliver(endpoint, { ...delivery, resumed: { state, answer, number } }, local)),
        (error) => cannotAsk(messageOf(error)),
      );
    }
    if (outcome.kind !== "accepted") return local.posted ?? toResult(outcome);
    await local.awaitPost();
    return local.posted ?? NOT_POSTED;
  } catch (error) {
    return {
      outcome: "unknown",
      error: { reason: "adapter_error", message: `The adapter failed: ${messageOf(error)}` },
    };
  } finally {
    unlisten?.();
    close();
    local.dispose();
  }
}

/** Splits the SDK's one signal into the two that adapters take, and spaces out reports of progress. */
class LocalAttempt implements OpenAttempt {
  posted: AttemptResult | undefined;
  readonly #deadline = new AbortController();
  readonly #cancel = new AbortController();
  readonly deadline = this.#deadline.signal;
  readonly cancel = this.#cancel.signal;
  #latest: Progress = {};
  #afterCancel: NodeJS.Timeout | undefined;
  #reporting: NodeJS.Timeout | undefined;
  #keepingAlive: NodeJS.Timeout | undefined;

  constructor(
    private readonly control: AttemptControl,
    private readonly timeoutMs: number,
  ) {
    onAbort(control.signal, () => {
      if (control.signal.reason.reason !== "cancelled") return this.#deadline.abort();
      this.#cancel.abort();
      // The signal cannot abort again at the deadline, and some adapters go on after a cancel.
      this.#afterCancel = setTimeout(() => this.#deadline.abort(), timeoutMs).unref();
    });
  }

  get isCancelled(): boolean {
    return this.cancel.aborted;
  }

  readonly progress = (update: Progress): void => {
    this.#latest = update;
    this.#reporting ??= setTimeout(() => {
      this.#reporting = undefined;
      this.#report();
    }, PROGRESS_EVERY_MS);
  };

  stop(): void {
    this.#deadline.abort();
  }

  readonly ask = (question: NewQuestion, withdrawn?: AbortSignal): Promise<Answer> =>
    this.control.ask({ ...question, signal: withdrawn }).then(
      ({ action, contentJson }) => ({
        action,
        content: contentJson ? (parseJson(contentJson) as JsonObject) : undefined,
      }),
      // The adapter has its own signals that tell it to stop.
      (error) => (this.control.signal.aborted || withdrawn?.aborted ? NO_ANSWER : Promise.reject(error)),
    );

  settle(result: AttemptResult): void {
    this.posted = result;
    this.#deadline.abort();
  }

  /** After a 202 the call's expiry is its deadline, so Link keeps moving the attempt's own. */
  awaitPost(): Promise<void> {
    if (this.deadline.aborted) return Promise.resolve();
    this.#report();
    this.#keepingAlive = setInterval(() => this.#report(), Math.min(this.timeoutMs / 3, KEEP_ALIVE_MS));
    return new Promise((resolve) => onAbort(this.deadline, resolve));
  }

  dispose(): void {
    for (const timer of [this.#afterCancel, this.#reporting, this.#keepingAlive]) clearTimeout(timer);
  }

  #report(): void {
    void this.control.progress(this.#latest.message ?? "", this.#latest.fraction);
  }
}

function toDelivery(attempt: Attempt): Delivery {
  const { callId, requestId, capability, tenant, caller, roles, timeoutMs, maxResultBytes } = attempt;
  return {
    ...{ callId, requestId, capability, tenant, caller, roles, timeoutMs, maxResultBytes },
    attempt: attempt.number,
    provider: CREDENTIAL_OWNER.agent,
    intent: attempt.intent || undefined,
    params: parseJson(attempt.paramsJson || "{}") as JsonObject,
    context: attempt.contextJson ? (parseJson(attempt.contextJson) as JsonObject) : undefined,
    sessionId: attempt.sessionId || undefined,
    traceparent: attempt.traceparent || undefined,
    tracestate: attempt.tracestate || undefined,
    callerStatement: attempt.callerStatement || undefined,
    hosts: ANY_HOST,
  };
}

export function toResult(outcome: Exclude<Outcome, { kind: "accepted" }>): AttemptResult {
  if (outcome.kind === "cancelled") return { outcome: "cancelled" };
  if (outcome.kind === "success") {
    const cost = DECIMAL.test(outcome.cost ?? "") ? outcome.cost : undefined;
    return { outcome: "success", contentJson: outcome.contentJson, responseHeaders: outcome.responseHeaders, cost };
  }
  const error = { reason: outcome.reason, message: outcome.message };
  if (outcome.kind === "unknown") return { outcome: "unknown", error };
  if (outcome.kind === "not_sent") return { outcome: "not_started", error, retryable: !outcome.permanent };
  const { contentJson, responseHeaders, transient: retryable } = outcome;
  return { outcome: "failed", error, contentJson, responseHeaders, retryable };
}
