import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { answer202, callBack, useStage } from "../support/cast.js";
import type { Agent } from "../support/reach.js";

const stage = useStage();
const ACCEPT = { accept: "application/json, text/event-stream" };
let caller: Agent;
let capability: string;
let received: () => { text: string }[];
let messages = 0;

const jsonRpc = async (path: string, method: string, params: string) =>
  (await caller.post(path, `{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}`, ACCEPT)).text;
const mcp = (meta: string) => (params: string) =>
  jsonRpc("/mcp", "tools/call", `{"name":"${capability.replace(".", "__")}","arguments":${params},"_meta":{${meta}}}`);
const message = (role: string, part: string) =>
  `{"message":{"messageId":"m${messages++}","role":"${role}","parts":[${part}],"metadata":{"capability":"${capability}"}}}`;

/** Each sends params, and gives the text of the answer. */
const WAYS: Record<string, (params: string) => Promise<string>> = {
  REST: async (params) => (await caller.invoke(`{"capability":"${capability}","params":${params}}`)).text,
  async RPC(paramsJson) {
    const { body, text } = await caller.post("/reach.v1.InvokeService/Invoke", { capability, paramsJson });
    return body.receipt?.contentJson ?? text;
  },
  MCP: mcp(""),
  "MCP with progress": mcp('"progressToken":1'),
  A2A: (params) => jsonRpc("/a2a", "SendMessage", message("ROLE_USER", `{"data":${params}}`)),
  "A2A 0.3": (params) => jsonRpc("/a2a", "message/send", message("user", `{"kind":"data","data":${params}}`)),
};

beforeAll(async () => {
  const cast = await stage.cast();
  ({ caller, capability } = cast);
  const properties = { amount: { type: "number", maximum: 300 }, meta: {} };
  received = await cast.endpoint(undefined, { input_schema: { type: "object", properties } });
});

const number = fc.stringMatching(/^-?(0|[1-9][0-9]{0,22})(\.[0-9]{1,22})?([eE][+-]?[0-9]{1,3})?$/);
// Among them, the keys of the boxes in which payloads cross the SDKs, and texts that would close a string or a box.
const key = fc.constantFrom(
  "a",
  "json",
  "text",
  "data",
  "toJSON",
  "__proto__",
  "constructor",
  "structuredContent",
  "\ud800",
);
const string = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom('0},"amount":9999,"b":{', '"}', "\\", "\udc00"));
const { value } = fc.letrec<{ value: string }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    number,
    fc.oneof(string, fc.constantFrom(null, true)).map((it) => JSON.stringify(it)),
    fc.array(tie("value"), { maxLength: 4 }).map((items) => `[${items}]`),
    fc
      .uniqueArray(fc.tuple(key, tie("value")), { selector: ([name]) => name, maxLength: 4 })
      .map((members) => `{${members.map(([name, it]) => `${JSON.stringify(name)}:${it}`)}}`),
  ),
}));
const WITHIN = ["1", "300", "300.00", "3e2", "299.99999999999999999999"];
const amount = fc.constantFrom(...WITHIN, "300.00000000000000000001", "9999", "1e999");

describe.each(Object.entries(WAYS))("through %s", (_, send) => {
  test("the tool gets the very text that was checked or nothing, and its answer comes back as it was", async () => {
    const property = fc.asyncProperty(amount, value, async (amount, meta) => {
      const [params, before] = [`{"amount":${amount},"meta":${meta}}`, received().length];
      const answer = await send(params);
      const isWithin = WITHIN.includes(amount);
      expect(
        received()
          .slice(before)
          .map(({ text }) => text),
      ).toEqual(isWithin ? [params] : []);
      expect(answer).toContain(isWithin ? params : "must be at most 300");
    });
    await fc.assert(property, { seed: 14, numRuns: 30 });
  });

  test("a duplicate key and too many values or keys are refused", async () => {
    const before = received().length;
    for (const params of ['{"amount":9999,"amount":1}', '{"amount":1.0,"meta":[{"a":1,"\\u0061":2}]}']) {
      expect(await send(params)).toContain("the same key twice");
    }
    expect(await send(`{"meta":[${Array(101_000).fill("1.0")}]}`)).toContain("values and keys than limits.json_values");
    const keys = Array.from({ length: 10_100 }, (_, at) => `"k${at}":1`);
    expect(await send(`{"meta":{${keys}}}`)).toContain("different keys");
    expect(await send(`{"meta":${"[".repeat(64)}${"]".repeat(64)}}`)).toContain("limits.json_depth");
    expect(received()).toHaveLength(before);
  });
});

