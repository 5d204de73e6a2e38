import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createTextSearch } from "../../src/erasure/text-search.js";
import { erasedError } from "../../src/stores/ledger/erasure/errors.js";

test.for([
  ["张三", '{"name":"\\u5f20\\u4e09"}', true],
  ["张三", JSON.stringify({ text: '{"name":"\\u5f20\\u4e09"}' }), true],
  ["li@example.com", '["https://x.test/?to=Li%40Example.com"]', true],
  ["13800138000", '{"13800138000":1}', true],
  ["13800138000", '"电话１３８００１３８０００"', true],
  ["13800138000", "[1.3800138E10]", true],
  ["9223372036854775807", "[9223372036854775807]", true],
  ["9223372036854775807", "[9223372036854775806]", false],
  ["9223372036854776000", "[9223372036854775806, 1e3]", false],
  ["19.90", "[19.9]", true],
  ["Ann  Lee", '"ann\\nlee"', true],
  ["a/b", '"a\\/b"', true],
  ["1,2", "[1,2]", false],
  ["null", "[null]", false],
  ["13511113333", '"call 135 1111 3333"', true],
  ["13511113333", '"电话１３５－１１１１－３３３３。"', true],
  ["13511113333", '"+86135 1111 3333 135 2222 4444"', true],
  ["13511113333", '"?tel=135%201111%203333"', true],
  ["135-1111-3333", "[13511113333]", true],
  ["135 1111 3333", '"135.1111.3333"', true],
  ["+86 135 1111 3333", '"1351 111 3333"', true],
  ["(415) 555-0132", '"+14155550132"', true],
  ["11010119900307123x", '"110101 19900307 123X"', true],
  ["13511113333", '["9135 1111 3333", "135 1111 33334", "135, 1111, 3333", "135\\n1111\\n3333"]', false],
  ["13511113333", '[135, 1111, 3333, 1351111.3333, "13.5 11.11 33.33"]', false],
  ["135 1111 3333", '"2135111133339"', false],
  ["10.1.11.123", '"10.11.1.123"', false],
  ["2024-1-11", '"2024-11-1"', false],
  ["1234", '"12 34"', false],
  ["100%", '"100%25 %ff"', true],
] as const)("%s in %s: %s", ([text, json, found]) => {
  expect(createTextSearch(text).inJson(json)).toBe(found);
});

test("a text is found however often JSON has wrapped and escaped it", () => {
  const inAscii = (json: string) =>
    json.replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const text = fc.string({ unit: "grapheme", minLength: 2 }).filter((one) => one.trim() !== "");
  const property = fc.property(text, fc.array(fc.boolean(), { minLength: 1, maxLength: 4 }), (wanted, layers) => {
    const wrap = (inner: string, escapes: boolean) =>
      (escapes ? inAscii : String)(JSON.stringify({ at: `( ${inner} )` }));
    return createTextSearch(wanted).inJson(layers.reduce(wrap, wanted));
  });
  fc.assert(property, { seed: 19, numRuns: 300 });
});

test("an erasure keeps each reason that the manual lists", () => {
  const table = /## Why a call did not succeed[^#]*/.exec(readFileSync("docs/protocols.md", "utf8"))?.[0] ?? "";
  const cells = table.split("\n").map((row) => row.split("|")[2] ?? "");
  const reasons = cells.join().match(/(?<=`)[a-z_]+(?=`)/g) ?? [];
  expect(reasons).toContain("timeout");
  expect(reasons.map((reason) => erasedError({ reason, message: "" }).reason)).toEqual(reasons);
});
