import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalJson, JsonTooDeepError, parseJson, stringifyJson } from "../../src/base/json.js";
import { fromNanos, toNanos } from "../../src/base/money.js";

const seeded = { seed: 7, numRuns: 500 };
const number = fc.stringMatching(/^-?(0|[1-9][0-9]{0,25})(\.[0-9]{1,25})?([eE][+-]?[0-9]{1,3})?$/);
const { text } = fc.letrec((tie) => ({
  text: fc.oneof(
    { maxDepth: 4 },
    number,
    fc
      .oneof(fc.string({ unit: "binary" }), number, fc.constantFrom('"', "\\", "\\\\", null, true))
      .map((value) => JSON.stringify(value)),
    fc.array(tie("text")).map((items) => `[${items.join(",")}]`),
    fc
      .uniqueArray(fc.tuple(fc.constantFrom("a", "__proto__", "toJSON", "text", "{["), tie("text")), {
        selector: ([key]) => key,
      })
      .map((members) => `{${members.map(([key, value]) => `"${key}":${value}`).join(",")}}`),
  ),
}));

test("any JSON text comes back as it was written", () => {
  fc.assert(
    fc.property(text, (json: string) => stringifyJson(parseJson(json)) === json),
    seeded,
  );
});

test("a text is accepted exactly when JSON.parse accepts it", () => {
  const accepts = (parse: (json: string) => unknown, json: string) => {
    try {
      return parse(json) !== undefined;
    } catch {
      return false;
    }
  };
  const scraps = fc
    .array(fc.constantFrom(...'{}[]:,"\\-.e0', "1.10", "01", '"a"'), { maxLength: 7 })
    .map((parts) => parts.join(""));
  fc.assert(
    fc.property(scraps, (json) => accepts(parseJson, json) === accepts(JSON.parse, json)),
    { ...seeded, numRuns: 5000 },
  );
});

test("depth counts brackets, not those inside strings", () => {
  expect(parseJson('[["[[["]]', 2)).toEqual([["[[["]]);
  expect(() => parseJson("[[[]]]", 2)).toThrow(JsonTooDeepError);
});

test.each([
  ['{"a":1,"b":[2]}', '{"b":[2.0],"a":10e-1}', true],
  ["100", "1E2", true],
  ["0", "-0.0", true],
  ["9007199254740993", "9007199254740992", false],
  ["[1,2]", "[2,1]", false],
  ["1", '"1e0"', false],
])("%s and %s are the same content: %s", (a, b, same) => {
  expect(canonicalJson(parseJson(a)) === canonicalJson(parseJson(b))).toBe(same);
});

test("money adds up exactly", () => {
  expect(fromNanos(toNanos("0.1") + toNanos("0.2"))).toBe("0.3");
  fc.assert(
    fc.property(fc.bigInt(0n, 10n ** 18n), (nanos) => toNanos(fromNanos(nanos)) === nanos),
    seeded,
  );
});
