import { randomUUID } from "node:crypto";
import { ConnectError } from "@connectrpc/connect";
import { Reason, RefusalSchema } from "../../gen/reach/v1/errors_pb.js";
import type { Agent, Rights, TestReach } from "../support/reach.js";

export interface Tenant {
  name: string;
  reach: TestReach;
  /** It may name any loopback port. */
  admin: Agent;
  agent(name: string, rights?: Rights): Promise<Agent>;
}

export async function newTenant(reach: TestReach, name = `t${randomUUID().slice(0, 8)}`): Promise<Tenant> {
  const agent = (agent: string, rights?: Rights) => reach.agent(agent, { ...rights, tenant: name });
  return { name, reach, agent, admin: await agent("boss", { roles: ["admin"], hosts: ["127.0.0.1:*"] }) };
}

/** The reason with which a generated client's request is refused, or `allowed`. */
export function reasonOf(request: Promise<unknown>): Promise<string> {
  return request.then(
    () => "allowed",
    (error) => {
      const [refusal] = ConnectError.from(error).findDetails(RefusalSchema);
      if (refusal) return Reason[refusal.reason].toLowerCase();
      if (error.reason) return error.reason;
      throw error;
    },
  );
}

/** Exports from one tenant and imports into another, through `url` if it is given. Gives the peer's token. */
export async function federate(
  from: Tenant,
  to: Tenant,
  patterns: string[],
  options: { url?: string; name?: string; prefix?: string; contextFields?: string[] } = {},
) {
  const { secret: token } = await from.admin.client.rpc.federation.addExport({ peer: "acme", patterns });
  await to.admin.client.rpc.federation.addPeer({ name: "skyways", url: from.reach.url, token, ...options });
  return token;
}

export async function peerOf({ admin }: Tenant, name = "skyways") {
  return (await admin.client.rpc.federation.listPeers({})).peers.find((peer) => peer.name === name);
}

/** How often each value occurs. */
export function tally(values: string[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}
