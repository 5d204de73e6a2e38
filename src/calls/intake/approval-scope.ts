import { stringifyJson } from "../../base/json.js";
import type { Contexts, SharedContext } from "../../context/context.js";
import type { ApprovalExtras } from "../../stores/ledger/ledger.js";
import type { Call, CallTerms } from "../model/call.js";
import { mappingsOf, type OfferFit } from "./fit.js";

// What an approval covers besides the intent and params that the call itself stores.

/** The part of the call's context that any offer which fits would get, if there is some. */
export async function readContextToApprove(
  contexts: Contexts,
  { tenant, terms: { contextRef } }: Call,
  fits: OfferFit[],
): Promise<SharedContext | "expired" | undefined> {
  const listed = contextFieldsOf(fits);
  if (contextRef === undefined || listed.length === 0) return undefined;
  const context = await contexts.readSharedUnmasked(tenant, contextRef, listed);
  if (!context) return "expired";
  return Object.keys(context.fields).length > 0 ? context : undefined;
}

/** The payload of a request for approval, from the call's masked one. It is `undefined` if they would be the same. */
export function extendPayload(
  payload: string,
  { version }: CallTerms,
  context: SharedContext | undefined,
): string | undefined {
  if (!context && version === undefined) return undefined;
  const extras: ApprovalExtras = {
    version,
    context: context?.fields,
    contextTies: context && [context.owner, context.sessionId, ...context.subjects],
  };
  // Joined as text, so that the params stay as the caller wrote them.
  return payload === "{}" ? stringifyJson(extras) : `${payload.slice(0, -1)},${stringifyJson(extras).slice(1)}`;
}

/** The terms of a call that has an approval. They keep it from an offer that would get more than was approved. */
export function approvedTerms(terms: CallTerms, approvalId: string, fits: OfferFit[]): CallTerms {
  const contextFields = terms.contextRef === undefined ? undefined : contextFieldsOf(fits);
  return { ...terms, ticket: approvalId, mappings: mappingsOf(fits), contextFields };
}

function contextFieldsOf(fits: OfferFit[]): string[] {
  return [...new Set(fits.flatMap(({ offer }) => offer.spec.contextFields))];
}
