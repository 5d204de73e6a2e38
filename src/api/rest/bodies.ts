import { create, type DescField, type DescMessage, type MessageShape, ScalarType } from "@bufbuild/protobuf";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import parseDuration from "ms";
import { type InvokeRequest, InvokeRequestSchema } from "../../../gen/reach/v1/invoke_pb.js";
import { Refusal } from "../../base/errors.js";
import {
  ExactNumber,
  findObjectText,
  isJsonObject,
  type Json,
  type JsonObject,
  type JsonSource,
  parseOutline,
  parseStrictJson,
  sourceOf,
  stringifyJson,
} from "../../base/json.js";
import type { Limits } from "../../base/limits.js";
import { ENVELOPE_VALUES, readOrRefuse, tooLarge } from "../../base/payloads.js";
import { meansRequestId } from "../../base/request-id-names.js";
import { nearNames } from "../../declarations/names.js";
import { type HttpRequest, payloadLimit, readBody } from "../http.js";
import { validate } from "../validate.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });

export function invalidField(field: string, message: string, suggestion?: string): Refusal {
  const hint = suggestion ? ` Did you mean ${suggestion}?` : "";
  return new Refusal("invalid_request", `${field} ${message}.${hint}`, { fields: [{ field, message, suggestion }] });
}

/** For Link, which has no admission to read its bodies. */
export async function readJsonBody(request: HttpRequest, limits: Limits, payload: string): Promise<JsonObject> {
  return parseJsonBody(await readBody(request, limits, payloadLimit(limits)), limits, payload);
}

/** The body, whose field `payload` may be as large and as deep as the limits allow. */
export function parseJsonBody(bytes: Buffer, limits: Limits, payload: string): JsonObject {
  return parseText(decode(bytes), bytes.length, limits, payload);
}

export interface CallBody {
  fields: JsonObject;
  paramsSource: JsonSource | undefined;
}

/** The body of a request that has params, and their own text. */
export function parseCallBody(bytes: Buffer, limits: Limits): CallBody {
  const text = decode(bytes);
  const fields = parseText(text, bytes.length, limits, "params");
  // Params that fit the limit only without their white space are printed again.
  const paramsText = bytes.length > limits.payload_bytes ? undefined : findObjectText(text, "params");
  return { fields, paramsSource: sourceOf(fields.params ?? null, paramsText) };
}

function decode(bytes: Buffer): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new Refusal("invalid_request", "The request's body is not UTF-8.");
  }
}

function parseText(text: string, bytes: number, limits: Limits, payload: string): JsonObject {
  const within = { depth: limits.json_depth + 1, values: limits.json_values + ENVELOPE_VALUES };
  // Only params are looked into here. A result stays text, which may hold any number of values.
  const keepsText = (depth: number, key?: string): boolean => depth === 1 && key === payload;
  const body = readOrRefuse("the request's body", () =>
    payload === "params"
      ? parseStrictJson(text, within)
      : parseOutline(text, { ...within, refusesDuplicates: true, keepsText }),
  );
  if (!isJsonObject(body)) throw new Refusal("invalid_request", "The request's body must be a JSON object.");
  const size = bytes > limits.payload_bytes ? Buffer.byteLength(stringifyJson(body[payload])) : 0;
  if (size > limits.payload_bytes) throw tooLarge(`the ${payload}`, size, limits, "payload_bytes");
  return body;
}

/** Reads snake_case JSON into a request message, and validates it. `null` is the same as leaving a key out. */
export function toMessage<Schema extends DescMessage>(
  schema: Schema,
  body: JsonObject,
  otherKeys: string[] = [],
  into: MessageShape<Schema> = create(schema),
): MessageShape<Schema> {
  const message = into as Record<string, unknown>;
  for (const key in body) {
    const value = body[key] as Json;
    const field = fieldsOf(schema).get(key);
    if (field && value !== null) message[field.localName] = decodeField(field, value);
    else if (!field && !otherKeys.includes(key)) {
      throw invalidField(key, "is not a known key", keyMeant(key, [...fieldsOf(schema).keys(), ...otherKeys]));
    }
  }
  validate(schema, message as MessageShape<Schema>);
  return message as MessageShape<Schema>;
}

