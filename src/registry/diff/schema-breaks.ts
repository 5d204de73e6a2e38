import { isDeepStrictEqual } from "node:util";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { member } from "../../declarations/path.js";
import { createGraph, type SchemaGraph } from "../../declarations/schemas/graph.js";

// Whether one schema admits all that another does cannot be decided in general. This follows the keywords that real
// schemas use, and takes any other change of a constraint for a break.

/** `params`: the new schema must admit what the old one did. `result`: the old one must admit what the new one does. */
export type Direction = "params" | "result";

const MOST_STEPS = 20_000;
const ALL_TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"];
const LOWER_BOUNDS = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
const OTHER_CONSTRAINTS = [
  ...[
    "pattern",
    "multipleOf",
    "uniqueItems",
    "not",
    "if",
    "then",
    "else",
    "contains",
    "prefixItems",
    "additionalItems",
  ],
  ...["patternProperties", "propertyNames", "dependencies", "dependentRequired", "dependentSchemas"],
  ...["unevaluatedItems", "unevaluatedProperties", "minContains", "maxContains"],
];
const CHECKED_FORMATS = ["date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid"];

/** Schemas that must all hold, with no reference or union left among them. */
type Parts = JsonObject[];

/**
 * How a schema's change could fail a caller. `renamed` gives the top-level params that are now aliases, each with its
 * new name.
 */
export function schemaBreaks(
  before: JsonObject,
  after: JsonObject,
  direction: Direction,
  renamed: ReadonlyMap<string, string> = new Map(),
): string[] {
  if (isDeepStrictEqual(before, after)) return [];
  const isParams = direction === "params";
  const [sent, taking] = isParams ? [before, after] : [after, before];
  const [sentGraph, takingGraph] = [createGraph(sent), createGraph(taking)];
  const ids = new Map<Json, number>();
  const idOf = (schema: Json): number => ids.get(schema) ?? (ids.set(schema, ids.size).get(schema) as number);
  const compared = new Map<string, string[]>();
  let steps = 0;
  function step(): void {
    if (++steps > MOST_STEPS) throw new RangeError();
  }

  /** The alternatives that a list of schemas leaves. */
  function alternativesOf(schemas: Json[], graph: SchemaGraph, within: Json[] = []): Parts[] {
    let found: Parts[] = [[]];
    const cross = (others: Parts[]): void => {
      found = found.flatMap((parts) =>
        others.map((more) => {
          step();
          return [...parts, ...more];
        }),
      );
    };
    for (const schema of schemas) {
      if (schema === false) return [];
      if (!isJsonObject(schema) || within.includes(schema)) continue;
      const inner = (list: Json[]): Parts[] => alternativesOf(list, graph, [...within, schema]);
      cross([[schema]]);
      cross(inner([graph.targets.get(schema) ?? true, ...listIn(schema.allOf)]));
      for (const union of [schema.anyOf, schema.oneOf])
        if (Array.isArray(union)) cross(union.flatMap((one) => inner([one])));
    }
    return found;
  }

  function compare(from: Json[], to: Json[], path: string): string[] {
    const key = `${from.map(idOf)}/${to.map(idOf)}`;
    const known = compared.get(key);
    if (known) return known;
    // A schema that refers to itself is assumed to be compatible while it is being compared, so that the comparison
    // ends.
    compared.set(key, []);
    const takers = alternativesOf(to, takingGraph);
    const found = alternativesOf(from, sentGraph).flatMap((parts) => {
      const types = typesOf(parts);
      const refused = types.filter((type) => !takers.some((taker) => typesOf(taker).includes(type)));
      if (refused.length > 0) {
        const named = refused.filter((type) => type !== "integer" || !refused.includes("number")).join(" or ");
        return say(path, `may no longer be ${named}`, `may now be ${named}`);
      }
      return types.flatMap((type) => {
        const tries = takers.flatMap((taker) => (typesOf(taker).includes(type) ? [fit(parts, taker, type, path)] : []));
        return tries.reduce((best, one) => (one.length < best.length ? one : best));
      });
    });
    compared.set(key, [...new Set(found)]);
    return compared.get(key) as string[];
  }

  function say(path: string, ofParams: string, ofResult: string): string {
    if (isParams) return `${path ? `the param ${path}` : "the params"} ${ofParams}`;
    return `${path ? `${path} in the result` : "the result"} ${ofResult}`;
  }

  function fit(from: Parts, to: Parts, type: string, path: string): string[] {
    step();
    const found: string[] = [];
    const [values, taken] = [choicesOf(from), choicesOf(to)];
    const lost = taken && values?.filter((value) => !taken.some((one) => isDeepStrictEqual(one, value)));
    if (taken && !lost) found.push(say(path, `must now be ${spell(taken)}`, `is no longer limited to ${spell(taken)}`));
    if (lost?.length) found.push(say(path, `may no longer be ${spell(lost)}`, `may now be ${spell(lost)}`));
    for (const [keyword, value] of to.flatMap((part) => Object.entries(part))) {
      if (!isNewConstraint(keyword, value, valuesAt(from, keyword))) continue;
      const what = typeof value === "object" ? `its ${keyword}` : `${keyword} ${JSON.stringify(value)}`;
      found.push(say(path, `must now meet ${what}`, `need no longer meet ${what}`));
    }
    if (type === "array" && valuesAt(to, "items").length > 0)
      found.push(...compare(valuesAt(from, "items"), valuesAt(to, "items"), `${path}[]`));
    return type === "object" ? [...found, ...fitFields(from, to, path)] : found;
  }

  function fitFields(from: Parts, to: Parts, path: string): string[] {
    const found: string[] = [];
    const at = (name: string): string => (path ? `${path}.${name}` : name);
    const nameNow = (name: string): string => (path === "" && renamed.get(name)) || name;
    const given = valuesAt(from, "required").flatMap(listIn).map(String).map(nameNow);
    for (const name of valuesAt(to, "required").flatMap(listIn).map(String))
      if (!given.includes(name)) found.push(say(at(name), "is now required", "may now be missing"));
    const [sentRest, takenRest] = [valuesAt(from, "additionalProperties"), valuesAt(to, "additionalProperties")];
    const [sentNames, takenNames] = [namesOf(from), namesOf(to)];
    for (const name of sentNames) {
      const listed = fieldAt(to, nameNow(name));
      if (listed.length > 0) found.push(...compare(fieldAt(from, name), listed, at(name)));
      else if (isParams && valuesAt(to, "properties").length > 0 && !takenRest.some(Boolean))
        found.push(say(at(name), "is gone", ""));
      else if (isParams) found.push(...compare(fieldAt(from, name), takenRest, at(name)));
    }
    if (!isParams) {
      const gone = takenNames.filter((name) => !sentNames.includes(name));
      return [...found, ...gone.map((name) => say(at(name), "", "is gone"))];
    }
    // Where a schema lists its fields, callers are taken to send no others.
    const takesOthers = sentRest.length > 0 ? !sentRest.includes(false) : valuesAt(from, "properties").length === 0;
    if (!takesOthers) return found;
    const isClosed = path === "" && valuesAt(to, "properties").length > 0 && !takenRest.some(Boolean);
    if (isClosed || takenRest.includes(false)) return [...found, say(path, "may now hold only the listed fields", "")];
    for (const name of takenNames.filter((one) => !sentNames.includes(one)))
      found.push(...compare(sentRest, fieldAt(to, name), at(name)));
    return takenRest.length > 0 ? [...found, ...compare(sentRest, takenRest, at("*"))] : found;
  }

  try {
    const whole = isParams ? [sent, { type: "object" }] : [sent];
    return compare(whole, [taking], "");
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return [`the schema of the ${direction} has changed, and is too intricate to compare`];
  }
}

