import { once } from "node:events";
import { describe, test } from "vitest";
import { ReachClient } from "../../dist/src/sdk/index.js";
import { answer202, useStage } from "../support/cast.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { latch, type ToolHandler } from "../support/tool.js";

const stage = useStage();

const NEVER_RAN = { status: "never_ran" } as const;
const hangUp: ToolHandler = (_, response) => void response.destroy();
const hang: ToolHandler = () => undefined;
const reply =
  (status: number, body: string): ToolHandler =>
  (_, response) =>
    void response.writeHead(status, { "content-type": "application/json" }).end(body);

/** A capability with an endpoint and a check, and what has reached each. */
async function checked(work: ToolHandler, check: ToolHandler, keys = {}) {
  const cast = await stage.cast();
  const path = `${cast.capability}.check`;
  const declared = { check: stage.tool.endpoint(path, check), ...keys };
  const calls = await cast.endpoint(work, declared);
  const dispatch = (requestId = "r") => cast.caller.client.dispatch({ capability: cast.capability, requestId });
  const status = async (requestId = "r") => (await cast.receipt(requestId)).status;
  return { ...cast, declared, calls, dispatch, status, questions: () => stage.tool.received(path) };
}

describe.concurrent("a check endpoint", () => {
  test("gives the waiting caller a result whose answer was lost, unchanged", async ({ expect }) => {
    const content = '{"id":9223372036854775807,"sum":0.10}';
    const answer = reply(200, `{"status":"success","content":${content},"cost":"0.25"}`);
    const { capability, caller, calls, questions } = await checked(hangUp, answer, { cost_per_call: "1" });
    const { body, text } = await caller.invoke({ capability });
    expect(body).toMatchObject({ status: "success", attempts: 1, cost: "0.25" });
    expect(text).toContain(content);
    expect(calls()).toMatchObject([{ headers: { "idempotency-key": body.call_id, "reach-attempt": "1" } }]);
    expect(questions()[0]?.body).toEqual({ call_id: body.call_id, attempt: 1 });
    expect(questions()[0]?.headers).toHaveProperty("reach-caller-statement");
    expect(questions()[0]?.headers).not.toHaveProperty("idempotency-key");
  });

  test("has the call delivered again after never_ran, and charged once", async ({ expect }) => {
    const work: ToolHandler = (request, response) =>
      request.headers["reach-attempt"] === "1" ? hangUp(request, response) : "done";
    const { capability, caller, calls } = await checked(work, () => NEVER_RAN, { cost_per_call: "1" });
    const { body } = await caller.invoke({ capability });
    expect(body).toMatchObject({ status: "success", content: "done", attempts: 2, cost: "1" });
    expect(calls()).toHaveLength(2);
    const call = { case: "callId", value: body.call_id } as const;
    const { detail } = await caller.client.rpc.invoke.getCall({ call, withDetail: true });
    const starts = detail?.timeline.filter(({ event }) => event === "started");
    expect(starts?.map(({ detail }) => detail.split(",")[0])).toEqual(["attempt 1", "attempt 2"]);
  });

  test("fails an invoke that never ran max_attempts times", async ({ expect }) => {
    const { capability, caller, calls } = await checked(hangUp, () => NEVER_RAN, { max_attempts: 2, cost_per_call: 1 });
    const { body } = await caller.invoke({ capability });
    expect(body).toMatchObject({ status: "failed", error: { reason: "never_ran" }, cost: "0" });
    expect(calls()).toHaveLength(2);
  });

  test.for([
    [404, '{"status":"never_ran"}'],
    [500, '{"status":"never_ran"}'],
    [204, ""],
    [200, "{}"],
    [200, "never_ran"],
    [200, '{"status":"not_found"}'],
    [200, '{"status":"unknown"}'],
    [200, '{"content":{"status":"never_ran"}}'],
    [200, '{"status":"running","status":"never_ran"}'],
  ] as const)("gives no answer with %i %s, and is asked again", async ([code, text], { expect }) => {
    let asked = 0;
    const check: ToolHandler = (request, response) =>
      ++asked <= 2 ? reply(code, text)(request, response) : { status: "failed", error: { reason: "no_funds" } };
    const { capability, caller, calls } = await checked(hangUp, check);
    expect((await caller.invoke({ capability })).body).toMatchObject({
      status: "failed",
      error: { reason: "no_funds" },
    });
    expect(calls()).toHaveLength(1);
  });

  test("keeps a call open while it says running, and its result must fit the schema", async ({ expect }) => {
    let answer: object = { status: "running", progress: { message: "half", fraction: 0.5 } };
    const { dispatch, receipt, ended } = await checked(hangUp, () => answer, { output_schema: { type: "integer" } });
    await dispatch();
    await expect.poll(() => receipt("r")).toMatchObject({ status: "running", progress: { message: "half" } });
    answer = { status: "success", content: "seven" };
    expect(await ended("r")).toMatchObject({ status: "failed", error: { reason: "invalid_result" } });
  });

  test("settles an unknown call that never ran as failed, and does not deliver it", async ({ expect }) => {
    let answer: object = { status: "running" };
    const { dispatch, ended, receipt, calls } = await checked(hang, () => answer, { timeout_ms: 1000 });
    await dispatch();
    expect(await ended("r")).toMatchObject({ status: "unknown", error: { reason: "timeout" } });
    answer = NEVER_RAN;
    await expect
      .poll(() => receipt("r"))
      .toMatchObject({ status: "failed", error: { reason: "never_ran" }, attempts: 1 });
    expect(calls().length).toBeLessThan(2);
  });

  test("does not let a cancelled call be delivered again", async ({ expect }) => {
    let answer: object = { status: "unknown" };
    const { dispatch, caller, ended, calls, questions } = await checked(hangUp, () => answer);
    await dispatch();
    await expect.poll(questions).not.toHaveLength(0);
    await caller.post("/v1/calls/r/cancel");
    answer = NEVER_RAN;
    await expect.poll(async () => (await ended("r")).status).toMatch(/cancelled|failed/);
    expect(calls()).toHaveLength(1);
  });

  test("finds a result whose callback never came after a 202", async ({ expect }) => {
    const { dispatch, ended } = await checked(answer202, () => ({ status: "success", content: 7 }), {
      timeout_ms: 1000,
    });
    await dispatch();
    expect(await ended("r")).toMatchObject({ status: "success", content: 7 });
  });

  test("is not asked about an attempt that started before it was declared, or at another URL", async ({ expect }) => {
    let answer: object = { status: "unknown" };
    const keys = { timeout_ms: 1000 };
    const { capability, endpoint, declared, dispatch, status, questions } = await checked(hang, () => answer, keys);
    const lose = async (requestId: string) => {
      await dispatch(requestId);
      await expect.poll(() => status(requestId)).toBe("unknown");
    };
    await lose("elsewhere");
    const moved = { ...keys, endpoint: stage.tool.endpoint(`${capability}.moved`, hang) };
    await endpoint(hang, moved);
    await lose("before");
    await endpoint(hang, { ...declared, ...moved });
    const earlier = questions().length;
    const { callId } = await dispatch("after");
    // By its fourth question, the other two would have had their turn.
    await expect.poll(() => questions().length).toBeGreaterThanOrEqual(earlier + 4);
    answer = NEVER_RAN;
    await expect.poll(() => status("after")).toBe("failed");
    expect(
      new Set(
        questions()
          .slice(earlier)
          .map(({ body }) => body.call_id),
      ),
    ).toEqual(new Set([callId]));
    expect([await status("elsewhere"), await status("before")]).toEqual(["unknown", "unknown"]);
  });

  test("needs an allowed host, and is shown and exported", async ({ expect }) => {
    const { capability, declare, declared, caller } = await checked(hang, hang);
    const elsewhere = { endpoint: declared.check, check: { url: `http://localhost:${stage.reach.port}/check` } };
    await expect(declare(elsewhere)).rejects.toMatchObject({
      reason: "permission_denied",
      fields: [{ field: "check" }],
    });
    await expect(declare({ check: true })).rejects.toMatchObject({ reason: "invalid_declaration" });
    expect(await caller.client.capabilities()).toMatchObject([{ offers: [{ hasCheck: true }] }]);
    expect((await stage.reach.operator.cli("capabilities", capability)).stdout).toMatch(/check:? +declared/);
    expect((await stage.reach.operator.cli("export")).stdout).toContain(declared.check.url);
  });
});

