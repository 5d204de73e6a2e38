import fc from "fast-check";
import { expect, test } from "vitest";
import { composeParams, fieldsOf, joinParams, paramsOf } from "../../src/console/app/lib/params.js";

const $defs = { text: { type: "string" }, loop: { anyOf: [{ $ref: "#/$defs/loop" }, { type: "null" }] } };
const paramsFor = (x: unknown, more = {}) => paramsOf(JSON.stringify({ properties: { x }, $defs, ...more }));
const sent = (x: unknown, text: string) => composeParams(paramsFor(x), new Map([["x", text]]));

test("whatever is typed into a string field is sent as that string, however the schema spells the type", () => {
  const spellings = [
    { type: "string" },
    { type: ["string", "null"] },
    { type: "string", nullable: true },
    { anyOf: [{ type: "string" }, { type: "null" }] },
    { oneOf: [{ $ref: "#/$defs/text" }, { type: "null" }] },
    { $ref: "#/$defs/text" },
    { allOf: [{ type: ["string", "integer"] }, { $ref: "#/$defs/text" }] },
    { pattern: "^\\d+$" },
  ];
  const texts = fc.oneof(fc.string({ minLength: 1 }), fc.json(), fc.bigInt().map(String));
  fc.assert(
    fc.property(fc.constantFrom(...spellings), texts, (schema, text) => {
      expect(JSON.parse(sent(schema, text))).toEqual({ x: text });
    }),
    { seed: 20 },
  );
});

test.each([
  [{ type: "number" }, " 0.10 ", "0.10"],
  [{ anyOf: [{ type: "integer" }, { type: "null" }] }, "1234567890123456789", "1234567890123456789"],
  [{ type: ["string", "number"] }, "7", "7"],
  [{ type: ["string", "integer"] }, '"7"', '"7"'],
  [{ type: ["string", "integer"] }, "007", '"007"'],
  [{ type: ["string", "integer"] }, "1.5", '"1.5"'],
  [{ $ref: "#/$defs/loop" }, "[1]", "[1]"],
  [true, '1, "y": 2', String.raw`"1, \"y\": 2"`],
])("a field of %j sends %s as %s", (schema, text, json) => {
  expect(sent(schema, text)).toBe(`{"x": ${json}}`);
});

test("choices are unrounded and found through alternatives, and an empty field is left out unless it must be null", () => {
  expect(paramsOf('{"properties": {"x": {"enum": [9007199254740993]}}}')[0].choices).toEqual(["9007199254740993"]);
  expect(paramsFor({ anyOf: [{ const: "a" }, { type: "boolean" }] })[0].choices).toEqual(['"a"', "true", "false"]);
  expect(paramsFor({ anyOf: [{ const: "a" }, { type: "string" }] })[0].choices).toBeUndefined();
  expect(sent({ type: ["string", "null"] }, "")).toBe("");
  expect(composeParams(paramsFor({ type: ["string", "null"] }, { required: ["x"] }), new Map())).toBe('{"x": null}');
});

test("params are found behind a root reference, and are required only if every alternative says so", () => {
  const oneOf = [{ required: ["id", "card"] }, { required: ["id", "iban"] }];
  const pay = { properties: { id: {}, card: {}, iban: {} }, oneOf };
  const params = paramsOf(JSON.stringify({ $ref: "#/$defs/pay", $defs: { pay } }));
  expect(params.map(({ name, required }) => `${name} ${required}`)).toEqual(["id true", "card false", "iban false"]);
});

test("a secret is found at any depth and in another version's schema, and is joined to typed JSON", () => {
  const hidden = { type: "string", writeOnly: true };
  const properties = {
    note: { type: "string" },
    pin: { type: "string" },
    key: { anyOf: [{ $ref: "#/$defs/hidden" }, { type: "null" }] },
    login: { type: "object", properties: { user: { type: "string" }, password: hidden } },
    cards: { type: "array", items: { properties: { cvc: hidden } } },
  };
  const params = paramsOf(JSON.stringify({ properties, $defs: { hidden } }), [
    JSON.stringify({ properties: { pin: hidden } }),
  ]);
  const secrets = fieldsOf(params).flatMap(({ path, secret }) => (secret ? path : []));
  expect(secrets).toEqual(["pin", "key", "login.password", "cards"]);
  const login = composeParams(params, new Map(Object.entries({ "login.user": "ann", "login.password": "123" })));
  expect(joinParams('{"n": 1.10}', login)).toBe('{"n": 1.10, "login": {"user": "ann", "password": "123"}}');
  expect([joinParams("{ }", login), joinParams("", login)]).toEqual([login, login]);
});
