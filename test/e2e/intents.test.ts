import { describe, expect, test } from "vitest";
import { useStage } from "../support/cast.js";
import type { Answer } from "../support/reach.js";
import { latch, type ToolHandler } from "../support/tool.js";

const stage = useStage();
const text = { type: "string" };
const schema = (properties: object, required: string[] = []) => ({ type: "object", properties, required });
const byOrder = schema({ order_id: text, reason: text, dry_run: { type: "boolean" } }, ["order_id"]);
const params = { order_id: "SO100001" };
const outcome = ({ body }: Answer) => body.error?.reason ?? `${body.tool_id} by ${body.chosen_by ?? "name"}`;

let shops = 0;

/** A tenant of its own, with a read, two writes and a destructive capability. */
async function shop(keys: Record<string, object> = {}, handlers: Record<string, ToolHandler> = {}) {
  const tenant = `shop${++shops}`;
  const { reach, tool } = stage;
  const [admin, caller, other] = await Promise.all([
    reach.agent("owner", { tenant, roles: ["admin"], hosts: [tool.host] }),
    reach.agent("caller", { tenant, scopes: ["*"] }),
    reach.agent("other", { tenant, scopes: ["*"] }),
  ]);
  const forms: Record<string, object> = {
    "order.cancel": { description: "Cancel an order", effect: "write" },
    "order.refund": { description: "Refund an order", effect: "write" },
    "account.erase": { description: "Erase an account", effect: "destructive" },
    query_logistics: { description: "查询订单的物流轨迹" },
  };
  const declare = (changes: Record<string, object>) =>
    admin.apply(
      Object.entries(forms).map(([name, form]) => ({
        name,
        input_schema: byOrder,
        endpoint: tool.endpoint(`${tenant}/${name}`, handlers[name]),
        ...form,
        ...changes[name],
      })),
    );
  await declare(keys);
  const received = (name: string) => tool.received(`${tenant}/${name}`).map(({ body }) => body);
  return { tenant, admin, caller, other, declare, received };
}

