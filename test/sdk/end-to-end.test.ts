import { execFile } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { promisify } from "node:util";
import { context, trace } from "@opentelemetry/api";
import { node, tracing } from "@opentelemetry/sdk-node";
import { afterAll, beforeAll, expect, expectTypeOf, onTestFinished, test } from "vitest";
import { z } from "zod";
import {
  CallFailedError,
  HandlerError,
  type Provider,
  ReachClient,
  verifyCallerStatement,
  WaitEndedError,
} from "../../src/sdk/index.js";
import { startReach } from "../support/reach.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { quiet } from "./scripted-server.js";

let server: Awaited<ReturnType<typeof startReach>>;
let tokens: { caller: string; worker: string };
let caller: ReachClient;
let worker: ReachClient;

beforeAll(async () => {
  server = await startReach({ config: { shutdown: { grace_seconds: 0 } } });
  const { admin } = new ReachClient({ url: server.url, token: server.operator.token }).rpc;
  const tokenOf = async (agent: string) =>
    (await admin.createToken({ agent, grants: { scopes: ["*"], provide: ["*"] } })).secret;
  tokens = { caller: await tokenOf("caller"), worker: await tokenOf("worker") };
  caller = new ReachClient({ url: server.url, token: tokens.caller });
  worker = new ReachClient({ url: server.url, token: tokens.worker, logger: quiet });
});
afterAll(() => server.stop());

async function serving(providing: Promise<Provider>): Promise<Provider> {
  const provider = await providing;
  onTestFinished(() => provider.close({ graceMs: 0 }));
  return provider;
}

const named = (name: string, more = {}) => ({ name, description: `The test's ${name}`, ...more });
const failure = (call: Promise<unknown>) =>
  call.then(
    () => expect.unreachable(),
    (error) => error,
  );

/** A handler that holds each call until it is let go. */
function held() {
  const gate = new EventEmitter();
  const signals: AbortSignal[] = [];
  const handler = async ({ signal }: { signal: AbortSignal }) => {
    signals.push(signal);
    await once(gate, "open");
    return "finished";
  };
  return { handler, signals, open: () => gate.emit("open"), started: () => expect.poll(() => signals.length).toBe(1) };
}

test("a Standard Schema types the handler, is published, and is enforced beyond what JSON Schema says", async () => {
  const input = z.object({
    text: z.string().refine((text) => text !== "no", "not that"),
    times: z.number().default(2),
  });
  await serving(
    worker.provide({ ...named("repeat"), effect: "read", input }, ({ params }) => {
      expectTypeOf(params).toEqualTypeOf<{ text: string; times: number }>();
      return params.text.repeat(params.times);
    }),
  );
  const invoke = (params: object) => caller.invoke({ capability: "repeat", params });
  expect(await invoke({ text: "好", extra: 1 })).toMatchObject({ content: "好好", unusedParams: ["extra"] });
  expect(await failure(invoke({}))).toMatchObject({ name: "RefusedError", fields: [{ field: "text" }] });
  expect(await failure(invoke({ text: "no" }))).toMatchObject({ name: "CallFailedError", reason: "invalid_params" });
});

test("an untyped handler gets the intent, exact numbers, its share of the context and a statement that verifies", async () => {
  await serving(
    worker.provide(named("reader", { context_fields: ["a", "private"] }), async (call) => {
      const check = { capability: "reader", tenant: "default", url: server.url };
      return [
        call.intent,
        call.params,
        call.context,
        (await verifyCallerStatement(call.callerStatement, check)).caller,
      ];
    }),
  );
  const fields = { a: 1, b: 2, private: 3 };
  const { contextRef } = await caller.context.put({ sessionId: "s", fields, share: ["a", "b"] });
  const params = { id: 1234567890123456789n };
  const { content } = await caller.invoke({
    capability: "reader",
    intent: "读一下",
    params,
    sessionId: "s",
    contextRef,
  });
  expect(content).toEqual(["读一下", params, { a: 1 }, "caller"]);
  expect(await caller.context.get(contextRef)).toEqual(fields);
});

test.each([
  ["handler_error", () => Promise.reject(new Error("boom"))],
  ["sold_out", () => Promise.reject(new HandlerError("none left", { reason: "sold_out" }))],
  ["invalid_result", () => Number.NaN],
  ["too_large", () => "x".repeat(5 << 20)],
])("a handler's fault fails its call as %s", async (reason, handler) => {
  await serving(worker.provide(named(reason), handler));
  const error = await failure(caller.invoke({ capability: reason }));
  expect(error).toBeInstanceOf(CallFailedError);
  expect(error).toMatchObject({ reason, receipt: { status: "failed", mayHaveRun: true } });
});

test("a wrong declaration is refused with the likely fix", async () => {
  await expect(worker.provide(named("typo", { timeoutMs: 5 }), () => null)).rejects.toThrow("timeout_ms");
});

test("a wait that ends leaves the call running, to be collected", async () => {
  const { handler, signals, open, started } = held();
  await serving(worker.provide(named("slow"), handler));
  const ended = await failure(caller.invoke({ capability: "slow", timeoutMs: 20 }));
  expect(ended).toBeInstanceOf(WaitEndedError);
  await started();
  open();
  expect((await ended.call.wait()).content).toBe("finished");
  expect((await caller.wait(ended.requestId)).content).toBe("finished");
  expect(signals.map(({ aborted }) => aborted)).toEqual([false]);
});

