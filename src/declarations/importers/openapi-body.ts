import type { Json, JsonObject } from "../../base/json.js";
import { essenceOf, isFormType, JSON_PATCH, JSON_TYPE, MULTIPART, URLENCODED } from "../../base/media-types.js";
import type { HttpEncoding } from "../types.js";
import { listIn, objectIn, textIn, textsIn, UnimportableError } from "./imported.js";
import { needed } from "./openapi-document.js";
import { type ObjectMerger, partsOf } from "./openapi-objects.js";
import { FILE, isBinary } from "./openapi-schema.js";

export interface Body {
  /** The media types that a call may send. */
  types: string[];
  schema: JsonObject;
  required: boolean;
  encoding?: Record<string, HttpEncoding>;
}

/** One of the media types that an operation takes. */
interface Media {
  type: string;
  schema: JsonObject;
  encoding: JsonObject;
}

/** Swagger 2.0's ways to write a list. */
export const COLLECTION_FORMATS = new Map<Json, HttpEncoding>([
  ["csv", { explode: false }],
  ["multi", {}],
  ["ssv", { style: "spaceDelimited" }],
  ["pipes", { style: "pipeDelimited" }],
]);

const PATCH_OPERATIONS: JsonObject = {
  type: "array",
  description: "A JSON Patch",
  items: {
    type: "object",
    properties: {
      op: { enum: ["add", "remove", "replace", "move", "copy", "test"] },
      path: { type: "string" },
      from: { type: "string" },
      value: {},
    },
    required: ["op", "path"],
  },
};

/** The body of an operation that has the given parameters, if it takes one. */
export function bodyOf(
  { api, operation }: { api: JsonObject; operation: JsonObject },
  parameters: JsonObject[],
  objects: ObjectMerger,
  isCredential: (parameter: JsonObject) => boolean,
): Body | undefined {
  const holder = api.swagger
    ? swaggerBody(textsIn(operation.consumes ?? api.consumes), parameters)
    : operation.requestBody;
  const { content, required, description } = needed(holder);
  const offered = Object.entries(objectIn(content)).map(([type, media]) => {
    const schema = objectIn(objectIn(media).schema);
    // Spring and ASP.NET write these ranges where they mean JSON.
    const isJson = /^(\*|application)\/\*/.test(type) && !isBinary(schema);
    return { type: isJson ? "application/json" : type, schema, encoding: objectIn(objectIn(media).encoding) };
  });
  if (offered.length === 0) return undefined;
  const form = (type: string) => offered.find((media) => essenceOf(media.type) === type);
  const json = offered.filter((media) => JSON_TYPE.test(media.type));
  const multipart = form(MULTIPART);
  // Only a multipart form can carry a file beside other fields.
  const chosen = multipart && hasFile(multipart) ? multipart : (json[0] ?? form(URLENCODED) ?? multipart);
  if (!chosen) return { ...rawBody(offered, textIn(description)), required: required === true };
  if (!isFormType(chosen.type)) return { ...jsonBody(json), required: required === true };
  const body = formBody(chosen, objects.merge(needed(chosen.schema)), isCredential);
  return body && { ...body, required: required === true };
}

/** Swagger 2.0's body or form parameters, as OpenAPI 3 would write them. */
function swaggerBody(types: string[], parameters: JsonObject[]): JsonObject {
  const whole = parameters.find((parameter) => parameter.in === "body");
  if (whole) {
    const media = { schema: whole.schema ?? {} };
    return { ...whole, content: Object.fromEntries((types[0] ? types : ["*/*"]).map((type) => [type, media])) };
  }
  const fields = parameters.filter((parameter) => parameter.in === "formData");
  if (fields.length === 0) return {};
  const essences = types.map(essenceOf);
  const isMultipart = fields.some(isFileField) || (essences.includes(MULTIPART) && !essences.includes(URLENCODED));
  const properties = new Map<string, Json>();
  const encoding = new Map<string, Json>();
  for (const field of fields) {
    const name = String(field.name);
    const format = field.type === "array" && !isFileField(field) ? (field.collectionFormat ?? "csv") : "multi";
    const style = COLLECTION_FORMATS.get(format);
    const description = `${textIn(field.description) ?? "A list"} (as ${format})`;
    properties.set(name, style ? field : { type: "string", description });
    if (style) encoding.set(name, { ...style });
  }
  const required = fields.filter((field) => field.required === true).map((field) => String(field.name));
  const schema = { type: "object", properties: Object.fromEntries(properties), required };
  const media = { schema, encoding: Object.fromEntries(encoding) };
  return { required: required.length > 0, content: { [isMultipart ? MULTIPART : URLENCODED]: media } };
}

function isFileField(field: Json): boolean {
  const { anyOf, oneOf, allOf } = objectIn(field);
  const spellings = [field, ...[anyOf, oneOf, allOf].flatMap(listIn)].map(objectIn);
  return spellings.some((each) => isBinary(each) || isBinary(objectIn(each.items)));
}

function hasFile({ schema }: Media): boolean {
  return partsOf(schema, objectIn).some((part) => Object.values(objectIn(part.properties)).some(isFileField));
}

