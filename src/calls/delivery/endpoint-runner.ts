import type { Keys } from "../../access/keys.js";
import { showInTelemetry } from "../../access/masks/masks.js";
import type { Adapter, DeliveryControl, Outcome } from "../../adapters/adapter.js";
import { afterStart, cannotAsk, timedOut } from "../../adapters/outcomes.js";
import { withStop } from "../../adapters/signals.js";
import { Refusal } from "../../base/errors.js";
import { textOfJson } from "../../base/json.js";
import { LightAbort } from "../../base/light-abort.js";
import type { Limits } from "../../base/limits.js";
import { type Answer, type NewQuestion, NO_ANSWER } from "../../base/question.js";
import { MAX_TIMER_MS } from "../../base/time.js";
import { toolAttributes } from "../../base/trace-context.js";
import { TransientMap } from "../../base/transient-map.js";
import type { Endpoint } from "../../declarations/types.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { CallStore } from "../../stores/ledger/ledger.js";
import { SIGNAL } from "../../stores/ledger/signals.js";
import type { Logger } from "../../telemetry/log.js";
import type { Span, Tracing } from "../../telemetry/tracing.js";
import type { Call, Progress } from "../model/call.js";
import { hasEnded } from "../model/states.js";
import type { CallEnds } from "../receipts/call-ends.js";
import { awaitAnswer, closeQuestion, putQuestion } from "./asking.js";
import {
  buildDelivery,
  type DeliveryParts,
  GRACE_MS,
  mayServe,
  type StartedAttempt,
  timeLeftMs,
  unreached,
} from "./attempt.js";
import { addressOf } from "./checks/terms.js";
import type { Health, HealthVerdict } from "./health.js";
import {
  checkOutcome,
  createResultCheck,
  idsOf,
  type ResultParts,
  retryUntilStored,
  storeResult,
  toResult,
} from "./results.js";

const PROGRESS_EVERY_MS = 200;
const STORABLE_ID = /^[^\p{Cc}\p{Cs}]{1,1024}$/u;

const MOST_STATE_BYTES = 256 * 1024;

/** What is stored of an attempt that waits for an answer with no process holding it. */
export interface Continuation {
  /** Stands for the endpoint that asked, so that no other gets the answer. */
  address: string;
  state: string;
}

export type EndpointRunnerParts = ResultParts &
  DeliveryParts & {
    ledger: CallStore;
    catalogue: Catalogue;
    limits: Limits;
    keys: Keys;
    health: Health;
    ends: CallEnds;
    tracing: Tracing;
    log: Logger;
    /** The holder of the attempts that this process sends to endpoints. */
    replica: string;
    /** Where others reach this server. */
    internalUrl: () => string;
    /** Aborts when shutdown has waited long enough for running calls. */
    halted: AbortSignal;
  };

/** The timers and signals of one attempt. An AbortController is costly, so each signal is made only when it is used. */
class Control implements DeliveryControl {
  readonly lightDeadline = new LightAbort();
  #cancel: AbortController | undefined;
  #timer: NodeJS.Timeout;
  #reporting: NodeJS.Timeout | undefined;
  #unreported: Progress = {};
  #remoteId: string | undefined;
  /** How many of the adapter's questions are open or wait for their turn. */
  #asking = 0;
  #lastAnswer: Promise<unknown> | undefined;
  #isFinished = false;
  /** The number of the attempt's latest question. */
  questions = 0;
  onQuestion: (() => void) | undefined;

  constructor(
    private readonly parts: EndpointRunnerParts,
    private readonly call: Call,
    private readonly timeoutMs: number,
    leftMs: number,
  ) {
    this.#timer = this.#expireIn(leftMs);
  }

