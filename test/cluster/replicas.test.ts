import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startEtcd, type TestEtcd } from "../support/etcd.js";
import { type Agent, clusterConfig, onCluster, type Rights, startReach, type TestReach } from "../support/reach.js";
import { startTcpProxy, type TcpProxy } from "../support/tcp-proxy.js";
import { latch, startTool, type TestTool } from "../support/tool.js";
import { outcome, range, showsWithinASecond, statusOf } from "./support.js";

const SEAL_TOOLS = new URL("../../../shared/routing/seal-tools/capabilities.jsonl", import.meta.url);

let etcd: TestEtcd;
let toEtcd: TcpProxy;
let tool: TestTool;
let a: TestReach;
let b: TestReach;

beforeAll(async () => {
  if (!onCluster) return;
  [etcd, tool] = await Promise.all([startEtcd(), startTool()]);
  toEtcd = await startTcpProxy(etcd.port);
  const config = await clusterConfig(`http://127.0.0.1:${toEtcd.port}`);
  [a, b] = await Promise.all([startReach({ config }), startReach({ config })]);
});
afterAll(async () => {
  await Promise.all([a, b].map((replica) => replica?.stop()));
  await Promise.all([toEtcd, etcd, tool].map((server) => server?.stop()));
});

/** One agent's ways into both replicas: `at(0)` is A, `at(1)` is B, and so on by turns. */
async function agentOnBoth(name: string, rights: Rights): Promise<(n: number) => Agent> {
  const first = await a.agent(name, rights);
  const second = b.as(first.token);
  return (n) => (n % 2 === 0 ? first : second);
}

/** Applies on A, and waits until B has it too. */
async function offer(name: string, handler?: Parameters<TestTool["endpoint"]>[1], terms = {}) {
  await a.operator.apply({ name, description: name, endpoint: tool.endpoint(name, handler), ...terms });
  await expect
    .poll(async () => (await b.operator.post("/v1/route", { capability: name })).body.decision)
    .toBe("matched");
}

test("replicas that start together on empty stores agree on the operator and on their keys", async () => {
  const [ofA, ofB] = await Promise.all([a, b].map((replica) => replica.operator.get("/.well-known/jwks.json")));
  expect(ofA?.body.keys).toHaveLength(1);
  expect(ofB?.body).toEqual(ofA?.body);
  expect((await b.operator.client.rpc.admin.listTokens({})).tokens).toHaveLength(1);
  expect(a.output() + b.output()).not.toContain('"level":"error"');
});

test("a wording that is learned or forgotten on one replica is so on the other", async () => {
  const at = await agentOnBoth("learner", { scopes: ["lamp.*"] });
  await offer("lamp.dim", undefined, { effect: "write" });
  await offer("lamp.status", undefined, { effect: "read" });
  const ranOnB = async (intent: string) => (await at(1).invoke({ intent })).body.tool_id;
  expect([await ranOnB("dim the lamp"), await ranOnB("is anybody still up")]).toEqual([undefined, undefined]);
  await at(0).invoke({ intent: "dim the lamp", capability: "lamp.dim" });
  await at(0).invoke({ intent: "is anybody still up", capability: "lamp.status" });
  expect(await ranOnB("dim the lamp")).toBe("lamp.dim");
  await expect.poll(() => ranOnB("is anybody still up")).toBe("lamp.status");
  await a.operator.client.rpc.router.forgetLearned({ agent: "learner" });
  expect(await ranOnB("dim the lamp")).toBeUndefined();
  await expect.poll(() => ranOnB("is anybody still up")).toBeUndefined();
});

