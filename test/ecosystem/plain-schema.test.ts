import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { toDeclaredParams } from "../../src/api/mcp/plain-arguments.js";
import { renamedKeys, toPlainSchema } from "../../src/api/mcp/plain-schema.js";
import { createGraph } from "../../src/declarations/schemas/graph.js";
import type { Loose } from "./support.js";

const KEYS = ["a", "a[b]", "a_b", "a b", "颜色", "x".repeat(70), "type", "items"];
const ajv = new Ajv2020({ strict: false, validateSchema: false, code: { optimize: false } });

const leaf = fc.constantFrom<Loose>({ type: "string" }, { type: ["string", "null"] }, { type: "array" }, true);
const objectOf = (member: fc.Arbitrary<Loose>) =>
  fc
    .dictionary(fc.constantFrom(...KEYS), member, { maxKeys: 3, noNullPrototype: true })
    .map((properties) => ({ type: "object", properties, required: Object.keys(properties).slice(0, 1) }));
const member = fc.oneof(
  leaf,
  objectOf(leaf),
  objectOf(leaf).map((items) => ({ type: ["array", "null"], items })),
  fc.constant({ $ref: "#/$defs/shared" }),
);
const branches = fc.array(objectOf(member), { minLength: 1, maxLength: 3 });
const schemas = fc
  .tuple(objectOf(member), fc.constantFrom("oneOf", "anyOf", "allOf"), branches, objectOf(leaf))
  .map(
    ([top, keyword, list, shared]): Loose => JSON.parse(JSON.stringify({ ...top, [keyword]: list, $defs: { shared } })),
  );

/** A value that fits the schema and its first branch, unless those contradict each other. */
function sample(schema: Loose, root: Loose, spell: (key: string) => string): Loose {
  if (schema.$ref) return sample(root.$defs.shared, root, spell);
  if ([schema.type].flat().includes("array")) return schema.items ? [sample(schema.items, root, spell)] : [];
  if (!schema.properties) return "text";
  const properties = { ...schema.properties, ...(schema.oneOf ?? schema.anyOf ?? schema.allOf)?.[0].properties };
  return Object.fromEntries(Object.entries(properties).map(([key, one]) => [spell(key), sample(one, root, spell)]));
}

test("a published schema has nothing that clients refuse, takes what the declared one takes, and maps back", () => {
  let fitting = 0;
  for (const declared of fc.sample(schemas, { numRuns: 60, seed: 18 })) {
    const plain = toPlainSchema(declared);
    expect([plain.type, plain.oneOf, plain.anyOf, plain.allOf]).toEqual(["object", undefined, undefined, undefined]);
    for (const schema of createGraph(plain).paths.keys()) {
      expect(Array.isArray(schema.type) || (schema.type === "array" && !schema.items)).toBe(false);
      for (const key of Object.keys(schema.properties ?? {})) expect(key).toMatch(/^[\w.-]{1,64}$/);
    }
    const renamed = renamedKeys(createGraph(declared));
    const params = sample(declared, declared, (key) => key);
    const args = sample(declared, declared, (key) => renamed.get(key) ?? key);
    expect(toDeclaredParams(declared, args)).toEqual(params);
    if (!ajv.validate(declared, params)) continue;
    fitting++;
    expect(ajv.validate(plain, args), JSON.stringify({ declared, plain })).toBe(true);
  }
  expect(fitting).toBeGreaterThan(20);
});

test("older drafts and references into the schema itself come out as 2020-12", () => {
  const plain = toPlainSchema({
    $schema: "http://json-schema.org/draft-04/schema#",
    $ref: "#/definitions/order",
    definitions: {
      order: {
        properties: {
          "from[at]": { type: "array", items: [{ type: "number", minimum: 0, exclusiveMinimum: true }] },
          to: { $ref: "#/definitions/order/properties/from%5Bat%5D" },
        },
        required: ["from[at]"],
      },
    },
  });
  const point = { type: "array", prefixItems: [{ type: "number", minimum: 0, exclusiveMinimum: 0 }], items: {} };
  expect(plain).toEqual({
    type: "object",
    properties: { from_at: point, to: { $ref: "#/$defs/from_at_" } },
    required: ["from_at"],
    $defs: { from_at_: point },
  });
});
