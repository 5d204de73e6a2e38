import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { JSON_TYPE } from "../../base/media-types.js";
import { isNumber } from "../numbers.js";
import { DEFINITIONS, mapSubschemas, SUBSCHEMAS, SUBSCHEMAS_BY_NAME } from "../schemas/graph.js";
import { KEYWORDS } from "../schemas/problems.js";
import { objectIn, textIn } from "./imported.js";
import { mendDialect } from "./openapi-dialects.js";
import { needed } from "./openapi-document.js";
import { type ObjectMerger, partsOf } from "./openapi-objects.js";

/** How the HTTP adapter takes a file. */
export const FILE: JsonObject = {
  type: "object",
  properties: {
    base64: { type: "string", description: "The content, in base64" },
    filename: { type: "string" },
    content_type: { type: "string" },
  },
  required: ["base64"],
};

export interface SchemaContext {
  /** The document's names for its schemas. */
  names: Map<Json, string>;
  objects: ObjectMerger;
  /** Properties with this mark do not travel in this direction. */
  omit: "readOnly" | "writeOnly";
  /** Whether binary strings are files, as they are in a multipart form. */
  files: boolean;
}

const isKept = (keyword: string): boolean =>
  KEYWORDS.has(keyword) && !keyword.startsWith("$") && !DEFINITIONS.includes(keyword);

/** Turns a resolved OpenAPI schema into JSON Schema that stands alone, with each shared or circular part in `$defs`. */
export function toJsonSchema(root: JsonObject, context: SchemaContext): JsonObject {
  const modernized = new Map<Json, JsonObject>();
  const shared = new Map<Json, string>();
  const taken = new Set<string>();

  function visit(schema: Json): Json {
    if (!isJsonObject(schema)) return schema;
    const known = modernized.get(schema);
    if (!known) {
      const modern = modernize(context.objects.mergeIfNeeded(needed(schema)), context);
      modernized.set(schema, modern);
      mapChildren(modern, visit);
    } else if (!shared.has(schema) && hasChildren(known)) {
      const wanted =
        (context.names.get(schema) ?? textIn(schema.title) ?? "Part").replace(/[^\w.-]|^_+/g, "") || "Part";
      const name = taken.has(wanted) ? `${wanted}@${shared.size}` : wanted;
      taken.add(name);
      shared.set(schema, name);
    }
    return schema;
  }

  const write = (schema: Json): JsonObject => mapChildren(modernized.get(schema) as JsonObject, refer);
  const refer = (schema: Json): Json =>
    shared.has(schema) ? { $ref: `#/$defs/${shared.get(schema)}` } : isJsonObject(schema) ? write(schema) : schema;

  visit(root);
  const $defs = Object.fromEntries([...shared].map(([schema, name]) => [name, write(schema)]));
  return { ...write(root), ...(shared.size > 0 && { $defs }) };
}

function mapChildren(schema: JsonObject, convert: (child: Json) => Json): JsonObject {
  return Object.fromEntries(Object.entries(schema).map(([key, value]) => [key, mapSubschemas(key, value, convert)]));
}

function hasChildren(schema: JsonObject): boolean {
  return Object.keys(schema).some((key) => SUBSCHEMAS.includes(key) || SUBSCHEMAS_BY_NAME.includes(key));
}

/** Whether a schema stands for bytes, in the spelling of any version. */
export function isBinary({ type, format, contentMediaType, contentEncoding }: JsonObject): boolean {
  const hasOwnType = typeof contentMediaType === "string" && !contentEncoding && !JSON_TYPE.test(contentMediaType);
  return type === "file" || format === "binary" || hasOwnType;
}

/** One schema in JSON Schema's own terms; its children are left as they are. */
function modernize(schema: JsonObject, { omit, files }: SchemaContext): JsonObject {
  const description = textIn(schema.description);
  if (schema.type === "file" || (files && isBinary(schema))) return { ...FILE, ...(description && { description }) };

  const isSound = ([key, value]: [string, Json]) => key === "const" || value !== null;
  const { nullable, oneOf, ...modern } = Object.fromEntries(
    Object.entries(mendDialect(schema))
      .filter(([key]) => isKept(key))
      .filter(isSound),
  );
  // Real documents often list alternatives that overlap, and leave it to a discriminator to tell them apart.
  if (oneOf !== undefined) modern[modern.anyOf ? "oneOf" : "anyOf"] = oneOf;
  if (schema.format === "password") modern.writeOnly = true;
  if (typeof schema.example === "string" || isNumber(schema.example)) modern.examples ??= [schema.example];
  for (const note of ["title", "description"]) if (typeof modern[note] !== "string") delete modern[note];
  for (const list of ["required", "examples"]) if (!Array.isArray(modern[list])) delete modern[list];
  for (const [flag, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (typeof modern[flag] !== "boolean") continue;
    const limit = modern[flag] ? modern[bound] : undefined;
    delete modern[limit === undefined ? flag : bound];
    if (limit !== undefined) modern[flag] = limit;
  }
  omitProperties(modern, schema, omit);
  return nullable === true || schema["x-nullable"] === true ? orNull(modern) : modern;
}

function omitProperties(modern: JsonObject, schema: JsonObject, omit: string): void {
  const omitted = partsOf(schema)
    .flatMap((part) => Object.entries(objectIn(part.properties)))
    .filter(([, property]) => objectIn(property)[omit] === true)
    .map(([name]): Json => name);
  if (isJsonObject(modern.properties)) {
    modern.properties = Object.fromEntries(
      Object.entries(modern.properties).filter(([name]) => !omitted.includes(name)),
    );
  }
  if (Array.isArray(modern.required)) modern.required = modern.required.filter((name) => !omitted.includes(name));
}

function orNull(schema: JsonObject): JsonObject {
  if (schema.allOf || schema.anyOf) {
    const { description, writeOnly, ...rest } = schema;
    return { ...(description && { description }), ...(writeOnly && { writeOnly }), anyOf: [rest, { type: "null" }] };
  }
  if (schema.type !== undefined) schema.type = [...new Set([schema.type, "null"].flat())];
  if (Array.isArray(schema.enum) && !schema.enum.includes(null)) schema.enum = [...schema.enum, null];
  return schema;
}