test("a session keeps its version on both replicas, until a rollback on either", async () => {
  const at = await agentOnBoth("shopper", { scopes: ["cart.*"] });
  await offer("cart.total");
  await offer("cart.total", undefined, { version: "2" });
  async function rollOut(percent: number): Promise<void> {
    await a.operator.client.rpc.registry.setRollout({ capability: "cart.total", version: "2", percent });
    const seen = () => b.operator.client.rpc.registry.getRollout({ capability: "cart.total" });
    await expect.poll(async () => (await seen()).rollout?.versions[1]?.percent).toBe(percent);
  }
  const versionsOn = (replica: number) =>
    Promise.all(
      range(12).map(
        async (n) => (await at(replica).invoke({ capability: "cart.total", session_id: `s${n}` })).body.version,
      ),
    );
  await rollOut(50);
  const first = await versionsOn(0);
  expect(new Set(first)).toEqual(new Set(["1", "2"]));
  await rollOut(99);
  expect(await versionsOn(1)).toEqual(first);
  await rollOut(0);
  expect(new Set(await versionsOn(1))).toEqual(new Set(["1"]));
  const { rollout } = await b.operator.client.rpc.registry.getRollout({ capability: "cart.total" });
  const onTwo = 2 * first.filter((version) => version === "2").length;
  expect(rollout?.versions.map(({ successes }) => successes)).toEqual([36 - onTwo, onTwo]);
});

test("a server with only one of etcd and PostgreSQL refuses to start", async () => {
  const halves = [{ REACH_ETCD_URLS: etcd.url }, { REACH_POSTGRES_URL: `${process.env.REACH_TEST_POSTGRES}` }];
  for (const env of halves) {
    await expect(startReach({ embedded: true, env })).rejects.toThrow(
      /ended with [1-9].*needs both etcd and PostgreSQL/s,
    );
  }
});

test("an offer applied on one replica is callable on the other within a second", async () => {
  const caller = await agentOnBoth("shopper", { scopes: ["*"] });
  await a.operator.apply({ name: "stock.check", description: "Check stock", endpoint: tool.endpoint("stock") });
  const callable = async () => outcome(await caller(1).invoke({ capability: "stock.check" })) === "success";
  expect(await showsWithinASecond(callable)).toBe(true);
});

test("a role and then a token, revoked on one replica, are refused on the other within a second", async () => {
  await offer("invoice.export", undefined, { auth: { roles: ["finance"] } });
  const policy = (roles: string[]) => ({ policy: { roles: { finance: {} }, agents: { clerk: { roles } } } });
  await a.operator.apply(policy(["finance"]));
  const clerk = await agentOnBoth("clerk", {});
  const answers = (expected: string) => async () =>
    outcome(await clerk(1).invoke({ capability: "invoice.export" })) === expected;
  expect(await answers("success")()).toBe(true);

  await a.operator.apply(policy([]));
  expect(await showsWithinASecond(answers("permission_denied"))).toBe(true);
  await a.operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: "clerk" } });
  expect(await showsWithinASecond(answers("unauthenticated"))).toBe(true);
});

test("a request_id sent to both replicas at once reaches the tool once", async () => {
  await offer("sms.send");
  const caller = await agentOnBoth("notifier", { scopes: ["*"] });
  for (const round of range(20)) {
    const request = { capability: "sms.send", params: { round }, request_id: `sms-${round}` };
    const [first, ...others] = await Promise.all(range(4).map((n) => caller(n).invoke(request)));
    expect(first?.body).toMatchObject({ status: "success", content: { round } });
    for (const other of others) expect(other.body).toEqual(first?.body);
  }
  expect(tool.received("sms.send").map(({ body }) => body.round)).toEqual(range(20));
});

test("a budget of 5 lets just 5 of 30 parallel calls over both replicas run", async () => {
  await offer("credit.check", undefined, { cost_per_call: 1 });
  await a.operator.apply({ policy: { agents: { lender: { budget: { cost: 5, per: "month" } } } } });
  const caller = await agentOnBoth("lender", { scopes: ["*"] });
  const answers = await Promise.all(range(30).map((n) => caller(n).invoke({ capability: "credit.check" })));
  expect(answers.map(outcome).sort()).toEqual([...Array(25).fill("budget_exceeded"), ...Array(5).fill("success")]);
  expect(tool.received("credit.check")).toHaveLength(5);
});

test("an offer's qps holds across replicas", async () => {
  const arrivals: number[] = [];
  await offer("geo.code", () => arrivals.push(performance.now()), { qps: 5 });
  const caller = await agentOnBoth("mapper", { scopes: ["*"] });
  const sentAt = performance.now();
  await Promise.all(range(12).map((n) => caller(n).post("/v1/dispatch", { capability: "geo.code" })));
  await expect.poll(() => arrivals.length).toBe(12);
  // Slowness can only delay an arrival, so a lower bound holds on any machine.
  for (const [n, at] of arrivals.entries()) expect(at - sentAt).toBeGreaterThan(Math.floor(n / 5) * 1000 - 10);
});