function keyMeant(key: string, known: string[]): string | undefined {
  if (known.includes("request_id") && meansRequestId(key)) return "request_id";
  return nearNames(key, known, 1)[0]?.name;
}

const fieldsByName = new Map<DescMessage, Map<string, DescField>>();

function fieldsOf(schema: DescMessage): Map<string, DescField> {
  let fields = fieldsByName.get(schema);
  if (!fields) {
    const plain = schema.fields.filter((field) => !field.name.endsWith("_json") && field.fieldKind !== "map");
    fields = new Map(plain.map((field) => [field.name, field]));
    fieldsByName.set(schema, fields);
  }
  return fields;
}

function decodeField(field: DescField, given: Json): unknown {
  const { name } = field;
  const value = given instanceof ExactNumber ? Number(given.text) : given;
  if (field.fieldKind === "list") {
    if (Array.isArray(value) && value.every((item) => typeof item === "string")) return value;
    throw invalidField(name, "must be a list of strings");
  }
  if (field.enum) {
    const choices = field.enum.values.slice(1);
    const chosen = choices.find(({ localName }) => localName.toLowerCase() === value);
    if (chosen) return chosen.number;
    throw invalidField(name, `must be one of ${choices.map(({ localName }) => localName.toLowerCase()).join(", ")}`);
  }
  if (field.message?.typeName === "google.protobuf.Duration") {
    const hasUnit = typeof value === "string" && /^[\d. ]{1,20}[a-z]{1,12}$/i.test(value);
    const ms =
      typeof value === "number"
        ? value * 1000
        : hasUnit
          ? parseDuration(value as parseDuration.StringValue)
          : undefined;
    if (ms !== undefined && Math.abs(ms) < 1e15) return durationFromMs(Math.ceil(ms));
    throw invalidField(name, 'must be a number of seconds, or a text such as "30s" or "2h"');
  }
  if (field.message) {
    if (isJsonObject(value)) return toMessage(field.message, value);
    throw invalidField(name, "must be an object");
  }
  if (field.scalar === ScalarType.STRING) {
    if (typeof value === "string") return value;
    throw invalidField(name, "must be a string");
  }
  if (field.scalar === ScalarType.BOOL) {
    if (typeof value === "boolean") return value;
    throw invalidField(name, "must be true or false");
  }
  const whole = field.scalar !== ScalarType.DOUBLE;
  if (typeof value === "number" && (!whole || (Number.isInteger(value) && value >= 0 && value < 2 ** 32))) return value;
  throw invalidField(name, whole ? "must be a whole number, from 0" : "must be a number");
}

/** The body of /v1/route, /v1/invoke and /v1/dispatch. */
export function toInvokeMessage(
  body: JsonObject,
  otherKeys: string[] = [],
): { message: InvokeRequest; params?: JsonObject } {
  const { params, preferred_tool: alias } = body;
  if (alias != null) {
    if (body.capability != null && body.capability !== alias)
      throw invalidField("preferred_tool", "is another spelling of capability, and differs from it");
    body.capability = alias;
  }
  if (params != null && !isJsonObject(params)) throw invalidField("params", "must be an object");
  return {
    message: toMessage(InvokeRequestSchema, body, ["params", "preferred_tool", ...otherKeys]),
    params: params ?? undefined,
  };
}

/** A URL's query as a body, with digits read as numbers where the message has a number. */
export function queryMessage<Schema extends DescMessage>(schema: Schema, request: HttpRequest): MessageShape<Schema> {
  const url = request.url ?? "";
  const query = url.includes("?") ? url.slice(url.indexOf("?")) : "";
  const entries = [...new URLSearchParams(query)].map(([key, value]) => {
    const numeric = fieldsOf(schema).get(key)?.scalar === ScalarType.UINT32 && /^\d+$/.test(value);
    return [key, numeric ? Number(value) : value];
  });
  return toMessage(schema, Object.fromEntries(entries));
}
