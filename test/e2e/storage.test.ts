import { expect, test } from "vitest";
import { useNetwork } from "../support/network.js";
import type { Agent } from "../support/reach.js";

const LIMIT = 2_000_000;
const TEXT = "x".repeat(100_000);
const fieldsJson = JSON.stringify({ text: TEXT });

const net = useNetwork({ config: { limits: { tenant_stored_bytes: LIMIT } } });

/** A tenant of its own, with a capability that nobody serves, so that dispatches stay queued. */
async function newTenant(tenant: string) {
  const admin = await net.reach.agent("boss", { tenant, roles: ["admin"] });
  const [greedy, modest] = await Promise.all(
    ["greedy", "modest"].map((name) => net.reach.agent(name, { tenant, scopes: ["*"], provide: ["*"] })),
  );
  await greedy.apply({ name: "later", description: "Later", agent: "greedy" });
  const listed = () => admin.client.rpc.context.listStorage({});
  return { admin, greedy, modest, listed };
}

const WAYS: Record<string, (agent: Agent) => Promise<unknown>> = {
  context: ({ client }) => client.rpc.context.putContext({ sessionId: "s", fieldsJson }),
  "share lists": ({ client }) =>
    client.rpc.context.putContext({ sessionId: "s", share: Array(400).fill("x".repeat(250)) }),
  events: ({ client }) => client.rpc.event.publish({ capability: "later", type: "t", dataJson: fieldsJson }),
  "queued calls": ({ client }) => client.rpc.invoke.dispatch({ capability: "later", paramsJson: fieldsJson }),
};

test.for(Object.keys(WAYS))("an agent's %s take half of the storage at most, and an admin frees it", async (way) => {
  const { admin, greedy, modest, listed } = await newTenant(way.replace(" ", "-"));
  for (let stored = 0; stored < 9; stored++) await WAYS[way](greedy);
  for (const store of Object.values(WAYS))
    await expect(store(greedy)).rejects.toThrow("its share of limits.tenant_stored_bytes");
  await WAYS.context(modest);
  await WAYS["queued calls"](modest);
  const before = await listed();
  expect(before.agents.map(({ agent }) => agent)).toEqual(["greedy", "modest"]);
  expect(before.shareBytes).toBe(LIMIT - before.tenantBytes);
  expect((await modest.client.rpc.context.listStorage({})).agents).toEqual([before.agents[1]]);

  await expect(modest.client.rpc.context.freeStorage({ agent: "greedy" })).rejects.toThrow("admin");
  const freed = await admin.client.rpc.context.freeStorage({ agent: "greedy" });
  expect(freed.deletedSnapshots + freed.deletedEvents + freed.cancelledCalls).toBe(9);
  expect((await listed()).agents).toEqual([before.agents[1]]);
  await WAYS[way](greedy);
});

test("context has a longest life", async () => {
  const { context } = (await net.reach.agent("keeper")).client;
  await context.put({ sessionId: "s", fields: {}, expiresIn: "30d" });
  await expect(context.put({ sessionId: "s", fields: {}, expiresIn: "31d" })).rejects.toMatchObject({
    reason: "invalid_request",
    message: expect.stringContaining("limits.context_days"),
  });
});

test("a deleted snapshot is kept only as the base of another, and a session goes whole", async () => {
  const { greedy, modest, listed } = await newTenant("deleting");
  const { context } = greedy.client;
  const remove = async ({ client }: Agent, by: "contextRef" | "sessionId", value: string) =>
    (await client.rpc.context.deleteContext({ snapshots: { case: by, value } })).deleted;
  const put = async (sessionId: string, fields: object, baseRef?: string) =>
    (await context.put({ sessionId, fields, baseRef })).contextRef;
  const base = await put("s", { a: 1 });
  const [left, right] = [await put("s", { b: 2 }, base), await put("s", { c: 3 }, base)];
  expect([await remove(modest, "contextRef", base), await remove(modest, "sessionId", "s")]).toEqual([0, 0]);
  expect([await remove(greedy, "contextRef", base), await remove(greedy, "contextRef", base)]).toEqual([1, 0]);
  await expect(context.get(base)).rejects.toMatchObject({ reason: "not_found" });
  await remove(greedy, "contextRef", left);
  expect(await context.get(right)).toEqual({ a: 1, c: 3 });
  await remove(greedy, "contextRef", right);
  expect(await listed()).toMatchObject({ agents: [], tenantBytes: 0 });

  const kept = await put("kept", { a: 1 });
  await remove(greedy, "contextRef", await put("kept", { b: 2 }, kept));
  await put("ended", {}, await put("ended", {}));
  expect(await remove(greedy, "sessionId", "ended")).toBe(2);
  expect(await context.get(kept)).toEqual({ a: 1 });
});

test("revoking an agent's last token frees its context and its queue", async () => {
  const { admin, greedy, modest, listed } = await newTenant("revoking");
  for (const agent of [greedy, modest]) await Promise.all([WAYS.context(agent), WAYS["queued calls"](agent)]);
  const { createToken, listTokens, revokeTokens } = admin.client.rpc.admin;
  const storing = async () => (await listed()).agents.map(({ agent }) => agent);
  await revokeTokens({ tokens: { case: "agent", value: "greedy" } });
  await expect.poll(storing).toEqual(["modest"]);

  await createToken({ agent: "modest" });
  const [first, second] = (await listTokens({ agent: "modest" })).tokens;
  await revokeTokens({ tokens: { case: "id", value: first.id } });
  expect((await listed()).agents[0].contextBytes).toBeGreaterThan(TEXT.length);
  await revokeTokens({ tokens: { case: "id", value: second.id } });
  await expect.poll(storing).toEqual([]);
});

test("the command line lists storage, deletes context and frees an agent", async () => {
  const { admin, greedy, listed } = await newTenant("commands");
  await Promise.all([WAYS.context(greedy), WAYS["queued calls"](greedy)]);
  expect((await admin.cli("storage", "list")).stdout).toMatch(/greedy +98\.2 KiB +0 B +97\.7 KiB +1\n/);
  expect((await greedy.cli("storage", "delete-context", "--session", "s")).stdout).toBe(
    "Deleted 1 snapshot of your own.\n",
  );
  expect(JSON.parse((await admin.cli("storage", "free", "greedy", "--json")).stdout)).toEqual({
    deleted_snapshots: 0,
    deleted_events: 0,
    cancelled_calls: 1,
  });
  expect((await listed()).agents).toEqual([]);
});
