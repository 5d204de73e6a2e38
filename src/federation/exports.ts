import type { Audit } from "../access/audit.js";
import { type Exports, NO_GRANTS, PEER_AGENT_PREFIX, type Principal, requireAdmin } from "../access/principal.js";
import { ACCESS_KEY, isUsable, NO_EXPORTS, type Rights } from "../access/rights.js";
import type { Tokens } from "../access/tokens.js";
import { Refusal } from "../base/errors.js";
import { CAPABILITY_NAME } from "../declarations/names.js";
import type { Catalogue } from "../registry/catalogue.js";
import type { Directory } from "../stores/directory.js";
import { exportedTo } from "./exported.js";
import { checkPeerName } from "./records.js";

export interface Export extends Exports {
  peer: string;
  agent: string;
  capabilities: string[];
  hasToken: boolean;
}

const MAX_PATTERNS = 2000;

export interface ExportParts {
  directory: Directory;
  catalogue: Catalogue;
  rights: Rights;
  audit: Audit;
  tokens: Tokens;
}

export async function addExport(
  parts: ExportParts,
  admin: Principal,
  { peer, patterns, reexport }: { peer: string; patterns: string[]; reexport: boolean },
): Promise<{ export: Export; secret?: string }> {
  requireAdmin(admin, "export capabilities");
  checkPeerName(peer);
  if (patterns.length === 0) throw new Refusal("invalid_request", "Name at least one capability to export.");
  for (const pattern of patterns) {
    if (!CAPABILITY_NAME.test(pattern.replaceAll("*", "x")))
      throw new Refusal("invalid_request", `"${pattern}" is not a capability's name, or a pattern with *.`);
    if (!reexport && pattern.startsWith(admin.importPrefix))
      throw new Refusal("invalid_request", `${pattern} was imported. To pass it on all the same, add --reexport.`);
  }
  const kind = reexport ? "reexportPatterns" : "patterns";
  await change(parts.directory, admin.tenant, peer, (current = NO_EXPORTS) => {
    const all = [...new Set([...current[kind], ...patterns])];
    if (all.length > MAX_PATTERNS) throw new Refusal("too_large", `A peer may have ${MAX_PATTERNS} patterns; use *.`);
    return { ...current, [kind]: all };
  });
  const { agent, hasToken } = describe(parts, admin.tenant, peer);
  await parts.audit(admin, {
    action: reexport ? "export.reexport" : "export.add",
    subject: agent,
    basis: patterns.join(", "),
  });
  const issued = hasToken ? undefined : await parts.tokens.create(admin, { agent, grants: NO_GRANTS });
  return { export: describe(parts, admin.tenant, peer), secret: issued?.secret };
}

/** With no pattern, everything is withdrawn and the peer's tokens are revoked. */
export async function removeExport(
  parts: ExportParts,
  admin: Principal,
  peer: string,
  patterns: string[],
): Promise<void> {
  requireAdmin(admin, "withdraw exports");
  checkPeerName(peer);
  await change(parts.directory, admin.tenant, peer, (current) => {
    if (!current)
      throw new Refusal("not_found", `Nothing is exported to ${peer}; \`reach peers exports\` lists what is.`);
    const known = [...current.patterns, ...current.reexportPatterns];
    const unknown = patterns.find((pattern) => !known.includes(pattern));
    if (unknown !== undefined)
      throw new Refusal("not_found", `${unknown} is not among the patterns of ${peer}: ${known.join(", ") || "none"}.`);
    const without = (list: string[]): string[] => list.filter((pattern) => !patterns.includes(pattern));
    if (patterns.length === 0) return undefined;
    return { patterns: without(current.patterns), reexportPatterns: without(current.reexportPatterns) };
  });
  const agent = PEER_AGENT_PREFIX + peer;
  await parts.audit(admin, { action: "export.remove", subject: agent, basis: patterns.join(", ") || "all" });
  if (patterns.length === 0) await parts.tokens.revoke(admin, { agent });
}

export async function listExports(parts: ExportParts, admin: Principal): Promise<Export[]> {
  requireAdmin(admin, "list exports");
  await parts.directory.catchUp();
  return parts.rights.exportedTo(admin.tenant).map((peer) => describe(parts, admin.tenant, peer));
}

function describe({ catalogue, rights }: ExportParts, tenant: string, peer: string): Export {
  const agent = PEER_AGENT_PREFIX + peer;
  const principal = rights.withPolicy(tenant, agent, NO_GRANTS);
  return {
    ...(principal.exports as Exports),
    peer,
    agent,
    capabilities: exportedTo(catalogue, principal).map(({ name }) => name),
    hasToken: rights.tokens(tenant).some((token) => token.agent === agent && isUsable(token)),
  };
}

async function change(
  directory: Directory,
  tenant: string,
  peer: string,
  next: (current: Exports | undefined) => Exports | undefined,
): Promise<void> {
  const key = ACCESS_KEY.exports(tenant, peer);
  await directory.catchUp();
  for (let written = false; !written; ) {
    const entry = directory.get(key);
    const value = next(entry && JSON.parse(entry.value));
    const write = value ? { put: [{ key, value: JSON.stringify(value) }] } : { delete: [key] };
    written = await directory.write({ expect: [{ key, revision: entry?.revision ?? 0 }], ...write });
  }
}
