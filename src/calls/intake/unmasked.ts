import { decodeString } from "../../access/masks/json-tokens.js";
import { holdsPlaceholder, refusePlaceholders } from "../../access/masks/placeholders.js";
import type { Rights } from "../../access/rights.js";
import { Refusal } from "../../base/errors.js";
import { stringifyJson } from "../../base/json.js";
import type { Contexts, Snapshot } from "../../context/context.js";
import type { Policy } from "../../declarations/types.js";
import type { Capability, Catalogue } from "../../registry/catalogue.js";
import { acceptsIntent } from "../../registry/records.js";
import type { OfferFit } from "./fit.js";

// A call that changes things must not give its provider a placeholder in the place of a value. A mask may be added
// after the call was accepted, so these checks are made again when it is delivered.

export interface UnmaskedParts {
  rights: Rights;
  catalogue: Catalogue;
  contexts: Contexts;
}

export function checkUnmaskedParams(
  policy: Policy,
  { name, record }: Capability,
  fits: OfferFit[],
  intent: string | undefined,
): void {
  if (!policy.masks || record.spec.effect === "read") return;
  for (const { offer, params } of fits) {
    refusePlaceholders(policy, "the params", params, name);
    // Such a provider acts on the intent itself.
    if (acceptsIntent(offer.spec)) refusePlaceholders(policy, "the intent", intent, name);
  }
}

/** The context that a call's provider gets. `undefined`: it has expired. */
export async function readProviderContext(
  { rights, catalogue, contexts }: UnmaskedParts,
  { tenant, capability }: { tenant: string; capability: string },
  { ref, fields, provider }: { ref: string; fields: string[]; provider: string },
): Promise<Snapshot | undefined> {
  const snapshot = await contexts.readShared(tenant, ref, fields, { capability, provider });
  if (!snapshot || !rights.policy(tenant).masks?.length) return snapshot;
  const isRead = catalogue.get(tenant, capability)?.record.spec.effect === "read";
  if (isRead || !holdsPlaceholder(decodeString(stringifyJson(snapshot.fields)))) return snapshot;
  throw new Refusal(
    "masked_param",
    `${capability} changes things, and its provider would get a mask's placeholder in the context. Send the real values as params. If the context holds them, an admin can instead give ${provider} one of the mask's except_roles.`,
    { metadata: { capability } },
  );
}

export async function checkUnmaskedContext(
  parts: UnmaskedParts,
  { tenant, name, record }: Capability,
  fits: OfferFit[],
  ref: string,
): Promise<void> {
  if (record.spec.effect === "read") return;
  for (const { offer } of fits) {
    const { agent: provider, contextFields: fields } = offer.spec;
    if (fields.length > 0) await readProviderContext(parts, { tenant, capability: name }, { ref, fields, provider });
  }
}