function listIn(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

function valuesAt(parts: Parts, keyword: string): Json[] {
  return parts.flatMap((part) => (part[keyword] === undefined ? [] : [part[keyword]]));
}

function namesOf(parts: Parts): string[] {
  return [...new Set(parts.flatMap(({ properties }) => Object.keys(properties ?? {})))];
}

function fieldAt(parts: Parts, name: string): Json[] {
  return parts.flatMap(({ properties }) => (member(properties, name) as JsonObject | undefined) ?? []);
}

/** The values that `enum` and `const` leave, if there is either. */
function choicesOf(parts: Parts): Json[] | undefined {
  const [first, ...rest] = [...valuesAt(parts, "enum").map(listIn), ...valuesAt(parts, "const").map((one) => [one])];
  return first?.filter((value) => rest.every((list) => list.some((one) => isDeepStrictEqual(one, value))));
}

function typeOf(value: Json): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : Number.isInteger(value) ? "integer" : typeof value;
}

function typesOf(parts: Parts): string[] {
  const choices = choicesOf(parts)?.map(typeOf);
  const admits = ({ type, nullable }: JsonObject, one: string): boolean => {
    const listed = [type ?? ALL_TYPES].flat();
    return listed.includes(one) || (one === "integer" && listed.includes("number")) || (one === "null" && !!nullable);
  };
  return ALL_TYPES.filter((one) => (choices?.includes(one) ?? true) && parts.every((part) => admits(part, one)));
}

function isNewConstraint(keyword: string, value: Json, met: Json[]): boolean {
  const numbers = met.filter((one) => typeof one === "number");
  if (typeof value === "number" && LOWER_BOUNDS.includes(keyword))
    return !numbers.some((one) => one >= value) && (value > 0 || /minimum/i.test(keyword));
  if (typeof value === "number" && UPPER_BOUNDS.includes(keyword)) return !numbers.some((one) => one <= value);
  if (value === false && (keyword === "uniqueItems" || keyword.startsWith("exclusive"))) return false;
  const constrains =
    OTHER_CONSTRAINTS.includes(keyword) ||
    keyword.startsWith("exclusiveM") ||
    (keyword === "items" && Array.isArray(value)) ||
    (keyword === "format" && CHECKED_FORMATS.includes(value as string));
  return constrains && !met.some((one) => isDeepStrictEqual(one, value));
}

function spell(values: Json[]): string {
  const shown = values.slice(0, 5).map((value) => JSON.stringify(value).slice(0, 60));
  return shown.join(" or ") + (values.length > shown.length ? ` or ${values.length - shown.length} more` : "");
}