describe("a write", () => {
  test("is only proposed, runs once it is confirmed, and then answers a resend of the original", async () => {
    const { caller, received } = await shop();
    const request = { intent: "cancel an order", params, request_id: "r1" };
    const refused = await caller.invoke(request);
    expect(refused.status).toBe(409);
    expect(refused.body.error.message).toMatch(/order.cancel.*changes things.*same request_id.*"capability"/);
    expect(refused.body.error.candidates[0]).toMatchObject({ capability: "order.cancel", effect: "write" });
    expect(refused.body.error.candidates[0].confidence).toBeGreaterThan(0.9);
    expect(outcome(await caller.post("/v1/dispatch", request))).toBe("ambiguous");
    expect(received("order.cancel")).toEqual([]);

    const { body: receipt } = await caller.invoke({ ...request, capability: "order.cancel" });
    expect(receipt.status).toBe("success");
    expect((await caller.invoke(request)).body).toEqual(receipt);
    expect(outcome(await caller.invoke({ ...request, capability: "order.refund" }))).toBe("request_id_reused");
    expect(outcome(await caller.invoke({ ...request, intent: "refund an order" }))).toBe("request_id_reused");
    expect(outcome(await caller.invoke({ ...request, params: { order_id: "SO2" } }))).toBe("request_id_reused");
    expect(received("order.cancel")).toEqual([params]);
  });

  test("that was confirmed without its intent answers a resend of that intent, and of no other", async () => {
    const { caller, received } = await shop();
    const request = { intent: "cancel an order", params, request_id: "r1" };
    await caller.invoke(request);
    const { body: receipt } = await caller.invoke({ capability: "order.cancel", params, request_id: "r1" });
    expect((await caller.invoke(request)).body).toEqual(receipt);
    expect(outcome(await caller.invoke({ ...request, intent: "refund an order" }))).toBe("request_id_reused");
    expect(received("order.cancel")).toHaveLength(1);
  });

  test("runs on its owner's example, with the call's ids set aside but never its free text", async () => {
    const { caller, declare, received } = await shop({
      "order.cancel": { example_queries: ["cancel my order", "取消我的订单"], written_examples: ["drop my order"] },
    });
    const send = async (intent: string, more = {}) =>
      outcome(await caller.invoke({ intent, params: { ...params, ...more } }));
    for (const intent of ["Cancel  my order SO100001.", "取消我的订单SO100001。"]) {
      expect(await send(intent)).toBe("order.cancel by example");
    }
    expect(await send("cancel my order unless it has shipped", { reason: "unless it has shipped" })).toBe("ambiguous");
    expect(await send("取消我的订单如果3天内不发货", { reason: "如果3天内不发货" })).toBe("ambiguous");
    expect(await send("cancel my order SO100002")).toBe("ambiguous");
    expect(await send("cancel my order?")).toBe("ambiguous");
    expect(await send("drop my order")).toBe("ambiguous");
    expect(outcome(await caller.invoke({ intent: "cancel my order", params, tags: ["other"] }))).toBe("no_match");

    const example_queries = ["cancel my order"];
    await declare({ "order.cancel": { example_queries }, "order.refund": { example_queries } });
    expect(await send("cancel my order")).toBe("ambiguous");
    await declare({ "order.cancel": { example_queries, auto_route: false } });
    expect(await send("cancel my order")).toBe("ambiguous");
    expect(received("order.cancel")).toHaveLength(2);
  });

  test("does not run on an example that a hidden capability has too, or for a caller without the right", async () => {
    const example_queries = ["make it right"];
    const { tenant, declare } = await shop({
      "order.cancel": { example_queries },
      "order.refund": { example_queries },
    });
    const narrow = await stage.reach.agent("narrow", { tenant, scopes: ["order.cancel"] });
    expect(outcome(await narrow.invoke({ intent: "make it right", params }))).toBe("ambiguous");
    await declare({ "order.refund": { example_queries } });
    const refused = await narrow.invoke({ intent: "make it right", params });
    expect(["ambiguous", "no_match"]).toContain(outcome(refused));
    expect(refused.text).not.toContain("order.refund");
  });

  test("runs on confidence if its owner opts in, while a destructive one runs only by name", async () => {
    const { caller, received } = await shop({
      "order.cancel": { auto_route: true },
      "account.erase": { auto_route: true, example_queries: ["erase an account"] },
    });
    expect(outcome(await caller.invoke({ intent: "cancel an order", params }))).toBe("order.cancel by auto_route");
    const erase = { intent: "erase an account", params };
    expect((await caller.invoke(erase)).body.error.message).toContain("runs only by name");
    expect(outcome(await caller.invoke({ ...erase, capability: "account.erase" }))).toBe("account.erase by name");
    expect(outcome(await caller.invoke(erase))).toBe("ambiguous");
    expect(received("account.erase")).toHaveLength(1);
  });

  test("refuses a param that a read would drop", async () => {
    const { caller, received } = await shop();
    const sent = { ...params, dryRun: true };
    const { body } = await caller.invoke({ capability: "order.refund", params: sent });
    expect(body.error).toMatchObject({
      reason: "invalid_params",
      fields: [{ field: "dryRun", suggestion: "dry_run" }],
    });
    expect(received("order.refund")).toEqual([]);
    const routed = await caller.post("/v1/route", { intent: "refund an order", params: sent });
    expect(routed.body.candidates[0]).toMatchObject({ capability: "order.refund", fits: false });
    expect((await caller.invoke({ capability: "query_logistics", params: sent })).body.unused_params).toEqual([
      "dryRun",
    ]);
  });

  test("is explained as it is decided", async () => {
    const { caller } = await shop();
    const { stdout } = await caller.cli("route", "cancel an order", "-p", "order_id=SO1", "--explain");
    expect(stdout).toMatch(/decide .*: ambiguous: the best candidate, order.cancel, .* changes things/);
    expect(stdout).toMatch(/order.cancel +write/);
    expect(stdout).not.toContain("matched");
  });
});

describe("a missing param", () => {
  test("of a read is taken from the intent, also for a queued call", async () => {
    const { caller, received } = await shop();
    const intent = "查一下订单OW20250112的物流轨迹";
    const { body } = await caller.invoke({ intent });
    expect(body).toMatchObject({ status: "success", tool_id: "query_logistics", inferred_params: ["order_id"] });
    expect(received("query_logistics")).toEqual([{ order_id: "OW20250112" }]);
    expect((await caller.cli("calls", "show", body.call_id)).stdout).toMatch(/inferred +{"order_id":"OW20250112"}/);

    const cast = await stage.cast();
    const keys = { effect: "read", input_schema: byOrder };
    await cast.declare(keys);
    await cast.caller.post("/v1/dispatch", { capability: cast.capability, intent, request_id: "later" });
    await cast.provide(({ params }) => params, keys);
    expect((await cast.ended("later")).content).toEqual({ order_id: "OW20250112" });
  });

  test("is not taken when two values could be meant, and never for a write", async () => {
    const { caller, received } = await shop();
    const two = { capability: "query_logistics", intent: "查一下订单OW20250112和OW20250113的物流轨迹" };
    expect(outcome(await caller.invoke(two))).toBe("invalid_params");
    const write = { capability: "order.cancel", intent: "cancel order SO100001" };
    expect(outcome(await caller.invoke(write))).toBe("invalid_params");
    expect([...received("query_logistics"), ...received("order.cancel")]).toEqual([]);
  });
});

