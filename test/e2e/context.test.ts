import { describe, test } from "vitest";
import { useStage } from "../support/cast.js";
import { latch } from "../support/tool.js";

const stage = useStage({ config: { limits: { payload_bytes: 500_000 } } });
const sessionId = "chat";

describe.concurrent("context", () => {
  test("a provider gets, whole, the fields that are both shared and listed, and no others", async ({ expect }) => {
    const { capability, caller, provide } = await stage.cast();
    const shared = { history: "顾客说:还没收到货。".repeat(10_000), order: 9007199254740993123n };
    const fields = { ...shared, card: "listed, not shared", mood: "shared, not listed" };
    const { contextRef } = await caller.client.context.put({ sessionId, fields, share: ["history", "o*", "mood"] });
    const calls = [];
    await provide((call) => calls.push(call), { context_fields: ["history", "order", "card"] });
    expect((await caller.client.invoke({ capability, contextRef })).sessionId).toBe(sessionId);
    expect(calls[0].context).toEqual(shared);
  });

  test("an agent endpoint gets them in its body", async ({ expect }) => {
    const { capability, caller, endpoint } = await stage.cast();
    const agent = { ...stage.tool.endpoint(capability), type: "agent" };
    const received = await endpoint(() => ({}), { endpoint: agent, context_fields: ["city"] });
    const { contextRef } = await caller.client.context.put({ sessionId, fields: { city: "Oslo", a: 1 }, share: ["*"] });
    await caller.invoke({ capability, context_ref: contextRef });
    expect(received()[0].body.context).toEqual({ city: "Oslo" });
  });

  test("a layer leaves its base as it was, and decides whether its own fields are shared", async ({ expect }) => {
    const { capability, caller, provide } = await stage.cast();
    const { context } = caller.client;
    const base = await context.put({ sessionId, fields: { a: 1, b: 1, c: 1 }, share: ["a", "b"] });
    const top = await context.put({ sessionId, baseRef: base.contextRef, fields: { b: 2, d: 2 }, share: ["c", "d"] });
    expect(await context.get(base.contextRef)).toEqual({ a: 1, b: 1, c: 1 });
    expect(await context.get(top.contextRef)).toEqual({ a: 1, b: 2, c: 1, d: 2 });
    await provide((call) => call.context, { context_fields: ["a", "b", "c", "d"] });
    expect((await caller.client.invoke({ capability, contextRef: top.contextRef })).content).toEqual({ a: 1, d: 2 });
  });

  test("a session is its maker's, even under the same name", async ({ expect }) => {
    const { capability, caller, another, provide } = await stage.cast();
    await provide(() => "ran");
    const { contextRef } = await caller.client.context.put({ sessionId, fields: { a: 1 }, share: ["*"] });
    const { client } = await another("other");
    const notFound = { reason: "not_found" };
    await expect(client.context.get(contextRef)).rejects.toMatchObject(notFound);
    await expect(client.context.put({ sessionId, baseRef: contextRef, fields: {} })).rejects.toMatchObject(notFound);
    const refused = { reason: "invalid_request", fields: [{ field: "context_ref" }] };
    await expect(client.invoke({ capability, sessionId, contextRef })).rejects.toMatchObject(refused);
    await expect(caller.client.invoke({ capability, sessionId: "else", contextRef })).rejects.toMatchObject(refused);
  });

  test("a provider reads only for a call that it holds, while it runs", async ({ expect }) => {
    const { capability, caller, provider, another, provide } = await stage.cast();
    const finish = latch();
    await provide(() => finish.opened, { context_fields: ["a"] });
    const { contextRef } = await caller.client.context.put({ sessionId, fields: { a: 1, b: 2 }, share: ["*"] });
    const call = await caller.client.dispatch({ capability, contextRef });
    const read = ({ client }) => client.rpc.context.getContext({ snapshot: { case: "callId", value: call.callId } });
    expect((await read(provider)).fieldsJson).toBe('{"a":1}');
    await expect(read(await another("other"))).rejects.toThrow("holds no call");
    await expect(provider.client.context.get(contextRef)).rejects.toMatchObject({ reason: "not_found" });
    finish.open();
    await call.wait();
    await expect(read(provider)).rejects.toThrow("only while the call runs");
  });

  test("an expired snapshot refuses a new call and fails a queued one, but lives on as a base", async ({ expect }) => {
    const { capability, caller, declare, provide, ended } = await stage.cast();
    const { context } = caller.client;
    await declare();
    const { contextRef } = await context.put({ sessionId, fields: { a: 1 }, expiresIn: "3s" });
    const [top, queued] = await Promise.all([
      context.put({ sessionId, baseRef: contextRef, fields: {} }),
      caller.client.dispatch({ capability, contextRef }),
    ]);
    await expect.poll(() => context.get(contextRef).catch(({ reason }) => reason), { interval: 200 }).toBe("not_found");
    const started = [];
    await provide(({ requestId }) => started.push(requestId));
    expect((await caller.invoke({ capability, context_ref: contextRef })).body.error.message).toContain("has expired");
    const failure = { status: "failed", may_have_run: false, error: { reason: "context_expired" } };
    expect(await ended(queued.requestId)).toMatchObject(failure);
    await caller.client.invoke({ capability, contextRef: top.contextRef, requestId: "layered" });
    expect(await context.get(top.contextRef)).toEqual({ a: 1 });
    expect(started).toEqual(["layered"]);
  });

  test("layers together may not pass the size limit", async ({ expect }) => {
    const { context } = (await stage.cast()).caller.client;
    const text = "x".repeat(300_000);
    const { contextRef: baseRef } = await context.put({ sessionId, fields: { text } });
    await expect(context.put({ sessionId, baseRef, fields: { more: text } })).rejects.toMatchObject({
      reason: "too_large",
    });
  });
});

