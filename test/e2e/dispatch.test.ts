import { setTimeout as sleep } from "node:timers/promises";
import { describe, test } from "vitest";
import { z } from "zod";
import { Outcome } from "../../dist/gen/reach/v1/callback_pb.js";
import { HandlerError, ReachClient } from "../../dist/src/sdk/index.js";
import { take, useStage } from "../support/cast.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { latch } from "../support/tool.js";

const QUEUE_LIMIT = 30;
const stage = useStage({ config: { limits: { queued_calls: QUEUE_LIMIT, payload_bytes: 10_000 } } });
const logger = { info() {}, warn() {} };
const range = (length) => Array.from({ length }, (_, n) => n);

describe.concurrent("a provider that dials in", () => {
  test("a slow agent's caller is answered at once, stops waiting, and collects the result later", async ({
    expect,
  }) => {
    const { capability, caller, provide, receipt } = await stage.cast();
    const finish = latch();
    await provide(
      async ({ intent, params, progress }) => {
        // Its work outlasts both its lease and its timeout, so only heartbeats and progress keep it going.
        for (const step of range(8)) await Promise.all([progress(`step ${step}`, step / 10), sleep(900)]);
        await progress("nearly done", 0.9);
        await finish.opened;
        return `${intent}: ${params.topic}`;
      },
      { heartbeat_ttl: 6, timeout_ms: 6000 },
    );
    const request = { capability, intent: "write", params: { topic: "tea" }, request_id: "slow", timeout_ms: 50 };
    expect(await caller.invoke(request)).toMatchObject({ status: 202, body: { status: "running" } });
    await expect.poll(async () => (await receipt("slow")).progress).toEqual({ message: "nearly done", fraction: 0.9 });
    expect(await caller.client.route({ capability })).toMatchObject({ candidates: [{ online: true }] });
    finish.open();
    expect(await caller.client.wait("slow")).toMatchObject({ content: "write: tea", attempts: 1 });
  });

  test("one SMS goes out though the dispatch's answer and the provider's receipt are both lost", async ({ expect }) => {
    const { capability, caller, provider, provide, ended } = await stage.cast();
    const [callerLine, providerLine] = await Promise.all(range(2).map(() => startTcpProxy(stage.reach.port)));
    const through = (line, { token }) =>
      new ReachClient({ url: `http://127.0.0.1:${line.port}`, token, logger, retryForMs: 60_000 });
    const sent = [];
    const finish = latch();
    const sendSms = async ({ params }) => {
      sent.push(params.to);
      await finish.opened;
      return "sent";
    };
    const serving = await provide(sendSms, {}, {}, through(providerLine, provider));
    const client = through(callerLine, caller);
    await client.capabilities();

    callerLine.stall("replies");
    const dispatching = client.dispatch({ capability, params: { to: "Ada" } });
    await expect.poll(() => sent).toEqual(["Ada"]);
    callerLine.cut();
    callerLine.heal();
    const { requestId } = await dispatching;

    // The open attempt is sent again on the provider's new stream, which the second call proves to be open.
    providerLine.cut();
    providerLine.heal();
    await caller.client.dispatch({ capability, params: { to: "Bo" } });
    await expect.poll(() => sent).toContain("Bo");
    providerLine.cut();
    const before = providerLine.connections();
    finish.open();
    await expect.poll(providerLine.connections).toBeGreaterThan(before + 1);
    providerLine.heal();
    expect(await ended(requestId)).toMatchObject({ status: "success", content: "sent", attempts: 1 });
    expect(sent).toEqual(["Ada", "Bo"]);
    await serving.close();
    await Promise.all([callerLine.stop(), providerLine.stop()]);
  });

  test("it registers again after its lease is lost, and takes what was queued meanwhile", async ({ expect }) => {
    const { capability, caller, provider, provide } = await stage.cast();
    const { instanceId } = await provide(() => "back");
    await provider.client.rpc.registry.deregister({ instanceId });
    expect((await (await caller.client.dispatch({ capability })).wait()).content).toBe("back");
  });

  test("it never holds more calls than its concurrency", async ({ expect }) => {
    const { capability, caller, provide, receipt } = await stage.cast();
    const finish = latch();
    await provide(() => finish.opened, {}, { concurrency: 3 });
    const calls = await Promise.all(range(10).map(() => caller.client.dispatch({ capability })));
    const statuses = await Promise.all(calls.map(async ({ requestId }) => (await receipt(requestId)).status));
    expect(statuses.filter((status) => status === "running")).toHaveLength(3);
    finish.open();
    await Promise.all(calls.map((call) => call.wait()));
  });

  test("a Zod schema refuses a call before it is queued, and shapes the handler's params", async ({ expect }) => {
    const { capability, caller, provide } = await stage.cast();
    await provide(({ params }) => params, { input: z.object({ pages: z.number(), copies: z.number().default(1) }) });
    const bad = await caller.post("/v1/dispatch", { capability, params: { pages: [] } });
    expect(bad.body.error).toMatchObject({ reason: "invalid_params", fields: [{ field: "pages" }] });
    expect((await caller.client.invoke({ capability, params: { pages: 2 } })).content).toEqual({ pages: 2, copies: 1 });
  });

  test.for([
    { idempotent: true, attempts: 3 },
    { idempotent: false, attempts: 1 },
  ])("a passing failure is tried $attempts times when idempotent is $idempotent", async (offer, { expect }) => {
    const { capability, caller, provide, ended } = await stage.cast();
    const attempts = [];
    const fail = ({ attempt }) => {
      attempts.push(attempt);
      throw new HandlerError("Busy", { reason: "busy", retryable: true });
    };
    await provide(fail, { idempotent: offer.idempotent });
    const { requestId } = await caller.client.dispatch({ capability });
    expect(await ended(requestId)).toMatchObject({ status: "failed", may_have_run: true, error: { reason: "busy" } });
    expect(attempts).toEqual([1, 2, 3].slice(0, offer.attempts));
  });
});

