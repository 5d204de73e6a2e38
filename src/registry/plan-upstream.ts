import { isDeepStrictEqual } from "node:util";
import { type CapabilityPlan, differing, putOffer, putSpec } from "./plan.js";
import { type CapabilityRecord, type OfferRecord, offerName, type UpstreamValues } from "./records.js";
import { withValues } from "./upstream.js";

/** Puts some of an upstream's values to use, and stores the others as waiting. */
export function planUpstreamValues(
  plan: CapabilityPlan,
  key: string,
  taken: Partial<UpstreamValues>,
  waiting: Partial<UpstreamValues> = {},
): void {
  const [record, current] = [plan.record as CapabilityRecord, plan.offers.get(key) as OfferRecord];
  const { capability, offer: spec } = withValues({ capability: record.spec, offer: current.spec }, taken);
  if (taken.effect) delete capability.effectInferred;
  if (differing(record.spec, capability).length > 0) putSpec(plan, capability);
  const proposed = Object.keys(waiting).length > 0 ? waiting : undefined;
  const fields = differing(current.spec, spec);
  if (fields.length > 0 || !isDeepStrictEqual(proposed, current.proposed))
    putOffer(plan, key, { ...current, spec, proposed });
  if (fields.length > 0)
    plan.changes.push({ kind: "offer", name: offerName(plan.name, spec), action: "updated", fields });
}
