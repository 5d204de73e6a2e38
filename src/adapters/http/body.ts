import { randomUUID } from "node:crypto";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../base/json.js";
import { essenceOf, isFormType, JSON_PATCH, JSON_TYPE, MULTIPART, OCTET_STREAM } from "../../base/media-types.js";
import type { HttpEncoding } from "../../declarations/types.js";
import { headerValue } from "../call-headers.js";
import { UnsendableError } from "../outcomes.js";
import { escapeUrl, inexpressible, isEmpty, joinPairs, namedValues, type Pair, textOf } from "./styles.js";

export { JSON_TYPE };

export interface Body {
  contentType: string;
  data: string | Buffer;
  /** The `Content-Disposition` of a body that is one named file. */
  disposition?: string;
}

export interface BodyFormat {
  contentTypes: string[];
  encoding: Map<string, HttpEncoding>;
}

const isRaw = (type: string): boolean => !JSON_TYPE.test(type) && !isFormType(type);

/** `asked` is the media type that the caller chose, if any. */
export function encodeBody(value: Json, { contentTypes, encoding }: BodyFormat, asked?: string): Body {
  if (contentTypes.every(isRaw)) return rawBody(value, contentTypes, asked);
  const contentType = asked === undefined ? typeByShape(value, contentTypes) : allowedType(asked, contentTypes);
  if (isRaw(contentType)) return rawBody(value, [contentType], asked);
  if (JSON_TYPE.test(contentType)) {
    if (contentTypes.length > 1) requirePatchShape(value, contentType);
    return { contentType, data: stringifyJson(value) };
  }
  if (essenceOf(contentType) === MULTIPART) return multipart(fieldsOf(value), encoding);
  const pairs = Object.entries(fieldsOf(value)).flatMap(([name, field]) => formPairs(name, field, encoding, escapeUrl));
  return { contentType, data: joinPairs(pairs, "&") };
}

/** A JSON Patch is a list, and every other kind of patch an object. */
function typeByShape(value: Json, types: string[]): string {
  return types.find((type) => (essenceOf(type) === JSON_PATCH) === Array.isArray(value)) ?? (types[0] as string);
}

function requirePatchShape(value: Json, type: string): void {
  if (essenceOf(type) === JSON_PATCH && !Array.isArray(value)) {
    throw new UnsendableError(`A body of type ${JSON_PATCH} must be a list of operations.`);
  }
  // A merge patch that is a list would replace the whole resource.
  if (essenceOf(type).endsWith("merge-patch+json") && Array.isArray(value)) {
    throw new UnsendableError(`The body is a list, which ${type} cannot apply.`);
  }
}

function allowedType(asked: string, types: string[]): string {
  const wanted = essenceOf(asked);
  const same = types.find((type) => essenceOf(type) === wanted);
  if (same) return asked.includes(";") ? asked : same;
  const ranges = ["*/*", `${wanted.split("/")[0]}/*`];
  if (/^[\w.+-]+\/[\w.+-]+$/.test(wanted) && types.some((type) => ranges.includes(essenceOf(type)))) return asked;
  // This type stands for bytes of any kind.
  if (types.includes(OCTET_STREAM)) return OCTET_STREAM;
  throw new UnsendableError(`The body's content_type must be ${types.join(" or ")}.`);
}