describe.concurrent("the queue", () => {
  test("callers take turns, each in its own order, and a waiting invoke goes first", async ({ expect }) => {
    const { capability, caller: flood, another, provide } = await stage.cast();
    const modest = await another("modest");
    const order = [];
    const start = latch();
    const work = ({ params }) => start.opened.then(() => order.push(params.n));
    await provide(work, {}, { concurrency: 1 });
    const calls = [];
    for (const n of range(20)) calls.push(await flood.client.dispatch({ capability, params: { n: `f${n}` } }));
    for (const n of range(3)) calls.push(await modest.client.dispatch({ capability, params: { n: `m${n}` } }));
    expect((await flood.invoke({ capability, params: { n: "invoke" }, timeout_ms: 0 })).body.status).toBe("queued");
    start.open();
    await Promise.all(calls.map((call) => call.wait()));
    expect(order.slice(0, 2)).toEqual(["f0", "invoke"]);
    expect(order.slice(0, 9).filter((n) => n[0] === "m")).toEqual(["m0", "m1", "m2"]);
    expect(order.filter((n) => n[0] === "f")).toEqual(range(20).map((n) => `f${n}`));
  });

  test("it drains once a dead endpoint is back, though dispatches keep coming", async ({ expect }) => {
    const { capability, caller, another, endpoint, receipt } = await stage.cast();
    let status = 503;
    await endpoint((_, response) => void response.writeHead(status).end());
    await Promise.all(range(5).map(() => caller.invoke({ capability })));
    status = 204;
    expect((await caller.client.dispatch({ capability, requestId: "first" })).receipt.status).toBe("queued");
    const others = await Promise.all(range(3).map((n) => another(`steady-${n}`)));
    let sent = 0;
    await expect
      .poll(
        async () => {
          await others[sent++ % others.length].post("/v1/dispatch", { capability });
          return (await receipt("first")).status;
        },
        { interval: 50 },
      )
      .toBe("success");
    // A full queue would have ended the dispatches, and let a starved probe through.
    expect(sent).toBeLessThan(others.length * QUEUE_LIMIT);
  });

  test("a call that expires there fails and never starts", async ({ expect }) => {
    const { capability, caller, declare, provide, ended } = await stage.cast();
    await declare();
    const { requestId } = await caller.client.dispatch({ capability, expiresIn: "1s" });
    expect(await ended(requestId)).toMatchObject({
      status: "failed",
      may_have_run: false,
      error: { reason: "expired" },
    });
    const started = [];
    await provide((call) => started.push(call.requestId));
    await (await caller.client.dispatch({ capability, requestId: "next" })).wait();
    expect(started).toEqual(["next"]);
  });

  test("a full queue refuses only its own caller, still answers resends, and frees the id", async ({ expect }) => {
    const { capability, caller, another, declare, provide, ended } = await stage.cast();
    await declare();
    const send = (agent, n) => agent.post("/v1/dispatch", { capability, request_id: `r${n}` });
    const answers = await Promise.all(range(QUEUE_LIMIT + 5).map((n) => send(caller, n)));
    const accepted = answers.filter(({ status }) => status === 202);
    expect(accepted).toHaveLength(QUEUE_LIMIT);
    const refused = answers.findIndex(({ status }) => status === 503);
    expect(answers[refused].body.error).toMatchObject({
      reason: "overloaded",
      message: expect.stringContaining("queued_calls"),
    });
    expect(answers[refused].headers.get("retry-after")).toBe("1");
    expect((await send(caller, answers.indexOf(accepted[0]))).body.call_id).toBe(accepted[0].body.call_id);
    expect((await send(await another("other"), 0)).status).toBe(202);
    await provide(() => "done");
    await Promise.all(accepted.map(({ body }) => ended(body.request_id)));
    expect((await send(caller, refused)).status).toBe(202);
  });

  test("queued calls fail when their right is revoked or their capability deleted", async ({ expect }) => {
    const { domain, capability, caller, another, declare, ended } = await stage.cast();
    const { operator } = stage.reach;
    await declare();
    const { callId } = await (await another("leaver")).client.dispatch({ capability });
    const { requestId } = await caller.client.dispatch({ capability });
    await operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: `${domain}-leaver` } });
    const revoked = await operator.client.getCall({ callId }, { timeoutMs: 20_000 });
    expect(revoked).toMatchObject({ status: "failed", mayHaveRun: false, error: { reason: "revoked" } });
    await operator.client.rpc.registry.delete({ selector: { capability } });
    expect(await ended(requestId)).toMatchObject({ status: "failed", error: { reason: "deleted" } });
  });

  test("a caller that was away gets every receipt from its cursor, and nobody else's", async ({ expect }) => {
    const { capability, caller, another, provide } = await stage.cast();
    await provide(({ requestId }) => requestId);
    const feed = caller.client.watchReceipts();
    await feed.ready;
    await caller.client.invoke({ capability, requestId: "seen" });
    const [{ cursor, content }] = await take(feed, 1);
    expect(content).toBe("seen");
    await (await another("other")).client.invoke({ capability, requestId: "not mine" });
    for (const requestId of ["a", "b", "c"]) await caller.client.invoke({ capability, requestId });
    const missed = await take(caller.client.watchReceipts({ cursor }), 3);
    expect(missed.map((receipt) => receipt.content)).toEqual(["a", "b", "c"]);
  });
});

