const UNSPACED = "\\p{Script=Han}\\p{Script=Hiragana}\\p{Script=Katakana}\\p{Script=Hangul}\\p{Script=Thai}";
const RUNS = new RegExp(`([${UNSPACED}]+)|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+`, "gu");

/** `getHTTPStatus` and `get_http.status` both become "get http status". */
export function splitIdentifier(name: string): string {
  return name
    .replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, " ")
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, " ")
    .trim()
    .toLowerCase();
}

/** Stemmed words; for scripts without spaces, characters and pairs of them, which need no dictionary. */
export function termsOf(text: string): string[] {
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
  if (word.length <= 3) return word;
  return word
    .replace(/ies$/, "y")
    .replace(/(?<=[^su])s$/, "")
    .replace(/(?<=...)(ing|ed)$/, "")
    .replace(/(?<=...)e$/, "");
}
