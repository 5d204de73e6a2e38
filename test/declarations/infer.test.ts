import { expect, test } from "vitest";
import { type JsonObject, stringifyJson } from "../../src/base/json.js";
import { createParamsChecker } from "../../src/declarations/params.js";

function infer(properties: JsonObject, intent: string, sent: JsonObject = {}): string {
  const inputSchema = { type: "object", properties, required: Object.keys(properties) };
  const checker = createParamsChecker({ inputSchema, aliases: {}, forbiddenParams: [] }, {});
  return stringifyJson(checker.infer(checker.check(sent), intent));
}

const text = { type: "string" };
const integer = { type: "integer" };
const waybill = { type: "string", pattern: "^WB\\d{4}$" };
const status = { enum: ["paid", "shipped", "not shipped yet", "已发货"] };

test.each<[JsonObject, string, string, JsonObject?]>([
  [{ order_id: text }, "查一下订单OW20250112的物流轨迹", '{"order_id":"OW20250112"}'],
  [{ orderId: text }, "the last 3 events of order A1 since 2026-01-05", '{"orderId":"A1"}'],
  [{ id: integer }, "Show employee 12", '{"id":12}'],
  [{ id: integer }, "show 1234567890123456789", '{"id":1234567890123456789}'],
  [{ issue_number: integer }, "what does #7 say", '{"issue_number":7}'],
  [{ waybill }, "track WB0001, yes WB0001", '{"waybill":"WB0001"}'],
  [{ waybill, order_id: text }, "is WB0001 part of SO-1001", '{"waybill":"WB0001","order_id":"SO-1001"}'],
  [{ order_id: { type: "string", pattern: "^[\\w-]+$" } }, "find order SO1001", '{"order_id":"SO1001"}'],
  [{ status }, "list Shipped orders", '{"status":"shipped"}'],
  [{ status }, "orders that are not shipped yet", '{"status":"not shipped yet"}'],
  [{ user_id: text, order_id: text }, "order SO1001 of U2002", '{"order_id":"SO1001"}', { user_id: "U2002" }],
])("%j is found in %s", (properties, intent, expected, sent) => {
  expect(infer(properties, intent, sent)).toBe(expected);
});

test.each<[JsonObject, string]>([
  [{ order_id: text }, "compare SO1001 with SO1002"],
  [{ order_id: text }, "show order 12 and 13"],
  [{ customer_id: text }, "show the top 5"],
  [{ customer_id: text }, "orders in 2025"],
  [{ customer_id: text }, "查一下最近30天的订单"],
  [{ customer_id: text }, "orders since 2026-01-05, within 24h"],
  [{ user_id: text, order_id: text }, "show SO1001"],
  [{ city: text }, "weather on route A100"],
  [{ waybill }, "track WB0001 and WB0002"],
  [{ waybill }, "track WB0001-2"],
  [{ from: waybill, to: waybill }, "track WB0001"],
  [{ query: { type: "string", pattern: "^.+$" } }, "查一下天气"],
  [{ status }, "list paid or shipped orders"],
  [{ status }, "orders that have not been shipped"],
  [{ status }, "除了已发货的订单"],
  [{ pin_code: { type: "string", writeOnly: true } }, "my code is 123456"],
])("%j is not taken from %s", (properties, intent) => {
  expect(infer(properties, intent)).toBe("{}");
});
