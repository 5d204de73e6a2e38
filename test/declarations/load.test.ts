import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { Refusal } from "../../src/base/errors.js";
import { loadFiles } from "../../src/declarations/load.js";
import { AGENT_NAME, CAPABILITY_NAME, nearNames } from "../../src/declarations/names.js";
import { printDeclarations } from "../../src/declarations/print.js";
import { readSourceFiles } from "../../src/declarations/read.js";
import { hasShared, load, refusalOf, SHARED, withoutOrigins } from "./support.js";

const TOOL = "name: parcel.track\ndescription: 查询包裹\n";
const JSON_TOOL = '{"name": "parcel.track", "description": "查询包裹"}';
const offerOf = (lines: string) => load(TOOL + lines, "tools.yaml", { local: true }).declarations[0]?.offer;

const EVERYTHING = `
agent: { name: depot, version: 1.10 }
endpoint_hint: rack 4
heartbeat_ttl: 30
health_check: { argv: [test, -e, ready] }
capabilities:
  - tool_id: external:booking
    name: 订舱
    description: Book a slot
    domain: freight
    tags: [2024, no]
    example_queries: book me a slot
    not_for: [cancel it]
    auto_route: false
    auth: { required: false, roles: [ops], scope: "slot:write" }
    input_schema: { slot: string, note: string(optional) }
    output_schema: { type: string }
    aliases: { slot: [仓位] }
    forbidden_params: [is_admin]
    accepts_intent: false
    idempotent: true
    timeout_ms: 900
    max_attempts: 2
    qps: 0.5
    max_concurrency: 4
    cost_per_call: 123456789.123456780
    reliability: 0.90
    context_fields: [order]
    requires_ticket: true
    endpoint:
      type: http
      url: http://127.0.0.1:1/slots/{slot}
      method: put
      parameters: { note: { in: query, name: n, style: form, explode: false } }
      content_type: text/plain
      response: any
      headers: { X-Api-Version: 2.10 }
      credential: depot
  - { name: a, description: d, endpoint: { type: agent, url: "http://127.0.0.1:1/" } }
  - { name: b, description: d, endpoint: { type: grpc, url: "grpc://127.0.0.1:1", method: p.S/M, descriptor_set: AAAA } }
  - { name: c, description: d, endpoint: { type: websocket, url: "ws://127.0.0.1:1" } }
  - { name: d, description: d, endpoint: { type: mcp, tool: t, argv: [srv, 1.0], env: { A_B: 1 } } }
  - { name: e, description: d, endpoint: { type: a2a, url: "http://127.0.0.1:1", skill: s, protocol_version: 1.0 } }
  - { name: f, description: d, endpoint: { type: command, argv: [date], cwd: /srv } }
  - { name: g, description: d, endpoint: { type: sql, url: "sqlite:a.db", query: select 1 } }
  - { name: h, description: d, endpoint: { type: module, path: ./m.js, options: { snake_key: 1.50 } } }
---
policy:
  roles: { boss: { approve: ["refund.*"] }, nobody: {} }
  agents:
    constructor: { roles: boss, hosts: ["127.0.0.1:*"], rate_limit: { rate: 10 }, budget: { cost: 0.10, per: day } }
  budgets: [{ calls: 0, per: month }]
  exclusions: [{ when_intent_has: 单独, drop_capabilities: [mail.all] }]
---
policy:
  aliases: { slot: berth }
  rules: [{ capability: "refund.*", require: params.amount <= 5 }]
`;

