// re2js has a translator of its own, but it lets through what it does not know. This one names what has the same
// meaning in both syntaxes, spells every character out, and gives up on the rest.

type Range = [first: number, last: number];

export interface Re2Source {
  source: string;
  /** About how many instructions it compiles to. */
  size: number;
}

const LAST_CODE_POINT = 0x10ffff;
const DIGITS: Range[] = [[0x30, 0x39]];
const WORD: Range[] = [...DIGITS, [0x41, 0x5a], [0x5f, 0x5f], [0x61, 0x7a]];
const LINE_ENDS: Range[] = [only(0x0a), only(0x0d), [0x2028, 0x2029]];
const SPACES: Range[] = [
  [0x09, 0x0d],
  ...[0x20, 0xa0, 0x1680].map(only),
  [0x2000, 0x200a],
  ...[0x2028, 0x2029, 0x202f, 0x205f, 0x3000, 0xfeff].map(only),
];
const CLASSES = new Map<string, Range[]>([
  ["\\d", DIGITS],
  ["\\D", allBut(DIGITS)],
  ["\\w", WORD],
  ["\\W", allBut(WORD)],
  ["\\s", SPACES],
  ["\\S", allBut(SPACES)],
]);
const CONTROLS: Record<string, number> = { "\\t": 9, "\\n": 10, "\\v": 11, "\\f": 12, "\\r": 13 };
const OPERATORS = new Map([
  ["^", "\\A"],
  ["$", "\\z"],
  ["\\b", "\\b"],
  ["|", "|"],
]);

const CHARACTER = /\\u\{[\da-fA-F]+\}|\\u[\da-fA-F]{4}|\\x[\da-fA-F]{2}|\\.|./gsu;
const TOKEN = new RegExp(
  String.raw`\[(?:\\.|[^\]\\])*\]|\((?:\?:|\?<\w+>|\?)?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|${CHARACTER.source}`,
  "gsu",
);
const QUANTIFIER = /^(?:[*+?]|\{(\d+)(,?)(\d*)\})/;

/**
 * The pattern in RE2's syntax, matching the same texts, or `undefined` if it uses lookaround, a backreference, `\B` or
 * a Unicode property, whose tables differ. A pattern without the `u` flag agrees only on text with no surrogate.
 */
export function toRe2(source: string, unicode: boolean): Re2Source | undefined {
  if (!unicode && /\\u\{|[^\0-\uffff]/u.test(source)) return undefined;
  let written = "";
  const outerSizes: number[] = [];
  let size = 0;
  let lastSize = 0;
  for (const [token] of source.matchAll(TOKEN)) {
    const quantifier = QUANTIFIER.exec(token);
    if (quantifier) {
      const [, least, comma, most] = quantifier;
      const counts = least && `{${Number(least)}${comma}${most && Number(most)}}`;
      written += counts ?? token[0];
      size += (lastSize + 1) * Math.max(1, Number(most || least || 1)) - lastSize;
    } else if (token.startsWith("(")) {
      if (token === "(?") return undefined;
      written += "(?:";
      outerSizes.push(size);
      size = 0;
    } else if (token === ")") {
      written += ")";
      lastSize = size;
      size += outerSizes.pop() as number;
    } else {
      const atom = OPERATORS.get(token) ?? spell(token === "." ? allBut(LINE_ENDS) : rangesOf(token));
      if (atom === undefined) return undefined;
      written += atom;
      lastSize = 1;
      size++;
    }
  }
  return { source: written, size };
}

function rangesOf(token: string): Range[] | undefined {
  if (token.startsWith("[")) return rangesOfClass(token);
  const code = codeOf(token);
  return code === undefined ? CLASSES.get(token) : [only(code)];
}

function rangesOfClass(token: string): Range[] | undefined {
  const isNegated = token[1] === "^";
  const members = token.slice(isNegated ? 2 : 1, -1).match(CHARACTER) ?? [];
  const ranges: Range[] = [];
  for (let at = 0; at < members.length; ) {
    const taken = members.slice(at, members[at + 1] === "-" && at + 2 < members.length ? at + 3 : at + 1);
    at += taken.length;
    const [first, , last] = taken.map(codeOf);
    if (first !== undefined && last !== undefined) {
      ranges.push([first, last]);
      continue;
    }
    // The older syntax reads the dash of [\w-.] as itself.
    for (const member of taken) {
      const found = member === "[" ? [only(0x5b)] : rangesOf(member);
      if (!found) return undefined;
      ranges.push(...found);
    }
  }
  return isNegated ? allBut(ranges) : ranges;
}

/** `undefined` for all but one whole character. Two escaped halves of a surrogate pair would be read as one. */
function codeOf(token: string): number | undefined {
  let code: number | undefined;
  if (!token.startsWith("\\")) code = token.codePointAt(0);
  else if (token.length > 3) code = Number.parseInt(token.replace(/[\\ux{}]/g, ""), 16);
  else code = /^\\[ -/:-@[-`{-~]$/.test(token) ? token.charCodeAt(1) : CONTROLS[token];
  return code !== undefined && code >= 0xd800 && code <= 0xdfff ? undefined : code;
}

function only(code: number): Range {
  return [code, code];
}

function allBut(ranges: Range[]): Range[] {
  const others: Range[] = [];
  let next = 0;
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    if (first > next) others.push([next, first - 1]);
    next = Math.max(next, last + 1);
  }
  return next > LAST_CODE_POINT ? others : [...others, [next, LAST_CODE_POINT]];
}

function spell(ranges: Range[] | undefined): string | undefined {
  if (!ranges?.length) return undefined;
  return `[${ranges.map(([first, last]) => `\\x{${first.toString(16)}}-\\x{${last.toString(16)}}`).join("")}]`;
}
