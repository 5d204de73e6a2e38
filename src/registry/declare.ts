import type { Principal } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import { tooLarge } from "../base/payloads.js";
import type { Declaration } from "../declarations/types.js";
import { auditChanges, type RegistryParts } from "./parts.js";
import { agentOf, type CapabilityPlan, planDeclarations, planRemoval, startPlan } from "./plan.js";
import {
  type Authorship,
  type CapabilityRecord,
  type Change,
  type OfferRecord,
  offerName,
  REGISTRY_KEY,
} from "./records.js";
import { type RoutableCapability, toRoutable } from "./routables.js";
import { mapInTurns, storedValue, writePlans } from "./writer.js";

export interface DeclareOptions {
  by: Authorship["by"];
  /** Which of the offers that the declarations leave out are deleted. */
  prune?: (offer: OfferRecord) => boolean;
  /** Throws if the pruning is not allowed. */
  checkPruning?(plan: CapabilityPlan, goes: (offer: OfferRecord, key: string) => boolean): void;
  dryRun?: boolean;
  signal?: AbortSignal;
  onProgress?(stage: "embedding" | "writing", done: number, total: number): void;
  /** Runs once everything has been checked, before the first capability is written. */
  beforeWriting?(): Promise<void>;
}

export interface Declared {
  changes: Change[];
  unchanged: number;
  warnings: string[];
}

const MAX_WARNINGS = 50;

/** Checks declarations whole, stores their vectors, writes what differs, and returns once it can be routed to. */
export async function declare(
  parts: RegistryParts,
  principal: Principal,
  declarations: Declaration[],
  { by, prune, checkPruning, dryRun, signal, onProgress, beforeWriting }: DeclareOptions,
): Promise<Declared> {
  const { catalogue, directory, index } = parts;
  const { tenant } = principal;
  await directory.catchUp();

  const byName = new Map<string, Declaration[]>();
  if (prune) for (const { name } of catalogue.list(tenant)) byName.set(name, []);
  for (const one of declarations) byName.set(one.capability.name, [...(byName.get(one.capability.name) ?? []), one]);
  const holds = new Map<string, CapabilityRecord["held"]>();

  function plan(name: string): CapabilityPlan {
    const declared = byName.get(name) as Declaration[];
    const planned = startPlan(name, catalogue.get(tenant, name));
    if (declared.length > 0) planDeclarations(planned, principal, declared, by);
    const keys = declared.map((one) =>
      REGISTRY_KEY.offer(tenant, name, agentOf(principal, one, by), one.offer.version),
    );
    if (prune) {
      const goes = (offer: OfferRecord, key: string): boolean => !keys.includes(key) && prune(offer);
      checkPruning?.(planned, goes);
      planRemoval(planned, tenant, goes);
    }
    if (by !== "register") warnOfOtherVersions(planned, keys);
    if (planned.record && holds.has(name) && planned.record.held !== holds.get(name)) {
      planned.record = { ...planned.record, held: holds.get(name) };
      planned.dirty = new Set([REGISTRY_KEY.capability(tenant, name), ...planned.dirty]);
    }
    return planned;
  }

  const names = [...byName.keys()];
  const plans = await mapInTurns(names, plan);
  await checkEndpoints(parts, principal, declarations, by);
  await checkQuota(parts, tenant, plans);
  const warnings = plans.flatMap((planned) => planned.warnings);
  let changes = plans.flatMap((planned) => planned.changes);
  const unchanged = plans.reduce(
    (sum, { name, changes }) => sum + (changes.length > 0 ? 0 : (byName.get(name)?.length ?? 0)),
    0,
  );

  const incoming = (await mapInTurns(plans, (planned) => changedTexts(parts, tenant, planned))).flat();
  if (incoming.length > 0) {
    const owners = new Map(plans.map(({ name, record }) => [name, record?.owner]));
    const ownerOf = (name: string): string | undefined => owners.get(name) ?? catalogue.get(tenant, name)?.record.owner;
    try {
      await index.prepare(tenant, incoming, {
        signal,
        onProgress: (done, total) => onProgress?.("embedding", done, total),
      });
      const overlaps = await index.overlaps(tenant, incoming);
      for (const { name } of incoming) holds.set(name, undefined);
      for (const { capability, other, capturedExamples } of overlaps) {
        const registered = catalogue.get(tenant, other);
        const theirs =
          registered && ownerOf(other) !== ownerOf(capability) && registered.record.author.agent !== principal.agent;
        if (!principal.admin && theirs && capturedExamples.length > 0) {
          holds.set(capability, "captures");
          warnings.unshift(
            `${capability} would capture another owner's examples, so it is callable only by name until an admin runs: reach enable ${capability}`,
          );
        } else if (principal.admin || !theirs)
          warnings.push(`${capability} is hard to tell from ${other}. Give both example_queries or not_for.`);
        else
          warnings.push(
            `${capability} is hard to tell from another owner's capability. Give it example_queries or not_for.`,
          );
      }
    } catch (error) {
      if (!(error instanceof Refusal) || error.reason !== "index_unavailable") throw error;
      if (!principal.admin) for (const { name } of incoming) holds.set(name, "unchecked");
      const until = principal.admin ? "it is back" : "they are declared again once it is back";
      warnings.push(`The index is unavailable, so new capabilities are callable only by name until ${until}.`);
    }
  }

  if (!dryRun) {
    signal?.throwIfAborted();
    await beforeWriting?.();
    changes = [];
    let done = 0;
    await writePlans(directory, tenant, names, plan, async (written) => {
      const made = written.flatMap((planned) => planned.changes);
      changes.push(...made);
      await auditChanges(parts, principal, made);
      done += written.length;
      onProgress?.("writing", done, names.length);
    });
    await index.settled(tenant);
  }
  const more =
    warnings.length > MAX_WARNINGS
      ? [`There are ${warnings.length - MAX_WARNINGS} more warnings; \`reach report\` lists overlaps.`]
      : [];
  return { changes, unchanged, warnings: [...warnings.slice(0, MAX_WARNINGS), ...more] };
}

