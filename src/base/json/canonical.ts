import { quote } from "./print.js";
import { ExactNumber, type Json } from "./values.js";

/**
 * Gives the same text for equal content, whatever the order of keys and the spelling of numbers. Stored hashes depend
 * on it.
 */
export function canonicalJson(value: Json): string {
  if (typeof value === "number") return canonicalNumber(String(value));
  if (typeof value === "string") return quote(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  if (value instanceof ExactNumber) return canonicalNumber(value.text);
  let text = "";
  if (Array.isArray(value)) {
    for (const item of value) text += `${text && ","}${canonicalJson(item)}`;
    return `[${text}]`;
  }
  for (const key of Object.keys(value).sort())
    text += `${text && ","}${quote(key)}:${canonicalJson(value[key] as Json)}`;
  return `{${text}}`;
}

/** As digits with no zero at either end, and a power of ten. */
function canonicalNumber(text: string): string {
  const mark = Math.max(text.indexOf("e"), text.indexOf("E"));
  const end = mark < 0 ? text.length : mark;
  const dot = text.indexOf(".");
  const point = dot < 0 ? end : dot;
  let first = 0;
  while (first < end && !isSignificant(text.charCodeAt(first))) first++;
  if (first === end) return "0";
  let last = end - 1;
  while (!isSignificant(text.charCodeAt(last))) last--;
  const digits =
    first < point && point < last
      ? text.slice(first, point) + text.slice(point + 1, last + 1)
      : text.slice(first, last + 1);
  const exponent = (mark < 0 ? 0 : Number(text.slice(mark + 1))) + (last < point ? point - last - 1 : point - last);
  return `${text[0] === "-" ? "-" : ""}${digits}e${exponent}`;
}

/** Whether the character is one of 1 to 9. */
function isSignificant(code: number): boolean {
  return code > 0x30 && code <= 0x39;
}