function rawBody(value: Json, types: string[], asked: string | undefined): Body {
  const file = isFile(value) ? value : undefined;
  if (!file && typeof value !== "string") {
    throw new UnsendableError(`A body of type ${types[0]} needs one param "in: body": a text, or {"base64": …}.`);
  }
  const own = typeof file?.content_type === "string" ? headerValue(file.content_type) : undefined;
  if (own && asked && essenceOf(own) !== essenceOf(asked)) {
    throw new UnsendableError("The file and the call give two different values of content_type.");
  }
  const usual = types.find((type) => !type.includes("*")) ?? (file ? OCTET_STREAM : "text/plain");
  const contentType = allowedType(own ?? asked ?? usual, types);
  if (file) {
    const name = file.filename ? escapeUrl(textOf(file.filename)) : undefined;
    const disposition = name && `attachment; filename${name.includes("%") ? "*=UTF-8''" : "="}${name}`;
    return { contentType, data: bytesOf(file), disposition };
  }
  const data = bytesOfText(value as string);
  if (/;\s*charset=(?!"?utf-?8)/i.test(contentType) && data.length !== (value as string).length) {
    throw new UnsendableError(`A text is sent as UTF-8. For ${contentType}, send its bytes as {"base64": …}.`);
  }
  return { contentType, data };
}

function formPairs(name: string, field: Json, encoding: BodyFormat["encoding"], encode: typeof escapeUrl): Pair[] {
  const { style, explode } = encoding.get(name) ?? {};
  // If an object were flattened, its members could be mistaken for other fields. So it is flattened only if `encoding`
  // asks for that.
  const isNested = [field].flat().some((item) => isJsonObject(item) || Array.isArray(item));
  const usual = isNested && explode === undefined ? "deepObject" : "form";
  const pairs = namedValues(name, field, { style: style ?? usual, explode }, encode);
  const posing = [...encoding.keys()].find((other) => other !== name && pairs.some(([it]) => it === encode(other)));
  if (posing) throw new UnsendableError(`The param ${name} would be sent under the name of the param ${posing}.`);
  return pairs;
}

function bytesOfText(text: string): Buffer {
  // Node would silently send U+FFFD in place of half a surrogate pair.
  if (/\p{Surrogate}/u.test(text))
    throw new UnsendableError("A param holds half of a surrogate pair, which UTF-8 cannot carry.");
  return Buffer.from(text);
}

function fieldsOf(value: Json): JsonObject {
  if (!isJsonObject(value)) throw new UnsendableError("The body of a form must be an object.");
  return value;
}

type File = JsonObject & { base64: string };

function isFile(value: Json): value is File {
  return isJsonObject(value) && typeof value.base64 === "string";
}

function bytesOf({ base64, filename: _name, content_type: _type, ...others }: File): Buffer {
  const [other] = Object.keys(others);
  if (other !== undefined) throw new UnsendableError(`A file has base64, filename and content_type, but no ${other}.`);
  // Node skips what is not base64, and a last lone character, which would send other bytes than were meant.
  if (!/^[\w+/\r\n-]*={0,2}\s*$/.test(base64) || base64.replace(/[=\s]/g, "").length % 4 === 1) {
    throw new UnsendableError('A file\'s "base64" is not base64.');
  }
  return Buffer.from(base64, "base64");
}

interface Part {
  name: string;
  data: Buffer;
  type?: string;
  filename?: string;
}

function partsOf(name: string, field: Json, encoding: BodyFormat["encoding"]): Part[] {
  const { style, explode, type } = encoding.get(name) ?? {};
  const items = Array.isArray(field) ? field : [field];
  if (style === "json") return [{ name, data: bytesOfText(stringifyJson(field)), type: type ?? "application/json" }];
  if ((style !== undefined || explode !== undefined) && !items.some(isFile)) {
    return formPairs(name, field, encoding, String).map(([key, text]) => ({
      name: key,
      data: bytesOfText(text),
      type,
    }));
  }
  if (Array.isArray(field) && isEmpty(field)) throw inexpressible(name, field);
  return items.map((item) => {
    if (isFile(item)) {
      const fileType = textOf(item.content_type ?? type ?? OCTET_STREAM);
      return { name, data: bytesOf(item), type: fileType, filename: textOf(item.filename ?? name) };
    }
    const isJsonType = JSON_TYPE.test(type ?? "");
    if (item === null && !isJsonType) throw inexpressible(name, item);
    if (isJsonObject(item) || Array.isArray(item)) {
      return { name, data: bytesOfText(stringifyJson(item)), type: isJsonType ? type : "application/json" };
    }
    return { name, data: bytesOfText(textOf(item)), type };
  });
}

/** Written here because FormData rewrites the line breaks in a text, and payloads must arrive unchanged. */
function multipart(fields: JsonObject, encoding: BodyFormat["encoding"]): Body {
  const boundary = `reach-${randomUUID()}`;
  const quoted = (text: string): string => `"${text.replace(/["\\\r\n]/g, encodeURIComponent)}"`;
  const parts = Object.entries(fields).flatMap(([name, field]) => partsOf(name, field, encoding));
  // A server that streams an upload ignores the fields that follow the file.
  parts.sort((a, b) => Number(a.filename !== undefined) - Number(b.filename !== undefined));
  const chunks = parts.flatMap(({ name, data, type, filename }) => {
    let head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}`;
    if (filename !== undefined) head += `; filename=${quoted(filename)}`;
    if (type !== undefined) head += `\r\nContent-Type: ${headerValue(type)}`;
    return [bytesOfText(`${head}\r\n\r\n`), data, Buffer.from("\r\n")];
  });
  chunks.push(Buffer.from(`--${boundary}--\r\n`));
  return { contentType: `${MULTIPART}; boundary=${boundary}`, data: Buffer.concat(chunks) };
}
