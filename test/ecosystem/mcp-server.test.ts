import { execFile } from "node:child_process";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { toolName } from "../../src/api/mcp/tool-names.js";
import { type Agent, CLI, startReach, type TestReach } from "../support/reach.js";
import { latch, startTool, type TestTool } from "../support/tool.js";
import {
  callTool,
  closeAll,
  connectMcp,
  type Jobs,
  LONG,
  type Loose,
  newClient,
  provideJobs,
  REVISIONS,
} from "./support.js";

const LONG_NAMES = ["a", "b"].map((last) => `shop.${"x".repeat(74)}${last}`);
const ACCEPT = { accept: "application/json, text/event-stream" };
let reach: TestReach;
let tool: TestTool;
let caller: Agent;
const jobs: Jobs = new Map();
const started = (job: string) => vi.waitUntil(() => jobs.has(job), { timeout: 100_000 });
let worker: { close(): Promise<void> };

beforeAll(async () => {
  [reach, tool] = await Promise.all([startReach(), startTool()]);
  const plain = (name: string, more: object = {}) => ({
    name,
    description: `About ${name}`,
    endpoint: tool.endpoint(encodeURIComponent(name)),
    ...more,
  });
  await reach.operator.apply([
    plain("shop.track", {
      description: "Track a parcel by its waybill",
      example_queries: ["where is my parcel"],
      input_schema: { waybill_id: "string" },
    }),
    ...["csv", "pdf"].map((kind) =>
      plain(`shop.export_${kind}`, { description: "Export the report", example_queries: ["export the report"] }),
    ),
    plain("shop.refund", { requires_ticket: true }),
    plain("shop.echo", { input_schema: { type: "object", properties: { id: true } } }),
    plain("shop.查询"),
    ...LONG_NAMES.map((name) => plain(name)),
    plain("payroll.export", { description: "Export salaries" }),
  ]);
  caller = await reach.agent("helpdesk", { scopes: ["shop.*"] });
  worker = await provideJobs(reach, jobs);
});
afterAll(async () => {
  await closeAll();
  await worker.close();
  await Promise.all([reach.stop(), tool.stop()]);
  expect(reach.output()).not.toContain('"level":"error"');
});

async function connectStdio(revision: string) {
  const client = newClient(revision);
  const env = { REACH_URL: reach.url, REACH_TOKEN: caller.token };
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp", "--plain"], env }));
  return client;
}

