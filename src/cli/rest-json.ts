import { type DescField, type DescMessage, type Message, toJson } from "@bufbuild/protobuf";
import { type Json, type JsonObject, parseJson } from "../base/json.js";
import { type ReachError, RefusedError } from "../sdk/errors.js";
import type { Receipt } from "../sdk/types.js";

/** A message as REST shows it: snake_case, enums in lower case, and each `x_json` text as the value `x`. */
export function messageJson(schema: DescMessage, message: Message): JsonObject {
  const json: JsonObject = {};
  for (const field of schema.fields) {
    const value = (message as unknown as Record<string, unknown>)[field.localName];
    if (value === undefined) continue;
    if (field.name.endsWith("_json")) json[field.name.slice(0, -5)] = textJson(value as string);
    else if (field.fieldKind === "list") json[field.name] = (value as unknown[]).map((item) => valueJson(field, item));
    else json[field.name] = valueJson(field, value);
  }
  return json;
}

function valueJson(field: DescField, value: unknown): Json {
  if (field.enum) return field.enum.value[value as number]?.localName.toLowerCase() ?? null;
  if (!field.message) return typeof value === "bigint" ? parseJson(String(value)) : (value as Json);
  const wellKnown = field.message.typeName.startsWith("google.protobuf.");
  return (wellKnown ? toJson : messageJson)(field.message, value as Message) as Json;
}

export function textJson(text: string): Json {
  return text === "" ? null : parseJson(text);
}

/** Renames the keys of one of the SDK's objects, but not those of its values. */
export function snakeKeys(object: object): Record<string, unknown> {
  const snake = (key: string): string => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [snake(key), value]));
}

export function receiptJson({ contentJson, ...receipt }: Receipt): object {
  return snakeKeys({ ...receipt, content: textJson(contentJson) });
}

export function errorJson(error: ReachError): object {
  const details = error instanceof RefusedError && {
    ...error.metadata,
    ...(error.candidates.length > 0 && { candidates: error.candidates.map(snakeKeys) }),
    ...(error.fields.length > 0 && { fields: error.fields }),
    retry_after_ms: error.retryAfterMs,
  };
  return { request_id: error.requestId, error: { ...details, reason: error.reason, message: error.message } };
}
