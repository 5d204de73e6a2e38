import type { FieldProblem } from "../../base/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { foldKey } from "../fold-key.js";
import { formatPath } from "../path.js";
import type { SchemaGraph } from "./graph.js";
import { createPlaces, type Place } from "./places.js";

const MOST_PROBLEMS = 20;

/**
 * Finds unlisted keys that only respell a listed one. A schema lets `maxAmount` pass unchecked beside `max_amount`, and
 * protobuf, Go and .NET then read it as that field.
 */
export function createRespellingFinder(root: JsonObject, graph: SchemaGraph): (params: JsonObject) => FieldProblem[] {
  const { top, below } = createPlaces(root, graph);
  const spellings = new Map<Place, Map<string, string>>();

  function listedAs(place: Place, key: string): string | undefined {
    const listed = spellings.get(place) ?? new Map([...place.listed].map((name) => [foldKey(name), name]));
    spellings.set(place, listed);
    return listed.get(foldKey(key));
  }

  function search(value: Json, place: Place, path: (string | number)[], found: FieldProblem[]): FieldProblem[] {
    const steps =
      place.schemas.length === 0
        ? []
        : Array.isArray(value)
          ? value.keys()
          : isJsonObject(value)
            ? Object.keys(value)
            : [];
    for (const step of steps) {
      if (found.length === MOST_PROBLEMS) break;
      const isUnlisted = typeof step === "string" && place.listed.size > 0 && !place.listed.has(step);
      const suggestion = isUnlisted ? listedAs(place, step) : undefined;
      const child = (value as JsonObject)[step] as Json;
      path.push(step);
      if (suggestion !== undefined)
        found.push({ field: formatPath(path), message: "must be spelt as the schema lists it", suggestion });
      else if (typeof child === "object") search(child, below(place, step), path, found);
      path.pop();
    }
    return found;
  }

  return (params) => search(params, top, [], []);
}
