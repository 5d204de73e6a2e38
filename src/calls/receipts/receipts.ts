import { type Audit, auditEntry } from "../../access/audit.js";
import type { Authenticator } from "../../access/authenticator.js";
import { type Principal, requireAdmin } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import type { Credentials } from "../../adapters/credentials.js";
import { Refusal } from "../../base/errors.js";
import type { StopSignal } from "../../base/light-abort.js";
import type { Limits } from "../../base/limits.js";
import { checkPayload } from "../../base/payloads.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { CallStore } from "../../stores/ledger/ledger.js";
import type { Metrics } from "../../telemetry/metrics.js";
import { countTransition } from "../delivery/results.js";
import type { Waiter } from "../intake/admission.js";
import type { Call } from "../model/call.js";
import { hasEnded } from "../model/states.js";
import type { CallEnds } from "./call-ends.js";
import { type CollectionParts, noteCollected } from "./collection.js";
import { type ShowingParts, type ShownCall, showCall } from "./shown.js";

const POLL_MS = 1000;
/** How long a cancel waits for the provider to confirm the stop. */
const STOP_WAIT_MS = 2000;

export type CallSelector = { requestId: string } | { callId: string };

export type ReceiptParts = CallLookupParts &
  CollectionParts & {
    ledger: CallStore;
    ends: CallEnds;
    catalogue: Catalogue;
    audit: Audit;
    limits: Limits;
    authenticator: Authenticator;
    rights: Rights;
    credentials: Credentials;
    metrics: Metrics;
    /** Aborts when shutdown has waited long enough for running calls. */
    halted: AbortSignal;
  };

export interface CallLookupParts {
  ledger: CallStore;
}

/** The caller's own call or, by call id, any call of an admin's tenant. */
export async function findCall(
  { ledger }: CallLookupParts,
  principal: Principal,
  selector: CallSelector,
  payload?: "masked",
): Promise<Call> {
  const { tenant, agent, admin } = principal;
  const call = await ledger.getCall(
    "callId" in selector ? { ...selector, payload } : { ...selector, tenant, caller: agent, payload },
  );
  if (call?.tenant === tenant && (admin || call.caller === agent)) return call;
  const id = "callId" in selector ? `call_id ${selector.callId}` : `request_id ${selector.requestId}`;
  throw new Refusal("not_found", `${agent} has no call with the ${id}, or its receipt is past retention.`);
}

/** The call as it may be shown: a running one is marked `may_have_run` first, for good. */
export async function markBeforeShowing({ ledger }: CallLookupParts, call: Call): Promise<Call> {
  if (call.status !== "running" || call.mayHaveRun) return call;
  const marked = await ledger.markMayHaveRun(call).catch(() => undefined);
  return marked ?? { ...call, mayHaveRun: true };
}

/** The call as it may be shown, in a reply that carries its result. */
export function handOver(
  parts: ShowingParts & CollectionParts,
  principal: Principal,
  call: Call,
  waiter?: Waiter,
): ShownCall {
  if (!waiter?.isGone) noteCollected(parts, principal, call);
  return showCall(parts, principal, call);
}

/** A call as it is now, and as the agent may see it. */
export async function readCall(parts: ReceiptParts, principal: Principal, selector: CallSelector): Promise<ShownCall> {
  return showCall(parts, principal, await markBeforeShowing(parts, await findCall(parts, principal, selector)));
}

/** The call with a large content that an earlier read left out, loaded when it is the client's turn. */
export async function withContent({ ledger }: CallLookupParts, call: Call, waiter?: Waiter): Promise<Call> {
  if (!call.contentLeftOut) return call;
  await waiter?.beforeLoad();
  if (waiter?.isGone) return call;
  return (await ledger.getCall({ callId: call.callId })) ?? { ...call, erased: true };
}

export interface Wait {
  waitMs: number;
  /** Each ends the wait when it aborts. */
  stops?: StopSignal[];
  waiter?: Waiter;
  /** The mark of CallEnds from before the call was read or accepted. Without it, the call is read again at once. */
  knownAt?: number;
  /** The id of a question that does not end the wait, since the caller has it already. */
  seenQuestion?: string;
}

/** Whether a wait for the call is over. */
export function needsCaller({ status, question }: Call, seenQuestion?: string): boolean {
  return hasEnded(status) || (question !== undefined && question.id !== seenQuestion);
}

/**
 * The call once it has ended or asks a question, or as it is when the wait ends. While the Ledger is away, that is as
 * it was last known.
 */