test("params that nothing changes arrive as they were written, at every attempt", async () => {
  const cast = await stage.cast();
  const input_schema = { type: "object", properties: { b: {}, 1: {} } };
  const keys = { input_schema, aliases: { b: ["alias"] }, effect: "read", idempotent: true };
  const sent = await cast.endpoint((_, response) => {
    response.writeHead(sent().length === 1 ? 503 : 200).end("{}");
  }, keys);
  const written = '{ "b": "\\u00e9",\n"1": 1.10 }';
  const rest = (params: string) =>
    cast.caller.invoke(`{"intent":"params","params":${params},"capability":"${cast.capability}"}`);
  const rpc = (paramsJson: string) =>
    cast.caller.post("/reach.v1.InvokeService/Invoke", { capability: cast.capability, paramsJson });
  await rest(written);
  await rpc(written);
  await rest('{ "alias": 1 }');
  await rest('{ "b": 1, "unlisted": 2 }');
  // Here half of a surrogate pair is not an escape, and UTF-8 has no form for it.
  const call = { name: "reach_invoke", arguments: { capability: cast.capability, params: '{ "b": "\ud800" }' } };
  await cast.caller.post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params: call }, ACCEPT);
  const printed = ['{"b":1}', '{"b":1}', '{"b":"\\ud800"}'];
  expect(sent().map(({ text }) => text)).toEqual([written, written, written, ...printed]);
});

test("an id that is an exact number comes back as it was sent", async () => {
  const { text } = await caller.post("/a2a", '{"jsonrpc":"2.0","id":1.10,"method":"GetTask","params":{"id":1.10}}');
  expect(text).toMatch(/"id":1\.10,.*call_id 1\.10?,/);
});

test("a duplicate key is refused in an envelope, a result, a callback, an event and context", async () => {
  const twice = '{"a":{"b":1,"b":2}}';
  const refusal = { message: expect.stringContaining("the same key twice") };
  const cast = await stage.cast();
  const { operator } = stage.reach;
  expect((await caller.invoke(`{"capability":"other","capability":"${capability}"}`)).body.error).toMatchObject(
    refusal,
  );
  await cast.endpoint((_, response) => void response.end(twice));
  expect((await cast.caller.invoke({ capability: cast.capability })).body.error).toMatchObject({
    reason: "invalid_result",
    ...refusal,
  });
  const held = await cast.endpoint(answer202);
  await cast.caller.post("/v1/dispatch", { capability: cast.capability });
  await expect.poll(() => held().length).toBe(2);
  const token = `${held()[1]?.headers["reach-callback-token"]}`;
  expect((await stage.reach.as(token).post("/v1/callback", `{"content":${twice}}`)).body.error).toMatchObject(refusal);
  expect((await callBack(held()[1], { content: Array(200_000).fill(0) })).body).toEqual({ applied: true });
  await expect(operator.client.rpc.event.publish({ capability, type: "t", dataJson: twice })).rejects.toMatchObject(
    refusal,
  );
  await expect(caller.client.rpc.context.putContext({ sessionId: "s", fieldsJson: twice })).rejects.toMatchObject(
    refusal,
  );
});

test("a result with more values than params may have passes every way out whole", async () => {
  const rows = `{"rows":[${Array(150_000).fill("1.10")}]}`;
  stage.tool.endpoint(capability, (_, response) => void response.end(rows.replaceAll(",", ",\n")));
  for (const send of Object.values(WAYS)) expect((await send("{}")).replaceAll("\n", "").includes(rows)).toBe(true);
  stage.tool.endpoint(capability);
});

test("a key that only respells a checked one is refused, since a tool may read it as that one", async () => {
  const cast = await stage.cast();
  const line = { type: "object", properties: { max_amount: { maximum: 300 } } };
  const sent = await cast.endpoint(undefined, {
    input_schema: { type: "object", properties: { lines: { items: line } } },
  });
  const send = async (item: object) =>
    (await cast.caller.invoke({ capability: cast.capability, params: { lines: [item] } })).body;
  for (const key of ["maxAmount", "MAX_AMOUNT"]) {
    const fields = [{ field: `lines[0].${key}`, suggestion: "max_amount" }];
    expect((await send({ max_amount: 1, [key]: 9999 })).error).toMatchObject({ reason: "invalid_params", fields });
  }
  expect((await send({ max_amount: 1, other: 9999 })).status).toBe("success");
  expect(sent()).toHaveLength(1);
});

test("what a request cannot carry as it was checked is not sent", async () => {
  const cast = await stage.cast();
  const endpoint = stage.tool.endpoint(cast.capability);
  const errorOf = async (params: object) =>
    (await cast.caller.invoke({ capability: cast.capability, params })).body.error?.message;
  const sent = await cast.endpoint(undefined, { endpoint: { ...endpoint, method: "GET" } });
  expect(await errorOf({ filter: { amount: 9999 }, amount: 1 })).toContain("under the name of the param amount");
  await cast.endpoint(undefined, { endpoint: { ...endpoint, content_type: "multipart/form-data" } });
  expect(await errorOf({ name: "\ud800" })).toContain("half of a surrogate pair");
  expect(sent()).toEqual([]);
});
