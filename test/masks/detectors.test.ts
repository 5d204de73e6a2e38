import fc from "fast-check";
import examples from "libphonenumber-js/examples.mobile.json";
import { type CountryCode, getExampleNumber, parsePhoneNumber } from "libphonenumber-js/max";
import { expect, test } from "vitest";
import { readLabelled, score } from "../../bench/detectors/score.js";
import { createFinder } from "../../src/access/masks/detectors/detectors.js";
import { DETECTOR_NAMES } from "../../src/declarations/masks.js";

const find = createFinder(DETECTOR_NAMES);
const texts = readLabelled("tuning");
const valuesIn = (text: string): string[] => find(text).map(({ start, end }) => text.slice(start, end));

test("together, the detectors find exactly the labelled values", () => {
  for (const { text, values } of texts) expect.soft(find(text), text).toEqual(values);
});

test.each(DETECTOR_NAMES)("%s alone finds its own values and no others", (name) => {
  const { right, ...mistakes } = score(name, texts);
  expect(mistakes).toEqual({ missed: [], wronglyFound: [] });
  expect(right).toBeGreaterThan(5);
});

test("a number of each country is found as libphonenumber writes it", () => {
  for (const country of Object.keys(examples)) {
    const number = getExampleNumber(country as CountryCode, examples);
    for (const written of [number?.number, number?.formatInternational()]) {
      expect.soft(valuesIn(`请联系${written}。`), country).toEqual([written]);
    }
  }
});

test("cn_mobile agrees with libphonenumber's parser on every prefix", () => {
  const findMobile = createFinder(["cn_mobile"]);
  for (let prefix = 100; prefix < 200; prefix++) {
    const number = `${prefix}87654321`;
    const parsed = parsePhoneNumber(`+86${number}`);
    expect(findMobile(number).length === 1, number).toBe(
      parsed.nationalNumber === number && parsed.getType() === "MOBILE",
    );
  }
});

test.each([
  ["card", "6222020200112233446"],
  ["cn_resident_id", "11010519491231002X"],
] as const)("one wrong digit makes a number no %s", (name, valid) => {
  const findOne = createFinder([name]);
  expect(findOne(valid)).toHaveLength(1);
  for (let at = 0; at < valid.length; at++) {
    for (const digit of "0123456789".replace(valid.charAt(at), "")) {
      expect(findOne(valid.slice(0, at) + digit + valid.slice(at + 1))).toEqual([]);
    }
  }
});

test("findings are in order, apart and inside the text, whatever is joined", () => {
  const piece = fc.oneof(
    fc.constantFrom(...texts.flatMap(({ text, values }) => values.map(({ start, end }) => text.slice(start, end)))),
    fc.constantFrom(" ", "-", ".", "@", "+", "(", "电话", "😀", "\\n", "token=", "0"),
  );
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const text = pieces.join("");
      const offsets = [0, ...find(text).flatMap(({ start, end }) => [start, end - 1, end]), text.length];
      expect(offsets).toEqual(offsets.toSorted((a, b) => a - b));
    }),
    { seed: 1, numRuns: 500 },
  );
});

// In quadratic time, any of these would outlast the test's limit.
test.each(["1", "4111 ", "+1", "a@", "a.", "eyJ-", "sk-", "://a:", "token=", "tel 1", "-----BEGIN PRIVATE KEY-----"])(
  "a value is found after half a megabyte of %j",
  (unit) => {
    expect(valuesIn(`${unit.repeat(500_000 / unit.length)}，13800138000`).at(-1)).toBe("13800138000");
  },
);