export async function awaitEnd(
  parts: { ledger: CallStore; ends: CallEnds; halted: AbortSignal },
  known: Call,
  { waitMs, stops = [], waiter, knownAt, seenQuestion }: Wait,
): Promise<Call> {
  const { ledger, ends, halted } = parts;
  const { callId } = known;
  const until = performance.now() + waitMs;
  const isOver = (): boolean => performance.now() >= until || halted.aborted || stops.some((stop) => stop.aborted);
  const watch = ends.watch(callId);
  for (const stop of stops) stop.addEventListener("abort", watch.trigger);
  try {
    let mustRead =
      knownAt === undefined || needsCaller(known, seenQuestion) || ends.mayHaveEnded(callId, knownAt) || isOver();
    for (let call = known; ; mustRead = true) {
      if (mustRead) {
        await waiter?.beforeLoad();
        // Nobody would read the result, which may be large.
        if (waiter?.isGone) return call;
        call = watch.succeeded ?? (await ledger.getCall({ callId }).catch(() => undefined)) ?? call;
        if (needsCaller(call, seenQuestion)) return call;
        if (isOver()) return await markBeforeShowing(parts, call);
      }
      waiter?.beforeWait();
      await watch.wait(Math.min(POLL_MS, Math.ceil(until - performance.now())));
    }
  } finally {
    ends.unwatch(callId, watch);
    for (const stop of stops) stop.removeEventListener("abort", watch.trigger);
  }
}

/** Reads a call and, if asked, waits for its end or its next question. */
export async function getCall(
  parts: ReceiptParts,
  principal: Principal,
  selector: CallSelector,
  {
    waitMs,
    admission,
    signal,
    seenQuestion,
  }: { waitMs: number; admission: Waiter; signal: StopSignal; seenQuestion?: string },
): Promise<ShownCall> {
  const knownAt = parts.ends.mark();
  const call = await findCall(parts, principal, selector);
  if (needsCaller(call, seenQuestion)) return handOver(parts, principal, call, admission);
  if (waitMs === 0) return handOver(parts, principal, await markBeforeShowing(parts, call), admission);
  const close = admission.openStream();
  const watch = parts.authenticator.watchRights(principal);
  try {
    const waited = await awaitEnd(parts, call, {
      waitMs,
      stops: [signal, watch.signal],
      waiter: admission,
      knownAt,
      seenQuestion,
    });
    watch.signal.throwIfAborted();
    return handOver(parts, principal, waited, admission);
  } finally {
    watch.release();
    close();
  }
}

export type CancelOutcome = "stopped" | "acknowledged" | "already_finished";

export async function cancelCall(
  parts: ReceiptParts,
  principal: Principal,
  selector: CallSelector,
  waiter?: Waiter,
): Promise<{ outcome: CancelOutcome; call: ShownCall }> {
  const found = await findCall(parts, principal, selector);
  const applied = await parts.ledger.changeCall({ callId: found.callId, event: { type: "cancel" } });
  if (applied) {
    countTransition(parts.metrics, applied);
    await parts.audit(principal, { action: "call.cancel", subject: found.capability, basis: found.callId });
  }
  const call = await awaitEnd(parts, found, { waitMs: STOP_WAIT_MS, waiter });
  const unconfirmed = applied || !hasEnded(call.status) || (call.status === "unknown" && call.cancelRequested);
  const outcome = call.status === "cancelled" ? "stopped" : unconfirmed ? "acknowledged" : "already_finished";
  return { outcome, call: showCall(parts, principal, call) };
}

export async function resolveCall(
  parts: ReceiptParts,
  principal: Principal,
  {
    callId,
    status,
    contentJson,
    note,
  }: { callId: string; status: "success" | "failed"; contentJson?: string; note: string },
): Promise<ShownCall> {
  requireAdmin(principal, "resolve calls");
  const call = await findCall(parts, principal, { callId });
  if (contentJson !== undefined) checkPayload("the content", contentJson, parts.limits);
  const error =
    status === "failed"
      ? { reason: "resolved", message: note || `${principal.agent} found that the call failed.` }
      : undefined;
  const basis = [`${callId} as ${status}`, note].filter(Boolean).join(": ");
  const applied = await parts.ledger.changeCall({
    callId,
    event: {
      type: "resolve",
      status,
      content: contentJson,
      error,
      note: [`by ${principal.agent}`, note].filter(Boolean).join(": "),
    },
    audit: {
      ...auditEntry(principal, { action: "call.resolve", subject: call.capability, basis }),
      requestId: call.requestId,
    },
  });
  const now = await findCall(parts, principal, { callId });
  if (!applied)
    throw new Refusal("invalid_request", `Only an unknown call can be resolved, and this one is ${now.status}.`);
  countTransition(parts.metrics, applied);
  return showCall(parts, principal, now);
}
