import fc from "fast-check";
import { expect, test } from "vitest";
import { createMasker, type Tally } from "../../src/access/masks/masker.js";
import { type Json, parseStrictJson } from "../../src/base/json.js";
import { DETECTOR_NAMES } from "../../src/declarations/masks.js";

const masker = createMasker([
  { detect: [...DETECTOR_NAMES], fields: ["salary", "home.street"], patterns: { staff_no: "\\bEMP-\\d{4}\\b" } },
]);
const [EMAIL, MOBILE, FIELD] = ["[masked:email]", "[masked:cn_mobile]", "[masked:field]"];

test.each([
  ['{"to": "wei@corp.cn", "n": 1.10}', `{"to": "${EMAIL}", "n": 1.10}`],
  ['"\\u7535\\u8bdd\\u0031\\u00339\\u00301234567 w\\u0065i\\u0040corp.cn"', `"电话${MOBILE} ${EMAIL}"`],
  ['["a\\n13912345678", "b\\\\", 13912345678,13912345679]', `["a\\n${MOBILE}", "b\\\\", "${MOBILE}","${MOBILE}"]`],
  ["[13912345678.0, 1.3912345678e10, 0.13912345678]", `["${MOBILE}", "${MOBILE}", 0.13912345678]`],
  ['{"a@corp.cn": 1, "b@corp.cn": {"c@corp.cn": 2}}', `{"${EMAIL}": 1, "${EMAIL} 2": {"${EMAIL}": 2}}`],
  ['[{"Salary": {"a": ["]"]}, "s\\u0061lary" : 9}]', `[{"Salary": "${FIELD}", "s\\u0061lary" : "${FIELD}"}]`],
  [
    '{"home": [{"street": 1}], "street": 2, "home.street": 3}',
    `{"home": [{"street": "${FIELD}"}], "street": 2, "home.street": "${FIELD}"}`,
  ],
  ['{"next": "/p?to=wei%40corp.cn&x=%20"}', `{"next": "/p?to=${EMAIL}&x=%20"}`],
  ['["EMP-1234", "EMP-12345", "工号EMP-1234。"]', '["[masked:staff_no]", "EMP-12345", "工号[masked:staff_no]。"]'],
])("%s", (json, shown) => {
  expect(masker.json(json)).toBe(shown);
});

test("JSON inside a text is masked as JSON, even when it is cut off", () => {
  const inner = (email: string, salary: string) => `{"id":9007199254740993123,"to":"${email}","salary":${salary}}`;
  const wrap = (text: string) => JSON.stringify({ content: [{ text: `Found ${text}, and no more.` }] });
  const tally: Tally = new Map();
  expect(masker.json(wrap(inner("wei\\u0040corp.cn", "9000")), tally)).toBe(wrap(inner(EMAIL, `"${FIELD}"`)));
  expect(Object.fromEntries(tally)).toEqual({ email: 1, field: 1 });
  expect(masker.text('400: {"salary": 9000, "to": "wei@corp.cn wro')).toBe(
    `400: {"salary": "${FIELD}", "to": "${EMAIL} wro`,
  );
});

test("a hidden param leaves the intent, under an alias too, and without breaking up a longer value", () => {
  const payload = { intent: "pay 13912345678 a wage of 345", params: { wage: 345 } };
  expect(masker.payload(payload, { aliases: [["salary", "wage"]] })).toEqual({
    intent: `pay ${MOBILE} a wage of ${FIELD}`,
    params: { wage: FIELD },
  });
});

test("a pattern that would backtrack without end is quick", () => {
  const nested = createMasker([{ detect: [], fields: [], patterns: { run: "(a+)+b" } }]);
  expect(nested.text(`${"a".repeat(50_000)} aab`).slice(-14)).toBe("a [masked:run]");
});

const harmless = fc.string({ unit: fc.constantFrom(...'ab ,:{}[]"\\\n/%电😀'), maxLength: 8 });
const escapeAll = (text: string) =>
  `"${text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)}"`;

/** JSON text, and the same with a placeholder for each planted value. */
const { document } = fc.letrec<{ document: [string, string] }>((again) => ({
  document: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom("1.10", "9007199254740993123", "null", "-0", "1E+2").map((text): [string, string] => [text, text]),
    fc.constant<[string, string]>(["13912345678", `"${MOBILE}"`]),
    fc
      .tuple(harmless, harmless, fc.constantFrom(escapeAll, JSON.stringify))
      .filter(([before, after]) => !/[{[]/.test(before + after))
      .map(([before, after, print]): [string, string] => [
        print(`${before} wei@corp.cn ${after}`),
        JSON.stringify(`${before} ${EMAIL} ${after}`),
      ]),
    harmless.map((text): [string, string] => [escapeAll(text), escapeAll(text)]),
    fc
      .array(again("document"), { maxLength: 3 })
      .map((items) => [0, 1].map((side) => `[${items.map((item) => item[side]).join(" ,\n")}]`) as [string, string]),
    again("document").map(([sent]): [string, string] => [`{"salary":${sent}}`, `{"salary":"${FIELD}"}`]),
    again("document").map((sides) => sides.map((side) => JSON.stringify(`{"k": ${side}}`)) as [string, string]),
  ),
}));

test("what is planted is hidden, and every other character stays", () => {
  fc.assert(
    fc.property(document, ([sent, shown]) => void expect(masker.json(sent)).toBe(shown)),
    { seed: 19, numRuns: 1000 },
  );
});

test("any text around a value leaves it hidden, and JSON valid", () => {
  const noise = fc.string({ unit: fc.constantFrom(...'{}[]"\\:, a1'), maxLength: 12 });
  fc.assert(
    fc.property(noise, noise, (before, after) => {
      const text = `${before} wei@corp.cn ${after}`;
      const shown = parseStrictJson(masker.json(JSON.stringify([text]))) as Json[];
      expect(masker.text(text) + shown[0]).not.toContain("corp.cn");
    }),
    { seed: 19, numRuns: 2000 },
  );
});
