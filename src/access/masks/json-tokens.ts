import { CHAR, endOfString } from "../../base/json/scan.js";

// These take any text, since the JSON inside a message may be cut off or malformed.

/** Whether a character belongs to a number, to a word such as `null`, or to something that JSON does not allow. */
export function isBare(code: number): boolean {
  if (code <= CHAR.colon) return code > 0x20 && code !== CHAR.quote && code !== CHAR.comma && code !== CHAR.colon;
  return code !== CHAR.openList && code !== CHAR.closeList && code !== CHAR.openObject && code !== CHAR.closeObject;
}

export function endOfBare(text: string, start: number): number {
  let at = start;
  while (at < text.length && isBare(text.charCodeAt(at))) at++;
  return at;
}

export function skipSpace(text: string, start: number): number {
  let at = start;
  while (at < text.length && text.charCodeAt(at) <= 0x20) at++;
  return at;
}

/** The place after the value at `start`. */
export function endOfValue(text: string, start: number): number {
  const first = text.charCodeAt(start);
  if (first === CHAR.quote) return Math.min(text.length, endOfString(text, start) + 1);
  if (first !== CHAR.openList && first !== CHAR.openObject) return endOfBare(text, start);
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === CHAR.quote) at = endOfString(text, at);
    else if (code === CHAR.openList || code === CHAR.openObject) depth++;
    else if ((code === CHAR.closeList || code === CHAR.closeObject) && --depth === 0) return at + 1;
  }
  return text.length;
}

const ESCAPED: Record<string, string> = { '"': '"', "\\": "\\", "/": "/", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

/** The value of what lies between a string's quotes. A wrong escape stays as it is written. */
export function decodeString(written: string): string {
  let value = "";
  let from = 0;
  for (let at = written.indexOf("\\"); at >= 0; at = written.indexOf("\\", from)) {
    const unit = written[at + 1] === "u" ? hexAt(written, at + 2) : -1;
    const end = at + (unit < 0 ? 2 : 6);
    const meant = unit < 0 ? (ESCAPED[written.charAt(at + 1)] ?? written.slice(at, end)) : String.fromCharCode(unit);
    value += written.slice(from, at) + meant;
    from = end;
  }
  return value + written.slice(from);
}

/** The number that four hex digits spell, or -1. */
function hexAt(text: string, start: number): number {
  let value = 0;
  for (let at = start; at < start + 4; at++) {
    const code = text.charCodeAt(at);
    const letter = (code | 0x20) - 0x61;
    if (code >= 0x30 && code <= 0x39) value = value * 16 + code - 0x30;
    else if (code >= 0x41 && letter >= 0 && letter < 6) value = value * 16 + letter + 10;
    else return -1;
  }
  return value;
}
