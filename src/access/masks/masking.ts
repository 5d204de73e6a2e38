import { CHAR, endOfString, isDigit } from "../../base/json/scan.js";
import { canonicalJson, ExactNumber } from "../../base/json.js";
import { FIELD_KIND } from "../../declarations/masks.js";
import { decodeString, endOfBare, endOfValue, isBare, skipSpace } from "./json-tokens.js";
import { placeholderOf } from "./placeholders.js";
import { type Finder, joinSpans, NONE, type Span, SpanReader } from "./spans.js";

/** How many values of each kind were hidden. */
export type Tally = Map<string, number>;

export interface MaskingRules {
  /** Runs once over a whole document, which is much quicker than once for each string. */
  detect: Finder;
  /** Runs over each string, key and number by itself, so that a user's pattern cannot reach from one into the next. */
  match?: Finder;
  /** Says whether the value under these keys, outermost first, is hidden whole. */
  isField?: (path: string[]) => boolean;
}

interface EscapedString {
  /** The places of its quotes. */
  start: number;
  end: number;
  value: string;
  holdsJson: boolean;
  /** What to add to a later place in the text, to get its place in the decoded text. */
  shift: number;
}

const JSON_START = /[{[][\s[{]{0,64}"/;
/** JSON inside a string inside JSON, and so on, is followed this far. Below that it counts as plain text. */
const MOST_NESTED = 8;
const NUMBER = /^-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
const INTEGER = /^-?\d+$/;
const LITERALS = ["true", "false", "null"];
/** No detector finds a number with fewer digits or more. */
const DIGITS = { least: 7, most: 24 };

/** One use of a mask's rules. It edits JSON as text, so whatever it does not hide stays exactly as it was written. */
export class Masking {
  /** The JSON texts of the fields that were hidden. */
  readonly fieldValues: string[] = [];
  readonly #path: string[] = [];
  #nesting = 0;

  constructor(
    private readonly rules: MaskingRules,
    private readonly tally?: Tally,
  ) {}

  /** Masks a text, and any JSON in it as JSON. */
  text(text: string): string {
    let shown = "";
    let rest = text;
    while (this.#nesting < MOST_NESTED) {
      const start = rest.search(JSON_START);
      if (start < 0) break;
      const end = endOfValue(rest, start);
      shown += this.#plain(rest.slice(0, start)) + this.#json(rest.slice(start, end), decodeString);
      rest = rest.slice(end);
    }
    return shown + this.#plain(rest);
  }

  /** Takes and gives valid JSON. A number that is hidden becomes a string. */
  json(json: string): string {
    return this.#json(json, (written) => JSON.parse(`"${written}"`));
  }

  #json(json: string, decode: (written: string) => string): string {
    const { detect, match, isField } = this.rules;
    const { decoded, escaped } = decodeStrings(json, decode);
    const found = new SpanReader(detect(decoded));
    const path = this.#path;
    const outer = path.length;
    /** For each open object, how often each masked key has come. */
    const maskedKeys: (Map<string, number> | undefined)[] = [];
    let shown = "";
    let copied = 0;
    let shift = 0;
    let passed = 0;

    this.#nesting++;
    for (let at = 0; at < json.length; ) {
      const code = json.charCodeAt(at);
      if (code === CHAR.quote) {
        const special = passed < escaped.length && escaped[passed]?.start === at ? escaped[passed++] : undefined;
        const end = special ? special.end : endOfString(json, at);
        const length = special ? (special.holdsJson ? 0 : special.value.length) : end - at - 1;
        const spans = found.within(at + 1 + shift, length);
        const after = skipSpace(json, end + 1);
        const isKey = after < json.length && json.charCodeAt(after) === CHAR.colon;
        if (special) shift = special.shift;
        if (spans !== NONE || match || special?.holdsJson) {
          const value = special ? special.value : json.slice(at + 1, end);
          let masked = special?.holdsJson ? this.text(value) : this.#hide(value, spans);
          if (masked !== value) {
            if (isKey) masked = numberRepeat(maskedKeys, path.length, masked);
            shown += json.slice(copied, at + 1) + (special ? JSON.stringify(masked).slice(1, -1) : masked);
            copied = end;
          }
        }
        const keyStart = at + 1;
        at = isKey ? after + 1 : after;
        if (!isKey || !isField || path.length === outer) continue;
        path[path.length - 1] = special ? special.value : json.slice(keyStart, end);
        if (!isField(path)) continue;
        const start = skipSpace(json, at);
        at = endOfValue(json, start);
        this.fieldValues.push(json.slice(start, at));
        shown += `${json.slice(copied, start)}"${this.#placeholder(FIELD_KIND)}"`;
        copied = at;
        for (; passed < escaped.length && (escaped[passed] as EscapedString).start < at; passed++)
          shift = (escaped[passed] as EscapedString).shift;
      } else if (isBare(code)) {
        const end = endOfBare(json, at);
        const spans = found.within(at + shift, end - at);
        if (spans !== NONE || match || mayHideDigits(json, at, end)) {
          const written = json.slice(at, end);
          const masked = this.#bare(written, spans);
          if (masked !== written) {
            shown += json.slice(copied, at) + masked;
            copied = end;
          }
        }
        at = end;
      } else {
        if (code === CHAR.openObject) maskedKeys[path.push("")] = undefined;
        else if (code === CHAR.closeObject && path.length > outer) path.pop();
        at++;
      }
    }
    this.#nesting--;
    path.length = outer;
    return copied === 0 ? json : shown + json.slice(copied);
  }

  #plain(text: string): string {
    return text && this.#hide(text, this.rules.detect(text));
  }

  #bare(written: string, detected: Span[]): string {
    if (!NUMBER.test(written)) return LITERALS.includes(written) ? written : this.#hide(written, detected);
    const { detect, match } = this.rules;
    // The digits of a fraction are no identifier, but 13800138000.0 and 1.3800138e10 are one.
    const digits = INTEGER.test(written) ? written : digitsOf(written);
    const [span] = digits === written ? detected : digits ? detect(digits) : NONE;
    const kind = span?.kind ?? match?.(digits ?? written)[0]?.kind;
    return kind ? `"${this.#placeholder(kind)}"` : written;
  }

  #hide(text: string, detected: Span[]): string {
    const matched = this.rules.match?.(text) ?? NONE;
    let shown = "";
    let from = 0;
    for (const { start, end, kind } of matched.length > 0 ? joinSpans([...detected, ...matched]) : detected) {
      shown += text.slice(from, start) + this.#placeholder(kind);
      from = end;
    }
    return shown + text.slice(from);
  }

  #placeholder(kind: string): string {
    this.tally?.set(kind, (this.tally.get(kind) ?? 0) + 1);
    return placeholderOf(kind);
  }
}

