import { findPersonal } from "../access/connections/connect.js";
import type { Connections } from "../access/connections/connections.js";
import { judgeCall, type Principal, requireAdmin } from "../access/principal.js";
import type { AddressGuard } from "../adapters/address-guard.js";
import type { Credentials } from "../adapters/credentials.js";
import type { PersonalCredential } from "../adapters/personal-credential.js";
import { messageOf, Refusal } from "../base/errors.js";
import type { Catalogue } from "./catalogue.js";

const LIST_TIMEOUT_MS = 30_000;

export interface PersonalUpstreamParts {
  catalogue: Catalogue;
  guard: AddressGuard;
  credentials: Credentials;
  connections: Connections;
  ca: string | undefined;
}

/** An admin sees all of the tenant's. Others see those in `connected`, and those of the capabilities that they may call. */
export function visibleCredentials(
  { catalogue, credentials }: PersonalUpstreamParts,
  principal: Principal,
  connected: string[],
): PersonalCredential[] {
  const all = [...credentials.personal.values()].filter(({ setting }) => setting.tenant === principal.tenant);
  if (principal.admin || all.length === 0) return all;
  const names = new Set<string | undefined>(connected);
  for (const capability of catalogue.list(principal.tenant)) {
    if (!judgeCall(principal, capability.name, capability.record.spec.access).allowed) continue;
    for (const { endpoint } of catalogue.targets(capability))
      if (endpoint && "credential" in endpoint) names.add(endpoint.credential);
  }
  return all.filter(({ name }) => names.has(name));
}

/** An MCP server's tools as JSON text, read with the admin's own connection, for an import. */
export async function listUpstreamTools(
  { guard, credentials, connections, ca }: PersonalUpstreamParts,
  principal: Principal,
  { credential: name, url }: { credential: string; url: string },
): Promise<string> {
  requireAdmin(principal, "list an upstream's tools");
  const { tenant, hosts, identity } = principal;
  const credential = findPersonal(credentials, tenant, name);
  // No offer exists yet, so this acts as one of the agents that the credential is for. A pattern fits itself.
  const agent = credential.setting.agents[0] as string;
  credentials.check({ name, tenant, agent, url });
  await guard.check(url, hosts);
  if (!(await connections.has(principal, credential, true))) throw connections.refusal(principal, name);
  const { listRemoteTools } = await import("../adapters/mcp/list-remote-tools.js");
  const server = { endpoint: { url, credential: name }, tenant, agent, hosts, identity };
  const listed = await listRemoteTools({ guard, credentials, ca }, server, AbortSignal.timeout(LIST_TIMEOUT_MS)).catch(
    (error) => Promise.reject(new Refusal("no_provider", messageOf(error))),
  );
  return JSON.stringify({ tools: listed.tools });
}
