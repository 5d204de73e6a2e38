import { expect, test } from "vitest";
import { printDeclarations } from "../../src/declarations/print.js";
import { load, refusalOf, withoutOrigins } from "./support.js";

const ENDPOINT = 'endpoint: {url: "https://pay.example/pay"}';
const file = (...lines: string[]) => ["name: pay", "description: Pay a bill", ...lines].join("\n");

test.for([
  [ENDPOINT, 'check: {url: "https://pay.example/calls/{call_id}/{attempt}", method: PUT, content_type: text/plain}'],
  ["check: true"],
])("a check is printed as it was read", (lines) => {
  const { declarations } = load(file(...lines));
  expect(declarations[0]?.offer.check).toBeDefined();
  expect(withoutOrigins(load(printDeclarations(declarations)).declarations)).toEqual(withoutOrigins(declarations));
});

test.for([
  [[ENDPOINT, 'check: {url: "https://pay.example/pay", headers: {a: b}}'], "would take each check for a call"],
  [[ENDPOINT, 'check: {url: "https://pay.example/{order}"}'], "gets only {call_id} and {attempt}"],
  [[ENDPOINT, 'check: {type: agent, url: "https://pay.example/check"}'], "must be one of http, grpc, mcp"],
  [[ENDPOINT, "check: {type: command, argv: [ls]}"], "only Link serves"],
  [[ENDPOINT, "check: true"], "must say where to ask"],
  [[ENDPOINT, "check: https://pay.example/check"], "must be a map"],
  [['check: {url: "https://pay.example/check"}'], "needs an `endpoint`"],
  [
    ['endpoint: {type: websocket, url: "wss://pay.example"}', 'check: {url: "https://pay.example/c"}'],
    "not told which",
  ],
] as const)("%j is refused", ([lines, message]) => {
  expect(refusalOf(file(...lines)).message).toContain(message);
});
