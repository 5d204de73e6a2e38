import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { Etcd3 } from "etcd3";
import { createRemoteJWKSet, jwtVerify } from "jose";
import { afterAll, beforeAll, expect, test } from "vitest";
import { answer202 } from "../support/cast.js";
import { clusterConfig, onCluster, startReach, type TestReach } from "../support/reach.js";
import { startTcpProxy, type TcpProxy } from "../support/tcp-proxy.js";
import { startTool, type TestTool } from "../support/tool.js";
import { outcome, readiness } from "./support.js";
import { startTraffic } from "./traffic.js";

let config: Awaited<ReturnType<typeof clusterConfig>>;
let fromBToEtcd: TcpProxy;
let tool: TestTool;
let a: TestReach;
let b: TestReach;

beforeAll(async () => {
  if (!onCluster) return;
  config = await clusterConfig();
  [tool, fromBToEtcd] = await Promise.all([startTool(), startTcpProxy(Number(new URL(`${config.etcd.urls[0]}`).port))]);
  [a, b] = await Promise.all([
    startReach({ config }),
    startReach({ config, env: { REACH_ETCD_URLS: `http://127.0.0.1:${fromBToEtcd.port}` } }),
  ]);
});
afterAll(async () => {
  await Promise.all([a, b].map((replica) => replica?.stop()));
  await Promise.all([fromBToEtcd?.stop(), tool?.stop()]);
});

async function storedSecrets(): Promise<string[]> {
  const etcd = new Etcd3({ hosts: config.etcd.urls });
  const all = await etcd.getAll().prefix(config.etcd.prefix).strings();
  etcd.close();
  return Object.entries(all).flatMap(([key, value]) => (/entries\/(secret|peer)\//.test(key) ? value : []));
}

function reconfigure({ configFile }: TestReach, settings: object): void {
  writeFileSync(configFile, JSON.stringify({ ...JSON.parse(readFileSync(configFile, "utf8")), ...settings }));
}

test("keys rotate under traffic on two replicas, past a verifier that keeps the keys it has fetched", async () => {
  const keys = createRemoteJWKSet(new URL(`${b.url}/.well-known/jwks.json`));
  const endpoint = tool.endpoint("pay", ({ headers }, response) =>
    jwtVerify(`${headers["reach-caller-statement"]}`, keys).then(
      () => ({}),
      () => void response.writeHead(403).end(),
    ),
  );
  await a.operator.apply({ name: "pay", description: "Pay", endpoint });
  await expect.poll(async () => outcome(await b.operator.invoke({ capability: "pay" }))).toBe("success");
  const earlier = tool.received("pay").length;
  const traffic = startTraffic([a.operator, b.operator], ["pay"]);
  for (const replica of [a, b, a]) {
    await traffic.survive("rotation", () => replica.operator.client.rpc.admin.rotateKeys({}));
  }
  await traffic.stop();

  const resends = traffic.history.map(({ id, replica }) =>
    [b, a][replica].operator.invoke({ capability: "pay", params: { id }, request_id: id }),
  );
  expect((await Promise.all(resends)).map(({ body }) => [body.status, body.call_id])).toEqual(
    traffic.history.map(({ answer }) => ["success", answer.body.call_id]),
  );
  expect(tool.received("pay")).toHaveLength(earlier + traffic.history.length);
});

test("a replica that has not heard of a rotation takes the resend, callback and ticket of one that has", async () => {
  await a.operator.apply([
    { name: "job", description: "Run a job", endpoint: tool.endpoint("job", answer202) },
    { name: "guarded", description: "Needs consent", requires_ticket: true, endpoint: tool.endpoint("guarded") },
  ]);
  const clerk = await a.agent("clerk", { scopes: ["*"] });
  const clerkAtB = b.as(clerk.token);
  const { admin } = a.operator.client.rpc;
  await expect.poll(async () => (await clerkAtB.get("/v1/capabilities")).text).toContain("guarded");

  fromBToEtcd.stall("replies");
  await admin.rotateKeys({});
  const request = { capability: "job", request_id: "job" };
  const { call_id } = (await clerk.post("/v1/dispatch", request)).body;
  const { ticket } = await admin.createTicket({ caller: "clerk", capability: "guarded", paramsJson: '{"n":1}' });
  await expect.poll(() => tool.received("job")).toHaveLength(1);
  const answers = Promise.all([
    clerkAtB.post("/v1/dispatch", request),
    b.as(`${tool.received("job")[0].headers["reach-callback-token"]}`).post("/v1/callback", { content: 1 }),
    clerkAtB.invoke({ capability: "guarded", params: { n: 1 }, ticket }),
  ]);
  // A call that was sent later has been through the Ledger twice, so those three have met the old keys.
  await clerkAtB.post("/v1/dispatch", { capability: "pay" });
  await clerkAtB.get("/v1/calls/job");
  fromBToEtcd.heal();
  expect((await answers).map(({ body }) => body)).toMatchObject([
    { call_id },
    { applied: true },
    { status: "success" },
  ]);
});

test("the secret key is replaced one replica at a time, and one that misses a later change stops serving", async () => {
  const exporter = await a.agent("exporter", { tenant: "other", roles: ["admin"] });
  const { secret: token } = await exporter.client.rpc.federation.addExport({ peer: "us", patterns: ["*"] });
  await a.operator.client.rpc.federation.addPeer({ name: "other", url: b.url, token });
  const sealedWith = async () => (await storedSecrets()).map((value) => /^sealed (\w+) \S+ \S+$/.exec(value)?.[1]);
  const { secretKeyId: first } = await a.operator.client.rpc.admin.listKeys({});
  expect(await sealedWith()).toEqual([first, first]);

  const replacing = { secret_key: randomUUID(), previous_secret_key: config.secret_key };
  reconfigure(a, replacing);
  await a.restart();
  const { secretKeyId: second } = await b.operator.client.rpc.admin.listKeys({});
  expect([second === first, await sealedWith()]).toEqual([false, [second, second]]);
  expect([await readiness(b), outcome(await b.operator.invoke({ capability: "pay" }))]).toEqual([200, "success"]);
  expect((await b.operator.client.rpc.federation.listPeers({})).peers).toMatchObject([{ name: "other" }]);
  await expect(b.operator.client.rpc.admin.rotateKeys({})).rejects.toThrow("new secret key");

  await a.operator.client.rpc.admin.rotateKeys({});
  await expect.poll(() => readiness(b)).toBe(503);
  await expect.poll(b.output).toContain(`sealed with the secret key ${second}, but the key given is ${first}`);
  reconfigure(b, replacing);
  b.signal("SIGHUP");
  await expect.poll(async () => outcome(await b.operator.invoke({ capability: "pay" }))).toBe("success");
});

test("a new cluster does not start without a secret key", async () => {
  await expect(startReach({ config: { ...(await clusterConfig()), secret_key: undefined } })).rejects.toThrow(
    "A cluster needs a secret key",
  );
});
