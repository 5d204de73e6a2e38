import { messageOf, Refusal } from "./errors.js";
import { isJsonObject, type Json, type JsonObject, JsonTooDeepError, parseJson } from "./json.js";
import type { Limits } from "./limits.js";

export function tooLarge(what: string, size: number, limits: Limits, setting: keyof Limits): Refusal {
  return new Refusal("too_large", `The size of ${what} (${size}) is over limits.${setting} (${limits[setting]}).`);
}

/** Parses JSON text from a client, within the limits on size and depth. */
export function parsePayload(what: string, text: string, limits: Limits): Json {
  const bytes = Buffer.byteLength(text);
  if (bytes > limits.payload_bytes) throw tooLarge(what, bytes, limits, "payload_bytes");
  return parseWithin(what, text, limits.json_depth);
}

export function parseWithin(what: string, text: string, depth: number): Json {
  try {
    return parseJson(text, depth);
  } catch (error) {
    if (error instanceof JsonTooDeepError)
      throw new Refusal("too_large", `In ${what}, JSON nests deeper than limits.json_depth.`);
    // The parser's own message quotes the text, which may be secret.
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
