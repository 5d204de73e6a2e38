import type { Principal } from "../access/principal.js";
import type { Rights } from "../access/rights.js";
import type { AddressGuard } from "../adapters/address-guard.js";
import type { Credentials } from "../adapters/credentials.js";
import { Refusal } from "../base/errors.js";
import type { Declaration, Effect } from "../declarations/types.js";
import type { Directory } from "../stores/directory.js";
import { type Catalogue, managesOffer } from "./catalogue.js";
import { type CommitOptions, type CommitParts, type CommitResult, commitPlans } from "./commit.js";
import { pendingOf } from "./pending.js";
import { type CapabilityPlan, planRemoval, putRecord, startPlan } from "./plan.js";
import { agentOf, type Declarer, planDeclarations } from "./plan-declarations.js";
import { type Authorship, type OfferRecord, offerName, REGISTRY_KEY } from "./records.js";

export interface DeclareOptions extends Omit<CommitOptions, "onPlanned"> {
  by: Authorship["by"];
  /** Which of the offers that the declarations leave out are deleted. */
  prune?: (offer: OfferRecord) => boolean;
  /** Throws if the pruning is not allowed. */
  checkPruning?(plan: CapabilityPlan, goes: (offer: OfferRecord, key: string) => boolean): void;
}

export interface Declared extends CommitResult {
  unchanged: number;
  /** The capabilities whose effect nothing declares, where they are new or have changed. */
  inferredEffects: { capability: string; effect: Effect }[];
}

export interface DeclareParts extends CommitParts {
  directory: Directory;
  catalogue: Catalogue;
  rights: Rights;
  guard: AddressGuard;
  credentials: Credentials;
}

/** Checks declarations whole, and writes what differs. */
export async function declare(
  parts: DeclareParts,
  principal: Principal,
  declarations: Declaration[],
  { by, prune, checkPruning, ...options }: DeclareOptions,
): Promise<Declared> {
  const { catalogue, directory, rights } = parts;
  const { tenant } = principal;
  await directory.catchUp();

  const byName = new Map<string, Declaration[]>();
  if (prune) for (const { name } of catalogue.list(tenant)) byName.set(name, []);
  for (const one of declarations) byName.set(one.capability.name, [...(byName.get(one.capability.name) ?? []), one]);
  const newTools = by === "register" ? findNewTools(catalogue, principal, declarations) : new Set<string>();
  const servers = new Set(prune ? declarations.flatMap(({ offer }) => mcpUrlsOf(offer)) : []);
  const declarer: Declarer = {
    principal,
    by,
    hasExactGrant: (agent, name) => rights.principalsOf(tenant, agent).some(({ provide }) => provide.includes(name)),
  };

  function plan(name: string): CapabilityPlan {
    const declared = byName.get(name) as Declaration[];
    const current = catalogue.get(tenant, name);
    const planned = startPlan(name, current, tenant);
    if (declared.length > 0) planDeclarations(planned, declarer, declared);
    if (planned.record && !current && newTools.has(name))
      putRecord(planned, { ...planned.record, disabled: true, unreviewed: true });
    const keys = declared.map((one) =>
      REGISTRY_KEY.offer(tenant, name, agentOf(principal, one, by), one.offer.version),
    );
    if (prune) {
      // No file can hold a server's new tool yet, and if it were deleted nobody would be asked about it again.
      const waits = ({ spec }: OfferRecord): boolean =>
        declared.length === 0 && !!planned.record?.unreviewed && mcpUrlsOf(spec).some((url) => servers.has(url));
      const goes = (offer: OfferRecord, key: string): boolean => !keys.includes(key) && prune(offer) && !waits(offer);
      checkPruning?.(planned, goes);
      planRemoval(planned, goes);
    }
    if (by !== "register") warnOfOtherVersions(planned, keys);
    if (declared.length > 0) warnOfPending(planned, keys);
    return planned;
  }

  const { overlays = catalogue.overlays(tenant) } = options;
  let unchanged = 0;
  const inferredEffects: Declared["inferredEffects"] = [];
  async function onPlanned(plans: CapabilityPlan[]): Promise<void> {
    await checkEndpoints(parts, principal, declarations, by);
    for (const { name, record, changes } of plans) {
      if (changes.length === 0) unchanged += byName.get(name)?.length ?? 0;
      const isInferred = record?.spec.effectInferred && !overlays.of(name).some(({ fields }) => fields.effect);
      if (isInferred && changes.some(({ kind }) => kind === "capability"))
        inferredEffects.push({ capability: name, effect: record.spec.effect });
    }
  }
  const committed = await commitPlans(parts, principal, [...byName.keys()], plan, { ...options, onPlanned });
  return { ...committed, unchanged, inferredEffects };
}

