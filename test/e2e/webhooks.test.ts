import { Webhook } from "standardwebhooks";
import { describe, test } from "vitest";
import { answer202, callBack, useStage } from "../support/cast.js";
import { startTool } from "../support/tool.js";

const stage = useStage({ config: { webhooks: { first_retry_ms: 50, retry_for_seconds: 2 } } });

/** A cast whose caller has a receiver, which answers each try with `status(tries)`. */
async function withReceiver(status = (_tries) => 200) {
  const cast = await stage.cast();
  const path = `${cast.domain}-hook`;
  const hooks = () => stage.tool.received(path);
  const { url } = stage.tool.endpoint(path, (_, response) => void response.writeHead(status(hooks().length)).end());
  const { callback } = cast.caller.client.rpc;
  const verifier = new Webhook((await callback.getWebhookSecret({})).secret);
  return {
    ...cast,
    url,
    hooks,
    verified: () => hooks().map(({ text, headers }) => verifier.verify(text, headers)),
    listed: async (status) => (await callback.listWebhooks({ status })).webhooks,
  };
}

describe.concurrent("a call's webhook", () => {
  test("carries an asynchronous job's result, signed for its caller alone", async ({ expect }) => {
    const { capability, caller, provider, endpoint, url, hooks, verified, ended } = await withReceiver();
    const jobs = await endpoint(answer202);
    await caller.post("/v1/dispatch", { capability, request_id: "train", callback_url: url });
    await expect.poll(jobs).toHaveLength(1);
    const reporter = stage.reach.as(jobs()[0].headers["reach-callback-token"]);
    await reporter.post("/v1/callback", '{"content":{"model":9007199254740993123,"name":"模型"}}');
    await expect.poll(hooks).toHaveLength(1);
    expect(verified()).toEqual([{ type: "call.success", timestamp: expect.any(String), data: await ended("train") }]);
    const [{ text, headers }] = hooks();
    expect(text).toContain('{"model":9007199254740993123,"name":"模型"}');
    const { secret } = await provider.client.rpc.callback.getWebhookSecret({});
    expect(() => new Webhook(secret).verify(text, headers)).toThrow("No matching signature");
  });

  test("is tried again under one id until it is taken", async ({ expect }) => {
    const { capability, caller, endpoint, url, hooks, verified, listed } = await withReceiver((n) =>
      n < 2 ? 500 : 204,
    );
    await endpoint();
    await caller.client.invoke({ capability, callbackUrl: url });
    await expect.poll(() => listed("delivered")).toMatchObject([{ attempts: 2 }]);
    expect(verified()[1]).toEqual(verified()[0]);
    expect(hooks()[1].headers["webhook-id"]).toBe(hooks()[0].headers["webhook-id"]);
  });

  test("waits as long as Retry-After asks", async ({ expect }) => {
    const { domain, capability, caller, endpoint, listed } = await withReceiver();
    const times: number[] = [];
    const { url } = stage.tool.endpoint(`${domain}-busy`, (_, response) => {
      response.writeHead(times.push(Date.now()) === 1 ? 429 : 200, { "retry-after": "1" }).end();
    });
    await endpoint();
    await caller.client.invoke({ capability, callbackUrl: url });
    await expect.poll(() => listed("delivered")).toMatchObject([{ attempts: 2 }]);
    // Its own backoff would be 50 ms.
    expect(times[1] - times[0]).toBeGreaterThan(900);
  });

  test("is listed when its retries run out, and its owner can replay it", async ({ expect }) => {
    let status = 503;
    const { capability, caller, provider, endpoint, url, hooks, listed } = await withReceiver(() => status);
    await endpoint();
    const { callId } = await caller.client.invoke({ capability, callbackUrl: url });
    await expect.poll(() => listed("failed")).toMatchObject([{ callId, lastError: "The receiver answered 503." }]);
    const [{ id, attempts }] = await listed("failed");
    // Without backoff there would be forty.
    expect(attempts).toBeLessThan(10);
    expect((await provider.client.rpc.callback.listWebhooks({})).webhooks).toEqual([]);
    await expect(provider.client.rpc.callback.replayWebhook({ id })).rejects.toThrow("no webhook");
    status = 200;
    await caller.client.rpc.callback.replayWebhook({ id });
    await expect.poll(() => listed("delivered")).toMatchObject([{ id }]);
    expect(hooks().map(({ headers }) => headers["webhook-id"])).toEqual(Array(attempts + 1).fill(id));
  });

  test("is followed by a second when a late result settles an unknown", async ({ expect }) => {
    const { capability, caller, endpoint, url, hooks, verified } = await withReceiver();
    const jobs = await endpoint((_, response) => void response.destroy());
    expect((await caller.invoke({ capability, callback_url: url })).body.status).toBe("unknown");
    await callBack(jobs()[0], { content: "booked" });
    await expect.poll(hooks).toHaveLength(2);
    expect(verified()).toMatchObject([
      { type: "call.unknown", data: { status: "unknown", content: null, error: { reason: "connection_lost" } } },
      { type: "call.success", data: { status: "success", content: "booked" } },
    ]);
    expect(hooks()[1].headers["webhook-id"]).not.toBe(hooks()[0].headers["webhook-id"]);
  });

  test("goes only to a host that the token may name, and follows no redirect", async ({ expect }) => {
    const { domain, capability, caller, endpoint, listed } = await withReceiver();
    const [jobs, elsewhere] = await Promise.all([endpoint(), startTool()]);
    const send = async (url) => (await caller.invoke({ capability, request_id: "r", callback_url: url })).body;
    const { error } = await send(`${elsewhere.url}/hook`);
    expect(error).toMatchObject({ reason: "permission_denied", message: expect.stringContaining(elsewhere.host) });
    for (const url of ["hook", `ftp://${stage.tool.host}/`, `http://me:secret@${stage.tool.host}/`]) {
      expect((await send(url)).error.reason).toBe("invalid_request");
    }
    expect(jobs()).toEqual([]);
    const moved = stage.tool.endpoint(
      `${domain}-moved`,
      (_, response) => void response.writeHead(307, { location: `${elsewhere.url}/hook` }).end(),
    );
    expect((await send(moved.url)).status).toBe("success");
    await expect.poll(listed).toMatchObject([{ lastError: "The receiver answered 307." }]);
    expect(elsewhere.received("hook")).toEqual([]);
    await elsewhere.stop();
  });
});

