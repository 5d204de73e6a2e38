import { Ajv2020 } from "ajv/dist/2020.js";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type JsonObject, parseJson } from "../../src/base/json.js";
import { createValidator } from "../../src/declarations/schema.js";

const TOO_LONG = [{ field: "", message: expect.stringContaining("takes too long") }];

const draft = (name: string) => `http://json-schema.org/draft${name}/schema#`;
const BESIDE_REF = { items: { $ref: "#/definitions/a", maxLength: 1 }, definitions: { a: { type: "string" } } };

test.each<[JsonObject, string, string]>([
  [{ type: "integer" }, "1234567890123456789", "1.0000000000000000001"],
  [{ type: "integer" }, "2.0", "1e-400"],
  [{ type: "object" }, "{}", "1.10"],
  [{ maximum: 500 }, "500.000", "500.0000000000000001"],
  [{ minimum: 0 }, "1e400", "-1e-400"],
  [{ maximum: 5, exclusiveMaximum: true }, "4.9", "5"],
  [{ multipleOf: 0.01 }, "19.99", "19.991"],
  [{ multipleOf: 2 }, "1e999999999", "12345678901234567891"],
  [{ enum: [1.1, { valueOf: 1 }] }, "1.10", '{"valueOf": 2}'],
  [{ uniqueItems: true }, '[9007199254740993, 9007199254740992, "1", 1]', '[{"a":1,"b":2}, {"b":2.0,"a":1}]'],
  [{ required: ["constructor"] }, '{"constructor": 1}', "{}"],
  [{ additionalProperties: { type: "string" } }, '{"__proto__": "a"}', '{"__proto__": 1}'],
  [{ items: [{ type: "string" }], additionalItems: false }, '["a"]', '["a", 1]'],
  [{ dependencies: { a: ["b"] } }, '{"a": 1, "b": 1}', '{"a": 1}'],
  [{ type: "string", nullable: true }, "null", "1"],
  [{ maxLength: 1 }, '"𠮷"', '"ab"'],
  [{ format: "date" }, '"2024-02-29"', '"2023-02-29"'],
  [{ format: "date-time" }, '"2024-02-29T10:00:00"', '"tomorrow"'],
  [{ format: "duration" }, '"PT0.5S"', '"PT"'],
  [{ format: "duration" }, '"-P1DT1,5H"', '"P1H"'],
  [{ format: "email" }, '"ops@localhost"', '"a..b@example.com"'],
  [{ format: "email" }, '"\\"a b\\"@[IPv6:::1]"', '"a@[127.0.0.300]"'],
  [{ properties: { a: { enum: [] } } }, "{}", '{"a": 1}'],
  [{ $schema: draft("-04"), ...BESIDE_REF }, '["ab"]', "[1]"],
  [{ $schema: draft("-07"), ...BESIDE_REF }, '["ab"]', "[1]"],
  [{ $schema: draft("/2019-09"), ...BESIDE_REF }, '["a"]', '["ab"]'],
  [BESIDE_REF, '["a"]', '["ab"]'],
  [{ pattern: "^(?=.*\\d)(?!.*\\s).{8,}$" }, '"passw0rd"', '"password"'],
  [{ pattern: "^\\p{Script=Han}+$" }, '"运单"', '"a"'],
  [{ pattern: "^\\d+\\-\\_(\\w)\\1$" }, '"1-_aa"', '"1-_ab"'],
  [{ id: "urn:a", $ref: "#name", definitions: { a: { id: "#name", type: "string" } } }, '"a"', "1"],
  [{ allOf: [{ properties: { a: true } }], unevaluatedProperties: false }, '{"a": 1}', '{"b": 1}'],
])("%j takes %s and refuses %s", (schema, good, bad) => {
  const validate = createValidator(schema);
  expect(validate(parseJson(good))).toEqual([]);
  expect(validate(parseJson(bad))).toEqual([
    { field: expect.any(String), message: expect.not.stringContaining("too long") },
  ]);
});

test("a schema that refers to itself through another validates nested input", () => {
  const validate = createValidator({
    $ref: "#/$defs/Unit",
    $defs: {
      Unit: { required: ["sku"], properties: { parts: { items: { $ref: "#/$defs/Part" } } } },
      Part: { anyOf: [{ $ref: "#/$defs/Unit", type: "object" }, { type: "null" }] },
    },
  });
  expect(validate({ sku: 1, parts: [null, { sku: 2, parts: [{ sku: 3 }] }] })).toEqual([]);
  expect(validate({ sku: 1, parts: [{ sku: 2, parts: [{}, 7] }] })).toEqual([
    { field: "parts[0].parts[0].sku", message: "is required" },
    { field: "parts[0].parts[1]", message: "must be of type object or null" },
  ]);
});

test("two schemas may share an $id", () => {
  const [text, number] = ["string", "number"].map((type) => createValidator({ $id: "urn:same", type }));
  expect([text?.("a"), number?.(1), number?.("a").length]).toEqual([[], [], 1]);
});

