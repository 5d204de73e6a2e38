import type { JsonObject } from "../base/json.js";
import type { CapabilitySpec } from "../declarations/types.js";
import type { CapabilityRecord, OfferRecord } from "./records.js";
import { isInUse } from "./standing.js";

export interface RoutableCapability extends Omit<CapabilitySpec, "access"> {
  inputSchemas: JsonObject[];
}

/** What the registry needs of the router. */
export interface CapabilityIndex {
  prepare(
    tenant: string,
    capabilities: RoutableCapability[],
    options?: { signal?: AbortSignal; onProgress?(done: number, total: number): void },
  ): Promise<void>;
  update(tenant: string, name: string, capability: RoutableCapability | undefined): void;
  settled(tenant: string): Promise<void>;
  overlaps(
    tenant: string,
    incoming: RoutableCapability[],
  ): Promise<{ capability: string; other: string; capturedExamples: string[] }[]>;
}

/** Only the owner's schemas count as text, so that adding an offer cannot steer a capability's routing. */
export function toRoutable(record: CapabilityRecord, offers: Iterable<OfferRecord>): RoutableCapability {
  const { access: _, ...texts } = record.spec;
  const schemas = [...offers].flatMap((offer) =>
    offer.spec.agent === record.owner && offer.spec.inputSchema && isInUse(record, offer)
      ? [offer.spec.inputSchema]
      : [],
  );
  return {
    ...texts,
    exampleQueries: withAcceptedExamples(texts.exampleQueries, record),
    writtenExamples: writtenExamplesOf(record),
    inputSchemas: [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()],
  };
}

export function withAcceptedExamples(declared: string[], { acceptedExamples = [] }: CapabilityRecord): string[] {
  return [...new Set([...declared, ...acceptedExamples])];
}

/** The model-written examples: the declaration's, and then the assistant's. */
export function writtenExamplesOf({ spec, assistantExamples }: CapabilityRecord): string[] {
  return [...new Set([...(spec.writtenExamples ?? []), ...(assistantExamples?.examples ?? [])])];
}
