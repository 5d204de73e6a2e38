import type { Principal } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import type { Limits } from "../base/limits.js";
import { featureOf } from "../declarations/mcp-features.js";
import type { Directory } from "../stores/directory.js";
import type { Capability, Catalogue } from "./catalogue.js";
import type { Overlaid, Overlays } from "./overlays.js";
import { type CapabilityPlan, putRecord, startPlan } from "./plan.js";
import type { CapabilityRecord, OfferRecord } from "./records.js";
import { type CapabilityIndex, type RoutableCapability, toRoutable, withAcceptedExamples } from "./routables.js";
import { someOf } from "./warnings.js";
import { mapInTurns, writePlans } from "./writer.js";

// New texts reach the router only once they are embedded and checked against other owners' examples.

export type Hold = CapabilityRecord["held"];
type Progress = NonNullable<Parameters<CapabilityIndex["prepare"]>[2]>;
type Overlaps = Awaited<ReturnType<CapabilityIndex["overlaps"]>>;

export interface Incoming {
  /** For each capability whose texts change, whether it stays out of routing. */
  holds: Map<string, Hold>;
  notices: string[];
  lookAlikes: string[];
}

/** A very large apply waits for its vectors unless they would take longer than this. */
const EMBEDDING_WAIT_MS = 15_000;
const FORECAST_AFTER_MS = 2000;
/** Comparing more than this many of an admin's capabilities would only delay warnings that nobody reads. */
const MOST_COMPARED = 5000;
const COMPARED_AT_ONCE = 500;
/** More are summed up in one warning. */
const MOST_LOOK_ALIKES = 5;
const KEPT_SCHEMA_CHARACTERS = 64 * 1024;

export interface HoldParts {
  directory: Directory;
  catalogue: Catalogue;
  index: CapabilityIndex;
  limits: Limits;
}

export async function checkIncoming(
  { catalogue, index, limits }: HoldParts,
  principal: Principal,
  plans: CapabilityPlan[],
  overlays: Overlays,
  {
    signal,
    onProgress,
  }: { signal?: AbortSignal; onProgress?(stage: "embedding" | "comparing", done: number, total: number): void },
): Promise<Incoming> {
  const progress: Progress = { signal, onProgress: (done, total) => onProgress?.("embedding", done, total) };
  const { tenant, admin } = principal;
  const incoming = (await mapInTurns(plans, (plan) => changedTexts(catalogue, plan, overlays))).flat();
  const result: Incoming = {
    holds: new Map(incoming.map(({ name }) => [name, undefined])),
    notices: [],
    lookAlikes: [],
  };
  const { holds, notices, lookAlikes } = result;
  if (incoming.length === 0) return result;
  try {
    if (incoming.length <= limits.apply_awaited_capabilities) await index.prepare(tenant, incoming, progress);
    else if (!(await embedInTime(index, tenant, incoming, progress))) {
      for (const { name } of incoming) holds.set(name, admin ? "indexing" : "unchecked");
      notices.push(
        `${incoming.length} capabilities are callable by name at once, and by their new texts when those have been embedded in the background.`,
      );
      return result;
    }
    if (admin && incoming.length > MOST_COMPARED) {
      notices.push("So many capabilities are not compared with each other; `reach report` lists overlaps.");
      return result;
    }
    const owners = new Map(plans.map(({ name, record }) => [name, record?.owner]));
    const overlaps = await findOverlaps(index, tenant, incoming, {
      signal,
      onProgress: (done, total) => onProgress?.("comparing", done, total),
    });
    const alike = new Set<string>();
    for (const { capability, other, capturedExamples } of overlaps) {
      alike.add(capability);
      if (owners.has(other)) alike.add(other);
      const theirs =
        !admin && isAnothers(catalogue.get(tenant, other)?.record, owners.get(capability), principal.agent);
      if (theirs && capturedExamples.length > 0) {
        if (holds.get(capability) === "captures") continue;
        holds.set(capability, "captures");
        notices.push(
          `${capability} would capture another owner's examples, so it is callable only by name until an admin runs: reach accept ${capability}`,
        );
      } else if (theirs)
        lookAlikes.push(
          `${capability} is hard to tell from another owner's capability. Give it example_queries or not_for.`,
        );
      else lookAlikes.push(`${capability} is hard to tell from ${other}. Give both example_queries or not_for.`);
    }
    if (lookAlikes.length > MOST_LOOK_ALIKES) {
      result.lookAlikes = [
        `${alike.size} capabilities are hard to tell from others: ${someOf([...alike])}. Give those that intents should reach example_queries or not_for; \`reach report\` lists the pairs.`,
      ];
    }
  } catch (error) {
    if (!isIndexUnavailable(error)) throw error;
    if (!admin) for (const { name } of incoming) holds.set(name, "unchecked");
    notices.push("The index is unavailable, so new capabilities are callable only by name until it is back.");
  }
  return result;
}

function isAnothers(record: CapabilityRecord | undefined, owner: string | undefined, author: string): boolean {
  return record !== undefined && record.owner !== owner && record.author.agent !== author;
}

export function isIndexUnavailable(error: unknown): boolean {
  return error instanceof Refusal && error.reason === "index_unavailable";
}

function changedTexts(
  catalogue: Catalogue,
  { tenant, name, record, offers, dirty }: CapabilityPlan,
  overlays: Overlays,
): RoutableCapability[] {
  if (!record || dirty.size === 0 || featureOf(record.spec)) return [];
  const current = catalogue.get(tenant, name);
  const after = overlays.view(record, offers);
  const routable = toRoutable(after.record, after.offers.values());
  const same =
    current && JSON.stringify(toRoutable(current.record, current.offers.values())) === JSON.stringify(routable);
  return same ? [] : [routable];
}

