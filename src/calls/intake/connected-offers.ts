import type { Connections } from "../../access/connections/connections.js";
import type { Principal } from "../../access/principal.js";
import type { Credentials } from "../../adapters/credentials.js";
import type { PersonalCredential } from "../../adapters/personal-credential.js";
import type { Capability, Catalogue, Target } from "../../registry/catalogue.js";
import type { OfferFit } from "./fit.js";

export interface ConnectedOfferParts {
  catalogue: Catalogue;
  credentials: Credentials;
  connections: Connections;
}

/** Leaves out the offers that need a connection which the caller lacks, and refuses the call if that is all of them. */
export async function keepConnected(
  { catalogue, credentials, connections }: ConnectedOfferParts,
  principal: Principal,
  { capability, fits, waits }: { capability: Capability; fits: OfferFit[]; waits: boolean },
): Promise<OfferFit[]> {
  const personalOf = ({ endpoint }: Target): PersonalCredential | undefined =>
    endpoint && "credential" in endpoint ? credentials.personal.get(endpoint.credential ?? "") : undefined;
  const targets = catalogue.targets(capability);
  const kept: OfferFit[] = [];
  let lacking: string | undefined;
  for (const fit of fits) {
    const [needed] = targets.flatMap((target) => (target.offer.key === fit.offer.key && personalOf(target)) || []);
    if (!needed || (await connections.has(principal, needed, waits))) kept.push(fit);
    else lacking ??= needed.name;
  }
  if (kept.length === 0 && lacking !== undefined) throw connections.refusal(principal, lacking);
  return kept;
}
