import { type CapabilityRecord, type OfferRecord, offerName, type Rollout } from "./records.js";

/** How a capability's calls are divided. It is read off the records, so every replica has the same. */
export interface Weights {
  /**
   * Each version's percent of the calls. A version at 0 gets only the calls that ask for it. A version that is not
   * listed is a standby.
   */
  versions: ReadonlyMap<string, number>;
  /** The declared weights that count, by offer key. They divide a version's calls among its offers. */
  offers: ReadonlyMap<string, number>;
}

/** `undefined` when nothing has a weight. */
export function weightsOf(record: CapabilityRecord, inUse: ReadonlyMap<string, OfferRecord>): Weights | undefined {
  const offers = new Map<string, number>();
  const declared = new Map<string, number>();
  for (const [key, offer] of inUse) {
    const { weight, version } = offer.spec;
    if (weight === undefined || offer.disabled || !mayDeclareWeight(record, offer)) continue;
    offers.set(key, weight);
    declared.set(version, (declared.get(version) ?? 0) + weight);
  }
  if (!record.rollout && offers.size === 0) return undefined;
  if (record.rollout) return { offers, versions: percentsOf(record.rollout) };
  // One offer at 0 does not withdraw another agent's offer of the same version.
  for (const [key, { spec, disabled }] of inUse)
    if (!disabled && !offers.has(key) && declared.get(spec.version) === 0) declared.delete(spec.version);
  return { offers, versions: new Map(scaled([...declared], 100)) };
}

/** A weight takes calls from the other offers, so only an admin and whoever declared the capability may give one. */
function mayDeclareWeight(record: CapabilityRecord, { author, spec }: OfferRecord): boolean {
  if (author.by === "admin" || author.agent === record.author.agent) return true;
  return record.author.by !== "admin" && author.by === "register" && spec.agent === record.owner;
}

/** Says when a declared offer will not get the calls that its author expects. */
export function weightWarnings(
  record: CapabilityRecord,
  offer: OfferRecord,
  before: OfferRecord | undefined,
): string[] {
  const { rollout, author, spec } = record;
  const { weight, version } = offer.spec;
  const name = offerName(spec.name, offer.spec);
  if (weight !== undefined && !mayDeclareWeight(record, offer))
    return [`The weight of ${name} is ignored: only ${author.agent} or an admin divides its calls.`];
  if (rollout && !before && !percentsOf(rollout).get(version))
    return [`The rollout of ${spec.name} gives ${name} no share. See: reach rollout ${spec.name}`];
  if (rollout && weight !== before?.spec.weight)
    return [`A rollout outranks the weight of ${name}, until: reach rollout ${spec.name} --clear`];
  return [];
}

/** Whether an offer gets only the calls that pin its version. */
export function isWithdrawn(weights: Weights | undefined, { key, spec }: OfferRecord & { key: string }): boolean {
  if (!weights) return false;
  const percent = weights.versions.get(spec.version);
  return percent === undefined ? weights.offers.get(key) === 0 : percent === 0;
}

/** Sorts the offers that serve most first, then those that stand by, then the withdrawn ones. */
export function heaviestFirst(weights: Weights | undefined, a: { version: string }, b: { version: string }): number {
  const rank = (version: string): number => weights?.versions.get(version) ?? Number.MIN_VALUE;
  return Math.sign(rank(b.version) - rank(a.version));
}

function percentsOf({ version, percent, rest, withdrawn }: Rollout): Map<string, number> {
  return new Map([
    ...withdrawn.map((one): [string, number] => [one, 0]),
    ...(percent < 100 ? scaled(rest, 100 - percent) : []),
    [version, percent],
  ]);
}

function scaled(weights: [string, number][], total: number): [string, number][] {
  const sum = weights.reduce((all, [, weight]) => all + weight, 0);
  // Rounding must not leave the only version with a little less than all.
  return weights.map(([version, weight]) => [version, weight && (weight === sum ? total : (weight * total) / sum)]);
}
