import { spend } from "../effort.js";
import { createLinearTest } from "./linear-pattern.js";

export interface Pattern {
  test(text: string): boolean;
  find(text: string): string | undefined;
  toString(): string;
}

const TOKEN = /\\[pPu]\{[\w=]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\(\?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|./gsu;

/** Throws SyntaxError. Many real patterns escape `-` or `_`, which only the older syntax allows. */
export function toRegExp(source: string): RegExp {
  try {
    return new RegExp(source, "u");
  } catch (error) {
    if (/\\[pP]\{/.test(source)) throw error;
    return new RegExp(source);
  }
}

/** Up to this many steps at worst, the native engine is the cheaper one. */
const FEW_STEPS = 20_000;

/**
 * A regular expression for use in bounded work (see effort.ts). Each use first takes its worst-case cost from the
 * allowance. If backtracking could be costly, the test runs on an engine that does not backtrack, provided that engine
 * supports the pattern.
 */
export function createPattern(source: string): Pattern {
  const regExp = toRegExp(source);
  const worstSteps = estimate(source);
  let testLinearly: ReturnType<typeof createLinearTest> | undefined;
  return {
    test(text) {
      const steps = worstSteps(text.length);
      if (steps > FEW_STEPS) {
        testLinearly ??= createLinearTest(source, regExp.unicode);
        const matches = testLinearly(text);
        if (matches !== undefined) return matches;
      }
      spend(steps);
      return regExp.test(text);
    },
    find(text) {
      spend(worstSteps(text.length));
      return regExp.exec(text)?.[0];
    },
    toString: () => regExp.toString(),
  };
}

/** An upper bound on backtracking: the product of all choices, and no bound at all for a repeated group. */
function estimate(source: string): (length: number) => number {
  const choices: number[] = [];
  let previous = "";
  let depth = 0;
  let anchored = source.startsWith("^");
  for (const [token] of source.matchAll(TOKEN)) {
    const range = rangeOf(token);
    if (/^\\[1-9k]/.test(token) || (range && previous === ")" && range.most > 1)) return () => Number.POSITIVE_INFINITY;
    if (range) choices.push(range.most - range.least + 1);
    if (token.startsWith("(")) depth++;
    if (token === ")") depth--;
    if (token === "|") choices.push(2);
    if (token === "|" && depth === 0) anchored = false;
    previous = token;
  }
  return (length) => {
    let steps = (anchored ? 1 : length + 1) * (length + source.length);
    for (const choice of choices) steps *= Math.min(choice, length + 2);
    return steps;
  };
}

function rangeOf(token: string): { least: number; most: number } | undefined {
  if (token.startsWith("?")) return { least: 0, most: 1 };
  if (token.startsWith("*") || token.startsWith("+")) return { least: 0, most: Number.POSITIVE_INFINITY };
  const [, least, comma, most] = /^\{(\d+)(,?)(\d*)\}/.exec(token) ?? [];
  if (least === undefined) return undefined;
  return { least: Number(least), most: comma ? Number(most || Number.POSITIVE_INFINITY) : Number(least) };
}
