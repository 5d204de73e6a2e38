export interface JsonLimits {
  depth: number;
  /** How many values and keys there may be. Work and memory follow this count more than the length. */
  values: number;
}

export class JsonTooDeepError extends Error {}
export class TooManyValuesError extends Error {}
export class TooManyKeysError extends TooManyValuesError {}

/** How many different keys go with a limit on values. A key that has not been seen before costs several values. */
export function mostKeys(values: number): number {
  return Math.max(1000, Math.floor(values / 10));
}

export function tooDeep({ depth }: JsonLimits): Error {
  return new JsonTooDeepError(`JSON is nested more than ${depth} deep`);
}

export function tooManyValues({ values }: JsonLimits): Error {
  return new TooManyValuesError(`JSON holds more than ${values} values and keys`);
}

export interface Scan {
  keys: number;
  /** Whether a double would print some number differently. */
  hasExactNumber: boolean;
}

export const CHAR = {
  quote: 0x22,
  backslash: 0x5c,
  comma: 0x2c,
  colon: 0x3a,
  minus: 0x2d,
  dot: 0x2e,
  zero: 0x30,
  openList: 0x5b,
  closeList: 0x5d,
  openObject: 0x7b,
  closeObject: 0x7d,
} as const;

/** Checks a text against the limits before it is parsed. The parser checks the syntax. */
export function scanJson(text: string, limits: JsonLimits): Scan {
  let depth = 0;
  let values = 0;
  let keys = 0;
  let hasExactNumber = false;
  let lastString = 0;
  const most = mostKeys(limits.values);
  // A short text cannot hold that many.
  const names = text.length > 4 * most ? new Set<string>() : undefined;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === CHAR.quote) {
      lastString = at;
      at = endOfString(text, at);
    } else if (code === CHAR.openList || code === CHAR.openObject) {
      if (++depth > limits.depth) throw tooDeep(limits);
    } else if (code === CHAR.minus || isDigit(code)) {
      const end = endOfNumber(text, at);
      hasExactNumber ||= !printsAsWritten(text, at, end);
      at = end - 1;
    } else if (code !== 0x74 && code !== 0x66 && code !== 0x6e) {
      // Neither true, false nor null starts here, so no value does.
      if (code === CHAR.closeList || code === CHAR.closeObject) depth--;
      if (code !== CHAR.colon) continue;
      // Each string is read once, however many colons follow it.
      if (names && lastString >= 0 && names.add(text.slice(lastString, at)).size > most) {
        throw new TooManyKeysError(`JSON holds more than ${most} different keys`);
      }
      lastString = -1;
      keys++;
      continue;
    }
    if (++values > limits.values) throw tooManyValues(limits);
  }
  return { keys, hasExactNumber };
}

export function isDigit(code: number): boolean {
  return code >= 0x30 && code <= 0x39;
}

/** The place of the quote that closes the string at `start`: the first with an even number of backslashes before it. */
export function endOfString(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let slashes = 0;
    while (text.charCodeAt(at - slashes - 1) === CHAR.backslash) slashes++;
    if (slashes % 2 === 0) return at;
  }
  return text.length;
}

/** The place after the last character that a number may hold. */
function endOfNumber(text: string, start: number): number {
  let at = start + 1;
  for (; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (!isDigit(code) && code !== CHAR.dot && (code | 0x20) !== 0x65 && code !== CHAR.minus && code !== 0x2b) break;
  }
  return at;
}

/** A double holds any 15 digits, and never prints more characters than this. */
const SAFE_LENGTH = 15;
const LONGEST_DOUBLE = 25;

/** Whether a double prints this valid number back as it is. Most numbers are decided without converting them. */
export function printsAsWritten(text: string, start: number, end: number): boolean {
  if (end - start > LONGEST_DOUBLE) return false;
  const first = text.charCodeAt(start) === CHAR.minus ? start + 1 : start;
  let hasPoint = false;
  let at = first;
  for (; at < end; at++) {
    const code = text.charCodeAt(at);
    if (code === CHAR.dot) hasPoint = true;
    else if (!isDigit(code)) break;
  }
  if (at === end) {
    const endsInZero = text.charCodeAt(end - 1) === CHAR.zero;
    if (endsInZero && (hasPoint || (first > start && end - first === 1))) return false;
    if (end - first <= SAFE_LENGTH) return !text.startsWith("0.000000", first);
  }
  const number = text.slice(start, end);
  return String(Number(number)) === number;
}
