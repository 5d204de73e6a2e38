import { describe, expect, test } from "vitest";
import { useNetwork } from "../support/network.js";
import { freePort } from "../support/ports.js";
import { latch, startTool } from "../support/tool.js";

const net = useNetwork();
const invoke = (capability: string, rest = {}) => net.reach.operator.invoke({ capability, ...rest });
const deadEndpoint = async () => ({ type: "http", url: `http://127.0.0.1:${await freePort()}/` });

describe.concurrent("params", () => {
  test("scenario 11: an alias is mapped, an invention is dropped and reported, a forbidden field refuses", async () => {
    const terms = {
      input_schema: { waybill_id: "string" },
      effect: "read",
      aliases: { waybill_id: ["tracking_no"] },
      forbidden_params: ["is_admin"],
    };
    await net.serve("track", terms);
    const mapped = await invoke("track", { params: { tracking_no: "W1", mood: "sad" } });
    expect(mapped.body).toMatchObject({ status: "success", content: { waybill_id: "W1" }, unused_params: ["mood"] });
    for (const params of [
      { waybill_id: "W1", is_admin: true },
      { waybill_id: "W1", extra: [{ is_admin: true }] },
    ]) {
      const refused = await invoke("track", { params });
      expect([refused.status, refused.body.error.reason]).toEqual([400, "forbidden_param"]);
    }
    expect(net.tool.received("track").map(({ text }) => text)).toEqual(['{"waybill_id":"W1"}']);
  });

  test("a missing param is named, with a value from the intent as a suggestion that is never sent", async () => {
    const input_schema = {
      type: "object",
      properties: { id: { type: "string", pattern: "^FP\\d{8}$" } },
      required: ["id"],
    };
    await net.serve("invoice", { input_schema });
    const { body } = await invoke("invoice", { intent: "查一下发票FP20240001的状态", request_id: "missing" });
    expect(body).toMatchObject({
      request_id: "missing",
      error: { reason: "invalid_params", fields: [{ field: "id", suggestion: "FP20240001" }] },
    });
    expect(net.tool.received("invoice")).toEqual([]);
    expect((await invoke("invoice", { params: { id: "FP20240001" }, request_id: "missing" })).body.status).toBe(
      "success",
    );
  });

  test("promise 7: payloads arrive unchanged, both ways and in the stored receipt", async () => {
    await net.serve("exact");
    const params =
      '{"id":9223372036854775807,"price":1.10,"tiny":1e-400,"text":"中文 😀 \\u0000 \\ud800","__proto__":{"a":-0}}';
    const answer = await net.reach.operator.invoke(`{"capability":"exact","request_id":"exact","params":${params}}`);
    expect(net.tool.received("exact")[0].text).toBe(params);
    expect(answer.text).toContain(`"content":${params}`);
    expect((await net.reach.operator.get("/v1/calls/exact")).text).toBe(answer.text);
  });

  test("params just under the limit go through whole", async () => {
    await net.serve("large");
    const params = { text: "x".repeat((4 << 20) - 20) };
    expect((await invoke("large", { params })).body.content).toEqual(params);
  });

  test("a pattern that backtracks for ever cannot stall the server", async () => {
    await net.serve("greedy", {
      input_schema: { type: "object", properties: { a: { type: "string", pattern: "^(a+)+$" } } },
    });
    expect((await invoke("greedy", { params: { a: `${"a".repeat(5000)}!` } })).body.error.reason).toBe(
      "invalid_params",
    );
    expect((await invoke("greedy", { params: { a: "aaa" } })).body.status).toBe("success");
  });

  test("the tool learns who calls, and never the caller's token", async () => {
    await net.serve("headers", { auth_required: false });
    const caller = await net.reach.agent("客服", { roles: ["support"] });
    const { body } = await caller.invoke({
      capability: "headers",
      request_id: "h1",
      params: { "Reach-Agent": "boss" },
    });
    const [{ headers }] = net.tool.received("headers");
    expect(headers).toMatchObject({
      "idempotency-key": body.call_id,
      "reach-request-id": "h1",
      "reach-agent": encodeURIComponent("客服"),
      "reach-tenant": "default",
      "reach-roles": "support",
      traceparent: expect.stringContaining(body.trace_id),
    });
    expect(JSON.stringify(headers)).not.toContain(caller.token);
  });
});