describe.concurrent("an event subscription", () => {
  async function subscribed(status) {
    const cast = await withReceiver(status);
    const { capability, caller, provider, url } = cast;
    await cast.declare();
    const subscribe = () => caller.client.rpc.event.createSubscription({ capability, callbackUrl: url });
    const publish = (data) => provider.client.publish({ capability, type: "tick", data });
    return { ...cast, subscribe, publish, id: (await subscribe()).subscription.id };
  }

  test("keeps its order across a failed try, is made once, and ends when deleted", async ({ expect }) => {
    const { caller, subscribe, publish, id, verified, listed } = await subscribed((n) => (n === 2 ? 500 : 200));
    expect((await subscribe()).subscription.id).toBe(id);
    for (const n of [1, 2, 3, 4]) await publish(n);
    await expect.poll(() => listed("delivered")).toHaveLength(4);
    expect(verified().map(({ data }) => data.data)).toEqual([1, 2, 2, 3, 4]);
    await caller.client.rpc.event.deleteSubscription({ id });
    await publish(5);
    expect(await listed("pending")).toEqual([]);
    expect(verified()).toHaveLength(5);
  });

  test("ends when its receiver answers 410, and the audit log says why", async ({ expect }) => {
    const { caller, publish, id, hooks, listed } = await subscribed(() => 410);
    await Promise.all([1, 2].map(publish));
    const audit = async () => (await stage.reach.operator.client.rpc.admin.listAudit({ subject: id })).rows;
    await expect.poll(audit).toMatchObject([{ action: "subscription.delete", basis: expect.stringContaining("410") }]);
    await publish(3);
    expect((await caller.client.rpc.event.listSubscriptions({})).subscriptions).toEqual([]);
    expect(await listed("pending")).toEqual([]);
    expect(hooks()).toHaveLength(1);
  });

  test("sends nothing once its token is revoked", async ({ expect }) => {
    const { domain, publish, id, hooks } = await subscribed();
    const { admin, callback } = stage.reach.operator.client.rpc;
    await admin.revokeTokens({ tokens: { case: "agent", value: `${domain}-caller` } });
    await publish("secret");
    const own = async () => (await callback.listWebhooks({})).webhooks.filter((one) => one.subscriptionId === id);
    await expect.poll(own).toMatchObject([{ status: "failed", lastError: expect.stringContaining("revoked") }]);
    expect(hooks()).toEqual([]);
  });
});
