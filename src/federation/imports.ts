import type { GetExportedResponse } from "../../gen/reach/v1/federation_pb.js";
import type { Keys } from "../access/keys.js";
import { NO_GRANTS, type Principal } from "../access/principal.js";
import type { Rights } from "../access/rights.js";
import { Refusal } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import { CAPABILITY_NAME } from "../declarations/names.js";
import { type Declaration, EFFECTS, type Effect, type PeerEndpoint } from "../declarations/types.js";
import type { Capability, Catalogue } from "../registry/catalogue.js";
import { type DeclareParts, declare } from "../registry/declare.js";
import { loadSources } from "../registry/loader.js";
import { sharedPart } from "./exported.js";
import { importedFrom, importerOf, networkId, type PeerRecord } from "./records.js";

/** Added to an export's timeout, so that the peer's own verdict has time to arrive. */
const LINK_ALLOWANCE_MS = 3000;
const MAX_NETWORKS = 8;
const MAX_LOADS = 5;

export interface Imports {
  declarations: Declaration[];
  /** Why each of the other exports is left out. */
  skipped: string[];
}

export interface ImportParts extends DeclareParts {
  rights: Rights;
  limits: Limits;
  keys: Keys;
}

/** Turns what a peer says it exports into declarations. It is checked as any file is, and only the shared part is kept. */
export async function readImports(
  parts: ImportParts,
  peer: PeerRecord,
  exported: GetExportedResponse,
): Promise<Imports> {
  const here = networkId(parts.keys, peer.tenant);
  const prefix = parts.rights.importPrefix + peer.prefix;
  const skipped: string[] = [];
  const wanted = new Map<string, { text: string; via: string[]; effect: Effect }>();
  for (const { name, declarationYaml: text, via: onward, effect } of exported.capabilities) {
    const via = [exported.network, ...onward];
    if (!CAPABILITY_NAME.test(name) || !CAPABILITY_NAME.test(prefix + name))
      skipped.push(`${JSON.stringify(name.slice(0, 80))} is not a valid name after ${prefix}`);
    else if (via.includes(here)) skipped.push(`${name} leads back to this network, which would be a loop.`);
    else if (via.length > MAX_NETWORKS || via.some((id) => id.length > 64))
      skipped.push(`${name} passes through more than ${MAX_NETWORKS} networks.`);
    else wanted.set(name, { text, via, effect: EFFECTS.find((known) => known === effect) ?? "write" });
  }

  const declarations = new Map<string, Declaration>();
  for (const loaded of await loadSound(parts.limits, peer, wanted, skipped)) {
    const { capability, offer } = sharedPart(loaded);
    const { name } = capability;
    const listed = wanted.get(name);
    if (!listed || name !== loaded.origin.file) continue;
    const { via, effect } = listed;
    const allowed = (field: string): boolean => peer.contextFields.length === 0 || peer.contextFields.includes(field);
    declarations.set(name, {
      origin: loaded.origin,
      capability: { ...capability, name: prefix + name, effect },
      offer: {
        ...offer,
        agent: importerOf(peer.name),
        timeoutMs: offer.timeoutMs + LINK_ALLOWANCE_MS,
        contextFields: offer.contextFields.filter(allowed),
        endpoint: { type: "peer", peer: peer.name, capability: name, via },
      },
    });
  }
  return { declarations: [...declarations.values()], skipped };
}

/** If this network cannot read one export, it still imports the others. */
async function loadSound(
  limits: Limits,
  { tenant, name: peer }: PeerRecord,
  wanted: Map<string, { text: string }>,
  skipped: string[],
): Promise<Declaration[]> {
  for (let loads = 1; ; loads++) {
    try {
      return (
        await loadSources(
          [...wanted].map(([name, { text }]) => ({ name, text })),
          limits,
          { asker: { tenant, agent: importerOf(peer) } },
        )
      ).declarations;
    } catch (error) {
      if (!(error instanceof Refusal) || !error.details.fields || loads === MAX_LOADS) throw error;
      for (const { file = "", field, message } of error.details.fields) {
        if (wanted.delete(file))
          skipped.push(`${file} is not a valid declaration: ${`${field} ${message}`.trim().slice(0, 300)}`);
      }
    }
  }
}

export function importsOf(catalogue: Catalogue, tenant: string, peer: string): Capability[] {
  const importer = importerOf(peer);
  return catalogue
    .list(tenant)
    .filter(({ offers }) => [...offers.values()].some(({ spec }) => spec.agent === importer));
}

/** Makes these the peer's only imports, besides `keep`. The importer is no admin, so it can capture no local intent. */
export async function writeImports(
  parts: ImportParts,
  tenant: string,
  peer: string,
  declarations: Declaration[],
  { signal, keep = [] }: { signal?: AbortSignal; keep?: Capability[] } = {},
): Promise<void> {
  const importer: Principal = { ...parts.rights.withPolicy(tenant, importerOf(peer), NO_GRANTS), importer: true };
  const kept = new Set(keep.map((capability) => importedFrom(capability)));
  await declare(parts, importer, declarations, {
    by: "apply",
    signal,
    prune: ({ spec }) => spec.agent === importer.agent && !kept.has(spec.endpoint as PeerEndpoint),
  });
}
