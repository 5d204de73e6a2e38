import type { Capability } from "../../registry/catalogue.js";
import type { RegistryParts } from "../../registry/parts.js";
import { startPlan } from "../../registry/plan.js";
import { type CapabilityRecord, REGISTRY_KEY } from "../../registry/records.js";
import { toRoutable } from "../../registry/routables.js";
import { writePlans } from "../../registry/writer.js";
import { textsHash } from "./examples-question.js";

export type ExampleStore = Pick<RegistryParts, "directory" | "catalogue" | "index" | "limits">;
type Written = NonNullable<CapabilityRecord["assistantExamples"]>;

export function hasStaleExamples({ assistantExamples, spec }: CapabilityRecord): boolean {
  return assistantExamples !== undefined && assistantExamples.textsHash !== textsHash(spec);
}

export function dropStaleExamples(store: ExampleStore, tenant: string, names: string[]): Promise<void> {
  return editRecords(store, tenant, names, (record) =>
    hasStaleExamples(record) ? { ...record, assistantExamples: undefined } : record,
  );
}

/** Stores nothing if the texts have changed, or another replica has been quicker. */
export function storeExamples(store: ExampleStore, tenant: string, name: string, written: Written): Promise<void> {
  return editRecords(store, tenant, [name], (record) => {
    const done = record.assistantExamples?.model === written.model && !hasStaleExamples(record);
    return done || textsHash(record.spec) !== written.textsHash ? record : { ...record, assistantExamples: written };
  });
}

function editRecords(
  { directory, catalogue }: ExampleStore,
  tenant: string,
  names: string[],
  edit: (record: CapabilityRecord) => CapabilityRecord,
): Promise<void> {
  function plan(name: string): ReturnType<typeof startPlan> {
    const planned = startPlan(name, catalogue.get(tenant, name));
    const record = planned.record && edit(planned.record);
    if (record !== planned.record) planned.dirty.add(REGISTRY_KEY.capability(tenant, name));
    return { ...planned, record };
  }
  return writePlans(directory, tenant, names, plan, () => {});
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
