import { once } from "node:events";
import { describe, test } from "vitest";
import { answer202, callBack, useStage } from "../support/cast.js";
import { latch } from "../support/tool.js";

const stage = useStage();

describe.concurrent("cancel", () => {
  test("a queued call is stopped and never starts", async ({ expect }) => {
    const { capability, caller, declare, provide } = await stage.cast();
    await declare();
    await caller.client.dispatch({ capability, requestId: "unwanted" });
    for (const _ of ["first", "repeated"]) {
      const { body } = await caller.post("/v1/calls/unwanted/cancel");
      expect(body).toMatchObject({ cancel: "stopped", status: "cancelled", may_have_run: false });
    }
    const started = [];
    await provide(({ requestId }) => started.push(requestId));
    await (await caller.client.dispatch({ capability, requestId: "wanted" })).wait();
    expect(started).toEqual(["wanted"]);
  });

  test("a running handler is signalled, and its stop is confirmed", async ({ expect }) => {
    const { capability, caller, provide, ended } = await stage.cast();
    const started = latch<AbortSignal>();
    await provide(async ({ signal }) => {
      started.open(signal);
      await once(signal, "abort");
      signal.throwIfAborted();
    });
    const call = await caller.client.dispatch({ capability });
    const signal = await started.opened;
    await call.cancel();
    expect(await ended(call.requestId)).toMatchObject({ status: "cancelled", may_have_run: true });
    expect(signal.reason.reason).toBe("cancelled");
    expect((await call.cancel()).outcome).toBe("stopped");
  });

  test("a handler that cannot be interrupted is acknowledged, and its result is kept", async ({ expect }) => {
    const { capability, caller, provide } = await stage.cast();
    const [started, finish] = [latch(), latch<string>()];
    await provide(() => {
      started.open();
      return finish.opened;
    });
    const call = await caller.client.dispatch({ capability });
    await started.opened;
    expect(await call.cancel()).toMatchObject({ outcome: "acknowledged", receipt: { status: "running" } });
    finish.open("printed anyway");
    expect((await call.wait()).content).toBe("printed anyway");
  });

  test("a finished call stays as it is, and only its caller may ask", async ({ expect }) => {
    const { capability, caller, another, provide } = await stage.cast();
    await provide(() => "done");
    const { callId } = await caller.client.invoke({ capability });
    const answer = await caller.client.cancel({ callId });
    expect(answer).toMatchObject({ outcome: "already_finished", receipt: { status: "success", content: "done" } });
    await expect((await another("other")).client.cancel({ callId })).rejects.toMatchObject({ reason: "not_found" });
  });

  test("an idempotent call is not tried again after it", async ({ expect }) => {
    const { capability, caller, endpoint, ended } = await stage.cast();
    const fail = latch();
    const received = await endpoint((_, reply) => fail.opened.then(() => void reply.writeHead(503).end()), {
      idempotent: true,
    });
    const call = await caller.client.dispatch({ capability });
    await expect.poll(received).toHaveLength(1);
    expect((await call.cancel()).outcome).toBe("acknowledged");
    fail.open();
    expect(await ended(call.requestId)).toMatchObject({ may_have_run: true, attempts: 1 });
    expect(received()).toHaveLength(1);
  });

  test("a call whose earlier attempt is in doubt is not said to have stopped", async ({ expect }) => {
    const { capability, caller, endpoint, receipt } = await stage.cast();
    const lose = latch();
    const received = await endpoint((_, reply) => lose.opened.then(() => void reply.destroy()), { idempotent: true });
    const call = await caller.client.dispatch({ capability });
    await expect.poll(received).toHaveLength(1);
    // Keeps the retry in the queue.
    await stage.reach.operator.client.rpc.registry.setEnabled({ selector: { capability }, enabled: false });
    lose.open();
    await expect.poll(async () => (await receipt(call.requestId)).status).toBe("queued");
    expect(await call.cancel()).toMatchObject({ outcome: "acknowledged", receipt: { status: "unknown" } });
    expect((await call.cancel()).outcome).toBe("acknowledged");
    await callBack(received()[0], { content: "it did run" });
    expect(await receipt(call.requestId)).toMatchObject({ status: "success", content: "it did run" });
  });

  test("an asynchronous endpoint hears of it when it next reports", async ({ expect }) => {
    const { capability, caller, endpoint, ended } = await stage.cast();
    const received = await endpoint(answer202);
    const call = await caller.client.dispatch({ capability });
    await expect.poll(received).toHaveLength(1);
    expect((await call.cancel()).outcome).toBe("acknowledged");
    expect((await callBack(received()[0], { status: "running" })).body.cancel_requested).toBe(true);
    await callBack(received()[0], { status: "cancelled" });
    expect((await ended(call.requestId)).status).toBe("cancelled");
  });
});
