import { context, createTraceState, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { type ExportedSpan, startCollector, type TestCollector } from "../support/otlp.js";
import { type Agent, startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool, type ToolHandler } from "../support/tool.js";

const UPSTREAM_KEY = "upstream-key-7f3a9c";
const PARAM = "param-value-91d2e4";
const RESULT = "result-value-55b0aa";
const STATE = "ot=th:8,vendor=a1";
const INTENT = "where is my parcel";

let collector: TestCollector;
let tool: TestTool;
let reach: TestReach;
let caller: Agent;
let provider: Agent;
let sdk: NodeSDK;

beforeAll(async () => {
  [collector, tool] = await Promise.all([startCollector(), startTool()]);
  for (const [name, value] of Object.entries(collector.env)) vi.stubEnv(name, value);
  sdk = new NodeSDK({ serviceName: "agents", autoDetectResources: false, metricReaders: [], logRecordProcessors: [] });
  sdk.start();
  const credentials = { vendor: { type: "bearer", token: UPSTREAM_KEY, agents: ["*"], url_prefixes: [tool.url] } };
  reach = await startReach({ env: collector.env, config: { log_level: "debug", credentials } });
  const declare = (name: string, description: string, handler: ToolHandler, more = {}) => ({
    name,
    description,
    endpoint: { ...tool.endpoint(name, handler), credential: "vendor" },
    ...more,
  });
  await reach.operator.apply([
    declare("parcel.track", "Track a parcel by its waybill", () => ({ at: RESULT }), {
      example_queries: [INTENT],
      input_schema: { waybill_id: "string" },
    }),
    declare("parcel.weigh", "Weigh a box", ({ text }, response) => response.writeHead(422).end(`bad ${text}`)),
  ]);
  caller = await reach.agent("helpdesk", { scopes: ["parcel.*", "text.*"], hosts: [tool.host] });
  provider = await reach.agent("writer", { provide: ["text.*"] });
});
afterAll(async () => {
  await sdk?.shutdown();
  await Promise.all([reach?.stop(), tool?.stop(), collector?.stop()]);
});

/** A call's spans by name, once they form just these links, each written `parent > child`. */
async function traceOf(requestId: string, links: string[]): Promise<Record<string, ExportedSpan>> {
  const label = (span?: ExportedSpan) => (span?.service === "agents" ? `sdk ${span.kind}` : (span?.name ?? ""));
  await expect
    .poll(() => {
      const spans = collector.spans(requestId);
      const parent = (span: ExportedSpan) => spans.find(({ spanId }) => spanId === span.parentSpanId);
      return spans.map((span) => `${label(parent(span))} > ${label(span)}`).sort();
    })
    .toEqual(links.toSorted());
  const spans = collector.spans(requestId);
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1);
  return Object.fromEntries(spans.map((span) => [label(span), span]));
}

const under = (parent: string, ...children: string[]) => children.map((child) => `${parent} > ${child}`);
const CHECKS = ["route", "authorise", "validate", "commit"];
const logOf = (requestId: string) =>
  reach
    .output()
    .split("\n")
    .filter((line) => line.startsWith("{") && line.includes(`"request_id":"${requestId}"`))
    .map((line) => JSON.parse(line));