  #expireIn(ms: number): NodeJS.Timeout {
    return setTimeout(() => this.expire(), Math.max(0, Math.min(ms, MAX_TIMER_MS)));
  }

  get deadline(): AbortSignal {
    return this.lightDeadline.signal;
  }

  get cancel(): AbortSignal {
    this.#cancel ??= new AbortController();
    return this.#cancel.signal;
  }

  expire(): void {
    this.lightDeadline.abort();
  }

  askToStop(): void {
    this.#cancel ??= new AbortController();
    this.#cancel.abort();
  }

  readonly progress = (update: Progress & { remoteId?: string }): void => {
    if (this.#asking === 0 && this.parts.ledger.now() + this.timeoutMs < this.call.expiresAt) {
      clearTimeout(this.#timer);
      this.#timer = this.#expireIn(this.timeoutMs);
    }
    this.#unreported = { message: update.message?.slice(0, 2048), fraction: update.fraction };
    if (update.remoteId !== undefined && STORABLE_ID.test(update.remoteId)) this.#remoteId = update.remoteId;
    this.#reporting ??= setTimeout(() => {
      this.#reporting = undefined;
      this.#report().catch(() => {});
    }, PROGRESS_EVERY_MS);
  };

  readonly ask = (question: NewQuestion, withdrawn?: AbortSignal): Promise<Answer> => {
    clearTimeout(this.#timer);
    this.#asking++;
    const answer = Promise.resolve(this.#lastAnswer).then(() =>
      withStop(this, (stop) => this.#ask(question, stop), withdrawn),
    );
    this.#lastAnswer = answer
      .catch(() => {})
      .then(() => {
        if (--this.#asking > 0 || this.#isFinished) return;
        this.#timer = this.#expireIn(Math.min(this.timeoutMs, this.call.expiresAt - this.parts.ledger.now()));
      });
    return answer;
  };

  async #ask(question: NewQuestion, stop: AbortSignal): Promise<Answer> {
    const { parts, call } = this;
    const ask = { attempt: call.attempt, number: ++this.questions, question };
    while (!stop.aborted) {
      const state = await retryUntilStored(stop, async () => {
        const asked = await putQuestion(parts, call, ask);
        this.onQuestion?.();
        return asked && awaitAnswer(parts, call, asked, stop);
      });
      if (!state || state.cancelRequested) break;
      if (state.answer) return state.answer;
      if (stop.aborted) await closeQuestion(parts, call, state.id, "the provider took the question back");
    }
    return NO_ANSWER;
  }

  /** A check needs the protocol's id, and the report that carried it may have been lost or not sent yet. */
  async storeRemoteId(): Promise<void> {
    if (this.#remoteId !== undefined) await retryUntilStored(this.parts.halted, () => this.#report());
  }

  #report(): Promise<unknown> {
    const { callId, tenant, capability, attempt } = this.call;
    const extend = this.timeoutMs + GRACE_MS;
    return this.parts.ledger.extendAttempt({
      callId,
      tenant,
      capability,
      attempt,
      extend,
      progress: this.#unreported,
      remoteId: this.#remoteId,
    });
  }

  finish(): void {
    this.#isFinished = true;
    clearTimeout(this.#timer);
    clearTimeout(this.#reporting);
  }
}

/** Sends attempts to endpoints, and stores what comes of them. */
export class EndpointRunner {
  readonly #controls = new TransientMap<string, Control>();
  #running = 0;
  #onIdle: (() => void) | undefined;

  constructor(
    private readonly parts: EndpointRunnerParts,
    private readonly adapter: Adapter,
  ) {
    parts.ledger.signals.on(SIGNAL.holder(parts.replica), () => void this.passOnCancels().catch(() => {}));
    parts.halted.addEventListener("abort", () => {
      for (const control of this.#controls.values()) control.expire();
    });
  }

  /** How many attempts are under way. */
  get running(): number {
    return this.#running;
  }

  /** Never rejects. Gives the ended call, or `undefined` if it goes on or another transition came first. */
  run(started: StartedAttempt, onAnswer?: () => void): Promise<Call | undefined> {
    // Only an MCP server asks while its request is open, and whoever waits for the call must then see the question.
    if (started.target.endpoint?.type !== "mcp") return this.#run(started, onAnswer);
    return new Promise((resolve) => void this.#run(started, onAnswer, () => resolve(undefined)).then(resolve));
  }

  async #run(started: StartedAttempt, onAnswer?: () => void, onQuestion?: () => void): Promise<Call | undefined> {
    const { parts } = this;
    const { call, target } = started;
    const { callId, tenant, capability, attempt } = call;
    const span = parts.tracing.start("deliver", "client", call.terms, call.requestId);
    this.#running++;
    try {
      const checkResult = createResultCheck(parts.limits, target.offer);
      const outcome = await this.#send(started, span, (json) => !checkResult(json), onQuestion);
      if (outcome.kind === "accepted") {
        if (outcome.asks) return undefined;
        // A peer never calls back, and an endpoint's callback may be lost.
        const isPeer = target.endpoint?.type === "peer";
        const checkInMs = isPeer ? 0 : target.check && target.offer.spec.timeoutMs;
        const extension = { callId, tenant, capability, attempt, extend: "detach", checkInMs } as const;
        await retryUntilStored(parts.halted, () => parts.ledger.extendAttempt(extension));
        return undefined;
      }
      const { checked } = checkOutcome(parts.limits, target.offer, outcome, checkResult);
      const result = toResult(call, checked, {
        avoid: target.key,
        available: checked.kind === "not_sent" && this.#canFailOver(started),
      });
      const storing = retryUntilStored(parts.halted, () => storeResult(parts, call, result));
      onAnswer?.();
      const applied = await storing;
      if (!applied || !hasEnded(applied.status)) return undefined;
      call.status = applied.status;
      call.runs = applied.runs;
      call.mayHaveRun = applied.mayHaveRun;
      call.error = applied.error;
      call.cost = applied.cost ?? "0";
      call.endedAt = applied.at;
      call.content = result.content;
      call.responseHeaders = result.responseHeaders;
      parts.ends.noteEnded(call);
      return call;
    } catch (err) {
      parts.log.error({ err, ...idsOf(call) }, "an attempt's result was not stored; its deadline will end it");
      return undefined;
    } finally {
      started.freePayload?.();
      if (--this.#running === 0) this.#onIdle?.();
    }
  }

  async #send(
    started: StartedAttempt,
    span: Span,
    isGoodResult: (json: string) => boolean,
    onQuestion?: () => void,
  ): Promise<Outcome> {
    const { parts } = this;
    const { call, target } = started;
    const endpoint = target.endpoint as Endpoint;
    const control = new Control(parts, call, target.offer.spec.timeoutMs, timeLeftMs(started, parts.ledger.now()));
    control.onQuestion = onQuestion;
    if (started.resumed) {
      control.questions = started.resumed.number;
      if (call.cancelRequested) control.askToStop();
    }
    this.#controls.set(call.callId, control);
    let outcome: Outcome;
    try {
      // `null`: the context could not be read now.
      const delivery = await buildDelivery(parts, started, span).catch(() => null);
      if (delivery && "kind" in delivery) outcome = delivery;
      else if (timeLeftMs(started, parts.ledger.now()) <= 0) outcome = timedOut(false);
      else if (delivery === null || parts.halted.aborted) {
        outcome = {
          kind: "not_sent",
          reason: "store_unavailable",
          message: "The server could not prepare the delivery.",
        };
      } else {
        // An API that was not written for Reach never calls back: its 202 is its answer.
        if (endpoint.type !== "http" || endpoint.response !== "any") {
          delivery.callback = {
            url: `${parts.internalUrl()}/v1/callback`,
            token: parts.keys.callbackToken(call.callId, call.attempt),
          };
        }
        delivery.isGoodResult = isGoodResult;
        const sentAt = performance.now();
        outcome = await this.adapter.deliver(endpoint, delivery, control);
        const verdict = judgeHealth(outcome);
        if (verdict) parts.health.record(target, call.caller, verdict, performance.now() - sentAt);
      }
    } finally {
      control.finish();
      if (this.#controls.get(call.callId) === control) this.#controls.delete(call.callId);
    }
    if (started.resumed) outcome = afterStart(outcome);
    if (outcome.kind === "accepted" && outcome.asks)
      outcome = (await this.#park(started, control, outcome.asks)) ?? outcome;
    if (outcome.kind === "unknown") await control.storeRemoteId();
    if (parts.halted.aborted && outcome.kind === "unknown") {
      outcome = { kind: "unknown", reason: "interrupted", message: "The server shut down before the result came." };
    }
    if (span.recording) {
      const isMcp = endpoint.type === "mcp";
      span.set({
        ...toolAttributes(isMcp ? endpoint.tool : call.capability, call.callId),
        "mcp.method.name": isMcp ? "tools/call" : undefined,
        "reach.call_id": call.callId,
        "reach.attempt": call.attempt,
        "reach.provider": target.offer.spec.agent,
        "reach.endpoint": endpoint.type,
        "reach.outcome": outcome.kind,
        "reach.request_bytes": Buffer.byteLength(textOfJson(started.params, started.paramsSource)),
        "reach.result_bytes": outcome.kind === "success" ? Buffer.byteLength(outcome.contentJson) : 0,
      });
    }
    span.end("reason" in outcome ? showInTelemetry(parts.rights, call, outcome.reason) : undefined);
    return outcome;
  }

  /** Leaves the attempt in the Ledger with its question. Gives an outcome only if that cannot be done. */
  async #park(
    { call, target }: StartedAttempt,
    control: Control,
    { question, state }: { question: NewQuestion; state: string },
  ): Promise<Outcome | undefined> {
    const { parts } = this;
    if (Buffer.byteLength(state) > MOST_STATE_BYTES) return cannotAsk(`Its state is over ${MOST_STATE_BYTES} bytes.`);
    const continuation = JSON.stringify({
      address: addressOf(target.endpoint as Endpoint),
      state,
    } satisfies Continuation);
    const ask = { attempt: call.attempt, number: control.questions + 1, question };
    await control.storeRemoteId();
    try {
      await retryUntilStored(parts.halted, () => putQuestion(parts, call, ask, continuation));
      return undefined;
    } catch (error) {
      if (error instanceof Refusal) return cannotAsk(error.message);
      throw error;
    }
  }

  #canFailOver({ call, target, fitting }: StartedAttempt): boolean {
    const { catalogue, health } = this.parts;
    const capability = catalogue.get(call.tenant, call.capability);
    const tried = [target.key, ...unreached(call)];
    return health
      .usable(capability ? catalogue.targets(capability) : [], call.caller)
      .some(({ key, offer }) => !tried.includes(key) && fitting.includes(offer.key) && mayServe(offer, call));
  }

  /** Tells adapters of the cancels that any replica has recorded for this one's attempts. */
  async passOnCancels(): Promise<void> {
    if (this.#controls.size === 0) return;
    for (const { callId, cancelRequested } of await this.parts.ledger.listHeld(this.parts.replica)) {
      if (cancelRequested) this.#controls.get(callId)?.askToStop();
    }
  }

  /** Resolves once no attempt is under way. */
  async drained(): Promise<void> {
    if (this.#running === 0) return;
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
    });
  }
}

/** An error that is about one call, and not about the endpoint, leaves the breaker alone. */
function judgeHealth(outcome: Outcome): HealthVerdict | undefined {
  if (outcome.kind === "success" || outcome.kind === "accepted") return "success";
  if (outcome.kind === "cancelled" || (outcome.kind === "not_sent" && outcome.permanent)) return undefined;
  if (outcome.kind === "not_sent" && outcome.reason === "unreachable") return "unreachable";
  if (outcome.kind !== "failed") return "outage";
  return outcome.transient ? "trouble" : "error";
}
