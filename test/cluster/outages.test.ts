import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { QdrantClient } from "@qdrant/js-client-rest";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { CallStatus } from "../../gen/reach/v1/invoke_pb.js";
import { startEtcd, type TestEtcd } from "../support/etcd.js";
import { startPostgres, type TestPostgres } from "../support/postgres.js";
import { missingQdrant, startQdrant, type TestQdrant } from "../support/qdrant.js";
import { type Agent, clusterConfig, onCluster, startReach, type TestReach } from "../support/reach.js";
import { startTcpProxy, type TcpProxy } from "../support/tcp-proxy.js";
import { startTool, type TestTool } from "../support/tool.js";
import { outcome, range, statusOf } from "./support.js";
import { startTraffic, type Traffic } from "./traffic.js";

// The tests of this file are the steps of one run under steady calls, and the last one checks its whole history.

vi.setConfig({ testTimeout: 300_000 });

const TIMEOUT_MS = 6000;
const DESCRIPTION = "Charge a customer's card";
const noQdrant = !onCluster || missingQdrant();

let etcd: TestEtcd;
let postgres: TestPostgres;
let qdrant: TestQdrant | undefined;
let fromBToEtcd: TcpProxy;
let tool: TestTool;
let a: TestReach;
let b: TestReach;
let caller: Agent;
let serving: { close(): Promise<void> };
let traffic: Traffic;
/** How often each call has reached a provider's code. */
const runs = new Map<string, number>();

async function work(id: unknown) {
  runs.set(`${id}`, (runs.get(`${id}`) ?? 0) + 1);
  // Long enough for every fault to catch some calls in flight.
  await sleep(80);
  return { id };
}

/** Stands in for a model: texts that share words point the same way. */
function embed(text: string): number[] {
  const words = text
    .toLowerCase()
    .split(/\W+/)
    .map((word) => createHash("sha512").update(word).digest());
  return range(64).map((axis) => words.reduce((sum, word) => sum + word.readInt8(axis), 0));
}

beforeAll(async () => {
  if (!onCluster) return;
  [etcd, postgres, tool, qdrant] = await Promise.all([
    startEtcd(),
    startPostgres(),
    startTool(),
    noQdrant ? undefined : startQdrant(),
  ]);
  fromBToEtcd = await startTcpProxy(etcd.port);
  tool.endpoint("embeddings", ({ body }) => ({
    data: body.input.map((text: string, index: number) => ({
      index,
      embedding: embed(text),
    })),
  }));
  const stores = await clusterConfig(etcd.url, postgres.url);
  const config = { ...stores, qdrant: qdrant?.settings, routing: { endpoint: tool.url, reconcile_interval_ms: 500 } };
  const env = { REACH_MODEL: "hashes" };
  [a, b] = await Promise.all([
    startReach({ config, env }),
    startReach({ config, env: { ...env, REACH_ETCD_URLS: `http://127.0.0.1:${fromBToEtcd.port}` } }),
  ]);
  const endpoint = tool.endpoint("charge", ({ body }) => work(body.id));
  await a.operator.apply({ name: "card.charge", description: DESCRIPTION, endpoint });
  const provider = await b.agent("mailer", { provide: ["mail.*"] });
  serving = await provider.client.provide({ name: "mail.send", description: "Send a mail" }, ({ params }) =>
    work(params.id),
  );
  caller = await b.agent("shop", { scopes: ["*"] });
  traffic = startTraffic([a.as(caller.token), caller], ["card.charge", "mail.send"]);
});
afterAll(async () => {
  await traffic?.stop();
  await serving?.close();
  await Promise.all([a, b].map((replica) => replica?.stop()));
  await Promise.all([fromBToEtcd, etcd, postgres, qdrant, tool].map((server) => server?.stop()));
});

const declare = (name: string, terms = {}) => ({ name, description: name, endpoint: tool.endpoint(name), ...terms });
const onB = async (capability: string) => outcome(await caller.invoke({ capability }));
const logs = () => a.output() + b.output();

test("calls go on while etcd is away, and changes spread again once it is back", async () => {
  await traffic.survive("calm", async () => {});
  await traffic.survive("etcd", async () => {
    await etcd.kill();
    await traffic.sees("success");
    await etcd.restart();
  });
  await a.operator.apply(declare("after.restart"));
  await expect.poll(() => onB("after.restart")).toBe("success");
});

test("a replica whose revision was compacted catches up, deletions included", async () => {
  await traffic.survive("etcd", async () => {
    const intern = b.as((await a.agent("intern", { scopes: ["*"] })).token);
    expect(outcome(await intern.invoke({ capability: "after.restart" }))).toBe("success");
    fromBToEtcd.cut();
    await a.operator.client.rpc.registry.delete({ selector: { capability: "after.restart" } });
    await a.operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: "intern" } });
    await a.operator.apply(declare("while.away"));
    await etcd.compact();
    fromBToEtcd.heal();
    await expect.poll(() => onB("while.away")).toBe("success");
    expect(await onB("after.restart")).toBe("no_match");
    expect(outcome(await intern.invoke({ capability: "while.away" }))).toBe("unauthenticated");
    expect(b.output()).toContain("etcd was compacted");
  });
});

test("calls are refused while PostgreSQL is away, and go on after its crash and its restart", async () => {
  await traffic.survive("postgres", async () => {
    await postgres.kill();
    await traffic.sees("store_unavailable");
    await postgres.restart();
  });
  await traffic.survive("postgres", postgres.restart);
});

