import { stringifyJson } from "./print.js";
import { CHAR, endOfString } from "./scan.js";
import type { Json } from "./values.js";

/** A parsed value, and the text that it was parsed from. Nobody may change the value. */
export interface JsonSource {
  readonly value: Json;
  readonly text: string;
}

/** `undefined` for a text with half a surrogate pair, which UTF-8 cannot carry unless the printer escapes it. */
export function sourceOf(value: Json, text: string | undefined): JsonSource | undefined {
  return text === undefined || /\p{Surrogate}/u.test(text) ? undefined : { value, text };
}

/** The source's own text if this is the very value that was parsed from it. Any other value is printed. */
export function textOfJson(value: Json, source: JsonSource | undefined): string {
  return source?.value === value ? source.text : stringifyJson(value);
}

/**
 * The text of a member of a valid JSON object that repeats no key. `undefined` unless the member is an object, and its
 * key is written with no escape.
 */
export function findObjectText(json: string, key: string): string | undefined {
  let depth = 0;
  let lastString = 0;
  let start = -1;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === CHAR.quote) {
      lastString = at;
      at = endOfString(json, at);
    } else if (code === CHAR.openObject || code === CHAR.openList) {
      if (++depth === 2 && code === CHAR.openObject && json.startsWith(`"${key}"`, lastString)) start = at;
    } else if (code === CHAR.closeObject || code === CHAR.closeList) {
      if (--depth === 1 && start >= 0) return json.slice(start, at + 1);
    }
  }
  return undefined;
}
