import { randomUUID } from "node:crypto";

/** A number that a double would alter, such as a 19-digit id or `1.10`, kept as it was written. */
export class ExactNumber {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }

  toJSON(): string {
    return MARK + this.text;
  }
}

export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

// Exact numbers pass through the native parser and printer as marked strings. The libraries for this lose a
// "__proto__" key or mistake look-alike objects for numbers, and payloads must arrive unchanged.
const MARK = `exact-${randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}([^"]+)"`, "g");
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;

export class JsonTooDeepError extends Error {}

/** Parses JSON without rounding any number. Throws SyntaxError, or JsonTooDeepError past `maxDepth`. */
export function parseJson(text: string, maxDepth = 512): Json {
  const inexact = scan(text, maxDepth);
  const plain: Json = JSON.parse(text);
  if (inexact.length === 0) return plain;
  let marked = "";
  let from = 0;
  for (const [at, number] of inexact) {
    marked += `${text.slice(from, at)}"${MARK}${number}"`;
    from = at + number.length;
  }
  return JSON.parse(marked + text.slice(from), (_key, value) =>
    typeof value === "string" && value.startsWith(MARK) ? new ExactNumber(value.slice(MARK.length)) : value,
  );
}

/** Checks the depth, and finds the numbers that a double would not print back as written. */
function scan(text: string, maxDepth: number): [at: number, number: string][] {
  const inexact: [number, string][] = [];
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text[at] as string;
    if (char === '"') {
      at = endOfString(text, at);
    } else if (char === "{" || char === "[") {
      if (++depth > maxDepth) throw new JsonTooDeepError(`JSON is nested more than ${maxDepth} deep`);
    } else if (char === "}" || char === "]") {
      depth--;
    } else if (char === "-" || (char >= "0" && char <= "9")) {
      NUMBER.lastIndex = at;
      const number = NUMBER.exec(text)?.[0];
      if (number === undefined) continue;
      if (String(Number(number)) !== number) inexact.push([at, number]);
      at += number.length - 1;
    }
  }
  return inexact;
}

/** The place of the quote that closes the string at `start`: the first with an even number of backslashes before it. */
function endOfString(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let slashes = 0;
    while (text[at - slashes - 1] === "\\") slashes++;
    if (slashes % 2 === 0) return at;
  }
  return text.length;
}

/** Prints JSON, with each ExactNumber as it was written. */
export function stringifyJson(value: unknown, indent?: number): string {
  const text = JSON.stringify(value, undefined, indent) ?? "null";
  return text.includes(MARK) ? text.replace(MARKED, "$1") : text;
}

/** One text for equal content, whatever the order of keys and the spelling of numbers. */
export function canonicalJson(value: Json): string {
  if (typeof value === "number" || value instanceof ExactNumber) return canonicalNumber(String(value));
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isJsonObject(value)) return JSON.stringify(value);
  const members = Object.keys(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key] as Json)}`);
  return `{${members.join(",")}}`;
}

function canonicalNumber(text: string): string {
  const [, sign, whole, fraction = "", exponent = "0"] = /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  if (end === 0) return "0";
  return `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}`;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}
