import type { Audit, Audited } from "../access/audit.js";
import { mayProvide, NO_GRANTS, type Principal } from "../access/principal.js";
import { DEFAULT_IMPORT_PREFIX } from "../access/rights.js";
import type { AddressGuard } from "../adapters/address-guard.js";
import type { Credentials } from "../adapters/credentials.js";
import { changedLists, type ListDigests } from "../adapters/mcp/list-digests.js";
import { listRemoteTools, type RemoteServer } from "../adapters/mcp/list-remote-tools.js";
import { isJsonObject } from "../base/json.js";
import type { Limits } from "../base/limits.js";
import type { Signals } from "../base/signals.js";
import { importMcpTools } from "../declarations/importers/mcp.js";
import { featureOfTool } from "../declarations/mcp-features.js";
import { CAPABILITY_NAME } from "../declarations/names.js";
import type { McpEndpoint } from "../declarations/types.js";
import { type Directory, WRITE_LIMITS } from "../stores/directory.js";
import { SIGNAL } from "../stores/ledger/signals.js";
import { auditChanges } from "./audit-changes.js";
import type { Catalogue, Offer } from "./catalogue.js";
import { type CommitParts, commitPlans } from "./commit.js";
import { changedFields, followedValues, type Seen, see } from "./mcp-sync-changes.js";
import { type CapabilityPlan, putOffer, startPlan } from "./plan.js";
import { planDeclarations } from "./plan-declarations.js";
import { planUpstreamValues } from "./plan-upstream.js";
import { type CapabilityRecord, offerName, withoutOverlays } from "./records.js";
import { isAccepted } from "./standing.js";
import { sortChanges, type Tool, valuesOf } from "./upstream.js";
import { mapInTurns, writePlans } from "./writer.js";

/** One MCP server, and the applied offers that lead to it. */
export interface McpUpstream {
  /** Where the Directory keeps what the server has said. */
  key: string;
  tenant: string;
  endpoint: RemoteServer["endpoint"];
  offers: Offer[];
}

const ORIGIN = { file: "tools/list", line: 1 };
const MOST_TOOLS = 5000;

const toolOf = (spec: Tool["offer"]): string => (spec.endpoint as McpEndpoint).tool;

export interface McpSyncServerParts extends CommitParts {
  directory: Directory;
  catalogue: Catalogue;
  guard: AddressGuard;
  credentials: Credentials;
  audit: Audit;
  limits: Limits;
  ledger: { signals: Signals };
}

/** An offer whose name shows the prefix of the import. New tools are declared after its example. */
function modelOf(offers: Offer[]): { model?: Offer; prefix: string } {
  const model = offers.find(({ capability, spec }) => capability.endsWith(toolOf(spec)));
  return { model, prefix: model?.capability.slice(0, -toolOf(model.spec).length) ?? "" };
}

/**
 * Brings one server's offers in step with its tools. Every step can be repeated, and the last is a conditional write of
 * what was seen: of several replicas, only the one that makes it audits what the server changed.
 */