describe.concurrent("resends", () => {
  test("promise 2: 50 sends of one request_id reach the tool once and get one receipt", async () => {
    await net.serve("once", {}, () => ({ at: Math.random() }));
    const answers = await Promise.all(Array.from({ length: 50 }, () => invoke("once", { request_id: "once" })));
    expect(new Set(answers.map(({ status, text }) => status + text)).size).toBe(1);
    expect([answers[0].body.status, net.tool.received("once").length]).toEqual(["success", 1]);
  });

  test("a payload is compared by content, and another one under the same id is refused", async () => {
    await net.serve("compared");
    const send = (params: string, rest = "") =>
      net.reach.operator.invoke(`{"capability":"compared","request_id":"c","params":${params}${rest}}`);
    const first = await send('{"a":1.0,"b":9007199254740993}');
    expect((await send('{ "b": 9007199254740993, "a": 1 }', ',"timeout_ms":5000')).text).toBe(first.text);
    const other = await send('{"a":1,"b":9007199254740992}');
    expect([other.status, other.body.error.reason]).toEqual([409, "request_id_reused"]);
    expect(net.tool.received("compared")).toHaveLength(1);
  });

  test("a resend gets its receipt after the capability has gone, and ids are each caller's own", async () => {
    await net.serve("gone", { auth_required: false });
    const [first, second] = [await net.reach.agent("first"), await net.reach.agent("second")];
    const request = { capability: "gone", request_id: "订单/1?x" };
    const receipt = await first.invoke(request);
    expect((await second.get(`/v1/calls/${encodeURIComponent(request.request_id)}`)).status).toBe(404);
    expect((await second.invoke(request)).body.call_id).not.toBe(receipt.body.call_id);
    await net.reach.operator.client.rpc.registry.delete({ selector: { capability: "gone" } });
    expect((await first.invoke(request)).text).toBe(receipt.text);
    expect((await first.get(`/v1/calls/${encodeURIComponent(request.request_id)}`)).text).toBe(receipt.text);
  });

  test("a resend of a call that used a ticket leaves no new approval request", async () => {
    await net.serve("guarded", { requires_ticket: true, auth_required: false });
    const caller = await net.reach.agent("asker");
    const { ticket } = await net.reach.operator.client.rpc.admin.createTicket({
      caller: "asker",
      capability: "guarded",
    });
    const first = await caller.invoke({ capability: "guarded", request_id: "g", ticket });
    expect((await caller.invoke({ capability: "guarded", request_id: "g" })).text).toBe(first.text);
    expect((await caller.client.rpc.admin.listApprovals({ status: "pending" })).approvals).toEqual([]);
    expect((await caller.invoke({ capability: "guarded", ticket })).body.error.message).toContain(
      "The ticket is used.",
    );
  });

  test("a ticket for an agent that acts on the intent holds only for the intent that was approved", async () => {
    await net.serve("assist", { requires_ticket: true, auth_required: false, accepts_intent: true });
    const caller = await net.reach.agent("delegator");
    const send = async (intent: string, ticket?: string) =>
      (await caller.invoke({ capability: "assist", intent, ticket })).body;
    const id = (await send("delete the test file")).error.approval_id;
    await net.reach.operator.client.rpc.admin.decideApproval({ id, grant: true });
    expect((await send("delete every file", id)).error?.reason).toBe("ticket_required");
    expect((await send("delete the test file", id)).status).toBe("success");
  });

  test("a name with a NUL in it is refused, and the refusal is kept", async () => {
    expect((await invoke("a\u0000", { request_id: "nul" })).body.error.reason).toBe("invalid_request");
    expect((await net.reach.operator.client.rpc.invoke.listRefusals({ requestId: "nul" })).refusals).toHaveLength(1);
  });

  test("promises 1 and 4: a call is stored before it is delivered, and outlives its caller's wait", async ({
    expect,
  }) => {
    const work = latch<object>();
    await net.serve("slow", {}, () => work.opened);
    const early = await invoke("slow", { request_id: "slow", timeout_ms: 20 });
    expect([early.status, early.body]).toMatchObject([202, { status: "running", may_have_run: true }]);
    await expect.poll(() => net.tool.received("slow").length).toBe(1);
    expect((await net.reach.operator.get("/v1/calls/slow")).body.status).toBe("running");
    const waiting = [invoke("slow", { request_id: "slow" }), net.reach.operator.get("/v1/calls/slow?timeout_ms=60000")];
    work.open({ done: true });
    for (const { body } of await Promise.all(waiting))
      expect(body).toMatchObject({ status: "success", content: { done: true } });
    expect(net.tool.received("slow")).toHaveLength(1);
  });
});