test("one trace runs from the SDK through the server into the tool, and `reach calls show` names it", async () => {
  const receipt = await caller.client.invoke({ intent: INTENT, params: { waybill_id: PARAM }, requestId: "traced" });
  const spans = await traceOf("traced", [
    " > sdk client",
    "sdk client > reach.invoke",
    ...under("reach.invoke", ...CHECKS, "deliver"),
  ]);
  const { traceId, spanId, attributes, service } = spans.deliver as ExportedSpan;
  expect(service).toBe("agent-reach");
  expect(tool.received("parcel.track")[0]?.headers).toMatchObject({
    traceparent: `00-${traceId}-${spanId}-01`,
    authorization: `Bearer ${UPSTREAM_KEY}`,
  });
  expect(attributes).toMatchObject({
    "reach.call_id": receipt.callId,
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "parcel.track",
    "gen_ai.tool.call.id": receipt.callId,
    "reach.request_bytes": JSON.stringify({ waybill_id: PARAM }).length,
    "reach.result_bytes": JSON.stringify({ at: RESULT }).length,
  });
  expect(spans.route?.attributes).toMatchObject({
    "reach.candidates": expect.arrayContaining(["parcel.track"]),
    "reach.scores": expect.arrayContaining([expect.any(Number)]),
  });
  await expect.poll(() => logOf("traced")).toMatchObject([{ trace_id: traceId, call_id: receipt.callId }]);

  const { code, stdout } = await reach.operator.cli("calls", "show", "traced");
  expect(code).toBe(0);
  expect(stdout).toMatch(new RegExp(`trace id\\W+${traceId}`));
  expect(stdout).toMatch(/TIME.*accepted.*success/s);
});

test("a dispatch keeps its trace through the queue, the provider's handler, the callback and the webhook", async () => {
  const provide = () => provider.client.provide({ name: "text.shout", description: "Shout a text" }, () => RESULT);
  await (await provide()).close();
  const callbackUrl = tool.endpoint("hook").url;
  await caller.client.dispatch({ capability: "text.shout", params: { text: PARAM }, requestId: "queued", callbackUrl });
  const serving = await provide();
  const { webhook } = await traceOf("queued", [
    " > sdk client",
    "sdk client > reach.dispatch",
    ...under("reach.dispatch", ...CHECKS, "queue", "deliver", "callback", "webhook"),
    "deliver > sdk consumer",
  ]);
  expect(tool.received("hook")[0]?.headers.traceparent).toContain(webhook?.traceId);
  await serving.close();
});

test("tracestate goes with the trace from the SDK to a handler, to the call that it makes, and to the webhook", async () => {
  const relay = await reach.agent("relay", { provide: ["text.relay"], scopes: ["parcel.track"] });
  const serving = await relay.client.provide({ name: "text.relay", description: "Pass a text on" }, async () => {
    await relay.client.invoke({ capability: "parcel.track", params: { waybill_id: "W" } });
  });
  const parent = {
    traceId: "c".repeat(32),
    spanId: "d".repeat(16),
    traceFlags: 1,
    traceState: createTraceState(STATE),
  };
  await context.with(trace.setSpanContext(ROOT_CONTEXT, parent), () =>
    caller.client.invoke({ capability: "text.relay", requestId: "stated", callbackUrl: tool.endpoint("stated").url }),
  );
  expect(tool.received("parcel.track").at(-1)?.headers.tracestate).toBe(STATE);
  await expect.poll(() => tool.received("stated")[0]?.headers.tracestate).toBe(STATE);
  const handler = () => collector.spans("stated").find(({ kind }) => kind === "consumer")?.attributes;
  await expect.poll(handler).toMatchObject({ "gen_ai.tool.name": "text.relay" });
  await serving.close();
});

test("a call that comes by MCP and leaves by MCP names the method on both spans, and keeps its _meta's trace", async () => {
  const { url } = tool.endpoint("mcp", ({ body }, response) => {
    if (body?.id === undefined) return void response.writeHead(body ? 202 : 405).end();
    const serverInfo = { name: "scale", version: "1" };
    const result = {
      initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo },
      "tools/call": { content: [] },
    }[body.method as string];
    return { jsonrpc: "2.0", id: body.id, ...(result ? { result } : { error: { code: -32601, message: "unknown" } }) };
  });
  const endpoint = { type: "mcp", url, tool: "measure" };
  await reach.operator.apply([{ name: "parcel.measure", description: "Measure a box", endpoint }]);
  const _meta = { traceparent: `00-${"e".repeat(32)}-${"f".repeat(16)}-01`, tracestate: STATE };
  const params = { name: "reach_invoke", arguments: { capability: "parcel.measure", request_id: "by-mcp" }, _meta };
  const accept = "application/json, text/event-stream";
  await caller.post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params }, { accept });
  const spans = await traceOf("by-mcp", [" > reach.invoke", ...under("reach.invoke", ...CHECKS, "deliver")]);
  const named = (tool: string) => ({ "mcp.method.name": "tools/call", "gen_ai.tool.name": tool });
  expect(spans["reach.invoke"]?.attributes).toMatchObject(named("parcel.measure"));
  expect(spans.deliver?.attributes).toMatchObject(named("measure"));
  expect(tool.received("mcp").find(({ body }) => body?.method === "tools/call")?.body.params._meta).toMatchObject({
    traceparent: expect.stringContaining("e".repeat(32)),
    tracestate: STATE,
  });
});

