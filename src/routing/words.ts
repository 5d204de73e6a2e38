const UNSPACED = "\\p{Script=Han}\\p{Script=Hiragana}\\p{Script=Katakana}\\p{Script=Hangul}\\p{Script=Thai}";
const HAS_UNSPACED = new RegExp(`[${UNSPACED}]`, "u");
const RUNS = new RegExp(`([${UNSPACED}]+)|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+`, "gu");
const NOT_ASCII = /[\u0080-\uffff]/;
const CASE_CHANGE = /(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g;

/** `getHTTPStatus` and `get_http.status` both become "get http status". */
export function splitIdentifier(name: string): string {
  return name
    .replace(CASE_CHANGE, " ")
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, " ")
    .trim()
    .toLowerCase();
}

/** Stemmed words; for scripts without spaces, characters and pairs of them, which need no dictionary. */
export function termsOf(text: string): string[] {
  // Most texts are ASCII, and need none of the slow Unicode patterns.
  if (!NOT_ASCII.test(text))
    return (
      text
        .replace(CASE_CHANGE, " ")
        .toLowerCase()
        .match(/[a-z\d]+/g) ?? []
    ).map(stem);
  const terms: string[] = [];
  for (const [run, unspaced] of splitIdentifier(text.normalize("NFKC")).matchAll(RUNS)) {
    if (!unspaced) terms.push(stem(run));
    else {
      let previous = "";
      for (const character of unspaced) {
        terms.push(character);
        if (previous) terms.push(previous + character);
        previous = character;
      }
    }
  }
  return terms;
}

function stem(word: string): string {
  if (word.length <= 3 || !"sgde".includes(word.at(-1) as string)) return word;
  return word
    .replace(/ies$/, "y")
    .replace(/(?<=[^su])s$/, "")
    .replace(/(?<=...)(ing|ed)$/, "")
    .replace(/(?<=...)e$/, "");
}

/** Neighbouring words, or neighbouring characters in a script without spaces. */
export function pairsOf(terms: string[]): string[] {
  const pairs: string[] = [];
  for (const [index, term] of terms.entries()) {
    if (term > "\u007f" && HAS_UNSPACED.test(term)) {
      if (term.length > 1) pairs.push(term);
    } else if (index > 0) pairs.push(`${terms[index - 1]} ${term}`);
  }
  return pairs;
}

/** How much of a text, from 0 to 1, is in Chinese or another script without spaces. */
export function unspacedShare(text: string): number {
  if (!NOT_ASCII.test(text)) return 0;
  let characters = 0;
  let words = 0;
  for (const [, unspaced] of text.matchAll(RUNS)) {
    if (unspaced) characters += unspaced.length;
    else words++;
  }
  return characters && characters / (characters + 1.5 * words);
}

export const SCRIPTS = ["spaced", "unspaced"] as const;
export type Script = (typeof SCRIPTS)[number];

export function scriptOf(text: string): Script {
  return unspacedShare(text) > 0.3 ? "unspaced" : "spaced";
}

/** Judged by the alphabet alone, with room for an accent in a name. */
export function isEnglish(text: string): boolean {
  return !NOT_ASCII.test(text) || (text.match(/(?![a-zA-Z])\p{L}/gu)?.length ?? 0) <= text.length / 50;
}
