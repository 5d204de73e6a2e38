import { hash } from "node:crypto";
import { canonicalJson, type Json } from "../base/json.js";
import { toolDigest } from "../declarations/importers/mcp-digest.js";
import type { Effect, McpEndpoint } from "../declarations/types.js";
import type { UpstreamValues } from "./records.js";
import { isCostlier, pick, type Tool, valuesOf } from "./upstream.js";

const FIELDS = {
  title: "title",
  description: "description",
  input_schema: "inputSchema",
  output_schema: "outputSchema",
} as const;

type Field = keyof typeof FIELDS;
const FIELD_NAMES = Object.keys(FIELDS) as Field[];
/** How many earlier values are remembered, so that applying an old import again is not mistaken for an edit by hand. */
const REMEMBERED = 8;

/** What a server has said of one tool: for each field, hashes of its values, the newest first. */
export interface Seen extends Record<Field, string[]> {
  /** The newest first. Release 0.1.0 stored none. */
  effects?: Effect[];
  readOnly: boolean;
  wasReadOnly: boolean;
  /** Present while the tool is not listed: the keys of the offers that were disabled for that. */
  gone?: string[];
}

function digest(tool: Tool, field: Field): string {
  return hash("sha256", canonicalJson(valuesOf(tool)[FIELDS[field]] as Json), "base64url").slice(0, 12);
}

function effectsOf(seen: Seen | undefined): Effect[] {
  return seen?.effects ?? (seen?.readOnly ? ["read"] : []);
}

/**
 * An unedited import counts as something that the server said, even if Reach never read it there. A value of the
 * server's that is still in use is never forgotten, however many changes have waited since.
 */
export function see(tool: Tool, before: Seen | undefined, applied: Tool[]): Seen {
  const imported = applied.filter((one) => (one.offer.endpoint as McpEndpoint).toolDigest === toolDigest(one));
  const fields = FIELD_NAMES.map((field) => {
    const inUse = applied.map((one) => digest(one, field));
    const earlier = [...(before?.[field] ?? []), ...imported.map((one) => digest(one, field))];
    const all = [...new Set([digest(tool, field), ...earlier])];
    return [field, all.filter((value, age) => age < REMEMBERED || inUse.includes(value))];
  });
  const effects = [
    ...new Set([tool.capability.effect, ...effectsOf(before), ...imported.map((one) => one.capability.effect)]),
  ];
  const readOnly = tool.offer.idempotent;
  const wasReadOnly = readOnly || before?.wasReadOnly || imported.some(({ offer }) => offer.idempotent);
  return { ...Object.fromEntries(fields), effects, readOnly, wasReadOnly };
}

export function changedFields(before: Seen, after: Seen): string[] {
  const fields: string[] = FIELD_NAMES.filter((field) => before[field][0] !== after[field][0]);
  if (before.readOnly !== after.readOnly) return [...fields, "readOnlyHint"];
  return before.effects && before.effects[0] !== after.effects?.[0] ? [...fields, "effect"] : fields;
}

/** What the server says, without the fields that someone wrote by hand. */
export function followedValues(applied: Tool, listed: Tool, before: Seen, ownsTexts: boolean): Partial<UpstreamValues> {
  const fields = FIELD_NAMES.filter(
    (field) => (ownsTexts || field.endsWith("_schema")) && before[field].includes(digest(applied, field)),
  );
  const said = pick(
    valuesOf(listed),
    fields.map((field) => FIELDS[field]),
  );
  const [ours, theirs, earlier] = [applied.capability.effect, listed.capability.effect, effectsOf(before)];
  // An effect that was written by hand is replaced only if the server newly says that the tool has a stronger effect.
  const doesMore = earlier[0] !== undefined && isCostlier(theirs, earlier[0]) && isCostlier(theirs, ours);
  if (doesMore || (ownsTexts && (earlier.includes(ours) || applied.capability.effectInferred))) said.effect = theirs;
  // A server can say that its calls are no longer safe to repeat, but it cannot declare that they are.
  if (before.wasReadOnly && !listed.offer.idempotent) said.idempotent = false;
  return said;
}
