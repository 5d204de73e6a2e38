import { isDeepStrictEqual } from "node:util";
import { fitsWildcard } from "../adapters/wildcard.js";
import { compact } from "../declarations/forms/fields.js";
import { listedParams } from "../declarations/params.js";
import type { AccessRule, CapabilitySpec, Declaration, OfferSpec, Overlay } from "../declarations/types.js";
import type { CapabilityRecord, OfferRecord } from "./records.js";
import { isInUse } from "./standing.js";

// Overlays are stored apart from the records and are added when those are read. So no declaration can undo one, and
// deleting one brings back what was declared.

export interface StoredOverlay extends Overlay {
  /** The agent that applied it, whose `--prune` may delete it. */
  by: string;
}

/** A capability as calls see it. */
export interface Overlaid<Offer extends OfferRecord> {
  record: CapabilityRecord;
  /** Those in use. */
  offers: Map<string, Offer>;
}

/** One tenant's overlays. */
export class Overlays<One extends Overlay = StoredOverlay> {
  readonly #byMatch: Map<string, One>;
  readonly #patterns: One[];
  /** What has been observed of an offer is tied to its object, so an unchanged offer keeps the same object. */
  readonly #overlaid = new WeakMap<OfferRecord, OfferRecord>();

  constructor(readonly all: readonly One[] = []) {
    this.#byMatch = new Map(all.map((one) => [one.match, one]));
    const letters = ({ match }: One): number => match.replaceAll("*", "").length;
    this.#patterns = all
      .filter(({ match }) => match.includes("*"))
      .sort((a, b) => letters(a) - letters(b) || (a.match < b.match ? -1 : 1));
  }

  get(match: string): One | undefined {
    return this.#byMatch.get(match);
  }

  /** Those that hold for a capability, from the widest pattern to its own name. A later one wins. */
  of(name: string): One[] {
    const named = this.#byMatch.get(name);
    return [...this.#patterns.filter(({ match }) => fitsWildcard(match, name)), ...(named ? [named] : [])];
  }

  /** Those that were added, changed or deleted. */
  changedSince(before: Overlays<One>): Overlays<One> {
    const changed = this.all.filter(({ match, fields }) => !isDeepStrictEqual(fields, before.get(match)?.fields));
    return new Overlays([...changed, ...before.all.filter(({ match }) => !this.get(match))]);
  }

  /** What they add to a capability, which counts against the tenant's quota. */
  bytesOf(name: string): number {
    return this.of(name).reduce((sum, { fields }) => sum + Buffer.byteLength(JSON.stringify(fields)), 0);
  }

  /** Takes stored records. What no overlay matches is returned as it is. */
  view<Offer extends OfferRecord>(record: CapabilityRecord, declared: Map<string, Offer>): Overlaid<Offer> {
    const inUse = [...declared].filter(([, offer]) => isInUse(record, offer));
    const overlays = this.of(record.spec.name);
    if (overlays.length === 0) return { record, offers: inUse.length === declared.size ? declared : new Map(inUse) };
    for (const [, offer] of inUse.filter(([, one]) => !this.#overlaid.has(one)))
      this.#overlaid.set(offer, { ...offer, spec: overlays.reduce(overlayOffer, offer.spec) });
    return {
      record: { ...record, spec: overlays.reduce(overlayCapability, record.spec), declaredSpec: record.spec },
      offers: new Map(inUse.map(([key, offer]) => [key, this.#overlaid.get(offer) as Offer])),
    };
  }

  /** For commands that work on files, with no server. */
  over(declaration: Declaration): Declaration {
    const overlays = this.of(declaration.capability.name);
    return {
      ...declaration,
      capability: overlays.reduce(overlayCapability, declaration.capability),
      offer: overlays.reduce(overlayOffer, declaration.offer),
    };
  }
}

export const NO_OVERLAYS = new Overlays();

function joined(declared: string[], added: string[] | undefined): string[] {
  return added ? [...new Set([...declared, ...added])] : declared;
}

function overlayCapability(spec: CapabilitySpec, { fields }: Overlay): CapabilitySpec {
  const { title, description, domain, effect, autoRoute, auth, writtenExamples } = fields;
  const { retentionSeconds, retentionAfterCollectionSeconds } = fields;
  return compact({
    ...spec,
    ...compact<Overlay["fields"]>({ title, description, domain, effect, autoRoute }),
    ...compact({ retentionSeconds, retentionAfterCollectionSeconds }),
    effectInferred: effect ? undefined : spec.effectInferred,
    tags: joined(spec.tags, fields.tags),
    exampleQueries: joined(spec.exampleQueries, fields.exampleQueries),
    notFor: joined(spec.notFor, fields.notFor),
    writtenExamples: writtenExamples ? joined(spec.writtenExamples ?? [], writtenExamples) : spec.writtenExamples,
    access: auth ? overlayAccess(spec.access, auth) : spec.access,
  });
}

/** Asking for a role must not drop the scope that was asked for before. Only `required: false` opens a capability. */
function overlayAccess(rule: AccessRule, auth: Partial<AccessRule>): AccessRule {
  return auth.required === false ? { roles: [], ...auth, required: false } : { ...rule, required: true, ...auth };
}

function overlayOffer<Spec extends OfferSpec>(spec: Spec, { fields }: Overlay): Spec {
  const { idempotent, timeoutMs, maxAttempts, qps, maxConcurrency, costPerCall, requiresTicket } = fields;
  return {
    ...spec,
    ...compact({ idempotent, timeoutMs, maxAttempts, qps, maxConcurrency, costPerCall, requiresTicket }),
    forbiddenParams: joined(spec.forbiddenParams, fields.forbiddenParams),
    aliases: fields.aliases ? overlayAliases(spec, fields.aliases) : spec.aliases,
  };
}

/** A pattern also matches capabilities that lack the field, where its aliases would rename a param to nothing. */
function overlayAliases({ aliases, inputSchema }: OfferSpec, added: OfferSpec["aliases"]): OfferSpec["aliases"] {
  const listed = listedParams(inputSchema);
  const fitting = Object.entries(added).filter(([field]) => listed.size === 0 || listed.has(field));
  const taken = new Set(fitting.flatMap(([, names]) => names));
  const groups = new Map(
    Object.entries(aliases).map(([field, names]) => [field, names.filter((name) => !taken.has(name))]),
  );
  for (const [field, names] of fitting) groups.set(field, joined(groups.get(field) ?? [], names));
  return Object.fromEntries(groups);
}