describe("the forms", () => {
  test("a name and a description are enough", () => {
    expect(load(TOOL)).toStrictEqual({
      declarations: [
        {
          capability: {
            name: "parcel.track",
            description: "查询包裹",
            tags: [],
            exampleQueries: [],
            notFor: [],
            effect: "read",
            effectInferred: true,
            access: { required: true, roles: [] },
          },
          offer: {
            version: "1",
            aliases: {},
            forbiddenParams: [],
            idempotent: false,
            timeoutMs: 120_000,
            maxAttempts: 3,
            maxConcurrency: 32,
            costPerCall: "0",
            reliability: 1,
            contextFields: [],
            requiresTicket: false,
          },
          origin: { file: "tools.yaml", line: 1 },
        },
      ],
    });
  });

  test("every key arrives as it was written", () => {
    const { declarations, policy } = load(EVERYTHING, "all.yaml", { local: true });
    expect(declarations[0]).toMatchObject({
      capability: {
        name: "external:booking",
        title: "订舱",
        tags: ["2024", "no"],
        exampleQueries: ["book me a slot"],
        autoRoute: false,
        access: { required: false, roles: ["ops"], scope: "slot:write" },
      },
      offer: {
        agent: "depot",
        version: "1.10",
        costPerCall: "123456789.12345678",
        reliability: 0.9,
        acceptsIntent: false,
        endpointHint: "rack 4",
        endpoint: { method: "PUT", contentType: "text/plain", headers: { "X-Api-Version": "2.10" } },
      },
      heartbeatTtlSeconds: 30,
      healthCheck: { argv: ["test", "-e", "ready"], intervalMs: 5000 },
      origin: { line: 7 },
    });
    expect(declarations.slice(3).map(({ offer }) => offer.endpoint)).toMatchObject([
      { idField: "id" },
      { argv: ["srv", "1.0"], env: { A_B: "1" } },
      { protocolVersion: "1.0" },
      { output: "text" },
      { write: false, maxRows: 1000 },
      { options: { snake_key: 1.5 } },
    ]);
    expect(policy).toMatchObject({
      roles: { boss: { approve: ["refund.*"], scopes: [] } },
      budgets: [{ calls: 0, per: "month" }],
      aliases: { slot: ["berth"] },
      exclusions: [{ whenIntentHas: ["单独"], dropTags: [], dropCapabilities: ["mail.all"] }],
      rules: [{ capability: "refund.*" }],
    });
    expect(Object.values(policy?.agents ?? {})).toMatchObject([
      { roles: ["boss"], rateLimit: { rate: 10, burst: 15 }, budgets: [{ cost: "0.1", per: "day" }] },
    ]);
  });

  test.each([
    ["{a: 'string[]', b: any(optional)}", { a: { type: "array", items: { type: "string" } }, b: {} }, ["a"]],
    ["{type: string}", { type: { type: "string" } }, ["type"]],
    ["{type: string, title: string(optional)}", { type: { type: "string" }, title: { type: "string" } }, ["type"]],
    ["{type: object, id: string}", { type: { type: "object" }, id: { type: "string" } }, ["type", "id"]],
    ["{items: [string]}", { items: { type: "array", items: { type: "string" } } }, ["items"]],
    ["{required: boolean}", { required: { type: "boolean" } }, ["required"]],
    [
      "{to: {city: string}}",
      { to: { type: "object", properties: { city: { type: "string" } }, required: ["city"] } },
      ["to"],
    ],
    ["{pin: {type: string, writeOnly: true}}", { pin: { type: "string", writeOnly: true } }, ["pin"]],
  ])("the shorthand %s", (shorthand, properties, required) => {
    expect(offerOf(`input_schema: ${shorthand}`)?.inputSchema).toEqual({ type: "object", properties, required });
  });

  test("a small cost may have an exponent", () => {
    expect(offerOf("cost_per_call: 1e-7")).toMatchObject({
      costPerCall: "0.0000001",
    });
  });

  test("one capability may have several offers", () => {
    expect(load(`${TOOL}agent: a\n---\n${TOOL}agent: b\n---\n${TOOL}agent: b\nversion: 2`).declarations).toHaveLength(
      3,
    );
  });
});

test("the examples in the manual load", () => {
  const page = readFileSync(new URL("../../docs/declarations.md", import.meta.url), "utf8");
  const examples = [...page.matchAll(/```yaml\n(.*?)```/gs)].map(([, text = ""], at) => ({ name: `${at}.yaml`, text }));
  const { declarations } = loadFiles(examples, { local: true });
  expect(declarations).toHaveLength(4);
});

