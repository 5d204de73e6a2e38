import { inferEffect } from "../declarations/effect.js";
import { type CapabilitySpec, EFFECTS, type Effect } from "../declarations/types.js";
import type { CapabilityRecord, OfferRecord } from "./records.js";

/** A record as it lies in the Directory. Release 0.1.0 wrote no effect. */
export interface StoredCapability extends Omit<CapabilityRecord, "spec"> {
  spec: Omit<CapabilitySpec, "effect"> & { effect?: Effect };
}

/**
 * Gives a record of release 0.1.0 the costliest effect that its texts and any of its endpoints suggest. That release
 * stored `autoRoute: true` by default, so only `false` says anything. The result is stored with the next change.
 */
export function upgradeRecord(stored: StoredCapability, offers: Iterable<OfferRecord>): CapabilityRecord {
  if (stored.spec.effect) return stored as CapabilityRecord;
  const { autoRoute, ...texts } = stored.spec;
  const endpoints = [...offers].flatMap(({ spec, acceptedAt }) => (acceptedAt === "never" ? [] : [spec.endpoint]));
  const suggested = endpoints.map((endpoint) => inferEffect(texts, endpoint));
  const effect = EFFECTS.findLast((one) => suggested.includes(one)) ?? inferEffect(texts);
  return { ...stored, spec: { ...texts, effect, effectInferred: true, ...(autoRoute === false && { autoRoute }) } };
}
