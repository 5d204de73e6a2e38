import type { DirectoryEntry } from "../../stores/directory.js";
import type { Replaceable } from "./overlap.js";

/** An agent's webhook secret is made from the network's webhook key and a salt, which is no secret by itself. */
export interface WebhookSalt extends Replaceable {
  /** Empty until the agent first rotates its secret. */
  salt: string;
}

export const saltsKey = (tenant: string, agent: string): string => `webhook-salts/${tenant}/${agent}`;

export function parseSalts(entry: DirectoryEntry | undefined): WebhookSalt[] {
  return entry ? JSON.parse(entry.value) : [{ salt: "" }];
}
