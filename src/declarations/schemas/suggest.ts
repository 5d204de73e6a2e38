import type { JsonObject } from "../../base/json.js";
import { type Bounded, TooCostlyError } from "../effort.js";
import { createPattern } from "./pattern.js";

const LONGEST_VALUE = 200;
const MOST_MATCHES = 8;
const WORD_CHARACTER = /[a-z0-9]/;
const RULED_OUT =
  /(?:\b(?:not|no|non|never|except|without|excluding|than)|n't)(?:[\s-]+\w+){0,2}[\s-]*$|[不没未非除无].{0,2}$/;
/** A pattern that matches these texts matches almost any, so it cannot pick a value out of a sentence. */
const PROSE = ["any plain words", "任意一句话"];

/**
 * The values in the intent that fit the `enum` or the `pattern` of one of a field's schemas. `undefined` when the
 * schemas have nothing to search by.
 */
export function findValues(schemas: JsonObject[], intent: string, bounded: Bounded): string[] | undefined {
  if (schemas.some((schema) => schema.writeOnly === true)) return undefined;
  const searches = schemas.map((schema) => {
    if (Array.isArray(schema.enum)) return findChoices(schema.enum, intent.toLowerCase());
    return typeof schema.pattern === "string" ? findMatches(schema.pattern, intent, bounded) : undefined;
  });
  if (searches.every((found) => found === undefined)) return undefined;
  return [...new Set(searches.flatMap((found) => found ?? []))].filter((value) => value.length <= LONGEST_VALUE);
}

/** A choice inside a longer one that was found does not count, and neither does one that the intent rules out. */
function findChoices(choices: unknown[], intent: string): string[] {
  let rest = intent;
  return choices
    .filter((choice) => typeof choice === "string" || typeof choice === "number")
    .map(String)
    .sort((a, b) => b.length - a.length)
    .filter((choice) => {
      const word = choice.toLowerCase();
      const at = word === "" ? -1 : indexOfWord(rest, word);
      if (at < 0) return false;
      const before = rest.slice(Math.max(0, at - 40), at);
      rest = rest.replaceAll(word, "\n");
      return !RULED_OUT.test(before);
    });
}

/** A word in Latin letters must not be part of a longer word. Chinese has no spaces, so this is not required of it. */
function indexOfWord(text: string, word: string): number {
  const joins = (a = "", b = "") => WORD_CHARACTER.test(a) && WORD_CHARACTER.test(b);
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
    if (!joins(text[at - 1], word[0]) && !joins(word.at(-1), text[at + word.length])) return at;
  }
  return -1;
}

function findMatches(source: string, intent: string, bounded: Bounded): string[] | undefined {
  const loose = source.replace(/^\^/, "").replace(/(?<!\\)\$$/, "");
  try {
    // Neither end may lie inside a longer id, such as AB-123-45.
    const search = createPattern(`(?<![A-Za-z0-9][-_]?)(?:${loose})(?![-_]?[A-Za-z0-9])`);
    const whole = createPattern(source);
    return bounded(() => {
      if (PROSE.some((text) => whole.test(text))) return undefined;
      const matches: string[] = [];
      for (let rest = intent; matches.length < MOST_MATCHES; ) {
        const found = search.find(rest);
        if (!found) break;
        matches.push(found);
        rest = rest.replaceAll(new RegExp(`${found.replace(/[^\w]/g, "\\$&")}(?![A-Za-z0-9])`, "g"), "\n");
      }
      return matches.filter((found) => whole.test(found));
    });
  } catch (error) {
    if (error instanceof TooCostlyError || error instanceof SyntaxError) return [];
    throw error;
  }
}
