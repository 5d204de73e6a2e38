import type { Behaviours } from "./scene.js";

export const providing: Behaviours = {
  async "numbers and text pass through a handler and a client unchanged"({ caller, provider, join, expect }) {
    await Promise.all([provider("provide", { name: "relay" }), (await join("other"))("provide", { name: "echo" })]);
    const params = '{"id":9223372036854775807,"sum":0.12345678901234567890123,"rate":19.9,"text":"汉字🙂\\n"}';
    const { text } = await caller.agent.invoke(
      `{"capability":"relay","params":{"capability":"echo","params":${params}}}`,
    );
    expect(text).toContain(params);
  },

  async "a call made in a handler is its child"({ caller, provider, join, expect }) {
    await Promise.all([provider("provide", { name: "relay" }), (await join("other"))("provide", { name: "echo" })]);
    const params = { capability: "echo", request_id: "child" };
    const parent = await caller("invoke", { capability: "relay", params, session_id: "s" });
    expect(await provider("get_call", { call: "child" })).toMatchObject({
      parent_call_id: parent.call_id,
      session_id: "s",
      trace_id: parent.trace_id,
    });
  },

  async "a handler's error fails the call, or has it tried again"({ caller, provider, expect }) {
    await provider("provide", { name: "fail" });
    const invoke = (params: object) => caller("invoke", { capability: "fail", params });
    await expect(invoke({})).rejects.toMatchObject({
      kind: "CallFailedError",
      receipt: { status: "failed", may_have_run: true, error: { reason: "handler_error", message: "broken" } },
    });
    await expect(invoke({ reason: "sold_out" })).rejects.toMatchObject({ reason: "sold_out" });
    expect(await invoke({ reason: "sold_out", retryable: true })).toMatchObject({ content: 2, attempts: 2 });
  },

  async "a result that JSON cannot hold fails the call"({ caller, provider, expect }) {
    await provider("provide", { name: "nan" });
    await expect(caller("invoke", { capability: "nan" })).rejects.toMatchObject({ reason: "invalid_result" });
  },

  async "a refused registration is an error"({ reach, driver, tenant, expect }) {
    const { token } = await reach.agent("nobody", { tenant });
    await expect(driver.client({ url: reach.url, token })("provide", { name: "add" })).rejects.toMatchObject({
      reason: "permission_denied",
    });
  },

  async "progress is seen, and a cancel stops the handler"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "hold" });
    await caller("dispatch", { capability: "hold", params: { progress: "half" }, request_id: "r" });
    const progress = async () => (await caller("get_call", { call: "r" })).progress;
    await expect.poll(progress).toEqual({ message: "half", fraction: 0.5 });
    await caller("handle_cancel");
    await expect(caller("handle_wait")).rejects.toMatchObject({ receipt: { status: "cancelled", may_have_run: true } });
    await logged("started", "cancelled");
  },

  async "a handler that finishes despite a cancel succeeds"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "hold" });
    await caller("dispatch", { capability: "hold", params: { stubborn: true } });
    await logged("started");
    const cancelling = caller("handle_cancel");
    await logged("started", "cancelled");
    await provider("release");
    expect((await caller("handle_wait")).content).toBe("released");
    expect((await cancelling).outcome).not.toBe("stopped");
  },

  async "past its deadline a call is unknown, until its result comes"({ caller, provider, expect, logged, receipt }) {
    await provider("provide", { name: "hurry" });
    await caller("dispatch", { capability: "hurry", params: { stubborn: true }, request_id: "r" });
    await expect(caller("handle_wait")).rejects.toMatchObject({ receipt: { status: "unknown" } });
    await logged("started", "timeout");
    await provider("release");
    await expect.poll(() => receipt("r")).toMatchObject({ status: "success", content: "released" });
  },

  async "a check function settles calls that timed out"({ caller, provider, expect, receipt }) {
    await provider("provide", { name: "checked" });
    const ends = {
      success: { status: "success", content: { attempt: 1, caller: "caller" }, cost: "0.004" },
      failed: { status: "failed", error: { reason: "sold_out", message: "out of stock" } },
      never_ran: { status: "failed", error: { reason: "never_ran" }, cost: "0" },
    };
    for (const request_id of Object.keys(ends)) await caller("dispatch", { capability: "checked", request_id });
    for (const [id, end] of Object.entries(ends))
      await expect.poll(() => receipt(id)).toMatchObject({ ...end, attempts: 1 });
  },

  async "an attempt that was lost on its way is settled as never run"({ caller, provider, expect, logged, receipt }) {
    await provider("provide", { name: "hurry" });
    provider.network.forget();
    await caller("dispatch", { capability: "hurry", request_id: "r" });
    await expect(caller("handle_wait")).rejects.toMatchObject({ receipt: { status: "unknown" } });
    provider.network.cut();
    provider.network.heal();
    await expect.poll(() => receipt("r")).toMatchObject({ status: "failed", error: { reason: "never_ran" } });
    await logged();
  },

  async "an attempt that comes again after a reconnect runs once"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "hold" });
    await caller("dispatch", { capability: "hold" });
    await logged("started");
    provider.network.cut();
    provider.network.heal();
    // It arrives on the new stream, and so after the copy of the first.
    await caller.agent.client.dispatch({ capability: "hold", params: { progress: "second" }, requestId: "second" });
    await expect.poll(async () => (await caller("get_call", { call: "second" })).progress).toBeTruthy();
    await logged("started", "started");
    await provider("release");
    expect(await caller("handle_wait")).toMatchObject({ content: "released", attempts: 1 });
  },

  async "a result is sent again after an outage"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "hold" });
    await caller("dispatch", { capability: "hold" });
    await logged("started");
    provider.network.cut();
    const before = provider.network.connections();
    await provider("release");
    await expect.poll(() => provider.network.connections()).toBeGreaterThan(before + 4);
    provider.network.heal();
    expect((await caller("handle_wait")).content).toBe("released");
    await logged("started");
  },

  async "a lost lease is taken again"({ caller, provider, expect }) {
    const instanceId = await provider("provide", { name: "add" });
    await provider.agent.client.rpc.registry.deregister({ instanceId });
    await caller("dispatch", { capability: "add", params: { a: 1 } });
    expect((await caller("handle_wait")).content).toBe(2);
  },

  async "closing lets a running call finish, and takes no more"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "hold" });
    await caller("dispatch", { capability: "hold" });
    await logged("started");
    const closing = provider("close");
    await expect.poll(() => caller("capabilities")).toMatchObject([{ online: false }]);
    await provider("release");
    await closing;
    expect((await caller("handle_wait")).content).toBe("released");
  },

  async "a call that outlasts the grace is unknown"({ caller, provider, expect, logged }) {
    await provider("provide", { name: "hold" });
    await caller("dispatch", { capability: "hold" });
    await logged("started");
    await provider("close", { grace_ms: 0 });
    await expect(caller("handle_wait")).rejects.toMatchObject({ reason: "shutdown", receipt: { status: "unknown" } });
  },

  async "a caller statement holds only for its capability and tenant"({ caller, provider, tenant, expect }) {
    await provider("provide", { name: "echo" });
    const { statement } = (await caller("invoke", { capability: "echo" })).content;
    const right = { statement, capability: "echo", tenant };
    expect(await provider("verify", right)).toMatchObject({ caller: "caller", tenant, roles: [] });
    const unsigned = statement.replace(/[^.]+$/, "A".repeat(86));
    for (const wrong of [{ capability: "add" }, { tenant: "other" }, { statement: unsigned }, { statement: "" }]) {
      await expect(provider("verify", { ...right, ...wrong })).rejects.toMatchObject({ reason: "invalid_statement" });
    }
  },
};
