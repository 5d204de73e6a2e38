import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { fromJsonSchema, McpServer, Server } from "@modelcontextprotocol/server";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { importMcpTools } from "../../src/declarations/importers/mcp.js";
import { printDeclarations } from "../../src/declarations/print.js";
import { callTool, closeAll, connectMcp, type Loose, newClient, serve, serveMcp } from "../ecosystem/support.js";
import { clusterConfig, onCluster, startReach, type TestReach } from "../support/reach.js";
import { latch } from "../support/tool.js";

// On a cluster, two replicas follow the same servers.
let replicas: TestReach[];
let reach: TestReach;
beforeAll(async () => {
  const config = { ...(onCluster ? await clusterConfig() : {}), mcp: { sync_seconds: 1 } };
  replicas = await Promise.all((onCluster ? [1, 2] : [1]).map(() => startReach({ config })));
  reach = replicas[0] as TestReach;
});
afterAll(async () => {
  await Promise.all(replicas.map((replica) => replica.stop()));
  await closeAll();
  for (const replica of replicas) expect(replica.output()).not.toContain('"level":"error"');
});

const tool = (name: string, more: object = {}): Loose => ({
  name,
  description: `Does ${name}`,
  inputSchema: { type: "object" },
  ...more,
});
const IMAGE = { type: "image", data: "AAAA", mimeType: "image/png" };
const yamlOf = (tools: Loose[], url: string, prefix = "up") =>
  printDeclarations(importMcpTools({ tools }, { endpoint: { url }, prefix }).declarations);

async function follow(tenant: string, tools: Loose[], edit = (yaml: string) => yaml) {
  const upstream = { tools, lists: 0, nextCursor: undefined as string | undefined };
  const url = await serveMcp(() => {
    const server = new Server({ name: "upstream", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", () => {
      upstream.lists++;
      return { tools: upstream.tools, nextCursor: upstream.nextCursor };
    });
    server.setRequestHandler("tools/call", () => ({ content: [IMAGE as Loose], structuredContent: { total: 3 } }));
    return server;
  });
  const admin = await reach.agent("admin", { tenant, roles: ["admin"], hosts: ["127.0.0.1"] });
  const yaml = edit(yamlOf(tools, url));
  await admin.apply(yaml);
  /** Some replica has then finished a whole turn, since each starts its next only after its last. */
  const turn = async () => {
    const from = upstream.lists;
    await vi.waitUntil(() => upstream.lists > from + replicas.length, { timeout: 100_000 });
  };
  await turn();
  return {
    upstream,
    admin,
    yaml,
    turn,
    get: async (name: string) =>
      (await admin.get("/v1/capabilities")).body.capabilities.find((one: Loose) => one.name === name),
    audit: async () =>
      (await admin.client.rpc.admin.listAudit({})).rows
        .filter(({ action }) => action.startsWith("upstream."))
        .map(({ action, subject, basis }) => [action, subject, ...basis.split("; ").slice(1)].join(" "))
        .sort(),
  };
}

test.concurrent("a change is followed and audited once, but a text written by hand stays", async ({ expect }) => {
  const readOnly = { annotations: { readOnlyHint: true } };
  const { upstream, admin, yaml, get, audit, turn } = await follow(
    "changes",
    [tool("a", readOnly), tool("b")],
    (text) => text.replace("Does b", "My own words"),
  );
  const inputSchema = { type: "object", required: ["id"] };
  upstream.tools = ["a", "b"].map((name) => tool(name, { description: "New", inputSchema }));
  const changes = [
    "upstream.change up.a description input_schema readOnlyHint",
    "upstream.change up.b description input_schema",
  ];
  await expect.poll(audit).toEqual(changes);
  expect(await get("up.a")).toMatchObject({ description: "New", offers: [{ idempotent: false }] });
  expect(await get("up.b")).toMatchObject({ description: "My own words", offers: [{ input_schema: inputSchema }] });
  // The old file is no edit by hand.
  await admin.apply(yaml);
  await expect.poll(() => get("up.a")).toMatchObject({ description: "New", offers: [{ idempotent: false }] });
  await turn();
  expect(await audit()).toEqual(changes);
});