describe.concurrent("a bad result harms no other call", () => {
  async function twoRunning(keys = {}) {
    const cast = await stage.cast();
    const finish = latch();
    await cast.provide(() => finish.opened.then(() => ({ total: 1 })), keys);
    const [first, second] = await Promise.all(
      range(2).map(() => cast.caller.client.dispatch({ capability: cast.capability })),
    );
    const complete = (agent, fields) =>
      agent.client.connection.send((rpc) =>
        rpc.callback.complete({ callId: first.callId, attempt: 1, outcome: Outcome.SUCCESS, ...fields }),
      );
    return { ...cast, finish, first, second, complete };
  }

  test("one for an unknown call, another agent's call or another attempt changes nothing", async ({ expect }) => {
    const { caller, provider, finish, first, complete } = await twoRunning();
    const notFound = { reason: "not_found", message: expect.stringContaining("holds no call") };
    await expect(complete(provider, { callId: "no-such-call" })).rejects.toMatchObject(notFound);
    await expect(complete(caller)).rejects.toMatchObject(notFound);
    await expect(complete(stage.reach.operator)).rejects.toMatchObject(notFound);
    expect((await complete(provider, { attempt: 2 })).applied).toBe(false);
    finish.open();
    expect((await first.wait()).content).toEqual({ total: 1 });
    expect((await complete(provider, { contentJson: "2" })).applied).toBe(false);
    expect((await caller.client.getCall(first.requestId)).content).toEqual({ total: 1 });
  });

  test.for([
    { what: "breaks the output schema", contentJson: "{}", reason: "invalid_result", says: "total" },
    { what: "is not JSON", contentJson: "{total", reason: "invalid_result", says: "JSON" },
    { what: "is too large", contentJson: `"${"x".repeat(10_000)}"`, reason: "too_large", says: "10000" },
  ])("one that $what fails its own call", async ({ contentJson, reason, says }, { expect }) => {
    const { provider, finish, first, second, complete, ended } = await twoRunning({
      output_schema: { total: "number" },
    });
    const error = { reason, message: expect.stringContaining(says) };
    expect((await complete(provider, { contentJson })).rejection).toMatchObject(error);
    expect(await ended(first.requestId)).toMatchObject({ status: "failed", may_have_run: true, content: null, error });
    finish.open();
    expect((await second.wait()).content).toEqual({ total: 1 });
  });
});

