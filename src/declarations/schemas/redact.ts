import { distance } from "fastest-levenshtein";
import { isJsonObject, type Json, type JsonObject, mapMembers } from "../../base/json.js";
import { describing, type SchemaGraph } from "./graph.js";
import { createPlaces, type Place } from "./places.js";

export const REDACTED = "[redacted]";

/** Gives a value with its secrets masked, or the same one if it has none. What was masked is added to `hidden`. */
export type Redactor = (value: Json, hidden?: Json[]) => Json;

/**
 * Masks `writeOnly` fields, and unlisted ones that are named much like one: a secret that is misspelt or misplaced is
 * still a secret. `meanings` gives, for an alias, the fields that it may stand for. `undefined` if no field is marked.
 */
export function createRedactor(
  root: JsonObject,
  graph: SchemaGraph,
  meanings = new Map<string, string[]>(),
): Redactor | undefined {
  if (!hasSecrets(graph)) return undefined;
  const resemblesSecret = createResemblance(secretNames(graph, meanings));
  const { top, below } = createPlaces(root, graph, meanings);

  function redact(value: Json, place: Place, hidden: Json[]): Json {
    const before = hidden.length;
    const hide = (secret: Json): Json => {
      hidden.push(secret);
      return REDACTED;
    };
    // Params stay an object, so that they can be shown like any others.
    if (place.secret) return place === top && isJsonObject(value) ? mapMembers(value, hide) : hide(value);
    if (Array.isArray(value)) {
      const items = value.map((item, at) => redact(item, below(place, at), hidden));
      return hidden.length > before ? items : value;
    }
    if (!isJsonObject(value)) return value;
    let changed: Map<string, Json> | undefined;
    for (const key of Object.keys(value)) {
      const child = value[key] as Json;
      const isKnown = place.listed.has(key) || meanings.get(key)?.some((field) => place.listed.has(field));
      const shown = !isKnown && resemblesSecret(key) ? hide(child) : redact(child, below(place, key), hidden);
      if (shown === child) continue;
      changed ??= new Map();
      changed.set(key, shown);
    }
    return changed ? mapMembers(value, (child, key) => changed.get(key) ?? child) : value;
  }

  return (value, hidden = []) => redact(value, top, hidden);
}

export function hasSecrets(graph: SchemaGraph): boolean {
  return [...graph.paths.keys()].some((schema) => schema.writeOnly === true);
}

/** The names and aliases of the `writeOnly` fields, wherever they lie. */
export function secretNames(graph: SchemaGraph, meanings: Map<string, string[]>): string[] {
  const isSecret = (schema: Json): boolean => describing([schema], graph).some(({ writeOnly }) => writeOnly === true);
  const names = new Set(
    [...graph.paths.keys()].flatMap(({ properties }) =>
      Object.entries(isJsonObject(properties) ? properties : {}).flatMap(([name, schema]) =>
        isSecret(schema) ? name : [],
      ),
    ),
  );
  return [
    ...names,
    ...[...meanings].flatMap(([alias, fields]) => (fields.some((field) => names.has(field)) ? alias : [])),
  ];
}

const fold = (name: string): string => name.toLowerCase().replace(/[\s_.-]/g, "");
/** A name this long is not found inside other words by chance, as "pin" is in "shipping". */
const DISTINCT_LENGTH = 6;

/** Finds a name even if it has another case or style, a typing mistake, or more words around it. */
function createResemblance(secrets: string[]): (key: string) => boolean {
  const names = [...new Set(secrets.map(fold))].filter(Boolean);
  return (key) => {
    const folded = fold(key);
    return names.some((name) => {
      const slips = name.length < DISTINCT_LENGTH ? 1 : 2;
      if (Math.abs(folded.length - name.length) <= slips && distance(folded, name) <= slips) return true;
      if (!folded.includes(name)) return false;
      return (
        name.length >= DISTINCT_LENGTH ||
        folded.startsWith(name) ||
        folded.endsWith(name) ||
        wordsOf(key).includes(name)
      );
    });
  };
}

function wordsOf(key: string): string[] {
  return key.split(/[\s_.-]|(?<=\p{Ll})(?=\p{Lu})/u).map(fold);
}

const MOST_SCRUBBED = 100;

/** The strings and numbers in some values; `undefined` if there are too many to look for. */
export function spellingsOf(secrets: Json[]): string[] | undefined {
  const spellings = new Set<string>();
  const collect = (value: Json): boolean => {
    if (Array.isArray(value)) return value.every(collect);
    if (isJsonObject(value)) return Object.values(value).every(collect);
    if (value !== null && typeof value !== "boolean") spellings.add(String(value).trim());
    return spellings.size <= MOST_SCRUBBED;
  };
  return secrets.every(collect) ? [...spellings].filter(Boolean) : undefined;
}

/**
 * Removes the strings and numbers in `secrets` from a text. If there are too many to search for quickly, the whole text
 * is masked.
 */
export function scrub(text: string, secrets: Json[]): string {
  const found = spellingsOf(secrets)?.filter((secret) => text.includes(secret));
  if (!found) return REDACTED;
  if (found.length === 0) return text;
  // All matches are marked before any is replaced, so that a secret is never searched for inside the mask of another.
  const isHidden = new Uint8Array(text.length);
  for (const secret of found) {
    for (let at = text.indexOf(secret); at >= 0; at = text.indexOf(secret, at + secret.length))
      isHidden.fill(1, at, at + secret.length);
  }
  let shown = "";
  for (let at = 0; at < text.length; at++) shown += !isHidden[at] ? text[at] : isHidden[at - 1] ? "" : REDACTED;
  return shown;
}
