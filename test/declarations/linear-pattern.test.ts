import fc from "fast-check";
import { expect, test } from "vitest";
import { createBounded } from "../../src/declarations/effort.js";
import { createLinearTest } from "../../src/declarations/schemas/linear-pattern.js";
import { toRegExp } from "../../src/declarations/schemas/pattern.js";

const bounded = createBounded();

function linearTest(source: string): (text: string) => boolean | undefined {
  const matches = createLinearTest(source, toRegExp(source).unicode);
  return (text) => bounded(() => matches(text));
}

const joined = (part: fc.Arbitrary<string>, maxLength: number): fc.Arbitrary<string> =>
  fc.array(part, { maxLength }).map((parts) => parts.join(""));

const words = (text: string): fc.Arbitrary<string> => fc.constantFrom(...text.split(" "));

const member = words(
  String.raw`a b A 0 _ - é 运 😀 \d \D \w \W \s \S \n \r \t \v \. \- \_ \/ \\ \] \x41 \u00a0 \u{1F600} \ud83d \0 \cJ \b \p{L} . ^ $`,
);
const range = words(String.raw`a-z 0-9 \0-\x7f \x00-\uffff \u4e00-\u{1F600} +-- \w-. [ [:alpha:]`);
const atom = fc.oneof(
  { weight: 3, arbitrary: member },
  fc.tuple(words("[ [ [^"), joined(fc.oneof(member, range), 3)).map(([open, members]) => `${open}${members}]`),
  words(String.raw`a b . ^ $ \b \B \1 { } ] \z \Q`),
);
const quantifier = fc.oneof(fc.constant(""), words("* + ? *? +? {2} {0} {02} {1,} {0,2} {1,3}? {,2}"));
const { pattern } = fc.letrec<{ pattern: string; term: string }>((tie) => ({
  pattern: fc.array(joined(tie("term"), 3), { minLength: 1, maxLength: 2 }).map((branches) => branches.join("|")),
  term: fc
    .tuple(
      fc.oneof(
        { maxDepth: 2 },
        { weight: 4, arbitrary: atom },
        fc.tuple(words("( ( (?: (?: (?<n> (?= (?<!"), tie("pattern")).map(([open, inner]) => `${open}${inner})`),
      ),
      quantifier,
    )
    .map((parts) => parts.join("")),
}));
const text = joined(
  fc.constantFrom(..."aaabA0_-./\\[]{}:é运😀 \n\r\t\v\0\b\u0085\u00a0\u2028\ufeff\u212a", "\ud83d", "\ude00"),
  4,
);

function isValid(source: string): boolean {
  try {
    return Boolean(toRegExp(source));
  } catch {
    return false;
  }
}

test("whatever the linear engine answers, RegExp answers too", () => {
  const answers = { true: 0, false: 0, undefined: 0 };
  const source = fc.oneof(
    pattern,
    pattern.map((inner) => `^(?:${inner})$`),
  );
  fc.assert(
    fc.property(source.filter(isValid), fc.array(text, { minLength: 10, maxLength: 10 }), (source, texts) => {
      const [ours, theirs] = [linearTest(source), toRegExp(source)];
      for (const text of texts) {
        const answer = ours(text);
        answers[`${answer}`]++;
        if (answer !== undefined && answer !== theirs.test(text)) return false;
      }
      return true;
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(Math.min(answers.true, answers.false)).toBeGreaterThan(2000);
});

test.each(["\\s", "\\S", ".", "\\w", "\\d", "a\\b"])("%s takes the same characters as in RegExp", (atom) => {
  const [ours, theirs] = [linearTest(`^a?${atom}.?$`), toRegExp(`^a?${atom}.?$`)];
  const codes = [...Array(0x3100).keys(), 0xd800, 0xdfff, 0xfeff, 0xffff, 0x10000, 0x10ffff];
  const texts = codes.flatMap((code) => [String.fromCodePoint(code), `a${String.fromCodePoint(code)}`]);
  expect(texts.filter((text) => ours(text) !== theirs.test(text))).toEqual([]);
});

test.each([
  ["^[a-z0-9]+(?:-[a-z0-9]+)*$", "late-delivery-report"],
  ["^[\\w-.]+@([\\w-]+\\.)+[a-z]{2,}$", "first.last@mail.example.com"],
  ["^(\\d{1,3}\\.){3}\\d{1,3}$", "192.0.2.10"],
  ["^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\\.)+[a-z]{2,63}$", "orders.eu-west.example.com"],
])("the ordinary pattern %s needs no watchdog", (source, good) => {
  const matches = linearTest(source);
  expect([matches(good), matches(`${good}\n`)]).toEqual([true, false]);
});

test("a pattern that would compile to a large program is left to the watchdog", () => {
  expect(linearTest("^((a{1000}){1000})+$")("")).toBeUndefined();
});
