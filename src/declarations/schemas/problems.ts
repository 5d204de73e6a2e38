import { messageOf } from "../../base/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { nearNames } from "../names.js";
import type { Report } from "../path.js";
import { createGraph, inPlaceOf, referenceOf, type SchemaGraph } from "./graph.js";
import { toRegExp } from "./pattern.js";

export const TYPES = ["string", "number", "integer", "boolean", "object", "array", "null"];

const USUAL_TYPES = new Map(
  Object.entries({ text: "string", str: "string", int: "integer", long: "integer", float: "number" }).concat(
    Object.entries({ double: "number", bool: "boolean", dict: "object", map: "object", list: "array" }),
  ),
);

type Shape = [expected: string, fits: (value: Json) => boolean, keywords: string];

const isSchema = (value: Json): boolean => isJsonObject(value) || typeof value === "boolean";
const isText = (value: Json): boolean => typeof value === "string";
const listOf = (fits: Shape[1]) => (value: Json) => Array.isArray(value) && value.every(fits);
const mapOf = (fits: Shape[1]) => (value: Json) => isJsonObject(value) && Object.values(value).every(fits);
const either = (a: Shape[1], b: Shape[1]) => (value: Json) => a(value) || b(value);
const isFilled = (value: Json): boolean => Array.isArray(value) && value.length > 0;

// One table for all drafts, since real schemas mix them and rarely say which they follow.
const SHAPES: Shape[] = [
  [
    "text",
    isText,
    "$schema $id $ref $anchor $dynamicRef $dynamicAnchor $recursiveRef title description format pattern",
  ],
  ["true or false", (value) => typeof value === "boolean", "uniqueItems readOnly writeOnly deprecated nullable"],
  ["a number", (value) => typeof value === "number", "minimum maximum"],
  ["a number", (value) => typeof value === "number" || typeof value === "boolean", "exclusiveMinimum exclusiveMaximum"],
  ["a number above 0", (value) => typeof value === "number" && value > 0, "multipleOf"],
  [
    "a whole number, 0 or more",
    (value) => Number.isInteger(value) && (value as number) >= 0,
    "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties",
  ],
  ["a list of property names, beside `properties`", listOf(isText), "required"],
  ["a list of values", Array.isArray, "enum"],
  ["a type or a list of types", either(isText, (value) => isFilled(value) && listOf(isText)(value)), "type"],
  [
    "a schema",
    isSchema,
    "not if then else contains propertyNames additionalItems additionalProperties unevaluatedItems unevaluatedProperties",
  ],
  ["a schema, such as {type: string}", either(isSchema, listOf(isSchema)), "items"],
  ["a list of schemas", (value) => isFilled(value) && listOf(isSchema)(value), "allOf anyOf oneOf prefixItems"],
  [
    "a map from names to schemas, such as {id: {type: string}}",
    mapOf(isSchema),
    "properties patternProperties dependentSchemas $defs definitions",
  ],
  ["a map from names to lists of names", mapOf(listOf(isText)), "dependentRequired"],
  ["a map from names to schemas or lists of names", mapOf(either(isSchema, listOf(isText))), "dependencies"],
  ["any value", () => true, "const default examples $comment contentMediaType contentEncoding"],
];

export const KEYWORDS = new Map(SHAPES.flatMap((shape) => shape[2].split(" ").map((keyword) => [keyword, shape])));

/** JSON Schema ignores unknown keywords, but a typing mistake in one of these would silently turn a protection off. */
const PROTECTIONS = ["required", "properties", "additionalProperties", "writeOnly", "pattern", "maximum", "maxLength"];

export function nearType(type: string): string | undefined {
  return USUAL_TYPES.get(type.toLowerCase()) ?? nearNames(type, TYPES, 1)[0]?.name;
}

/** Reports all that would keep a schema from working, without compiling it. */
export function reportSchemaProblems(root: JsonObject, report: Report): void {
  const graph = createGraph(root);
  for (const [schema, path] of graph.paths) {
    const here: Report = (steps, message, suggestion) => report([...path, ...steps], message, suggestion);
    reportKeywords(schema, here);
    const reference = referenceOf(schema);
    if (reference === undefined || graph.targets.has(schema)) continue;
    const cause = reference.startsWith("#") ? "points to nothing in this schema" : "is remote, and is never fetched";
    here(["$ref"], `"${reference}" ${cause}; put its schema under $defs and refer to "#/$defs/NAME"`);
  }
  reportExtensions(graph, report);
  const loop = graph.targets.size > 0 ? findLoop(graph) : undefined;
  if (loop) report(graph.paths.get(loop) ?? [], "refers to itself with no property or item in between");
}

/** A dynamic reference with several possible targets would be read as a plain one, and so wrongly. */
function reportExtensions({ paths }: SchemaGraph, report: Report): void {
  const seen = new Set<Json>();
  for (const [schema, path] of paths) {
    const anchor = schema.$dynamicAnchor ?? schema.$recursiveAnchor;
    if (anchor && seen.size === seen.add(anchor).size) report(path, "repeats a dynamic anchor; use $ref instead");
  }
}

function reportKeywords(schema: JsonObject, report: Report): void {
  for (const [keyword, value] of Object.entries(schema)) {
    const shape = KEYWORDS.get(keyword);
    if (shape && !shape[1](value)) report([keyword], `must be ${shape[0]}`);
    const [near] = shape || keyword.startsWith("x-") ? [] : nearNames(keyword, PROTECTIONS, 1);
    if (near && near.similarity >= 0.85) report([keyword], "is not a JSON Schema keyword", near.name);
  }
  for (const type of [schema.type].flat()) {
    if (typeof type !== "string" || TYPES.includes(type)) continue;
    report(["type"], `"${type}" is not one of ${TYPES.join(", ")}`, nearType(type));
  }
  const patterns = Object.keys(isJsonObject(schema.patternProperties) ? schema.patternProperties : {});
  for (const source of patterns) reportPattern(source, (message) => report(["patternProperties", source], message));
  if (typeof schema.pattern === "string") reportPattern(schema.pattern, (message) => report(["pattern"], message));
}

const LONGEST_PATTERN = 4096;

function reportPattern(source: string, report: (message: string) => void): void {
  if (source.length > LONGEST_PATTERN) {
    report(`is longer than ${LONGEST_PATTERN} characters`);
    return;
  }
  try {
    toRegExp(source);
  } catch (error) {
    report(`is not a JavaScript regular expression: ${messageOf(error).split(": ").at(-1)}`);
  }
}

/** Removes, one by one, the subschemas that lead to no loop. Validating against any that is left would never finish. */
function findLoop(graph: SchemaGraph): JsonObject | undefined {
  const waiting = new Map<JsonObject, number>();
  const parents = new Map<JsonObject, JsonObject[]>([...graph.paths.keys()].map((schema) => [schema, []]));
  for (const schema of graph.paths.keys()) {
    const children = inPlaceOf(schema, graph);
    waiting.set(schema, children.length);
    for (const child of children) parents.get(child)?.push(schema);
  }
  const done = [...waiting.keys()].filter((schema) => waiting.get(schema) === 0);
  for (const schema of done) {
    waiting.delete(schema);
    for (const parent of parents.get(schema) ?? []) {
      waiting.set(parent, (waiting.get(parent) as number) - 1);
      if (waiting.get(parent) === 0) done.push(parent);
    }
  }
  return [...waiting.keys()].at(-1);
}
