import { canonicalJson, ExactNumber, isJsonObject, type Json, parseJson, stringifyJson } from "../base/json.js";

/** Prints a value as JSON text. Throws TypeError for one that JSON would silently alter. */
export function encodeValue(value: unknown, indent?: number): string {
  const marked = JSON.stringify(value, (key, item: unknown) => {
    if (typeof item === "bigint") return new ExactNumber(String(item)).toJSON();
    const lossy = typeof item === "number" ? !Number.isFinite(item) : item instanceof Map || item instanceof Set;
    if (lossy) throw new TypeError(`${key ? `"${key}"` : "the value"} is ${item}, which JSON cannot hold`);
    return item;
  });
  return stringifyJson(JSON.parse(marked ?? "null"), indent);
}

/**
 * Reads JSON text without changing the value of any number: an integer past 2^53 becomes a bigint, and a decimal with
 * more digits than a double holds becomes an ExactNumber. Empty text is undefined.
 */
export function decodeValue(text: string): unknown {
  return text === "" ? undefined : toNative(parseJson(text));
}

export function decodeObject(text: string): Record<string, unknown> {
  return (decodeValue(text) ?? {}) as Record<string, unknown>;
}

function toNative(value: Json): unknown {
  if (typeof value === "number" || value instanceof ExactNumber) {
    const text = String(value);
    const number = Number(text);
    if (/^-?\d+$/.test(text)) return Number.isSafeInteger(number) ? number : BigInt(text);
    return Number.isFinite(number) && canonicalJson(number) === canonicalJson(value) ? number : value;
  }
  if (Array.isArray(value)) return value.map(toNative);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, toNative(item)]));
}
