import type { Json, JsonObject } from "../../base/json.js";
import type { HttpParameter } from "../types.js";
import { listIn, objectIn, textIn, textsIn, UnimportableError } from "./imported.js";
import { needed } from "./openapi-document.js";
import { FILE, partsOf } from "./openapi-schema.js";

export interface Operation {
  api: JsonObject;
  path: string;
  method: string;
  pathItem: JsonObject;
  operation: JsonObject;
}

/** An operation's input as one flat set of params. */
export interface RequestShape {
  schema: JsonObject;
  parameters: Record<string, HttpParameter>;
  contentType?: string;
}

interface Body {
  contentType: string;
  schema: JsonObject;
  required: boolean;
}

export const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
const URLENCODED = "application/x-www-form-urlencoded";
const MULTIPART = "multipart/form-data";
/** Set by Reach or by a credential, never by a caller. */
const OWN_HEADERS =
  /^(accept|content-type|content-length|authorization|host|idempotency-key|traceparent|tracestate|reach-.*)$/i;
const BODY_METHODS = ["post", "put", "patch"];
/** With any of these, a body's fields mean something only together. */
const WHOLE_BODY_KEYWORDS = [
  "oneOf",
  "anyOf",
  "not",
  "if",
  "patternProperties",
  "dependentRequired",
  "dependentSchemas",
];

const COLLECTION_FORMATS = new Map<Json, Partial<HttpParameter>>([
  ["csv", { explode: false }],
  ["multi", {}],
  ["ssv", { style: "spaceDelimited" }],
  ["pipes", { style: "pipeDelimited" }],
]);

/** `isCredential` tells the parameters that a security scheme fills. */
export function shapeRequest(source: Operation, isCredential: (parameter: JsonObject) => boolean): RequestShape {
  const declared = parametersOf(source);
  const properties = new Map<string, Json>();
  const placed = new Map<string, HttpParameter>();
  const required = new Set<string>();

  function add(name: string, schema: Json, placement: HttpParameter, isRequired: boolean): string {
    let key = name;
    while (properties.has(key)) key = `${placement.in}_${key}`;
    properties.set(key, schema);
    placed.set(key, key === name || placement.in === "body" ? placement : { ...placement, name });
    if (isRequired) required.add(key);
    return key;
  }

  const slots = [...source.path.matchAll(/\{([^{}]+)\}/g)].map(([, name]) => name as string);
  for (const name of new Set(slots)) {
    const parameter = declared.find((each) => each.in === "path" && each.name === name) ?? {
      in: "path",
      type: "string",
    };
    add(name, schemaOf(parameter), placementOf(parameter), true);
  }
  for (const parameter of declared) {
    const name = String(parameter.name);
    if (["path", "body", "formData"].includes(parameter.in as string) || isCredential(parameter)) continue;
    if (parameter.in === "header" && OWN_HEADERS.test(name)) continue;
    add(name, schemaOf(parameter), placementOf(parameter), parameter.required === true);
  }

  const body = source.api.swagger ? swaggerBody(source, declared) : openApiBody(source.operation);
  const fields = body && fieldsOf(body.schema);
  const schema: JsonObject = { type: "object" };
  if (fields && ![...fields.properties.keys()].some((name) => properties.has(name))) {
    for (const [name, field] of fields.properties) properties.set(name, field);
    for (const name of fields.required) required.add(name);
    if (fields.others) schema.additionalProperties = fields.others;
  } else if (body) {
    add("body", body.schema, { in: "body" }, body.required);
  } else if (BODY_METHODS.includes(source.method)) {
    // The body is a param that the schema does not list, so none is sent, not even `{}`.
    properties.delete(add("body", {}, { in: "body" }, false));
  }
  schema.properties = Object.fromEntries(properties);
  if (required.size > 0) schema.required = [...required];
  const isUsual = body?.contentType === "application/json" && BODY_METHODS.includes(source.method);
  return { schema, parameters: Object.fromEntries(placed), contentType: isUsual ? undefined : body?.contentType };
}

/** An operation's own parameters override those of its path. */
function parametersOf({ pathItem, operation }: Operation): JsonObject[] {
  const all = [...listIn(pathItem.parameters), ...listIn(operation.parameters)].map(needed);
  if (all.some((parameter) => !textIn(parameter.name) || !textIn(parameter.in))) {
    throw new UnimportableError("one of its parameters has no `name` or no `in`");
  }
  return [...new Map(all.map((parameter) => [`${parameter.in} ${parameter.name}`, parameter])).values()];
}

