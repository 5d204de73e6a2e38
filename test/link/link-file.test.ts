import fc from "fast-check";
import { expect, test } from "vitest";
import { Refusal, UserError } from "../../src/base/errors.js";
import { loadLinkFile } from "../../src/link/link-file.js";

const load = (text: string, name = "link.yaml") => loadLinkFile({ name, text }, undefined);
const TOOL = "name: a\ndescription: Does a\nendpoint: { type: command, argv: [date] }\n";

test.each([
  ["name: a\ndescription: Does a", /link.yaml:1: a has no endpoint.*--forward/],
  [`${TOOL}---\n${TOOL}version: 2`, /link.yaml:5: a is declared twice/],
  [`${TOOL}mcpservers: {}`, /link.yaml:4: mcpservers is not a known key \(did you mean mcpServers/],
  ["sevrers: { a: { command: x } }", /did you mean servers/],
  ["servers: { a: { command: x } }\nmcpServers: { a: { command: y } }", /servers.a is already earlier/],
  ["mcpServers: {}\ncapabilites: []", /link.yaml:2: capabilites .*did you mean capabilities/],
  ["mcpServers: [a]", /mcpServers must be a map/],
  ["outbox: { max_dispatch: 5 }", /did you mean max_dispatches/],
  ["subscriptions:\n  - { capability: a, url: here }", /link.yaml:2: subscriptions\[0\].url must be a URL/],
  ["policy: { roles: {} }", /only `reach apply` loads/],
  ["name: a\ndescription: A\nendpoint: { url: 'http://127.0.0.1:1/', credential: key }", /"key" does not exist/],
  ["", /is empty/],
])("refuses %j with its cause", (text, cause) => {
  expect(() => load(text)).toThrow(cause);
});

const withText = (endpoint: string, more = "input_schema: { text: string }") =>
  load(`name: a\ndescription: A\nendpoint: ${endpoint}\n${more}`);

test.each([
  ['{ type: command, argv: [echo, "{txt}"] }', /link.yaml:3: endpoint.argv\[1\] uses {txt}.*did you mean {text}/],
  ['{ type: command, argv: [awk, "{print}"] }', /write {{print}}/],
  ['{ type: sql, url: "sqlite:a.db", query: "select :txt" }', /:3: endpoint.query uses :txt.*did you mean :text/],
  ['{ url: "http://127.0.0.1:1/a?q={txt}" }', /:3: endpoint.url uses {txt}.*did you mean {text}/],
])("refuses %s, whose placeholder no call could fill", (endpoint, cause) => {
  expect(() => withText(endpoint)).toThrow(cause);
});

test("a placeholder may be any param that is delivered, and no other", () => {
  const echo = '{ type: command, argv: [echo, "{txt}"] }';
  expect(() => withText(echo, "input_schema: { text: string }\naliases: { text: [txt] }")).toThrow(/alias.*{text}/);
  expect(() => withText(echo, "forbidden_params: [txt]")).toThrow("forbids");
  for (const file of [
    withText(echo, ""),
    withText(echo, "input_schema: { type: object, properties: {}, additionalProperties: true }"),
    withText('{ type: command, argv: [echo, "{{txt}} {text}"] }'),
    withText(`{ type: sql, url: "postgres://h/d", query: "select ':a', :text::int -- :b" }`),
    withText('{ url: "http://127.0.0.1:1/{id}", parameters: { text: { in: path, name: id } } }'),
  ]) {
    expect(file.offers).toHaveLength(1);
  }
});

test("any value in a section is either read or refused with a message", () => {
  const section = fc.constantFrom("mcpServers", "servers", "inputs", "mcp", "credentials", "subscriptions", "outbox");
  const property = fc.property(fc.dictionary(section, fc.jsonValue({ maxDepth: 3 }), { minKeys: 1 }), (document) => {
    try {
      expect(load(JSON.stringify(document), "link.json").offers).toEqual([]);
    } catch (error) {
      if (!(error instanceof Refusal || error instanceof UserError)) throw error;
    }
  });
  fc.assert(property, { seed: 6, numRuns: 300 });
});
