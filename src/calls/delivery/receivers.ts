import type { Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import type { Delivery } from "../../adapters/adapter.js";
import { Refusal } from "../../base/errors.js";
import { textOfJson } from "../../base/json.js";
import { Wakeup } from "../../base/signals.js";
import { MAX_TIMER_MS } from "../../base/time.js";
import { toolAttributes } from "../../base/trace-context.js";
import { KEEP_ALIVE_MS } from "../../events/follow.js";
import type { Catalogue, Target } from "../../registry/catalogue.js";
import { findInstance } from "../../registry/instances.js";
import { targetKey } from "../../registry/records.js";
import type { Directory } from "../../stores/directory.js";
import type { CallStore, Slot } from "../../stores/ledger/ledger.js";
import { SIGNAL } from "../../stores/ledger/signals.js";
import type { Tracing } from "../../telemetry/tracing.js";
import type { Call } from "../model/call.js";
import {
  buildDelivery,
  type DeliveryParts,
  GRACE_MS,
  rebuildAttempt,
  type StartedAttempt,
  timeLeftMs,
} from "./attempt.js";
import { type ResultParts, retryUntilStored, storeResult, toResult } from "./results.js";

/** With no field, it is a keep-alive. */
export interface ToInstance {
  attempt?: Omit<Delivery, "params"> & { paramsJson: string; remainingMs: number; cancelled: boolean };
  cancel?: string;
  check?: Pick<Call, "callId" | "attempt" | "requestId" | "capability" | "caller" | "tenant"> & {
    ownAttempt: boolean;
    declared: boolean;
    ageMs: number;
    maxResultBytes: number;
  };
}

const SYNC_MS = 5000;
const LOOK_MS = 1000;
/** A stream that is not being read gets no more than this; the rest are asked again later. */
const MOST_UNSENT_CHECKS = 1000;

interface Unsent {
  started: StartedAttempt;
  until: number;
  /** Lets go of the attempt, at its deadline if the stream has not taken it by then. Harmless twice. */
  drop(): void;
}

interface Receiver {
  concurrency: number;
  wakeup: Wakeup;
  /** Attempts that have not been written to the stream yet, each with its deadline on the monotonic clock. */
  unsent: Map<string, Unsent>;
  /** The calls that the instance is still to be asked about. */
  checks: Map<string, Call>;
  /** What this stream has told the instance of each call that it holds. */
  sent: Map<string, { attempt: number; cancel: boolean }>;
}

export type ReceiversParts = ResultParts &
  DeliveryParts & {
    ledger: CallStore;
    directory: Directory;
    catalogue: Catalogue;
    rights: Rights;
    tracing: Tracing;
    /** The holder of the attempts that this process sends to endpoints. */
    replica: string;
    /** Aborts when shutdown has waited long enough for running calls. */
    halted: AbortSignal;
  };

/** The streams of the instances that have dialled in to this replica. */
export class Receivers {
  readonly #streams = new Map<string, Receiver>();
  readonly #connectListeners: (() => void)[] = [];

  constructor(private readonly parts: ReceiversParts) {}

  /** The listener is called whenever an instance opens a stream, which may bring free slots. */
  onConnect(listener: () => void): void {
    this.#connectListeners.push(listener);
  }

  get count(): number {
    return this.#streams.size;
  }

  /** Where an attempt at a target would run; `undefined` if its instance has no stream to this replica. */
  slotOf({ offer, endpoint, instance }: Target): Slot | undefined {
    const { maxConcurrency, qps } = offer.spec;
    if (endpoint || !instance) return { offer: offer.key, maxConcurrency, qps, holder: this.parts.replica };
    const holderLimit = this.#streams.get(instance.holder)?.concurrency;
    return holderLimit === undefined
      ? undefined
      : { offer: offer.key, maxConcurrency, qps, holder: instance.holder, holderLimit };
  }

  push(started: StartedAttempt): void {
    const receiver = this.#streams.get(started.call.holder as string);
    if (!receiver) {
      started.freePayload?.();
      this.#takeBack(started);
      return;
    }
    const { callId } = started.call;
    const leftMs = Math.max(0, timeLeftMs(started, this.parts.ledger.now()));
    const drop = (): void => {
      clearTimeout(timer);
      if (receiver.unsent.get(callId)?.started === started) receiver.unsent.delete(callId);
      started.freePayload?.();
    };
    const timer = setTimeout(drop, Math.min(leftMs, MAX_TIMER_MS)).unref();
    receiver.unsent.set(callId, { started, until: performance.now() + leftMs, drop });
    receiver.wakeup.trigger();
  }

  has(holder: string): boolean {
    return this.#streams.has(holder);
  }

  /** Asks an instance what became of the call's latest attempt. */
  check(holder: string, call: Call): void {
    const receiver = this.#streams.get(holder);
    if (!receiver || receiver.checks.size >= MOST_UNSENT_CHECKS) return;
    receiver.checks.set(call.callId, call);
    receiver.wakeup.trigger();
  }

  async *receive(
    principal: Principal,
    instanceId: string,
    concurrency: number,
    signal: AbortSignal,
  ): AsyncGenerator<ToInstance> {
    const { catalogue, ledger } = this.parts;
    const gone = (): Refusal =>
      new Refusal("not_found", `The instance ${instanceId} is not registered. Register again.`);
    const holder = (await findInstance(this.parts, principal, instanceId))?.holder;
    if (!holder) throw gone();
    const receiver: Receiver = {
      concurrency,
      wakeup: new Wakeup(),
      unsent: new Map(),
      checks: new Map(),
      sent: new Map(),
    };
    const { wakeup, unsent } = receiver;
    let syncAt = 0;
    let keepAliveAt = 0;
    const unlisten = ledger.signals.on(SIGNAL.holder(holder), () => {
      syncAt = 0;
      wakeup.trigger();
    });
    const leave = (): void => {
      if (this.#streams.get(holder) === receiver) this.#streams.delete(holder);
      for (const { started, drop } of unsent.values()) {
        drop();
        this.#takeBack(started);
      }
    };
    signal.addEventListener("abort", leave);
    this.#streams.get(holder)?.wakeup.trigger();
    this.#streams.set(holder, receiver);
    for (const listener of this.#connectListeners) listener();
    try {
      while (!signal.aborted && this.#streams.get(holder) === receiver) {
        if (performance.now() >= keepAliveAt) {
          keepAliveAt = performance.now() + KEEP_ALIVE_MS;
          yield {};
        }
        for (const [callId, { started, until, drop }] of unsent) {
          if (signal.aborted) return;
          unsent.delete(callId);
          try {
            yield* this.#send(receiver, started, until - performance.now());
          } finally {
            drop();
          }
        }
        for (const [callId, call] of receiver.checks) {
          receiver.checks.delete(callId);
          yield { check: this.#checkOf(call, holder) };
        }
        if (!catalogue.instance(holder)) throw gone();
        if (performance.now() >= syncAt) {
          syncAt = performance.now() + SYNC_MS;
          yield* this.#sync(holder, receiver);
        }
        await wakeup.wait(LOOK_MS, signal);
      }
    } finally {
      unlisten();
      leave();
    }
  }

  #checkOf(call: Call, holder: string): ToInstance["check"] {
    const { callId, attempt, requestId, capability, caller, tenant, startedAt = 0 } = call;
    return {
      ...{ callId, attempt, requestId, capability, caller, tenant },
      ownAttempt: call.holder === holder,
      declared: call.plan?.checkable === "declared",
      ageMs: Math.max(0, Math.ceil(this.parts.ledger.now() - startedAt)),
      maxResultBytes: this.parts.limits.payload_bytes,
    };
  }

  /** Requeues an attempt whose stream went before it was written; its instance may never come back. */
  #takeBack({ call }: StartedAttempt): void {
    const error = { reason: "provider_gone", message: "The instance's stream ended before the call was sent." };
    const result = { status: "failed", ran: false, error, retry: { delayMs: 0 }, unlessShown: true } as const;
    retryUntilStored(this.parts.halted, () => storeResult(this.parts, call, result)).catch(() => {});
  }

  /** Wakes a stream to notice that its instance has gone. */
  recheck(holder: string): void {
    this.#streams.get(holder)?.wakeup.trigger();
  }

  async *#send({ sent }: Receiver, started: StartedAttempt, remainingMs: number): AsyncGenerator<ToInstance> {
    const { parts } = this;
    const { call, target } = started;
    // A sync may have found the attempt in the Ledger, and sent it, before it was pushed.
    if (remainingMs <= 0 || sent.get(call.callId)?.attempt === call.attempt) return;
    const span = parts.tracing.start("deliver", "client", call.terms, call.requestId);
    const delivery = await buildDelivery(parts, started, span);
    if ("kind" in delivery) {
      span.end(delivery.reason);
      const result = toResult(call, delivery, { avoid: target.key, available: false });
      // An attempt read back from the Ledger may already have reached the instance on an earlier stream.
      if (call.deadline === undefined) await retryUntilStored(parts.halted, () => storeResult(parts, call, result));
      return;
    }
    const { params, paramsSource, ...fields } = delivery;
    const paramsJson = textOfJson(params, paramsSource);
    span.set({
      ...toolAttributes(call.capability, call.callId),
      "reach.call_id": call.callId,
      "reach.attempt": call.attempt,
      "reach.provider": delivery.provider,
      "reach.request_bytes": Buffer.byteLength(paramsJson),
    });
    span.end();
    sent.set(call.callId, { attempt: call.attempt, cancel: call.cancelRequested });
    yield { attempt: { ...fields, paramsJson, remainingMs: Math.ceil(remainingMs), cancelled: call.cancelRequested } };
  }

  /** Sends what the Ledger says the instance holds, and this stream has not told it: attempts and cancels. */
  async *#sync(holder: string, receiver: Receiver): AsyncGenerator<ToInstance> {
    const { sent, unsent } = receiver;
    // While the Ledger is away the stream stays, so that its running calls still hear of cancels afterwards.
    const held = await this.parts.ledger.listHeld(holder).catch(() => undefined);
    if (!held) return;
    const open = new Set(held.map(({ callId }) => callId));
    for (const callId of sent.keys()) if (!open.has(callId)) sent.delete(callId);
    for (const { callId, attempt, cancelRequested } of held) {
      if (sent.get(callId)?.attempt !== attempt && (cancelRequested || !unsent.has(callId))) {
        const started = await this.#recall(holder, callId);
        unsent.get(callId)?.drop();
        if (started)
          yield* this.#send(receiver, started, (started.call.deadline ?? 0) - GRACE_MS - this.parts.ledger.now());
      }
      if (cancelRequested && !sent.get(callId)?.cancel) {
        sent.set(callId, { attempt, cancel: true });
        yield { cancel: callId };
      }
    }
  }

  /** Rebuilds a running attempt. One whose right or offer has gone is not sent again, and its deadline ends it. */
  async #recall(holder: string, callId: string): Promise<StartedAttempt | undefined> {
    const { catalogue, ledger } = this.parts;
    const call = await ledger.getCall({ callId, payload: "sent" });
    // The mark stops another stream from taking it back as never sent.
    const marked = call && (await ledger.markMayHaveRun(call));
    if (marked?.status !== "running" || call?.status !== "running" || call.attempt !== marked.attempt) return undefined;
    // An attempt in doubt can stay open for longer than the instance remembers having run it.
    if (call.holder !== holder || !call.plan || call.doubt) return undefined;
    return rebuildAttempt(this.parts, call, (offer) => ({
      key: targetKey(offer.key, holder),
      offer,
      endpoint: undefined,
      instance: catalogue.instance(holder),
      hosts: [],
    }));
  }
}