function schemaOf(parameter: JsonObject): JsonObject {
  // In Swagger 2.0 a parameter is its own schema.
  const schema = needed(
    parameter.schema ?? objectIn(Object.values(objectIn(parameter.content))[0]).schema ?? parameter,
  );
  const description = textIn(parameter.description);
  return description ? { ...schema, description } : schema;
}

function placementOf(parameter: JsonObject): HttpParameter {
  const { in: place, style, explode } = parameter as unknown as HttpParameter;
  if (parameter.content) return { in: place, style: "json" };
  if (parameter.type !== "array") return { in: place, style, explode };
  const format = parameter.collectionFormat ?? "csv";
  const placement = COLLECTION_FORMATS.get(format);
  if (!placement || (place !== "query" && format !== "csv")) {
    throw new UnimportableError(
      `its ${place} parameter ${parameter.name} is a list in the format ${format}, which Reach cannot write`,
    );
  }
  return { in: place, ...placement };
}

function openApiBody(operation: JsonObject): Body | undefined {
  const requestBody = needed(operation.requestBody);
  const content = objectIn(requestBody.content);
  if (Object.keys(content).length === 0) return undefined;
  const type = chooseType(Object.keys(content));
  return toBody(type, needed(objectIn(content[type]).schema), requestBody);
}

function swaggerBody({ api, operation }: Operation, parameters: JsonObject[]): Body | undefined {
  const types = textsIn(operation.consumes ?? api.consumes);
  const whole = parameters.find((parameter) => parameter.in === "body");
  if (whole) return toBody(chooseType(types), needed(whole.schema), whole);
  const fields = parameters.filter((parameter) => parameter.in === "formData");
  if (fields.length === 0) return undefined;
  const isMultipart =
    fields.some((field) => field.type === "file") || (types.includes(MULTIPART) && !types.includes(URLENCODED));
  const schema = {
    type: "object",
    properties: Object.fromEntries(fields.map((field) => [field.name, formField(field)])),
    required: fields.filter((field) => field.required === true).map((field) => String(field.name)),
  };
  return { contentType: isMultipart ? MULTIPART : URLENCODED, schema, required: true };
}

/** A form repeats a field for each item of a list, so a list in any other format is taken as text. */
function formField(field: JsonObject): JsonObject {
  if (field.type !== "array" || field.collectionFormat === "multi") return field;
  return {
    type: "string",
    description: `${textIn(field.description) ?? "A list"} (as ${field.collectionFormat ?? "csv"})`,
  };
}

function chooseType(types: string[]): string {
  const preferences = [
    /^application\/json/i,
    JSON_TYPE,
    new RegExp(`^${URLENCODED}`),
    new RegExp(`^${MULTIPART}`),
    /./,
  ];
  return preferences.flatMap((wanted) => types.filter((type) => wanted.test(type)))[0] ?? "application/json";
}

function toBody(type: string, schema: JsonObject, holder: JsonObject): Body {
  const required = holder.required === true;
  const isBinary = schema.format === "binary" || schema.type === "file";
  const contentType = type.includes("*") ? (isBinary ? "application/octet-stream" : "application/json") : type;
  if (JSON_TYPE.test(contentType) || type.startsWith(URLENCODED) || type.startsWith(MULTIPART)) {
    return { contentType, schema, required };
  }
  if (type.startsWith("multipart/")) throw new UnimportableError(`its body is ${type}, which Reach cannot write`);
  const description = [textIn(holder.description), `The body, as ${contentType}`].filter(Boolean).join("\n\n");
  return { contentType, required, schema: { description, anyOf: [{ type: "string" }, FILE] } };
}

/** The fields of a body that is a plain object, which then stand beside the other params. */
function fieldsOf(schema: JsonObject) {
  const parts = partsOf(schema);
  const isPlain = (part: JsonObject) =>
    [part.type ?? "object"].flat().includes("object") && !WHOLE_BODY_KEYWORDS.some((keyword) => keyword in part);
  const entries = parts.flatMap((part) => Object.entries(objectIn(part.properties)));
  if (entries.length === 0 || !parts.every(isPlain)) return undefined;
  const properties = new Map<string, Json>();
  for (const [name, field] of entries) {
    const other = properties.get(name);
    const isReadOnly = objectIn(field).readOnly === true || objectIn(other).readOnly === true;
    properties.set(name, isReadOnly ? { readOnly: true } : other === undefined ? field : { allOf: [other, field] });
  }
  const others = parts.find((part) => part.additionalProperties)?.additionalProperties;
  return { properties, required: parts.flatMap((part) => textsIn(part.required)), others };
}
