import type { CheckEndpoint, Endpoint } from "../../../declarations/types.js";
import { peerOfImporter } from "../../../federation/records.js";
import type { Catalogue } from "../../../registry/catalogue.js";
import type { Call } from "../../model/call.js";
import { addressOf } from "./terms.js";

/** Whom Reach can ask about an attempt. */
export type Source =
  | { kind: "check"; endpoint: CheckEndpoint; hosts: string[] }
  /** The endpoint itself, whose protocol keeps a record. */
  | { kind: "protocol"; endpoint: Endpoint; hosts: string[] }
  | { kind: "instance"; holder: string };

/** Whether the call has an attempt that anyone could ever be asked about. */
export function isAskable({ status, plan }: Call): boolean {
  return (status === "running" || status === "unknown") && plan?.checkable !== undefined;
}

/** Those that can be asked now. The instance that was sent the attempt comes first. */
export function sourcesOf(catalogue: Catalogue, { tenant, capability: name, plan, holder, remoteId }: Call): Source[] {
  if (!plan) return [];
  // A peer keeps its receipts after it has withdrawn the capability.
  const peer = peerOfImporter(plan.provider);
  if (peer) return [{ kind: "protocol", endpoint: { type: "peer", peer, capability: name, via: [] }, hosts: [] }];

  const capability = catalogue.get(tenant, name);
  const isDeclared = plan.checkable === "declared";
  const sources: Source[] = [];
  for (const { offer, endpoint, check, instance, hosts } of capability ? catalogue.targets(capability) : []) {
    if (offer.spec.agent !== plan.provider || offer.spec.version !== plan.version) continue;
    if ((endpoint && addressOf(endpoint)) !== plan.address) continue;
    if (endpoint) {
      if (isDeclared && typeof check === "object") sources.push({ kind: "check", endpoint: check, hosts });
      if (endpoint.type === "a2a" && remoteId !== undefined) sources.push({ kind: "protocol", endpoint, hosts });
    } else if (instance && instance.holder === holder) sources.unshift({ kind: "instance", holder });
    else if (instance && isDeclared && check) sources.push({ kind: "instance", holder: instance.holder });
  }
  return sources;
}
