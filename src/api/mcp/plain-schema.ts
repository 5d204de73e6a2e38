import { hash } from "node:crypto";
import { isJsonObject, type Json, type JsonObject, mapMembers, setMember } from "../../base/json.js";
import { listIn, objectIn } from "../../declarations/importers/imported.js";
import {
  createGraph,
  DEFINITIONS,
  mapSubschemas,
  referenceOf,
  type SchemaGraph,
} from "../../declarations/schemas/graph.js";
import { mergeTop } from "./plain-schema-top.js";

// Model APIs take only a part of JSON Schema, and most refuse a whole list over one tool. What is published here may
// say less than the declared schema, which still judges every call.

const ACCEPTED_KEY = /^[A-Za-z0-9_.-]{1,64}$/;
const DIALECT = "https://json-schema.org/draft/2020-12/schema";
/**
 * `x-mcp-header` is a request from the upstream to its client, which is Reach. It does not concern Reach's own clients.
 */
const DROPPED = ["$schema", "$id", "id", "$ref", "$dynamicRef", "$recursiveRef", "x-mcp-header", ...DEFINITIONS];
const KEYWORDS_OF_TYPE: Record<string, string[]> = {
  array: ["items", "prefixItems", "minItems", "maxItems", "uniqueItems"],
  object: ["properties", "required", "additionalProperties"],
  string: ["format", "pattern", "minLength", "maxLength"],
};

/** The keys that clients refuse, each with the one that is published in its place. No two keys become one. */
export function renamedKeys({ paths }: SchemaGraph): Map<string, string> {
  const keys = new Set([...paths.keys()].flatMap((schema) => Object.keys(objectIn(schema.properties))));
  const renamed = new Map<string, string>();
  for (const key of [...keys].filter((one) => !ACCEPTED_KEY.test(one)).sort()) {
    const stem = key.replace(/[^A-Za-z0-9_.-]+/g, "_").replace(/^_|_$/g, "");
    const isFree = ACCEPTED_KEY.test(stem) && !keys.has(stem);
    const name = isFree ? stem : `${stem.slice(0, 47) || "field"}_${hash("sha256", key).slice(0, 16)}`;
    keys.add(name);
    renamed.set(key, name);
  }
  return renamed;
}

/** A declared input schema as clients accept it. */
export function toPlainSchema(declared: JsonObject): JsonObject {
  const graph = createGraph(declared);
  const renamed = renamedKeys(graph);
  const rename = (key: Json): Json => renamed.get(key as string) ?? key;
  /** What is referred to moves to `$defs`, since the way to it may not survive. */
  const definitions = new Map<JsonObject, string>();
  const taken = new Set<string>();

  function referTo(target: JsonObject): string {
    if (!definitions.has(target)) {
      const stem = String(graph.paths.get(target)?.at(-1) ?? "input").replace(/[^\w.-]/g, "_");
      let name = stem;
      for (let count = taken.size; taken.has(name); count++) name = `${stem}_${count}`;
      taken.add(name);
      definitions.set(target, name);
    }
    return `#/$defs/${definitions.get(target)}`;
  }

  function convert(schema: Json): Json {
    if (!isJsonObject(schema)) return schema;
    const kept = Object.fromEntries(Object.entries(schema).filter(([keyword]) => !DROPPED.includes(keyword)));
    const plain = mapMembers(kept, (value, keyword) => mapSubschemas(keyword, value, convert));
    const target = referenceOf(schema) === undefined ? undefined : graph.targets.get(schema);
    if (isJsonObject(target)) plain.$ref = referTo(target);
    for (const keyword of ["properties", "dependentRequired", "dependentSchemas", "dependencies"]) {
      if (!isJsonObject(plain[keyword])) continue;
      const members: JsonObject = {};
      for (const [key, value] of Object.entries(plain[keyword])) {
        if (renamed.has(key)) delete plain.propertyNames;
        setMember(members, rename(key) as string, Array.isArray(value) ? value.map(rename) : asObject(value));
      }
      plain[keyword] = members;
    }
    if (Array.isArray(plain.required)) plain.required = plain.required.map(rename);
    return withOneType(withItems(withNumericBounds(plain)));
  }

  const top = convert(mergeTop(declared, graph, (key) => rename(key) as string)) as JsonObject;
  const $defs: JsonObject = {};
  // Converting one definition may add the next.
  for (const [target, name] of definitions) setMember($defs, name, convert(target));
  return { ...(declared.$schema === DIALECT && { $schema: DIALECT }), ...top, ...(definitions.size > 0 && { $defs }) };
}

function asObject(schema: Json): Json {
  return typeof schema === "boolean" ? (schema ? {} : { not: {} }) : schema;
}

/** Draft 4 wrote an exclusive bound as a flag beside the bound. */
function withNumericBounds(schema: JsonObject): JsonObject {
  for (const [flag, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (typeof schema[flag] !== "boolean") continue;
    if (schema[flag] && schema[bound] !== undefined) schema[flag] = schema[bound];
    else delete schema[flag];
  }
  return schema;
}

/** Every array gets `items`, as one schema. */
function withItems({ additionalItems, ...schema }: JsonObject): JsonObject {
  if (Array.isArray(schema.items)) {
    if (schema.items.length > 0) schema.prefixItems = schema.items;
    schema.items = additionalItems ?? {};
  }
  if (schema.items === false) schema.maxItems ??= listIn(schema.prefixItems).length;
  const needsItems = schema.items !== undefined || [schema.type].flat().includes("array");
  return needsItems && !isJsonObject(schema.items) ? { ...schema, items: {} } : schema;
}

/** A list of types becomes a branch for each, which takes that type's keywords with it. */
function withOneType(schema: JsonObject): JsonObject {
  if (!Array.isArray(schema.type)) return schema;
  const { type: types, ...rest } = schema;
  if (types.length === 1) return { ...schema, type: types[0] as Json };
  const anyOf = types.map((type) => {
    const branch: JsonObject = { type };
    for (const keyword of KEYWORDS_OF_TYPE[type as string] ?? []) {
      if (rest[keyword] !== undefined) branch[keyword] = rest[keyword];
      delete rest[keyword];
    }
    return branch;
  });
  return rest.anyOf ? { ...rest, allOf: [...listIn(rest.allOf), { anyOf }] } : { ...rest, anyOf };
}