const ways = REVISIONS.flatMap((revision) => ["HTTP", "stdio"].map((way) => [revision, way] as const));
describe.concurrent.each(ways)("revision %s over %s", (revision, way) => {
  const own = (name: string) => `${name} ${revision} ${way}`;
  let client: Awaited<ReturnType<typeof connectMcp>>;
  const invoke = (args: object, options?: object) => callTool(client, "reach_invoke", args, options);
  const arrivals = (path: string, text: string) => tool.received(path).filter((one) => one.text.includes(text));
  beforeAll(async () => {
    const url = `${reach.url}/mcp?tools=plain`;
    client = await (way === "stdio" ? connectStdio(revision) : connectMcp(url, caller.token, revision));
    expect(client.getNegotiatedProtocolVersion()).toBe(revision);
  });

  test("an intent is found and run, and a resend runs nothing", async ({ expect }) => {
    const found = await callTool(client, "reach_search", { intent: "where is my parcel" });
    expect(found.structuredContent.candidates[0]).toMatchObject({
      capability: "shop.track",
      input_schema: { required: ["waybill_id"] },
    });
    const args = { intent: "where is my parcel", params: { waybill_id: own("W") }, request_id: own("r") };
    const first = await invoke(args);
    expect(first.structuredContent).toMatchObject({ status: "success", tool_id: "shop.track", content: args.params });
    expect(JSON.parse(first.content[0].text)).toEqual(first.structuredContent);
    // Asking for progress takes the SDK's own handler, which must answer as the direct path does.
    expect(await invoke(args, { onprogress() {} })).toEqual(first);
    expect((await caller.invoke(args)).body.status).toBe("success");
    expect(arrivals("shop.track", own("W"))).toHaveLength(1);
  });

  test("a close race, a missing param and a needed approval each say what to send", async ({ expect }) => {
    const race = await invoke({ intent: "export the report" });
    expect(race).toMatchObject({ isError: true, structuredContent: { error: { reason: "ambiguous" } } });
    const names = race.structuredContent.error.candidates.map((one: Loose) => one.capability);
    expect(names.slice(0, 2).sort()).toEqual(["shop.export_csv", "shop.export_pdf"]);
    expect((await invoke({ intent: "where is my parcel" })).structuredContent).toMatchObject({
      error: { reason: "invalid_params", capability: "shop.track", fields: [{ field: "waybill_id" }] },
      input_schema: { required: ["waybill_id"] },
    });
    const params = { order: own("O") };
    const waiting = (await invoke({ capability: "shop.refund", params, timeout_ms: 0 })).structuredContent;
    expect(waiting).toMatchObject({ status: "queued", next: expect.stringContaining("waits for a person's approval") });
    await reach.operator.client.rpc.admin.decideApproval({ id: waiting.approval_id, grant: true });
    const approved = await callTool(client, "reach_get_result", { request_id: waiting.request_id });
    expect(approved.structuredContent).toMatchObject({ status: "success", content: params });
    const refused = await invoke({ capability: "shop.refund", params, wait_for_approval: false });
    expect(refused.structuredContent.next).toContain("ticket");
  });

  test("plain tools have names that clients accept, and each reaches its own capability", async ({ expect }) => {
    const { tools } = await client.listTools();
    for (const { name } of tools) expect(name).toMatch(/^[A-Za-z][\w-]{0,63}$/);
    expect(JSON.stringify(tools)).not.toContain("payroll");
    for (const capability of [...LONG_NAMES, "shop.查询"]) {
      const { name } = tools.find(({ title }) => title === capability) as Loose;
      expect((await callTool(client, name, { by: own("P") })).structuredContent).toEqual({ by: own("P") });
      expect(arrivals(encodeURIComponent(capability), own("P"))).toHaveLength(1);
    }
    expect((await callTool(client, "payroll__export")).structuredContent.error.reason).toBe("permission_denied");
    await expect(callTool(client, "nothing")).rejects.toThrow("no tool named");
  });

  test("a wrong argument and an unknown id say what to do next", async ({ expect }) => {
    expect((await invoke({ capability: "shop.job", arguments: {} })).structuredContent.next).toContain("under params");
    const unknown = await callTool(client, "reach_get_result", { request_id: "never-sent" });
    expect(unknown.structuredContent.next).toContain("Check the id");
  });

  test("a wait that ends gives an id to poll, and progress arrives", async ({ expect }) => {
    const job = own("slow");
    const { structuredContent: open } = await invoke({ capability: "shop.job", params: { job }, timeout_ms: 10 });
    expect(open.next).toContain("reach_get_result");
    const progress: unknown[] = [];
    const onprogress = (report: unknown) => progress.push(report) && jobs.get(job)?.finish();
    const result = await callTool(client, "reach_get_result", { request_id: open.request_id }, { onprogress });
    expect(result.structuredContent).toMatchObject({ status: "success", content: "finished" });
    expect(progress).toEqual([{ progress: 0.5, total: 1, message: "halfway" }]);
  });

  test("cancelling the request stops a read", async ({ expect }) => {
    const [job, stop] = [own("cancelled"), new AbortController()];
    const calling = callTool(client, "shop__job", { job }, { signal: stop.signal }).catch(String);
    expect(await Promise.race([calling, started(job)])).toBe(true);
    stop.abort();
    await calling;
    await expect.poll(() => jobs.get(job)?.signal.aborted).toBe(true);
  });

  test("a call with its own id outlives the request, until reach_cancel", async ({ expect }) => {
    const [job, stop] = [own("kept"), new AbortController()];
    const args = { capability: "shop.job", params: { job }, request_id: job };
    const calling = invoke(args, { signal: stop.signal }).catch(String);
    expect(await Promise.race([calling, started(job)])).toBe(true);
    stop.abort();
    await calling;
    const later = await callTool(client, "reach_get_result", { request_id: job, timeout_ms: 1500 });
    expect(later.structuredContent.status).toBe("running");
    await callTool(client, "reach_cancel", { request_id: job });
    expect((await callTool(client, "reach_get_result", { request_id: job })).structuredContent.status).toBe(
      "cancelled",
    );
  });
});