describe.concurrent("failures", () => {
  test.each([true, false])(
    "scenario 7: each offer has its own timeout, and a slow call is not sent again (idempotent: %s)",
    async (idempotent) => {
      const [hasty, patient] = [`hasty.${idempotent}`, `patient.${idempotent}`];
      const work = latch<object>();
      await net.serve(hasty, { timeout_ms: 1000, idempotent }, () => work.opened);
      await net.serve(patient, { timeout_ms: 60_000, idempotent }, () => work.opened);
      const long = invoke(patient);
      const short = await invoke(hasty, { timeout_ms: 60_000 });
      expect([short.status, short.body]).toMatchObject([
        424,
        { status: "unknown", may_have_run: true, error: { reason: "timeout" } },
      ]);
      work.open({});
      expect((await long).body.status).toBe("success");
      expect(net.tool.received(hasty)).toHaveLength(1);
    },
  );

  test("promise 3: only an idempotent offer is tried again, under the same key", async () => {
    const flaky = (name: string) => (_, response) =>
      net.tool.received(name).length < 3 ? void response.writeHead(503).end() : { ok: true };
    await net.serve("read", { idempotent: true }, flaky("read"));
    await net.serve("write", {}, flaky("write"));
    const read = await invoke("read");
    expect(read.body).toMatchObject({ status: "success", attempts: 3 });
    expect(net.tool.received("read").map(({ headers }) => headers["idempotency-key"])).toEqual(
      Array(3).fill(read.body.call_id),
    );
    expect((await invoke("write")).body).toMatchObject({ status: "failed", attempts: 1, may_have_run: true });
    expect(net.tool.received("write")).toHaveLength(1);
  });

  test("an idempotent offer gets no more than its attempts", async () => {
    await net.serve("hopeless", { idempotent: true }, (_, response) => void response.destroy());
    expect((await invoke("hopeless")).body).toMatchObject({ status: "unknown", attempts: 3 });
    expect(net.tool.received("hopeless")).toHaveLength(3);
  });

  test.each([
    ["html", (response) => response.setHeader("content-type", "text/html").end("<h1>Hi</h1>"), "failed", /html/i],
    ["nothing", (response) => response.end(), "failed", /empty|no body/i],
    ["reset", (response) => response.socket.resetAndDestroy(), "unknown", /reset|closed/i],
    ["redirect", (response) => response.writeHead(302, { location: "/exact" }).end(), "failed", /redirect/i],
    [
      "endless",
      (response) => {
        const pour = () => {
          while (!response.destroyed && response.write("1".repeat(65_536)));
        };
        response.setHeader("content-type", "application/json").on("drain", pour);
        pour();
      },
      "failed",
      /large|limit|exceed/i,
    ],
  ])("a tool that answers with %s gives a receipt that names the cause", async (name, answer, status, cause) => {
    await net.serve(name, {}, (_, response) => void answer(response));
    const receipt = await invoke(name);
    expect([receipt.status, receipt.body.status, receipt.body.may_have_run]).toEqual([424, status, true]);
    expect(JSON.stringify(receipt.body.error)).toMatch(cause);
    expect(net.tool.received(name)).toHaveLength(1);
  });

  test("an output schema applies to successes only", async () => {
    await net.serve("total", { output_schema: { total: "number" } }, ({ body }, response) => {
      response.statusCode = body.status;
      return { error: "ledger closed" };
    });
    expect((await invoke("total", { params: { status: 409 } })).body.error.message).toContain("ledger closed");
    expect((await invoke("total", { params: { status: 200 } })).body).toMatchObject({
      status: "failed",
      error: { reason: "invalid_result", message: expect.stringContaining("total") },
    });
  });

  test("errors that only one caller gets do not open the breaker for the others, and errors for all do", async ({
    expect,
  }) => {
    await net.serve("touchy", { auth_required: false }, ({ body }, response) =>
      body.bad ? void response.writeHead(500).end() : {},
    );
    const clumsy = await net.reach.agent("clumsy");
    const bad = { capability: "touchy", params: { bad: true } };
    await invoke("touchy");
    for (let sent = 0; sent < 10; sent++) expect((await clumsy.invoke(bad)).body.status).toBe("failed");
    expect((await invoke("touchy")).body.status).toBe("success");
    await clumsy.invoke(bad);
    for (let sent = 0; sent < 5; sent++) await invoke("touchy", bad);
    // If the first pause is over already, one call probes, fails and begins another.
    await expect.poll(async () => (await invoke("touchy", bad)).body.error?.reason).toBe("no_provider");
  });

  test("the breaker opens on a dead endpoint, and closes by itself once it is back", async ({ expect }) => {
    const endpoint = await deadEndpoint();
    await net.serve("down", { endpoint });
    for (let sent = 0; sent < 5; sent++)
      expect((await invoke("down")).body).toMatchObject({ status: "failed", may_have_run: false });
    await expect
      .poll(async () => (await invoke("down")).body.error)
      .toMatchObject({ reason: "no_provider", retry_after_ms: expect.any(Number) });
    const back = await startTool(Number(new URL(endpoint.url).port));
    await expect.poll(async () => (await invoke("down")).body.status).toBe("success");
    await back.stop();
  });
});

