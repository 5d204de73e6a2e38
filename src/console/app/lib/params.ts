import { ExactNumber, isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from "../../../base/json.js";
import { member } from "../../../declarations/path.js";
import { createGraph, describing, type SchemaGraph } from "../../../declarations/schemas/graph.js";
import { createPlaces, type Place } from "../../../declarations/schemas/places.js";

/** One field of a form that is drawn from a schema. */
export interface Param {
  name: string;
  /** As the server names it in a refusal, such as `login.password`. */
  path: string;
  /** Empty when the schema allows any. */
  types: string[];
  required: boolean;
  description: string;
  pattern: string;
  /** The JSON texts among which to choose. */
  choices?: string[];
  /** It is `writeOnly`, or holds something that is. */
  secret: boolean;
  /** An object that holds a secret gets a field for each member, so that only the secret's field hides its text. */
  members?: Param[];
}

/** What was typed, by path. */
export type Values = Map<string, string>;

const DEEPEST_MEMBER = 3;
/** The search for a secret inside a param stops after this many places, and then assumes that there is one. */
const MOST_PLACES = 2000;

/** The params that a schema lists. One that is secret in any of `otherSchemas` is secret here too. */
export function paramsOf(schemaJson: string, otherSchemas: string[] = []): Param[] {
  const own = readSchema(schemaJson);
  const all = [own, ...otherSchemas.map(readSchema)];
  const { graph } = own;

  function membersOf(parents: Json[], above: string[]): Param[] {
    const tops = describing(parents, graph);
    const required = new Set(parents.flatMap((one) => [...(requiredBy(one, graph) ?? [])]));
    const names = new Set([...tops.flatMap((top) => Object.keys(top.properties ?? {})), ...required]);
    return [...names].map((name): Param => {
      const steps = [...above, name];
      const schemas = tops.flatMap((top) => [member(top.properties, name)].filter(isJsonObject));
      const textOf = (keyword: string): string =>
        describing(schemas, graph)
          .map((one) => one[keyword])
          .find((value) => typeof value === "string") ?? "";
      const choices = anyOf(schemas.map((one) => choicesIn(one, graph)).filter(Boolean));
      const types = anyOf(schemas.map((one) => typesIn(one, graph)).filter(Boolean));
      const secrecy = all.map((one) => one.secrecyAt(steps));
      const splits = types?.has("object") && !secrecy.includes("whole") && secrecy.includes("part");
      const members = splits && steps.length < DEEPEST_MEMBER ? membersOf(schemas, steps) : [];
      const secret = secrecy.some(Boolean);
      return {
        name,
        path: steps.join("."),
        types: [...(types ?? [])].filter((type) => type !== "integer" || !types?.has("number")),
        required: required.has(name),
        description: textOf("description"),
        pattern: textOf("pattern"),
        choices: choices && !secret ? [...choices] : undefined,
        secret,
        members: members.length > 0 ? members : undefined,
      };
    });
  }
  return membersOf([own.root], []);
}

interface ReadSchema {
  root: JsonObject;
  graph: SchemaGraph;
  /** Whether the value at a path is a secret, or has one inside it. */
  secrecyAt(steps: string[]): "whole" | "part" | undefined;
}

function readSchema(json: string): ReadSchema {
  const parsed = json ? parseJson(json) : {};
  const root = isJsonObject(parsed) ? parsed : {};
  const graph = createGraph(root);
  const { top, below } = createPlaces(root, graph);
  const hasSecret = [...graph.paths.keys()].some(({ writeOnly }) => writeOnly === true);
  function holdsSecret(start: Place): boolean {
    const found = new Set([start]);
    for (const place of found) {
      if (place.secret || found.size > MOST_PLACES) return true;
      const items = Array.from({ length: place.tupleLength + 1 }, (_, at) => at);
      for (const step of [...place.listed, "", ...items]) found.add(below(place, step));
    }
    return false;
  }
  return {
    root,
    graph,
    secrecyAt(steps) {
      if (!hasSecret) return undefined;
      let place = top;
      for (const step of steps) if (!place.secret) place = below(place, step);
      return place.secret ? "whole" : holdsSecret(place) ? "part" : undefined;
    },
  };
}

/** A set of types, values or names. `undefined` stands for all that there are. */
type Allowed = Set<string> | undefined;

function anyOf(sets: Allowed[]): Allowed {
  return sets.length > 0 && sets.every(Boolean) ? new Set(sets.flatMap((set) => [...(set ?? [])])) : undefined;
}

function allOf(sets: Allowed[]): Allowed {
  const [first, ...rest] = sets.filter((set) => set !== undefined);
  return first && new Set([...first].filter((one) => rest.every((set) => set.has(one))));
}

/** Reads one thing from a schema through its `$ref`, `allOf`, `anyOf` and `oneOf`. */
function createReader(
  read: (schema: JsonObject) => Allowed,
  { every = allOf, some = anyOf } = {},
): (schema: Json, graph: SchemaGraph) => Allowed {
  // Without this cache, a schema that many references lead to could be read an exponential number of times.
  const known = new WeakMap<JsonObject, Allowed>();
  return function visit(schema, graph): Allowed {
    if (!isJsonObject(schema)) return undefined;
    if (known.has(schema)) return known.get(schema);
    known.set(schema, undefined);
    const each = (list: Json | undefined): Allowed[] =>
      Array.isArray(list) ? list.map((one) => visit(one, graph)) : [];
    const parts = [read(schema), ...each([graph.targets.get(schema) ?? true]), ...each(schema.allOf)];
    known.set(schema, every([...parts, some(each(schema.anyOf)), some(each(schema.oneOf))]));
    return known.get(schema);
  };
}

function declaredTypes({ type, nullable }: JsonObject): string[] {
  return type === undefined ? [] : [type, nullable === true ? "null" : []].flat().map(String);
}

function valuesOf(schema: JsonObject): Json[] | undefined {
  if (schema.const !== undefined) return [schema.const];
  return Array.isArray(schema.enum) ? schema.enum : undefined;
}

const typesIn = createReader((schema) => {
  const declared = declaredTypes(schema);
  const types = declared.length > 0 ? declared : valuesOf(schema)?.map(typeOf);
  return types && new Set(types.flatMap((type) => (type === "number" ? [type, "integer"] : type)));
});

const choicesIn = createReader((schema) => {
  const types = declaredTypes(schema);
  const few = types.length > 0 && types.every((type) => type === "boolean" || type === "null");
  const implied = few ? types.flatMap((type) => (type === "boolean" ? [true, false] : null)) : undefined;
  const values = valuesOf(schema) ?? implied;
  return values && new Set(values.map((value) => stringifyJson(value)));
});

// A name is required if any part that must hold requires it, or if every alternative does.
const requiredBy = createReader(({ required }) => new Set(Array.isArray(required) ? required.map(String) : []), {
  every: (sets) => anyOf(sets.filter(Boolean)),
  some: (sets) => allOf(sets.map((set) => set ?? new Set())),
});

function typeOf(value: Json): string {
  if (value instanceof ExactNumber || typeof value === "number")
    return /^-?\d+$/.test(`${value}`) ? "integer" : "number";
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

function parsed(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** A field's text as JSON. A text that fits none of the field's types is sent as a string, and the server checks it. */
function jsonOf({ types, choices, pattern }: Param, text: string): string {
  const value = parsed(text);
  if (value === undefined) return JSON.stringify(text);
  const takesText = types.length > 0 ? types.includes("string") : pattern !== "";
  if (choices || !takesText) return text.trim();
  // Where both a string and a number fit, quotes make digits a string.
  const others = types.filter((type) => type !== "string" && type !== "null");
  const type = typeOf(value);
  const fits = others.includes(type) || (type === "integer" && others.includes("number"));
  return fits || (type === "string" && others.length > 0) ? text.trim() : JSON.stringify(text);
}

/**
 * What was typed for each param, as a JSON object, or an empty text if there is nothing to send. A required param that
 * allows null is sent as null when its field is empty.
 */
export function composeParams(params: Param[], values: Values): string {
  const members = params.flatMap((param) => {
    const text = values.get(param.path) ?? "";
    const typed = param.members ? composeParams(param.members, values) : text && jsonOf(param, text);
    const json = typed || (param.required && param.types.includes("null") ? "null" : "");
    return json ? `${JSON.stringify(param.name)}: ${json}` : [];
  });
  return members.length > 0 ? `{${members.join(", ")}}` : "";
}

/** Joins two JSON objects and keeps their text. A text that is not an object is left for the server to refuse. */
export function joinParams(first: string, second: string): string {
  if (!first || !second) return first || second;
  const value = parsed(first);
  if (!isJsonObject(value)) return first;
  return Object.keys(value).length > 0 ? `${first.trim().slice(0, -1)}, ${second.slice(1)}` : second;
}

/** The fields that a form draws. */
export function fieldsOf(params: Param[]): Param[] {
  return params.flatMap((param) =>
    param.members
      ? fieldsOf(param.members).map((one) => ({ ...one, required: one.required && param.required }))
      : param,
  );
}
