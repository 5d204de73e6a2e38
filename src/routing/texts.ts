import { isJsonObject, type Json, type JsonObject } from "../base/json.js";
import type { Routable } from "./types.js";
import { splitIdentifier } from "./words.js";

// These bounds keep the largest intent and the largest declaration about as cheap as ordinary ones.
const GIST_START = 450;
const GIST_END = 150;
const MAX_DESCRIPTION = 2000;
const MAX_EXAMPLES = 100;
const MAX_WRITTEN = 32;
const MAX_NOT_FOR = 32;
const MAX_PARAMS = 64;
const MAX_PARAM_TEXT = 80;

/** What the router reads of a capability. */
export interface Texts {
  /** Its name, description and params' names, as one sentence for the model. */
  summary: string;
  name: string;
  description: string;
  examples: string[];
  /** The same as they were written, some by callers. */
  wholeExamples: string[];
  written: string[];
  notFor: string[];
  paramNames: string[];
  /** Each param's name, description and allowed values. */
  params: string[];
}

/** Both ends of a long text. */
export function gist(text: string): string {
  const trimmed = text.trim();
  if (trimmed.length <= GIST_START + GIST_END) return trimmed;
  // A slice would keep the whole text alive in a cache; this copies it, and mends a split surrogate pair.
  return Buffer.from(`${trimmed.slice(0, GIST_START)} ${trimmed.slice(-GIST_END)}`).toString();
}

/** A request without its ids and long numbers, which say nothing of the job and make every request look new. */
export function essence(request: string): string {
  const text = gist(request).normalize("NFKC");
  const kept = text.replace(/[\w-]+/g, (word) => (/\d{6}/.test(word) ? " " : word));
  return gist(kept.replace(/\s+/g, " ")) || gist(text);
}

export function textsOf(capability: Routable): Texts {
  const listed = capability.inputSchemas.flatMap((schema) => Object.entries(propertiesOf(schema)));
  const params = new Map(listed.slice(0, MAX_PARAMS));
  const name = [splitIdentifier(capability.name), capability.title ?? ""].join(" ").trim();
  const description = capability.description.slice(0, MAX_DESCRIPTION);
  const inputs = [...params.keys()].slice(0, 12).map((key) => splitIdentifier(key.slice(0, MAX_PARAM_TEXT)));
  const wholeExamples = ends(capability.exampleQueries, MAX_EXAMPLES);
  return {
    summary: gist(`${name}: ${description.slice(0, GIST_START)}${inputs.length > 0 ? ` (${inputs.join(", ")})` : ""}`),
    name: gist([name, ...capability.tags].join(" ")),
    description,
    examples: wholeExamples.map(essence),
    wholeExamples,
    written: ends(capability.writtenExamples ?? [], MAX_WRITTEN).map(essence),
    notFor: ends(capability.notFor, MAX_NOT_FOR).map(essence),
    paramNames: [...params.keys()],
    params: [...params].map(([key, schema]) => describeParam(key, schema)),
  };
}

export function embeddedTexts({ summary, examples, written, notFor }: Texts): string[] {
  return [summary, ...examples, ...written, ...notFor];
}

/** The first, which the author wrote, and the last, which were accepted most recently. */
function ends(items: string[], count: number): string[] {
  const written = items.filter((item) => item.trim());
  return written.length <= count ? written : [...written.slice(0, count / 2), ...written.slice(-count / 2)];
}

function propertiesOf(schema: JsonObject): JsonObject {
  const branches = [schema, schema.allOf, schema.anyOf, schema.oneOf].flat().filter(isJsonObject);
  return Object.fromEntries(
    branches.flatMap(({ properties }) => (isJsonObject(properties) ? Object.entries(properties) : [])),
  );
}

function describeParam(name: string, schema: Json): string {
  const { description, enum: values } = isJsonObject(schema) ? schema : ({} as JsonObject);
  const allowed = Array.isArray(values) ? values.slice(0, 16).filter((value) => typeof value === "string") : [];
  return [name, typeof description === "string" ? description : "", allowed.join(" ")]
    .map((text) => text.slice(0, MAX_PARAM_TEXT))
    .join(" ");
}
