import type { Limits } from "../../base/limits.js";
import type { Capability, Catalogue } from "../../registry/catalogue.js";
import { type CapabilityPlan, putRecord, startPlan } from "../../registry/plan.js";
import type { CapabilityRecord } from "../../registry/records.js";
import { type CapabilityIndex, toRoutable } from "../../registry/routables.js";
import { writePlans } from "../../registry/writer.js";
import type { Directory } from "../../stores/directory.js";
import { textsHash } from "./examples-question.js";

export interface ExampleStore {
  directory: Directory;
  catalogue: Catalogue;
  index: CapabilityIndex;
  limits: Limits;
}

type Written = NonNullable<CapabilityRecord["assistantExamples"]>;

export function hasExamplesBy({ assistantExamples, spec }: CapabilityRecord, model: string): boolean {
  return assistantExamples?.model === model && assistantExamples.textsHash === textsHash(spec);
}

/** Stores nothing if the texts have changed, or another replica has been quicker. */
export function storeExamples(store: ExampleStore, tenant: string, name: string, written: Written): Promise<void> {
  function plan(): CapabilityPlan {
    const current = store.catalogue.get(tenant, name);
    const planned = startPlan(name, current);
    const record = current?.record;
    if (record && textsHash(record.spec) === written.textsHash && !hasExamplesBy(record, written.model))
      putRecord(planned, { ...record, assistantExamples: written });
    return planned;
  }
  return writePlans(store.directory, tenant, [name], plan, () => {});
}

/**
 * Leaves out the examples with which a capability would capture more of another owner's. A description can tell the
 * model what to write, so its examples get the check that the owner's own would. Rejects while the index is unavailable.
 */
export async function withoutCaptures(
  { catalogue, index }: ExampleStore,
  tenant: string,
  { record, offers }: Capability,
  examples: string[],
): Promise<string[]> {
  const routable = toRoutable({ ...record, assistantExamples: undefined }, offers.values());
  async function captured(added: string[]): Promise<string[]> {
    const writtenExamples = [...(routable.writtenExamples ?? []), ...added];
    return (await index.overlaps(tenant, [{ ...routable, writtenExamples }]))
      .filter(({ other }) => catalogue.get(tenant, other)?.record.owner !== record.owner)
      .flatMap(({ other, capturedExamples }) => capturedExamples.map((example) => `${other} ${example}`));
  }
  const withAll = await captured(examples);
  if (withAll.length === 0) return examples;
  // An admin has allowed these, by applying or enabling the capability.
  const allowed = new Set(await captured([]));
  const isAllowed = (captures: string[]): boolean => captures.every((one) => allowed.has(one));
  if (isAllowed(withAll)) return examples;
  const kept: string[] = [];
  for (const example of examples) if (isAllowed(await captured([...kept, example]))) kept.push(example);
  return kept;
}
