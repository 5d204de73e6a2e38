import type { CapabilitySpec, Endpoint, OfferSpec } from "../declarations/types.js";

/** Where the registry keeps its records in the Directory. No name holds a slash; a version may, so it comes last. */
export const REGISTRY_KEY = {
  capability: (tenant: string, name: string): string => `capability/${tenant}/${name}`,
  offer: (tenant: string, name: string, agent: string, version: string): string =>
    `offer/${tenant}/${name}/${agent}/${version}`,
  /** A holder is `tenant/agent/instance id`. */
  instance: (holder: string): string => `instance/${holder}`,
  /** Apart from the instance's own key, so that it outlives the lease. */
  disabledInstance: (holder: string): string => `disabled-instance/${holder}`,
} as const;

/** Who last wrote a record. */
export interface Authorship {
  agent: string;
  /** An admin's apply, an agent's apply, or a registration. */
  by: "admin" | "apply" | "register";
}

export interface CapabilityRecord {
  spec: CapabilitySpec;
  owner: string;
  /** The version of the owner's declaration that `spec` came from. */
  version: string;
  author: Authorship;
  acceptedExamples?: string[];
  /** What `routing.assistant` wrote, with a hash of the texts that it was shown. */
  assistantExamples?: { model: string; textsHash: string; examples: string[] };
  disabled?: boolean;
  /** Left out of routing, because it would capture another owner's examples or that could not be checked. */
  held?: "captures" | "unchecked";
}

export interface OfferRecord {
  /** A registered offer has no endpoint here: each instance brings its own. */
  spec: OfferSpec & { agent: string };
  author: Authorship;
  /** The hosts that its author could name. */
  hosts?: string[];
  disabled?: boolean;
  /** It is disabled because its MCP server stopped listing it, and not by an admin. */
  withdrawn?: boolean;
}

export interface Served {
  capability: string;
  agent: string;
  version: string;
  endpoint?: Endpoint;
  unhealthy?: boolean;
}

export interface InstanceRecord {
  lease: string;
  ttlSeconds: number;
  /** The credential that registered it. The instance serves only while that may provide. */
  identity: string;
  registeredAt: number;
  serves: Served[];
}

export interface Change {
  kind: "capability" | "offer" | "instance" | "policy";
  name: string;
  action: "created" | "updated" | "deleted" | "disabled" | "enabled";
  fields?: string[];
}

export function offerName(capability: string, { agent, version }: { agent: string; version: string }): string {
  return `${capability} by ${agent}@${version}`;
}

export function holderOf({ tenant, agent }: { tenant: string; agent: string }, instanceId: string): string {
  return `${tenant}/${agent}/${instanceId}`;
}

export function targetKey(offerKey: string, holder: string): string {
  return `${offerKey}#${holder}`;
}

/** Whether an offer takes an intent that comes with no params. Agents can read; tools cannot. */
export function acceptsIntent({ acceptsIntent: declared, endpoint }: OfferSpec): boolean {
  return declared ?? (endpoint?.type === "agent" || endpoint?.type === "a2a");
}
