import { Refusal } from "../../base/errors.js";
import type { Policy } from "../../declarations/types.js";
import type { Capability, Offer } from "../../registry/catalogue.js";
import { isWithdrawn } from "../../registry/weights.js";
import { type OfferFit, requireFit } from "../intake/fit.js";
import type { Payload } from "../intake/request.js";

function isEligible({ weights }: Capability, offer: Offer, pinned: string | undefined): boolean {
  return pinned === undefined ? !isWithdrawn(weights, offer) : offer.spec.version === pinned;
}

/**
 * The fits of the pinned version or, with no pin, of those that are not withdrawn. The rules of a call come from all
 * its fits, before this, so that a pin loosens none of them.
 */
export function eligibleFits(capability: Capability, fits: OfferFit[], pinned: string | undefined): OfferFit[] {
  if (pinned === undefined && !capability.weights) return fits;
  return fits.filter(({ offer }) => isEligible(capability, offer, pinned));
}

/** Whether only withdrawn offers could take a queued call, while another offer has taken over from them. */
export function isRolledBack({ weights, offers }: Capability, fits: OfferFit[], pinned: string | undefined): boolean {
  if (!weights || pinned !== undefined || fits.some(({ offer }) => !isWithdrawn(weights, offer))) return false;
  return [...offers.values()].some((offer) => !isWithdrawn(weights, offer));
}

/** Says why a request has no eligible fit. */
export function refuseIneligible(
  capability: Capability,
  policy: Policy,
  request: Payload & { version?: string },
): never {
  const { name } = capability;
  const enabled = [...capability.offers].filter(([, offer]) => !offer.disabled);
  const offers = new Map(enabled.filter(([, offer]) => isEligible(capability, offer, request.version)));
  // This throws what is wrong with the params for those offers.
  if (offers.size > 0) requireFit({ ...capability, offers }, policy, request);
  const versions = [...new Set(enabled.map(([, { spec }]) => spec.version))].join(", ");
  const message =
    request.version === undefined
      ? `Every version of ${name} that takes these params is withdrawn. See: reach rollout ${name}`
      : `${name} has no enabled offer of version ${request.version}. It has: ${versions}.`;
  throw new Refusal("no_provider", message, { metadata: { capability: name } });
}
