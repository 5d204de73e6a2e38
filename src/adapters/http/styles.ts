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

/** Only JSON can say null, or tell an empty list from none. Left out, either would change what the call means. */
export function inexpressible(name: string, value: Json): UnsendableError {
  const what = value === null ? "null" : Array.isArray(value) ? "an empty list" : "an empty object";
  return new UnsendableError(
    `The param ${name} holds ${what}, which this endpoint's format cannot carry. Leave it out, or send another value.`,
  );
}

export function isEmpty(value: Json): boolean {
  return value === null || ((Array.isArray(value) || isJsonObject(value)) && Object.keys(value).length === 0);
}

function itemText(name: string, item: Json): string {
  if (item === null) throw inexpressible(name, item);
  return textOf(item);
}

/** The escaped items of a list, or an object's members as `k=v` (exploded) or as `k` and `v` in turn. */
function itemsOf(name: string, value: Json, explode: boolean, encode: Escape): string[] {
  if (Array.isArray(value)) return value.map((item) => encode(itemText(name, item)));
  if (!isJsonObject(value)) return [encode(textOf(value))];
  const members = Object.entries(value).map(([key, item]) => [encode(key), encode(itemText(name, item))]);
  return explode ? members.map((member) => member.join("=")) : members.flat();
}

function joinItems(name: string, value: Json, items: string[], separator: string): string {
  if ((Array.isArray(value) || isJsonObject(value)) && items.some((item) => item.includes(separator))) {
    const shown = decodeURIComponent(separator);
    throw new UnsendableError(`An item of the param ${name} holds "${shown}", which would split it in two.`);
  }
  return items.join(separator);
}

/** For a path or a header. */
export function inlineValue(name: string, value: Json, { style, explode = false }: Style, encode: Escape): string {
  if (style === "json") return encode(stringifyJson(value));
  const items = itemsOf(name, value, explode, encode);
  if (style === "label") return `.${joinItems(name, value, items, explode ? "." : ",")}`;
  if (style !== "matrix") return joinItems(name, value, items, ",");
  if (explode && isJsonObject(value)) return items.map((item) => `;${item}`).join("");
  return (explode ? items : [items.join(",")]).map((item) => `;${encode(name)}${item && `=${item}`}`).join("");
}

const DELIMITERS: Record<string, string> = { spaceDelimited: " ", pipeDelimited: "|" };

/** For a query, a form or cookies; names and values come back escaped. */
export function namedValues(
  name: string,
  value: Json,
  { style = "form", explode = style === "form" }: Style,
  encode: Escape = escapeUrl,
): Pair[] {
  if (style === "json") return [[encode(name), encode(stringifyJson(value))]];
  if (style === "deepObject") return deepPairs(name, value, encode);
  if (value === null || (explode && isEmpty(value))) throw inexpressible(name, value);
  if (!explode) {
    const delimiter = DELIMITERS[style];
    const items = itemsOf(name, value, false, encode);
    return [[encode(name), joinItems(name, value, items, delimiter ? encode(delimiter) : ",")]];
  }
  return (isJsonObject(value) ? Object.entries(value) : [[name, value] as const]).flatMap(([key, member]) => {
    if (isEmpty(member)) throw inexpressible(`${name}.${key}`, member);
    return (Array.isArray(member) ? member : [member]).map((item): Pair => [encode(key), encode(itemText(name, item))]);
  });
}

function deepPairs(name: string, value: Json, encode: Escape): Pair[] {
  if (isEmpty(value)) throw inexpressible(name, value);
  if (!Array.isArray(value) && !isJsonObject(value)) return [[encode(name), encode(textOf(value))]];
  return Object.entries(value).flatMap(([key, item]) => {
    if (/^$|[[\]]/.test(key)) {
      throw new UnsendableError(`A key in the param ${name} is empty or holds [ or ], and would be read as another.`);
    }
    return deepPairs(`${name}[${key}]`, item, encode);
  });
}

export function joinPairs(pairs: Pair[], separator: string): string {
  return pairs.map((pair) => pair.join("=")).join(separator);
}