test("results that are ready at once go in one request, and each is stored as its own call's", async ({ expect }) => {
  const { capability, caller, provider, provide, ended } = await stage.cast();
  const finish = latch();
  const started: string[] = [];
  const output_schema = { type: "object", properties: { n: { type: "integer", maximum: 8 } } };
  await provide(
    async ({ callId, params }) => {
      started.push(callId);
      await finish.opened;
      return params;
    },
    { output_schema },
  );
  await Promise.all(range(10).map((n) => caller.client.dispatch({ capability, requestId: `r${n}`, params: { n } })));
  await expect.poll(() => started.length).toBe(10);
  finish.open();
  const receipts = await Promise.all(range(10).map((n) => ended(`r${n}`)));
  expect(receipts.map(({ content, error }) => content?.n ?? error.reason)).toEqual([...range(9), "invalid_result"]);
  const again = await provider.client.rpc.callback.completeMany({
    results: started.map((callId) => ({ callId, attempt: 1, outcome: Outcome.SUCCESS })),
  });
  expect(again.responses[0]?.applied).toBe(false);
});

test("a read that waits gets the receipt that a later read gets, for a call that ran at once or was queued", async ({
  expect,
}) => {
  const { capability, caller, endpoint, receipt, ended } = await stage.cast();
  const finish = latch();
  await endpoint((_, response) => void finish.opened.then(() => response.end('{"id":1.10}')), { max_concurrency: 1 });
  const ids = ["at-once", "queued"];
  for (const request_id of ids) await caller.post("/v1/dispatch", { capability, request_id, session_id: "s" });
  const waiting = Promise.all(ids.map(ended));
  await expect.poll(async () => (await receipt("at-once")).status).toBe("running");
  finish.open();
  const waited = await waiting;
  expect(waited).toMatchObject(ids.map(() => ({ status: "success", session_id: "s", attempts: 1 })));
  expect(await Promise.all(ids.map(receipt))).toEqual(waited);
});
