import fc from "fast-check";
import { expect, test } from "vitest";
import {
  canonicalJson,
  checkStrictJson,
  DuplicateKeyError,
  ExactNumber,
  findObjectText,
  JsonTooDeepError,
  parseJson,
  parseOutline,
  parseStrictJson,
  stringifyJson,
  TooManyValuesError,
} from "../../src/base/json.js";
import { fromNanos, toNanos } from "../../src/base/money.js";

const seeded = { seed: 7, numRuns: 500 };
const PARSERS = [
  parseJson,
  parseStrictJson,
  ...[0, 1, 99].map((levels) => (json: string) => parseOutline(json, { keepsText: (depth) => depth >= levels })),
];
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
    fc.property(text, (json: string) => PARSERS.every((parse) => stringifyJson(parse(json)) === json)),
    seeded,
  );
});

test("a number is exact just when a double would print it differently", () => {
  const short = fc.stringMatching(/^-?(0|[1-9][0-9]{0,17})(\.0{0,8}[0-9]{1,9})?$/);
  fc.assert(
    fc.property(
      fc.oneof(number, short),
      (json) => parseJson(json) instanceof ExactNumber === (String(Number(json)) !== json),
    ),
    { ...seeded, numRuns: 5000 },
  );
});

test("beside an exact number, values are read and printed as JSON.parse and JSON.stringify do", () => {
  fc.assert(
    fc.property(fc.json({ stringUnit: "binary" }), fc.constantFrom(undefined, 2), (json, indent) => {
      const value = JSON.parse(json);
      const [, read] = parseJson(`[ 1.0 ,\r\n\t${JSON.stringify(value, undefined, indent)} ]`) as unknown[];
      expect(read).toEqual(value);
      const others = { value, date: new Date(0), absent: undefined, holes: [undefined] };
      expect(stringifyJson([new ExactNumber("7"), others], indent)).toBe(
        JSON.stringify([7, others], undefined, indent),
      );
    }),
    seeded,
  );
});

test("a key that an object has twice is refused, at any depth and in any spelling", () => {
  const strict = [
    parseStrictJson,
    (json: string) => parseOutline(json, { refusesDuplicates: true, keepsText: () => true }),
  ];
  const pair = fc.constantFrom(["a", "a"], ["a", "\\u0061"], ["__proto__", "__proto__"], ["1000", "1000"], ["", ""]);
  fc.assert(
    fc.property(text, text, pair, fc.nat(3), (first, second, [one, other], depth) => {
      const json = `${'[{"x":'.repeat(depth)}{"${one}":${first},"b":0,"${other}":${second}}${"}]".repeat(depth)}`;
      for (const parse of strict) expect(() => parse(json)).toThrow(DuplicateKeyError);
    }),
    seeded,
  );
  expect(stringifyJson(parseJson('{"stored":1.0,"stored":2.0}'))).toBe('{"stored":2.0}');
});

test("among very many keys a repeat is found, and two that only share a hash are not taken for one", () => {
  const many = Array.from({ length: 3000 }, (_, at) => `"k${at}":0`);
  const check = (last: string) => parseOutline(`{${many},${last}}`, { refusesDuplicates: true, keepsText: () => true });
  expect(check('"costarring":0,"liquid":0')).toBeDefined();
  for (const last of ['"k0":0', '"\\u006b2999":0']) expect(() => check(last)).toThrow(DuplicateKeyError);
});

test("values and keys are counted, but not inside what stays text", () => {
  const json = '{"a":[true,null,"tfn,1",-1.0e3]}';
  expect(parseStrictJson(json, { depth: 2, values: 7 })).toBeDefined();
  expect(() => parseStrictJson(json, { depth: 2, values: 6 })).toThrow(TooManyValuesError);
  expect(stringifyJson(parseOutline(json, { values: 3, keepsText: (depth) => depth > 0 }))).toBe(json);
});

test("numbered keys take no more memory than others", () => {
  const before = process.memoryUsage().heapUsed;
  const objects = parseJson(`[${Array(30_000).fill('{"1000":1.0}')}]`);
  expect(process.memoryUsage().heapUsed - before).toBeLessThan(60e6);
  expect(objects).toHaveLength(30_000);
});

test.each([
  ['{"b":[1.50,-0.012,1200,0e5],"a":"é\\n"}', '{"a":"é\\n","b":[15e-1,-12e-3,12e2,0]}'],
  ["[10.01E+2,1e21,-100.00]", "[1001e0,1e21,-1e2]"],
])("the canonical form of %s stays what stored hashes were made from", (json, canonical) => {
  expect(canonicalJson(parseJson(json))).toBe(canonical);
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
    .array(
      fc.constantFrom(...'{}[]:,"\\-.e0', "1.10", "01", '"a"', '"\\u00e"', '"\n"', '"\\/"', "true", "nul", " ", "+"),
      { maxLength: 7 },
    )
    .map((parts) => parts.join(""));
  fc.assert(
    fc.property(scraps, (json) => PARSERS.every((parse) => accepts(parse, json) === accepts(JSON.parse, json))),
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

test("the text found for a member is that member's, whatever looks like it elsewhere", () => {
  const decoy = fc.constantFrom("params", '"params":{', "}", "\\");
  const value = fc.oneof(fc.jsonValue(), decoy, fc.dictionary(decoy, fc.dictionary(decoy, decoy)));
  const body = fc.dictionary(fc.oneof(decoy, fc.constantFrom("a", "params2", 'a"params')), value);
  fc.assert(
    fc.property(body, fc.constantFrom(0, 2), (fields, indent) => {
      const text = JSON.stringify(fields, undefined, indent);
      const { params } = JSON.parse(text);
      const isObject = typeof params === "object" && params !== null && !Array.isArray(params);
      const found = findObjectText(text, "params");
      expect(found && JSON.parse(found)).toEqual(isObject ? params : undefined);
    }),
    seeded,
  );
});

test("a check that keeps nothing refuses what the strict parser refuses", () => {
  expect(() => checkStrictJson('{"a":1.0,"b":[{"c":"d:"}]}', 3)).not.toThrow();
  expect(() => checkStrictJson('{"a":1.0,"\\u0061":2}', 3)).toThrow(DuplicateKeyError);
  expect(() => checkStrictJson("[[[[]]]]", 3)).toThrow(JsonTooDeepError);
  expect(() => checkStrictJson("[1,]", 3)).toThrow("at position 3");
});