test("a refusal marks the step that refused, and continues a trace that came by REST", async () => {
  const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
  const request = { capability: "parcel.track", params: { waybill_id: [PARAM] }, request_id: "refused" };
  await caller.post("/v1/invoke", request, { traceparent: `00-${traceId}-00f067aa0ba902b7-01` });
  const spans = await traceOf("refused", [" > reach.invoke", ...under("reach.invoke", ...CHECKS.slice(0, 3))]);
  expect(spans["reach.invoke"]).toMatchObject({ traceId, parentSpanId: "00f067aa0ba902b7", error: "invalid_params" });
  expect([spans.authorise?.error, spans.validate?.error]).toEqual([undefined, "invalid_params"]);
  await expect.poll(() => logOf("refused")).toMatchObject([{ trace_id: traceId, reason: "invalid_params" }]);
});

test("a malformed traceparent starts a new trace, and one that is not sampled exports nothing", async () => {
  const send = (request_id: string, traceparent: string) =>
    caller.post("/v1/invoke", { capability: "parcel.track", params: { waybill_id: "W" }, request_id }, { traceparent });
  await send("unsampled", `00-${"a".repeat(32)}-${"b".repeat(16)}-00`);
  expect(tool.received("parcel.track").at(-1)?.headers.traceparent).toMatch(/^00-a{32}-\w{16}-00$/);
  expect((await send("malformed", `00-${"0".repeat(32)}-${"b".repeat(16)}-01`)).status).toBe(200);
  const spans = await traceOf("malformed", [" > reach.invoke", ...under("reach.invoke", ...CHECKS, "deliver")]);
  expect(spans["reach.invoke"]?.parentSpanId).toBe("");
  expect(collector.spans("unsampled")).toEqual([]);
});

test("a collector that refuses spans costs no call, and is named in the log", async () => {
  collector.refuseNext();
  expect((await caller.invoke({ capability: "parcel.track", params: { waybill_id: "W" } })).status).toBe(200);
  await expect.poll(reach.output).toContain("spans could not be exported");
});

test("every span has its request_id, and no span or log line holds a token, a secret or a payload", async () => {
  const failed = await caller.invoke({ capability: "parcel.weigh", params: { box: PARAM }, request_id: "echoed" });
  expect(failed.text).toContain(PARAM);
  await caller.invoke({ intent: `tune my cello ${PARAM}` });
  await reach.as(`${caller.token}x`).invoke({ intent: INTENT });
  // Shutting down sends the spans that are still in the batch.
  expect(await reach.shutDown()).toBe(0);

  const marked = collector.spans("echoed").filter(({ attributes }) => attributes["error.type"] === "provider_error");
  expect(Object.fromEntries(marked.map(({ name, error }) => [name, error]))).toEqual({
    deliver: "provider_error",
    "reach.invoke": "provider_error",
  });
  expect(collector.spans().filter(({ attributes }) => !attributes.request_id)).toEqual([]);
  expect(new Set(collector.paths())).toEqual(new Set(["/v1/traces"]));
  for (const secret of [caller.token, provider.token, reach.operator.token, UPSTREAM_KEY, PARAM, RESULT, INTENT]) {
    expect(collector.text()).not.toContain(secret);
    expect(reach.output()).not.toContain(secret);
  }
});
