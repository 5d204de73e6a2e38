import type { IncomingHttpHeaders } from "node:http";
import { isDeepStrictEqual } from "node:util";
import qs from "qs";
import type { Node, SourceOperation } from "./source.js";
import { BRACKETS } from "./validator.js";
import { Upload } from "./values.js";

// Finds each given value again in a request, reading it as the source document says that a server would.

export interface Received {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export interface Given {
  parameters: Map<Node, unknown>;
  /** `isChosen` says that the call names its media type. */
  body?: { type: string; media: Node; value: Node; isChosen: boolean };
}

type Pairs = [string, string][];

export const isJsonType = (type: string): boolean => /[/+]json\b/.test(type);
export const isJsonPatch = (type: string): boolean => type.startsWith("application/json-patch+json");

const DELIMITERS: Record<string, string> = { spaceDelimited: " ", pipeDelimited: "|" };
const isContainer = (value: unknown): value is object => typeof value === "object" && value !== null;

/** A value as a format without types can hold it. Null stays, so that it equals nothing that arrives. */
function asText(value: Node): unknown {
  if (!isContainer(value)) return value === null ? null : String(value);
  if (Array.isArray(value)) return value.map(asText);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, asText(item)]));
}

function parsed(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? "");
  } catch {
    return undefined;
  }
}

function isInText(text: string | undefined, value: unknown, delimiter: string, exploded = false): boolean {
  if (!isContainer(value)) return text === asText(value);
  const members = Object.entries(value).flatMap((member) => (exploded ? member.join("=") : member));
  return text === (Array.isArray(value) ? value : members).join(delimiter);
}

function isInPairs(
  pairs: Pairs,
  name: string,
  value: unknown,
  { style = "form", explode = style === "form", json }: Node,
): boolean {
  const all = (key: string) => pairs.flatMap(([other, text]) => (other === key ? [text] : []));
  if (json) return isDeepStrictEqual(all(name).map(parsed), [value]);
  if (!isContainer(value)) return isDeepStrictEqual(all(name), [asText(value)]);
  if (style === "deepObject") {
    // qs would also read a repeated name as a list, which the servers that ask for this style do not.
    const own = pairs.flatMap(
      ([key, text]): Pairs => (key.startsWith(`${name}[`) ? [[`it${key.slice(name.length)}`, text]] : []),
    );
    return isDeepStrictEqual(qs.parse(String(new URLSearchParams(own)), BRACKETS).it, asText(value));
  }
  if (!explode) return all(name).length === 1 && isInText(all(name)[0], value, DELIMITERS[style] ?? ",");
  const members = Array.isArray(value) ? [[name, value] as const] : Object.entries(value);
  const isThere = ([key, item]: (typeof members)[number]) =>
    all(key).length > 0 && isDeepStrictEqual(all(key), asText([item].flat()));
  return members.length > 0 && members.every(isThere);
}

function isInParameter(
  operation: SourceOperation,
  parameter: Node,
  value: unknown,
  { url, headers }: Received,
): boolean {
  const { name, style, explode, content } = parameter;
  const [path = "", query] = url.split("?");
  if (parameter.in === "query" || parameter.in === "cookie") {
    const text = parameter.in === "query" ? query : headers.cookie?.replaceAll("; ", "&");
    return isInPairs([...new URLSearchParams(text)], name, value, { style, explode, json: content });
  }
  let text = headers[name.toLowerCase()] as string | undefined;
  if (parameter.in === "path") {
    const pieces = (operation.path.split(/[#?]/)[0] as string).split(/(\{[^}]+\})/);
    const pattern = pieces.map((piece, at) =>
      at % 2 === 0 ? piece.replace(/\W/g, "\\$&") : piece === `{${name}}` ? "([^/]*)" : "[^/]*",
    );
    text = decodeURIComponent(new RegExp(`^${pattern.join("")}$`).exec(path)?.[1] ?? "");
  }
  if (content) return isDeepStrictEqual(parsed(text), value);
  if (style === "label") return text?.[0] === "." && isInText(text.slice(1), value, explode ? "." : ",", explode);
  if (style !== "matrix") return isInText(text, value, ",", explode);
  return isInPairs([...new URLSearchParams(text?.replaceAll(";", "&"))], name, value, { explode });
}

/** Without an `encoding`, Reach's manual promises brackets for nested values. */
function styleOf(encoding: Node = {}, value: unknown): Node {
  if (encoding.style || "explode" in encoding) return encoding;
  if (isJsonType(encoding.contentType ?? "") && typeof value !== "string") return { json: true };
  return [value].flat().some(isContainer) ? { style: "deepObject" } : {};
}

async function isInParts(form: FormData, name: string, value: unknown, encoding: Node): Promise<boolean> {
  const items = [value].flat();
  const parts = form.getAll(name);
  if (items.some((item) => item instanceof Upload)) {
    const files = (parts as File[]).map(async (file) => ({
      base64: Buffer.from((await file.arrayBuffer?.()) ?? "").toString("base64"),
      filename: file.name,
    }));
    return JSON.stringify(await Promise.all(files)) === JSON.stringify(items);
  }
  const style = styleOf(encoding, value);
  if (style.style !== "deepObject" || encoding?.style) return isInPairs([...form] as Pairs, name, value, style);
  return isDeepStrictEqual((parts as string[]).map(parsed), items);
}

async function lostInBody(
  { type, media, value, isChosen }: NonNullable<Given["body"]>,
  received: Received,
): Promise<string[]> {
  const sent = received.headers["content-type"] ?? "no type";
  const text = received.body.toString();
  const isRightType =
    isChosen || !isJsonType(type)
      ? type.includes("*") || sent.startsWith(type)
      : isJsonType(sent) && isJsonPatch(sent) === isJsonPatch(type);
  if (!isRightType) return [`the body (${type} went as ${sent})`];
  if (value instanceof Upload) return received.body.toString("base64") === value.base64 ? [] : ["the file"];
  if (isJsonType(type)) return isDeepStrictEqual(parsed(text), value) ? [] : ["the body"];
  if (!/form/.test(type)) return text === value ? [] : ["the text"];
  const form = await new Response(received.body, { headers: { "content-type": sent } }).formData();
  const lost: string[] = [];
  for (const [name, field] of Object.entries(value)) {
    const encoding = media.encoding?.[name];
    const isThere = type.startsWith("multipart/")
      ? await isInParts(form, name, field, encoding)
      : isInPairs([...form] as Pairs, name, field, styleOf(encoding, field));
    if (!isThere) lost.push(`the field ${name}`);
  }
  return lost;
}

/** Names the given values that the request does not hold. */
export async function findLost(operation: SourceOperation, given: Given, received: Received): Promise<string[]> {
  const lost = [...given.parameters]
    .filter(([parameter, value]) => !isInParameter(operation, parameter, value, received))
    .map(([parameter]) => `the ${parameter.in} parameter ${parameter.name}`);
  return [...lost, ...(given.body ? await lostInBody(given.body, received) : [])];
}
