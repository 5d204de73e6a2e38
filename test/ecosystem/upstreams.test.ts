import { exec } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { AgentCard, Message } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import { MockLanguageModelV3 } from "ai/test";
import express from "express";
import { middleware } from "express-openapi-validator";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { answer } from "../../examples/vercel-ai/agent.mjs";
import { type Agent, CLI, startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";
import { serveEverything } from "./everything.js";
import { expectEverythingToAsk } from "./everything-asks.js";
import { callTool, closeAll, connectMcp, hasShared, type Loose, REVISIONS, SHARED, serve } from "./support.js";

let reach: TestReach;
let tool: TestTool;
let everything: string;
let museum: string;
const museumApp = express();

beforeAll(async () => {
  [tool, everything, museum] = await Promise.all([startTool(), serveEverything(), serve(museumApp)]);
  const basic = { type: "basic", username: "guide", password: "s3cret-word", agents: ["*"], url_prefixes: [museum] };
  reach = await startReach({ config: { credentials: { museum: { ...basic, tenant: "museum" } } } });
});
afterAll(async () => {
  await Promise.all([reach.stop(), tool.stop()]);
  await closeAll();
  expect(reach.output()).not.toContain('"level":"error"');
});

const adminOf = (tenant: string) => reach.agent("admin", { tenant, roles: ["admin"], hosts: ["127.0.0.1"] });

async function importAndApply(admin: Agent, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await admin.cli("import", ...args);
  expect(code, stderr).toBe(0);
  await admin.apply(stdout);
  return stdout;
}

describe.concurrent("the commands of docs/importing.md", () => {
  const page = readFileSync(new URL("../../docs/importing.md", import.meta.url), "utf8");
  const [fromOpenApi = "", fromMcp = ""] = [...page.matchAll(/```sh\n([^`]+)```/g)].map((block) => block[1]);

  async function run(commands: string, tenant: string, url: string): Promise<string> {
    expect(commands.trim().split("\n")).toHaveLength(3);
    const cwd = mkdtempSync(join(tmpdir(), "reach-import-"));
    const paths = `{/orders: {get: {operationId: listOrders, summary: List the open orders, responses: {200: {description: ok}}}}}`;
    writeFileSync(join(cwd, "orders.yaml"), `openapi: 3.0.3\ninfo: {title: Orders, version: "1"}\npaths: ${paths}\n`);
    const env = { NODE: process.execPath, CLI, REACH_URL: reach.url, REACH_TOKEN: (await adminOf(tenant)).token };
    const script = `set -e; reach() { "$NODE" "$CLI" "$@"; }\n${commands.replace(/http:\/\/127\.0\.0\.1:\d+/, url)}`;
    return (await promisify(exec)(script, { cwd, env })).stdout;
  }

  test("lead from an OpenAPI file to a call by intent", async () => {
    tool.endpoint("v1/orders", () => ({ open: ["A-17"] }));
    expect(await run(fromOpenApi, "docs-openapi", tool.url)).toContain("A-17");
  });

  test("lead from an MCP server to a call by intent", async () => {
    expect(await run(fromMcp, "docs-mcp", everything)).toContain("The sum of 2 and 3 is 5");
  });
});

test("server-everything answers through /mcp as it does directly", async () => {
  const admin = await adminOf("everything");
  await importAndApply(admin, "mcp", `${everything}/mcp`);
  const direct = await connectMcp(`${everything}/mcp`, "none", REVISIONS[1]);
  const client = await connectMcp(`${reach.url}/mcp?tools=plain`, admin.token);
  const calls: [string, object][] = [
    ["echo", { message: "你好" }],
    ["get-tiny-image", {}],
    ["get-annotated-message", { messageType: "error", includeImage: true }],
    ["get-resource-links", { count: 2 }],
    ["get-structured-content", { location: "Chicago" }],
  ];
  for (const [name, args] of calls) {
    const [{ _meta, ...through }, expected] = [await callTool(client, name, args), await callTool(direct, name, args)];
    expect(through).toEqual(expected);
  }
  const invoked = await callTool(client, "reach_invoke", { capability: "get-tiny-image" });
  expect(invoked.content.slice(1)).toEqual((await callTool(direct, "get-tiny-image")).content);
});

test("server-everything's questions reach their own calls, and its task is followed", async () => {
  const admin = await adminOf("everything-asks");
  await importAndApply(admin, "mcp", `${everything}/mcp`);
  await expectEverythingToAsk(expect, admin, "", true);
});

test("an agent on the A2A SDK is imported from its card, and takes an intent", async () => {
  const app = express();
  const url = await serve(app);
  const card = AgentCard.fromJSON({
    name: "clerk",
    capabilities: {},
    supportedInterfaces: [{ url: `${url}/rpc/v1`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    skills: [{ id: "convert", name: "Convert", description: "Convert money", examples: ["convert euros to yen"] }],
  });
  const executor: AgentExecutor = {
    async execute({ userMessage }, bus) {
      const parts = [{ text: `heard ${userMessage.parts[0]?.content?.value}` }];
      bus.publish(AgentEvent.message(Message.fromJSON({ messageId: "m", role: "ROLE_AGENT", parts })));
    },
    cancelTask: async () => {},
  };
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.use("/rpc/v1", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  const admin = await adminOf("a2a");
  await importAndApply(admin, "a2a", url);
  expect((await admin.invoke({ intent: "convert euros to yen" })).body.content).toBe("heard convert euros to yen");
});

test("a model of the Vercel AI SDK learns what is missing, and gets its result", async () => {
  const admin = await adminOf("vercel");
  await admin.apply({
    name: "parcel.track",
    description: "Track a parcel",
    example_queries: ["where is my parcel"],
    input_schema: { waybill_id: "string" },
    endpoint: tool.endpoint("track", ({ body }) => ({ at: `${body.waybill_id} is in Lyon` })),
  });
  const model = new MockLanguageModelV3({
    async doGenerate({ prompt }): Promise<Loose> {
      const output = (prompt.findLast(({ role }) => role === "tool") as Loose)?.content[0].output;
      const { error, content } = output ? JSON.parse(output.value[0].text) : ({} as Loose);
      const input = JSON.stringify({
        intent: "where is my parcel",
        params: error && { [error.fields[0].field]: "W1" },
      });
      const part = content
        ? { type: "text", text: content.at }
        : { type: "tool-call", toolCallId: randomUUID(), toolName: "reach_invoke", input };
      const usage = { inputTokens: {}, outputTokens: {} };
      return { content: [part], finishReason: { unified: content ? "stop" : "tool-calls" }, usage, warnings: [] };
    },
  });
  expect(await answer(model, "Where is W1?", { REACH_URL: reach.url, REACH_TOKEN: admin.token })).toBe("W1 is in Lyon");
  expect(model.doGenerateCalls).toHaveLength(3);
});

describe.skipIf(!hasShared)("real documents", () => {
  test("an operation says which credential it needs, and calls carry the one that is named", async () => {
    const apiSpec = join(SHARED, "imports/openapi/museum.yaml");
    museumApp.use(middleware({ apiSpec, validateApiSpec: false }), ({ headers }, response) => {
      response.json({ signedIn: headers.authorization === `Basic ${btoa("guide:s3cret-word")}` });
    });
    const admin = await adminOf("museum");
    const source = ["openapi", apiSpec, "--base-url", `${museum}/_mock/docs/openapi/museum-api`];
    const hours = async () => (await admin.invoke({ capability: "getMuseumHours" })).body;
    expect(await importAndApply(admin, ...source)).toMatch(
      /^# Needs the credential MuseumPlaceholderAuth \(type: basic/m,
    );
    expect((await hours()).status).toBe("failed");
    expect(await importAndApply(admin, ...source, "--credential", "museum")).not.toContain("# Needs");
    expect((await hours()).content).toEqual({ signedIn: true });
  });

  test("with 4,076 capabilities the default tools/list is under 4 KB, and the plain one is paged", async () => {
    const admin = await adminOf("large");
    const text = readFileSync(join(SHARED, "routing/seal-tools/capabilities.jsonl"), "utf8");
    await admin.client.apply([{ name: "capabilities.jsonl", text }]);
    expect((await admin.get("/v1/capabilities?page_size=1")).body.total).toBe(4076);
    const accept = { accept: "application/json, text/event-stream" };
    const list = await admin.post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/list" }, accept);
    expect(list.text).toContain("reach_invoke");
    expect(list.text).not.toContain("nextCursor");
    expect(Buffer.byteLength(list.text)).toBeLessThan(4000);
    const { tools } = await (await connectMcp(`${reach.url}/mcp?tools=plain`, admin.token)).listTools();
    expect(new Set(tools.map(({ name }) => name)).size).toBe(4080);
  });
});
