import { refusePlaceholders } from "../../access/masks/placeholders.js";
import type { Rights } from "../../access/rights.js";
import { Refusal } from "../../base/errors.js";
import type { Contexts } from "../../context/context.js";
import type { Capability } from "../../registry/catalogue.js";
import { acceptsIntent } from "../../registry/records.js";
import type { OfferFit } from "./fit.js";

export interface UnmaskedParts {
  rights: Rights;
  contexts: Contexts;
}

/** Refuses a call that changes things, if its provider would get a placeholder in the place of a value. */
export async function checkUnmasked(
  { rights, contexts }: UnmaskedParts,
  { tenant, name, record }: Capability,
  fits: OfferFit[],
  { intent, contextRef }: { intent?: string; contextRef?: string },
): Promise<void> {
  if (record.spec.effect === "read") return;
  const policy = rights.policy(tenant);
  for (const { offer, params } of fits) {
    const { agent: provider, contextFields } = offer.spec;
    refusePlaceholders(policy, "the params", params, name);
    // Such a provider acts on the intent itself.
    if (acceptsIntent(offer.spec)) refusePlaceholders(policy, "the intent", intent, name);
    if (contextRef === undefined || contextFields.length === 0) continue;
    const snapshot = await contexts.readShared(tenant, contextRef, contextFields, { capability: name, provider });
    if (!snapshot?.isMasked) continue;
    throw new Refusal(
      "masked_param",
      `${name} changes things, and a mask hides part of the context from its provider. Send those values as params, or have an admin give ${provider} one of the mask's except_roles.`,
      { metadata: { capability: name } },
    );
  }
}
