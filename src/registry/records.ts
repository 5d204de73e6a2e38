import type { JsonObject } from "../base/json.js";
import type { AccessRule, CapabilitySpec, Effect, Endpoint, OfferSpec } from "../declarations/types.js";

/** Where the registry keeps its records in the Directory. No name holds a slash; a version may, so it comes last. */
export const REGISTRY_KEY = {
  capability: (tenant: string, name: string): string => `capability/${tenant}/${name}`,
  offer: (tenant: string, name: string, agent: string, version: string): string =>
    `offer/${tenant}/${name}/${agent}/${version}`,
  overlays: (tenant: string): string => `overlays/${tenant}`,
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

/** How `reach rollout` divided the calls. It is kept apart from the offers, so that no declaration undoes it. */
export interface Rollout {
  version: string;
  percent: number;
  /** The versions that divide the other calls, each with its weight among them. */
  rest: [version: string, weight: number][];
  /** The other versions that were at 0, and stay there. */
  withdrawn: string[];
  by: string;
  at: number;
}

export interface CapabilityRecord {
  spec: CapabilitySpec;
  /** Only in memory, where an overlay has changed `spec`: what is stored in its place. */
  declaredSpec?: CapabilitySpec;
  owner: string;
  /** The version of the owner's declaration that `spec` came from. */
  version: string;
  author: Authorship;
  /** How often the capability has changed hands; absent for never. */
  ownerChanges?: number;
  rollout?: Rollout;
  acceptedExamples?: string[];
  /** Examples that an earlier owner accepted. They count for nothing until this one does. */
  waitingExamples?: string[];
  /** What `routing.assistant` wrote, with a hash of the texts that it was shown. */
  assistantExamples?: { model: string; textsHash: string; examples: string[] };
  disabled?: boolean;
  /** It is disabled because it is a new tool of an MCP server, and not by an admin. */
  unreviewed?: boolean;
  /** An admin disabled it while it was unreviewed, so its owner may no longer accept it. */
  adminDecides?: boolean;
  /**
   * Left out of routing. `captures`: it would capture another owner's examples. `unchecked`: that is still to be
   * checked. `indexing`: an admin applied it, and its texts are still being embedded.
   */
  held?: "captures" | "unchecked" | "indexing";
  /**
   * While it is held: the texts that the router had before. It goes on competing on them, except under `captures`,
   * where they are only shown to whoever decides.
   */
  earlierTexts?: Pick<CapabilitySpec, "title" | "description" | "exampleQueries" | "notFor" | "writtenExamples"> & {
    inputSchemas: JsonObject[];
  };
  /** The ids of pending changes that were rejected, the newest first. */
  rejected?: string[];
}

/** What an upstream says of a tool. `null`: it has no such value. */
export interface UpstreamValues {
  title: string | null;
  description: string;
  inputSchema: JsonObject | null;
  outputSchema: JsonObject | null;
  effect: Effect;
  idempotent: boolean;
}

export interface OfferRecord {
  /** A registered offer has no endpoint or check here: each instance brings its own. */
  spec: OfferSpec & { agent: string };
  author: Authorship;
  /** The hosts that its author could name. */
  hosts?: string[];
  disabled?: boolean;
  /** It is disabled because its MCP server stopped listing it, and not by an admin. */
  withdrawn?: boolean;
  /** The capability's `ownerChanges` when the offer was accepted, or "never". Absent counts as 0. */
  acceptedAt?: number | "never";
  /** The rule that it was declared with. Absent: the capability's present one. */
  access?: AccessRule;
  /** Its declaration wrote no rule and named no credential. */
  accessUnstated?: boolean;
  /** A weaker rule of the capability under which its author agreed to serve. */
  acceptedAccess?: AccessRule;
  /** What its upstream says, where that differs from what is in use and waits for acceptance. */
  proposed?: Partial<UpstreamValues>;
}

export interface Served {
  capability: string;
  agent: string;
  version: string;
  endpoint?: Endpoint;
  check?: OfferSpec["check"];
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

export interface RegistryChange {
  kind: "capability" | "offer" | "instance" | "overlay" | "policy" | "rollout";
  name: string;
  action: "created" | "updated" | "deleted" | "disabled" | "enabled" | "accepted" | "rejected";
  fields?: string[];
}

/** The record as it is stored. */
export function withoutOverlays(record: CapabilityRecord): CapabilityRecord {
  if (!record.declaredSpec) return record;
  const { declaredSpec, ...rest } = record;
  return { ...rest, spec: declaredSpec };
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

/** Whether the provider is sent a call's intent. One that does not accept it in place of params may still read it. */
export function receivesIntent(spec: OfferSpec): boolean {
  return acceptsIntent(spec) || !spec.endpoint || ["agent", "a2a", "peer"].includes(spec.endpoint.type);
}

/** Without the query, where people put keys. */
export function describeEndpoint(endpoint: Endpoint): string {
  if (endpoint.type === "peer") return `peer ${endpoint.peer}`;
  return "url" in endpoint && endpoint.url ? `${endpoint.type} ${endpoint.url.split("?")[0]}` : endpoint.type;
}

/** A field's name as files spell it. */
export function fileKey(field: string): string {
  return field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}
