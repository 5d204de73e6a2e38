import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { formsSchema } from "../../src/declarations/forms/json-schema.js";
import { readSourceFiles } from "../../src/declarations/read.js";
import { load } from "./support.js";

const validate = new Ajv({ strict: false }).compile(formsSchema());
const problemsOf = (text: string) =>
  parseAllDocuments(text, { merge: true }).flatMap((one) => (validate(one.toJS()) ? [] : validate.errors));

test("reach.schema.json is up to date; `npm run generate` writes it", () => {
  expect(JSON.parse(readFileSync("reach.schema.json", "utf8"))).toEqual(formsSchema());
});

test("the schema takes the examples, and every form in the manual", async () => {
  const files = await readSourceFiles(["examples/shop", "examples/link", "examples/adapters", "examples/check"]);
  const pages = ["declarations", "access", "routing", "rollouts", "checks", "link"];
  const blocks = pages.flatMap((page) => [...readFileSync(`docs/${page}.md`, "utf8").matchAll(/```yaml\n(.*?)```/gs)]);
  for (const text of [...files.map((file) => file.text), ...blocks.map(([, body]) => body)])
    expect(problemsOf(text), text).toEqual([]);
});

test.each<[string, boolean]>([
  ["{name: a, description: b, tags: one, version: 1.5, agent: c, cost_per_call: 0.5}", true],
  ["{$schema: reach.schema.json, name: a, description: b}", true],
  ["[{name: a, description: b, endpoint: {url: 'http://x', method: get, parameters: {q: query}}}]", true],
  ["{overlay: {'a.*': {auth: {roles: r}, qps: 2}}}", true],
  ["{name: a}", false],
  ["{description: b}", false],
  ["{name: a, description: b, timeout: 5}", false],
  ["{name: a, description: b, timeout_ms: 0}", false],
  ["{name: a, description: b, effect: harmless}", false],
  ["{name: a, description: b, endpoint: {method: GET}}", false],
  ["{name: a, description: b, endpoint: {type: grpc, url: 'grpc://x'}}", false],
  ["{capabilities: [{name: a, description: b, auth: {role: r}}]}", false],
  ["{overlay: {a: {endpoint: {url: 'http://x'}}}}", false],
  ["{overlay: {a: {qps: 1}}, name: b}", false],
  ["{policy: {budget: {calls: 1, per: week}}}", false],
])("the schema and the loader agree on %s", (text, isValid) => {
  expect(problemsOf(text).length === 0).toBe(isValid);
  if (isValid) expect(load(text)).toBeDefined();
  else expect(() => load(text)).toThrow(/tools\.yaml:1/);
});