function changedTexts(
  { catalogue }: RegistryParts,
  tenant: string,
  { name, record, offers, dirty }: CapabilityPlan,
): RoutableCapability[] {
  if (!record || dirty.size === 0) return [];
  const current = catalogue.get(tenant, name);
  const routable = toRoutable(record, offers.values());
  const same =
    current && JSON.stringify(toRoutable(current.record, current.offers.values())) === JSON.stringify(routable);
  return same && record.held !== "unchecked" ? [] : [routable];
}

function warnOfOtherVersions(plan: CapabilityPlan, declaredKeys: string[]): void {
  const agents = declaredKeys.map((key) => plan.offers.get(key)?.spec.agent);
  for (const [key, { spec }] of plan.offers) {
    if (spec.endpoint && agents.includes(spec.agent) && !declaredKeys.includes(key)) {
      plan.warnings.push(
        `The offer ${offerName(plan.name, spec)} still gets calls; --prune or \`reach delete\` removes it.`,
      );
    }
  }
}

async function checkEndpoints(
  { guard, credentials }: RegistryParts,
  principal: Principal,
  declarations: Declaration[],
  by: Authorship["by"],
): Promise<void> {
  const checked = new Set<string>();
  for (const declaration of declarations) {
    const { endpoint } = declaration.offer;
    if (!endpoint || !("url" in endpoint) || endpoint.type === "sql" || endpoint.url === undefined) continue;
    const { url, credential } = endpoint;
    try {
      const origin = url.split("/", 3).join("/");
      if (!checked.has(origin)) await guard.check(url, principal.hosts);
      checked.add(origin);
      // Whoever applies an offer decides where it leads, so a credential must be theirs too.
      const agents = [agentOf(principal, declaration, by), ...(principal.admin ? [] : [principal.agent])];
      if (credential)
        for (const agent of agents) credentials.check({ name: credential, tenant: principal.tenant, agent, url });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const { file, line } = declaration.origin;
      const fields = [{ file, line, field: "endpoint", message: error.message }];
      throw new Refusal(error.reason, `${file}:${line}: ${error.message}`, { ...error.details, fields });
    }
  }
}

async function checkQuota(
  { catalogue, directory, limits }: RegistryParts,
  tenant: string,
  plans: CapabilityPlan[],
): Promise<void> {
  const size = (value: string | undefined): number => Buffer.byteLength(value ?? "");
  const growth = await mapInTurns(plans, (plan) =>
    [...plan.dirty].reduce((sum, key) => sum + size(storedValue(plan, key)) - size(directory.get(key)?.value), 0),
  );
  const added = growth.reduce((sum, bytes) => sum + bytes, 0);
  const total = catalogue.bytes(tenant) + added;
  if (added > 0 && total > limits.tenant_declaration_bytes) {
    throw tooLarge("the tenant's declarations", total, limits, "tenant_declaration_bytes");
  }
}
