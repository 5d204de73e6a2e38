import fc from "fast-check";
import { expect, test } from "vitest";
import type { JsonObject } from "../../src/base/json.js";
import { createParamsChecker } from "../../src/declarations/params.js";
import { schemaBreaks } from "../../src/registry/diff/schema-breaks.js";

const object = (properties: object, rest = {}) => ({ type: "object", properties, ...rest }) as JsonObject;
const [text, integer] = [{ type: "string" }, { type: "integer" }];
const tree = (size: object) =>
  object({ root: { $ref: "#/$defs/n" } }, { $defs: { n: object({ size, parts: { items: { $ref: "#/$defs/n" } } }) } });

test.each<[JsonObject, JsonObject, string[]]>([
  [object({ a: text }), object({ a: { ...text, description: "new" }, b: text }), []],
  [object({ a: integer }, { required: ["a"] }), object({ a: { type: ["number", "null"] } }), []],
  [object({ a: { enum: ["x", "y"] } }), object({ a: { anyOf: [text, integer] } }), []],
  [object({ a: text }), object({ a: { $ref: "#/$defs/t" } }, { $defs: { t: text } }), []],
  [object({ a: text }), object({ a: text, b: text }, { required: ["b"] }), ["the param b is now required"]],
  [object({ a: text, b: text }), object({ a: text }), ["the param b is gone"]],
  [object({ a: text }), object({}), ["the param a is gone"]],
  [object({ a: { type: "number" } }), object({ a: integer }), ["the param a may no longer be number"]],
  [object({ a: { enum: ["x", "y"] } }), object({ a: { enum: ["x"] } }), ['the param a may no longer be "y"']],
  [{}, object({ a: text }), ["the params may now hold only the listed fields"]],
  [tree(integer), tree({ ...integer, maximum: 9 }), ["the param root.size must now meet maximum 9"]],
  [tree({ ...integer, maximum: 9 }), tree({ ...integer, maximum: 10 }), []],
])("params: from %j to %j", (before, after, reasons) => {
  expect(schemaBreaks(before, after, "params")).toEqual(reasons);
});

test("a param that is renamed breaks nothing while its old name is an alias", () => {
  const [before, after] = [object({ a: text }, { required: ["a"] }), object({ b: text }, { required: ["b"] })];
  expect(schemaBreaks(before, after, "params", new Map([["a", "b"]]))).toEqual([]);
});

test("a result may gain fields, but may not lose or widen one", () => {
  const before = object({ a: text, b: text, c: integer }, { required: ["a"] });
  expect(schemaBreaks(before, { ...before, required: ["a", "b"] }, "result")).toEqual([]);
  expect(schemaBreaks(before, object({ a: text, c: { type: "number" }, d: text }), "result")).toEqual([
    "a in the result may now be missing",
    "c in the result may now be number",
    "b in the result is gone",
  ]);
});

test("where no break is found, the new schema takes every value that the old one took", () => {
  const leaf = fc.record(
    {
      type: fc.constantFrom("string", "integer", "number", ["string", "null"]),
      enum: fc.constantFrom(["x"], ["x", "yy", 1], [1, 2.5, null]),
      maximum: fc.constantFrom(1, 3),
      minLength: fc.constantFrom(0, 2),
    },
    { requiredKeys: [], noNullPrototype: true },
  );
  const field = fc.oneof(
    leaf,
    fc.tuple(leaf, leaf).map((anyOf) => ({ anyOf })),
    fc.tuple(leaf, leaf).map((allOf) => ({ allOf })),
    leaf.map((items) => ({ type: "array", items })),
  );
  const values = ["x", "yy", "", 1, 2, 4, 2.5, null, true, [], ["x"], [4], {}];
  let compatible = 0;
  fc.assert(
    fc.property(field, field, (one, other) => {
      const [before, after] = [object({ a: one }), object({ a: other })];
      if (schemaBreaks(before, after, "params").length > 0) return;
      compatible++;
      const [old, now] = [before, after].map((inputSchema) => {
        const checker = createParamsChecker({ inputSchema, aliases: {}, forbiddenParams: [] }, {});
        return values.filter((a) => checker.check({ a }).problems.length === 0);
      });
      expect(now).toEqual(expect.arrayContaining(old));
    }),
    { seed: 1, numRuns: 1500 },
  );
  expect(compatible).toBeGreaterThan(100);
});
