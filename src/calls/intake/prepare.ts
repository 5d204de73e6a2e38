import { checkArgumentRules } from "../../access/argument-rules.js";
import type { Principal } from "../../access/principal.js";
import type { Rights } from "../../access/rights.js";
import type { AddressGuard } from "../../adapters/address-guard.js";
import { Refusal } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import type { Limits } from "../../base/limits.js";
import { noSnapshot } from "../../context/context.js";
import { checkCallbackUrl } from "../../events/events.js";
import type { Capability } from "../../registry/catalogue.js";
import type { Assistant } from "../../routing/assistant/assistant.js";
import type { CallStore, ContextStore } from "../../stores/ledger/ledger.js";
import type { Span } from "../../telemetry/tracing.js";
import { holdsCall } from "../delivery/callbacks.js";
import type { Call } from "../model/call.js";
import { askAssistant } from "./advice.js";
import { fitOffers, inferParams, keepFitting, type OfferFit, requireFit } from "./fit.js";
import type { CallRequest } from "./request.js";
import { authorise, type FoundCapability, findCapability, type RouteParts } from "./route.js";
import { checkUnmaskedContext, checkUnmaskedParams, type UnmaskedParts } from "./unmasked.js";

interface Fitted {
  /** The offers that the params fit, best first. */
  fits: OfferFit[];
  inferred?: JsonObject;
  /** The model that chose the capability or filled in params. */
  assistant?: string;
}

/** A request that has passed every check which needs no transaction. */
export interface Prepared extends FoundCapability, Fitted {
  basis: string;
  sessionId: string | undefined;
  contextRef: string | undefined;
}

export type PrepareParts = RouteParts &
  UnmaskedParts & {
    ledger: ContextStore;
    rights: Rights;
    guard: AddressGuard;
    assistant: Assistant;
  };

/** The running call from inside which the request is made. */
export async function findParent(
  { ledger, limits }: { ledger: CallStore; limits: Limits },
  principal: Principal,
  callId: string,
): Promise<Call> {
  const parent = await ledger.getCall({ callId });
  if (!parent || !holdsCall(principal, parent) || (parent.status !== "running" && parent.status !== "unknown")) {
    throw new Refusal(
      "permission_denied",
      `parent_call_id must name a running call that ${principal.agent} holds as provider.`,
    );
  }
  if ((parent.terms.depth ?? 0) >= limits.call_depth) {
    const message = `Calls are nested ${limits.call_depth} deep, which is limits.call_depth. Agents may be calling each other in a loop.`;
    throw new Refusal("invalid_request", message, { metadata: { limit: "call_depth" } });
  }
  return parent;
}

/** Routes, authorises and validates. `onFound` learns the capability before anything can refuse the call for it. */
export async function prepareCall(
  parts: PrepareParts,
  principal: Principal,
  request: CallRequest,
  { parent, span, onFound }: { parent: Call | undefined; span: Span; onFound(capability: Capability): void },
): Promise<Prepared> {
  let step = span.child("route");
  try {
    const named =
      request.capability === undefined ? undefined : parts.catalogue.get(principal.tenant, request.capability);
    const { capability, routing }: FoundCapability = named
      ? { capability: named }
      : await findCapability(parts, principal, request, step);
    if (step.recording)
      step.set({
        "reach.matcher": routing?.matcher ?? "name",
        "reach.chosen_by": routing?.chosenBy,
        ...scores(routing?.candidates),
      });
    step.end();
    onFound(capability);

    step = span.child("authorise");
    const basis = authorise(principal, capability);
    if (request.callbackUrl !== undefined) await checkCallbackUrl(parts.guard, principal, request.callbackUrl);
    const sessionId =
      request.contextRef === undefined
        ? request.sessionId
        : await sessionOfContext(parts.ledger, principal, request, parent);
    step.set({ "reach.basis": basis });
    step.end();

    step = span.child("validate");
    const policy = parts.rights.policy(principal.tenant);
    const fitted: Fitted =
      request.intent && capability.record.spec.effect === "read"
        ? await completeParams(parts, principal, request, { capability, routing, span: step })
        : { fits: requireFit(capability, policy, request) };
    const { fits, inferred } = fitted;
    const assistant = fitted.assistant ?? (routing?.chosenBy === "assistant" ? routing.advice?.model : undefined);
    for (const { params } of fits) checkArgumentRules(policy, principal, capability.name, params);
    const contextRef = request.contextRef ?? parent?.terms.contextRef;
    checkUnmaskedParams(policy, capability, fits, request.intent);
    if (policy.masks && contextRef !== undefined) await checkUnmaskedContext(parts, capability, fits, contextRef);
    step.end();
    return {
      capability,
      routing,
      basis,
      fits,
      inferred,
      assistant,
      sessionId: sessionId ?? parent?.sessionId,
      contextRef,
    };
  } catch (error) {
    if (error instanceof Refusal) step.set(scores(error.details.candidates));
    step.end(error instanceof Refusal ? error.reason : "internal");
    throw error;
  }
}

/** Takes what a read lacks from the intent. Else the caller hears of what it sent, not of values that it never gave. */
async function completeParams(
  parts: PrepareParts,
  principal: Principal,
  { intent = "", params }: CallRequest,
  { capability, routing, span }: FoundCapability & { span: Span },
): Promise<Fitted> {
  const policy = parts.rights.policy(principal.tenant);
  const fitWith = (inferred?: JsonObject): OfferFit[] =>
    fitOffers(capability, policy, { intent, params, inferred }, false);
  let fits = fitWith();
  const [asSent] = fits;
  if (!asSent?.problems.length || fits.some((fit) => fit.forbidden.length > 0))
    return { fits: keepFitting(capability.name, fits) };

  let inferred = inferParams(asSent, policy, intent);
  if (Object.keys(inferred).length > 0) fits = fitWith(inferred);
  let assistant: string | undefined;
  if (parts.assistant.enabled && fits[0]?.missing) {
    const advice = routing?.advice ?? (await askAssistant(parts, principal, { intent, params }, [capability], span));
    if (advice.capability === capability.name) {
      [inferred, assistant] = [{ ...advice.params, ...inferred }, advice.model];
      fits = fitWith(inferred);
    }
  }
  // This throws, with suggestions.
  if (fits[0]?.problems.length) return { fits: requireFit(capability, policy, { intent, params }) };
  return { fits: keepFitting(capability.name, fits), inferred, assistant };
}

function scores(candidates: { capability: string; confidence: number }[] = []): Record<string, string[] | number[]> {
  if (candidates.length === 0) return {};
  return {
    "reach.candidates": candidates.map(({ capability }) => capability),
    "reach.scores": candidates.map(({ confidence }) => confidence),
  };
}

async function sessionOfContext(
  ledger: ContextStore,
  principal: Principal,
  request: CallRequest,
  parent: Call | undefined,
): Promise<string> {
  const ref = request.contextRef as string;
  const snapshot = await ledger.findSnapshot({ tenant: principal.tenant, ref });
  const usable = snapshot?.owner === principal.agent || ref === parent?.terms.contextRef;
  if (!snapshot || !usable || (request.sessionId ?? snapshot.sessionId) !== snapshot.sessionId) {
    throw noSnapshot("invalid_request", "context_ref");
  }
  return snapshot.sessionId;
}
