import type { Keys } from "../../access/keys.js";
import type { Rights } from "../../access/rights.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { CallHistory } from "../../stores/ledger/ledger.js";
import type { Call } from "../model/call.js";
import { storedIntent } from "../receipts/secrets.js";
import type { Submission } from "./accept.js";
import { type CallRequest, hashRequest } from "./request.js";

export interface ResendParts {
  ledger: CallHistory;
  catalogue: Catalogue;
  rights: Rights;
  keys: Keys;
}

/**
 * Whether a send is the request that made the call. A request by intent and its confirmation, which names the
 * capability, are one request, whichever of them came first.
 */
export async function repeatsCall(
  parts: ResendParts,
  { request, payloadHash }: Submission,
  call: Call,
): Promise<boolean> {
  const { keys, ledger } = parts;
  if (payloadHash === call.payloadHash) return true;
  const matches = await keys.matcherOf(call.payloadHash);
  const madeBy = (changes: Partial<CallRequest>): boolean => matches(hashRequest({ ...request, ...changes }));
  // The hashing key may have been rotated between the two sends.
  if (madeBy({})) return true;
  const { intent, capability } = request;
  if (intent === undefined) return false;
  if (capability !== undefined) return capability === call.capability && madeBy({ capability: undefined });

  const named = { capability: call.capability };
  const unnarrowed = { ...named, domain: undefined, tags: undefined };
  if (madeBy(named) || madeBy(unnarrowed)) return true;
  if (!madeBy({ ...named, intent: undefined }) && !madeBy({ ...unnarrowed, intent: undefined })) return false;
  // The confirmation left the intent out, so only the refusal that asked for it says which intent that was.
  if (call.terms.erased) return true;
  const { tenant, caller, requestId } = call;
  const refusals = await ledger.listRefusals({ tenant, caller, requestId, limit: 20 });
  return refusals.some(({ reason, body }) => {
    const candidates = body.details.candidates?.map((one) => one.capability) ?? [];
    return reason === "ambiguous" && body.intent === storedIntent(parts, tenant, request, candidates);
  });
}
