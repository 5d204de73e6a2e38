import { hash } from "node:crypto";
import type { Endpoint } from "../../../declarations/types.js";
import type { Target } from "../../../registry/catalogue.js";
import type { AttemptPlan } from "../../model/states.js";

const addresses = new WeakMap<Endpoint, string>();

/**
 * Who can say what became of an attempt at this target. It is fixed when the attempt starts: a check that is declared
 * later, or that belongs to another address, would find no record of an attempt that did run.
 */
export function checkTerms({ endpoint, check }: Target): Pick<AttemptPlan, "checkable" | "address"> {
  if (!check && endpoint && endpoint.type !== "a2a" && endpoint.type !== "peer") return {};
  return { checkable: check ? "declared" : "protocol", address: endpoint && addressOf(endpoint) };
}

/** A hash, since a URL may hold a key. */
export function addressOf(endpoint: Endpoint): string {
  let address = addresses.get(endpoint);
  if (address === undefined) {
    address = hash("sha256", "url" in endpoint ? `${endpoint.url}` : endpoint.type, "base64url").slice(0, 12);
    addresses.set(endpoint, address);
  }
  return address;
}
