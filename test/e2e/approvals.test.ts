import { randomUUID } from "node:crypto";
import { describe, test } from "vitest";
import { Period } from "../../gen/reach/v1/admin_pb.js";
import { useNetwork } from "../support/network.js";
import type { Agent } from "../support/reach.js";
import { latch, type ToolHandler } from "../support/tool.js";
import { newTenant, reasonOf, tally } from "../trust/support.js";

const net = useNetwork(() => {
  const bank = { type: "personal_key", header: "X-Api-Key", agents: ["*"], url_prefixes: [`${net.tool.url}/bank`] };
  return { config: { credentials: { bank } } };
});
/** It only ends a test that is stuck. */
const WAIT_MS = 100_000;
const RULE = { policy: { approvals: [{ capability: "refund", when: "params.amount > 300" }] } };

/** Declares a tool that is posted the whole call, and reads some of its context. */
const READER = { type: "agent", context_fields: ["account", "mail", "diary"] };

/** A tenant in which a refund above 300 needs approval, with an agent that calls it and a person who approves. */
async function shop({ type = "http", ...declared }: Record<string, unknown> = {}, handler?: ToolHandler) {
  const tenant = await newTenant(net.reach);
  const path = randomUUID();
  const endpoint = { ...net.tool.endpoint(path, handler), type };
  const refund = { name: "refund", description: "Refund", endpoint, ...declared };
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
    receipt: async (id: string, waitMs = WAIT_MS) => (await bot.get(`/v1/calls/${id}?timeout_ms=${waitMs}`)).body,
    decide: (id: string, grant: boolean, note = "", who: Agent = mei) =>
      who.client.rpc.admin.decideApproval({ id, grant, note }),
    /** Sends a call with no ticket, grants the request that it leaves, and gives the ticket. */
    async ticketFor(more: object = {}): Promise<string> {
      const id = (await send(randomUUID(), { ...more, wait_for_approval: false })).error.approval_id;
      await mei.client.rpc.admin.decideApproval({ id, grant: true });
      return id;
    },
    /** Stores a context that shares all but its diary, and gives it as a part of a request. */
    async context(fields: object, more: object = {}) {
      const snapshot = { sessionId: "s", fields, share: ["account", "mail", "history"], ...more };
      return { context_ref: (await bot.client.context.put(snapshot)).contextRef };
    },
    listed: async (status = "") => (await mei.client.rpc.admin.listApprovals({ status, pageSize: 200 })).approvals,
    contexts: () => net.tool.received(path).map(({ body }) => body.context),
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
    expect((await admin.client.getCall({ callId }, { timeoutMs: WAIT_MS })).mayHaveRun).toBe(false);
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

describe.concurrent("an approval", () => {
  const answer = () => ({ status: "success", content: {} });

  test("shows the context that the tool reads, masked, and its ticket fits no other", async ({ expect }) => {
    const { admin, bot, mei, send, receipt, ticketFor, context, listed, contexts } = await shop(
      { ...READER, effect: "read" },
      answer,
    );
    await admin.apply({ policy: { ...RULE.policy, masks: [{ capability: "refund", detect: ["email"] }] } });
    const fields = { account: "A-1", mail: "wenli@example.com", history: "unread", diary: "unshared" };
    const ticket = await ticketFor(await context(fields));
    for (const other of [await context({ ...fields, account: "B-2" }), { session_id: "s" }])
      expect((await send(randomUUID(), { ...other, ticket })).error?.reason).toBe("ticket_required");

    const shown = { account: "A-1", mail: "[masked:email]" };
    expect(await listed("granted")).toMatchObject([{ contextJson: JSON.stringify(shown) }]);
    expect((await mei.cli("approvals", "list")).stdout).toMatch(/CONTEXT[\s\S]*"account":"B-2"/);
    expect((await bot.client.rpc.admin.listApprovals({ id: ticket })).approvals).toMatchObject([{ contextJson: "" }]);

    // Another snapshot will do, if the tool reads the same in it.
    await send("same", { ...(await context({ ...fields, history: "longer" })), ticket });
    expect(await receipt("same")).toMatchObject({ approval_id: ticket, attempts: 1 });
    expect(contexts()).toEqual([shown]);
  });

  test("that was issued ahead for some params covers no context that the tool reads", async ({ expect }) => {
    const { mei, send, context } = await shop(READER, answer);
    const ahead = { caller: "bot", capability: "refund", sessionId: "s", paramsJson: '{"amount":500}' };
    const { ticket } = await mei.client.rpc.admin.createTicket(ahead);
    expect((await send("a", { ...(await context({ account: "B-2" })), ticket })).error?.reason).toBe("ticket_required");
    expect((await send("b", { ...(await context({ history: "unread" })), ticket })).approval_id).toBe(ticket);
  });

  test("is bound to a pinned version, and to an intent that the tool is sent", async ({ expect }) => {
    const { admin, refund, send, ticketFor, listed } = await shop(
      { type: "agent", accepts_intent: false, version: "1.0.0" },
      answer,
    );
    await admin.apply([refund, { ...refund, version: "2.0.0" }]);
    const asked = { intent: "refund Mei", version: "1.0.0" };
    const ticket = await ticketFor(asked);
    for (const change of [{ version: "2.0.0" }, { version: undefined }, { intent: "refund all" }])
      expect((await send(randomUUID(), { ...asked, ...change, ticket })).error?.reason).toBe("ticket_required");
    expect(await listed("granted")).toMatchObject([asked]);
    expect((await send("same", { ...asked, ticket })).approval_id).toBe(ticket);
  });

  test("is bound to the token whose personal connection the tool is called with", async ({ expect }) => {
    const endpoint = { ...net.tool.endpoint("bank"), credential: "bank" };
    await net.serve("bank", { requires_ticket: true, endpoint });
    const [asker, other] = await Promise.all(
      ["asker-key", "other-key"].map(async (key) => {
        const teller = await net.reach.agent("teller", { scopes: ["bank"] });
        await teller.client.rpc.connection.setConnectionKey({ target: { credential: "bank" }, key });
        return teller;
      }),
    );
    const ticket = (await asker.invoke({ capability: "bank" })).body.error.approval_id;
    await net.reach.operator.client.rpc.admin.decideApproval({ id: ticket, grant: true });
    expect((await other.invoke({ capability: "bank", ticket })).body.error?.reason).toBe("ticket_required");
    expect((await asker.invoke({ capability: "bank", ticket })).body.status).toBe("success");
    expect(net.tool.received("bank").map(({ headers }) => headers["x-api-key"])).toEqual(["asker-key"]);
  });

  test("does not cover an intent that the tool came to be sent after its ticket was taken", async ({ expect }) => {
    const busy = latch();
    const { admin, refund, send, receipt, ticketFor, received } = await shop({ max_concurrency: 1 }, () =>
      busy.opened.then(() => ({})),
    );
    await send("first", { params: { amount: 5 } });
    await send("queued", { intent: "refund all", ticket: await ticketFor({ intent: "refund Mei" }) });
    await admin.apply({ ...refund, endpoint: { ...refund.endpoint, type: "agent" } });
    busy.open();
    expect((await receipt("queued")).error?.reason).toBe("offer_changed");
    expect(received().join()).not.toContain("refund all");
  });

  test("lets a waiting call run with the context that was shown, and with no more", async ({ expect }) => {
    const { admin, refund, send, receipt, decide, context, listed, contexts } = await shop(READER, answer);
    const given = await context({ account: "A-1", history: "unread" });
    const [first, second] = [await send("first", given), await send("second", given)];
    await decide(first.approval_id, true);
    await receipt("first");
    await admin.apply({ ...refund, context_fields: ["account", "history"] });
    await decide(second.approval_id, true);
    expect((await receipt("second")).error?.reason).toBe("offer_changed");
    expect(contexts()).toEqual([{ account: "A-1" }]);
    expect((await listed()).map(({ contextJson }) => contextJson)).toEqual(Array(2).fill('{"account":"A-1"}'));
  });

  test("shows the context of a call that was queued before the rule, and none of its secrets", async ({ expect }) => {
    const busy = latch();
    const input_schema = { type: "object", properties: { amount: {}, pin: { writeOnly: true } } };
    const { admin, send, context, listed } = await shop({ ...READER, max_concurrency: 1, input_schema }, () =>
      busy.opened.then(answer),
    );
    await send("first", { params: { amount: 5 } });
    await send("second", { params: { amount: 5, pin: "8642-1357" }, ...(await context({ account: "A-1" })) });
    await admin.apply({ policy: { approvals: [{ effect: "write" }] } });
    busy.open();
    await expect.poll(() => listed("pending")).toMatchObject([{ contextJson: '{"account":"A-1"}' }]);
    expect((await listed())[0].paramsJson).toMatch(/^\{"amount":5,"pin":"\D+"\}$/);
  });

  test("loses its copy of the context in an erasure, even after the snapshot has gone", async ({ expect }) => {
    const { admin, bot, ticketFor, context, listed } = await shop(READER);
    await ticketFor(await context({ account: "A-1" }, { subject: "customer-1" }));
    await ticketFor(await context({ account: "Zhao Wenli" }));
    await ticketFor(await context({ account: "C-3" }, { subject: "customer-3" }));
    await bot.client.context.deleteSession("s");
    await admin.cli("erase", "--subject", "customer-1", "--yes");
    await admin.cli("erase", "--containing", "Zhao Wenli", "--yes");
    expect((await listed()).map(({ contextJson }) => contextJson)).toEqual(['{"account":"C-3"}', "", ""]);
  });

  test("counts its context against the agent's 16 MiB, and keeps none after a cancel", async ({ expect }) => {
    const { bot, mei, send, context } = await shop(READER);
    const large = await context({ account: "x".repeat(3.5 * 2 ** 20) });
    const { approval_id: id } = await send("r0", large);
    for (const n of [1, 2, 3, 4]) expect((await send(`r${n}`, large)).status).toBe("queued");
    expect((await send("r5", large)).error?.reason).toBe("overloaded");
    await bot.client.cancel("r0");
    const [{ contextJson, paramsJson }] = (await mei.client.rpc.admin.listApprovals({ id })).approvals;
    expect([contextJson.length, paramsJson]).toEqual([0, '{"amount":500}']);
  });
});