test("an offer's max_concurrency holds across replicas", async () => {
  const full = latch();
  let [inside, most] = [0, 0];
  async function render() {
    most = Math.max(most, ++inside);
    await full.opened;
    await sleep(5);
    return inside--;
  }
  await offer("pdf.render", render, { max_concurrency: 3 });
  const caller = await agentOnBoth("printer", { scopes: ["*"] });
  const send = (n: number) => caller(n).post("/v1/dispatch", { capability: "pdf.render", request_id: `pdf-${n}` });
  await Promise.all(range(16).map(send));
  await expect.poll(() => inside).toBeGreaterThanOrEqual(3);
  full.open();
  for (const n of range(16)) await expect.poll(() => statusOf(caller(n + 1), `pdf-${n}`)).toBe("success");
  expect(most).toBe(3);
});

test("a call made on one replica reaches, and is cancelled at, a provider that dialled in to the other", async () => {
  const [provider, caller] = [
    await agentOnBoth("writer", { provide: ["*"] }),
    await agentOnBoth("editor", { scopes: ["*"] }),
  ];
  const started = latch();
  const serving = await provider(0).client.provide(
    { name: "text.edit", description: "Edit" },
    async ({ params, signal }) => {
      if (!params.slow) return "edited";
      started.open();
      await sleep(600_000, undefined, { signal });
    },
  );
  await expect.poll(async () => (await caller(1).invoke({ capability: "text.edit" })).body.content).toBe("edited");
  await caller(1).post("/v1/dispatch", { capability: "text.edit", params: { slow: true }, request_id: "slow" });
  await started.opened;
  await caller(1).post("/v1/calls/slow/cancel");
  await expect.poll(() => statusOf(caller(0), "slow")).toBe("cancelled");
  await serving.close();
});

test("200 registrations at once leave one offer, and their heartbeats write no key, on any replica", async () => {
  const provider = await agentOnBoth("weather", { provide: ["*"] });
  const registry = (n: number) => provider(n).client.rpc.registry;
  const declaration = JSON.stringify({ name: "weather.now", description: "The weather now", heartbeat_ttl: 600 });
  const connections = toEtcd.connections();
  await Promise.all(range(200).map((n) => registry(n).register({ instanceId: `i${n}`, declaration })));
  const offers = async () => (await b.operator.client.rpc.registry.get({ name: "weather.now" })).capability?.offers;
  await expect.poll(async () => (await offers())?.map(({ instances }) => instances.length)).toEqual([200]);

  const revision = async () => JSON.parse(await etcd.ctl("get", "any", "-w", "json")).header.revision;
  const before = await revision();
  const beats = await Promise.all(range(200).map((n) => registry(n + 1).heartbeat({ instanceId: `i${n}` })));
  expect(beats.filter(({ registered }) => !registered)).toEqual([]);
  expect(await revision()).toBe(before);
  // A replica replaces a connection that seems silent, as any may on a slow machine; it opens none for an instance.
  expect(toEtcd.connections() - connections).toBeLessThan(100);
});

test.skipIf(!existsSync(SEAL_TOOLS))(
  "4,076 capabilities apply on etcd's default limits, and route on the other replica",
  async () => {
    const text = readFileSync(SEAL_TOOLS, "utf8");
    await a.operator.client.apply([{ name: "seal-tools.jsonl", text }]);
    const listed = async () => new Set((await b.operator.client.capabilities()).map(({ name }) => name));
    const declared = text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(declared).toHaveLength(4076);
    await expect.poll(() => listed().then((names) => declared.filter(({ name }) => !names.has(name)).length)).toBe(0);
    const { name, description: intent } = declared[0];
    await expect
      .poll(async () => (await b.operator.post("/v1/route", { intent })).body.candidates?.[0]?.capability)
      .toBe(name);
  },
  300_000,
);
