import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { member } from "../path.js";
import { listIn, objectIn, textIn, textsIn } from "./imported.js";
import { needed } from "./openapi-document.js";

// Documents write a class hierarchy with `allOf` and `discriminator`. Read as plain JSON Schema, a base class hides the
// fields of its subclasses, and a closed one forbids them.

export interface ObjectMerger {
  /** One object with the fields that a schema inherits and those of its subtypes, unless it is more than an object. */
  merge(schema: JsonObject): JsonObject | undefined;
  /** The merged schema where inheritance would be misread, and otherwise the same one. */
  mergeIfNeeded(schema: JsonObject): JsonObject;
}

/** With any of these, an object's fields mean something only together. */
const JOINT_KEYWORDS = ["not", "if", "patternProperties", "dependentRequired", "dependentSchemas"];

/** The schema itself and all that it takes in through `allOf`. */
export function partsOf(schema: JsonObject, read: (part: Json) => JsonObject = needed): JsonObject[] {
  const parts = new Set([schema]);
  for (const part of parts) for (const other of listIn(part.allOf)) parts.add(read(other));
  return [...parts];
}

const alternativesOf = (schema: JsonObject): Json[] => [...listIn(schema.oneOf), ...listIn(schema.anyOf)];

/** Whether `part` is a base class that lists one of `parts` among its subclasses. */
const listsHeir = (part: JsonObject, parts: JsonObject[]): boolean =>
  alternativesOf(part).some((each) => parts.some((other) => other.allOf && other.allOf === objectIn(each).allOf));

function isPlain(part: JsonObject, parts: JsonObject[]): boolean {
  return (
    [part.type ?? "object"].flat().includes("object") &&
    !JOINT_KEYWORDS.some((keyword) => keyword in part) &&
    (alternativesOf(part).length === 0 || listsHeir(part, parts))
  );
}

