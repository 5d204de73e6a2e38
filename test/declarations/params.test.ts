import { describe, expect, test } from "vitest";
import { type JsonObject, parseJson, stringifyJson } from "../../src/base/json.js";
import { createParamsChecker } from "../../src/declarations/params.js";
import { compileRule } from "../../src/declarations/rules.js";

const PARCEL: JsonObject = {
  type: "object",
  properties: {
    waybill_id: { type: "string", pattern: "^SF\\d{6}$" },
    speed: { enum: ["air", "陆运"] },
    customer_id: { type: "integer" },
    copies: { type: "integer", default: 1 },
    extra: {},
  },
  required: ["waybill_id"],
};
const TENANT = { customer_id: ["客户编号"], is_admin: ["root"], order_id: ["order_no"], pin: ["口令"] };

const checker = (inputSchema?: JsonObject, forbiddenParams = ["is_admin", "user.role"]) =>
  createParamsChecker({ inputSchema, aliases: { waybill_id: ["tracking_no"] }, forbiddenParams }, TENANT);

describe("before delivery", () => {
  test("aliases are mapped and inventions dropped, and nothing else changes", () => {
    const text = '{"tracking_no":"SF123456","客户编号":1234567890123456789,"order_no":1,"extra":{"__proto__":1.10}}';
    const sent = parseJson(text) as JsonObject;
    const { params, ...report } = checker(PARCEL).check(sent);
    expect(stringifyJson(params)).toBe(
      '{"waybill_id":"SF123456","customer_id":1234567890123456789,"extra":{"__proto__":1.10}}',
    );
    expect(report).toEqual({
      unused: ["order_no"],
      renamed: { tracking_no: "waybill_id", 客户编号: "customer_id" },
      forbidden: [],
      problems: [],
      used: 3,
      missing: 0,
    });
    expect(stringifyJson(sent)).toBe(text);
  });

  test("no value is coerced", () => {
    expect(checker(PARCEL).check({ waybill_id: "SF123456", copies: "2" }).problems).toEqual([
      { field: "copies", message: "must be of type integer" },
    ]);
  });

  test("a field sent under two names must have one value", () => {
    const problems = (other: string) => checker(PARCEL).check({ tracking_no: "SF123456", waybill_id: other }).problems;
    expect(problems("SF123456")).toEqual([]);
    expect(problems("SF654321")[0]?.message).toContain("tracking_no and waybill_id");
  });

  test.each<[JsonObject | undefined, string[]]>([
    [undefined, []],
    [{ type: "object" }, []],
    [{ properties: {} }, ["a", "x_b", "__proto__"]],
    [{ properties: { a: {} }, additionalProperties: false }, ["x_b", "__proto__"]],
    [{ properties: { a: {} }, additionalProperties: true }, []],
    [{ properties: {}, patternProperties: { "^x_": {} } }, ["a", "__proto__"]],
    [
      { properties: { a: {} }, anyOf: [{ $ref: "#/$defs/b" }], $defs: { b: { properties: { x_b: {} } } } },
      ["__proto__"],
    ],
  ])("under %j the unused params are %j", (schema, unused) => {
    const checked = checker(schema).check(JSON.parse('{"a": 1, "x_b": 2, "__proto__": {"c": 3}}'));
    expect(checked).toMatchObject({ unused, problems: [], used: 3 - unused.length });
    expect(Object.keys(checked.params)).toHaveLength(3 - unused.length);
  });

  test("a forbidden field is found under any alias, at any depth, even where it would be dropped", () => {
    const sent = { is_admin: null, extra: [{ root: true, IS_ADMIN: 1, role: "ok", user: [{ role: 1 }] }] };
    expect(checker(PARCEL).check(sent).forbidden).toEqual([
      "is_admin",
      "extra[0].root",
      "extra[0].IS_ADMIN",
      "extra[0].user[0].role",
    ]);
    expect(checker().check({ isAdmin: 1, "is-admin": 1, _is_admin: 1 }).forbidden).toEqual(["isAdmin", "is-admin"]);
    expect(checker(undefined, ["root"]).check({ is_admin: 1 }).forbidden).toEqual(["is_admin"]);
  });

  test.each([
    ["帮我查SF123456，走陆运", ["SF123456", "陆运"]],
    ["send SF123456 by Air.", ["SF123456", "air"]],
    ["repair SF1234567", [undefined, undefined]],
  ])("missing fields get suggestions from %j, which are never sent", (intent, suggestions) => {
    const checked = checker({ ...PARCEL, required: ["waybill_id", "speed"] }).check({}, intent);
    expect(checked.problems.map(({ suggestion }) => suggestion)).toEqual(suggestions);
    expect([checked.params, checked.missing]).toEqual([{}, 2]);
  });

  test("a pattern cannot stall the search for a suggestion", () => {
    const schema = { properties: { a: { pattern: "^(a+)+b$" } }, required: ["a"] };
    expect(checker(schema).check({}, "a".repeat(80)).problems).toEqual([{ field: "a", message: "is required" }]);
  });
});

