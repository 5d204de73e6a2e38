import { randomBytes } from "node:crypto";
import { describe, test } from "vitest";
import { take, useStage } from "../support/cast.js";

const range = (length) => Array.from({ length }, (_, n) => n);

async function publishing(stage) {
  const cast = await stage.cast();
  const { capability, caller, provider } = cast;
  await cast.declare();
  return {
    ...cast,
    publish: (data, more = {}) => provider.client.publish({ capability, type: "tick", data, ...more }),
    subscribe: (options) => caller.client.subscribe(capability, options),
  };
}

describe("events", () => {
  const stage = useStage();

  test.concurrent("arrive unchanged, once and in commit order, from parallel publishers", async ({ expect }) => {
    const { domain, publish, subscribe } = await publishing(stage);
    await publish("before the subscription");
    const feed = subscribe();
    await feed.ready;
    const big = 9007199254740993123n;
    const published = await Promise.all(range(100).map((n) => publish({ n, big })));
    const events = await take(feed, 100);
    expect(events.map(({ eventId, cursor }) => ({ eventId, cursor }))).toEqual(
      published.toSorted((a, b) => a.cursor - b.cursor),
    );
    expect(events[0]).toMatchObject({ type: "tick", publisher: `${domain}-provider`, data: { big } });
  });

  test.concurrent("a subscriber resumes from its cursor, and a repeated id stores nothing", async ({ expect }) => {
    const { publish, subscribe } = await publishing(stage);
    const { cursor } = await publish(0);
    expect(await publish(1, { eventId: "one" })).toEqual(await publish(1, { eventId: "one" }));
    await publish(2);
    expect((await take(subscribe({ cursor }), 2)).map(({ data }) => data)).toEqual([1, 2]);
    expect((await take(subscribe({ cursor: "0" }), 3)).map(({ data }) => data)).toEqual([0, 1, 2]);
  });

  test.concurrent("only a provider publishes, and only a permitted caller subscribes", async ({ expect }) => {
    const { domain, capability, caller } = await publishing(stage);
    const [stranger, idle] = await Promise.all([
      stage.reach.agent(`${domain}-stranger`),
      stage.reach.agent(`${domain}-idle`, { provide: [capability], scopes: [capability] }),
    ]);
    for (const { client } of [caller, idle]) {
      await expect(client.publish({ capability, type: "tick" })).rejects.toMatchObject({ reason: "permission_denied" });
    }
    await expect(stranger.client.subscribe(capability).ready).rejects.toMatchObject({ reason: "permission_denied" });
  });

  test.concurrent("open streams end when their token is revoked or their right is lost", async ({ expect }) => {
    const { domain, capability, caller, another, declare, subscribe } = await publishing(stage);
    const demoted = (await another("demoted")).client.subscribe(capability);
    const feeds = [subscribe(), caller.client.watchReceipts()];
    await Promise.all([demoted, ...feeds].map(({ ready }) => ready));
    await stage.reach.operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: `${domain}-caller` } });
    for (const feed of feeds) await expect(take(feed, 1)).rejects.toMatchObject({ reason: "unauthenticated" });
    await declare({ auth: { roles: ["finance"] } });
    await expect(take(demoted, 1)).rejects.toMatchObject({ reason: "permission_denied" });
  });

  test("a subscriber that stops reading holds up nobody, is not buffered for, and misses nothing", async ({
    expect,
  }) => {
    const { domain, capability, caller, publish, subscribe } = await publishing(stage);
    const [stalled, prompt] = [subscribe(), subscribe()];
    await Promise.all([stalled.ready, prompt.ready]);
    const count = 160;
    const reading = take(prompt, count);
    // Random, so that compression cannot fit it all into the buffers of the connection.
    const padding = randomBytes(190_000).toString("base64");
    for (const n of range(count)) await publish({ n, padding });
    expect((await reading).map(({ data }) => data.n)).toEqual(range(count));

    // What the server had taken from the Ledger for this reader still arrives after a revocation, and nothing more.
    await stage.reach.operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: `${domain}-caller` } });
    await expect(caller.client.capabilities()).rejects.toMatchObject({ reason: "unauthenticated" });
    const buffered = [];
    const drain = async () => {
      for await (const event of stalled) buffered.push({ n: event.data.n, cursor: event.cursor });
    };
    await expect(drain()).rejects.toMatchObject({ reason: "unauthenticated" });
    expect(buffered.length).toBeLessThan(count / 2);
    const resumed = stage.reach.operator.client.subscribe(capability, { cursor: buffered.at(-1).cursor });
    const rest = await take(resumed, count - buffered.length);
    expect([...buffered, ...rest.map(({ data }) => data)].map(({ n }) => n)).toEqual(range(count));
  });
});

describe("past retention", () => {
  const stage = useStage({ config: { retention: { receipts_days: 2 / 86_400 } } });

  test("a returning reader is told of the gap, and one that missed nothing is not", async ({ expect }) => {
    const { capability, caller, provide, publish, subscribe } = await publishing(stage);
    await provide(() => "done");
    const { cursor } = await publish("seen");
    const missed = await publish("missed");
    await caller.client.invoke({ capability, requestId: "missed" });
    await expect.poll(async () => (await caller.get("/v1/calls/missed")).status, { interval: 200 }).toBe(404);
    await expect(take(subscribe({ cursor }), 1)).rejects.toMatchObject({ name: "GapError" });
    await expect(take(caller.client.watchReceipts({ cursor }), 1)).rejects.toMatchObject({ name: "GapError" });

    let gaps = 0;
    const feeds = [subscribe({ cursor, onGap: () => gaps++ }), subscribe({ cursor: missed.cursor })];
    await Promise.all(feeds.map(({ ready }) => ready));
    const [first, second] = await Promise.all([...feeds.map((feed) => take(feed, 1)), publish("new")]);
    expect([first[0].data, second[0].data, gaps]).toEqual(["new", "new", 1]);
  });
});
