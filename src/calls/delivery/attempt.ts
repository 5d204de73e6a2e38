import type { Keys } from "../../access/keys.js";
import type { Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import type { Delivery, Outcome } from "../../adapters/adapter.js";
import { Refusal } from "../../base/errors.js";
import { findObjectText, type JsonObject, type JsonSource, parseJson, sourceOf } from "../../base/json.js";
import type { Limits } from "../../base/limits.js";
import { toNanos } from "../../base/money.js";
import type { TraceContext } from "../../base/trace-context.js";
import { type Capability, type Catalogue, mayCall, type Offer, type Target } from "../../registry/catalogue.js";
import { REGISTRY_KEY } from "../../registry/records.js";
import type { Admission } from "../intake/admission.js";
import { fitOffer, keepsApproval, type OfferFit } from "../intake/fit.js";
import type { Payload } from "../intake/request.js";
import { readProviderContext, type UnmaskedParts } from "../intake/unmasked.js";
import { type Call, SMALL_PAYLOAD_BYTES } from "../model/call.js";
import type { AttemptPlan } from "../model/states.js";
import { resultSecretsOf } from "../receipts/secrets.js";
import { checkTerms } from "./checks/terms.js";

/** After an attempt's own timeout, how long its holder has to report that before the sweeper takes it for lost. */
export const GRACE_MS = 2000;

/** An attempt that the Ledger has as running, and that this replica must now deliver. */
export interface StartedAttempt {
  call: Call;
  caller: Principal;
  target: Target;
  intent: string | undefined;
  params: JsonObject;
  paramsSource: JsonSource | undefined;
  /** The keys of the offers that the params fit. */
  fitting: string[];
  /** Ends the payload's charge to admission. Whoever delivers the attempt calls it once the payload is let go. */
  freePayload?: () => void;
  resumed?: Delivery["resumed"];
}

/**
 * How long an attempt may run from now. That is its whole timeout, unless this replica heard of the start so late, as
 * after a freeze, that the Ledger would give the attempt up first. At zero or less it must not be sent.
 */
export function timeLeftMs({ call, target }: StartedAttempt, now: number): number {
  const lateMs = now - (call.startedAt ?? now) - GRACE_MS / 2;
  return target.offer.spec.timeoutMs - Math.max(0, lateMs);
}

const NOTHING_HELD = (): void => {};

export interface DeliveryParts extends UnmaskedParts {
  limits: Limits;
  keys: Keys;
}

/** Charges a payload that this replica will hold for a delivery. Gives what frees it, or `undefined` with no room. */
export function holdPayload(
  admission: Admission,
  payer: { tenant: string; agent: string },
  bytes: number,
): (() => void) | undefined {
  return bytes <= SMALL_PAYLOAD_BYTES ? NOTHING_HELD : admission.hold(payer, bytes);
}

export function planFor({ offer, unused, renamed }: OfferFit, target: Target | undefined): AttemptPlan {
  const { spec } = offer;
  return {
    provider: spec.agent,
    version: spec.version,
    idempotent: spec.idempotent,
    timeoutMs: spec.timeoutMs,
    maxAttempts: spec.maxAttempts,
    cost: spec.costPerCall,
    unused: unused.length > 0 ? unused : undefined,
    renamed: Object.keys(renamed).length > 0 ? renamed : undefined,
    secretResult: resultSecretsOf(offer)?.schemaHash,
    contextFields: spec.contextFields.length > 0 ? spec.contextFields : undefined,
    ...(target && checkTerms(target)),
  };
}

/** With the params' own text, so that every attempt sends the same bytes. */
export function payloadOf({ payload }: { payload?: string | null }): Payload & { paramsSource?: JsonSource } {
  const { intent, params, inferred } = parseJson(payload ?? "{}") as Payload;
  return {
    intent,
    params,
    inferred,
    paramsSource: params && sourceOf(params, findObjectText(payload ?? "", "params")),
  };
}

/** A running attempt, from a call that was read with its payload. `undefined`: its right, offer or target has gone. */
export function rebuildAttempt(
  { catalogue, rights }: { catalogue: Catalogue; rights: Rights },
  call: Call,
  targetOf: (offer: Offer, capability: Capability) => Target | undefined,
): StartedAttempt | undefined {
  const { tenant, plan } = call;
  const caller = rights.resolve(call.identity);
  const capability = catalogue.get(tenant, call.capability);
  const offer =
    plan && capability?.offers.get(REGISTRY_KEY.offer(tenant, call.capability, plan.provider, plan.version));
  if (!caller || !capability || !offer || !mayCall(caller, capability)) return undefined;
  const payload = payloadOf(call);
  const fit = fitOffer(offer, rights.policy(tenant), payload);
  const { params, problems, forbidden } = fit;
  const target = targetOf(offer, capability);
  if (!target || problems.length + forbidden.length > 0 || !keepsApproval(fit, call.terms)) return undefined;
  return { call, caller, target, intent: payload.intent, params, paramsSource: payload.paramsSource, fitting: [] };
}

/** Whether an accepted call's terms let it go to an offer, if need be once it has waited for approval. */
export function mayServe({ spec }: Offer, { terms, runs, plan }: Call): boolean {
  if (spec.requiresTicket && !terms.ticket && !terms.waitForApproval) return false;
  if (terms.maxCost !== undefined && toNanos(spec.costPerCall) > toNanos(terms.maxCost)) return false;
  // Only the provider that may have run the call can recognise it when it comes again.
  return runs === 0 || (spec.idempotent && spec.agent === plan?.provider);
}

/** The targets that earlier attempts could not reach. */
export function unreached(call: Call): string[] {
  return call.history.flatMap((entry) => entry.avoid ?? []);
}

type NotSent = Extract<Outcome, { kind: "not_sent" }>;

export const CONTEXT_EXPIRED: NotSent = {
  kind: "not_sent",
  permanent: true,
  reason: "context_expired",
  message: "The call's context_ref expired before the call could be delivered.",
};

/** Gives an outcome instead if the call's context has expired, or may not go to this provider. */
export async function buildDelivery(
  parts: DeliveryParts,
  started: StartedAttempt,
  { traceparent, tracestate }: TraceContext,
): Promise<Delivery | NotSent> {
  const { call, caller, target } = started;
  const { agent: provider, contextFields, timeoutMs } = target.offer.spec;
  const { tenant, capability, terms } = call;
  let context: JsonObject | undefined;
  if (terms.contextRef !== undefined) {
    try {
      context = (await readProviderContext(parts, call, { ref: terms.contextRef, fields: contextFields, provider }))
        ?.fields;
    } catch (error) {
      if (!(error instanceof Refusal) || error.reason !== "masked_param") throw error;
      return { kind: "not_sent", permanent: true, reason: error.reason, message: error.message };
    }
    if (!context) return CONTEXT_EXPIRED;
  }
  return {
    callId: call.callId,
    requestId: call.requestId,
    attempt: call.attempt,
    capability,
    tenant,
    caller: caller.agent,
    roles: caller.roles,
    identity: call.identity,
    provider,
    intent: started.intent,
    params: started.params,
    paramsSource: started.paramsSource,
    context,
    sessionId: call.sessionId,
    traceparent,
    tracestate,
    callerStatement: await parts.keys.callerStatement(caller, capability, provider),
    hosts: target.hosts,
    timeoutMs,
    maxResultBytes: parts.limits.payload_bytes,
    resumed: started.resumed,
  };
}
