import { distance } from "fastest-levenshtein";

/** Letters and digits of any script, and `_ . : @ + -`. Nothing that a path, a pattern or a shell would read. */
export const CAPABILITY_NAME = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.:@+-]{0,199}$/u;

/** An agent may be named after any capability. */
export const AGENT_NAME = CAPABILITY_NAME;

export interface NearName {
  name: string;
  /** From 0 to 1, where 1 differs at most in case and punctuation. */
  similarity: number;
}

const LEAST_SIMILARITY = 0.5;
const LONGEST_COMPARED = 256;

/** The known names that `name` may have meant, best first: misspelt, reordered, or with a word more or less. */
export function nearNames(name: string, known: Iterable<string>, limit: number): NearName[] {
  const words = wordsOf(name.slice(0, LONGEST_COMPARED));
  const near: NearName[] = [];
  for (const other of known) {
    const otherWords = wordsOf(other.slice(0, LONGEST_COMPARED));
    const similarity = Math.max(bySpelling(words.join(""), otherWords.join("")), byWords(words, otherWords));
    if (similarity >= LEAST_SIMILARITY) near.push({ name: other, similarity });
  }
  return near.sort((a, b) => b.similarity - a.similarity || (a.name < b.name ? -1 : 1)).slice(0, limit);
}

function wordsOf(name: string): string[] {
  const spaced = name.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2").toLowerCase();
  return spaced.match(/\p{Script=Han}|(?:(?!\p{Script=Han})[\p{L}\p{M}\p{N}])+/gu) ?? [];
}

function bySpelling(a: string, b: string): number {
  if (a === "" || b === "") return 0;
  const edits = distance(a, b);
  // Two swapped letters count as one typing mistake.
  const swapped = edits === 2 && [...a].sort().join("") === [...b].sort().join("");
  return 1 - (swapped ? 1 : edits) / Math.max(a.length, b.length);
}

function byWords(a: string[], b: string[]): number {
  const shared = new Set(a.filter((word) => b.includes(word))).size;
  // The same words in another order may mean the opposite, as in usd_to_eur.
  return shared === 0 ? 0 : Math.min(0.85, (2 * shared) / (a.length + b.length));
}