describe("writeOnly fields", () => {
  const secrets = checker({
    properties: {
      pin: { $ref: "#/$defs/Pin" },
      cards: { items: { anyOf: [{ properties: { pin: { $ref: "#/$defs/Pin" }, next: { $ref: "#" } } }] } },
      keys: { additionalProperties: { writeOnly: true, type: "string" } },
    },
    required: ["pin"],
    $defs: { Pin: { writeOnly: true, pattern: "^\\d{4}$" } },
  });

  test("are masked at any depth and under any alias", () => {
    expect([secrets.hasWriteOnly, checker(PARCEL).hasWriteOnly]).toEqual([true, false]);
    expect(
      secrets.redact({ 口令: "1", cards: [{ pin: "2", bank: "b", next: { pin: "3" } }], keys: { k: "4" } }),
    ).toEqual({
      口令: "[redacted]",
      cards: [{ pin: "[redacted]", bank: "b", next: { pin: "[redacted]" } }],
      keys: { k: "[redacted]" },
    });
  });

  test("are neither quoted nor suggested", () => {
    expect(secrets.check({ pin: "hunter2" }).problems).toEqual([
      { field: "pin", message: "must match the pattern ^\\d{4}$" },
    ]);
    expect(secrets.check({}, "my pin is 1234").problems).toEqual([{ field: "pin", message: "is required" }]);
  });
});

describe("rules", () => {
  const run = (rule: string, params: string, roles: string[] = []) =>
    compileRule(rule)({
      params: parseJson(params) as JsonObject,
      caller: { agent: "bot", tenant: "default", roles, scopes: [] },
    });
  const REFUND = "params.amount <= 500 || 'manager' in caller.roles";

  test.each([
    ["500", true],
    ["500.00", true],
    ["499.99", true],
    ["500.01", false],
    ["1234567890123456789", false],
    ["1e30", false],
  ])("an amount of %s is allowed: %s", (amount, allowed) => {
    expect(run(REFUND, `{"amount": ${amount}}`)).toBe(allowed);
    expect(run(REFUND, `{"amount": ${amount}}`, ["manager"])).toBe(true);
  });

  test("19-digit ids compare exactly, and a number that no rule reads does no harm", () => {
    const rule = "params.id == 1234567890123456789";
    expect(run(rule, '{"id": 1234567890123456789, "pi": 3.14159265358979323846}')).toBe(true);
    expect(run(rule, '{"id": 1234567890123456788}')).toBe(false);
  });

  test.each([
    [REFUND, '{"amount": 500.0000000000000001}'],
    ["params.all(key, params[key] <= 500)", '{"amount": 500.0000000000000001}'],
    ["params.list.all(each, each <= 500)", '{"list": [500.0000000000000001]}'],
    [REFUND, '{"amount": "5"}'],
    [REFUND, "{}"],
    ["params.amount", '{"amount": 1}'],
    ["params.a.all(x, params.a.all(y, params.a.all(z, true)))", `{"a": [${Array(2000).fill(1)}]}`],
  ])("%s fails at run time, case %#", (rule, params) => {
    expect(() => run(rule, params)).toThrow();
    expect(run("params.a.all(x, x == 1) && !has(params.constructor)", '{"a": [1]}')).toBe(true);
  });

  test.each([
    ["param.amount < 5", "use params"],
    ["'a' in caller.role", "use roles"],
    ["params.a.startWith('x')", 'unknown function "startWith"'],
    ["params.a.all(x, y > 1)", 'unknown variable "y"'],
  ])("%s does not compile", (rule, message) => {
    expect(() => compileRule(rule)).toThrow(message);
  });
});