describe.concurrent("a call made inside a handler", () => {
  test("inherits session, context and trace, and records its parent", async ({ expect }) => {
    const { domain, capability, caller, provider, provide } = await stage.cast();
    const inner = `${domain}.inner`;
    await provide(({ context }) => context, { name: inner, context_fields: ["a", "b"] });
    await provide(() => provider.client.invoke({ capability: inner }).then(({ callId }) => callId));
    const { contextRef } = await caller.client.context.put({ sessionId, fields: { a: 1, b: 2 }, share: ["a"] });
    const { callId, traceId, content } = await caller.client.invoke({ capability, contextRef });
    const child = await provider.client.getCall({ callId: content });
    expect(child).toMatchObject({ parentCallId: callId, sessionId, traceId });
    expect(child.content).toEqual({ a: 1 });
  });

  test("may name as its parent only a running call that the agent holds", async ({ expect }) => {
    const { capability, caller, provider, provide } = await stage.cast();
    const finish = latch();
    await provide(() => finish.opened);
    const call = await caller.client.dispatch({ capability });
    const child = ({ client }) => client.dispatch({ capability, parentCallId: call.callId });
    await expect(child(caller)).rejects.toMatchObject({ reason: "permission_denied" });
    await child(provider);
    finish.open();
    await call.wait();
    await expect(child(provider)).rejects.toMatchObject({ reason: "permission_denied" });
  });

  test("is refused past the depth limit, so two agents cannot call each other for ever", async ({ expect }) => {
    const { domain, capability, caller, provider, provide } = await stage.cast();
    const other = await stage.reach.agent(`${domain}-other`, { scopes: [`${domain}.*`], provide: [`${domain}.*`] });
    let runs = 0;
    const passTo = (client, next) => async () => {
      runs++;
      const answer = await client.invoke({ capability: next }).catch((error) => ({ content: error.message }));
      return answer.content;
    };
    await provide(passTo(provider.client, `${domain}.back`));
    await provide(passTo(other.client, capability), { name: `${domain}.back` }, {}, other.client);
    expect((await caller.client.invoke({ capability })).content).toContain("limits.call_depth");
    expect(runs).toBe(1 + 8);
  });
});