function mcpUrlsOf({ endpoint }: Pick<Declaration["offer"], "endpoint">): string[] {
  return endpoint?.type === "mcp" && endpoint.url ? [endpoint.url] : [];
}

/** The tools that an MCP server behind Link has added. Those of its first registration are taken as they come. */
function findNewTools(catalogue: Catalogue, { tenant, agent }: Principal, declarations: Declaration[]): Set<string> {
  const unknown = declarations.filter(
    ({ capability, offer }) => offer.upstream && !offer.upstream.trusted && !catalogue.get(tenant, capability.name),
  );
  const knownServers = new Set<string | undefined>();
  for (const { declared } of unknown.length > 0 ? catalogue.list(tenant) : []) {
    for (const { spec } of declared.values())
      if (spec.agent === agent && spec.upstream) knownServers.add(spec.upstream.server);
  }
  return new Set(unknown.flatMap((one) => (knownServers.has(one.offer.upstream?.server) ? one.capability.name : [])));
}

/** Says what waits among the declared offers, and all that waits on a capability which this changes. */
function warnOfPending({ name, record, offers, changes, warnings }: CapabilityPlan, declaredKeys: string[]): void {
  const changesAll = changes.some(({ kind }) => kind === "capability");
  const summaries = (record ? pendingOf(record, offers) : [])
    .filter(({ kind, offer }) => kind !== "capture" && (changesAll || declaredKeys.includes(offer?.key ?? "")))
    .flatMap(({ summary, rejected, kind }) => {
      if (!rejected) return `${summary} See: reach pending ${name}`;
      return kind === "offer" || kind === "rule" ? `${summary} It was rejected.` : [];
    });
  warnings.unshift(...new Set(summaries));
}

function warnOfOtherVersions(plan: CapabilityPlan, declaredKeys: string[]): void {
  const declared = declaredKeys.map((key) => plan.offers.get(key)?.spec);
  // Whoever gives a weight or rolls out means the versions to stand side by side.
  if (plan.record?.rollout || declared.some((spec) => spec?.weight !== undefined)) return;
  const agents = declared.map((spec) => spec?.agent);
  for (const [key, { spec }] of plan.offers) {
    if (spec.endpoint && spec.weight !== 0 && agents.includes(spec.agent) && !declaredKeys.includes(key)) {
      plan.warnings.push(
        `The offer ${offerName(plan.name, spec)} still gets calls; --prune or \`reach delete\` removes it.`,
      );
    }
  }
}

async function checkEndpoints(
  { guard, credentials, catalogue }: DeclareParts,
  principal: Principal,
  declarations: Declaration[],
  by: Authorship["by"],
): Promise<void> {
  const checked = new Set<string>();
  const places = declarations.flatMap((one) => (["endpoint", "check"] as const).map((field) => [one, field] as const));
  for (const [declaration, field] of places) {
    const endpoint = declaration.offer[field];
    if (endpoint === true && by !== "register") {
      const { file, line } = declaration.origin;
      const message = "`check: true` is for an instance to say when it registers; leave it out here.";
      throw new Refusal("invalid_declaration", `${file}:${line}: ${message}`, {
        fields: [{ file, line, field, message }],
      });
    }
    if (typeof endpoint !== "object" || !("url" in endpoint) || endpoint.type === "sql" || endpoint.url === undefined)
      continue;
    const { url, credential } = endpoint;
    try {
      const origin = url.split("/", 3).join("/");
      if (!checked.has(origin)) await guard.check(url, principal.hosts);
      checked.add(origin);
      // Whoever applies an offer decides where it leads, so a credential must be theirs too.
      const agents = [agentOf(principal, declaration, by), ...(principal.admin ? [] : [principal.agent])];
      if (credential === undefined) continue;
      for (const agent of agents) credentials.check({ name: credential, tenant: principal.tenant, agent, url });
      checkNotNamesake(catalogue, principal, credential);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const { file, line } = declaration.origin;
      const fields = [{ file, line, field, message: error.message }];
      throw new Refusal(error.reason, `${file}:${line}: ${error.message}`, { ...error.details, fields });
    }
  }
}

/** A credential for an applied tool names the tool as its agent. A token of that name is not the tool. */
function checkNotNamesake(catalogue: Catalogue, principal: Principal, credential: string): void {
  const { tenant, agent } = principal;
  const offers = [...(catalogue.get(tenant, agent)?.offers.values() ?? [])];
  if (!offers.some((offer) => offer.spec.agent === agent && !managesOffer(principal, agent, offer))) return;
  const message = `${agent} is also the name of an applied tool, so the credential "${credential}" is the tool's. Give the token another name.`;
  throw new Refusal("permission_denied", message);
}
