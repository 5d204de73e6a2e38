import type { Audit } from "../access/audit.js";
import type { Principal } from "../access/principal.js";
import type { Limits } from "../base/limits.js";
import { tooLarge } from "../base/payloads.js";
import type { Directory } from "../stores/directory.js";
import { auditChanges } from "./audit-changes.js";
import type { Catalogue } from "./catalogue.js";
import { checkIncoming, type Hold, type HoldParts, withHold } from "./holds.js";
import type { Overlays } from "./overlays.js";
import type { CapabilityPlan } from "./plan.js";
import { REGISTRY_KEY, type RegistryChange } from "./records.js";
import type { CapabilityIndex } from "./routables.js";
import { sumUpWarnings } from "./warnings.js";
import { mapInTurns, storedValue, writePlans } from "./writer.js";

export interface CommitOptions {
  dryRun?: boolean;
  signal?: AbortSignal;
  onProgress?(stage: "reading" | "checking" | "embedding" | "comparing" | "writing", done: number, total: number): void;
  /** Sees the plans before anything costly is done, and may refuse them. */
  onPlanned?(plans: CapabilityPlan[]): Promise<void>;
  /** The overlays that will hold, where the same apply changes them. */
  overlays?: Overlays;
  /** In a dry run, is given the plans as they would be written. */
  onForeseen?(plans: CapabilityPlan[]): void;
  /** Runs once everything has been checked, before the first capability is written. */
  beforeWriting?(): Promise<void>;
}

export interface CommitResult {
  changes: RegistryChange[];
  warnings: string[];
}

const MAX_WARNINGS = 50;

export interface CommitParts extends HoldParts {
  directory: Directory;
  catalogue: Catalogue;
  index: CapabilityIndex;
  audit: Audit;
  limits: Limits;
}

/**
 * Checks the plans of these capabilities against the quota and other owners' examples, writes them, and returns once
 * those that are not held can be routed to. `plan` runs again for each write.
 */
export async function commitPlans(
  parts: CommitParts,
  principal: Principal,
  names: string[],
  plan: (name: string) => CapabilityPlan,
  options: CommitOptions,
): Promise<CommitResult> {
  const { dryRun, signal, onProgress, beforeWriting } = options;
  const { holds, warnings, plans } = await checkPlans(parts, principal, names, plan, options);
  if (dryRun) {
    options.onForeseen?.(plans.map((planned) => holdPlan(parts.catalogue, planned, holds)));
    return { changes: plans.flatMap((planned) => planned.changes), warnings };
  }
  // A large apply would otherwise keep a second copy of every record while it writes.
  plans.length = 0;

  signal?.throwIfAborted();
  await beforeWriting?.();
  const changes: RegistryChange[] = [];
  let done = 0;
  let auditing = Promise.resolve();
  async function onWritten(written: CapabilityPlan[]): Promise<void> {
    const made = written.flatMap((planned) => planned.changes);
    changes.push(...made);
    // Each batch's audit rows are committed while the next batch is written.
    const earlier = auditing;
    auditing = auditChanges(parts.audit, principal, made);
    auditing.catch(() => {});
    await earlier;
    done += written.length;
    onProgress?.("writing", done, names.length);
  }
  await writePlans(
    parts.directory,
    principal.tenant,
    names,
    (name) => holdPlan(parts.catalogue, plan(name), holds),
    onWritten,
  );
  await auditing;
  await parts.index.settled(principal.tenant);
  return { changes, warnings };
}

async function checkPlans(
  parts: CommitParts,
  principal: Principal,
  names: string[],
  plan: (name: string) => CapabilityPlan,
  { signal, onProgress, onPlanned, overlays = parts.catalogue.overlays(principal.tenant) }: CommitOptions,
): Promise<{ plans: CapabilityPlan[]; warnings: string[]; holds: Map<string, Hold> }> {
  let checked = 0;
  const plans = await mapInTurns(names, (name) => {
    onProgress?.("checking", checked++, names.length);
    return plan(name);
  });
  await onPlanned?.(plans);
  await checkQuota(parts, principal.tenant, plans, overlays);
  const { holds, notices, lookAlikes } = await checkIncoming(parts, principal, plans, overlays, { signal, onProgress });
  const all = [...notices, ...sumUpWarnings(plans), ...lookAlikes];
  const more = all.length - MAX_WARNINGS;
  const warnings = all.slice(0, MAX_WARNINGS);
  if (more > 0)
    warnings.push(`There are ${more} more warnings; see \`reach pending\`, and \`reach report\` for overlaps.`);
  return { holds, warnings, plans };
}

function holdPlan(catalogue: Catalogue, plan: CapabilityPlan, holds: Map<string, Hold>): CapabilityPlan {
  const { tenant, name, record } = plan;
  if (!record || !holds.has(name) || record.held === holds.get(name)) return plan;
  const dirty = new Set([REGISTRY_KEY.capability(tenant, name), ...plan.dirty]);
  return { ...plan, record: withHold(record, holds.get(name), catalogue.get(tenant, name)), dirty };
}

async function checkQuota(
  { catalogue, directory, limits }: CommitParts,
  tenant: string,
  plans: CapabilityPlan[],
  overlays: Overlays,
): Promise<void> {
  const size = (value: string | undefined): number => Buffer.byteLength(value ?? "");
  const growth = await mapInTurns(plans, (plan) =>
    [...plan.dirty].reduce((sum, key) => sum + size(storedValue(plan, key)) - size(directory.get(key)?.value), 0),
  );
  const before = catalogue.overlays(tenant);
  const overlaid = [
    ...plans.flatMap(({ name, record }) => (record && !catalogue.get(tenant, name) ? name : [])),
    ...(overlays === before ? [] : catalogue.list(tenant).map(({ name }) => name)),
  ];
  const overlayGrowth = await mapInTurns(
    overlaid,
    (name) => overlays.bytesOf(name) - (catalogue.get(tenant, name) ? before.bytesOf(name) : 0),
  );
  const added = [...growth, ...overlayGrowth].reduce((sum, bytes) => sum + bytes, 0);
  const total = catalogue.bytes(tenant) + added;
  if (added > 0 && total > limits.tenant_declaration_bytes) {
    throw tooLarge("the tenant's declarations", total, limits, "tenant_declaration_bytes");
  }
}
