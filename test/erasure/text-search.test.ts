import fc from "fast-check";
import { expect, test } from "vitest";
import { createTextSearch } from "../../src/erasure/text-search.js";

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
