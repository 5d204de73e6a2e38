import type { Audit } from "../access/audit.js";
import { type Principal, requireAdmin } from "../access/principal.js";
import { ACCESS_KEY, EMPTY_POLICY, own, type Rights } from "../access/rights.js";
import { checkHostGrants } from "../access/tokens.js";
import { Refusal } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import { printDeclarations } from "../declarations/print.js";
import type { Declaration, Overlay, Policy, SourceFile } from "../declarations/types.js";
import { type Directory, WRITE_LIMITS } from "../stores/directory.js";
import { auditChanges } from "./audit-changes.js";
import { type Catalogue, managesOffer } from "./catalogue.js";
import { type Declared, type DeclareOptions, type DeclareParts, declare } from "./declare.js";
import { lostByCapability, type Terms, termsOf } from "./diff/loosened.js";
import { lostByPolicy } from "./diff/lost-protections.js";
import { loadFor } from "./loader.js";
import { Overlays } from "./overlays.js";
import { checkRemoval, differing } from "./plan.js";
import { overlayWarnings, planOverlays, writeOverlays } from "./plan-overlays.js";
import { policyWarnings } from "./policy-warnings.js";
import { type Proposal, proposedCapabilities } from "./proposal.js";
import { type OfferRecord, REGISTRY_KEY, type RegistryChange, withoutOverlays } from "./records.js";
import { mapInTurns } from "./writer.js";

const MOST_LOSSES = 20;

export interface ApplyOptions extends Pick<DeclareOptions, "dryRun" | "signal" | "onProgress"> {
  prune?: boolean;
  /** In a dry run, is given what the apply would leave. */
  onProposal?(proposal: Proposal): void;
}

export interface ApplyParts extends DeclareParts {
  directory: Directory;
  catalogue: Catalogue;
  rights: Rights;
  audit: Audit;
  limits: Limits;
}

export async function applyFiles(
  parts: ApplyParts,
  principal: Principal,
  files: SourceFile[],
  { prune, onProposal, ...options }: ApplyOptions,
): Promise<Declared> {
  const { catalogue, directory, rights } = parts;
  const { tenant } = principal;
  const { signal, onProgress } = options;
  const { declarations, policy, overlays } = await loadFor(principal, files, parts.limits, {
    signal,
    onProgress: (done, total) => onProgress?.("reading", done, total),
  });
  await directory.catchUp();
  const policyChanges = policy ? planPolicy(rights, principal, policy) : [];
  const overlaysRevision = directory.get(REGISTRY_KEY.overlays(tenant))?.revision ?? 0;
  // Files that hold no overlay do not prune overlays, so that `import | apply --prune` cannot remove a protection.
  const overlayPlan = overlays && planOverlays(catalogue.overlays(tenant), principal, overlays, prune);
  const overlayChanges = overlayPlan?.changes ?? [];
  const overlaysAfter = overlayPlan?.after ?? catalogue.overlays(tenant);
  const appliedBefore = ({ author }: OfferRecord): boolean =>
    author.by !== "register" && author.agent === principal.agent;
  const lost = policy ? lostByPolicy(rights.policy(tenant), policy) : [];
  const touched = overlayChanges.length > 0 ? catalogue.list(tenant) : declarations.map(({ capability }) => capability);
  const earlier = new Map(touched.map(({ name }) => [name, termsOf(catalogue.get(tenant, name))]));
  let proposal: Proposal | undefined;
  const declared = await declare(parts, principal, declarations, {
    ...options,
    by: principal.admin ? "admin" : "apply",
    overlays: overlayPlan?.after,
    prune: prune ? appliedBefore : undefined,
    checkPruning: (plan, goes) => checkRemoval(plan, principal, goes),
    onForeseen(plans) {
      proposal = { plans, overlays: overlaysAfter, policy: policy ?? rights.policy(tenant) };
      onProposal?.(proposal);
    },
    // Overlays and the policy go first, so that no new capability is callable without its protections.
    async beforeWriting() {
      const kept = overlayChanges.filter(({ action }) => action !== "deleted");
      if (overlays && kept.length > 0) {
        const { after } = planOverlays(catalogue.overlays(tenant), principal, overlays);
        await writeOverlays(directory, tenant, after, overlaysRevision);
        await auditChanges(parts.audit, principal, kept);
      }
      if (policyChanges.length === 0) return;
      await directory.write({ put: [{ key: ACCESS_KEY.policy(tenant), value: JSON.stringify(policy) }] });
      await auditChanges(parts.audit, principal, policyChanges);
    },
  });
  if (!options.dryRun) await deleteOverlays(parts, principal, overlayChanges);
  const unchanged = declared.unchanged + (policy && policyChanges.length === 0 ? 1 : 0) + (overlayPlan?.unchanged ?? 0);
  const doubts = policy ? policyWarnings(policy, catalogue.list(tenant), declarations) : [];
  const changes = [...policyChanges, ...overlayChanges, ...declared.changes];
  const unmatched = principal.admin
    ? warnOfOverlays(catalogue, tenant, overlaysAfter, declarations, changes, overlays)
    : [];
  // A diff shows them as breaking.
  const losses = onProposal ? [] : warnOfLosses([...lost, ...(await lostSince(earlier, catalogue, tenant, proposal))]);
  return { ...declared, unchanged, warnings: [...losses, ...doubts, ...unmatched, ...declared.warnings], changes };
}

