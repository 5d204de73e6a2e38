import fc from "fast-check";
import { expect, test } from "vitest";
import { layOut } from "../../src/console/app/lib/json-text.js";

const shown = (json: string, maxChars = Infinity) =>
  layOut(json, maxChars)
    .pieces.map(({ text }) => text)
    .join("");

test("any JSON is laid out as the standard printer would", () => {
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: "binary" }), (value) => {
      expect(shown(JSON.stringify(value))).toBe(JSON.stringify(value, null, 2));
    }),
    { seed: 9 },
  );
});

test("numbers keep their digits, and escaped letters are shown as letters", () => {
  expect(shown("[1234567890123456789,1.10,1E400]")).toBe("[\n  1234567890123456789,\n  1.10,\n  1E400\n]");
  expect(shown(String.raw`"\u5feb\u9012 \\u5feb \u202e\u0022"`)).toBe(String.raw`"快递 \\u5feb \u202e\u0022"`);
});

test("marks that reorder text are spelt out", () => {
  expect(shown('"pay \u202e001"')).toBe(String.raw`"pay \u202e001"`);
});

test("a large text is shown in part, and says so", () => {
  for (const json of [JSON.stringify("x".repeat(1e6)), JSON.stringify(Array(1e5).fill(1))]) {
    expect(layOut(json, 1000).whole).toBe(false);
    expect(shown(json, 1000).length).toBeLessThan(1010);
  }
});
