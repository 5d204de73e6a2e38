import { messageOf, Refusal } from "./errors.js";
import {
  checkStrictJson,
  DuplicateKeyError,
  isJsonObject,
  type Json,
  type JsonObject,
  JsonTooDeepError,
  parseStrictJson,
  TooManyKeysError,
  TooManyValuesError,
} from "./json.js";
import type { Limits } from "./limits.js";

/** Room, beyond `json_values`, for the other fields of a request. */
export const ENVELOPE_VALUES = 256;

export function tooLarge(what: string, size: number, limits: Limits, setting: keyof Limits): Refusal {
  return new Refusal("too_large", `The size of ${what} (${size}) is over limits.${setting} (${limits[setting]}).`);
}

/** Parses JSON text from a client, within the limits on size, depth and values. */
export function parsePayload(what: string, text: string, limits: Limits): Json {
  checkSize(what, text, limits);
  return parseWithin(what, text, limits.json_depth, limits.json_values);
}

/** Checks JSON text that Reach passes on without looking inside, so it may hold any number of values. */
export function checkPayload(what: string, text: string, limits: Limits): void {
  checkSize(what, text, limits);
  readOrRefuse(what, () => checkStrictJson(text, limits.json_depth));
}

export function checkSize(what: string, text: string, limits: Limits): void {
  // No character takes more than three bytes.
  if (3 * text.length <= limits.payload_bytes) return;
  const bytes = Buffer.byteLength(text);
  if (bytes > limits.payload_bytes) throw tooLarge(what, bytes, limits, "payload_bytes");
}

/** Checks the depth of a payload that was parsed as part of a message, which had more room. */
export function checkDepth(what: string, payload: Json, limits: Limits): void {
  const fits = (value: Json, room: number): boolean => {
    const inside = Array.isArray(value) ? value : isJsonObject(value) ? Object.values(value) : undefined;
    return !inside || (room > 0 && inside.every((item) => fits(item, room - 1)));
  };
  if (!fits(payload, limits.json_depth)) throw tooDeep(what);
}

function tooDeep(what: string): Refusal {
  return new Refusal("too_large", `In ${what}, JSON nests deeper than limits.json_depth.`);
}

export function parseWithin(what: string, text: string, depth: number, values: number): Json {
  return readOrRefuse(what, () => parseStrictJson(text, { depth, values }));
}

/** Turns a parser's error into a refusal that quotes none of the text, which may be secret. */
export function readOrRefuse<Value>(what: string, parse: () => Value): Value {
  try {
    return parse();
  } catch (error) {
    if (error instanceof JsonTooDeepError) throw tooDeep(what);
    if (error instanceof TooManyValuesError) {
      const excess = error instanceof TooManyKeysError ? "different keys than a tenth of" : "values and keys than";
      const advice = "Send bulk data in several parts, or as one string.";
      throw new Refusal("too_large", `In ${what}, JSON has more ${excess} limits.json_values. ${advice}`);
    }
    if (error instanceof DuplicateKeyError) {
      const message = `In ${what}, an object has the same key twice, at position ${error.position}. Keep one.`;
      throw new Refusal("invalid_request", message);
    }
    const where = /at position \d+/.exec(messageOf(error))?.[0];
    throw new Refusal("invalid_request", `Cannot read ${what} as JSON${where ? ` ${where}` : ""}.`);
  }
}

export function parseObject(what: string, text: string, limits: Limits): JsonObject {
  const value = parsePayload(what, text, limits);
  if (!isJsonObject(value)) throw new Refusal("invalid_request", `Expected a JSON object in ${what}.`);
  return value;
}

/** Ids go into headers, logs and both databases, which cannot all hold control characters or half a surrogate pair. */
export function checkId(field: string, id: string | undefined): void {
  if (id && /[\p{Cc}\p{Cs}]/u.test(id)) {
    const message = "must not hold control characters";
    throw new Refusal("invalid_request", `${field} ${message}.`, { fields: [{ field, message }] });
  }
}
