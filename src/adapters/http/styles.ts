import { isJsonObject, type Json, stringifyJson } from "../../base/json.js";
import type { HttpParameter } from "../../declarations/types.js";
import { UnsendableError } from "../outcomes.js";

// OpenAPI's ways to write a value into a path, a query, a form or a header.

type Style = Pick<HttpParameter, "style" | "explode">;
type Escape = (text: string) => string;
export type Pair = [name: string, value: string];

export function textOf(value: Json): string {
  return typeof value === "string" ? value : stringifyJson(value);
}

export function escapeUrl(text: string): string {
  try {
    return encodeURIComponent(text).replace(/[!'()*]/g, (it) => `%${it.charCodeAt(0).toString(16).toUpperCase()}`);
  } catch {
    throw new UnsendableError("A param holds half of a surrogate pair, which a URL cannot carry.");
  }
}

/** The escaped items of a list, or an object's members as `k=v` (exploded) or as `k` and `v` in turn. */
function itemsOf(value: Json, explode: boolean, encode: Escape): string[] {
  if (Array.isArray(value)) return value.map((item) => encode(textOf(item)));
  if (!isJsonObject(value)) return [encode(textOf(value))];
  const members = Object.entries(value).map(([key, item]) => [encode(key), encode(textOf(item))]);
  return explode ? members.map((member) => member.join("=")) : members.flat();
}

/** For a path or a header. */
export function inlineValue(name: string, value: Json, { style, explode = false }: Style, encode: Escape): string {
  if (style === "json") return encode(stringifyJson(value));
  const items = itemsOf(value, explode, encode);
  if (style === "label") return `.${items.join(explode ? "." : ",")}`;
  if (style !== "matrix") return items.join(",");
  if (explode && isJsonObject(value)) return items.map((item) => `;${item}`).join("");
  return (explode ? items : [items.join(",")]).map((item) => `;${encode(name)}${item && `=${item}`}`).join("");
}

const DELIMITERS: Record<string, string> = { spaceDelimited: "%20", pipeDelimited: "%7C" };

/** For a query, a form or cookies; names and values come back escaped. A null is left out. */
export function namedValues(name: string, value: Json, { style = "form", explode = style === "form" }: Style): Pair[] {
  if (style === "json") return [[escapeUrl(name), escapeUrl(stringifyJson(value))]];
  if (value === null) return [];
  if (style === "deepObject") return deepPairs(name, value);
  if (!explode) return [[escapeUrl(name), itemsOf(value, false, escapeUrl).join(DELIMITERS[style] ?? ",")]];
  if (!isJsonObject(value)) return itemsOf(value, true, escapeUrl).map((item) => [escapeUrl(name), item]);
  return Object.entries(value).map(([key, item]) => [escapeUrl(key), escapeUrl(textOf(item))]);
}

function deepPairs(name: string, value: Json): Pair[] {
  if (value === null) return [];
  if (!Array.isArray(value) && !isJsonObject(value)) return [[escapeUrl(name), escapeUrl(textOf(value))]];
  return Object.entries(value).flatMap(([key, item]) => deepPairs(`${name}[${key}]`, item));
}

export function joinPairs(pairs: Pair[], separator: string): string {
  return pairs.map((pair) => pair.join("=")).join(separator);
}
