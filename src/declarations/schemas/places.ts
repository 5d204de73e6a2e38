import type { JsonObject } from "../../base/json.js";
import { member } from "../path.js";
import { describing, type SchemaGraph, tupleOf } from "./graph.js";

/** What the schema may say of one place in a value. Where it has several branches, all of them count. */
export interface Place {
  schemas: JsonObject[];
  secret: boolean;
  listed: Set<string>;
  tupleLength: number;
  /** The places below, by listed key or tuple index; all other keys share one entry, and all other items another. */
  below: Map<string | number, Place>;
}

const OTHER_KEY = -1;

/** For walking a value beside its schema. `meanings` gives, for an alias, the fields that it may stand for. */
export function createPlaces(
  root: JsonObject,
  graph: SchemaGraph,
  meanings = new Map<string, string[]>(),
): { top: Place; below(place: Place, step: string | number): Place } {
  const numbers = new Map([...graph.paths.keys()].map((schema, at) => [schema, at]));
  const places = new Map<string, Place>();

  function placeOf(candidates: unknown[]): Place {
    const schemas = describing(candidates, graph);
    const id = schemas.map((schema) => numbers.get(schema)).join();
    const place = places.get(id) ?? {
      schemas,
      secret: schemas.some((schema) => schema.writeOnly === true),
      listed: new Set(schemas.flatMap((schema) => Object.keys(schema.properties ?? {}))),
      tupleLength: schemas.reduce((most, schema) => Math.max(most, tupleOf(schema).length), 0),
      below: new Map(),
    };
    places.set(id, place);
    return place;
  }

  function below(place: Place, step: string | number): Place {
    const known = typeof step === "string" && (place.listed.has(step) || meanings.has(step));
    const slot = typeof step === "number" ? Math.min(step, place.tupleLength) : known ? step : OTHER_KEY;
    const found =
      place.below.get(slot) ??
      placeOf(
        place.schemas.flatMap((schema) =>
          typeof step === "number"
            ? [tupleOf(schema)[step] ?? schema.additionalItems, schema.items, schema.contains, schema.unevaluatedItems]
            : [step, ...(meanings.get(step) ?? [])].flatMap((name) => schemasOfKey(schema, name)),
        ),
      );
    place.below.set(slot, found);
    return found;
  }

  return { top: placeOf([root]), below };
}

/** Patterns are not run: they are taken to fit every key. */
function schemasOfKey(schema: JsonObject, key: string): unknown[] {
  const listed = member(schema.properties, key);
  const unlisted = listed === undefined ? [schema.additionalProperties, schema.unevaluatedProperties] : [];
  return [listed, ...unlisted, ...Object.values(schema.patternProperties ?? {})];
}
