import { hash } from "node:crypto";
import { canonicalJson, type Json } from "../base/json.js";
import type { Declaration } from "../declarations/types.js";

export type Tool = Omit<Declaration, "origin">;

const FIELDS = {
  title: ["capability", "title"],
  description: ["capability", "description"],
  input_schema: ["offer", "inputSchema"],
  output_schema: ["offer", "outputSchema"],
} as const;

type Field = keyof typeof FIELDS;
const FIELD_NAMES = Object.keys(FIELDS) as Field[];
/** So that applying an old import again does not pass for an edit by hand. */
const REMEMBERED = 8;

/** What a server has said of one tool: for each field, hashes of its values, the newest first. */
export interface Seen extends Record<Field, string[]> {
  readOnly: boolean;
  wasReadOnly: boolean;
  /** Present while the tool is not listed: the keys of the offers that were disabled for that. */
  gone?: string[];
}

function read(tool: Tool, field: Field): unknown {
  const [part, key] = FIELDS[field];
  return (tool[part] as unknown as Record<string, unknown>)[key];
}

function digest(tool: Tool, field: Field): string {
  return hash("sha256", canonicalJson((read(tool, field) ?? null) as Json), "base64url").slice(0, 12);
}

export function see(tool: Tool, before: Seen | undefined): Seen {
  const fields = FIELD_NAMES.map((field) => [
    field,
    [...new Set([digest(tool, field), ...(before?.[field] ?? [])])].slice(0, REMEMBERED),
  ]);
  const readOnly = tool.offer.idempotent;
  return { ...Object.fromEntries(fields), readOnly, wasReadOnly: readOnly || (before?.wasReadOnly ?? false) };
}

export function changedFields(before: Seen, after: Seen): string[] {
  const fields: string[] = FIELD_NAMES.filter((field) => before[field][0] !== after[field][0]);
  return before.readOnly === after.readOnly ? fields : [...fields, "readOnlyHint"];
}

/** Takes each field from the server unless someone wrote it by hand. `undefined` when nothing changes. */
export function merge(applied: Tool, listed: Tool, before: Seen, ownsTexts: boolean): Tool | undefined {
  const merged = { capability: { ...applied.capability }, offer: { ...applied.offer } };
  const following = FIELD_NAMES.filter((field) => {
    const ours = digest(applied, field);
    return (
      (ownsTexts || FIELDS[field][0] === "offer") && before[field].includes(ours) && ours !== digest(listed, field)
    );
  });
  for (const field of following) Object.assign(merged[FIELDS[field][0]], { [FIELDS[field][1]]: read(listed, field) });
  // A server can take away the right to repeat its calls, but never give it.
  const startsWriting = applied.offer.idempotent && before.wasReadOnly && !listed.offer.idempotent;
  if (startsWriting) merged.offer.idempotent = false;
  return following.length > 0 || startsWriting ? merged : undefined;
}
