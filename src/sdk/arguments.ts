import { type Duration, durationFromMs } from "@bufbuild/protobuf/wkt";
import { closest } from "fastest-levenshtein";
import ms from "ms";
import { messageOf } from "../base/errors.js";
import { meansRequestId } from "../base/request-id-names.js";
import { RefusedError } from "./errors.js";
import { encodeValue } from "./values.js";

const isText = (value: unknown): value is string => typeof value === "string";

const KINDS = {
  text: ["a string", isText],
  id: ["a string that is not empty", (value) => isText(value) && value !== ""],
  texts: ["a list of strings", (value) => Array.isArray(value) && value.every(isText)],
  count: ["a number from 0 to 2,000,000,000", (value) => typeof value === "number" && value >= 0 && value <= 2e9],
  flag: ["true or false", (value) => typeof value === "boolean"],
  object: ["an object", (value) => typeof value === "object" && !Array.isArray(value)],
  duration: ['a duration with its unit, such as "90s" or "2h"', (value) => isText(value) && !!parseDuration(value)],
  prefer: ['"latency" or "cost"', (value) => value === "latency" || value === "cost"],
  signal: ["an AbortSignal", (value) => value instanceof AbortSignal],
  function: ["a function", (value) => typeof value === "function"],
  any: ["", () => true],
} satisfies Record<string, [expected: string, test: (value: unknown) => boolean]>;

export type Shape<T> = Record<keyof T, keyof typeof KINDS>;

/**
 * Checks an argument object, and also accepts REST's spelling of each key. An unknown key is an error, because a
 * misspelt `request_id` that was ignored would let a call run twice.
 */
export function readArguments<T extends object>(given: T, shape: Shape<T>): T {
  if (typeof given !== "object" || given === null) {
    throw invalid("", `Expected an object with keys among ${Object.keys(shape).join(", ")}`);
  }
  const read: Record<string, unknown> = {};
  for (const [spelling, value] of Object.entries(given)) {
    const camel = spelling.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
    const key = camel === "preferredTool" ? "capability" : camel;
    if (!Object.hasOwn(shape, key)) {
      const keys = Object.keys(shape);
      const meant = keys.includes("requestId") && meansRequestId(key) ? "requestId" : closest(key, keys);
      throw invalid(spelling, `Unknown key "${spelling}"; the keys are ${keys.join(", ")}`, meant);
    }
    if (value === undefined || (value === null && shape[key as keyof T] !== "any")) continue;
    const kind = shape[key as keyof T];
    const [expected, test] = KINDS[kind];
    if (!test(value)) throw invalid(spelling, `${spelling} must be ${expected}`);
    if (key in read && read[key] !== value) throw invalid(spelling, `${key} is given twice, with different values`);
    read[key] = kind === "count" ? Math.ceil(value) : value;
  }
  return read as T;
}

/** An argument as JSON text; empty when it is absent. */
export function encodeArgument(name: string, value: unknown): string {
  try {
    return value === undefined ? "" : encodeValue(value);
  } catch (error) {
    throw invalid(name, `Cannot send ${name}: ${messageOf(error)}`);
  }
}

/** Milliseconds for a text such as "90s". A bare number is undefined, since its unit would be a guess. */
export function parseDuration(text: string): number | undefined {
  const parsed = /^\d.{0,30}[a-z]$/i.test(text) ? (ms(text as ms.StringValue) as number | undefined) : undefined;
  return parsed === undefined ? undefined : Math.ceil(parsed);
}

export function encodeDuration(text: string | undefined): Duration | undefined {
  return text === undefined ? undefined : durationFromMs(parseDuration(text) ?? 0);
}

export function invalid(field: string, message: string, suggestion?: string): RefusedError {
  return new RefusedError("invalid_request", message, { fields: [{ field, message, suggestion }] });
}
