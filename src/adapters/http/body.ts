import { randomUUID } from "node:crypto";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../base/json.js";
import { headerValue } from "../call-headers.js";
import { UnsendableError } from "../outcomes.js";
import { joinPairs, namedValues, textOf } from "./styles.js";

export interface Body {
  contentType: string;
  data: string | Buffer;
}

export const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;

export function encodeBody(value: Json, contentType: string): Body {
  if (JSON_TYPE.test(contentType)) return { contentType, data: stringifyJson(value) };
  if (/^multipart\/form-data/i.test(contentType)) return multipart(fieldsOf(value));
  if (/^application\/x-www-form-urlencoded/i.test(contentType)) {
    const pairs = Object.entries(fieldsOf(value)).flatMap(([name, field]) => {
      // Flattened, an object's members could pose as other fields.
      const nested = isJsonObject(field) || (Array.isArray(field) && field.some(isJsonObject));
      return namedValues(name, field, { style: nested ? "deepObject" : "form" });
    });
    return { contentType, data: joinPairs(pairs, "&") };
  }
  if (isFile(value)) return { contentType, data: bytesOf(value) };
  if (typeof value === "string") return { contentType, data: bytesOfText(value) };
  throw new UnsendableError(`A body of type ${contentType} needs one param "in: body": a text, or {"base64": …}.`);
}

function bytesOfText(text: string): Buffer {
  // Node would send U+FFFD in its place.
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

function bytesOf({ base64 }: File): Buffer {
  // Node skips what is not base64, which would send other bytes than were meant.
  if (!/^[\w+/\r\n-]*={0,2}\s*$/.test(base64)) throw new UnsendableError('A file\'s "base64" is not base64.');
  return Buffer.from(base64, "base64");
}

/** Written here because FormData rewrites the line breaks in a text, and payloads must arrive unchanged. */
function multipart(fields: JsonObject): Body {
  const boundary = `reach-${randomUUID()}`;
  const quoted = (text: string): string => `"${text.replace(/["\\\r\n]/g, encodeURIComponent)}"`;
  const chunks: Buffer[] = [];
  for (const [name, field] of Object.entries(fields)) {
    for (const item of Array.isArray(field) ? field : [field]) {
      if (item === null) continue;
      let head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}`;
      if (isFile(item)) {
        const type = headerValue(textOf(item.content_type ?? "application/octet-stream"));
        head += `; filename=${quoted(textOf(item.filename ?? name))}\r\nContent-Type: ${type}`;
      } else if (isJsonObject(item)) {
        head += "\r\nContent-Type: application/json";
      }
      const data = isFile(item) ? bytesOf(item) : bytesOfText(textOf(item));
      chunks.push(bytesOfText(`${head}\r\n\r\n`), data, Buffer.from("\r\n"));
    }
  }
  chunks.push(Buffer.from(`--${boundary}--\r\n`));
  return { contentType: `multipart/form-data; boundary=${boundary}`, data: Buffer.concat(chunks) };
}
