import { freePort } from "../support/ports.js";
import { startTool } from "../support/tool.js";
import type { Behaviours } from "./scene.js";

export const calling: Behaviours = {
  async "an intent is routed and answered"({ caller, provider, expect }) {
    await provider("provide", { name: "add" });
    const receipt = await caller("invoke", { intent: "does add", params: { a: 2, c: 9 } });
    expect(receipt).toMatchObject({ tool_id: "add", status: "success", content: 3, unused_params: ["c"] });
    expect(await caller("route", { capability: "add" })).toMatchObject({
      decision: "matched",
      candidates: [{ capability: "add", online: true, input_schema: { required: ["a"] } }],
    });
    expect(await caller("capabilities")).toMatchObject([
      { name: "add", description: "Does add", online: true, effect: "read", written_examples: ["sum up"] },
    ]);
  },

  async "a receipt has the headers of an HTTP tool's reply"({ reach, tenant, caller, expect }) {
    const tool = await startTool();
    try {
      const endpoint = tool.endpoint("orders", (_, response) => void response.setHeader("Link", "</2>").end("[]"));
      const admin = await reach.agent("admin", { tenant, roles: ["admin"], hosts: [tool.host] });
      await admin.apply({ name: "orders", description: "Lists orders", endpoint });
      expect((await caller("invoke", { capability: "orders" })).response_headers).toEqual({ link: "</2>" });
    } finally {
      await tool.stop();
    }
  },

  async "a call can wait for its approval"({ reach, tenant, caller, expect }) {
    const admin = await reach.agent("admin", { tenant, roles: ["admin"] });
    await admin.apply({ name: "refund", description: "Refunds", requires_ticket: true });
    const request = { capability: "refund", request_id: "r", wait_for_approval: true };
    const { status, approval_id: id } = await caller("dispatch", request);
    expect(status).toBe("queued");
    await admin.client.rpc.admin.decideApproval({ id, grant: false });
    await expect(caller("invoke", request)).rejects.toMatchObject({
      kind: "CallFailedError",
      reason: "approval_denied",
    });
  },

  async "a refusal has its reason and details"({ caller, provider, expect }) {
    await provider("provide", { name: "add" });
    await expect(caller("invoke", { capability: "add", params: { b: 1 }, request_id: "r" })).rejects.toMatchObject({
      kind: "RefusedError",
      reason: "invalid_params",
      request_id: "r",
      fields: [{ field: "a" }],
      metadata: { capability: "add" },
    });
    await expect(caller("invoke", { capability: "addd" })).rejects.toMatchObject({
      reason: "no_match",
      candidates: [{ capability: "add" }],
    });
  },

  async "a misspelt argument is refused, not ignored"({ caller, expect }) {
    await expect(caller("invoke", { capability: "add", requets_id: "r" })).rejects.toMatchObject({
      reason: "invalid_request",
      fields: [{ field: "requets_id" }],
    });
    await expect(caller("invoke", { capability: "add", message_id: "r" })).rejects.toMatchObject({
      fields: [{ suggestion: expect.stringMatching(/^request_?id$/i) }],
    });
    await expect(caller("dispatch", { capability: "add", expires_in: "30" })).rejects.toMatchObject({
      fields: [{ field: "expires_in" }],
    });
    expect(caller.network.connections()).toBe(0);
  },

  async "the end of a wait leaves the call running"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "hold" });
    await expect(caller("invoke", { capability: "hold", request_id: "r", timeout_ms: 50 })).rejects.toMatchObject({
      kind: "WaitEndedError",
      receipt: { request_id: "r" },
    });
    await logged("started");
    await provider("release");
    expect((await caller("wait", { call: "r" })).content).toBe("released");
  },

  async "a dispatch queues, and its handle waits for its timeout or cancels"({ caller, provider, expect }) {
    await provider("provide", { name: "add" });
    await provider("close");
    expect((await caller("dispatch", { capability: "add", params: { a: 1 }, timeout_ms: 50 })).status).toBe("queued");
    await expect(caller("handle_wait")).rejects.toMatchObject({ kind: "WaitEndedError" });
    expect(await caller("handle_cancel")).toMatchObject({ outcome: "stopped", receipt: { may_have_run: false } });
    await expect(caller("handle_wait", { timeout_ms: 60_000 })).rejects.toMatchObject({
      kind: "CallFailedError",
      receipt: { status: "cancelled" },
    });
  },

  async "a lost reply is asked for again under the same id"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "hold" });
    const invoked = caller("invoke", { capability: "hold" });
    await logged("started");
    caller.network.cut();
    caller.network.heal();
    await expect.poll(() => caller.network.connections()).toBe(2);
    await provider("release");
    expect((await invoked).content).toBe("released");
    await logged("started");
  },

  async "a send in doubt is never reported as unsent"({ join, provider, expect, logged, receipt }) {
    await provider("provide", { name: "hold" });
    const hasty = await join("caller", 500);
    const invoked = hasty("invoke", { capability: "hold" }).catch((error) => error);
    await logged("started");
    // The tries after the first find the port closed, which alone would prove that nothing was sent.
    await hasty.network.stop();
    const error = await invoked;
    expect(error.kind).toBe("AcceptanceUnknownError");
    expect((await receipt(error.request_id)).status).toBe("running");
  },

  async "a refusal after a send in doubt is still a doubt"({ reach, tenant, caller, provider, expect, logged }) {
    await provider("provide", { name: "hold" });
    const invoked = caller("invoke", { capability: "hold" }).catch((error) => error);
    await logged("started");
    caller.network.cut();
    await reach.operator.client.rpc.admin.revokeTokens(
      { tokens: { case: "agent", value: "caller" } },
      { headers: { "reach-tenant": tenant } },
    );
    caller.network.heal();
    expect((await invoked).kind).toBe("AcceptanceUnknownError");
  },

  async "a server known to be down is not waited for again"({ driver, expect }) {
    const url = `http://127.0.0.1:${await freePort()}`;
    const client = driver.client({ url, token: "unused", retry_for_ms: 5000 });
    const refused = { kind: "UnreachableError", request_id: "r" };
    await expect(client("invoke", { capability: "add", request_id: "r" })).rejects.toMatchObject(refused);
    // With resends each of these would take seconds, and the test would run out of time.
    for (let count = 0; count < 60; count++) {
      await expect(client("invoke", { capability: "add", request_id: "r" })).rejects.toMatchObject(refused);
    }
  },

  async "a wait outlasts an outage"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "hold" });
    await caller("dispatch", { capability: "hold" });
    await logged("started");
    caller.network.cut();
    const waited = caller("handle_wait");
    await expect.poll(() => caller.network.connections()).toBeGreaterThan(2);
    await provider("release");
    caller.network.heal();
    expect((await waited).content).toBe("released");
  },

  async "a provider sees only the shared context"({ caller, provider, expect }) {
    await provider("provide", { name: "echo" });
    const fields = { city: "杭州", secret: 1 };
    const { context_ref } = await caller("put_context", { session_id: "s", fields, share: ["city"], expires_in: "2h" });
    expect(await caller("get_context", { context_ref })).toEqual(fields);
    const { content, cost } = await caller("invoke", {
      capability: "echo",
      intent: "hi",
      session_id: "s",
      context_ref,
    });
    expect(content).toMatchObject({ intent: "hi", caller: "caller" });
    expect(content.context).toEqual({ city: "杭州" });
    expect(Number(cost)).toBe(0.004);
  },

  async "context is deleted by snapshot or by session"({ caller, expect }) {
    const put = () => caller("put_context", { session_id: "ended", fields: {} });
    const [{ context_ref }] = [await put(), await put(), await put()];
    expect(await caller("delete_context", { context_ref })).toBe(true);
    expect(await caller("delete_context", { context_ref })).toBe(false);
    expect(await caller("delete_session_context", { session_id: "ended" })).toBe(2);
  },

  async "a feed resumes after a cut, with nothing lost or repeated"({ caller, provider, expect }) {
    await provider("provide", { name: "echo" });
    const publish = (data: number) => provider("publish", { capability: "echo", type: "tick", data });
    await publish(0);
    await caller("subscribe", { capability: "echo" });
    const { cursor } = await publish(1);
    expect(await caller("next")).toMatchObject({ type: "tick", data: 1, cursor });
    caller.network.cut();
    for (let data = 2; data < 40; data++) await publish(data);
    caller.network.heal();
    for (let data = 2; data < 40; data++) expect((await caller("next")).data).toBe(data);
  },

  async "a feed reports a gap"({ caller, provider, expect }) {
    await provider("provide", { name: "echo" });
    // As after the Ledger was restored from a backup.
    const lost = { capability: "echo", cursor: "999999999" };
    await caller("subscribe", lost);
    await expect(caller("next")).rejects.toMatchObject({ kind: "GapError", cursor: lost.cursor });
    await caller("subscribe", { ...lost, on_gap: true });
    await provider("publish", { capability: "echo", type: "tick", data: 1 });
    expect((await caller("next")).data).toBe(1);
    expect(await caller("log")).toEqual(["gap"]);
  },

  async "a feed that may not open says so"({ caller, expect }) {
    await expect(caller("subscribe", { capability: "absent" })).rejects.toMatchObject({ kind: "RefusedError" });
  },

  async "receipts are fed as calls end"({ caller, provider, expect }) {
    await provider("provide", { name: "add" });
    await caller("watch_receipts");
    await caller("dispatch", { capability: "add", params: { a: 4 }, request_id: "r" });
    expect(await caller("next")).toMatchObject({ request_id: "r", content: 5, cursor: expect.stringMatching(/\d/) });
  },
};
