import { describe, expect, test } from "vitest";
import { useNetwork } from "../support/network.js";
import { latch } from "../support/tool.js";

describe("admission", () => {
  const net = useNetwork({ config: { limits: { admitted_calls: 16, admitted_bytes: 800_000 } } });

  test("an agent or a tenant past its share gets `overloaded`, while results, cancels, probes and other tenants go on", async () => {
    const work = latch<object>();
    const { operator } = net.reach;
    await net.serve("held", {}, () => work.opened);
    const neighbour = await net.reach.agent("neighbour", { tenant: "other", roles: ["admin"], hosts: [net.tool.host] });
    await neighbour.apply({ name: "free", description: "Free", endpoint: net.tool.endpoint("free") });
    const held = [0, 1, 2, 3].map((n) => operator.invoke({ capability: "held", request_id: `held${n}` }));
    await expect.poll(() => net.tool.received("held").length).toBe(4);

    const refused = await operator.invoke({ capability: "held" });
    expect([refused.status, refused.body.error.reason, refused.headers.get("retry-after")]).toEqual([
      503,
      "overloaded",
      "1",
    ]);
    await expect(operator.client.rpc.invoke.invoke({ capability: "held" })).rejects.toThrow("admitted_calls");
    const [second, third] = [
      await net.reach.agent("second", { scopes: ["*"] }),
      await net.reach.agent("third", { scopes: ["*"] }),
    ];
    held.push(...[0, 1, 2, 3].map(() => second.invoke({ capability: "held" })));
    await expect.poll(() => net.tool.received("held").length).toBe(8);
    expect((await third.invoke({ capability: "held" })).body.error.reason).toBe("overloaded");
    expect((await neighbour.invoke({ capability: "free" })).status).toBe(200);
    expect(
      (await neighbour.invoke({ capability: "free", params: { a: "x".repeat(300_000) } })).body.error.message,
    ).toContain("admitted_bytes");
    expect((await operator.get("/v1/calls/held0")).body.status).toBe("running");
    expect((await operator.post("/v1/calls/held0/cancel")).status).toBe(200);
    expect((await operator.get("/readyz")).status).toBe(200);

    work.open({});
    expect((await Promise.all(held)).map(({ status }) => status)).toEqual(Array(8).fill(200));
    await expect.poll(() => net.reach.metric("reach_admitted_requests")).toBe(0);
  });

  test.each(["busy", "absent"])(
    "a backlog for a %s offer does not hold up calls that another offer can take",
    async (kind) => {
      const { operator } = net.reach;
      const work = latch<object>();
      const offer = (agent_id: string) => ({
        name: kind,
        description: kind,
        agent_id,
        input_schema: { [agent_id]: "number" },
        max_concurrency: 1,
      });
      const endpoint = kind === "busy" ? net.tool.endpoint("backlogged", () => work.opened) : undefined;
      await operator.apply([
        { ...offer("slow"), endpoint },
        { ...offer("quick"), endpoint: net.tool.endpoint(kind) },
      ]);
      for (let slow = 0; slow < 150; slow++)
        await operator.post("/v1/dispatch", { capability: kind, params: { slow } });
      for (const quick of [1, 2, 3]) await operator.post("/v1/dispatch", { capability: kind, params: { quick } });
      await expect.poll(() => net.tool.received(kind).map(({ body }) => body.quick)).toEqual([1, 2, 3]);
      work.open({});
    },
  );

  test("a waiting Invoke goes ahead of queued dispatches", async () => {
    const work = latch<object>();
    const { operator } = net.reach;
    await net.serve("single", { max_concurrency: 1 }, () => work.opened);
    for (const n of [1, 2, 3]) await operator.post("/v1/dispatch", { capability: "single", params: { n } });
    await operator.invoke({ capability: "single", params: { n: "invoke" }, timeout_ms: 0 });
    work.open({});
    await expect.poll(() => net.tool.received("single").map(({ body }) => body.n)).toEqual([1, "invoke", 2, 3]);
  });
});

describe("retention", () => {
  const net = useNetwork({ config: { retention: { receipts_days: 8 / 86_400, payload_bytes: 1000 } } });

  test("the byte budget also takes the copy in a call's request for approval", async () => {
    await net.serve("guarded", { requires_ticket: true });
    const { client } = await net.reach.agent("waiter", { scopes: ["*"] });
    const params = { text: "x".repeat(2000) };
    const { receipt } = await client.dispatch({ capability: "guarded", params, waitForApproval: true });
    await client.cancel(receipt);
    await expect.poll(async () => (await client.getCall(receipt)).payloadErased).toBe(true);
    expect((await client.rpc.admin.listApprovals({})).approvals).toMatchObject([{ paramsJson: "" }]);
  });

  test("past the byte budget payloads go first, and past the window the receipt does", async () => {
    await net.serve("kept");
    const { operator } = net.reach;
    const request = { capability: "kept", request_id: "kept", params: { text: "x".repeat(2000) } };
    const modest = await net.reach.agent("boss", { tenant: "modest", roles: ["admin"], hosts: [net.tool.host] });
    await modest.apply({ name: "kept", description: "Kept", endpoint: net.tool.endpoint("kept") });
    await modest.invoke({ ...request, params: { text: "small" } });
    const { call_id } = (await operator.invoke(request)).body;
    const read = async () => (await operator.get("/v1/calls/kept")).body;
    await expect.poll(read).toMatchObject({ call_id, status: "success", content: null, payload_erased: true });
    expect((await modest.get("/v1/calls/kept")).body.payload_erased).toBeUndefined();
    await expect.poll(read).toMatchObject({ error: { reason: "not_found" } });
    expect((await operator.invoke(request)).body.call_id).not.toBe(call_id);
    expect((await operator.client.rpc.admin.listAudit({ subject: "kept", outcome: "allowed" })).rows).toHaveLength(2);
  });
});
