import type { AccessRule, Endpoint } from "../declarations/types.js";
import type { CapabilityRecord, OfferRecord } from "./records.js";

// Whether an offer is in use is worked out from the capability's record and the offer's, and is not stored. So one
// write to the capability takes effect for all its offers at once, even for an offer that was written at the same
// moment.

export function isInUse(record: CapabilityRecord, offer: OfferRecord): boolean {
  return isAccepted(record, offer) && isGuarded(record, offer);
}

/** Whether an admin applied the offer, or it was accepted under the capability's present owner. */
export function isAccepted(record: CapabilityRecord, offer: OfferRecord): boolean {
  return offer.author.by === "admin" || (offer.acceptedAt ?? 0) === (record.ownerChanges ?? 0);
}

/** Whether the declared rule admits only callers that the offer's own would. An overlay's is an admin's decision. */
export function isGuarded(record: CapabilityRecord, offer: OfferRecord): boolean {
  const { author, declaredSpec: spec = record.spec } = record;
  if (!offer.access) return true;
  if (offer.accessUnstated && (author.by === "admin" || author.agent === offer.author.agent)) return true;
  return [offer.access, offer.acceptedAccess].some((floor) => floor && isAsStrict(spec.access, floor, spec.name));
}

/** Whether `floor` admits every caller that `rule` admits to the named capability. */
export function isAsStrict(rule: AccessRule, floor: AccessRule, name: string): boolean {
  const scope = scopeOf(floor, name);
  const roles =
    floor.roles.length === 0 || (rule.roles.length > 0 && rule.roles.every((role) => floor.roles.includes(role)));
  return roles && (scope === undefined || scope === scopeOf(rule, name));
}

/** The scope that a caller of the named capability needs, if any. */
export function scopeOf(rule: AccessRule, name: string): string | undefined {
  return isDefaultRule(rule) ? name : rule.scope;
}

function isDefaultRule({ required, roles, scope }: AccessRule): boolean {
  return required && roles.length === 0 && scope === undefined;
}

/** What an offer remembers of the rule that it is declared with. */
export function declaredRule(
  access: AccessRule,
  endpoints: (Endpoint | true | undefined)[],
): Pick<OfferRecord, "access" | "accessUnstated"> {
  const hasCredential = endpoints.some((one) => typeof one === "object" && "credential" in one && one.credential);
  return { access, accessUnstated: (isDefaultRule(access) && !hasCredential) || undefined };
}
