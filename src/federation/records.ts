import type { Keys } from "../access/keys.js";
import { Refusal } from "../base/errors.js";
import { AGENT_NAME } from "../declarations/names.js";
import type { PeerEndpoint } from "../declarations/types.js";
import type { Capability } from "../registry/catalogue.js";
import type { Directory } from "../stores/directory.js";

/** A network that a tenant imports from. */
export interface PeerRecord {
  tenant: string;
  name: string;
  url: string;
  /** A secret: it goes to `url`, and nowhere else. */
  token: string;
  /** The hosts that the admin who added it could name. */
  hosts: string[];
  prefix: string;
  /** Empty for all that an export declares. */
  contextFields: string[];
}

export interface PeerStatus {
  state: "connected" | "unreachable" | "refused";
  since: number;
  error: string;
  skipped: string[];
}

/** Where federation keeps its records in the Directory. */
export const PEER_KEY = {
  peer: (tenant: string, name: string): string => `peer/${tenant}/${name}`,
  status: (tenant: string, name: string): string => `peer-status/${tenant}/${name}`,
} as const;

export function readRecord<Value>(directory: Directory, key: string): Value | undefined {
  const entry = directory.get(key);
  return entry && JSON.parse(entry.value);
}

export function checkPeerName(name: string): void {
  if (!AGENT_NAME.test(name))
    throw new Refusal("invalid_request", "A peer needs a name of letters, digits and _ . : @ + -");
}

/** The author, owner and provider of a peer's imports. No token can have it, since a name holds no tilde. */
export function importerOf(peer: string): string {
  return `peer~${peer}`;
}

export function peerOfImporter(agent: string): string | undefined {
  return agent.split("~")[1];
}

/** Where an import leads; `undefined` for a capability of this network's own. */
export function importedFrom({ offers }: Capability): PeerEndpoint | undefined {
  const [first] = offers.values();
  return first?.spec.endpoint?.type === "peer" ? first.spec.endpoint : undefined;
}

export function networkId(keys: Keys, tenant: string): string {
  return keys.pseudonym(`network/${tenant}`);
}
