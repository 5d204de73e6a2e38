import { hash } from "node:crypto";
import type { Principal } from "../access/principal.js";
import { toNanos } from "../base/money.js";
import { OFFER_DEFAULTS } from "../declarations/forms/capability-form.js";
import { printDeclarations } from "../declarations/print.js";
import type { CapabilitySpec, Effect, OfferSpec } from "../declarations/types.js";
import { type Capability, type Catalogue, mayCall } from "../registry/catalogue.js";
import { compareVersions } from "../registry/plan.js";
import { acceptsIntent as takesIntent } from "../registry/records.js";
import { heaviestFirst } from "../registry/weights.js";
import { mapInTurns } from "../registry/writer.js";
import { importedFrom } from "./records.js";

export interface ExportedCapability {
  name: string;
  declarationYaml: string;
  effect: Effect;
  via: string[];
}

interface Shared {
  capability: CapabilitySpec;
  offer: OfferSpec;
}

/**
 * The parts of a declaration that pass between networks. Both sides apply this filter, so neither has to trust the
 * other.
 */
export function sharedPart({ capability, offer }: Shared): Shared {
  const { name, title, description, domain, tags, exampleQueries, notFor, effect } = capability;
  // An owner can forbid running by intent in every network, but can allow a guess to run a write only in its own.
  const autoRoute = capability.autoRoute === false ? false : undefined;
  const { inputSchema, outputSchema, aliases, forbiddenParams, acceptsIntent, timeoutMs, costPerCall, contextFields } =
    offer;
  const access = { required: true, roles: [] };
  return {
    capability: { name, title, description, domain, tags, exampleQueries, notFor, effect, autoRoute, access },
    offer: {
      ...OFFER_DEFAULTS,
      inputSchema,
      outputSchema,
      aliases,
      forbiddenParams,
      acceptsIntent,
      timeoutMs,
      costPerCall,
      contextFields,
    },
  };
}

export function isExported(peer: Principal, capability: Capability): boolean {
  // After the prefix has been changed, an import keeps its old name until its own peer answers again.
  const misnamed = importedFrom(capability) && !capability.name.startsWith(peer.importPrefix);
  const enabled = !capability.record.disabled && [...capability.offers.values()].some((offer) => !offer.disabled);
  return enabled && !misnamed && mayCall(peer, capability);
}

export function exportedTo(catalogue: Catalogue, peer: Principal): Capability[] {
  return catalogue
    .list(peer.tenant)
    .filter((capability) => isExported(peer, capability))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** What a peer is shown. While `knownVersion` is current, that is only the version. */
export async function showExported(
  catalogue: Catalogue,
  peer: Principal,
  knownVersion: string,
): Promise<{ version: string; capabilities: ExportedCapability[] }> {
  const shown = exportedTo(catalogue, peer).map((one) => ({
    shared: asOneOffer(one),
    via: importedFrom(one)?.via ?? [],
  }));
  const hashes = await mapInTurns(shown, (one) => hash("sha256", JSON.stringify(one)));
  const version = hash("sha256", hashes.join(""), "base64url");
  const capabilities = await mapInTurns(version === knownVersion ? [] : shown, ({ shared, via }) => ({
    name: shared.capability.name,
    declarationYaml: printDeclarations([{ ...shared, capability: { ...shared.capability, effect: undefined } }]),
    effect: shared.capability.effect,
    via,
  }));
  return { version, capabilities };
}

/** The offer that serves most, or else the owner's newest, on terms that hold whichever offer serves the call. */
function asOneOffer({ record, offers, weights }: Capability): Shared {
  const owned = (spec: OfferSpec): number => Number(spec.agent === record.owner);
  const specs = [...offers]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([, offer]) => (offer.disabled ? [] : [offer.spec]))
    .sort((a, b) => heaviestFirst(weights, a, b) || owned(b) - owned(a) || compareVersions(b.version, a.version));
  const main = specs[0] as OfferSpec;
  const output = JSON.stringify(main.outputSchema);
  const offer = {
    ...main,
    acceptsIntent: takesIntent(main),
    outputSchema: specs.every((spec) => JSON.stringify(spec.outputSchema) === output) ? main.outputSchema : undefined,
    forbiddenParams: [...new Set(specs.flatMap((spec) => spec.forbiddenParams))],
    contextFields: [...new Set(specs.flatMap((spec) => spec.contextFields))],
    timeoutMs: Math.max(...specs.map((spec) => spec.timeoutMs)),
    costPerCall: specs.map((spec) => spec.costPerCall).reduce((a, b) => (toNanos(b) > toNanos(a) ? b : a)),
  };
  return sharedPart({ capability: record.spec, offer });
}
