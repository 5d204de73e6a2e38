import { SeenKeys } from "./repeated-key.js";
import { CHAR, endOfString, isDigit, type JsonLimits, printsAsWritten, tooDeep, tooManyValues } from "./scan.js";
import { ExactNumber, type Json, type JsonObject, onOneLine, setMember } from "./values.js";

// The libraries for exact numbers lose a "__proto__" key or mistake look-alike objects for numbers, and payloads must
// arrive unchanged.

/** Parsers disagree on which of two equal keys counts, so one could check a value and another act on the other. */
export class DuplicateKeyError extends SyntaxError {
  constructor(readonly position: number) {
    super(`An object has the same key twice, at position ${position}`);
  }
}

export interface ParserOptions extends JsonLimits {
  refusesDuplicates: boolean;
  /** Whether a list or an object is only checked, and kept as JsonText. It then counts as one value. */
  keepsText?(depth: number, key?: string): boolean;
}

const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
// biome-ignore lint/suspicious/noControlCharactersInRegex: JSON rules them out of strings
const SHORT_STRING = /"(?:[^"\\\0-\x1f]|\\["\\/bfnrt]|\\u[\da-fA-F]{4}){0,32}"/y;
const WORDS: [string, Json][] = [
  ["true", true],
  ["false", false],
  ["null", null],
];
/** V8 makes a longer slice a view of the whole text, which would then stay in memory for as long as the slice does. */
const LONGEST_COPIED_SLICE = 12;

export class Parser {
  private at = 0;
  private values = 0;

  constructor(
    private readonly text: string,
    private readonly options: ParserOptions,
  ) {}

  whole(): Json {
    const value = this.value(0);
    if (this.peek() >= 0) throw this.unexpected();
    return value;
  }

  private value(depth: number, key?: string): Json {
    if (++this.values > this.options.values) throw tooManyValues(this.options);
    const code = this.peek();
    const start = this.at;
    if (code === CHAR.quote) return this.string();
    if (code === CHAR.minus || isDigit(code)) {
      this.skipNumber();
      const number = this.text.slice(start, this.at);
      return printsAsWritten(this.text, start, this.at) ? Number(number) : new ExactNumber(number);
    }
    if (code !== CHAR.openObject && code !== CHAR.openList) return this.word();
    if (!this.options.keepsText?.(depth, key)) return code === CHAR.openList ? this.list(depth) : this.object(depth);
    this.skip(depth);
    return onOneLine(this.text.slice(start, this.at));
  }

  private object(depth: number): JsonObject {
    const object: JsonObject = {};
    for (let more = this.open(depth, CHAR.closeObject); more; more = this.next(CHAR.closeObject)) {
      this.peek();
      const start = this.at;
      const key = this.key();
      this.values++;
      if (this.options.refusesDuplicates && Object.hasOwn(object, key)) throw new DuplicateKeyError(start);
      setMember(object, key, this.value(depth + 1, key));
    }
    return object;
  }

  private list(depth: number): Json[] {
    if (!this.open(depth, CHAR.closeList)) return [];
    const items = [this.value(depth + 1)];
    while (this.next(CHAR.closeList)) items.push(this.value(depth + 1));
    return items;
  }

  /** Checks a value as `value` does, and builds nothing. */
  private skip(depth: number): void {
    const code = this.peek();
    if (code === CHAR.minus || isDigit(code)) this.skipNumber();
    else if (code === CHAR.quote) this.skipString();
    else if (code === CHAR.openObject) this.skipObject(depth);
    else if (code !== CHAR.openList) this.word();
    else for (let more = this.open(depth, CHAR.closeList); more; more = this.next(CHAR.closeList)) this.skip(depth + 1);
  }

  private skipObject(depth: number): void {
    let first: [key: string, position: number] | undefined;
    let seen: SeenKeys | undefined;
    for (let more = this.open(depth, CHAR.closeObject); more; more = this.next(CHAR.closeObject)) {
      this.peek();
      const start = this.at;
      const key = this.key();
      if (!first) first = [key, start];
      else if (this.options.refusesDuplicates) {
        if (!seen) {
          seen = new SeenKeys();
          seen.add(...first);
        }
        if (!seen.add(key, start)) throw new DuplicateKeyError(start);
      }
      this.skip(depth + 1);
    }
    const repeat = seen?.findRepeat((at) => JSON.parse(this.text.slice(at, endOfString(this.text, at) + 1)));
    if (repeat !== undefined) throw new DuplicateKeyError(repeat);
  }

  /** Enters a list or an object, and says whether it holds anything. */
  private open(depth: number, closer: number): boolean {
    if (depth >= this.options.depth) throw tooDeep(this.options);
    this.at++;
    return !this.take(closer);
  }

  /** Moves on to the next item or member, and says whether there is one. */
  private next(closer: number): boolean {
    if (this.take(CHAR.comma)) return true;
    if (this.take(closer)) return false;
    throw this.unexpected();
  }

  private key(): string {
    if (this.peek() !== CHAR.quote) throw this.unexpected();
    const key = this.string();
    if (!this.take(CHAR.colon)) throw this.unexpected();
    return key;
  }

  private word(): Json {
    for (const [word, value] of WORDS) {
      if (!this.text.startsWith(word, this.at)) continue;
      this.at += word.length;
      return value;
    }
    throw this.unexpected();
  }

  private string(): string {
    const { text, at: start } = this;
    const end = endOfString(text, start);
    let isPlain = end < text.length && end - start - 1 <= LONGEST_COPIED_SLICE;
    for (let at = start + 1; isPlain && at < end; at++) {
      const code = text.charCodeAt(at);
      isPlain = code >= 0x20 && code !== CHAR.backslash;
    }
    try {
      const value: string = isPlain ? text.slice(start + 1, end) : JSON.parse(text.slice(start, end + 1));
      this.at = end + 1;
      return value;
    } catch {
      throw this.unexpected();
    }
  }

  private skipString(): void {
    SHORT_STRING.lastIndex = this.at;
    if (SHORT_STRING.test(this.text)) this.at = SHORT_STRING.lastIndex;
    else this.string();
  }

  private skipNumber(): void {
    NUMBER.lastIndex = this.at;
    if (!NUMBER.test(this.text)) throw this.unexpected();
    this.at = NUMBER.lastIndex;
  }

  /** Moves past white space, and gives the character after it. */
  private peek(): number {
    for (; this.at < this.text.length; this.at++) {
      const code = this.text.charCodeAt(this.at);
      if (code !== 0x20 && code !== 0x0a && code !== 0x0d && code !== 0x09) return code;
    }
    return -1;
  }

  private take(code: number): boolean {
    if (this.peek() !== code) return false;
    this.at++;
    return true;
  }

  private unexpected(): SyntaxError {
    return new SyntaxError(`Invalid JSON at position ${this.at}`);
  }
}
