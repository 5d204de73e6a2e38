import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { Refusal } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import { type CheckedParams, createParamsChecker, type ParamsChecker } from "../../declarations/params.js";
import type { Policy } from "../../declarations/types.js";
import type { Capability, Offer } from "../../registry/catalogue.js";
import { acceptsIntent, receivesIntent } from "../../registry/records.js";
import type { CallTerms } from "../model/call.js";
import type { Payload } from "./request.js";

/** How a request's params meet one offer. */
export interface OfferFit extends CheckedParams {
  offer: Offer;
}

// The mirror makes a new Offer for each change, so a checker never outlives its schema.
const checkers = new LRUCache<Offer, { aliases: Policy["aliases"]; checker: ParamsChecker }>({ max: 5000 });

export function checkerOf(offer: Offer, { aliases }: Policy): ParamsChecker {
  let cached = checkers.get(offer);
  if (cached?.aliases !== aliases) {
    cached = { aliases, checker: createParamsChecker(offer.spec, aliases) };
    checkers.set(offer, cached);
  }
  return cached.checker;
}

const MOST_NAMED = 20;

/** With `suggests`, a problem suggests a value that the intent holds, which takes a search. */
export function fitOffer(offer: Offer, policy: Policy, payload: Payload, suggests = true): OfferFit {
  const { intent, params: sent, inferred } = payload;
  const params = inferred ? { ...inferred, ...sent } : sent;
  if (acceptsIntent(offer.spec) && intent && (!params || Object.keys(params).length === 0)) {
    return { offer, params: {}, unused: [], renamed: {}, forbidden: [], problems: [], used: 0, missing: 0 };
  }
  const fit = checkerOf(offer, policy).check(params ?? {}, suggests ? intent : undefined) as OfferFit;
  fit.offer = offer;
  return fit;
}

/** The fits of a capability's enabled offers, best first. */
export function fitOffers(capability: Capability, policy: Policy, payload: Payload, suggests = true): OfferFit[] {
  const fits: OfferFit[] = [];
  for (const offer of capability.offers.values())
    if (!offer.disabled) fits.push(fitOffer(offer, policy, payload, suggests));
  return fits.length > 1 ? fits.sort(bestFirst) : fits;
}

function bestFirst(a: OfferFit, b: OfferFit): number {
  return a.problems.length - b.problems.length || b.used - a.used;
}

/** What a write would drop may be the very param that makes it harmless, such as `dryRun` for `dry_run`. */
function refuseUnused({ offer, unused, problems }: OfferFit, policy: Policy): void {
  const refused = unused.slice(0, MOST_NAMED).map((field) => ({
    field,
    message: "is not a param of this capability, and a write drops none",
    suggestion: checkerOf(offer, policy).nearestParam(field),
  }));
  problems.unshift(...refused);
}

/** Stands for which params a fit renames and drops, which is all that can differ between sent and delivered params. */
function mappingOf({ renamed, unused }: OfferFit): string {
  return hash("sha256", JSON.stringify([renamed, unused]), "base64url").slice(0, 22);
}

export function mappingsOf(fits: OfferFit[]): string[] {
  return [...new Set(fits.map(mappingOf))];
}

/** Whether an approved call's params would keep their meaning, and the offer get no more than was approved. */
export function keepsApproval(fit: OfferFit, { mappings, contextFields, unapprovedIntent }: CallTerms): boolean {
  if (!mappings) return true;
  const { spec } = fit.offer;
  if (unapprovedIntent && receivesIntent(spec)) return false;
  if (contextFields && spec.contextFields.some((field) => !contextFields.includes(field))) return false;
  return mappings.includes(mappingOf(fit));
}

/** The required params that a fit lacks and that the intent plainly gives. */
export function inferParams(fit: OfferFit, policy: Policy, intent: string): JsonObject {
  return checkerOf(fit.offer, policy).infer(fit, intent);
}

/** The offers that can take the params. Throws if there is none, or if any offer forbids one of the fields. */
export function requireFit(capability: Capability, policy: Policy, payload: Payload): OfferFit[] {
  const { name, record } = capability;
  const reads = record.spec.effect === "read";
  // A read may have become a write while its call was queued.
  const fits = fitOffers(
    capability,
    policy,
    reads || !payload.inferred ? payload : { ...payload, inferred: undefined },
  );
  if (!reads && fits.some((fit) => fit.unused.length > 0)) {
    for (const fit of fits) refuseUnused(fit, policy);
    fits.sort(bestFirst);
  }
  return keepFitting(name, fits);
}

/** Of fits that are sorted best first, those with no problem. It throws as `requireFit` does. */
export function keepFitting(name: string, fits: OfferFit[]): OfferFit[] {
  const forbidden = fits.find((fit) => fit.forbidden.length > 0)?.forbidden;
  if (forbidden) {
    const fields = forbidden.map((field) => ({ field, message: "is forbidden" }));
    const message = `${name} forbids the param ${forbidden.join(", ")}. Send the call without it.`;
    throw new Refusal("forbidden_param", message, { fields, metadata: { capability: name } });
  }
  const [best] = fits;
  if (!best)
    throw new Refusal("no_provider", `Every offer of ${name} is disabled.`, { metadata: { capability: name } });
  if (best.problems.length === 0) return fits.length === 1 ? fits : fits.filter((fit) => fit.problems.length === 0);
  const problems = best.problems
    .slice(0, 5)
    .map(
      ({ field, message, suggestion }) =>
        `${field || "params"} ${message}${suggestion ? ` (perhaps ${suggestion})` : ""}`,
    );
  throw new Refusal("invalid_params", `The params do not fit ${name}: ${problems.join("; ")}.`, {
    fields: best.problems,
    metadata: { capability: name },
  });
}
