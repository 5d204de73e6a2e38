import { isDeepStrictEqual } from "node:util";
import { type Principal, requireProvide } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import type { Declaration } from "../declarations/types.js";
import { managesCapability, managesOffer } from "./catalogue.js";
import { type CapabilityPlan, compareVersions, differing, putOffer, putRecord, putSpec } from "./plan.js";
import { planUpstreamValues } from "./plan-upstream.js";
import {
  type Authorship,
  acceptsIntent,
  type CapabilityRecord,
  type OfferRecord,
  offerName,
  REGISTRY_KEY,
  type UpstreamValues,
} from "./records.js";
import { declaredRule, isAccepted } from "./standing.js";
import { CAPABILITY_FIELDS, pick, sortChanges, type UpstreamField, valuesOf, withValues } from "./upstream.js";
import { weightWarnings } from "./weights.js";

/** Who declares, and in which way. */
export interface Declarer {
  principal: Principal;
  by: Authorship["by"];
  /** Whether another agent of the tenant holds a `provide` grant of exactly this name. */
  hasExactGrant(agent: string, name: string): boolean;
}

export function agentOf(principal: Principal, { capability, offer }: Declaration, by: Authorship["by"]): string {
  return offer.agent ?? (by === "register" ? principal.agent : capability.name);
}

/** Adds declarations of one capability to its plan. Throws `permission_denied`; writes nothing. */
export function planDeclarations(plan: CapabilityPlan, declarer: Declarer, declarations: Declaration[]): void {
  const { principal, by } = declarer;
  requireProvide(principal, plan.name);
  for (const { agent } of declarations.map(({ offer }) => offer)) {
    if (agent === undefined || agent === principal.agent || principal.admin) continue;
    const message = `${plan.name} is declared for the agent ${agent}, but the token is ${principal.agent}'s.`;
    throw new Refusal("permission_denied", message);
  }
  const agents = declarations.map((declaration) => agentOf(principal, declaration, by));
  const owner = ownerAfter(plan.record, declarations, agents, by);
  const [newest] = declarations
    .filter((_, index) => agents[index] === owner)
    .sort((a, b) => compareVersions(b.offer.version, a.offer.version));
  const setsTexts = newest !== undefined && maySetTexts(plan, declarer, newest);
  const offers = declarations.map((declaration, index) => {
    const agent = agents[index] as string;
    const key = REGISTRY_KEY.offer(plan.tenant, plan.name, agent, declaration.offer.version);
    const ownsTexts = setsTexts && declaration === newest;
    return { agent, key, ownsTexts, ...holdBack(plan, declarer, declaration, key, ownsTexts) };
  });
  const leading = offers.find(({ ownsTexts }) => ownsTexts);
  if (leading) planTexts(plan, declarer, leading.declaration, owner);
  for (const { agent, key, declaration, proposed } of offers) {
    if (agent !== owner && differing(plan.record?.spec, declaration.capability).length > 0) {
      plan.warnings.push(
        `${plan.name} belongs to ${owner}, whose texts, effect and access rule stay; ${agent} adds only an offer.`,
      );
    }
    // An apply leaves what waits to the next reading of the server.
    const restates = by === "register" || principal.importer;
    if (planOffer(plan, declarer, declaration, key, agent) && restates) planUpstreamValues(plan, key, {}, proposed);
  }
}

/** An admin's apply takes ownership, unless it only adds an offer to what an admin has declared in the same words. */
function ownerAfter(
  current: CapabilityRecord | undefined,
  declarations: Declaration[],
  agents: string[],
  by: Authorship["by"],
): string {
  if (!current) return agents[0] as string;
  if (by !== "admin" || agents.includes(current.owner)) return current.owner;
  const agrees = declarations.every(({ capability }) => differing(current.spec, capability).length === 0);
  return current.author.by === "admin" && agrees ? current.owner : (agents[0] as string);
}

function maySetTexts(plan: CapabilityPlan, { principal, by }: Declarer, declaration: Declaration): boolean {
  const { record: current, name } = plan;
  if (!current) return true;
  const older = by === "register" && compareVersions(declaration.offer.version, current.version) < 0;
  const outranked = current.author.by === "admin" && by !== "admin";
  if (!older && !outranked && managesCapability(principal, current)) return true;
  const whose = older ? `version ${current.version}` : current.author.agent;
  if (differing(current.spec, declaration.capability).length > 0)
    plan.warnings.push(`${name} keeps the texts, effect and access rule of ${whose}.`);
  return false;
}

/**
 * Link and federation pass on what an MCP server or a peer says, which nobody here has reviewed. Wherever a new value
 * in such a declaration has to wait for acceptance, this puts back the value that is in use.
 */
function holdBack(
  { record, offers }: CapabilityPlan,
  { principal, by }: Declarer,
  declaration: Declaration,
  key: string,
  ownsTexts: boolean,
): { declaration: Declaration; proposed?: Partial<UpstreamValues> } {
  const upstream = principal.importer ? { trusted: true } : by === "register" && declaration.offer.upstream;
  if (!upstream || !record) return { declaration };
  const said = valuesOf(declaration);
  const inUse = valuesOf({
    capability: ownsTexts ? record.spec : declaration.capability,
    offer: offers.get(key)?.spec ?? declaration.offer,
  });
  const { proposed = {} } = sortChanges(inUse, said, upstream.trusted === true);
  const waiting = Object.keys(proposed) as UpstreamField[];
  const kept = withValues(declaration, pick(inUse, waiting));
  if (waiting.some((field) => CAPABILITY_FIELDS.includes(field)) && kept.capability.effect === record.spec.effect)
    kept.capability.effectInferred = record.spec.effectInferred;
  return { declaration: kept, proposed };
}

