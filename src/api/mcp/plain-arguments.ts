import { isJsonObject, type Json, type JsonObject, setMember } from "../../base/json.js";
import { createGraph } from "../../declarations/schemas/graph.js";
import { createPlaces, type Place } from "../../declarations/schemas/places.js";
import { invalidField } from "../rest/bodies.js";
import { renamedKeys } from "./plain-schema.js";

type Restorer = (args: JsonObject) => JsonObject;

const unchanged: Restorer = (args) => args;
const restorers = new WeakMap<JsonObject, Restorer>();

/** A plain tool's arguments under the keys that the declared schema has. Those keys are taken too. */
export function toDeclaredParams(declared: JsonObject | undefined, args: JsonObject): JsonObject {
  if (!declared) return args;
  if (!restorers.has(declared)) restorers.set(declared, createRestorer(declared));
  return (restorers.get(declared) as Restorer)(args);
}

function createRestorer(declared: JsonObject): Restorer {
  const graph = createGraph(declared);
  const originals = new Map([...renamedKeys(graph)].map(([original, published]) => [published, original]));
  if (originals.size === 0) return unchanged;
  const { top, below } = createPlaces(declared, graph);

  function restore(value: Json, place: Place): Json {
    if (place.schemas.length === 0) return value;
    if (Array.isArray(value)) return value.map((item, at) => restore(item, below(place, at)));
    if (!isJsonObject(value)) return value;
    const restored: JsonObject = {};
    for (const [given, member] of Object.entries(value)) {
      const original = originals.get(given);
      // Elsewhere the same key is the caller's data.
      const key = original !== undefined && place.listed.has(original) ? original : given;
      if (key !== given && Object.hasOwn(value, key)) throw invalidField(given, `stands for ${key}; give only one`);
      setMember(restored, key, restore(member, below(place, key)));
    }
    return restored;
  }
  return (args) => restore(args, top) as JsonObject;
}
