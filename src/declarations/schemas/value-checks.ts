import { fullFormats } from "ajv-formats/dist/formats.js";
import { canonicalJson, ExactNumber, isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { spend } from "../effort.js";
import { compareNumbers, fitsDouble, isInteger, isMultipleOf, isNumber } from "../numbers.js";
import { createPattern } from "./pattern.js";

/** Says what is wrong with a value, without quoting it. For use in bounded work. */
export type ValueCheck = (value: Json) => string | undefined;

const SHOWN_CHOICES = 20;
const STEPS_A_COMPARED_NODE = 400;

const TYPE_TESTS: Record<string, (value: Json) => boolean> = {
  string: (value) => typeof value === "string",
  number: isNumber,
  integer: (value) => isNumber(value) && isInteger(value),
  boolean: (value) => typeof value === "boolean",
  object: isJsonObject,
  array: Array.isArray,
  null: (value) => value === null,
};

/** ISO 8601's, with the fractions and signs that Java, .NET and Python write. */
const DURATION = new RegExp(
  "^[-+]?P(?!$)((#Y)?(#M)?(#D)?(T(?!$)(#H)?(#M)?(#S)?)?|#W)$".replaceAll("#", String.raw`-?\d+([.,]\d+)?`),
);

/** RFC 5321's mailbox. */
const MAILBOX =
  /^(?:[\w!#$%&'*+/=?^`{|}~-]+(?:\.[\w!#$%&'*+/=?^`{|}~-]+)*|"(?:[ !#-[\]-~]|\\[ -~])*")@(?:\[(IPv6:)?(.+)\]|(.+))$/i;

function isEmail(text: string): boolean {
  const [, isV6, address, domain] = MAILBOX.exec(text) ?? [];
  const host = domain ?? address;
  return host !== undefined && FORMATS.get(domain ? "hostname" : isV6 ? "ipv6" : "ipv4")?.(host) === true;
}

/** Other formats are only annotations. Times may lack a zone, as those of many Python tools do. */
const FORMATS = new Map<Json | undefined, (text: string) => boolean>([
  ...(["date", "hostname", "ipv4", "ipv6", "uuid"] as const).map((name) => format(name, name)),
  format("time", "iso-time"),
  format("date-time", "iso-date-time"),
  ["duration", (text) => DURATION.test(text)],
  ["email", isEmail],
  ["uri", (text) => URL.canParse(text)],
]);

function format(name: string, source: keyof typeof fullFormats): [string, (text: string) => boolean] {
  const known = fullFormats[source] as RegExp | { validate(text: string): boolean };
  return [name, known instanceof RegExp ? (text) => known.test(text) : known.validate];
}

/** The types that a schema names; none means any. */
export function typesOf(schema: JsonObject): string[] {
  const types = [schema.type ?? []].flat() as string[];
  return schema.nullable === true && types.length > 0 ? [...new Set([...types, "null"])] : types;
}

export function hasType(value: Json, types: string[]): boolean {
  return types.length === 0 || types.some((type) => TYPE_TESTS[type]?.(value));
}

/** The keywords that hold no subschema, `required` aside. */
export function createValueChecks(schema: JsonObject): ValueCheck[] {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf } = schema;
  const types = typesOf(schema);
  return [
    types.length > 0 && rule(`must be of type ${types.join(" or ")}`, (value) => hasType(value, types)),
    Array.isArray(schema.enum) && oneOf(schema.enum),
    schema.const !== undefined && oneOf([schema.const]),
    // In draft-04 the exclusive keywords are flags on the inclusive ones.
    bound(exclusiveMinimum === true ? minimum : exclusiveMinimum, "above", (order) => order > 0),
    bound(exclusiveMaximum === true ? maximum : exclusiveMaximum, "below", (order) => order < 0),
    bound(minimum, "at least", (order) => order >= 0),
    bound(maximum, "at most", (order) => order <= 0),
    typeof multipleOf === "number" &&
      rule(`must be a multiple of ${multipleOf}`, (value) => !isNumber(value) || isMultipleOf(value, multipleOf)),
    size(schema.minLength, schema.maxLength, "characters", (value) =>
      typeof value === "string" ? countCharacters(value) : undefined,
    ),
    size(schema.minItems, schema.maxItems, "items", (value) => (Array.isArray(value) ? value.length : undefined)),
    size(schema.minProperties, schema.maxProperties, "fields", (value) =>
      isJsonObject(value) ? Object.keys(value).length : undefined,
    ),
    typeof schema.pattern === "string" && matching(schema.pattern),
    formatted(schema.format),
    schema.uniqueItems === true && unique,
  ].filter((check) => check !== false);
}

function rule(message: string, holds: (value: Json) => boolean): ValueCheck {
  return (value) => (holds(value) ? undefined : message);
}

function bound(limit: Json | undefined, words: string, holds: (order: number) => boolean): ValueCheck | false {
  return (
    isNumber(limit) &&
    rule(`must be ${words} ${limit}`, (value) => !isNumber(value) || holds(compareNumbers(value, limit)))
  );
}

type Limit = Json | undefined;

function size(
  least: Limit,
  most: Limit,
  unit: string,
  countOf: (value: Json) => number | undefined,
): ValueCheck | false {
  if (least === undefined && most === undefined) return false;
  return (value) => {
    const count = countOf(value);
    if (count === undefined) return undefined;
    if (typeof least === "number" && count < least) return `must have at least ${least} ${unit}`;
    return typeof most === "number" && count > most ? `must have at most ${most} ${unit}` : undefined;
  };
}

function countCharacters(text: string): number {
  let count = 0;
  for (let at = 0; at < text.length; at += (text.codePointAt(at) as number) > 0xffff ? 2 : 1) count++;
  return count;
}

function matching(source: string): ValueCheck {
  const pattern = createPattern(source);
  return rule(`must match the pattern ${source}`, (value) => typeof value !== "string" || pattern.test(value));
}

function formatted(name: Json | undefined): ValueCheck | false {
  const fits = FORMATS.get(name);
  if (!fits) return false;
  return rule(`must be a valid ${name}`, (value) => {
    if (typeof value !== "string") return true;
    spend(value.length ** 2);
    return fits(value);
  });
}

function oneOf(choices: Json[]): ValueCheck {
  if (choices.length === 0) return () => "is not allowed here: its enum is empty";
  const allowed = new Set(choices.map(keyOf));
  const shown = choices.slice(0, SHOWN_CHOICES).map((choice) => JSON.stringify(choice));
  const rest = choices.length > shown.length ? ` and ${choices.length - shown.length} more` : "";
  return rule(`must be ${choices.length > 1 ? "one of " : ""}${shown.join(", ")}${rest}`, (value) =>
    allowed.has(keyOf(value)),
  );
}

function unique(value: Json): string | undefined {
  if (!Array.isArray(value)) return undefined;
  const seen = new Set<unknown>();
  const repeat = value.findIndex((item) => seen.size === seen.add(keyOf(item)).size);
  return repeat < 0 ? undefined : `must not repeat an item, as item ${repeat} does`;
}

/** Equal for equal JSON values. */
function keyOf(value: Json): unknown {
  spend(STEPS_A_COMPARED_NODE);
  if (typeof value === "number") return value;
  const { nodes, characters } = measure(value);
  spend(nodes * STEPS_A_COMPARED_NODE + characters);
  if (value instanceof ExactNumber && fitsDouble(value)) return Number(value.text);
  return canonicalJson(value);
}

export function measure(value: Json, total = { nodes: 0, characters: 0 }): { nodes: number; characters: number } {
  total.nodes++;
  if (Array.isArray(value)) {
    for (const item of value) measure(item, total);
  } else if (isJsonObject(value)) {
    for (const key of Object.keys(value)) measure(value[key] as Json, total).characters += key.length;
  } else {
    total.characters += lengthOf(value);
  }
  return total;
}

export function lengthOf(value: Json): number {
  return typeof value === "string" ? value.length : value instanceof ExactNumber ? value.text.length : 0;
}
