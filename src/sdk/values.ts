import { types } from "node:util";
import {
  canonicalJson,
  ExactNumber,
  isJsonObject,
  type Json,
  type JsonObject,
  mapMembers,
  parseJson,
  stringifyJson,
} from "../base/json.js";

/** Prints a value as JSON text. Throws TypeError for one that JSON would silently alter. */
export function encodeValue(value: unknown, indent?: number): string {
  return stringifyJson(toPrintable(value, "", []), indent);
}

const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

function toPrintable(given: unknown, key: string, outer: object[]): unknown {
  const refuse = (what: unknown): never => {
    throw new TypeError(`${key ? `"${key}"` : "the value"} is ${what}, which JSON cannot hold`);
  };
  if (given instanceof ExactNumber) return NUMBER.test(given.text) ? given : refuse(`the ExactNumber ${given}`);
  const toJson: unknown = (given as { toJSON?: unknown } | null | undefined)?.toJSON;
  const converted: unknown = typeof toJson === "function" ? toJson.call(given, key) : given;
  const value = types.isBoxedPrimitive(converted) ? (converted as object).valueOf() : converted;
  if (typeof value === "bigint") return new ExactNumber(String(value));
  if (typeof value === "number" ? !Number.isFinite(value) : value instanceof Map || value instanceof Set) refuse(value);
  if (typeof value !== "object" || value === null) return value;
  if (outer.includes(value)) refuse("circular");
  outer.push(value);
  const copy = Array.isArray(value)
    ? value.map((item, at) => toPrintable(item, String(at), outer))
    : mapMembers(value as JsonObject, (item, name) => toPrintable(item, name, outer));
  outer.pop();
  return copy;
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
  return mapMembers(value, toNative);
}
