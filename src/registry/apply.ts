import type { Audit } from "../access/audit.js";
import { type Principal, requireAdmin } from "../access/principal.js";
import { ACCESS_KEY, EMPTY_POLICY, own, type Rights } from "../access/rights.js";
import { checkHostGrants } from "../access/tokens.js";
import { Refusal } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import { printDeclarations } from "../declarations/print.js";
import type { Policy, SourceFile } from "../declarations/types.js";
import { type Directory, WRITE_LIMITS } from "../stores/directory.js";
import { auditChanges } from "./audit-changes.js";
import { type Catalogue, managesOffer } from "./catalogue.js";
import { type Declared, type DeclareOptions, type DeclareParts, declare } from "./declare.js";
import { loadFor } from "./loader.js";
import { checkRemoval, differing } from "./plan.js";
import { policyWarnings } from "./policy-warnings.js";
import type { OfferRecord, RegistryChange } from "./records.js";
import { mapInTurns } from "./writer.js";

export interface ApplyOptions extends Pick<DeclareOptions, "dryRun" | "signal" | "onProgress"> {
  prune?: boolean;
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
  { prune, ...options }: ApplyOptions,
): Promise<Declared> {
  const { signal, onProgress } = options;
  const { declarations, policy } = await loadFor(principal, files, parts.limits, {
    signal,
    onProgress: (done, total) => onProgress?.("reading", done, total),
  });
  await parts.directory.catchUp();
  const policyChanges = policy ? planPolicy(parts.rights, principal, policy) : [];
  const appliedBefore = ({ author }: OfferRecord): boolean =>
    author.by !== "register" && author.agent === principal.agent;
  const declared = await declare(parts, principal, declarations, {
    ...options,
    by: principal.admin ? "admin" : "apply",
    prune: prune ? appliedBefore : undefined,
    checkPruning: (plan, goes) => checkRemoval(plan, principal, goes),
    // The policy goes first, so that no new capability is callable without its rules.
    async beforeWriting() {
      if (policyChanges.length === 0) return;
      await parts.directory.write({
        put: [{ key: ACCESS_KEY.policy(principal.tenant), value: JSON.stringify(policy) }],
      });
      await auditChanges(parts.audit, principal, policyChanges);
    },
  });
  const unchanged = declared.unchanged + (policy && policyChanges.length === 0 ? 1 : 0);
  const doubts = policy ? policyWarnings(policy, parts.catalogue.list(principal.tenant), declarations) : [];
  return {
    ...declared,
    unchanged,
    warnings: [...doubts, ...declared.warnings],
    changes: [...policyChanges, ...declared.changes],
  };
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

/** The declarations that the agent manages and, for an admin who names none, the policy. */
export async function exportYaml(
  { catalogue, rights }: { catalogue: Catalogue; rights: Rights },
  principal: Principal,
  names: string[],
): Promise<string> {
  const { tenant } = principal;
  const capabilities = catalogue.list(tenant).filter(({ name }) => names.length === 0 || names.includes(name));
  const declarations = capabilities
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap(({ record, offers }) =>
      [...offers.values()]
        .filter((offer) => managesOffer(principal, offer.capability, offer) && offer.spec.endpoint?.type !== "peer")
        // The owner's comes first, so that applying the file elsewhere keeps the owner.
        .sort((a, b) => Number(b.spec.agent === record.owner) - Number(a.spec.agent === record.owner))
        .map(({ spec }) => ({ capability: record.spec, offer: spec })),
    );
  const missing = names.find((name) => !declarations.some(({ capability }) => capability.name === name));
  if (missing !== undefined) throw new Refusal("not_found", `${principal.agent} manages no offer of ${missing}.`);
  const documents = await mapInTurns(declarations, (declaration) => printDeclarations([declaration]));
  const policy = rights.policy(tenant);
  if (principal.admin && names.length === 0 && policy !== EMPTY_POLICY) documents.push(printDeclarations([], policy));
  return documents.length > 0 ? documents.join("---\n") : printDeclarations([]);
}
