import { describe, test } from "vitest";
import { CallStatus } from "../../dist/gen/reach/v1/invoke_pb.js";
import { answer202, callBack, useStage } from "../support/cast.js";

const stage = useStage({ config: { limits: { payload_bytes: 10_000 } } });

/** Calls that an endpoint has answered with 202; `job` is the request that it got. */
async function accepted(requestIds, keys = {}, request = {}) {
  const cast = await stage.cast();
  const received = await cast.endpoint(answer202, keys);
  for (const requestId of requestIds)
    await cast.caller.client.dispatch({ capability: cast.capability, requestId, ...request });
  const job = (id) => received().find(({ headers }) => headers["reach-request-id"] === id);
  return { ...cast, received, job };
}

describe.concurrent("an endpoint that answers 202", () => {
  test("reports progress and its result long after the offer's timeout", async ({ expect }) => {
    const { capability, caller, received, job, receipt } = await accepted(["train"], { timeout_ms: 6000 });
    await expect.poll(received).toHaveLength(1);
    expect((await caller.client.getCall("train", { timeoutMs: 8700 })).status).toBe("running");
    const report = await callBack(job("train"), { progress: { message: "epoch 2", fraction: 0.5 } });
    expect(report.body).toEqual({ running: true, cancel_requested: false });
    expect((await receipt("train")).progress).toEqual({ message: "epoch 2", fraction: 0.5 });
    expect(await callBack(job("train"), { content: { loss: 0.25 } })).toEqual({ status: 200, body: { applied: true } });
    expect((await caller.invoke({ capability, request_id: "train" })).body.content).toEqual({ loss: 0.25 });
    expect(received()).toHaveLength(1);
  });

  test("may call back before its 202 has arrived", async ({ expect }) => {
    const { capability, caller, endpoint } = await stage.cast();
    await endpoint(async (request, response) => {
      await callBack(request, { error: { reason: "no_gpu", message: "No GPU is free" } });
      answer202(request, response);
    });
    const { status, body } = await caller.invoke({ capability });
    expect([status, body.error]).toEqual([424, { reason: "no_gpu", message: "No GPU is free" }]);
  });

  test("an old receipt replayed onto a newer call is ignored, logged and counted", async ({ expect }) => {
    const { received, job, receipt } = await accepted(["old", "new"]);
    await expect.poll(received).toHaveLength(2);
    await callBack(job("old"), { content: "first" });
    const before = await stage.reach.metric("reach_stale_results_total");
    expect((await callBack(job("old"), { content: "again" })).body).toEqual({ applied: false });
    expect((await callBack(job("old"), { request_id: "new", content: "first" })).status).toBe(403);
    expect((await callBack(job("new"), { request_id: "old", content: "first" })).status).toBe(403);
    expect(await stage.reach.metric("reach_stale_results_total")).toBe(before + 3);
    await expect.poll(stage.reach.output).toMatch(/"request_id":"old".*ignored a repeated or stale result/);
    expect([(await receipt("old")).content, (await receipt("new")).status]).toEqual(["first", "running"]);
  });

  test("its token is the only one that reports on the call, and is good for nothing else", async ({ expect }) => {
    const { capability, caller, received, job, receipt } = await accepted(["mine", "other"]);
    await expect.poll(received).toHaveLength(2);
    const token = job("mine").headers["reach-callback-token"];
    const forged = token.replace((await receipt("mine")).call_id, (await receipt("other")).call_id);
    expect(forged).not.toBe(token);
    for (const wrong of [caller.token, stage.reach.operator.token, forged, token.slice(0, -2), ""]) {
      expect((await stage.reach.as(wrong).post("/v1/callback", { content: 1 })).status).toBe(401);
    }
    expect((await stage.reach.as(token).invoke({ capability })).status).toBe(401);
    expect([(await receipt("mine")).status, (await receipt("other")).status]).toEqual(["running", "running"]);
  });

  test("a malformed report is refused and can be sent again; a wrong result fails the call", async ({ expect }) => {
    const { received, job, receipt } = await accepted(["a", "b"], { output_schema: { loss: "number" } });
    await expect.poll(received).toHaveLength(2);
    for (const body of [{}, [], { status: "done" }, { content: { loss: 1 }, contnet: 1 }]) {
      expect((await callBack(job("a"), body)).body.error.reason).toBe("invalid_request");
    }
    expect((await callBack(job("a"), { content: { loss: 1 } })).body.applied).toBe(true);
    expect((await callBack(job("b"), { content: { loss: "low" } })).body.error.message).toContain("output schema");
    expect(await receipt("b")).toMatchObject({ status: "failed", error: { reason: "invalid_result" } });
  });

  test("a result past the size limit is refused with the limit's name", async ({ expect }) => {
    const { received, job, receipt } = await accepted(["big"]);
    await expect.poll(received).toHaveLength(1);
    expect((await callBack(job("big"), { content: "x".repeat(10_001) })).body.error.message).toContain("payload_bytes");
    expect((await receipt("big")).content).toBeNull();
  });

  test("silence until the expiry is unknown, which a late report or an admin settles once", async ({ expect }) => {
    const keys = { timeout_ms: 1500, idempotent: true };
    const { caller, received, job, ended } = await accepted(["late", "stopped", "lost"], keys, { expiresIn: "3s" });
    for (const id of ["late", "stopped", "lost"]) expect((await ended(id)).status).toBe("unknown");
    expect(received()).toHaveLength(3);
    await callBack(job("late"), { content: "done" });
    expect(await ended("late")).toMatchObject({ status: "success", content: "done" });
    await callBack(job("stopped"), { status: "cancelled" });
    expect(await ended("stopped")).toMatchObject({ status: "failed", error: { reason: "cancelled" } });

    const request = { callId: (await ended("lost")).call_id, status: CallStatus.FAILED, note: "No such job" };
    const resolve = ({ client }) => client.connection.send((rpc) => rpc.admin.resolveCall(request));
    await expect(resolve(caller)).rejects.toMatchObject({ reason: "permission_denied" });
    await resolve(stage.reach.operator);
    await expect(resolve(stage.reach.operator)).rejects.toMatchObject({ reason: "invalid_request" });
    expect((await ended("lost")).error).toEqual({ reason: "resolved", message: "No such job" });
  });
});