test("verdicts agree with Ajv on generated schemas", () => {
  const key = fc.constantFrom("a", "b", "ab");
  const small = fc.integer({ min: 0, max: 3 });
  const { schema, value } = fc.letrec((tie) => {
    const child = fc.oneof({ maxDepth: 3, depthIdentifier: "schema" }, fc.boolean(), tie("schema"), tie("schema"));
    const children = fc.array(child, { minLength: 1, maxLength: 2 });
    const named = fc.dictionary(key, child, { maxKeys: 2, noNullPrototype: true });
    const keywords = {
      type: fc.constantFrom("string", "integer", "object", "array", "null"),
      required: fc.uniqueArray(key),
      uniqueItems: fc.constant(true),
      pattern: key,
      const: small,
      ...Object.fromEntries(
        ["minimum", "exclusiveMaximum", "minLength", "maxItems", "minProperties"].map((name) => [name, small]),
      ),
      ...Object.fromEntries(
        ["not", "if", "then", "else", "items", "additionalProperties", "propertyNames"].map((name) => [name, child]),
      ),
      ...Object.fromEntries(["allOf", "anyOf", "oneOf"].map((name) => [name, children])),
      ...Object.fromEntries(["properties", "patternProperties", "dependentSchemas"].map((name) => [name, named])),
    };
    const entry = fc.oneof(
      ...Object.entries(keywords).map(([name, each]) => fc.tuple(fc.constant(name), each as fc.Arbitrary<unknown>)),
    );
    return {
      schema: fc.array(entry, { minLength: 1, maxLength: 3 }).map((entries) => Object.fromEntries(entries)),
      value: fc.oneof(
        { maxDepth: 3 },
        fc.oneof(key, small, fc.constant(null)),
        fc.array(tie("value"), { maxLength: 3 }),
        fc.dictionary(key, tie("value"), { noNullPrototype: true }),
      ),
    };
  });
  const ajv = new Ajv2020({ strict: false, validateSchema: false });
  fc.assert(
    fc.property(schema, fc.array(value, { minLength: 8 }), (each, values) => {
      const [ours, theirs] = [createValidator(each as JsonObject), ajv.compile(each as object)];
      expect(values.map((one) => ours(one as never).length === 0)).toEqual(values.map((one) => theirs(one)));
    }),
    { seed: 1, numRuns: 400 },
  );
});

// Unbounded, each of these would outlast the test's time limit by hours.
describe("nothing stalls", () => {
  const nearMiss = `${"a".repeat(60)}!`;

  test.each(["^(a+)+$", `^${"a?".repeat(100)}$`, `^${"a*".repeat(20)}$`])(
    "the pattern %s is judged without backtracking",
    (pattern) => {
      const validate = createValidator({ pattern });
      expect(validate(nearMiss)).toEqual([{ field: "", message: `must match the pattern ${pattern}` }]);
      expect(validate("aaa")).toEqual([]);
    },
  );

  test("a long text is left to the watchdog", () => {
    expect(createValidator({ pattern: "^(a+)+$" })(`${"a".repeat(100_000)}!`)).toEqual(TOO_LONG);
  });

  test.each(["^(?=(a|a)*$)", "^(a*)*\\1$"])(
    "the pattern %s gives up on a near miss, and still takes good input",
    (pattern) => {
      const validate = createValidator({ pattern });
      expect(validate(nearMiss)).toEqual(TOO_LONG);
      expect(validate("aaa")).toEqual([]);
    },
  );

  test("a quadratic pattern on a long text", () => {
    expect(createValidator({ pattern: "a+b" })("a".repeat(4_000_000))).toEqual(TOO_LONG);
  });

  test("a pattern for keys", () => {
    expect(createValidator({ patternProperties: { "^(?=a)(a+)+$": true } })({ [nearMiss]: 1 })).toEqual(TOO_LONG);
  });

  test("references that double at each step", () => {
    const step = (at: number) => ({ $ref: `#/$defs/${at}` });
    const $defs = Object.fromEntries(
      Array.from({ length: 50 }, (_, at) => [at, { anyOf: [step(at + 1), step(at + 1)] }]),
    );
    const validate = createValidator({ ...step(0), $defs: { ...$defs, 50: { type: "string" } } });
    expect([validate(1), validate("a")]).toEqual([TOO_LONG, []]);
  });

  test("large honest input is judged, not refused", () => {
    const many = Array.from({ length: 100_000 }, (_, at) => at);
    expect(createValidator({ uniqueItems: true })([...many, 7])[0]?.message).toContain("item 100000");
    expect(createValidator({ items: { type: "string" } })(many)).toHaveLength(20);
    expect(createValidator({ pattern: "^[A-Za-z0-9+/]*={0,2}$" })("abcd".repeat(1_000_000))).toEqual([]);
    const properties = Object.fromEntries(many.slice(0, 5000).map((at) => [`p${at}`, { pattern: `^${at}$` }]));
    expect(createValidator({ properties })({ p4999: "4999" })).toEqual([]);
  });
});
