import type { Principal } from "../access/principal.js";
import { Refusal } from "../base/errors.js";
import type { Catalogue } from "./catalogue.js";
import type { RegistryParts } from "./parts.js";
import { type CapabilityPlan, putRecord, startPlan } from "./plan.js";
import type { CapabilityRecord } from "./records.js";
import { type CapabilityIndex, type RoutableCapability, toRoutable } from "./routables.js";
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

/** An apply waits for its vectors unless they would take longer than this. */
const EMBEDDING_WAIT_MS = 15_000;
const FORECAST_AFTER_MS = 2000;
/** A smaller apply always waits, so that a slow moment of the model does not take a tenant's intents out. */
const ALWAYS_AWAITED = 500;
/** Comparing more than this many of an admin's capabilities would only delay warnings that nobody reads. */
const MOST_COMPARED = 5000;
const COMPARED_AT_ONCE = 500;
const RELEASED_AT_ONCE = 500;

export async function checkIncoming(
  { catalogue, index }: RegistryParts,
  principal: Principal,
  plans: CapabilityPlan[],
  {
    signal,
    onProgress,
  }: { signal?: AbortSignal; onProgress?(stage: "embedding" | "comparing", done: number, total: number): void },
): Promise<Incoming> {
  const progress: Progress = { signal, onProgress: (done, total) => onProgress?.("embedding", done, total) };
  const { tenant, admin } = principal;
  let incoming = (await mapInTurns(plans, (plan) => changedTexts(catalogue, plan))).flat();
  const result: Incoming = {
    holds: new Map(incoming.map(({ name }) => [name, undefined])),
    notices: [],
    lookAlikes: [],
  };
  const { holds, notices, lookAlikes } = result;
  if (incoming.length === 0) return result;
  try {
    if (!(await embedInTime(index, tenant, incoming, progress))) {
      // Taking an agent's routed capability out would hand its intents to the runner-up, so its new texts are awaited.
      const awaited = ({ name }: RoutableCapability): boolean =>
        !admin && isRouted(catalogue.get(tenant, name)?.record);
      const later = incoming.filter((one) => !awaited(one));
      for (const { name } of later) holds.set(name, admin ? "indexing" : "unchecked");
      const meanwhile = admin ? " Until then, the tenant's intents are refused with index_unavailable." : "";
      if (later.length > 0)
        notices.push(
          `${later.length} capabilities are callable by name at once, and by intent when their texts have been embedded in the background.${meanwhile}`,
        );
      incoming = incoming.filter(awaited);
      await index.prepare(tenant, incoming, progress);
    }
    if (admin && incoming.length > MOST_COMPARED) {
      notices.push("So many capabilities are not compared with each other; `reach report` lists overlaps.");
      return result;
    }
    const owners = new Map(plans.map(({ name, record }) => [name, record?.owner]));
    const overlaps: Overlaps = [];
    // Parts of one agent's apply need not be compared with each other, since it cannot capture its own examples.
    const atOnce = incoming.length > MOST_COMPARED ? COMPARED_AT_ONCE : MOST_COMPARED;
    for (let at = 0; at < incoming.length; at += atOnce) {
      signal?.throwIfAborted();
      onProgress?.("comparing", at, incoming.length);
      overlaps.push(...(await index.overlaps(tenant, incoming.slice(at, at + atOnce))));
    }
    for (const { capability, other, capturedExamples } of overlaps) {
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
  } catch (error) {
    if (!isIndexUnavailable(error)) throw error;
    if (!admin) for (const { name } of incoming) holds.set(name, "unchecked");
    notices.push("The index is unavailable, so new capabilities are callable only by name until it is back.");
  }
  return result;
}

export function isRouted(record: CapabilityRecord | undefined): boolean {
  return record !== undefined && !record.held && !record.unreviewed;
}

function isAnothers(record: CapabilityRecord | undefined, owner: string | undefined, author: string): boolean {
  return record !== undefined && record.owner !== owner && record.author.agent !== author;
}

function isIndexUnavailable(error: unknown): boolean {
  return error instanceof Refusal && error.reason === "index_unavailable";
}

function changedTexts(
  catalogue: Catalogue,
  { tenant, name, record, offers, dirty }: CapabilityPlan,
): RoutableCapability[] {
  if (!record || dirty.size === 0) return [];
  const current = catalogue.get(tenant, name);
  const routable = toRoutable(record, offers.values());
  const same =
    current && JSON.stringify(toRoutable(current.record, current.offers.values())) === JSON.stringify(routable);
  return same ? [] : [routable];
}

/** False as soon as it is plain that the vectors would take too long. Those made so far are kept. */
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
        if (isLong && total - done > ALWAYS_AWAITED) tooSlow.abort();
      },
    });
    return true;
  } catch (error) {
    if (!tooSlow.signal.aborted || signal?.aborted) throw error;
    return false;
  }
}

/** Embeds and checks some of the named capabilities that are held for that, and lets the router have them. */
export async function releaseHolds(
  { catalogue, directory, index }: RegistryParts,
  tenant: string,
  names: Iterable<string>,
  signal: AbortSignal,
): Promise<boolean> {
  const seen = new Map<string, RoutableCapability>();
  const unchecked: RoutableCapability[] = [];
  for (const name of names) {
    const capability = catalogue.get(tenant, name);
    if (!capability) continue;
    const routable = toRoutable(capability.record, capability.offers.values());
    if (capability.record.held === "unchecked") unchecked.push(routable);
    if (seen.set(name, routable).size === RELEASED_AT_ONCE) break;
  }
  let overlaps: Overlaps;
  try {
    await index.prepare(tenant, [...seen.values()], { signal });
    overlaps = unchecked.length > 0 ? await index.overlaps(tenant, unchecked) : [];
  } catch (error) {
    if (isIndexUnavailable(error) || signal.aborted) return false;
    throw error;
  }
  function plan(name: string): CapabilityPlan {
    const planned = startPlan(name, catalogue.get(tenant, name));
    const { record, offers } = planned;
    if (!record || !awaitsIndex(record)) return planned;
    const routable = seen.get(name) as RoutableCapability;
    // What has changed meanwhile gets another turn.
    if (JSON.stringify(toRoutable(record, offers.values())) !== JSON.stringify(routable)) return planned;
    if (record.held === "unchecked" && !unchecked.includes(routable)) return planned;
    const captures = overlaps.some(
      ({ capability, other, capturedExamples }) =>
        capability === name &&
        capturedExamples.length > 0 &&
        isAnothers(catalogue.get(tenant, other)?.record, record.owner, record.author.agent),
    );
    putRecord(planned, { ...record, held: captures ? "captures" : undefined });
    return planned;
  }
  await writePlans(directory, tenant, [...seen.keys()], plan, () => {});
  await index.settled(tenant);
  return true;
}

export function awaitsIndex(record: CapabilityRecord | undefined): boolean {
  return record?.held === "indexing" || record?.held === "unchecked";
}