export async function syncServer(
  parts: McpSyncServerParts,
  upstream: McpUpstream,
  memory: { digests?: ListDigests },
  ca: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const { catalogue, directory, guard, credentials } = parts;
  const { key, tenant, endpoint, offers } = upstream;
  const first = offers[0] as Offer;
  const stored = directory.get(key);
  const server = { endpoint, tenant, agent: first.spec.agent, hosts: first.hosts ?? [] };
  const features = offers.flatMap(({ spec }) => featureOfTool(toolOf(spec)) ?? []);
  const { tools, digests } = await listRemoteTools({ guard, credentials, ca }, { ...server, features }, signal);
  announceLists(parts, upstream, changedLists(memory.digests, digests));
  memory.digests = digests;
  if (tools.length > MOST_TOOLS) throw new Error(`It lists ${tools.length} tools; at most ${MOST_TOOLS} are followed.`);
  const { prefix } = modelOf(offers);
  const imports = await mapInTurns(tools, (tool) => {
    // The server's name stands in only for a prefix that is missing.
    const entry = prefix && isJsonObject(tool) ? { ...tool, server: null } : tool;
    return importMcpTools({ tools: [entry] }, { endpoint }).declarations;
  });
  const listed = new Map(imports.flat().map((tool) => [toolOf(tool.offer), tool]));

  await directory.catchUp();
  const records = offers.map((offer) => catalogue.get(tenant, offer.capability)?.record);
  // The mirror makes a new object for each change, so if the object is the same, the record has not changed.
  const isCurrent = (): boolean =>
    directory.get(key)?.revision === stored?.revision &&
    offers.every((offer, at) => {
      const capability = catalogue.get(tenant, offer.capability);
      return capability?.declared.get(offer.key) === offer && capability.record === records[at];
    });
  if (!isCurrent()) return;

  const before = new Map<string, Seen>(JSON.parse(stored?.value ?? "[]"));
  const { after, news } = compare(catalogue, upstream, before, listed);
  const value = JSON.stringify([...after]);
  if (Buffer.byteLength(value) > WRITE_LIMITS.bytes) throw new Error("It has listed too many tools to be followed.");
  const principal = principalOf(tenant, first);

  const byName = new Map<string, Offer[]>();
  for (const offer of offers) byName.set(offer.capability, [...(byName.get(offer.capability) ?? []), offer]);
  function plan(name: string): CapabilityPlan {
    const planned = startPlan(name, catalogue.get(tenant, name));
    for (const { key } of byName.get(name) ?? []) {
      const [record, offer] = [planned.record, planned.offers.get(key)];
      const toolName = offer?.spec.endpoint?.type === "mcp" ? toolOf(offer.spec) : "";
      const [tool, seen] = [listed.get(toolName), before.get(toolName)];
      if (!record || !offer || !tool || !seen || !isAccepted(record, offer)) continue;
      const ownsTexts =
        record.owner === offer.spec.agent &&
        record.version === offer.spec.version &&
        (offer.author.by === "admin" || record.author.agent === offer.author.agent);
      const applied = { capability: record.spec, offer: offer.spec };
      const said = followedValues(applied, tool, seen, ownsTexts);
      const { taken, proposed } = sortChanges(valuesOf(applied), said, offer.spec.upstream?.trusted === true);
      planUpstreamValues(planned, key, taken, proposed);
    }
    return planned;
  }
  const changing = (await mapInTurns([...byName.keys()], plan)).flatMap(({ name, dirty }) =>
    dirty.size > 0 ? name : [],
  );
  if (changing.length > 0) {
    const overtaken = new Error("The offers changed meanwhile.");
    const beforeWriting = (): Promise<void> => (isCurrent() ? Promise.resolve() : Promise.reject(overtaken));
    try {
      await commitPlans(parts, principal, changing, plan, { signal, beforeWriting });
    } catch (error) {
      if (error === overtaken) return;
      throw error;
    }
  }
  if (value === stored?.value) return;

  await switchOffers(parts, principal, upstream, before, after);
  const added = stored && principal.admin ? [...listed].filter(([name]) => !before.has(name)) : [];
  await addDisabled(
    parts,
    principal,
    upstream,
    added.map(([, tool]) => tool),
  );
  const expect = [{ key, revision: stored?.revision ?? 0 }];
  if ((await directory.write({ expect, put: [{ key, value }] })) && stored) await parts.audit(principal, ...news);
}

/** Every replica reads the lists itself, so each one tells only its own clients. */
function announceLists({ ledger }: McpSyncServerParts, { tenant, offers }: McpUpstream, changed: string[]): void {
  const sources = offers.filter(({ spec }) => changed.includes(featureOfTool(toolOf(spec)) ?? ""));
  ledger.signals.emitAll(sources.map(({ capability }) => SIGNAL.listChanged(tenant, capability)));
}

function compare(
  catalogue: Catalogue,
  { tenant, offers, endpoint }: McpUpstream,
  before: Map<string, Seen>,
  listed: Map<string, Tool>,
): { after: Map<string, Seen>; news: Audited[] } {
  const after = new Map<string, Seen>();
  const news: Audited[] = [];
  const byTool = new Map<string, Offer[]>();
  for (const offer of offers) byTool.set(toolOf(offer.spec), [...(byTool.get(toolOf(offer.spec)) ?? []), offer]);
  const { origin } = new URL(endpoint.url);
  const { prefix } = modelOf(offers);
  function asApplied({ capability, spec }: Offer): Tool[] {
    const record = catalogue.get(tenant, capability)?.record;
    return record ? [{ capability: withoutOverlays(record).spec, offer: spec }] : [];
  }
  for (const name of [...new Set([...before.keys(), ...listed.keys()])].sort()) {
    const [tool, seen, served = []] = [listed.get(name), before.get(name), byTool.get(name)];
    const tell = (action: string, ...details: string[]): void => {
      const subject = served[0]?.capability ?? prefix + (tool?.capability.name ?? name);
      news.push({ action: `upstream.${action}`, subject, basis: [`${name} at ${origin}`, ...details].join("; ") });
    };
    if (tool) {
      const now = see(tool, seen, served.flatMap(asApplied));
      after.set(name, now);
      if (!seen || seen.gone) tell("add");
      const fields = seen ? changedFields(seen, now) : [];
      if (fields.length > 0) tell("change", ...fields);
    } else if (seen) {
      if (!seen.gone) tell("remove");
      const gone =
        seen.gone ?? served.filter(({ disabled, withdrawn }) => !disabled || withdrawn).map(({ key }) => key);
      after.set(name, { ...seen, gone });
    }
  }
  return { after, news };
}