describe.concurrent("an instance that vanishes with a call", () => {
  /** Its handler has started, and nothing that it sends arrives any more. */
  async function vanish(cast: Awaited<ReturnType<typeof stage.cast>>, keys: object) {
    const network = await startTcpProxy(stage.reach.port);
    const behindProxy = new ReachClient({
      url: `http://127.0.0.1:${network.port}`,
      token: cast.provider.token,
      logger: { info() {}, warn() {} },
    });
    const started = latch();
    const stopping = new AbortController();
    async function handler({ signal }: { signal: AbortSignal }) {
      started.open();
      await once(signal, "abort");
      signal.throwIfAborted();
    }
    const form = { name: cast.capability, description: "Do some work", ...keys };
    await behindProxy.provide(form, handler, { signal: stopping.signal });
    await cast.caller.client.dispatch({ capability: cast.capability, requestId: "r" });
    await started.opened;
    await network.stop();
    stopping.abort();
  }

  test("is answered for by the check handler of another instance", async ({ expect }) => {
    const cast = await stage.cast();
    const asked: number[] = [];
    const keys = { timeout_ms: 1000, check: ({ attempt }: { attempt: number }) => asked.push(attempt) && NEVER_RAN };
    await vanish(cast, keys);
    await cast.provide(({ attempt }) => attempt, keys);
    expect(await cast.ended("r")).toMatchObject({ status: "success", content: 2 });
    expect(new Set(asked)).toEqual(new Set([1]));
  });

  test("is not answered for if it had no check itself, whatever a new instance would say", async ({ expect }) => {
    const cast = await stage.cast();
    await vanish(cast, { timeout_ms: 1000 });
    const asked: string[] = [];
    const check = ({ requestId }: { requestId: string }) => asked.push(requestId) && { status: "unknown" };
    await cast.provide(({ signal }) => once(signal, "abort").then(() => signal.throwIfAborted()), {
      timeout_ms: 1000,
      check,
    });
    expect(await cast.ended("r")).toMatchObject({ status: "unknown", attempts: 1 });
    await cast.caller.client.dispatch({ capability: cast.capability, requestId: "later" });
    await expect.poll(() => asked.length).toBeGreaterThan(2);
    expect(new Set(asked)).toEqual(new Set(["later"]));
    expect(await cast.receipt("r")).toMatchObject({ status: "unknown", attempts: 1 });
  });
});