/** `named` holds the document's schemas by name. */
export function createObjectMerger(named: JsonObject): ObjectMerger {
  // The same two schemas must give the same object, or a field that refers to its own class would be merged for ever.
  const pairs = new Map<Json, Map<Json, JsonObject>>();
  const merged = new Map<JsonObject, JsonObject | undefined>();

  function both(first: Json, second: Json): Json {
    if (first === second || listIn(objectIn(first).allOf).includes(second)) return first;
    if (objectIn(first).readOnly === true) return first;
    if (objectIn(second).readOnly === true) return second;
    const known = pairs.get(first) ?? new Map<Json, JsonObject>();
    pairs.set(first, known);
    if (!known.has(second)) known.set(second, { allOf: [first, second] });
    return known.get(second) as JsonObject;
  }

  function fieldsOf(parts: JsonObject[]): { properties: Map<string, Json>; required: string[] } {
    const properties = new Map<string, Json>();
    for (const [name, field] of parts.flatMap((part) => Object.entries(objectIn(part.properties)))) {
      properties.set(name, both(properties.get(name) ?? field, field));
    }
    return { properties, required: [...new Set(parts.flatMap((part) => textsIn(part.required)))] };
  }

  /** Each subtype, with the values of the discriminator that name it. */
  function subtypesOf(parts: JsonObject[], base: JsonObject): Map<JsonObject, string[]> {
    // A reference with a description beside it is a copy of its target, so classes are told apart by their members.
    const own = parts.flatMap((part) => (part.properties ? [part.properties] : []));
    const isHeir = (schema: JsonObject): boolean => {
      const theirs = partsOf(schema, objectIn);
      return (
        theirs.slice(1).some((part) => part.discriminator === base.discriminator) &&
        own.every((properties) => theirs.some((part) => part.properties === properties))
      );
    };
    const isBase = own.every((properties) => properties === base.properties);
    const subtypes = new Map<JsonObject, string[]>();
    for (const [value, target] of Object.entries(objectIn(objectIn(base.discriminator).mapping))) {
      const schema = (typeof target === "string" ? member(named, target) : target) as Json;
      if (!isJsonObject(schema) || !(isBase || isHeir(schema))) continue;
      subtypes.set(schema, [...(subtypes.get(schema) ?? []), value]);
    }
    for (const [name, schema] of Object.entries(named)) {
      if (!isJsonObject(schema) || subtypes.has(schema) || !isHeir(schema)) continue;
      subtypes.set(schema, [textIn(schema["x-discriminator-value"] ?? schema["x-ms-discriminator-value"]) ?? name]);
    }
    return subtypes;
  }

  /** Adds the subtypes' fields to `properties`, and returns what each value of the discriminator then demands. */
  function addSubtypes(parts: JsonObject[], properties: Map<string, Json>, required: string[]): JsonObject {
    const base = parts.find((part) => part.discriminator);
    const key = textIn(objectIn(base?.discriminator).propertyName ?? base?.discriminator);
    if (!base || !key) return {};
    const subtypes = [...subtypesOf(parts, base)].map(([schema, values]) => ({
      values,
      ...fieldsOf(partsOf(schema, objectIn)),
    }));
    const added = new Map<string, Set<Json>>();
    for (const [name, field] of subtypes.flatMap((subtype) => [...subtype.properties])) {
      if (!properties.has(name)) added.set(name, (added.get(name) ?? new Set<Json>()).add(field));
    }
    for (const [name, [first, ...others]] of added) {
      properties.set(name, others.length > 0 ? { anyOf: [first as Json, ...others] } : (first as Json));
    }
    // Jackson and others leave the discriminator itself out of the properties.
    if (!properties.has(key)) properties.set(key, { type: "string" });
    const cases = subtypes.flatMap(({ values, ...own }): JsonObject[] => {
      const isOneWay = (field: Json): boolean => Boolean(objectIn(field).readOnly || objectIn(field).writeOnly);
      const narrower = [...own.properties].filter(([name, field]) => field !== properties.get(name) || isOneWay(field));
      const more = own.required.filter((name) => !required.includes(name));
      if (narrower.length + more.length === 0) return [];
      const demands = {
        ...(narrower.length > 0 && { properties: Object.fromEntries(narrower) }),
        ...(more.length > 0 && { required: more }),
      };
      // biome-ignore lint/suspicious/noThenProperty: `then` is JSON Schema's keyword.
      return [{ if: { properties: { [key]: { enum: values } } }, then: demands }];
    });
    return cases.length > 0 ? { dependentSchemas: { [key]: { allOf: cases } } } : {};
  }

  function build(schema: JsonObject): JsonObject | undefined {
    const parts = partsOf(schema);
    if (!parts.every((part) => isPlain(part, parts))) return undefined;
    const { properties, required } = fieldsOf(parts);
    const cases = addSubtypes(parts, properties, required);
    const keywords: JsonObject = Object.fromEntries(parts.toReversed().flatMap((part) => Object.entries(part)));
    for (const keyword of ["allOf", "oneOf", "anyOf", "discriminator", "required"]) delete keywords[keyword];
    const others = parts.find((part) => part.additionalProperties)?.additionalProperties;
    return {
      ...keywords,
      properties: Object.fromEntries(properties),
      ...(required.length > 0 && { required }),
      ...(others && { additionalProperties: others }),
      ...cases,
    };
  }

  function merge(schema: JsonObject): JsonObject | undefined {
    if (!merged.has(schema)) merged.set(schema, build(schema));
    return merged.get(schema);
  }

  return {
    merge,
    mergeIfNeeded(schema) {
      if (!schema.allOf && !schema.discriminator) return schema;
      const parts = partsOf(schema);
      const isNeeded =
        schema.discriminator ||
        parts.filter((part) => part.properties || Array.isArray(part.required)).length > 1 ||
        parts.some((part) => listsHeir(part, parts));
      return (isNeeded && merge(schema)) || schema;
    },
  };
}