test("at the deadline the call is unknown, and the late result settles it", async () => {
  const { handler, signals, open } = held();
  await serving(worker.provide(named("late", { timeout_ms: 1000 }), handler));
  const { receipt } = await failure(caller.invoke({ capability: "late" }));
  expect(receipt).toMatchObject({ status: "unknown", error: { reason: "timeout" } });
  await expect.poll(() => signals[0]?.reason?.reason).toBe("timeout");
  open();
  await expect.poll(async () => (await caller.getCall(receipt.requestId)).content).toBe("finished");
});

test.each(["cancelled", "success"])("a cancelled call ends as %s, as its handler decides", async (status) => {
  await serving(
    worker.provide(named(status), async ({ signal, progress }) => {
      const aborted = once(signal, "abort");
      await progress("working", 0.5);
      await aborted;
      if (status === "cancelled") throw signal.reason;
    }),
  );
  const call = await caller.dispatch({ capability: status });
  await expect
    .poll(async () => (await caller.getCall(call.requestId)).progress)
    .toEqual({ message: "working", fraction: 0.5 });
  await call.cancel();
  expect((await caller.getCall(call.requestId, { timeoutMs: 60_000 })).status).toBe(status);
});

test("a network that fails in mid-call for both sides costs no result and repeats no effect", async () => {
  const proxy = await startTcpProxy(Number(new URL(server.url).port));
  onTestFinished(() => proxy.stop());
  const through = (token: string) =>
    new ReachClient({ url: `http://127.0.0.1:${proxy.port}`, token, logger: quiet, retryForMs: 60_000 });
  const { handler, signals, open, started } = held();
  await serving(through(tokens.worker).provide(named("sms"), handler));
  const call = through(tokens.caller).invoke({ capability: "sms" });
  await started();
  proxy.cut();
  open();
  const before = proxy.connections();
  await expect.poll(() => proxy.connections()).toBeGreaterThan(before + 3);
  proxy.heal();
  expect((await call).content).toBe("finished");
  expect(signals).toHaveLength(1);
});

test("closing lets a running call finish, and leaves later ones for the next instance", async () => {
  const { handler, open, started } = held();
  const first = await worker.provide(named("shift"), handler);
  const running = await caller.dispatch({ capability: "shift" });
  await started();
  const closed = first.close();
  const later = await caller.dispatch({ capability: "shift" });
  open();
  await closed;
  expect((await caller.getCall(running.requestId)).content).toBe("finished");
  await serving(worker.provide(named("shift"), () => "relief"));
  expect((await later.wait()).content).toBe("relief");
});

test("a call from inside a handler is its child, in the caller's trace", async () => {
  const exporter = new tracing.InMemorySpanExporter();
  new node.NodeTracerProvider({ spanProcessors: [new tracing.SimpleSpanProcessor(exporter)] }).register();
  onTestFinished(() => trace.disable());
  await serving(worker.provide(named("inner"), () => null));
  await serving(
    worker.provide(named("outer"), async () => (await worker.invoke({ capability: "inner" })).parentCallId),
  );
  const root = trace.getTracer("test").startSpan("root");
  const receipt = await context.with(trace.setSpan(context.active(), root), () =>
    caller.invoke({ capability: "outer" }),
  );
  expect(receipt.content).toBe(receipt.callId);
  expect(receipt.traceId).toBe(root.spanContext().traceId);
  const spans = exporter.getFinishedSpans().filter((span) => span.spanContext().traceId === receipt.traceId);
  expect(spans.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["reach.invoke", "reach.handle outer", "reach.handle inner"]),
  );
});

test("feeds of events and receipts miss nothing once they are ready", async () => {
  await serving(worker.provide(named("news"), () => null));
  const [events, receipts] = [caller.subscribe("news"), caller.watchReceipts()];
  await Promise.all([events.ready, receipts.ready]);
  for (const eventId of ["a", "a", "b"]) await worker.publish({ capability: "news", type: "flash", eventId });
  const { callId } = await caller.dispatch({ capability: "news" });
  const seen: string[] = [];
  for await (const { eventId } of events) if (seen.push(eventId) === 2) break;
  for await (const receipt of receipts) if (seen.push(receipt.callId) === 3) break;
  expect(seen).toEqual(["a", "b", callId]);
});

test("a program that has used the SDK ends by itself, having loaded no server code", async () => {
  const program = `
    import { createRequire } from "node:module";
    import { ReachClient } from "agent-reach";
    const reach = new ReachClient();
    const provider = await reach.provide({ name: "own", description: "Its own", effect: "write" }, () => "ok");
    const feed = reach.watchReceipts();
    const { content } = await reach.invoke({ capability: "own" });
    feed.close();
    await provider.close();
    const drivers = Object.keys(createRequire(process.cwd() + "/").cache).filter((file) => /libsql|onnx|etcd|ajv|\\/pg/.test(file));
    console.log(content, drivers.length);`;
  const env = { REACH_URL: server.url, REACH_TOKEN: tokens.worker };
  const ended = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program], { env });
  expect(ended).toEqual({ stdout: "ok 0\n", stderr: "" });
});

test("a caller's wait and a provider's work both outlast a restart of the server", async () => {
  const { handler, signals, open, started } = held();
  await serving(worker.provide(named("patient"), handler));
  const call = new ReachClient({ url: server.url, token: tokens.caller, retryForMs: 120_000 }).invoke({
    capability: "patient",
  });
  await started();
  await server.restart();
  open();
  expect((await call).content).toBe("finished");
  expect(signals).toHaveLength(1);
  await caller.dispatch({ capability: "patient" });
  await expect.poll(() => signals.length).toBe(2);
  open();
});