const echo = (meta: string) =>
  `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"shop__echo","arguments":{"id":[${LONG},1.10]},"_meta":{${meta}}}}`;

test.each(["", '"progressToken":1'])("long numbers arrive and return unchanged, with the _meta {%s}", async (meta) => {
  const exact = `"structuredContent":{"id":[${LONG},1.10]}`;
  expect((await caller.post("/mcp", echo(meta), ACCEPT)).text).toContain(exact);
  const output = latch<string>();
  const env = { REACH_URL: reach.url, REACH_TOKEN: caller.token };
  execFile(process.execPath, [CLI, "mcp"], { env }, (_, stdout) => output.open(stdout)).stdin?.end(`${echo(meta)}\n`);
  expect(await output.opened).toContain(exact);
});

test("a repeated JSON-RPC id is a new call, and a repeated reach/request_id is not", async () => {
  const before = tool.received("shop.echo").length;
  for (const meta of ["", "", '"reach/request_id":"once"', '"reach/request_id":"once"']) {
    await caller.post("/mcp", echo(meta), { ...ACCEPT, "mcp-session-id": "s" });
  }
  expect(tool.received("shop.echo").length - before).toBe(3);
});

test("a bad token, a foreign origin and a bad body are turned away", async () => {
  expect((await reach.as("wrong").post("/mcp", echo(""), ACCEPT)).status).toBe(401);
  for (const origin of ["https://shop.example", "null"]) {
    expect((await caller.post("/mcp", echo(""), { ...ACCEPT, origin })).status).toBe(403);
  }
  expect((await caller.post("/mcp", echo(""), { ...ACCEPT, origin: reach.url })).status).toBe(200);
  expect((await caller.post("/mcp", "{", ACCEPT)).body.error.code).toBe(-32700);
  expect((await caller.post("/mcp", "null", ACCEPT)).status).toBe(400);
  expect((await caller.post("/mcp", echo(`"x":"${"x".repeat(5e6)}"`), ACCEPT)).status).toBe(413);
});

test("reach mcp answers a request with the reason when its token is refused", async () => {
  const output = latch<string>();
  const env = { REACH_URL: reach.url, REACH_TOKEN: "wrong" };
  execFile(process.execPath, [CLI, "mcp"], { env }, (_, stdout) => output.open(stdout)).stdin?.end(`${echo("")}\n`);
  expect(JSON.parse(await output.opened)).toMatchObject({ id: 1, error: { message: expect.stringMatching(/token/) } });
});

test("no two capabilities share a tool's name", () => {
  const piece = fc.constantFrom("a", "_", ".", "-", ":", "1", "查", "reach_search", "x".repeat(30));
  const name = fc.array(piece, { minLength: 1, maxLength: 5 }).map((pieces) => pieces.join(""));
  const names = [...new Set(fc.sample(name, { numRuns: 20_000, seed: 8 }))];
  const tools = new Set(["reach_search", ...names.map(toolName)]);
  expect(tools.size).toBe(names.length + 1);
  expect([...tools].filter((one) => !/^[A-Za-z][\w-]{0,63}$/.test(one))).toEqual([]);
});
