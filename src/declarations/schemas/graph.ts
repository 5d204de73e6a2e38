import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { member, type Path, pointerSteps } from "../path.js";

// The keywords that hold subschemas, in any draft. "In place" ones apply to the same value as their parent.
const IN_PLACE = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const IN_PLACE_BY_NAME = ["dependentSchemas", "dependencies"];
export const SUBSCHEMAS = [
  ...IN_PLACE,
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"],
  ...["additionalProperties", "unevaluatedProperties", "propertyNames"],
];
export const SUBSCHEMAS_BY_NAME = [...IN_PLACE_BY_NAME, "properties", "patternProperties"];
export const DEFINITIONS = ["$defs", "definitions"];

const ROOT = "https://schema.invalid/root";

/** A schema of any draft, with its references followed. Nothing is ever fetched. */
export interface SchemaGraph {
  /** Every subschema, and where it stands. */
  paths: Map<JsonObject, Path>;
  /** What each referring subschema points to; a remote or dangling reference has no entry. */
  targets: Map<JsonObject, JsonObject | boolean>;
  /** The referring subschemas of drafts up to 7, in which nothing beside `$ref` constrains a value. */
  bareReferences: Set<JsonObject>;
}

/** Dynamic references are read as plain ones, which is what they are while no anchor is repeated. */
export function referenceOf(schema: JsonObject): string | undefined {
  const reference = schema.$ref ?? schema.$dynamicRef ?? schema.$recursiveRef;
  return typeof reference === "string" ? reference : undefined;
}

export function createGraph(root: JsonObject): SchemaGraph {
  const paths = new Map<JsonObject, Path>();
  const named = new Map<string, JsonObject>([[ROOT, root]]);
  const referring: [schema: JsonObject, reference: string, base: string, draft: Draft][] = [];
  const bareReferences = new Set<JsonObject>();

  function visit(schema: unknown, path: Path, outerBase: string, outerDraft: Draft): void {
    if (!isJsonObject(schema) || paths.has(schema)) return;
    paths.set(schema, path);
    const draft = draftOf(schema) ?? outerDraft;
    const isBare = draft !== undefined && draft <= 7 && typeof schema.$ref === "string";
    if (isBare) bareReferences.add(schema);
    // Generators give a root both `$id` and `$ref`, and mean the id.
    const id = isBare && schema !== root ? undefined : (schema.$id ?? ((draft ?? 4) <= 4 ? schema.id : undefined));
    const [base, idAnchor] = (typeof id === "string" && resolve(id, outerBase)) || [outerBase, ""];
    if (!named.has(base)) named.set(base, schema);
    for (const anchor of [idAnchor, schema.$anchor, schema.$dynamicAnchor]) {
      if (anchor && typeof anchor === "string") named.set(`${base}#${anchor}`, schema);
    }
    const reference = referenceOf(schema);
    if (reference !== undefined) referring.push([schema, reference, base, draft]);
    for (const [steps, child] of childrenOf(schema, SUBSCHEMAS, [...SUBSCHEMAS_BY_NAME, ...DEFINITIONS])) {
      visit(child, [...path, ...steps], base, draft);
    }
  }

  visit(root, [], ROOT, undefined);
  const targets: SchemaGraph["targets"] = new Map();
  for (const [schema, reference, from, draft] of referring) {
    const [base, fragment] = resolve(reference, from) ?? ["", ""];
    const start = named.get(fragment === "" || fragment.startsWith("/") ? base : `${base}#${fragment}`);
    const steps = pointerSteps(fragment);
    const target = steps.reduce<unknown>(member, start);
    if (!start || !(isJsonObject(target) || typeof target === "boolean")) continue;
    targets.set(schema, target);
    visit(target, [...(paths.get(start) ?? []), ...steps], base, draft);
  }
  return { paths, targets, bareReferences };
}

/** A draft's number or year; absent where no `$schema` names one. */
type Draft = number | undefined;

function draftOf({ $schema }: JsonObject): Draft {
  const named = typeof $schema === "string" ? /json-schema\.org\/draft[-/](\d+)/.exec($schema)?.[1] : undefined;
  return named === undefined ? undefined : Number(named);
}

function resolve(reference: string, base: string): [base: string, fragment: string] | undefined {
  try {
    const url = new URL(reference, base);
    return [url.href.split("#")[0] as string, decodeURIComponent(url.hash.slice(1))];
  } catch {
    return undefined;
  }
}

function childrenOf(schema: JsonObject, direct: string[], byName: string[]): [Path, Json][] {
  return Object.entries(schema).flatMap(([keyword, value]): [Path, Json][] => {
    if (direct.includes(keyword)) {
      return Array.isArray(value) ? value.map((child, at) => [[keyword, at], child]) : [[[keyword], value]];
    }
    if (!byName.includes(keyword) || !isJsonObject(value)) return [];
    return Object.entries(value).map(([name, child]) => [[keyword, name], child]);
  });
}

/** The subschemas, one step away, that apply to the same value as `schema`. */
export function inPlaceOf(schema: JsonObject, graph: SchemaGraph): JsonObject[] {
  const children = childrenOf(schema, IN_PLACE, IN_PLACE_BY_NAME).map(([, child]) => child);
  return [...children, graph.targets.get(schema)].filter(isJsonObject);
}

/** Every subschema that may describe a value which one of `schemas` describes. */
export function describing(schemas: unknown[], graph: SchemaGraph): JsonObject[] {
  const found = new Set(schemas.filter(isJsonObject));
  for (const schema of found) {
    for (const child of inPlaceOf(schema, graph)) if (child !== schema.not) found.add(child);
  }
  return [...found];
}

/** Copies the subschemas of one keyword through `convert`; any other keyword's value is returned as it is. */
export function mapSubschemas(keyword: string, value: Json, convert: (schema: Json) => Json): Json {
  if (SUBSCHEMAS.includes(keyword)) return Array.isArray(value) ? value.map((child) => convert(child)) : convert(value);
  if (!SUBSCHEMAS_BY_NAME.includes(keyword) || !isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, child]) => [name, Array.isArray(child) ? child : convert(child)]),
  );
}

/** The schemas of an array's first items, in the spelling of any draft. */
export function tupleOf(schema: JsonObject): Json[] {
  const tuple = schema.prefixItems ?? schema.items;
  return Array.isArray(tuple) ? tuple : [];
}
