import { randomUUID } from "node:crypto";
import type { Principal } from "../access/principal.js";
import type { Rights } from "../access/rights.js";
import { Refusal } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import type { Directory } from "../stores/directory.js";
import type { Capability, Catalogue, Instance, Offer } from "./catalogue.js";
import { type Declared, type DeclareParts, declare } from "./declare.js";
import { loadFor } from "./loader.js";
import { planRemoval, startPlan } from "./plan.js";
import { agentOf } from "./plan-declarations.js";
import { holderOf, type InstanceRecord, REGISTRY_KEY, type Served } from "./records.js";
import { isWithdrawn } from "./weights.js";
import { writePlans } from "./writer.js";

const DEFAULT_TTL_SECONDS = 15;
const MAX_HEARTBEAT_MS = 5000;
const MOST_INFERRED_NAMED = 5;

export interface Registration {
  instanceId: string;
  ttlMs: number;
  heartbeatMs: number;
  warnings: string[];
}

export interface InstanceParts extends DeclareParts {
  directory: Directory;
  catalogue: Catalogue;
  rights: Rights;
  limits: Limits;
}

export async function register(
  parts: InstanceParts,
  principal: Principal,
  request: { instanceId?: string; declaration: string; unhealthy: string[] },
): Promise<Registration> {
  const { declarations, policy, overlays } = await loadFor(
    principal,
    [{ name: "declaration", text: request.declaration }],
    parts.limits,
  );
  if (policy) throw new Refusal("invalid_declaration", "A registration cannot hold a policy; `reach apply` loads one.");
  if (overlays)
    throw new Refusal("invalid_declaration", "A registration cannot hold an overlay; `reach apply` loads one.");
  const instanceId = request.instanceId || randomUUID();
  const holder = holderOf(principal, instanceId);
  const ttlSeconds = declarations.find((one) => one.heartbeatTtlSeconds)?.heartbeatTtlSeconds ?? DEFAULT_TTL_SECONDS;
  const serves = declarations.map(
    (one): Served => ({
      capability: one.capability.name,
      agent: agentOf(principal, one, "register"),
      version: one.offer.version,
      endpoint: one.offer.endpoint,
      check: one.offer.check,
      unhealthy: request.unhealthy.includes(one.capability.name) || undefined,
    }),
  );
  // The instance is written before its offers, so that none of them ever looks abandoned.
  const beforeWriting = (): Promise<void> =>
    putInstance(parts, holder, { identity: principal.identity, ttlSeconds, serves });
  const declared = await declare(parts, principal, declarations, { by: "register", beforeWriting });
  const warnings = [...declared.warnings, ...describeInferred(declared.inferredEffects)];
  if (parts.catalogue.isDisabled(holder)) warnings.push(`The instance ${instanceId} is disabled, and gets no calls.`);
  const ttlMs = ttlSeconds * 1000;
  return { instanceId, ttlMs, heartbeatMs: Math.min(MAX_HEARTBEAT_MS, Math.floor(ttlMs / 3)), warnings };
}

function describeInferred(inferred: Declared["inferredEffects"]): string[] {
  if (inferred.length === 0) return [];
  const named = inferred.slice(0, MOST_INFERRED_NAMED).map(({ capability, effect }) => `${effect} for ${capability}`);
  const more = inferred.length > named.length ? `, and ${inferred.length - named.length} more` : "";
  return [`No effect is declared, so Reach inferred ${named.join(", ")}${more}.`];
}

async function putInstance(
  { catalogue, directory }: InstanceParts,
  holder: string,
  fields: Pick<InstanceRecord, "identity" | "ttlSeconds" | "serves">,
): Promise<void> {
  const current = catalogue.instance(holder);
  const kept = current?.ttlSeconds === fields.ttlSeconds && (await directory.renewLease(current.lease));
  const lease = kept ? current.lease : await directory.grantLease(fields.ttlSeconds);
  const record: InstanceRecord = { ...fields, lease, registeredAt: kept ? current.registeredAt : Date.now() };
  const [key, value] = [REGISTRY_KEY.instance(holder), JSON.stringify(record)];
  if (directory.get(key)?.value === value || (await directory.write({ put: [{ key, value, lease }] }))) return;
  throw new Refusal("store_unavailable", "The lease ended while registering. Register again.", { retryAfterMs: 100 });
}

/** The agent's own instance, which may have registered on another replica a moment ago. */
export async function findInstance(
  { catalogue, directory }: { directory: Directory; catalogue: Catalogue },
  principal: Principal,
  instanceId: string,
): Promise<Instance | undefined> {
  const holder = holderOf(principal, instanceId);
  if (!catalogue.instance(holder)) await directory.catchUp();
  return catalogue.instance(holder);
}

/** False when the instance must register again. */
export async function heartbeat(parts: InstanceParts, principal: Principal, instanceId: string): Promise<boolean> {
  const instance = await findInstance(parts, principal, instanceId);
  if (!instance) return false;
  // Its calls depend on the rights of the credential that registered it, which a new token must replace.
  if (instance.identity !== principal.identity && !parts.rights.resolve(instance.identity)) return false;
  const collected = instance.serves.some(({ capability, agent, version }) => {
    const offers = parts.catalogue.get(principal.tenant, capability)?.declared;
    if (!offers || offers.has(REGISTRY_KEY.offer(principal.tenant, capability, agent, version))) return false;
    return [...offers.values()].some(({ spec }) => spec.agent === agent);
  });
  return (await parts.directory.renewLease(instance.lease)) && !collected;
}

export async function deregister(parts: InstanceParts, principal: Principal, instanceId: string): Promise<void> {
  const instance = await findInstance(parts, principal, instanceId);
  if (instance) await removeInstance(parts.directory, instance);
}

export async function removeInstance(directory: Directory, { holder, lease }: Instance): Promise<void> {
  await directory.write({ delete: [REGISTRY_KEY.instance(holder)] });
  await directory.revokeLease(lease);
}

/** Deletes each registered version that has no instance while another version of the same agent has one. */
export async function collectVersions(
  { catalogue, directory }: { directory: Directory; catalogue: Catalogue },
  tenant: string,
  names: string[],
): Promise<void> {
  function abandoned(capability: Capability): string[] {
    const offers = [...capability.declared.values()];
    const { weights, record } = capability;
    // An instance that only restarts during a rollout has not been replaced.
    const isRollingOut = ({ spec }: Offer): boolean =>
      record.rollout !== undefined && (weights?.versions.get(spec.version) ?? 0) % 100 > 0;
    const live = (offer: Offer): boolean => catalogue.servers(capability, offer).length > 0;
    const replaces = (next: Offer, old: Offer): boolean =>
      live(next) &&
      (!isWithdrawn(weights, next) || isWithdrawn(weights, old)) &&
      (capability.offers.has(next.key) || !capability.offers.has(old.key));
    return offers
      .filter((offer) => offer.author.by === "register" && !offer.disabled && !live(offer) && !isRollingOut(offer))
      .filter((offer) => offers.some((other) => other.spec.agent === offer.spec.agent && replaces(other, offer)))
      .map((offer) => offer.key);
  }
  function plan(name: string): ReturnType<typeof startPlan> {
    const capability = catalogue.get(tenant, name);
    const planned = startPlan(name, capability);
    const keys = capability && capability.declared.size > 1 ? abandoned(capability) : [];
    if (keys.length > 0) planRemoval(planned, (_, key) => keys.includes(key));
    return planned;
  }
  await writePlans(directory, tenant, names, plan, () => {});
}
