import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { create, toBinary } from "@bufbuild/protobuf";
import { MockLanguageModelV3 } from "ai/test";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { answer } from "../../examples/vercel-ai/agent.mjs";
import { GetExportedResponseSchema } from "../../gen/reach/v1/federation_pb.js";
import { REGISTERED, startLink, stopLinks } from "../link/support.js";
import { type Agent, startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";
import { federate, newTenant } from "../trust/support.js";
import { callTool, closeAll, connectMcp, type Loose } from "./support.js";

let reach: TestReach;
let tool: TestTool;

beforeAll(async () => {
  [reach, tool] = await Promise.all([startReach({ config: { federation: { sync_seconds: 0.5 } } }), startTool()]);
});
afterAll(async () => {
  await Promise.all([closeAll(), stopLinks()]);
  await Promise.all([reach.stop(), tool.stop()]);
  expect(reach.output()).not.toContain('"level":"error"');
});

async function newShop() {
  const tenant = await newTenant(reach);
  const endpoint = tool.endpoint(tenant.name);
  const forms = [
    { name: "parcel.track", description: "Where a parcel is", effect: "read", endpoint },
    { name: "order.cancel", description: "Cancel an order", effect: "write", endpoint },
    { name: "account.erase", description: "Erase an account", effect: "destructive", endpoint },
  ];
  await tenant.admin.apply(forms);
  return { ...tenant, forms, ran: () => tool.received(tenant.name).map(({ body }) => body) };
}

const cancelling = (order: string) => ({ intent: `cancel order ${order}`, params: { order } });
const effectsOf = async ({ client }: Agent) =>
  Object.fromEntries((await client.capabilities()).map(({ name, effect }) => [name, effect]));

test("a model of the Vercel AI SDK confirms a write through /mcp, and need not the next time", async () => {
  const { admin, ran } = await newShop();
  async function stepsToCancel(order: string): Promise<number> {
    const model = new MockLanguageModelV3({
      async doGenerate({ prompt }): Promise<Loose> {
        const output = (prompt.findLast(({ role }) => role === "tool") as Loose)?.content[0].output;
        const { request_id, error, next, status } = output ? JSON.parse(output.value[0].text) : ({} as Loose);
        if (error) expect([error.candidates[0].effect, next]).toEqual(["write", expect.stringContaining("request_id")]);
        const input = JSON.stringify({ ...cancelling(order), request_id, capability: error?.candidates[0].capability });
        const part = status
          ? { type: "text", text: status }
          : { type: "tool-call", toolCallId: randomUUID(), toolName: "reach_invoke", input };
        const usage = { inputTokens: {}, outputTokens: {} };
        return { content: [part], finishReason: { unified: status ? "stop" : "tool-calls" }, usage, warnings: [] };
      },
    });
    expect(await answer(model, "Cancel it", { REACH_URL: reach.url, REACH_TOKEN: admin.token })).toBe("success");
    return model.doGenerateCalls.length;
  }
  expect([await stepsToCancel("SO1"), await stepsToCancel("SO2")]).toEqual([3, 2]);
  expect(ran()).toEqual([{ order: "SO1" }, { order: "SO2" }]);
});

test("/mcp shows each effect, in a search and as a plain tool's hints", async () => {
  const { admin } = await newShop();
  const client = await connectMcp(`${reach.url}/mcp?tools=plain`, admin.token);
  const { structuredContent } = await callTool(client, "reach_search", { intent: "erase an account" });
  expect(structuredContent).toMatchObject({ decision: "ambiguous" });
  expect(structuredContent.candidates[0]).toMatchObject({ capability: "account.erase", effect: "destructive" });
  expect((await client.listTools()).tools.slice(4).map(({ name, annotations }) => [name, annotations])).toEqual([
    ["account__erase", { readOnlyHint: false, destructiveHint: true }],
    ["order__cancel", { readOnlyHint: false, destructiveHint: false }],
    ["parcel__track", { readOnlyHint: true, destructiveHint: false }],
  ]);
});

test("an A2A client confirms a write under the same messageId", async () => {
  const { admin, ran } = await newShop();
  async function send(more: object = {}): Promise<Loose> {
    const parts = [{ text: "cancel order SO1" }, { data: { order: "SO1" } }];
    const params = { message: { messageId: "m1", role: "ROLE_USER", parts, ...more } };
    const request = { jsonrpc: "2.0", id: 1, method: "SendMessage", params };
    return (await admin.post("/a2a", request, { "a2a-version": "1.0" })).body.result.task;
  }
  const { status, contextId } = await send();
  expect(status.state).toBe("TASK_STATE_REJECTED");
  expect(status.message.parts[0].text).toContain("same messageId");
  expect(status.message.parts[1].data.error.candidates[0]).toMatchObject({ effect: "write" });
  const confirmed = await send({ contextId, metadata: { capability: "order.cancel" } });
  expect(confirmed.status.state).toBe("TASK_STATE_COMPLETED");
  expect((await send()).id).toBe(confirmed.id);
  expect(ran()).toEqual([{ order: "SO1" }]);
});

test("the SDK's signal ends the wait for choose, and nothing runs", async () => {
  const { admin, ran } = await newShop();
  const stop = new AbortController();
  const choose = () => new Promise<never>(() => stop.abort());
  const invoked = admin.client.invoke({ ...cancelling("SO1"), requestId: "r", choose, signal: stop.signal });
  await expect(invoked).rejects.toMatchObject({ name: "AbortError", requestId: "r" });
  expect(ran()).toEqual([]);
});

test("Link carries the effect that an endpoint gives, though Reach never sees the endpoint", async () => {
  const { admin, agent } = await newTenant(reach);
  const sql = { type: "sql", url: "sqlite:shop.db", query: "select 1" };
  const file = [
    { name: "sales", description: "Sales by month", endpoint: sql },
    { name: "number.get", description: "Get the next number", endpoint: { ...sql, write: true } },
    { name: "cache", description: "The cache", endpoint: { url: tool.url, method: "DELETE" } },
    { name: "date", description: "Today", effect: "read", endpoint: { type: "command", argv: ["date"] } },
  ];
  const { token } = await agent("sidecar", { provide: ["*"] });
  const prepare = (folder: string) => writeFileSync(join(folder, "shop.db"), "");
  await startLink({ url: reach.url, token, file, prepare, ready: REGISTERED });
  expect(await effectsOf(admin)).toEqual({ sales: "read", "number.get": "write", cache: "destructive", date: "read" });
});

test("an export carries its effect outside the declaration, and never its auto_route: true", async () => {
  const [ours, theirs] = await Promise.all([newTenant(reach), newShop()]);
  await theirs.admin.apply({ ...theirs.forms[1], auto_route: true, written_examples: ["call it off"] });
  const token = await federate(theirs, ours, ["*"]);
  expect(await effectsOf(ours.admin)).toEqual({
    "external:account.erase": "destructive",
    "external:order.cancel": "write",
    "external:parcel.track": "read",
  });
  // A peer of 0.1.0 refuses a declaration with any other key of these.
  const { capabilities } = await reach.as(token).client.rpc.federation.getExported({});
  const keys = new Set(capabilities.flatMap(({ declarationYaml }) => Object.keys(parse(declarationYaml))));
  expect([...keys]).toEqual(["name", "description", "accepts_intent"]);
});

test("a peer's change towards destructive holds at once, and one towards read waits for an admin", async () => {
  const [ours, theirs] = await Promise.all([newTenant(reach), newShop()]);
  await federate(theirs, ours, ["parcel.track", "order.cancel"]);
  const [track, cancel] = theirs.forms;
  await theirs.admin.apply([
    { ...track, effect: "destructive" },
    { ...cancel, effect: "read" },
  ]);
  const { registry } = ours.admin.client.rpc;
  await expect
    .poll(() => registry.listPending({}))
    .toMatchObject({ changes: [{ kind: "effect", capability: "external:order.cancel" }] });
  await expect
    .poll(() => effectsOf(ours.admin))
    .toEqual({ "external:order.cancel": "write", "external:parcel.track": "destructive" });
  await registry.decidePending({ ids: (await registry.listPending({})).changes.map(({ id }) => id), accept: true });
  expect(await effectsOf(ours.admin)).toMatchObject({ "external:order.cancel": "read" });
});

test("a peer that sends no effect gives a write, and cannot opt in to routing it", async () => {
  const { admin } = await newTenant(reach);
  const form = { name: "order.query", description: "Show an order", effect: "read", auto_route: true };
  const capabilities = [{ name: form.name, declarationYaml: JSON.stringify(form) }];
  const exported = create(GetExportedResponseSchema, { version: "1", network: "n", capabilities });
  tool.endpoint("old/reach.v1.FederationService/GetExported", (_, response) => {
    response.writeHead(200, { "content-type": "application/proto" }).end(toBinary(GetExportedResponseSchema, exported));
  });
  await admin.client.rpc.federation.addPeer({ name: "old", url: `${tool.url}/old/`, token: "reach_any" });
  expect((await admin.invoke({ intent: "show an order", params: { order: "SO1" } })).body.error).toMatchObject({
    reason: "ambiguous",
    candidates: [{ capability: "external:order.query", effect: "write" }],
  });
});
