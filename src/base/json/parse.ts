import { Parser, type ParserOptions } from "./parser.js";
import { type JsonLimits, scanJson } from "./scan.js";
import { type Json, type JsonObject, onOneLine } from "./values.js";

// The native parser is used for every text whose numbers it would not alter.

const UNLIMITED = Number.POSITIVE_INFINITY;
const WIDEST: JsonLimits = { depth: 512, values: UNLIMITED };

/**
 * Parses text that Reach has already accepted, without rounding any number. Of two equal keys the last counts, since
 * older stores may hold such text. Throws SyntaxError, or JsonTooDeepError past `depth`.
 */
export function parseJson(text: string, depth = WIDEST.depth): Json {
  const limits = { depth, values: UNLIMITED };
  if (!scanJson(text, limits).hasExactNumber) return JSON.parse(text);
  return new Parser(text, { ...limits, refusesDuplicates: false }).whole();
}

/** Parses text from outside. It also throws DuplicateKeyError and TooManyValuesError. */
export function parseStrictJson(text: string, limits = WIDEST): Json {
  const { keys, hasExactNumber } = scanJson(text, limits);
  if (!hasExactNumber) {
    const value: Json = JSON.parse(text);
    if (keys < 2 || countKeys(value) === keys) return value;
  }
  return new Parser(text, { ...limits, refusesDuplicates: true }).whole();
}

/**
 * Parses a text, but keeps the lists and objects that `keepsText` picks as text, which is cheap whatever their shape.
 */
export function parseOutline(text: string, options: Partial<ParserOptions> & Pick<ParserOptions, "keepsText">): Json {
  return new Parser(text, { ...WIDEST, refusesDuplicates: false, ...options }).whole();
}

/** A text up to this length is cheap to parse, whatever its shape. */
const SHORT_TEXT = 32 * 1024;

/** Throws as `parseStrictJson` does, with no limit on values, and keeps nothing. */
export function checkStrictJson(text: string, depth: number): void {
  if (text.length <= SHORT_TEXT && isStrictJson(text, depth)) return;
  parseOutline(text, { depth, refusesDuplicates: true, keepsText: () => true });
}

/** The native parser is quicker, but does not always say where a text goes wrong. */
function isStrictJson(text: string, depth: number): boolean {
  try {
    return scanJson(text, { depth, values: UNLIMITED }).keys === countKeys(JSON.parse(text));
  } catch {
    return false;
  }
}

/**
 * Whether the text has JSON's syntax. A text that is nested too deeply to tell counts as JSON, and the limits refuse it
 * later.
 */
export function isJsonSyntax(text: string): boolean {
  try {
    if (text.length <= SHORT_TEXT) JSON.parse(text);
    else parseOutline(text, { keepsText: () => true });
    return true;
  } catch (error) {
    return !(error instanceof SyntaxError);
  }
}

const MOST_RELAYED_VALUES = 50_000;

/** Parses accepted text that is about to be sent on. A text that would be costly to parse is kept as one JsonText. */
export function parseToRelay(text: string): Json {
  try {
    scanJson(text, { ...WIDEST, values: MOST_RELAYED_VALUES });
  } catch {
    return onOneLine(text.trim());
  }
  return parseJson(text);
}

function countKeys(value: Json): number {
  if (typeof value !== "object" || value === null) return 0;
  let count = 0;
  if (Array.isArray(value)) for (const item of value) count += countKeys(item);
  else for (const key of Object.keys(value)) count += 1 + countKeys((value as JsonObject)[key] as Json);
  return count;
}
