import { isDeepStrictEqual } from "node:util";
import { denial, mayProvide, type Principal, requireAdmin } from "../access/principal.js";
import type { CapabilitySpec } from "../declarations/types.js";
import { type Capability, managesCapability, managesOffer } from "./catalogue.js";
import {
  type CapabilityRecord,
  fileKey,
  type OfferRecord,
  offerName,
  REGISTRY_KEY,
  type RegistryChange,
  withoutOverlays,
} from "./records.js";
import { declaredRule, isAccepted } from "./standing.js";

/** One capability as it will be. It is written in one transaction, unless it is too large for one. */
export interface CapabilityPlan {
  tenant: string;
  name: string;
  /** Absent when the capability goes. */
  record: CapabilityRecord | undefined;
  /** Every offer, the waiting ones too. */
  offers: Map<string, OfferRecord>;
  /** The keys to write; one that is no longer in `record` or `offers` is deleted. */
  dirty: Set<string>;
  changes: RegistryChange[];
  warnings: string[];
}

export function startPlan(
  name: string,
  current: Capability | undefined,
  tenant = current?.tenant ?? "",
): CapabilityPlan {
  const offers = new Map(
    [...(current?.declared ?? [])].map(([key, { key: _, capability: __, ...record }]) => [key, record]),
  );
  const record = current && withoutOverlays(current.record);
  return { tenant, name, record, offers, dirty: new Set(), changes: [], warnings: [] };
}

export function putRecord(plan: CapabilityPlan, record: CapabilityRecord): void {
  plan.record = withoutOverlays(record);
  plan.dirty.add(REGISTRY_KEY.capability(plan.tenant, plan.name));
}

export function putOffer(plan: CapabilityPlan, key: string, offer: OfferRecord): void {
  plan.offers.set(key, offer);
  plan.dirty.add(key);
}

const NOT_TEXTS = [
  "access",
  "effect",
  "effect_inferred",
  "auto_route",
  "retention_seconds",
  "retention_after_collection_seconds",
];

/** Replaces the texts, effect and rule of a capability that exists. */
export function putSpec(plan: CapabilityPlan, spec: CapabilitySpec, alsoChanged: string[] = []): void {
  const record = plan.record as CapabilityRecord;
  const fields = [...alsoChanged, ...differing(record.spec, spec)];
  if (fields.includes("access")) {
    // Release 0.1.0 stored no rule with an offer.
    for (const [key, offer] of plan.offers)
      if (!offer.access)
        putOffer(plan, key, { ...offer, ...declaredRule(record.spec.access, [offer.spec.endpoint, offer.spec.check]) });
  }
  const sameTexts = fields.every((field) => NOT_TEXTS.includes(field));
  putRecord(plan, { ...record, spec, assistantExamples: sameTexts ? record.assistantExamples : undefined });
  const listed = [...new Set(fields.map((field) => (field === "effect_inferred" ? "effect" : field)))];
  if (listed.length > 0) plan.changes.push({ kind: "capability", name: plan.name, action: "updated", fields: listed });
}

/** Throws unless the agent may remove these offers. Removing and declaring again must not undo what an admin decided. */
export function checkRemoval(
  plan: CapabilityPlan,
  principal: Principal,
  goes: (offer: OfferRecord, key: string) => boolean,
): void {
  const { name, record, offers } = plan;
  const going = [...offers].flatMap(([key, offer]) => (goes(offer, key) ? offer : []));
  if (principal.admin || !record || going.length === 0) return;
  if (!mayProvide(principal, name)) throw denial(principal, `delete ${name}`, ["--provide", name]);
  const adminDecided = ({ author, disabled }: CapabilityRecord | OfferRecord): boolean =>
    author.by === "admin" || !!disabled;
  const ownsOffers = going.every((offer) => managesOffer(principal, name, offer) && !adminDecided(offer));
  const stays = [...offers].some(([key, offer]) => !goes(offer, key) && isAccepted(record, offer));
  const ownsRest = stays || (managesCapability(principal, record) && !adminDecided(record));
  if (!ownsOffers || !ownsRest)
    requireAdmin(principal, `delete what another agent or an admin declared or disabled of ${name}`);
}

/** Removes offers from a plan. With the last accepted one go the capability and the offers that wait to join it. */
export function planRemoval(plan: CapabilityPlan, goes: (offer: OfferRecord, key: string) => boolean): void {
  const { record, tenant } = plan;
  const stays = [...plan.offers].some(([key, offer]) => !goes(offer, key) && record && isAccepted(record, offer));
  for (const [key, offer] of plan.offers) {
    if (stays && !goes(offer, key)) continue;
    plan.offers.delete(key);
    plan.dirty.add(key);
    plan.changes.push({ kind: "offer", name: offerName(plan.name, offer.spec), action: "deleted" });
  }
  if (plan.offers.size > 0 || !plan.record) return;
  plan.record = undefined;
  plan.dirty.add(REGISTRY_KEY.capability(tenant, plan.name));
  plan.changes.push({ kind: "capability", name: plan.name, action: "deleted" });
}

/** The keys whose values differ, spelt as in files. */
export function differing(before: object | undefined, after: object): string[] {
  const [a, b] = [before ?? {}, JSON.parse(JSON.stringify(after))] as [
    Record<string, unknown>,
    Record<string, unknown>,
  ];
  return [...new Set([...Object.keys(a), ...Object.keys(b)])]
    .filter((key) => !isDeepStrictEqual(a[key], b[key]))
    .map(fileKey);
}

const byNumbers = new Intl.Collator("en", { numeric: true });

/** 1.10 comes after 1.9, and 2.0.0 after 2.0.0-rc.1. */
export function compareVersions(a: string, b: string): number {
  const [[baseA = "", preA], [baseB = "", preB]] = [a, b].map((version) =>
    version.replace(/^v/, "").split(/-(?=[a-z])(.*)/i),
  ) as [string[], string[]];
  if (baseA !== baseB) return byNumbers.compare(baseA, baseB);
  return preA && preB ? byNumbers.compare(preA, preB) : Number(!preA) - Number(!preB);
}