/**
 * Gives false as soon as it is clear that embedding would take too long. The vectors that have been made so far are
 * kept.
 */
async function embedInTime(
  index: CapabilityIndex,
  tenant: string,
  incoming: RoutableCapability[],
  { signal, onProgress }: Progress,
): Promise<boolean> {
  const tooSlow = new AbortController();
  const started = performance.now();
  try {
    await index.prepare(tenant, incoming, {
      signal: AbortSignal.any([tooSlow.signal, ...(signal ? [signal] : [])]),
      onProgress(done, total) {
        onProgress?.(done, total);
        const spentMs = performance.now() - started;
        const isLong = spentMs > FORECAST_AFTER_MS && (spentMs / done) * total > EMBEDDING_WAIT_MS;
        if (isLong && done < total) tooSlow.abort();
      },
    });
    return true;
  } catch (error) {
    if (!tooSlow.signal.aborted || signal?.aborted) throw error;
    return false;
  }
}

/** Embeds and checks the named capabilities that are held for that, and then lets the router have them together. */
export async function releaseHolds(
  { catalogue, directory, index }: HoldParts,
  tenant: string,
  names: string[],
  signal: AbortSignal,
): Promise<void> {
  const seen = new Map<string, { routable: RoutableCapability; held: Hold }>();
  await mapInTurns(names, (name) => {
    const { record, offers } = catalogue.get(tenant, name) ?? {};
    if (record && offers) seen.set(name, { routable: toRoutable(record, offers.values()), held: record.held });
  });
  const all = [...seen.values()];
  const unchecked = all.flatMap(({ routable, held }) => (held === "unchecked" ? routable : []));
  await index.prepare(
    tenant,
    all.map(({ routable }) => routable),
    { signal },
  );
  const capturing = new Set<string>();
  for (const { capability, other, capturedExamples } of await findOverlaps(index, tenant, unchecked, { signal })) {
    const [own, theirs] = [capability, other].map((name) => catalogue.get(tenant, name)?.record);
    if (own && capturedExamples.length > 0 && isAnothers(theirs, own.owner, own.author.agent))
      capturing.add(capability);
  }
  function plan(name: string): CapabilityPlan {
    signal.throwIfAborted();
    const current = catalogue.get(tenant, name);
    const planned = startPlan(name, current);
    if (!current || !awaitsIndex(current.record)) return planned;
    const { record, offers } = current;
    // A capability that has changed meanwhile is checked again later.
    const now = { routable: toRoutable(record, offers.values()), held: record.held };
    if (JSON.stringify(now) !== JSON.stringify(seen.get(name))) return planned;
    putRecord(
      planned,
      capturing.has(name) ? { ...record, held: "captures" } : { ...record, held: undefined, earlierTexts: undefined },
    );
    return planned;
  }
  await writePlans(directory, tenant, [...seen.keys()], plan, () => {});
}

/** The parts of a long list are not compared with each other, since only what is routed can be captured. */
async function findOverlaps(
  index: CapabilityIndex,
  tenant: string,
  incoming: RoutableCapability[],
  { signal, onProgress }: Progress,
): Promise<Overlaps> {
  const overlaps: Overlaps = [];
  const atOnce = incoming.length > MOST_COMPARED ? COMPARED_AT_ONCE : MOST_COMPARED;
  for (let at = 0; at < incoming.length; at += atOnce) {
    signal?.throwIfAborted();
    onProgress?.(at, incoming.length);
    overlaps.push(...(await index.overlaps(tenant, incoming.slice(at, at + atOnce))));
  }
  return overlaps;
}

export function awaitsIndex(record: CapabilityRecord | undefined): boolean {
  return record?.held === "indexing" || record?.held === "unchecked";
}

/**
 * What the router is given for a capability. A disabled capability still competes, without being shown, or its requests
 * would go to the second-best match.
 */
export function routableOf({ record, offers }: Overlaid<OfferRecord>): RoutableCapability | undefined {
  if (record.unreviewed || record.held === "captures" || featureOf(record.spec)) return undefined;
  const present = toRoutable(record, offers.values());
  if (!record.held) return present;
  if (!record.earlierTexts) return undefined;
  const exampleQueries = withAcceptedExamples(record.earlierTexts.exampleQueries, record);
  return { ...present, title: undefined, ...record.earlierTexts, exampleQueries };
}

/** The record under a hold, with the texts that the router has had until now. */
export function withHold(record: CapabilityRecord, held: Hold, current: Capability | undefined): CapabilityRecord {
  if (held === "captures" && current?.record.held === "captures")
    return { ...record, held, earlierTexts: current.record.earlierTexts };
  const routed = current && held ? routableOf(current) : undefined;
  if (!current || !routed) return { ...record, held, earlierTexts: undefined };
  const { title, description, notFor, writtenExamples } = routed;
  // Without callers' accepted examples, which must have no copy that an erasure or a removal would miss.
  const { exampleQueries } = (current.record.held && current.record.earlierTexts) || current.record.spec;
  // The schemas of many versions would not fit into one write.
  const inputSchemas = JSON.stringify(routed.inputSchemas).length < KEPT_SCHEMA_CHARACTERS ? routed.inputSchemas : [];
  return {
    ...record,
    held,
    earlierTexts: { title, description, exampleQueries, notFor, writtenExamples, inputSchemas },
  };
}
