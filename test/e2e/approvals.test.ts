import { randomUUID } from "node:crypto";
import { describe, test } from "vitest";
import { Period } from "../../gen/reach/v1/admin_pb.js";
import { useNetwork } from "../support/network.js";
import type { Agent } from "../support/reach.js";
import { latch, type ToolHandler } from "../support/tool.js";
import { newTenant, reasonOf, tally } from "../trust/support.js";

const net = useNetwork();
const RULE = { policy: { approvals: [{ capability: "refund", when: "params.amount > 300" }] } };

/** A tenant in which a refund above 300 needs approval, with an agent that calls it and a person who approves. */
async function shop(declared: object = {}, handler?: ToolHandler) {
  const tenant = await newTenant(net.reach);
  const path = randomUUID();
  const refund = { name: "refund", description: "Refund", endpoint: net.tool.endpoint(path, handler), ...declared };
  await tenant.admin.apply(refund);
  await tenant.admin.apply(RULE);
  const bot = await tenant.agent("bot", { scopes: ["*"] });
  const mei = await tenant.agent("mei", { approve: ["refund"] });
  const send = async (request_id: string, more: object = {}) => {
    const request = { capability: "refund", params: { amount: 500 }, wait_for_approval: true, request_id, ...more };
    return (await bot.post("/v1/dispatch", request)).body;
  };
  return {
    ...tenant,
    ...{ refund, bot, mei, send },
    receipt: async (id: string, waitMs = 20_000) => (await bot.get(`/v1/calls/${id}?timeout_ms=${waitMs}`)).body,
    decide: (id: string, grant: boolean, note = "", who: Agent = mei) =>
      who.client.rpc.admin.decideApproval({ id, grant, note }),
    listed: async (status = "") => (await mei.client.rpc.admin.listApprovals({ status, pageSize: 200 })).approvals,
    received: () => net.tool.received(path).map(({ text }) => text),
  };
}