/** Disables the offers of a tool that has gone and, when it is back, enables those and no others. */
async function switchOffers(
  parts: McpSyncServerParts,
  principal: Principal,
  { tenant, offers }: McpUpstream,
  before: Map<string, Seen>,
  after: Map<string, Seen>,
): Promise<void> {
  const isGone = (seen: Map<string, Seen>, { key, spec }: Offer): boolean =>
    seen.get(toolOf(spec))?.gone?.includes(key) ?? false;
  const switched = offers.filter((offer) => isGone(before, offer) !== isGone(after, offer));
  await write(parts, principal, [...new Set(switched.map(({ capability }) => capability))], (name) => {
    const plan = startPlan(name, parts.catalogue.get(tenant, name));
    for (const offer of switched) {
      const [current, disabled] = [plan.offers.get(offer.key), isGone(after, offer)];
      if (!current || Boolean(current.disabled) === disabled) continue;
      putOffer(plan, offer.key, { ...current, disabled: disabled || undefined, withdrawn: disabled || undefined });
      plan.changes.push({
        kind: "offer",
        name: offerName(name, offer.spec),
        action: disabled ? "disabled" : "enabled",
      });
    }
    return plan;
  });
}

/**
 * A new tool is named and protected like the server's other tools. It starts disabled, so that a scope with `*` does
 * not allow it before someone has reviewed it.
 */
async function addDisabled(
  parts: McpSyncServerParts,
  principal: Principal,
  { tenant, offers }: McpUpstream,
  tools: Tool[],
): Promise<void> {
  const { catalogue, limits } = parts;
  const { model, prefix } = modelOf(offers);
  const record = model && catalogue.get(tenant, model.capability)?.record;
  if (!model || !record || catalogue.bytes(tenant) + JSON.stringify(tools).length > limits.tenant_declaration_bytes)
    return;
  const agent = model.spec.agent === model.capability ? undefined : model.spec.agent;
  const served = new Set(offers.map(({ spec }) => toolOf(spec)));
  const byName = new Map(
    tools.filter(({ offer }) => !served.has(toolOf(offer))).map((tool) => [prefix + tool.capability.name, tool]),
  );
  const names = [...byName.keys()].filter((name) => CAPABILITY_NAME.test(name) && mayProvide(principal, name));
  await write(parts, principal, names, (name) => {
    const plan = startPlan(name, catalogue.get(tenant, name), tenant);
    if (plan.record) return plan;
    const { capability, offer } = byName.get(name) as Tool;
    const { access, domain } = withoutOverlays(record).spec;
    const declaration = {
      capability: { ...capability, name, access, domain },
      offer: { ...offer, agent, upstream: model.spec.upstream },
    };
    planDeclarations(plan, { principal, by: "admin", hasExactGrant: () => false }, [
      { ...declaration, origin: ORIGIN },
    ]);
    return { ...plan, record: { ...(plan.record as unknown as CapabilityRecord), disabled: true, unreviewed: true } };
  });
}

function write(
  parts: McpSyncServerParts,
  principal: Principal,
  names: string[],
  plan: (name: string) => CapabilityPlan,
): Promise<void> {
  return writePlans(parts.directory, principal.tenant, names, plan, (written) =>
    auditChanges(
      parts.audit,
      principal,
      written.flatMap(({ changes }) => changes),
    ),
  );
}

/** Acts for whoever applied the offers, with the hosts that they had then. */
function principalOf(tenant: string, { author, hosts = [] }: Offer): Principal {
  return {
    ...NO_GRANTS,
    hosts,
    tenant,
    agent: author.agent,
    admin: author.by === "admin",
    operator: false,
    identity: "",
    tokenId: "mcp-sync",
    importPrefix: DEFAULT_IMPORT_PREFIX,
  };
}