function jsonBody(offered: Media[]): Omit<Body, "required"> {
  const plain = offered.find((media) => essenceOf(media.type) === "application/json");
  const patch = offered.find((media) => essenceOf(media.type) === JSON_PATCH);
  const usual = plain ?? (offered[0] as Media);
  // ASP.NET lists JSON Patch beside plain JSON for every body, whatever it holds.
  const isSameAsPlain = plain && patch && isAlike(plain.schema, patch.schema);
  if (!patch || isSameAsPlain) return { types: [usual.type], schema: needed(usual.schema) };
  // Swagger 2.0 has one schema for all types, which describes either the list or the object.
  const isList = (schema: JsonObject): boolean => partsOf(schema).some((part) => part.type === "array");
  const others = offered.filter((media) => media !== patch);
  const schemas = [
    ...others.map(({ schema }) => (schema === patch.schema && isList(schema) ? { type: "object" } : needed(schema))),
    isList(needed(patch.schema)) ? patch.schema : PATCH_OPERATIONS,
  ];
  const anyOf = schemas.filter((schema, at) => schemas.findIndex((other) => isAlike(schema, other)) === at);
  const types = [...new Set([...others, patch].map((media) => media.type))];
  return { types, schema: anyOf.length > 1 ? { anyOf } : (anyOf[0] as JsonObject) };
}

/** Whether two schemas are one, or are written alike around the same references. */
function isAlike(a: Json | undefined, b: Json | undefined, depth = 4): boolean {
  if (a === b) return true;
  if (depth === 0 || typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  const keys = Object.keys({ ...a, ...b });
  return keys.every((key) => isAlike((a as JsonObject)[key], (b as JsonObject)[key], depth - 1));
}

function formBody(
  media: Media,
  merged: JsonObject | undefined,
  isCredential: (parameter: JsonObject) => boolean,
): Omit<Body, "required"> | undefined {
  const isMultipart = essenceOf(media.type) === MULTIPART;
  const type = isMultipart ? MULTIPART : media.type;
  const fields = new Map(Object.entries(objectIn(merged?.properties)));
  const encodings = new Map<string, HttpEncoding>();
  for (const [name, written] of Object.entries(media.encoding)) {
    const field = objectIn(fields.get(name));
    const encoding = encodingOf(objectIn(written), field, isMultipart);
    if (Object.keys(encoding).length > 0) encodings.set(name, encoding);
    // OpenAPI 3.1 writes a file as a field of no type.
    const isUntyped = Object.keys(field).every((keyword) => ["description", "title"].includes(keyword));
    if (isMultipart && fields.has(name) && isUntyped && objectIn(written).contentType && encoding.style !== "json") {
      fields.set(name, { ...field, format: "binary" });
    }
  }
  // The adapter makes sure that no member of a flattened object is sent under the name of a field that `encoding`
  // lists.
  const isSpread = ([name, { style = "form", explode = true, type }]: [string, HttpEncoding]): boolean =>
    style === "form" &&
    explode &&
    !type &&
    partsOf(needed(fields.get(name))).some((it) => it.type === "object" || it.properties);
  if ([...encodings].some(isSpread)) for (const name of fields.keys()) encodings.set(name, encodings.get(name) ?? {});
  const encoding = encodings.size > 0 ? Object.fromEntries(encodings) : undefined;
  if (fields.size === 0 && merged?.additionalProperties === false) return undefined;
  if (!merged || fields.size === 0) return { types: [type], schema: needed(media.schema), encoding };
  const filled = [...fields].flatMap(([name, field]) =>
    isCredential({ name, in: "formData", description: objectIn(field).description ?? null }) ? [name] : [],
  );
  for (const name of filled) fields.delete(name);
  if (fields.size === 0 && !merged.additionalProperties) return undefined;
  const required = textsIn(merged.required).filter((name) => !filled.includes(name));
  return { types: [type], schema: { ...merged, properties: Object.fromEntries(fields), required }, encoding };
}

function encodingOf(
  { style, explode, contentType }: JsonObject,
  field: JsonObject,
  isMultipart: boolean,
): HttpEncoding {
  if (style === "deepObject") return { style };
  if (style !== undefined || explode !== undefined) {
    return { ...(style !== undefined && { style }), ...(explode !== undefined && { explode }) } as HttpEncoding;
  }
  const type = textsIn(textIn(contentType)?.split(",")).find((each) => !each.includes("*"));
  if (type === undefined) return {};
  // A text of this type is JSON already.
  const isJson = JSON_TYPE.test(type) && field.type !== "string" && !isFileField(field);
  return { ...(isJson && { style: "json" as const }), ...(isMultipart && { type }) };
}

function rawBody(offered: Media[], about: string | undefined): Omit<Body, "required"> {
  const types = offered.map((media) => media.type).filter((type) => !type.startsWith("multipart/"));
  if (types.length === 0) throw new UnimportableError(`its body is ${offered[0]?.type}, which Reach cannot write`);
  const description = [about, `The body, as ${types.join(" or ")}`].filter(Boolean).join("\n\n");
  return { types, schema: { description, anyOf: [{ type: "string" }, FILE] } };
}