test.concurrent("a tool that goes is disabled until it is back, and a new one waits for an admin", async ({
  expect,
}) => {
  const { upstream, admin, get, audit } = await follow("comings", [tool("a"), tool("b")]);
  upstream.tools = [
    tool("a"),
    tool("c"),
    tool("broken", { inputSchema: { type: "object", required: ["x"], properties: { x: { type: "text" } } } }),
  ];
  await expect.poll(audit).toEqual(["upstream.add up.c", "upstream.remove up.b"]);
  const status = async (capability: string) => (await admin.invoke({ capability })).status;
  await expect.poll(() => Promise.all(["up.a", "up.b", "up.c"].map(status))).toEqual([200, 503, 503]);
  expect(await get("up.broken")).toBeUndefined();
  expect((await admin.cli("enable", "up.c")).code).toBe(0);
  upstream.tools = ["a", "b", "c"].map((name) => tool(name));
  await expect.poll(() => Promise.all(["up.b", "up.c"].map(status))).toEqual([200, 200]);
});

test.concurrent("a server that hangs, crashes or loops affects only itself", async ({ expect }) => {
  const [looping, { upstream, admin, get }] = await Promise.all([
    follow("looping", [tool("a"), tool("b")]),
    follow("neighbours", [tool("a")]),
  ]);
  Object.assign(looping.upstream, { tools: [tool("a")], nextCursor: "again" });
  const reached = new Set<string>();
  await admin.apply(yamlOf([tool("a")], await serve(() => reached.add("hangs")), "hangs"));
  await admin.apply(
    yamlOf([tool("a")], await serve(({ socket }) => reached.add("crashes") && socket.destroy()), "crashes"),
  );
  await expect.poll(() => reached.size).toBe(2);
  await expect.poll(reach.output).toContain("does not end");
  upstream.tools = [tool("a", { description: "New" })];
  await expect.poll(() => get("up.a")).toMatchObject({ description: "New" });
  expect((await admin.invoke({ capability: "up.a" })).status).toBe(200);
  expect((await looping.get("up.b")).offers[0].disabled).toBe(false);
});

test.concurrent("an image beside structured content arrives, and the output schema still holds", async ({ expect }) => {
  const requiring = (field: string) => ({ outputSchema: { type: "object", required: [field] } });
  const { admin } = await follow("images", [tool("chart", requiring("total")), tool("wrong", requiring("other"))]);
  const whole = { content: [IMAGE], structuredContent: { total: 3 } };
  expect((await admin.invoke({ capability: "up.chart" })).body.content).toEqual(whole);
  expect((await admin.invoke({ capability: "up.wrong" })).body.error.reason).toBe("invalid_result");
  const client = await connectMcp(`${replicas.at(-1)?.url}/mcp`, admin.token);
  expect(await callTool(client, "up__chart")).toMatchObject(whole);
});

test.concurrent("a param that the server wants in a header gets there", async ({ expect }) => {
  const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
  const url = await serveMcp(() => {
    const server = new McpServer({ name: "regional", version: "1" });
    server.registerTool("where", { inputSchema: fromJsonSchema(inputSchema as Loose) }, ({ region }: Loose) => ({
      content: [{ type: "text", text: region }],
    }));
    return server;
  });
  const admin = await reach.agent("admin", { tenant: "headers", roles: ["admin"], hosts: ["127.0.0.1"] });
  await admin.apply(yamlOf([tool("where", { inputSchema })], url));
  const { body } = await admin.invoke({ capability: "up.where", params: { region: "eu" } });
  expect(body.error ?? body.content).toBe("eu");
});

test.concurrent("a cancellation of the older revision stops a call that another replica took", async ({ expect }) => {
  const agent = await reach.agent("worker", { tenant: "cancels", provide: ["job"], scopes: ["job"] });
  const stop = new AbortController();
  const stopped = latch<string>();
  const serving = await agent.client.provide({ name: "job", description: "Work slowly" }, ({ signal }) => {
    signal.addEventListener("abort", () => stopped.open("stopped"));
    stop.abort();
    return stopped.opened.then(() => signal.throwIfAborted());
  });
  const client = newClient("2025-11-25");
  const transport = new StreamableHTTPClientTransport(new URL(reach.url), {
    requestInit: { headers: { authorization: `Bearer ${agent.token}` } },
    fetch: (_, init) => fetch(`${replicas.at(`${init?.body}`.includes("/cancelled") ? -1 : 0)?.url}/mcp`, init),
  });
  await client.connect(transport);
  await expect(callTool(client, "job", {}, { signal: stop.signal })).rejects.toThrow("abort");
  expect(await stopped.opened).toBe("stopped");
  await serving.close();
});