describe.concurrent("offers", () => {
  const offers = (name: string, terms: Record<string, object>) =>
    net.reach.operator.apply(
      Object.entries(terms).map(([agent_id, own]) => ({
        name,
        description: name,
        agent_id,
        endpoint: net.tool.endpoint(`${name}-${agent_id}`),
        ...own,
      })),
    );

  test("a request that never left fails over, even if it is not idempotent", async () => {
    await offers("failover", { dead: { endpoint: await deadEndpoint() }, live: { cost_per_call: 1 } });
    const { body } = await invoke("failover", { prefer: "cost" });
    expect(body).toMatchObject({ status: "success", provider: "live", attempts: 2, cost: "1" });
    expect(net.tool.received("failover-live")).toHaveLength(1);
  });

  test("a request that may have arrived never goes to another provider", async () => {
    const endpoint = net.tool.endpoint("torn", (_, response) => void response.destroy());
    await offers("pinned", { torn: { endpoint, idempotent: true }, other: { cost_per_call: 1, idempotent: true } });
    expect((await invoke("pinned", { prefer: "cost" })).body).toMatchObject({ status: "unknown", provider: "torn" });
    expect(net.tool.received("pinned-other")).toEqual([]);
  });

  test("the cheapest is chosen on request, and the params choose among schemas", async () => {
    await offers("priced", {
      dear: { cost_per_call: 0.2 },
      cheap: { cost_per_call: 0.1, input_schema: { n: "number" } },
    });
    for (let n = 0; n < 10; n++)
      expect((await invoke("priced", { prefer: "cost", params: { n } })).body.provider).toBe("cheap");
    expect((await invoke("priced", { prefer: "cost", params: { n: "text" } })).body.provider).toBe("dear");
  });

  test("qps is shared by all callers, and says when to come back", async () => {
    await net.serve("paced", { qps: 0.01, auth_required: false });
    expect((await invoke("paced")).body.status).toBe("success");
    const refused = await (await net.reach.agent("late")).invoke({ capability: "paced" });
    expect([refused.status, refused.body.error.reason]).toEqual([429, "rate_limited"]);
    expect(Number(refused.headers.get("retry-after"))).toBeGreaterThan(30);
  });

  test("max_concurrency bounds what a tool holds, and the rest wait their turn", async ({ expect }) => {
    const work = latch<object>();
    await net.serve("narrow", { max_concurrency: 2 }, () => work.opened);
    const early = await Promise.all(
      [1, 2, 3, 4, 5].map((n) => invoke("narrow", { request_id: `narrow${n}`, timeout_ms: 50 })),
    );
    expect(early.map(({ body }) => body.status).sort()).toEqual(["queued", "queued", "queued", "running", "running"]);
    await expect.poll(() => net.tool.received("narrow").length).toBe(2);
    work.open({});
    for (const n of [1, 2, 3, 4, 5])
      expect((await invoke("narrow", { request_id: `narrow${n}` })).body.status).toBe("success");
    expect(net.tool.received("narrow")).toHaveLength(5);
  });
});
