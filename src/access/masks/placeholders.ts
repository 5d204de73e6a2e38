import { Refusal } from "../../base/errors.js";
import { isJsonObject, type Json } from "../../base/json.js";
import type { Policy } from "../../declarations/types.js";

export const placeholderOf = (kind: string): string => `[masked:${kind}]`;

/** Also as a URL spells it, since a client may have built one from a masked value. */
const PLACEHOLDER = /(?:\[|%5B)masked(?::|%3A)\w{1,32}(?:\]|%5D)/i;

export const holdsPlaceholder = (text: string): boolean => PLACEHOLDER.test(text);

/** The steps to the first key or string that holds a placeholder. */
function findPlaceholder(value: Json | undefined): (string | number)[] | undefined {
  if (typeof value === "string") return holdsPlaceholder(value) ? [] : undefined;
  const members = Array.isArray(value) ? value.entries() : isJsonObject(value) ? Object.entries(value) : [];
  for (const [step, member] of members) {
    const below = typeof step === "string" && holdsPlaceholder(step) ? [] : findPlaceholder(member);
    if (below) return [step, ...below];
  }
  return undefined;
}

/**
 * Refuses a value that would put a placeholder in the place of real data. Any mask of the tenant counts, since what one
 * capability gave is often sent to another.
 */
export function refusePlaceholders(policy: Policy, what: string, value: Json | undefined, capability: string): void {
  const steps = policy.masks?.length ? findPlaceholder(value) : undefined;
  if (!steps) return;
  const field = steps
    .map((step, at) => (typeof step === "number" ? `[${step}]` : at > 0 ? `.${step}` : step))
    .join("")
    .slice(0, 200);
  const message = "holds a mask's placeholder, which is not the real value";
  throw new Refusal(
    "masked_param",
    `${field ? `In ${what}, ${field}` : `The text of ${what}`} ${message}. Leave it out, or send the real value.`,
    { fields: [{ field, message }], metadata: { capability } },
  );
}
