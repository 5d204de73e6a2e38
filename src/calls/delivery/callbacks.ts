import type { Keys } from "../../access/keys.js";
import { showInTelemetry } from "../../access/masks/masks.js";
import { mayProvide, type Principal } from "../../access/principal.js";
import { Refusal } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";
import { backoffMs } from "../../base/time.js";
import { noSnapshot, type Snapshot } from "../../context/context.js";
import type { Catalogue } from "../../registry/catalogue.js";
import { REGISTRY_KEY, targetKey } from "../../registry/records.js";
import type { CallStore } from "../../stores/ledger/ledger.js";
import type { Logger } from "../../telemetry/log.js";
import type { Metrics } from "../../telemetry/metrics.js";
import type { Tracing } from "../../telemetry/tracing.js";
import { readProviderContext, type UnmaskedParts } from "../intake/unmasked.js";
import { type Call, PRIORITY, type Progress } from "../model/call.js";
import type { CallError } from "../model/states.js";
import { GRACE_MS } from "./attempt.js";
import type { Health } from "./health.js";
import {
  checkOutcome,
  countTransition,
  type FinalOutcome,
  idsOf,
  type ResultParts,
  storeResult,
  toResult,
} from "./results.js";

export type CallbackParts = ResultParts &
  UnmaskedParts &
  HeldCallParts & {
    ledger: CallStore;
    catalogue: Catalogue;
    limits: Limits;
    health: Health;
    metrics: Metrics;
    tracing: Tracing;
    log: Logger;
  };

export interface HeldCallParts {
  ledger: CallStore;
  keys: Keys;
}

/** Whether the agent is the provider of the call's latest attempt. */
export function holdsCall(principal: Principal, call: Call): boolean {
  const { tenant, agent } = principal;
  if (call.tenant !== tenant || call.holder === undefined) return false;
  const [, holderAgent = call.plan?.provider] = call.holder.split("/");
  // An applied tool's agent is named after the tool, and any token may happen to be named so too.
  return holderAgent === agent && (agent !== call.capability || mayProvide(principal, call.capability));
}

/** The call of which the agent is, or last was, the provider. The token must have the grant as well as the name. */
export async function heldCall({ ledger }: HeldCallParts, principal: Principal, callId: string): Promise<Call> {
  const call = await ledger.getCall({ callId, content: "small" });
  if (call && holdsCall(principal, call) && mayProvide(principal, call.capability)) return call;
  throw new Refusal("not_found", `${principal.agent} holds no call with the call_id ${callId}.`);
}

/** The call and attempt for which an endpoint was given a callback token. */
export async function callOfToken(
  { keys, ledger }: HeldCallParts,
  token: string,
): Promise<{ call: Call; attempt: number }> {
  const claim = await keys.readCallbackToken(token);
  if (!claim)
    throw new Refusal("unauthenticated", "Send the Reach-Callback-Token of the call as `Authorization: Bearer TOKEN`.");
  const call = await ledger.getCall({ callId: claim.callId, content: "small" });
  if (!call) throw new Refusal("not_found", "The call of this token is past retention.");
  return { call, attempt: claim.attempt };
}

export async function reportProgress(
  { ledger }: CallbackParts,
  { callId, tenant, capability, plan }: Call,
  attempt: number,
  progress: Progress | undefined,
): Promise<{ running: boolean; cancelRequested: boolean }> {
  const update = progress && { message: progress.message || undefined, fraction: progress.fraction };
  const extended = await ledger.extendAttempt({
    tenant,
    capability,
    callId,
    attempt,
    progress: update,
    extend: (plan?.timeoutMs ?? 0) + GRACE_MS,
  });
  return { running: extended !== undefined, cancelRequested: extended?.cancelRequested ?? false };
}

export async function reportResult(
  parts: CallbackParts,
  call: Call,
  attempt: number,
  reported: FinalOutcome,
): Promise<{ applied: boolean; rejection?: CallError }> {
  const { catalogue, health, ledger } = parts;
  const { tenant, plan, startedAt = 0 } = call;
  const capability = catalogue.get(tenant, call.capability);
  const offerKey = REGISTRY_KEY.offer(tenant, call.capability, plan?.provider ?? "", plan?.version ?? "");
  const tried = targetKey(offerKey, call.holder ?? "");
  const content = "contentJson" in reported ? reported.contentJson : undefined;
  const { checked: outcome, rejection } = checkOutcome(parts.limits, capability?.offers.get(offerKey), reported);

  const targets = capability ? catalogue.targets(capability) : [];
  const available = outcome.kind === "not_sent" && !outcome.permanent && call.attempt < targets.length;
  const span = parts.tracing.start("callback", "server", call.terms, call.requestId);
  span.set({
    "reach.call_id": call.callId,
    "reach.outcome": outcome.kind,
    "reach.result_bytes": Buffer.byteLength(content ?? ""),
  });
  const result = toResult(call, outcome, { avoid: tried, available });
  // The Ledger checks again; this spares it a write for a result that is plainly stale.
  const current = attempt === call.attempt && (call.status === "running" || call.status === "unknown");
  const applied = await (current ? storeResult(parts, call, result) : Promise.resolve(undefined)).finally(() =>
    span.end("reason" in outcome ? showInTelemetry(parts.rights, call, outcome.reason) : undefined),
  );
  if (!applied) {
    parts.metrics.staleResults.inc();
    parts.log.info({ ...idsOf(call), attempt, status: call.status }, "ignored a repeated or stale result");
    return { applied: false };
  }
  const target = targets.find(({ key }) => key === tried);
  if (target)
    health.record(target, call.caller, outcome.kind === "success" ? "success" : "error", ledger.now() - startedAt);
  return { applied: true, rejection };
}

/** The provider says that an attempt had no effect and never will, so the call may be delivered again. */
export async function reportNeverRan(
  { ledger, log, metrics }: CallbackParts,
  call: Call,
  attempt: number,
): Promise<{ applied: boolean }> {
  const { callId, priority, plan } = call;
  const isPatient = priority === PRIORITY.dispatch || attempt < (plan?.maxAttempts ?? 0);
  const retry = isPatient ? { delayMs: backoffMs(attempt, 100, 5000) } : undefined;
  const applied = await ledger.changeCall({ callId, event: { type: "never_ran", attempt, retry } });
  if (applied) {
    countTransition(metrics, applied);
    log.info({ ...idsOf(call), attempt, status: applied.status }, "the provider says that an attempt never ran");
  }
  return { applied: applied !== undefined };
}

export async function readCallContext(parts: CallbackParts, principal: Principal, callId: string): Promise<Snapshot> {
  const { status, tenant, capability, terms, plan, sessionId = "" } = await heldCall(parts, principal, callId);
  if (status !== "running")
    throw new Refusal("not_found", "A provider may read a call's context only while the call runs.");
  if (terms.contextRef === undefined) return { sessionId, fields: {} };
  const wanted = { ref: terms.contextRef, fields: plan?.contextFields ?? [], provider: principal.agent };
  const snapshot = await readProviderContext(parts, { tenant, capability }, wanted);
  if (!snapshot) throw noSnapshot("not_found", "The call's context_ref");
  return snapshot;
}
