import { isDeepStrictEqual } from "node:util";
import { type CapabilitySpec, EFFECTS, type Effect, type OfferSpec } from "../declarations/types.js";
import type { UpstreamValues } from "./records.js";

/** The two halves of a declaration. */
export interface Tool {
  capability: CapabilitySpec;
  offer: OfferSpec;
}

export type UpstreamField = keyof UpstreamValues;

/** What an upstream says of the capability. It counts only where the offer is the owner's. */
export const CAPABILITY_FIELDS: UpstreamField[] = ["title", "description", "effect"];
/** What models read. */
export const WORDING_FIELDS: UpstreamField[] = ["title", "description", "inputSchema", "outputSchema"];
/** What decides whether a guess may run a call, and whether Reach may repeat one. */
export const SAFETY_FIELDS: UpstreamField[] = ["effect", "idempotent"];

export function valuesOf({ capability, offer }: Tool): UpstreamValues {
  const { title = null, description, effect } = capability;
  const { inputSchema = null, outputSchema = null, idempotent } = offer;
  return { title, description, effect, inputSchema, outputSchema, idempotent };
}

export function pick(values: Partial<UpstreamValues>, fields: UpstreamField[]): Partial<UpstreamValues> {
  return Object.fromEntries(fields.flatMap((field) => (field in values ? [[field, values[field]]] : [])));
}

export function withValues<Whole extends Tool>(tool: Whole, values: Partial<UpstreamValues>): Whole {
  const [capability, offer] = [{ ...tool.capability }, { ...tool.offer }];
  for (const [field, value] of Object.entries(values)) {
    const part = CAPABILITY_FIELDS.includes(field as UpstreamField) ? capability : offer;
    if (value === null) Reflect.deleteProperty(part, field);
    else Reflect.set(part, field, value);
  }
  return { ...tool, capability, offer };
}

export function isCostlier(effect: Effect, than: Effect): boolean {
  return EFFECTS.indexOf(effect) > EFFECTS.indexOf(than);
}

/**
 * Divides what an upstream says into changes that apply at once and changes that wait for acceptance. A change that
 * makes Reach more careful applies at once, and one that makes it less careful waits. New wording waits unless the
 * upstream is trusted.
 */
export function sortChanges(
  inUse: UpstreamValues,
  said: Partial<UpstreamValues>,
  trusted: boolean,
): { taken: Partial<UpstreamValues>; proposed: Partial<UpstreamValues> | undefined } {
  const changed = [...WORDING_FIELDS, ...SAFETY_FIELDS].filter(
    (field) => field in said && !isDeepStrictEqual(said[field], inUse[field]),
  );
  function holdsAtOnce(field: UpstreamField): boolean {
    if (field === "effect") return isCostlier(said.effect as Effect, inUse.effect);
    return field === "idempotent" ? !said.idempotent : trusted;
  }
  const waiting = changed.filter((field) => !holdsAtOnce(field));
  return {
    taken: pick(said, changed.filter(holdsAtOnce)),
    proposed: waiting.length > 0 ? pick(said, waiting) : undefined,
  };
}
