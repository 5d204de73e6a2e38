import type { Principal } from "../access/principal.js";
import { editCapability, type ManageParts } from "../registry/manage.js";
import { putRecord } from "../registry/plan.js";
import type { CapabilityRecord } from "../registry/records.js";
import { vectorKey } from "../routing/tenant-vectors.js";
import { essence } from "../routing/texts.js";
import type { Vectors } from "../stores/vectors.js";

export type ExampleParts = ManageParts & { vectors: Vectors | undefined };

/** The examples that came from callers. Those in a declaration are its owner's to change. */
export function callersExamples({ acceptedExamples = [], waitingExamples = [] }: CapabilityRecord): string[] {
  return [...acceptedExamples, ...waitingExamples];
}

/** `space` is a tenant or, for learned wordings, `tenant/caller`. */
export async function eraseVectors({ vectors }: ExampleParts, space: string, intents: string[]): Promise<void> {
  await vectors?.erase(space, [...new Set(intents.map((intent) => vectorKey(essence(intent))))]);
}

export async function eraseExamples(
  parts: ExampleParts,
  principal: Principal,
  name: string,
  examples: string[],
): Promise<void> {
  // The vectors go first, since nothing leads to them once their texts are gone.
  await eraseVectors(parts, principal.tenant, examples);
  await editCapability(parts, principal, name, (plan, { record }) => {
    const without = (list?: string[]): string[] | undefined => list?.filter((one) => !examples.includes(one));
    const { acceptedExamples, waitingExamples } = record;
    putRecord(plan, {
      ...record,
      acceptedExamples: without(acceptedExamples),
      waitingExamples: without(waitingExamples),
    });
    plan.changes.push({ kind: "capability", name, action: "updated", fields: ["accepted_examples"] });
  });
}
