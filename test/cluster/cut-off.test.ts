import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type CommitCutter, startCommitCutter } from "../stores/ledger-commit-cutter.js";
import { startEtcd, type TestEtcd } from "../support/etcd.js";
import { type Agent, clusterConfig, onCluster, startReach, type TestReach } from "../support/reach.js";
import { startTcpProxy, type TcpProxy } from "../support/tcp-proxy.js";
import { latch, startTool, type TestTool } from "../support/tool.js";
import { outcome, readiness, statusOf } from "./support.js";

const STALENESS_MS = 2000;

let etcd: TestEtcd;
let toEtcd: TcpProxy;
let toPostgres: CommitCutter;
let tool: TestTool;
let reach: TestReach;
let caller: Agent;

beforeAll(async () => {
  if (!onCluster) return;
  [etcd, tool] = await Promise.all([startEtcd(), startTool()]);
  toEtcd = await startTcpProxy(etcd.port);
  const stores = await clusterConfig(`http://127.0.0.1:${toEtcd.port}`);
  toPostgres = await startCommitCutter(stores.postgres.url);
  const access = { max_staleness_seconds: STALENESS_MS / 1000 };
  reach = await startReach({ config: { ...stores, postgres: { url: toPostgres.url }, access } });
  caller = await reach.agent("shop", { scopes: ["*"] });
});
afterAll(async () => {
  await reach?.stop();
  await Promise.all([toEtcd, toPostgres, etcd, tool].map((server) => server?.stop()));
});

const call = async (capability: string) => outcome(await caller.invoke({ capability }));

/** Sends through a spell of staleness, which a slow machine can cause under so short a limit. */
async function send(path: string, request: object): Promise<string> {
  let answer = "";
  await expect.poll(async () => (answer = outcome(await caller.post(path, request)))).not.toBe("store_unavailable");
  return answer;
}

test("a call whose commit was in doubt runs once, and its resend finds it", async () => {
  await reach.operator.apply({ name: "card.charge", description: "Charge a card", endpoint: tool.endpoint("charge") });
  const request = { capability: "card.charge", request_id: "in-doubt" };
  toPostgres.cutAfter("in-doubt");
  expect(await send("/v1/invoke", request)).toBe("acceptance_unknown");
  expect(await send("/v1/invoke", request)).toBe("success");
  expect(tool.received("charge")).toHaveLength(1);
});

test("a call that was queued by a commit in doubt is not taken back once it has been sent", async () => {
  const first = latch<string>();
  // The second call's work outlasts the longest pause between the server's tries to undo a start that it doubts.
  const endpoint = tool.endpoint("sms", () => (tool.received("sms").length === 1 ? first.opened : sleep(1300, "sent")));
  await reach.operator.apply({ name: "sms.send", description: "Send a text", max_concurrency: 1, endpoint });
  const dispatch = (request_id: string) => send("/v1/dispatch", { capability: "sms.send", request_id });
  await dispatch("holds-the-slot");
  await expect.poll(() => tool.received("sms")).toHaveLength(1);
  toPostgres.cutAfter("queued-in-doubt", 6);
  expect(await dispatch("queued-in-doubt")).toBe("acceptance_unknown");
  await expect.poll(toPostgres.isDown).toBe(false);
  first.open("sent");
  await expect.poll(() => statusOf(caller, "queued-in-doubt")).toBe("success");
  expect(tool.received("sms")).toHaveLength(2);
});

test("a replica cut off from etcd refuses calls after its limit, stores results, and recovers", async () => {
  const done = latch<string>();
  await reach.operator.apply({
    name: "report.run",
    description: "Run a report",
    endpoint: tool.endpoint("report", () => done.opened),
  });
  const running = send("/v1/invoke", { capability: "report.run" });
  await expect.poll(() => tool.received("report")).toHaveLength(1);

  toEtcd.stall();
  await expect.poll(() => readiness(reach)).toBe(503);
  expect(await reach.metric("reach_directory_staleness_seconds")).toBeGreaterThan(STALENESS_MS / 1000);
  expect(await reach.metric("reach_ready")).toBe(0);
  const refused = await caller.invoke({ capability: "report.run" });
  expect(refused.body.error).toMatchObject({
    reason: "store_unavailable",
    message: expect.stringContaining("Directory"),
  });
  expect((await caller.get("/healthz")).status).toBe(200);
  done.open("done");
  expect(await running).toBe("success");
  expect(tool.received("report")).toHaveLength(1);

  toEtcd.heal();
  await expect.poll(() => call("report.run")).toBe("success");
  await expect.poll(() => readiness(reach)).toBe(200);
});

test("an instance is registered after an outage of etcd, or of Reach, that outlasts its lease", async () => {
  const provider = await reach.agent("writer", { provide: ["*"] });
  const declaration = { name: "text.edit", description: "Edit a text", heartbeat_ttl: 2 };
  const serving = await provider.client.provide(declaration, () => "edited");
  const leases = async () => Number(/found (\d+)/.exec(await etcd.ctl("lease", "list"))?.[1]);
  const instances = async () =>
    (await reach.operator.client.rpc.registry.get({ name: "text.edit" })).capability?.offers.flatMap((offer) =>
      offer.instances.map(({ id }) => id),
    );
  await expect.poll(instances).toHaveLength(1);
  const before = await instances();
  async function expectServing(): Promise<void> {
    await expect.poll(() => call("text.edit")).toBe("success");
    await expect.poll(instances).toEqual(before);
  }

  await etcd.kill();
  await expect.poll(() => readiness(reach)).toBe(503);
  await etcd.restart();
  await expectServing();

  await reach.kill();
  await expect.poll(leases, { interval: 200 }).toBe(0);
  await reach.restart();
  await expectServing();
  await serving.close();
});
