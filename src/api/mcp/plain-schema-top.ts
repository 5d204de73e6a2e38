import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { listIn, objectIn, textIn } from "../../declarations/importers/imported.js";
import type { SchemaGraph } from "../../declarations/schemas/graph.js";

const REFUSED_AT_TOP = ["allOf", "anyOf", "oneOf", "not", "enum", "const", "$ref", "$dynamicRef", "$recursiveRef"];
/** Past this many schemas for one field, the rest are left out, so that nested choices cannot multiply. */
const MOST_SCHEMAS = 32;

/** What a schema and its branches say of an object's fields. */
interface Fields {
  /** A field fits all of its groups, and of each group one schema. */
  properties: Map<string, Json[][]>;
  required: string[];
  /** For each choice, what each of its branches requires. */
  choices: string[][][];
}

const NO_FIELDS: Fields = { properties: new Map(), required: [], choices: [] };

/** The schema as one object with every branch's fields. What the branches require is said in its description. */
export function mergeTop(top: JsonObject, graph: SchemaGraph, rename: (key: string) => string): JsonObject {
  const known = new Map<JsonObject, Fields>();

  function fieldsOf(schema: Json | undefined): Fields {
    if (!isJsonObject(schema)) return NO_FIELDS;
    if (known.has(schema)) return known.get(schema) as Fields;
    known.set(schema, NO_FIELDS);
    const own = Object.entries(objectIn(schema.properties)).map(([key, one]): [string, Json[][]] => [key, [[one]]]);
    const fields = allOf([
      { properties: new Map(own), required: listIn(schema.required) as string[], choices: [] },
      ...[graph.targets.get(schema), ...listIn(schema.allOf)].map(fieldsOf),
    ]);
    const choices = [schema.anyOf, schema.oneOf].map((branches) => anyOf(listIn(branches).map(fieldsOf), fields));
    known.set(schema, allOf([fields, ...choices]));
    return known.get(schema) as Fields;
  }

  const { properties, required, choices } = fieldsOf(top);
  const joined = (keyword: string, schemas: Json[]): Json =>
    schemas.length === 1 ? (schemas[0] as Json) : { [keyword]: schemas };
  const schemaOf = (groups: Json[][]): Json =>
    joined(
      "allOf",
      groups.map((group) => joined("anyOf", group)),
    );
  const notes = choices.map(
    (branches) => `Give ${branches.map((keys) => keys.map(rename).join(" and ")).join(", or ")}.`,
  );
  const description = [textIn(top.description) ?? [], notes].flat().join(" ");
  return {
    ...Object.fromEntries(Object.entries(top).filter(([keyword]) => !REFUSED_AT_TOP.includes(keyword))),
    ...(notes.length > 0 && { description }),
    type: "object",
    properties: Object.fromEntries([...properties].map(([key, groups]) => [key, schemaOf(groups)])),
    ...(required.length > 0 && { required }),
  };
}

function allOf(parts: Fields[]): Fields {
  const properties: Fields["properties"] = new Map();
  for (const [key, groups] of parts.flatMap((part) => [...part.properties]))
    properties.set(key, [...new Set([...(properties.get(key) ?? []), ...groups])].slice(0, MOST_SCHEMAS));
  return {
    properties,
    required: [...new Set(parts.flatMap((part) => part.required))],
    choices: [...new Set(parts.flatMap((part) => part.choices))].slice(0, MOST_SCHEMAS),
  };
}

function anyOf(branches: Fields[], beside: Fields): Fields {
  const properties: Fields["properties"] = new Map();
  for (const key of new Set(branches.flatMap((branch) => [...branch.properties.keys()]))) {
    // A branch that is silent about a field takes whatever is declared beside the choice.
    if (beside.properties.has(key) && !branches.every((branch) => branch.properties.has(key))) continue;
    const schemas = branches.flatMap((branch) => branch.properties.get(key)?.[0] ?? []);
    const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
    properties.set(key, [distinct.length > MOST_SCHEMAS ? [{}] : distinct]);
  }
  const required = branches[0]?.required.filter((key) => branches.every((one) => one.required.includes(key))) ?? [];
  const others = branches.map((branch) => branch.required.filter((key) => !required.includes(key)));
  const isChoice = others.length > 1 && others.every((keys) => keys.length > 0);
  return { properties, required, choices: isChoice ? [others] : [] };
}
