import type { JsonObject } from "../../base/json.js";
import { type Bounded, TooCostlyError } from "../effort.js";
import { createPattern } from "./pattern.js";

const LONGEST_SUGGESTION = 200;
const WORD_CHARACTER = /[a-z0-9]/;

/** A value in the intent that fits the `enum` or the `pattern` of one of a field's schemas. */
export function suggestValue(schemas: JsonObject[], intent: string, bounded: Bounded): string | undefined {
  if (schemas.some((schema) => schema.writeOnly === true)) return undefined;
  for (const schema of schemas) {
    const found = Array.isArray(schema.enum)
      ? findChoice(schema.enum, intent.toLowerCase())
      : typeof schema.pattern === "string" && findMatch(schema.pattern, intent, bounded);
    if (found && found.length <= LONGEST_SUGGESTION) return found;
  }
  return undefined;
}

function findChoice(choices: unknown[], intent: string): string | undefined {
  return choices
    .filter((choice) => typeof choice === "string" || typeof choice === "number")
    .map(String)
    .sort((a, b) => b.length - a.length)
    .find((choice) => choice !== "" && hasWord(intent, choice.toLowerCase()));
}

/** Latin words must stand alone; Chinese has no spaces to ask for. */
function hasWord(text: string, word: string): boolean {
  const joins = (a = "", b = "") => WORD_CHARACTER.test(a) && WORD_CHARACTER.test(b);
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
    if (!joins(text[at - 1], word[0]) && !joins(word.at(-1), text[at + word.length])) return true;
  }
  return false;
}

function findMatch(source: string, intent: string, bounded: Bounded): string | undefined {
  const loose = source.replace(/^\^/, "").replace(/(?<!\\)\$$/, "");
  try {
    const [search, whole] = [createPattern(`(?<![A-Za-z0-9])(?:${loose})(?![A-Za-z0-9])`), createPattern(source)];
    return bounded(() => {
      const found = search.find(intent);
      return found !== undefined && whole.test(found) ? found : undefined;
    });
  } catch (error) {
    if (error instanceof TooCostlyError || error instanceof SyntaxError) return undefined;
    throw error;
  }
}