function planTexts(plan: CapabilityPlan, declarer: Declarer, { capability, offer }: Declaration, owner: string): void {
  const { record: current, name } = plan;
  const { principal, by } = declarer;
  const { version } = offer;
  const author = { agent: principal.agent, by };
  if (!current) {
    putRecord(plan, { spec: capability, owner, version, author });
    plan.changes.push({ kind: "capability", name, action: "created" });
    return;
  }
  const promoted = by === "admin" && current.author.by !== "admin";
  // An applied tool's owner is named after the tool, so the name can stay while the capability changes hands.
  const changesHands = owner !== current.owner || (promoted && offer.agent !== current.author.agent);
  const changed = differing(current.spec, capability).length > 0;
  if (!changed && version === current.version && !promoted && !changesHands) return;
  const held = by === "admin" && current.held === "captures" ? undefined : current.held;
  putRecord(plan, { ...current, owner, version, author, held });
  putSpec(plan, capability, changesHands ? ["owner"] : []);
  if (!changesHands) return;
  planHandover(plan, declarer, current, offer.agent);
  plan.warnings.push(
    `${name} was ${current.owner === name ? current.author.agent : current.owner}'s, and this apply takes it over.`,
  );
}

/**
 * Offers that the earlier owner accepted must be accepted again, except those that the new owner would not have to
 * accept.
 */
function planHandover(plan: CapabilityPlan, declarer: Declarer, before: CapabilityRecord, named?: string): void {
  const ownerChanges = (before.ownerChanges ?? 0) + 1;
  const waiting = [...new Set([...(before.waitingExamples ?? []), ...(before.acceptedExamples ?? [])])];
  putRecord(plan, {
    ...(plan.record as CapabilityRecord),
    ownerChanges,
    acceptedExamples: undefined,
    waitingExamples: waiting.length > 0 ? waiting : undefined,
    rejected: undefined,
    // The earlier owner's rollout could withdraw the new owner's version.
    rollout: before.author.by !== "admin" && before.rollout?.by === before.author.agent ? undefined : before.rollout,
  });
  for (const [key, offer] of plan.offers) {
    const { agent, by } = offer.author;
    if (by !== "admin" && (agent === named || declarer.hasExactGrant(agent, plan.name)))
      putOffer(plan, key, { ...offer, acceptedAt: ownerChanges });
  }
}

/** False when the offer is not the declarer's to change. */
function planOffer(
  plan: CapabilityPlan,
  { principal, by }: Declarer,
  { capability, offer }: Declaration,
  key: string,
  agent: string,
): boolean {
  const record = plan.record as CapabilityRecord;
  const current = plan.offers.get(key);
  const spec = { ...offer, agent };
  if (by === "register") {
    spec.acceptsIntent ??= acceptsIntent(spec) || undefined;
    spec.endpoint = current?.spec.endpoint;
    spec.check = current?.spec.check;
  }
  const name = offerName(plan.name, spec);
  const fields = current ? differing(current.spec, spec) : [];
  if (current?.author.by === "admin" && by !== "admin") {
    if (by === "register" && !managesOffer(principal, plan.name, current))
      plan.warnings.push(`This instance gets no calls of ${plan.name} unless its token has: --provide ${plan.name}`);
    else if (fields.length > 0)
      plan.warnings.push(
        `The offer ${name} stays as ${current.author.agent} applied it; declare another version to change it.`,
      );
    return false;
  }
  if (current && !managesOffer(principal, plan.name, current)) {
    if (fields.length === 0) return false;
    const message = `The offer ${name} was applied by ${current.author.agent}. Name your own agent in the file.`;
    throw new Refusal("permission_denied", message);
  }

  const others = [...plan.offers.values()].filter((other) => other.spec.agent === agent);
  const accepted =
    managesCapability(principal, record) ||
    principal.provide.includes(plan.name) ||
    others.some((other) => isAccepted(record, other) && managesOffer(principal, plan.name, other));
  const rule = declaredRule(capability.access, [offer.endpoint, offer.check, spec.endpoint, spec.check]);
  const sameRule = current && isDeepStrictEqual(current.access ?? record.spec.access, capability.access);
  if (current && fields.length === 0) {
    const promoted = by === "admin" && current.author.by !== "admin";
    const newCredential = current.accessUnstated && !rule.accessUnstated;
    if (sameRule && !newCredential && !promoted && accepted === isAccepted(record, current)) return true;
  }

  const applied = by === "register" ? current : undefined;
  // If an admin has disabled all of an agent's offers, the agent cannot get around that by declaring a new version.
  const shutOut = !current && by !== "admin" && others.length > 0 && others.every((other) => other.disabled);
  const next: OfferRecord = {
    spec,
    author: applied?.author ?? { agent: principal.agent, by },
    hosts: applied ? applied.hosts : spec.endpoint && principal.hosts,
    disabled: shutOut || current?.disabled,
    acceptedAt: accepted ? record.ownerChanges : "never",
    ...rule,
    acceptedAccess: sameRule ? current?.acceptedAccess : undefined,
    proposed: current?.proposed,
  };
  putOffer(plan, key, next);
  plan.warnings.push(...weightWarnings(record, next, current));
  if (!current) plan.changes.push({ kind: "offer", name, action: "created" });
  // A new rule of the whole capability is listed once, as the capability's change.
  else if (fields.length > 0 || plan.changes.length === 0)
    plan.changes.push({ kind: "offer", name, action: "updated", fields: sameRule ? fields : [...fields, "access"] });
  return true;
}