/** The text with each string's escapes decoded in place. A string that holds JSON is left out, to be read by itself. */
function decodeStrings(
  json: string,
  decode: (written: string) => string,
): { decoded: string; escaped: EscapedString[] } {
  const escaped: EscapedString[] = [];
  let decoded = "";
  let copied = 0;
  let slash = json.indexOf("\\");
  for (let start = json.indexOf('"'); start >= 0 && slash >= 0; ) {
    const end = endOfString(json, start);
    if (slash < end) {
      const value = decode(json.slice(start + 1, end));
      const holdsJson = value.includes('"') && JSON_START.test(value);
      decoded += json.slice(copied, start + 1) + (holdsJson ? "" : value);
      copied = end;
      escaped.push({ start, end, value, holdsJson, shift: decoded.length - end });
      slash = json.indexOf("\\", end);
    }
    start = json.indexOf('"', end + 1);
  }
  return { decoded: decoded + json.slice(copied), escaped };
}

/** Keys of one object that become the same placeholder are numbered, or a parser would keep only one of their values. */
function numberRepeat(byDepth: (Map<string, number> | undefined)[], depth: number, key: string): string {
  const seen = byDepth[depth] ?? new Map<string, number>();
  const count = (seen.get(key) ?? 0) + 1;
  byDepth[depth] = seen.set(key, count);
  return count === 1 ? key : `${key} ${count}`;
}

/** Whether a token may be a whole number that is written with a point or an exponent. */
function mayHideDigits(json: string, start: number, end: number): boolean {
  if (!isDigit(json.charCodeAt(end - 1))) return false;
  for (let at = start; at < end; at++) {
    const code = json.charCodeAt(at);
    if ((code | 0x20) === 0x65 || (code === CHAR.dot && json.charCodeAt(end - 1) === CHAR.zero)) return true;
  }
  return false;
}

/** The plain digits of a long whole number that is written with a point or an exponent. */
function digitsOf(written: string): string | undefined {
  const [digits = "", exponent] = canonicalJson(new ExactNumber(written)).split("e");
  const length = digits.length + Number(exponent);
  return Number(exponent) >= 0 && length >= DIGITS.least && length <= DIGITS.most
    ? digits.padEnd(length, "0")
    : undefined;
}