describe("a learned wording", () => {
  const intent = "please cancel order SO100001";
  const again = { intent: "Please cancel order SO100002.", params: { order_id: "SO100002" } };

  test("runs a write for its caller alone, until an admin forgets it", async () => {
    const { admin, caller, other } = await shop();
    await caller.invoke({ intent, params, capability: "order.cancel" });
    expect(outcome(await caller.invoke(again))).toBe("order.cancel by learned");
    expect(outcome(await caller.invoke({ ...again, intent: "please do not cancel order SO100002" }))).not.toContain(
      "by",
    );
    expect(outcome(await other.invoke(again))).toBe("ambiguous");
    expect((await admin.post("/v1/route", { ...again, as_agent: "caller" })).body.chosen_by).toBe("learned");

    const { wordings } = JSON.parse((await admin.cli("examples", "learned", "--json")).stdout);
    expect(wordings).toMatchObject([{ agent: "caller", capability: "order.cancel", intent: "please cancel order" }]);
    const { router } = other.client.rpc;
    expect((await router.listLearned({})).wordings).toEqual([]);
    expect((await router.forgetLearned({ ids: [wordings[0].id] })).forgotten).toBe(0);
    await expect(router.listLearned({ agent: "caller" })).rejects.toThrow(/permission_denied/);
    await expect(admin.client.rpc.router.forgetLearned({})).rejects.toThrow(/Say what to forget/);
    expect((await admin.cli("examples", "forget", wordings[0].id)).stdout).toContain("Forgot 1");
    expect(outcome(await caller.invoke(again))).toBe("ambiguous");
  });

  test("comes only from a success", async () => {
    const answer = latch();
    const { caller } = await shop(
      {},
      {
        "order.cancel": () => answer.opened.then(() => ({})),
        "order.refund": (_, response) => void response.writeHead(400).end(),
      },
    );
    const refund = { intent: "refund an order", params };
    expect((await caller.invoke({ ...refund, capability: "order.refund" })).body.status).toBe("failed");
    expect(outcome(await caller.invoke(refund))).toBe("ambiguous");

    await caller.post("/v1/dispatch", { intent, params, capability: "order.cancel", request_id: "slow" });
    expect(outcome(await caller.invoke(again))).toBe("ambiguous");
    answer.open();
    await caller.get("/v1/calls/slow?timeout_ms=60000");
    expect(outcome(await caller.invoke(again))).toBe("order.cancel by learned");
  });

  test.each([
    ["accepted", params],
    ["refused", { ...params, invented: 1 }],
  ])("runs nothing once the caller has sent it with another capability, and was %s", async (_, sent) => {
    const { caller } = await shop({ "order.cancel": { example_queries: ["please cancel order"] } });
    await caller.invoke({ intent, params, capability: "order.cancel" });
    await caller.invoke({ intent, params: sent, capability: "order.refund" });
    await caller.invoke({ intent, params, capability: "order.cancel" });
    expect(outcome(await caller.invoke(again))).toBe("ambiguous");
  });

  test("steers the caller's ranking, but cannot by itself make a write run", async () => {
    const { caller, other } = await shop();
    const [read, write] = [{ intent: "where has my stuff got to" }, { intent: "cancel an order", params }];
    await caller.invoke({ ...read, params, capability: "query_logistics" });
    await caller.invoke({ ...write, capability: "order.refund" });
    const best = async (request: object) => (await caller.post("/v1/route", request)).body.candidates[0].capability;
    await expect.poll(() => best(write)).toBe("order.refund");
    expect((await caller.invoke(write)).body.error).toMatchObject({
      reason: "ambiguous",
      message: expect.stringContaining("ranks first only because this caller has used the wording"),
    });
    expect(outcome(await caller.invoke({ ...read, params }))).toBe("query_logistics by confidence");
    expect(["ambiguous", "no_match"]).toContain(outcome(await other.invoke({ ...read, params })));
  });

  test("serves the whole tenant once the owner accepts it, among many at once", async () => {
    const { admin, caller, other } = await shop();
    const picks = [
      ["order.cancel", intent],
      ["order.refund", "refund an order"],
    ];
    for (const [capability, words] of picks) {
      await caller.invoke({ intent: words, params });
      await caller.invoke({ intent: words, params, capability });
    }
    await expect.poll(async () => (await admin.client.rpc.router.listProposals({})).proposals).toHaveLength(2);
    expect((await admin.cli("examples", "accept")).code).not.toBe(0);
    expect((await caller.cli("examples", "accept", "--all")).stdout).toContain("No open proposals");
    expect(outcome(await other.invoke(again))).toBe("ambiguous");
    expect((await admin.cli("examples", "accept", "--all")).stdout.match(/accepted/g)).toHaveLength(2);
    expect(outcome(await other.invoke(again))).toBe("order.cancel by example");
    expect(outcome(await other.invoke({ intent: "refund an order", params }))).toBe("order.refund by example");
  });
});
