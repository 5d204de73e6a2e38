import type { Json, JsonObject } from "../../base/json.js";
import type { HttpEncoding, HttpParameter } from "../types.js";
import { listIn, objectIn, textIn, textsIn, UnimportableError } from "./imported.js";
import { bodyOf, COLLECTION_FORMATS } from "./openapi-body.js";
import { needed } from "./openapi-document.js";
import { type ObjectMerger, partsOf } from "./openapi-objects.js";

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
  contentType?: string | string[];
  encoding?: Record<string, HttpEncoding>;
  /** Whether the body is a multipart form, in which binary strings are files. */
  files: boolean;
}

/** Set by Reach or by a credential, never by a caller. */
const OWN_HEADERS =
  /^(accept|content-type|content-length|authorization|host|idempotency-key|traceparent|tracestate|reach-.*)$/i;
const TRANSPORT_HEADERS = /^(transfer-encoding|connection|keep-alive|upgrade|expect|te)$/i;
const BODY_METHODS = ["post", "put", "patch"];

/** `isCredential` tells the parameters that a credential stands in for. */
export function shapeRequest(
  source: Operation,
  objects: ObjectMerger,
  isCredential: (parameter: JsonObject) => boolean,
): RequestShape {
  const declared = parametersOf(source);
  const properties = new Map<string, Json>();
  const placed = new Map<string, HttpParameter>();
  const required = new Set<string>();

  function add(name: string, schema: JsonObject, placement: HttpParameter, isRequired: boolean): string {
    let key = name;
    while (properties.has(key)) key = `${placement.in}_${key}`;
    // Documents share one schema between a parameter and a read-only field of a reply.
    properties.set(key, schema.readOnly === true ? { ...schema, readOnly: null } : schema);
    placed.set(key, key === name || placement.in === "body" ? placement : { name, ...placement });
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
    const header = parameter.in === "header" ? name.replaceAll("_", "-") : "";
    if (OWN_HEADERS.test(header) || TRANSPORT_HEADERS.test(header)) continue;
    add(name, schemaOf(parameter), placementOf(parameter), parameter.required === true);
  }

  const body = bodyOf(source, declared, objects, isCredential);
  const merged = body && objects.merge(body.schema);
  const fields = Object.entries(objectIn(merged?.properties));
  const schema: JsonObject = { type: "object" };
  if (merged && fields.length > 0 && !fields.some(([name]) => properties.has(name))) {
    for (const [name, field] of fields) properties.set(name, field);
    for (const name of textsIn(merged.required)) required.add(name);
    for (const keyword of ["additionalProperties", "dependentSchemas"]) {
      if (merged[keyword]) schema[keyword] = merged[keyword];
    }
  } else if (body) {
    add("body", body.schema, { in: "body" }, body.required);
  } else if (BODY_METHODS.includes(source.method)) {
    // The body is a param that the schema does not list, so none is sent, not even `{}`.
    properties.delete(add("body", {}, { in: "body" }, false));
  }
  const types = body?.types ?? [];
  if (types.length > 1 && !types.some((type) => type.includes("*"))) {
    const description = "The body's media type; without it, the first that suits the body";
    add("content_type", { type: "string", enum: types, description }, { in: "header", name: "Content-Type" }, false);
  }
  schema.properties = Object.fromEntries(properties);
  if (required.size > 0) schema.required = [...required];
  const isUsual = types.join() === "application/json" && BODY_METHODS.includes(source.method);
  return {
    schema,
    parameters: Object.fromEntries(placed),
    contentType: isUsual ? undefined : types.length > 1 ? types : types[0],
    encoding: body?.encoding,
    files: types.some((type) => type.startsWith("multipart/")),
  };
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
  // The form style does not define how to write a list of objects. An API that says no more about it, such as Box's,
  // expects JSON.
  const isUndefined = place === "query" && explode !== true && (style ?? "form") === "form";
  const items = partsOf(needed(needed(parameter.schema).items));
  if (isUndefined && items.some((part) => part.type === "object")) return { in: place, style: "json" };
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