describe.concurrent("a call that waits for approval", () => {
  test("holds up no other, and runs once with the params that were shown", async ({ expect }) => {
    const { bot, send, receipt, decide, listed, received } = await shop({ max_concurrency: 1 });
    const params = '{"amount":300.01,"order":1234567890123456789}';
    const body = `{"capability":"refund","params":${params},"request_id":"r","wait_for_approval":true,"timeout_ms":0}`;
    const { status, approval_id: id, call_id: callId } = (await bot.invoke(body)).body;
    expect(status).toBe("queued");
    expect((await bot.invoke(body)).body).toMatchObject({ call_id: callId, approval_id: id });
    expect(await listed("pending")).toMatchObject([{ id, callId, paramsJson: params, mayDecide: true }]);

    expect((await send("small", { params: { amount: 300 } })).approval_id).toBeUndefined();
    expect((await receipt("small")).status).toBe("success");
    expect(await receipt("r", 0)).toMatchObject({ status: "queued", attempts: 0, may_have_run: false });

    const decisions = await Promise.all([1, 2, 3].map(() => reasonOf(decide(id, true))));
    expect(tally(decisions)).toEqual({ allowed: 1, invalid_request: 2 });
    expect(await receipt("r")).toMatchObject({ status: "success", approval_id: id, attempts: 1 });
    const { detail } = await bot.client.rpc.invoke.getCall({
      call: { case: "callId", value: callId },
      withDetail: true,
    });
    expect(detail?.timeline.map(({ event }) => event).join()).toBe(
      "accepted,awaiting_approval,approved,started,success",
    );
    // Its id is no ticket for a second call, and leaves no second request.
    expect((await bot.invoke(body.replace('"r"', `"again","ticket":"${id}"`))).body.error.call_id).toBe(callId);
    expect(await listed()).toMatchObject([{ status: "granted", decidedBy: "mei" }]);
    expect(received()).toEqual(['{"amount":300}', params]);
  });

  test("ends unrun and uncharged on a denial, a cancel, its expiry or a revocation", async ({ expect }) => {
    const { admin, bot, send, receipt, decide, listed, received } = await shop({ cost_per_call: "1" });
    await admin.client.rpc.admin.setBudget({ agent: "bot", per: Period.DAY, calls: 10 });
    await decide((await send("denied")).approval_id, false, "Paid back in May");
    const error = { reason: "approval_denied", message: "mei denied the call: Paid back in May" };
    expect(await receipt("denied")).toMatchObject({ status: "failed", may_have_run: false, error });

    const cancelled = await send("cancelled");
    expect((await bot.client.cancel("cancelled")).outcome).toBe("stopped");
    await expect(decide(cancelled.approval_id, true)).rejects.toThrow("already cancelled");

    const late = await send("late", { expires_in: "50ms" });
    expect(await receipt("late")).toMatchObject({ status: "failed", error: { reason: "approval_expired" } });
    await expect(decide(late.approval_id, true)).rejects.toThrow("already expired");

    const { call_id: callId } = await send("revoked");
    await admin.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: "bot" } });
    expect((await admin.client.getCall({ callId }, { timeoutMs: 20_000 })).mayHaveRun).toBe(false);
    expect((await listed()).map(({ status }) => status)).toEqual(["cancelled", "expired", "cancelled", "denied"]);
    expect((await admin.client.rpc.admin.listBudgets({})).budgets).toMatchObject([{ usedCalls: 0, usedCost: "0" }]);
    expect(received()).toEqual([]);
  });

  test("agrees with its request, whichever of a grant, a denial and a cancel wins", async ({ expect }) => {
    const { admin, bot, send, receipt, decide, listed, received } = await shop();
    const ends = await Promise.all(
      Array.from({ length: 12 }, async (_, n) => {
        const { approval_id: id } = await send(`r${n}`, { params: { amount: 500 + n } });
        const moves = [() => decide(id, true), () => decide(id, false), () => bot.client.cancel(`r${n}`)];
        await Promise.allSettled(
          [...moves.slice(n % 3), ...moves.slice(0, n % 3)].slice(0, 2 + (n % 2)).map((go) => go()),
        );
        return receipt(`r${n}`);
      }),
    );
    const statuses = new Map((await listed()).map(({ id, status }) => [id, status]));
    for (const [n, { approval_id: id, status, error }] of ends.entries()) {
      const runs = received().filter((text) => text.includes(`${500 + n}`)).length;
      expect(["granted", "denied", "cancelled"]).toContain(statuses.get(id));
      if (statuses.get(id) === "granted") expect(runs).toBeLessThanOrEqual(1);
      else expect([runs, error.reason]).toEqual([0, status === "failed" ? "approval_denied" : "cancelled"]);
      if (status === "success") expect(runs).toBe(1);
    }
    expect((await admin.client.rpc.context.listStorage({})).agents).toEqual([]);
  });

  test("is checked again when it is delivered, and its params keep their meaning", async ({ expect }) => {
    const schema = (...names: string[]) => ({
      type: "object",
      properties: Object.fromEntries(names.map((name) => [name, {}])),
    });
    const { admin, refund, send, receipt, decide, received } = await shop({ input_schema: schema("amount", "tip") });
    const [ruled, renamed] = [await send("ruled", { params: { amount: 900 } }), await send("renamed")];
    await admin.apply({
      policy: { ...RULE.policy, rules: [{ capability: "refund", require: "params.amount < 800" }] },
    });
    await decide(ruled.approval_id, true);
    expect((await receipt("ruled")).error.reason).toBe("permission_denied");
    await admin.apply(RULE);
    await admin.apply({ ...refund, input_schema: schema("tip"), aliases: { tip: ["amount"] } });
    await decide(renamed.approval_id, true);
    expect((await receipt("renamed")).error.reason).toBe("offer_changed");
    expect(received()).toEqual([]);
  });

  test("keeps the meaning of its params if it took a ticket and was then queued", async ({ expect }) => {
    const busy = latch();
    const schema = (name: string) => ({ type: "object", properties: { [name]: {} } });
    const declared = { max_concurrency: 1, input_schema: schema("amount") };
    const { admin, refund, send, receipt, decide, received } = await shop(declared, () => busy.opened.then(() => ({})));
    await send("first", { params: { amount: 5 } });
    const { approval_id: ticket } = (await send("ticketed", { wait_for_approval: false })).error;
    await decide(ticket, true);
    expect((await send("ticketed", { ticket })).status).toBe("queued");
    await admin.apply({ ...refund, input_schema: schema("tip"), aliases: { tip: ["amount"] } });
    busy.open();
    expect((await receipt("ticketed")).error?.reason).toBe("offer_changed");
    expect(received()).toEqual(['{"amount":5}']);
  });

  test("may be one that was queued before the rule, which fails if it did not offer to wait", async ({ expect }) => {
    const busy = latch();
    const { admin, send, receipt, decide, listed, received } = await shop({ max_concurrency: 1 }, () =>
      busy.opened.then(() => ({})),
    );
    const small = { params: { amount: 5 } };
    await send("first", small);
    await send("patient", small);
    await send("hasty", { ...small, wait_for_approval: false });
    await admin.apply({ policy: { approvals: [{ effect: "write" }] } });
    busy.open();
    expect((await receipt("hasty")).error.reason).toBe("ticket_required");
    await expect.poll(() => listed("pending")).toMatchObject([{ paramsJson: '{"amount":5}' }]);
    const { status, approval_id: id } = await receipt("patient", 0);
    expect([status, received().length]).toEqual(["queued", 1]);
    await decide(id, true);
    expect(await receipt("patient")).toMatchObject({ status: "success", approval_id: id });
    expect(received()).toHaveLength(2);
    expect((await admin.client.rpc.context.listStorage({})).agents).toEqual([]);
  });

  test("is never approved by its caller, or by the caller of the call that it is made in", async ({ expect }) => {
    const done = latch();
    const { admin, agent, bot, mei, send, decide, receipt } = await shop();
    const itself = await agent("bot", { roles: ["admin"], approve: ["*"] });
    expect(await reasonOf(decide((await send("own")).approval_id, true, "", itself))).toBe("permission_denied");

    const endpoint = net.tool.endpoint(randomUUID(), () => done.opened.then(() => ({})));
    const desk = await agent("bot", { scopes: ["refund"], provide: ["desk"], hosts: [net.tool.host] });
    await desk.apply({
      name: "desk",
      agent: "bot",
      description: "Help",
      endpoint,
    });
    const parent = await admin.client.dispatch({ capability: "desk" });
    await expect.poll(async () => (await admin.client.getCall(parent.requestId)).status).toBe("running");
    const child = { capability: "refund", params: { amount: 500 }, requestId: "child", waitForApproval: true };
    const id = (await desk.client.dispatch({ ...child, parentCallId: parent.callId })).receipt.approvalId;
    expect((await admin.client.rpc.admin.listApprovals({ id })).approvals).toMatchObject([{ mayDecide: false }]);
    expect(await reasonOf(decide(id, true, "", admin))).toBe("permission_denied");
    expect(await reasonOf(decide(id, true, "", bot))).toBe("permission_denied");
    await decide(id, true, "", mei);
    expect((await receipt("child")).status).toBe("success");
    done.open();
  });

  test("is one of at most 100 of its agent", async ({ expect }) => {
    const { bot, send } = await shop();
    const sent = await Promise.all(Array.from({ length: 103 }, (_, n) => send(`r${n}`)));
    expect(tally(sent.map((one) => one.status ?? one.error.reason))).toEqual({ queued: 100, overloaded: 3 });
    const { request_id: first } = sent.find(({ status }) => status === "queued");
    expect((await send(first)).status).toBe("queued");
    await bot.client.cancel(first);
    expect((await send("next")).status).toBe("queued");
  });
});