test.skipIf(noQdrant)("names and intents work while Qdrant is away, and a wiped collection is rebuilt", async () => {
  const { url, settings, kill, restart, wipe } = qdrant as TestQdrant;
  const client = new QdrantClient({ url, headers: { "api-key": settings.api_key }, checkCompatibility: false });
  async function points(): Promise<number> {
    const { collections } = await client.getCollections();
    const own = collections.find(
      ({ name }) => name.startsWith(settings.collection_prefix) && !name.includes("-models-"),
    );
    return own ? (await client.scroll(own.name, { limit: 100 })).points.length : 0;
  }
  await expect.poll(points).toBeGreaterThan(0);
  const before = await points();
  await traffic.survive("qdrant", async () => {
    await kill();
    await a.operator.apply(declare("while.down", { description: "Translate a menu" }));
    const best = async () => (await caller.post("/v1/route", { intent: "Translate a menu" })).body.candidates?.[0];
    await expect.poll(best).toMatchObject({ capability: "while.down" });
  });
  await restart();
  await wipe();
  await expect.poll(points).toBeGreaterThan(before);
});

test("a killed replica's calls are settled by the other: unknown, or sent again if idempotent", async () => {
  const hangOnce = (path: string) => tool.endpoint(path, () => (tool.received(path).length > 1 ? "again" : undefined));
  await a.operator.apply([
    { name: "door.open", description: "Open a door", timeout_ms: TIMEOUT_MS, endpoint: hangOnce("open") },
    {
      name: "door.read",
      description: "Read a door",
      timeout_ms: TIMEOUT_MS,
      endpoint: hangOnce("read"),
      idempotent: true,
    },
  ]);
  await traffic.survive("kill", async () => {});
  // The kill must not excuse a call that an earlier fault has left open.
  await expect
    .poll(async () => {
      const open = [CallStatus.QUEUED, CallStatus.RUNNING].map((status) =>
        a.operator.client.rpc.invoke.listCalls({ status }),
      );
      const ids = (await Promise.all(open)).flatMap(({ receipts }) => receipts.map(({ requestId }) => requestId));
      return traffic.history.filter(({ id, phase }) => phase !== "kill" && ids.includes(id));
    })
    .toEqual([]);
  await traffic.survive("kill", async () => {
    for (const id of ["open", "read"]) {
      await a.as(caller.token).post("/v1/dispatch", { capability: `door.${id}`, request_id: id });
      await expect.poll(() => tool.received(id)).toHaveLength(1);
    }
    await a.kill();
    await traffic.sees("success");
    await expect.poll(() => statusOf(caller, "open")).toBe("unknown");
    await expect.poll(() => statusOf(caller, "read")).toBe("success");
    await a.restart();
  });
  expect([tool.received("open").length, tool.received("read").length]).toEqual([1, 2]);
  expect(new Set(tool.received("read").map(({ headers }) => headers["idempotency-key"])).size).toBe(1);
});

test("both replicas are rolled, and with Qdrant neither embeds again", async () => {
  const embeddings = () => tool.received("embeddings").filter(({ text }) => text.includes(DESCRIPTION)).length;
  const before = embeddings();
  expect(before).toBeGreaterThan(0);
  for (const replica of [a, b]) {
    await traffic.survive("roll", async () => {
      expect(await replica.shutDown()).toBe(0);
      await replica.restart();
    });
  }
  const { candidates } = (await caller.post("/v1/route", { intent: "charge the card" })).body;
  expect(candidates[0].capability).toBe("card.charge");
  if (qdrant) expect(embeddings()).toBe(before);
});

test("through it all no acknowledged call was lost, none ran twice, and every refusal named its cause", async () => {
  await traffic.stop();
  const causes = /^(store_unavailable: .*(Directory|Ledger)|overloaded: .*shutting down|no_provider: .*online)/;
  const faults: string[] = [];
  const unchecked = [...traffic.history];
  async function checkNext(): Promise<void> {
    for (let sent = unchecked.pop(); sent; sent = unchecked.pop()) {
      const { id, phase, answer, doubted } = sent;
      // What the killed replica was sending stays open until its deadline, which is minutes away.
      const orphan = phase === "kill" && sent.capability === "card.charge";
      await expect.poll(() => statusOf(caller, id)).not.toMatch(orphan ? /queued/ : /queued|running/);
      const { body } = await caller.get(`/v1/calls/${id}`);
      const ran = runs.get(id) ?? 0;
      const refusal = answer.body.status ? undefined : `${answer.body.error.reason}: ${answer.body.error.message}`;
      const check = (holds: boolean, fault: string) =>
        holds ||
        faults.push(`${fault}: ${id} in ${phase} ran ${ran} times; ${answer.text} then ${JSON.stringify(body)}`);
      check(ran <= 1, "ran twice");
      if (refusal) check(causes.test(refusal), "refused for no cause");
      if (refusal && !doubted) check(!body.status, "refused, yet accepted");
      if (!refusal) check(body.call_id === answer.body.call_id, "lost");
      if (answer.body.status === "success") check(body.status === "success", "changed after its end");
      if (!body.status) check(ran === 0, "ran with no receipt");
      else if (body.status === "success") check(ran === 1 && body.content.id === id, "has a false result");
      else check(orphan && ["running", "unknown"].includes(body.status), "did not succeed");
    }
  }
  await Promise.all(range(8).map(checkNext));
  expect(faults).toEqual([]);
  expect(runs.size).toBeGreaterThan(50);
  expect(
    logs()
      .split("\n")
      .filter((line) => line.includes('"level":"error"') && !line.includes("etcd cannot be followed")),
  ).toEqual([]);
});
