import { CHAR, endOfString } from "../../base/json/scan.js";
import { canonicalJson, ExactNumber } from "../../base/json.js";
import { FIELD_KIND } from "../../declarations/masks.js";
import { decodeString, endOfBare, endOfValue, isBare, skipSpace } from "./json-tokens.js";
import { placeholderOf } from "./placeholders.js";
import { type Finder, joinSpans, type Span } from "./spans.js";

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
  /** The place of its opening quote. */
  start: number;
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
const NONE: Span[] = [];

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
      shown += this.#plain(rest.slice(0, start)) + this.json(rest.slice(start, end));
      rest = rest.slice(end);
    }
    return shown + this.#plain(rest);
  }

  /** Valid JSON stays valid. A number that is hidden becomes a string. */
  json(json: string): string {
    const { detect, match, isField } = this.rules;
    const { decoded, escaped } = decodeStrings(json);
    const found = detect(decoded);
    const path = this.#path;
    const outer = path.length;
    /** For each open object, how often each masked key has come. */
    const maskedKeys: (Map<string, number> | undefined)[] = [];
    let [shown, copied, shift, nextEscaped, nextFound] = ["", 0, 0, 0, 0];

    function replace(start: number, end: number, text: string): void {
      shown += json.slice(copied, start) + text;
      copied = end;
    }
    /** What was detected in the token at this place, counted from the token's start. */
    function foundIn(place: number, length: number): Span[] {
      const start = place + shift;
      while (nextFound < found.length && (found[nextFound] as Span).end <= start) nextFound++;
      let spans = NONE;
      for (let at = nextFound; at < found.length && length > 0; at++) {
        const span = found[at] as Span;
        if (span.start >= start + length) break;
        if (spans === NONE) spans = [];
        spans.push({
          start: Math.max(0, span.start - start),
          end: Math.min(length, span.end - start),
          kind: span.kind,
        });
      }
      return spans;
    }
    /** Two keys that become the same placeholder are numbered, or a parser would keep only one of their values. */
    function distinct(key: string): string {
      const seen = maskedKeys[path.length] ?? new Map<string, number>();
      const count = (seen.get(key) ?? 0) + 1;
      maskedKeys[path.length] = seen.set(key, count);
      return count === 1 ? key : `${key} ${count}`;
    }

    this.#nesting++;
    for (let at = 0; at < json.length; ) {
      const code = json.charCodeAt(at);
      while (nextEscaped < escaped.length && (escaped[nextEscaped] as EscapedString).start < at)
        shift = (escaped[nextEscaped++] as EscapedString).shift;
      if (code === CHAR.quote) {
        const end = endOfString(json, at);
        const next = nextEscaped < escaped.length ? escaped[nextEscaped] : undefined;
        const special = next?.start === at ? next : undefined;
        const spans = special?.holdsJson ? NONE : foundIn(at + 1, special ? special.value.length : end - at - 1);
        const after = skipSpace(json, end + 1);
        const isKey = json.charCodeAt(after) === CHAR.colon;
        if (spans !== NONE || match || special?.holdsJson) {
          const value = special?.value ?? json.slice(at + 1, end);
          const masked = special?.holdsJson ? this.text(value) : this.#hide(value, spans);
          if (masked !== value) replace(at, end + 1, JSON.stringify(isKey ? distinct(masked) : masked));
        }
        if (isKey && isField && path.length > outer) {
          path[path.length - 1] = special?.value ?? json.slice(at + 1, end);
          if (isField(path)) {
            const start = skipSpace(json, after + 1);
            at = endOfValue(json, start);
            this.fieldValues.push(json.slice(start, at));
            replace(start, at, `"${this.#placeholder(FIELD_KIND)}"`);
            continue;
          }
        }
        at = isKey ? after + 1 : after;
      } else if (isBare(code)) {
        const end = endOfBare(json, at);
        const spans = foundIn(at, end - at);
        if (spans !== NONE || match || end - at > 4) {
          const written = json.slice(at, end);
          const masked = this.#bare(written, spans);
          if (masked !== written) replace(at, end, masked);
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
function decodeStrings(json: string): { decoded: string; escaped: EscapedString[] } {
  const escaped: EscapedString[] = [];
  let decoded = "";
  let copied = 0;
  let slash = json.indexOf("\\");
  for (let start = json.indexOf('"'); start >= 0 && slash >= 0; ) {
    const end = endOfString(json, start);
    if (slash < end) {
      const value = decodeString(json.slice(start + 1, end));
      const holdsJson = value.includes('"') && JSON_START.test(value);
      decoded += json.slice(copied, start + 1) + (holdsJson ? "" : value);
      copied = end;
      escaped.push({ start, value, holdsJson, shift: decoded.length - end });
      slash = json.indexOf("\\", end);
    }
    start = json.indexOf('"', end + 1);
  }
  return { decoded: decoded + json.slice(copied), escaped };
}

/** The plain digits of a long whole number that is written with a point or an exponent. */
function digitsOf(written: string): string | undefined {
  if (!written.endsWith("0") && !/e/i.test(written)) return undefined;
  const [digits = "", exponent] = canonicalJson(new ExactNumber(written)).split("e");
  const length = digits.length + Number(exponent);
  return Number(exponent) >= 0 && length >= DIGITS.least && length <= DIGITS.most
    ? digits.padEnd(length, "0")
    : undefined;
}
