import type { Policy } from "../declarations/types.js";
import type { Capability, Catalogue, Offer } from "./catalogue.js";
import type { Overlays } from "./overlays.js";
import type { CapabilityPlan } from "./plan.js";
import { withoutOverlays } from "./records.js";
import { weightsOf } from "./weights.js";
import { mapInTurns } from "./writer.js";

/** The catalogue after an apply: the present one, with these in place of its own. */
export interface Proposal {
  plans: CapabilityPlan[];
  overlays: Overlays;
  policy: Policy;
}

/** Each capability that an apply would touch, as calls would then see it; `undefined` if it would go. */
export type Proposed = Map<string, Capability | undefined>;

export async function proposedCapabilities(
  catalogue: Catalogue,
  tenant: string,
  { plans, overlays }: Proposal,
): Promise<Proposed> {
  const proposed: Proposed = new Map();
  const changed = overlays.changedSince(catalogue.overlays(tenant));
  await mapInTurns(changed.all.length > 0 ? catalogue.list(tenant) : [], (one) => {
    // It may have been deleted between two turns.
    if (one.record && changed.of(one.name).length > 0)
      proposed.set(one.name, { ...one, ...overlays.view(withoutOverlays(one.record), one.declared) });
  });
  await mapInTurns(plans, ({ name, record, offers, dirty }) => {
    if (dirty.size === 0) return;
    const declared = new Map(
      [...offers].map(([key, one]): [string, Offer] => [key, { ...one, key, capability: name }]),
    );
    const served = catalogue.get(tenant, name)?.served ?? new Map();
    const view = record && overlays.view(record, declared);
    proposed.set(
      name,
      view && { tenant, name, declared, served, ...view, weights: weightsOf(view.record, view.offers) },
    );
  });
  return proposed;
}
