import { once } from "node:events";
import { afterAll, beforeAll, describe, test } from "vitest";
import { answer202, newCast, take } from "../support/cast.js";
import { clusterConfig, onCluster, startReach, type TestReach } from "../support/reach.js";
import { latch, startTool, type TestTool } from "../support/tool.js";

let here: TestReach;
let there: TestReach;
let tool: TestTool;
const providers = [];
beforeAll(async () => {
  if (!onCluster) return;
  const config = await clusterConfig();
  [here, there, tool] = await Promise.all([startReach({ config }), startReach({ config }), startTool()]);
});
afterAll(async () => {
  await Promise.all(providers.map((provider) => provider.close({ graceMs: 0 })));
  await Promise.all([here?.stop(), there?.stop(), tool?.stop()]);
});

/** The caller is on one replica, and the provider dials in to the other. */
async function apart() {
  const cast = await newCast(here, tool, providers);
  const { client } = there.as(cast.provider.token);
  return { ...cast, provide: (handler, options = {}) => cast.provide(handler, {}, options, client) };
}

describe.concurrent("across replicas", () => {
  test("a provider takes invokes and dispatches that another replica accepted, once each", async ({ expect }) => {
    const { capability, caller, provide } = await apart();
    const ran = [];
    await provide(({ requestId }) => ran.push(requestId) && requestId, { concurrency: 4 });
    const ids = Array.from({ length: 40 }, (_, n) => `r${n}`);
    const twin = there.as(caller.token).client;
    const receipts = await Promise.all(
      ids.map(async (requestId, n) => {
        const request = { capability, requestId };
        if (n % 2 === 0) return caller.client.invoke(request);
        const [call] = await Promise.all([caller.client.dispatch(request), twin.dispatch(request)]);
        return call.wait();
      }),
    );
    expect(receipts.map(({ content }) => content)).toEqual(ids);
    expect(ran.toSorted()).toEqual(ids.toSorted());
  });

  test("a cancel reaches the handler", async ({ expect }) => {
    const { capability, caller, provide, ended } = await apart();
    const started = latch();
    await provide(async ({ signal }) => {
      started.open();
      await once(signal, "abort");
      signal.throwIfAborted();
    });
    const call = await caller.client.dispatch({ capability });
    await started.opened;
    await call.cancel();
    expect((await ended(call.requestId)).status).toBe("cancelled");
  });

  test("a callback may come to any replica, and its webhook is sent by one", async ({ expect }) => {
    const { domain, capability, caller, endpoint, ended } = await apart();
    const jobs = await endpoint(answer202);
    const { requestId } = await caller.client.dispatch({ capability, callbackUrl: tool.endpoint(domain).url });
    await expect.poll(jobs).toHaveLength(1);
    const { headers } = jobs()[0];
    const other = headers["reach-callback-url"].startsWith(here.url) ? there : here;
    await other.as(headers["reach-callback-token"]).post("/v1/callback", { content: "done" });
    expect((await ended(requestId)).content).toBe("done");
    const delivered = async () => (await caller.client.rpc.callback.listWebhooks({ status: "delivered" })).webhooks;
    await expect.poll(delivered).toMatchObject([{ attempts: 1 }]);
    expect(tool.received(domain)).toHaveLength(1);
  });

  test("events keep one order, and a cursor from one replica resumes on the other", async ({ expect }) => {
    const { capability, caller, provider, provide } = await apart();
    await provide(() => {});
    const feed = caller.client.subscribe(capability);
    await feed.ready;
    const publishers = [provider.client, there.as(provider.token).client];
    const publishing = Array.from({ length: 60 }, (_, n) => publishers[n % 2].publish({ capability, type: "tick" }));
    const first = await take(feed, 30);
    const rest = await take(there.as(caller.token).client.subscribe(capability, { cursor: first.at(-1).cursor }), 30);
    const committed = (await Promise.all(publishing)).toSorted((a, b) => a.cursor - b.cursor);
    expect([...first, ...rest].map(({ eventId }) => eventId)).toEqual(committed.map(({ eventId }) => eventId));
  });

  test("a revocation on one ends the agent's stream and queued call on the other", async ({ expect }) => {
    const { domain, capability, caller, declare } = await apart();
    await declare();
    const feed = caller.client.watchReceipts();
    await feed.ready;
    const { callId } = await caller.client.dispatch({ capability });
    await there.operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: `${domain}-caller` } });
    await expect(take(feed, 2)).rejects.toMatchObject({ reason: "unauthenticated" });
    expect((await here.operator.client.getCall({ callId }, { timeoutMs: 20_000 })).error.reason).toBe("revoked");
  });
});
