import { ExactNumber, isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { fitsDouble } from "../numbers.js";
import type { Path, Report } from "../path.js";
import { KEYWORDS, nearType, reportSchemaProblems, TYPES } from "../schemas/problems.js";
import { custom, within } from "./fields.js";

const SHORTHAND = /^(\w+)((?:\[\]){0,8}) ?(\( ?optional ?\))?$/;

export const inputSchema = custom((value, report) => {
  // Params are always an object, so a lone `type: string` is a param named "type".
  const lone =
    isJsonObject(value) && Object.keys(value).length === 1 && value.type !== "object" && isTypeName(value.type);
  const schema = readSchema(value, report, lone);
  if (
    schema?.type !== undefined &&
    [schema.type].flat().every((type) => type !== "object" && TYPES.includes(type as string))
  ) {
    report(["type"], "must be object, since params are named");
  }
  return schema;
});

export const outputSchema = custom((value, report) => readSchema(value, report, false));

function readSchema(written: Json, report: Report, isShorthand: boolean): JsonObject | undefined {
  const value = toDoubles(written, report);
  if (!isJsonObject(value)) {
    report([], "must be a JSON Schema, or a map from names to types such as {order_id: string}");
    return undefined;
  }
  if (isShorthand || !isJsonSchema(value)) return expandFields(value, report);
  reportSchemaProblems(value, report);
  return value;
}

/** Declarations are stored as plain JSON. Rounding a bound is harmless; rounding a value to be matched is not. */
export function toDoubles(value: Json, report: Report, path: Path = [], mustBeExact = false): Json {
  if (value instanceof ExactNumber) {
    const double = Number(value.text);
    const exact = Number.isSafeInteger(double) || !/^-?\d+(\.\d+)?$/.test(value.text) || fitsDouble(value);
    if (!Number.isFinite(double)) report(path, "must be a finite number");
    else if (mustBeExact && !exact) report(path, `${value.text} has too many digits to be kept exactly; use a string`);
    return double || 0;
  }
  if (Array.isArray(value)) return value.map((item, at) => toDoubles(item, report, [...path, at], mustBeExact));
  if (!isJsonObject(value)) return value;
  const isMatched = (key: string) => (key === "enum" || key === "const") && path.at(-1) !== "properties";
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [
      key,
      toDoubles(child, report, [...path, key], mustBeExact || isMatched(key)),
    ]),
  );
}

function isTypeName(value: Json | undefined): boolean {
  const type = typeof value === "string" ? SHORTHAND.exec(value)?.[1] : undefined;
  return type === "any" || TYPES.includes(type ?? "");
}

/** In shorthand a param may be named `type`, `title` or `items`, so the values decide which form this is. */
export function isJsonSchema(value: JsonObject): boolean {
  const entries = Object.entries(value);
  if (entries.length === 0) return true;
  if (entries.every(([, each]) => isTypeName(each)))
    return entries.length === 1 && TYPES.includes(value.type as string);
  if (value.type === "object" || entries.some(([key]) => key.startsWith("$") && KEYWORDS.has(key))) return true;
  const isField = ([key, each]: [string, Json]) =>
    !KEYWORDS.has(key) && !key.startsWith("x-") && [each].flat().some((type) => isTypeName(type));
  if (entries.some(isField)) return false;
  // Text under `title` or `format` proves nothing: it may be a misspelt type.
  const isKeyword = ([key, each]: [string, Json]) =>
    key === "type"
      ? !isJsonObject(each)
      : typeof each !== "string" && KEYWORDS.get(key)?.[1](each) && (key !== "items" || isJsonObject(each));
  return entries.some(isKeyword);
}

function expandFields(fields: JsonObject, report: Report): JsonObject {
  const required = Object.keys(fields).filter((name) => !isOptional(fields[name]));
  const properties = Object.entries(fields).map(([name, field]) => [name, expand(field, within([name], report))]);
  return { type: "object", properties: Object.fromEntries(properties), ...(required.length > 0 && { required }) };
}

function isOptional(field: Json | undefined): boolean {
  return typeof field === "string" && SHORTHAND.exec(field)?.[3] !== undefined;
}

function expand(field: Json, report: Report): JsonObject {
  if (Array.isArray(field) && field.length === 1) return { type: "array", items: expand(field[0] as Json, report) };
  if (isJsonObject(field)) {
    if (!isJsonSchema(field)) return expandFields(field, report);
    if (JSON.stringify(field).includes('"$ref":')) report([], "uses $ref, which needs the whole schema in JSON Schema");
    else reportSchemaProblems(field, report);
    return field;
  }
  const [, type = "", brackets = ""] = (typeof field === "string" && SHORTHAND.exec(field)) || [];
  if (!isTypeName(type)) {
    const advice = "string, number, integer, boolean, object, array or any, as in string[] or string(optional)";
    report([], `must be a type: ${advice}`, nearType(type));
  }
  let schema: JsonObject = type === "any" ? {} : { type };
  for (let depth = 0; depth < brackets.length / 2; depth++) schema = { type: "array", items: schema };
  return schema;
}
