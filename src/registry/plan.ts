import { isDeepStrictEqual } from "node:util";
import { denial, mayProvide, type Principal, requireAdmin, requireProvide } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import type { Declaration } from "../declarations/types.js";
import { type Capability, managesCapability, managesOffer } from "./catalogue.js";
import {
  type Authorship,
  acceptsIntent,
  type CapabilityRecord,
  type Change,
  type OfferRecord,
  offerName,
  REGISTRY_KEY,
} from "./records.js";

/** One capability as it will be. It is written in one transaction, unless it is too large for one. */
export interface CapabilityPlan {
  name: string;
  /** Absent when the capability goes. */
  record: CapabilityRecord | undefined;
  offers: Map<string, OfferRecord>;
  /** The keys to write; one that is no longer in `record` or `offers` is deleted. */
  dirty: Set<string>;
  changes: Change[];
  warnings: string[];
}

export function startPlan(name: string, current: Capability | undefined): CapabilityPlan {
  const offers = new Map(
    [...(current?.offers ?? [])].map(([key, { key: _, capability: __, ...record }]) => [key, record]),
  );
  return { name, record: current?.record, offers, dirty: new Set(), changes: [], warnings: [] };
}

export function agentOf(principal: Principal, { capability, offer }: Declaration, by: Authorship["by"]): string {
  return offer.agent ?? (by === "register" ? principal.agent : capability.name);
}

/** Adds declarations of one capability to its plan. Throws `permission_denied`; writes nothing. */
export function planDeclarations(
  plan: CapabilityPlan,
  principal: Principal,
  declarations: Declaration[],
  by: Authorship["by"],
): void {
  const author = { agent: principal.agent, by };
  requireProvide(principal, plan.name);
  const agents = declarations.map((declaration) => agentOf(principal, declaration, by));
  const owner = plan.record?.owner ?? (agents[0] as string);
  const [newest] = declarations
    .filter((_, index) => agents[index] === owner)
    .sort((a, b) => compareVersions(b.offer.version, a.offer.version));
  if (newest) planTexts(plan, principal, newest, owner, author);
  for (const [index, declaration] of declarations.entries()) {
    const { agent } = declaration.offer;
    if (agent !== undefined && agent !== principal.agent && !principal.admin) {
      throw new Refusal(
        "permission_denied",
        `${plan.name} is declared for the agent ${agent}, but the token is ${principal.agent}'s.`,
      );
    }
    if (agents[index] !== owner && differing(plan.record?.spec, declaration.capability).length > 0) {
      plan.warnings.push(
        `${plan.name} belongs to ${owner}, whose texts and access rule stay; ${agents[index]} adds only an offer.`,
      );
    }
    planOffer(plan, principal, declaration, agents[index] as string, author);
  }
}

function planTexts(
  plan: CapabilityPlan,
  principal: Principal,
  declaration: Declaration,
  owner: string,
  author: Authorship,
): void {
  const { record: current, name } = plan;
  const { version } = declaration.offer;
  const fields = differing(current?.spec, declaration.capability);
  if (current) {
    const older = author.by === "register" && compareVersions(version, current.version) < 0;
    const outranked = current.author.by === "admin" && author.by !== "admin";
    if (older || outranked || !managesCapability(principal, current)) {
      const whose = older ? `version ${current.version}` : current.author.agent;
      if (fields.length > 0) plan.warnings.push(`${name} keeps the texts and access rule of ${whose}.`);
      return;
    }
    const promoted = author.by === "admin" && current.author.by !== "admin";
    if (fields.length === 0 && version === current.version && !promoted && current.held !== "unchecked") return;
  }
  const held = author.by === "admin" ? undefined : current?.held;
  plan.record = { ...current, spec: declaration.capability, owner, version, author, held };
  plan.dirty.add(REGISTRY_KEY.capability(principal.tenant, name));
  if (!current) plan.changes.push({ kind: "capability", name, action: "created" });
  else if (fields.length > 0) plan.changes.push({ kind: "capability", name, action: "updated", fields });
}

function planOffer(
  plan: CapabilityPlan,
  principal: Principal,
  { offer }: Declaration,
  agent: string,
  author: Authorship,
): void {
  const key = REGISTRY_KEY.offer(principal.tenant, plan.name, agent, offer.version);
  const current = plan.offers.get(key);
  const spec = { ...offer, agent };
  if (author.by === "register") {
    spec.acceptsIntent ??= acceptsIntent(spec) || undefined;
    spec.endpoint = current?.spec.endpoint;
  }
  const name = offerName(plan.name, spec);
  const fields = differing(current?.spec, spec);
  if (current) {
    if (fields.length === 0 && (author.by !== "admin" || current.author.by === "admin")) return;
    if (current.author.by === "admin" && author.by !== "admin") {
      plan.warnings.push(
        `The offer ${name} stays as ${current.author.agent} applied it; declare another version to change it.`,
      );
      return;
    }
    if (!managesOffer(principal, current)) {
      throw new Refusal(
        "permission_denied",
        `The offer ${name} was applied by ${current.author.agent}. Name your own agent in the file.`,
      );
    }
  }
  const applied = author.by === "register" ? current : undefined;
  const hosts = applied ? applied.hosts : spec.endpoint && principal.hosts;
  // A new version is no way back in for an agent whose every offer an admin has disabled.
  const others = [...plan.offers.values()].filter((other) => other.spec.agent === agent);
  const shutOut = !current && author.by !== "admin" && others.length > 0 && others.every((other) => other.disabled);
  plan.offers.set(key, { spec, author: applied?.author ?? author, hosts, disabled: shutOut || current?.disabled });
  plan.dirty.add(key);
  plan.changes.push(
    current ? { kind: "offer", name, action: "updated", fields } : { kind: "offer", name, action: "created" },
  );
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
  const ownsOffers = going.every((offer) => managesOffer(principal, offer) && !adminDecided(offer));
  const ownsRest = going.length < offers.size || (managesCapability(principal, record) && !adminDecided(record));
  if (!ownsOffers || !ownsRest)
    requireAdmin(principal, `delete what another agent or an admin declared or disabled of ${name}`);
}

/** Removes offers from a plan, and the capability with its last one. */
export function planRemoval(
  plan: CapabilityPlan,
  tenant: string,
  goes: (offer: OfferRecord, key: string) => boolean,
): void {
  for (const [key, offer] of plan.offers) {
    if (!goes(offer, key)) continue;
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
    .map((key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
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