describe.concurrent("an A2A agent", () => {
  test("has its task read after the deadline, and a task that it does not find settles nothing", async ({ expect }) => {
    const { capability, caller, endpoint, ended, receipt } = await stage.cast();
    let state: string | undefined = "WORKING";
    let missed = 0;
    const { url } = stage.tool.endpoint(`${capability}.a2a`, ({ body: { id, method, params } }) => {
      const artifacts = [{ artifactId: "a", parts: [{ text: "booked" }] }];
      const task = { id: "task-7", contextId: "c", status: { state: `TASK_STATE_${state}` }, artifacts };
      if (method === "SendMessage") return { jsonrpc: "2.0", id, result: { task } };
      if (state && params.id === task.id) return { jsonrpc: "2.0", id, result: task };
      missed++;
      return { jsonrpc: "2.0", id, error: { code: -32001, message: "Task not found" } };
    });
    await endpoint(undefined, { endpoint: { type: "a2a", url }, timeout_ms: 2000 });
    await caller.client.dispatch({ capability, params: { seat: 1 }, requestId: "r" });
    expect(await ended("r")).toMatchObject({ status: "unknown", error: { reason: "timeout" } });
    state = undefined;
    await expect.poll(() => missed).toBeGreaterThan(1);
    expect((await receipt("r")).status).toBe("unknown");
    state = "COMPLETED";
    await expect.poll(() => receipt("r")).toMatchObject({ status: "success", content: "booked" });
    const sent = stage.tool.received(`${capability}.a2a`).filter(({ body }) => body.method === "SendMessage");
    expect(sent).toHaveLength(1);
  });
});
