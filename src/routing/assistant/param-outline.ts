import { ExactNumber, type Json, type JsonObject } from "../../base/json.js";
import { createGraph, describing } from "../../declarations/schemas/graph.js";
import { typesOf } from "../../declarations/schemas/value-checks.js";

const MAX_PARAMS = 24;
const MAX_VALUES = 24;
const MAX_TEXT = 160;

/** All that the assistant learns of a param. A default, an example or a constant is never part of it. */
export interface ParamOutline {
  name: string;
  required?: true;
  /** It is `writeOnly`, so nothing else is said of it. */
  secret?: true;
  type?: string;
  description?: string;
  values?: Json[];
}

/** The top-level params of a schema, the required ones first. */
export function outlineParams(schema: JsonObject | undefined): ParamOutline[] {
  if (!schema) return [];
  const graph = createGraph(schema);
  const tops = describing([schema], graph);
  const required = new Set(tops.flatMap((top) => (Array.isArray(top.required) ? top.required.map(String) : [])));
  const listed = new Map<string, Json[]>([...required].map((name) => [name, []]));
  for (const [name, own] of tops.flatMap((top) => Object.entries(top.properties ?? {}))) {
    listed.set(name, [...(listed.get(name) ?? []), own as Json]);
  }
  // As in masking, patterns are not run: any of them may apply.
  const patterned = tops.flatMap((top) => Object.values(top.patternProperties ?? {}));
  const unlisted = tops.flatMap((top) => [top.additionalProperties, top.unevaluatedProperties]);

  const shown = [...listed].filter(([name]) => name.length <= MAX_TEXT).slice(0, MAX_PARAMS);
  return shown.map(([name, own]) => {
    const outline: ParamOutline = { name, ...(required.has(name) && { required: true }) };
    const schemas = describing(own, graph);
    const applying = [
      ...tops,
      ...schemas,
      ...describing(own.length > 0 ? patterned : [...patterned, ...unlisted], graph),
    ];
    if (applying.some((one) => one.writeOnly === true)) return { ...outline, secret: true };
    const description = schemas.map((one) => one.description).find((text) => typeof text === "string");
    const values = schemas.flatMap((one) => (Array.isArray(one.enum) ? one.enum.filter(isShortScalar) : []));
    return {
      ...outline,
      type: [...new Set(schemas.flatMap(typesOf))].join(" or ") || undefined,
      description: description && shorten(description, MAX_TEXT),
      values: values.length > 0 ? values.slice(0, MAX_VALUES) : undefined,
    };
  });
}

/** An object among the allowed values could hold a `writeOnly` field. */
function isShortScalar(value: Json): boolean {
  return (typeof value !== "object" || value instanceof ExactNumber) && String(value).length <= MAX_TEXT;
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…`;
}