/** A dry run has written nothing, so it is judged by its proposal. */
async function lostSince(
  earlier: Map<string, Terms | undefined>,
  catalogue: Catalogue,
  tenant: string,
  proposal: Proposal | undefined,
): Promise<string[]> {
  const proposed = proposal && (await proposedCapabilities(catalogue, tenant, proposal));
  const losses = await mapInTurns([...earlier], ([name, terms]) =>
    lostByCapability(terms, termsOf(proposed ? proposed.get(name) : catalogue.get(tenant, name))),
  );
  return losses.flat();
}

function warnOfLosses(lost: string[]): string[] {
  const more = lost.length - MOST_LOSSES;
  const warnings = lost.slice(0, MOST_LOSSES).map((loss) => `This removes a protection: ${loss}.`);
  return more > 0 ? [...warnings, `It removes ${more} more.`] : warnings;
}

/** They go last, so that a capability which is deleted with its overlay is never callable without it. */
async function deleteOverlays(parts: ApplyParts, principal: Principal, changes: RegistryChange[]): Promise<void> {
  const { catalogue, directory } = parts;
  const { tenant } = principal;
  const deleted = changes.filter(({ action }) => action === "deleted");
  if (deleted.length === 0) return;
  const names = new Set(deleted.map(({ name }) => name));
  const rest = new Overlays(catalogue.overlays(tenant).all.filter(({ match }) => !names.has(match)));
  await writeOverlays(directory, tenant, rest, directory.get(REGISTRY_KEY.overlays(tenant))?.revision ?? 0);
  await auditChanges(parts.audit, principal, deleted);
  await parts.index.settled(tenant);
}

/**
 * Checks the files' overlays, and also those of capabilities that are being deleted, since a renamed capability loses
 * its overlay's protection.
 */
function warnOfOverlays(
  catalogue: Catalogue,
  tenant: string,
  after: Overlays,
  declarations: Declaration[],
  changes: RegistryChange[],
  written: Overlay[] = [],
): string[] {
  const gone = new Set(
    changes.flatMap(({ kind, action, name }) => (kind === "capability" && action === "deleted" ? name : [])),
  );
  const matches = new Set([...written, ...[...gone].flatMap((name) => after.of(name))].map(({ match }) => match));
  if (matches.size === 0) return [];
  const staying = catalogue
    .list(tenant)
    .filter(({ name }) => !gone.has(name))
    .flatMap(({ record, declared }) =>
      [...declared.values()].map(({ spec }) => ({ capability: record.spec, offer: spec })),
    );
  return overlayWarnings(
    after.all.filter(({ match }) => matches.has(match)),
    [...staying, ...declarations],
  );
}

function planPolicy(rights: Rights, principal: Principal, policy: Policy): RegistryChange[] {
  requireAdmin(principal, "apply a policy");
  if (Buffer.byteLength(JSON.stringify(policy)) > WRITE_LIMITS.bytes)
    throw new Refusal("too_large", "A policy may take at most 1 MiB.");
  const current = rights.policy(principal.tenant);
  for (const kind of ["roles", "agents"] as const) {
    for (const [name, { hosts }] of Object.entries(policy[kind])) {
      const before = own<{ hosts: string[] }>(current[kind], name)?.hosts ?? [];
      checkHostGrants(
        principal,
        hosts.filter((host) => !before.includes(host)),
      );
    }
  }
  const fields = differing(current, policy);
  if (fields.length === 0) return [];
  return [
    {
      kind: "policy",
      name: principal.tenant,
      ...(current === EMPTY_POLICY ? { action: "created" } : { action: "updated", fields }),
    },
  ];
}

/** The declarations that the agent manages and, for an admin who names none, the policy and the overlays. */
export async function exportYaml(
  { catalogue, rights }: { catalogue: Catalogue; rights: Rights },
  principal: Principal,
  names: string[],
): Promise<string> {
  const { tenant } = principal;
  const capabilities = catalogue.list(tenant).filter(({ name }) => names.length === 0 || names.includes(name));
  const declarations = capabilities
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap(({ record, offers, declared }) =>
      [...declared.values()]
        .filter(({ key }) => offers.has(key))
        .filter((offer) => managesOffer(principal, offer.capability, offer) && offer.spec.endpoint?.type !== "peer")
        // The owner's comes first, so that applying the file elsewhere keeps the owner.
        .sort((a, b) => Number(b.spec.agent === record.owner) - Number(a.spec.agent === record.owner))
        .map(({ spec }) => ({ capability: withoutOverlays(record).spec, offer: spec })),
    );
  const missing = names.find((name) => !declarations.some(({ capability }) => capability.name === name));
  if (missing !== undefined) throw new Refusal("not_found", `${principal.agent} manages no offer of ${missing}.`);
  const documents = await mapInTurns(declarations, (declaration) => printDeclarations([declaration]));
  const policy = rights.policy(tenant);
  if (principal.admin && names.length === 0 && policy !== EMPTY_POLICY) documents.push(printDeclarations([], policy));
  const { all } = catalogue.overlays(tenant);
  if (principal.admin && names.length === 0 && all.length > 0) documents.push(printDeclarations([], undefined, all));
  return documents.length > 0 ? documents.join("---\n") : printDeclarations([]);
}
