import type { Connections } from "../../access/connections/connections.js";
import type { Principal } from "../../access/principal.js";
import type { Credentials } from "../../adapters/credentials.js";
import type { PersonalCredential } from "../../adapters/personal-credential.js";
import type { Capability, Catalogue, Offer } from "../../registry/catalogue.js";
import type { OfferFit } from "./fit.js";

export interface ConnectedOfferParts {
  catalogue: Catalogue;
  credentials: Credentials;
  connections: Connections;
}

/** The credential for which a call to this offer needs a connection of the caller's. */
export function personalCredentialOf(
  { catalogue, credentials }: Pick<ConnectedOfferParts, "catalogue" | "credentials">,
  capability: Capability,
  { key }: Offer,
): PersonalCredential | undefined {
  for (const { offer, endpoint } of catalogue.targets(capability)) {
    const isItsOwn = offer.key === key && endpoint && "credential" in endpoint;
    const personal = isItsOwn && credentials.personal.get(endpoint.credential ?? "");
    if (personal) return personal;
  }
  return undefined;
}

/** Leaves out the offers that need a connection which the caller lacks, and refuses the call if that is all of them. */
export async function keepConnected(
  parts: ConnectedOfferParts,
  principal: Principal,
  { capability, fits, waits }: { capability: Capability; fits: OfferFit[]; waits: boolean },
): Promise<OfferFit[]> {
  const { connections } = parts;
  const kept: OfferFit[] = [];
  let lacking: string | undefined;
  for (const fit of fits) {
    const needed = personalCredentialOf(parts, capability, fit.offer);
    if (!needed || (await connections.has(principal, needed, waits))) kept.push(fit);
    else lacking ??= needed.name;
  }
  if (kept.length === 0 && lacking !== undefined) throw connections.refusal(principal, lacking);
  return kept;
}