describe("files as people save them", () => {
  test.each([
    ["a.yaml", `\uFEFF${TOOL.replaceAll("\n", "\r\n")}`],
    ["a.yaml", TOOL.replaceAll("\n", "\r")],
    ["a.yaml", `%YAML 1.1\n---\n# note\n${TOOL}tags:\n...\n---\n`],
    ["a.yaml", "<<: &base {description: 查询包裹}\nname: ' parcel.track '"],
    ["a.yaml", JSON_TOOL],
    ["a.json", `\uFEFF// note\r\n[\r\n\t${JSON_TOOL.replace("}", ",}")},\r\n]`],
    ["a.jsonl", `\r\n${JSON_TOOL}\r\n\r\n`],
    ["stdin", JSON_TOOL],
    ["stdin", TOOL],
    ["a.jsonl", `[\n${JSON_TOOL}\n]`],
  ])("%s: %j", (name, text) => {
    expect(withoutOrigins(load(text, name).declarations)).toEqual(withoutOrigins(load(TOOL).declarations));
  });

  test("JSON Lines are told by their content too", () => {
    const { declarations } = load(`${JSON_TOOL}\n\n${JSON_TOOL.replace("track", "send")}\n`, "stdin");
    expect(declarations.map(({ origin }) => origin.line)).toEqual([1, 3]);
  });

  test("folders are read in order, each file once, and other encodings are named", async () => {
    const folder = mkdtempSync(join(tmpdir(), "reach-forms-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    for (const sub of ["sub", ".git", "empty"]) mkdirSync(join(folder, sub));
    for (const name of ["b.YML", "a.json", "sub/c.jsonl", "notes.md", ".git/d.yaml"])
      writeFileSync(join(folder, name), TOOL);
    symlinkSync(folder, join(folder, "sub/loop"));
    writeFileSync(join(folder, "wide.txt"), `\uFEFF${TOOL}`, "utf16le");
    const files = await readSourceFiles([folder, join(folder, "a.json")]);
    expect(files.map(({ name }) => name.slice(folder.length + 1))).toEqual(["a.json", "b.YML", "sub/c.jsonl"]);
    await expect(readSourceFiles([join(folder, "wide.txt")])).rejects.toThrow("wide.txt is not UTF-8");
    await expect(readSourceFiles([join(folder, "gone")])).rejects.toThrow("gone does not exist");
    await expect(readSourceFiles([join(folder, "empty")])).rejects.toThrow("holds no .yaml");
  });
});

describe("a wrong declaration is refused with line, field and fix", () => {
  const schema = (body: string) => `input_schema: {type: object, ${body}}`;
  test.each([
    ["timeout: 5", "timeout", "not a known key", "timeout_ms"],
    ["exampleQueries: [a]", "exampleQueries", "not a known key", "example_queries"],
    ["roles: [a]", "roles", "not a known key", "auth.roles"],
    ["auth: {rolse: [a]}", "auth.rolse", "not a known key", "roles"],
    ["auth: {roles: 'a, b'}", "auth.roles", "as a list"],
    ["constructor: 1", "constructor", "not a known key"],
    ["aliases: {__proto__: [a]}", "aliases.__proto__", "reserved"],
    ["aliases: {a: [x], b: [x]}", "aliases.b", "already means a"],
    ['title: "a\\0"', "title", "control character"],
    ["timeout_ms: 5s", "timeout_ms", "whole number"],
    ["idempotent: yes", "idempotent", "true or false"],
    ["cost_per_call: 0.0000000001", "cost_per_call", "nine digits"],
    ["cost_per_call: -1", "cost_per_call", "amount"],
    ["reliability: 97", "reliability", "from 0 to 1"],
    ["example_queries: [{a: b}]", "example_queries[0]", "quotes"],
    ["input_schema: {title: str}", "input_schema.title", "must be a type", "string"],
    ["input_schema: {a: strng}", "input_schema.a", "must be a type", "string"],
    ["input_schema: {a: int(optional)}", "input_schema.a", "must be a type", "integer"],
    ["input_schema: {type: array, items: {}}", "input_schema.type", "must be object"],
    [schema("properties: {a: {type: text}}"), "input_schema.properties.a.type", "not one of", "string"],
    [schema("properties: {a: {write_only: true}}"), "input_schema.properties.a.write_only", "keyword", "writeOnly"],
    [schema("properties: {a: {required: true}}"), "input_schema.properties.a.required", "list of property names"],
    [schema("properties: {a: {pattern: '(a'}}"), "input_schema.properties.a.pattern", "Unterminated group"],
    [schema("properties: {a: {const: 1234567890123456789}}"), "input_schema.properties.a.const", "too many digits"],
    [schema("$ref: other.json"), "input_schema.$ref", "never fetched"],
    [schema("$ref: '#/constructor'"), "input_schema.$ref", "points to nothing"],
    [schema("$dynamicAnchor: a, not: {$dynamicAnchor: a}"), "input_schema.not", "dynamic anchor"],
    [schema("allOf: [{$ref: '#'}]"), "input_schema.allOf[0]", "refers to itself"],
    ["endpoint: {type: htp, url: x}", "endpoint.type", "one of http", "http"],
    ["endpoint: {type: peer, peer: p, capability: c}", "endpoint.type", "one of http"],
    ["endpoint: {type: http}", "endpoint.url", "is required"],
    ["endpoint: {url: 'localhost:80/a'}", "endpoint.url", "http://"],
    ["endpoint: {url: 'http://u:p@127.0.0.1/'}", "endpoint.url", "credential"],
    ["endpoint: {url: 'http://{host}/'}", "endpoint.url", "not in its host"],
    ["endpoint: {type: command, argv: [date]}", "endpoint", "reach link"],
    ["endpoint: {type: mcp, tool: t, argv: [date]}", "endpoint", "reach link"],
    ["endpoint: {type: sql, url: 'sqlite:a', query: q}", "endpoint", "reach link"],
    ["endpoint: {type: module, path: a.js}", "endpoint", "reach link"],
    ["name: again", "", 'key "name" twice'],
    ["domain: a: b", "", "put quotes"],
    ["domain: !Ref a", "", "Unresolved tag"],
    ["tags: *all", "", "starts with *"],
  ])("%s", (line, field, message, suggestion = undefined) => {
    const refusal = refusalOf(TOOL + line);
    expect(refusal.reason).toBe("invalid_declaration");
    expect(refusal.details.fields).toEqual([
      { file: "tools.yaml", line: 3, field, message: expect.stringContaining(message), suggestion },
    ]);
    expect(refusal.message).toContain(`tools.yaml:3: ${field}`);
  });

  const laughs = Array.from({ length: 30 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}]`).join("\n");
  test.each([
    ["a.yaml", "", /a.yaml:1: is empty/],
    ["a.yaml", "name：a", /is not a declaration/],
    ["a.yaml", "name: my tool\ndescription: d", /:1: name must be .*did you mean my_tool/],
    ["a.yaml", `\`\`\`yaml\n${TOOL}`, /Markdown fence/],
    ["a.yaml", "name: a", /description is required/],
    ["a.yaml", `${TOOL}---\n${TOOL}`, /a.yaml:4: name "parcel.track" is already declared at a.yaml:1/],
    ["a.yaml", "agent_id: a\ncapabilites: []", /:2: capabilites .*did you mean capabilities/],
    ["a.yaml", "capabilities:\n  - name: a\n    description: d\n    qsp: 1", /:4: capabilities\[0\].qsp .*qps/],
    ["a.yaml", "polcy: {}", /did you mean policy/],
    ["a.yaml", "policy:\nroles: {}", /:2: roles cannot stand beside `policy`/],
    [
      "a.yaml",
      "policy:\n  budget: {calls: 1, per: monthly}",
      /:2: policy.budget.per must be one of day, month \(did you mean month/,
    ],
    [
      "a.yaml",
      "policy:\n  rules:\n    - capability: a\n      require: params.a <",
      /:4: policy.rules\[0\].require does not compile/,
    ],
    ["a.yaml", "policy: {roles: {a: {}}}\n---\npolicy: {roles: {a: {}}}", /:3: policy.roles.a is also in an earlier/],
    ["a.yaml", `${TOOL}tags: &loop [*loop]`, /nested more than 64 deep/],
    ["a.yaml", `a0: &a0 x\n${laughs}`, /alias/],
    ["a.json", '[\n{"name": "a",\n "description": "d",\n "qps": -1}]', /a.json:4: \[0\].qps must be/],
    ["a.json", '{"name": "a"\n "description": "d"}', /a.json:2: is not valid JSON: comma expected/],
    ["a.json", '{"name": "a", "description": "d",\n"name": "b"}', /:2: has the key "name" twice/],
    ["a.json", "[".repeat(50_000), /nested too deeply/],
    ["a.jsonl", `${JSON_TOOL}\n{"name": "cut`, /a.jsonl:2: is not valid JSON/],
  ])("%s, case %#", (name, text, message) => {
    expect(refusalOf(text, name).message).toMatch(message);
  });

  test("a declaration past the size limit is refused", () => {
    expect(refusalOf(`${TOOL}title: ${"长".repeat(40)}`, "a.yaml", { maxDeclarationBytes: 150 }).message).toMatch(
      /past the limit of 150/,
    );
  });

  test("all problems are listed together, up to a hundred", () => {
    expect(
      refusalOf(`${TOOL}qps: x\nmax_attempts: 0\n---\nname: b`)
        .details.fields?.map(({ line }) => line)
        .sort(),
    ).toEqual([3, 4, 6]);
    expect(refusalOf("- 1\n".repeat(500)).message).toMatch(/and at least 90 more$/);
  });

  test("no value under any key crashes the loader", () => {
    const words =
      "name description agent auth roles tags aliases endpoint type url input_schema output_schema properties items required $ref enum policy agents rules budget per capabilities constructor toString __proto__ http object string #".split(
        " ",
      );
    const word = fc.constantFrom(...words);
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.oneof(word, fc.double(), fc.constantFrom(null, true)),
        fc.array(tie("value"), { maxLength: 2 }),
        fc.dictionary(word, tie("value"), { maxKeys: 3 }),
      ),
    }));
    fc.assert(
      fc.property(word, value, fc.boolean(), (key, each, isTool) => {
        try {
          load(JSON.stringify({ ...(isTool && { name: "a", description: "d" }), [key]: each }), "a.json");
        } catch (error) {
          expect(error).toBeInstanceOf(Refusal);
        }
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});

describe("printing", () => {
  function expectRoundTrip({ declarations, policy }: ReturnType<typeof load>) {
    const again = load(printDeclarations(declarations, policy), "again.yaml", { local: true });
    expect(withoutOrigins(again.declarations)).toEqual(withoutOrigins(declarations));
    expect(again.policy).toEqual(policy);
  }

  test("gives back every key, and nothing for nothing", () => {
    for (const text of [EVERYTHING, "[]", "policy: {}", `${TOOL}input_schema: {}`])
      expectRoundTrip(load(text, "a.yaml", { local: true }));
  });

  test("gives back any text", () => {
    const odd = fc.constantFrom(
      "1.10",
      "null",
      "<<",
      "---",
      "\n",
      "\r",
      " ",
      "\t",
      "#",
      ": ",
      "\u2028",
      "\u0085",
      "\uFEFF",
      "'",
      "\0",
      "运",
    );
    const text = fc.array(fc.oneof(odd, fc.string()), { maxLength: 5 }).map((parts) => parts.join(""));
    fc.assert(
      fc.property(text, (each) => {
        const properties = each === "__proto__" ? {} : { [each]: { const: each } };
        const tool = {
          name: "a",
          description: `x${each.replace(/\p{Cc}/gu, "\n")}`,
          input_schema: { type: "object", properties },
          endpoint: { type: "command", argv: ["a", each] },
        };
        expectRoundTrip(load(JSON.stringify(tool), "a.json", { local: true }));
      }),
      { seed: 1, numRuns: 400 },
    );
  });

  test.skipIf(!hasShared)("the sample forms and catalogues load unchanged", async () => {
    const samples = loadFiles(await readSourceFiles([`${SHARED}/declarations`]), { local: true });
    expect(samples.declarations).toHaveLength(5);
    expectRoundTrip(samples);
    for (const set of readdirSync(`${SHARED}/routing`).filter((name) => !name.includes("."))) {
      const files = await readSourceFiles([`${SHARED}/routing/${set}/capabilities.jsonl`]);
      const written = (files[0]?.text ?? "")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
      const loaded = loadFiles(files).declarations.map(({ capability, offer }) => [capability.name, offer.inputSchema]);
      expect(
        JSON.stringify(loaded) === JSON.stringify(written.map((each) => [each.name, each.input_schema])),
        set,
      ).toBe(true);
    }
  });
});

describe("names", () => {
  test("admit any script, and nothing that a path or a pattern would read", () => {
    for (const name of ["发票.查询", "external:booking", "Api_v2-get"])
      expect([name, name]).toEqual([CAPABILITY_NAME.exec(name)?.[0], AGENT_NAME.exec(name)?.[0]]);
    for (const name of ["", "a/b", "a\\b", "a*", "a b", "a\u3000b", "a\n", "a\0", "a\u200b", "..", "-a"])
      expect(name).not.toMatch(CAPABILITY_NAME);
  });

  test("near ones come best first, and far ones not at all", () => {
    const known = ["send_mail", "query_order", "query_weather_info", "天气查询"];
    expect(nearNames("query_weather", known, 1)).toEqual([{ name: "query_weather_info", similarity: 0.8 }]);
    expect(nearNames("sendMail", known, 3)).toEqual([{ name: "send_mail", similarity: 1 }]);
    expect(nearNames("查天气", known, 3)[0]?.name).toBe("天气查询");
    expect(nearNames("cello", known, 3)).toEqual([]);
  });
});
