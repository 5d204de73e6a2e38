import { maskerFor } from "../../access/masks/masks.js";
import type { Rights } from "../../access/rights.js";
import { type Json, type JsonObject, stringifyJson } from "../../base/json.js";
import { scrub } from "../../declarations/schemas/redact.js";
import type { Policy } from "../../declarations/types.js";
import type { Capability, Catalogue } from "../../registry/catalogue.js";
import type { MaskRequest } from "../../routing/types.js";
import { aliasesOf, hasSecretParams } from "../receipts/secrets.js";
import { checkerOf } from "./fit.js";

/** Each offer with a secret goes through all the params. Past this much in all, every param counts as secret instead. */
const MOST_SEARCHED_CHARACTERS = 500_000;

/**
 * An embedding service is a reader with no roles. No capability has been chosen yet, so every mask applies, and a param
 * is secret if any offer holds it so.
 */
export function createRequestMask(rights: Pick<Rights, "policy">, catalogue: Pick<Catalogue, "list">): MaskRequest {
  return (tenant, intent, params) => {
    const policy = rights.policy(tenant);
    const masker = maskerFor(policy, []);
    if (!params) return masker?.text(intent) ?? intent;
    const capabilities = catalogue.list(tenant);
    const aliases = policy.masks?.some(({ fields }) => fields.length > 0) ? aliasesOf(capabilities, policy) : [];
    const masked = masker ? (masker.payload({ intent, params }, { aliases }).intent ?? "") : intent;
    return scrub(masked, secretsAmong(params, capabilities, policy));
  };
}

function secretsAmong(params: JsonObject, capabilities: Capability[], policy: Policy): Json[] {
  const holders = capabilities.flatMap(({ offers }) => [...offers.values()].filter(hasSecretParams));
  if (holders.length === 0) return [];
  if (holders.length * stringifyJson(params).length > MOST_SEARCHED_CHARACTERS) return [params];
  const secrets: Json[] = [];
  for (const offer of holders) checkerOf(offer, policy).redact(params, secrets);
  return [...new Set(secrets)];
}
