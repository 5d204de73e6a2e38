import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "libsql";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { useNetwork } from "../support/network.js";
import { freePort } from "../support/ports.js";
import { CLI, clusterConfig, startReach, type TestReach } from "../support/reach.js";

const folder = mkdtempSync(join(tmpdir(), "reach-operations-"));
afterAll(() => rmSync(folder, { recursive: true }));
const net = useNetwork({ embedded: true });
const backup = join(folder, "first.backup");
const request = '{"capability":"pay","request_id":"paid","params":{"id":9223372036854775807,"note":"中文 \\u0000"}}';
let before: { token: string; receipt: string; cursor: string };

function reach(...args: string[]): Promise<{ code: unknown; text: string }> {
  const env = { PATH: process.env.PATH, HOME: folder, REACH_MODEL: "none" };
  return new Promise((resolve) =>
    execFile(process.execPath, [CLI, ...args], { env }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, text: stdout + stderr }),
    ),
  );
}

function configFile(config: object): string {
  const file = join(mkdtempSync(join(folder, "config-")), "reach.json");
  writeFileSync(file, JSON.stringify(config));
  return file;
}

beforeAll(async () => {
  if (!net.reach) return;
  const { operator } = net.reach;
  await net.serve("pay", { cost_per_call: 0.25 });
  await operator.apply({ name: "later", description: "Nobody serves it yet" });
  await operator.client.rpc.admin.setBudget({ agent: "clerk", per: 2, calls: 10 });
  const clerk = await net.reach.agent("clerk", { scopes: ["*"] });
  const receipt = (await clerk.invoke(request)).text;
  await clerk.post("/v1/dispatch", { capability: "later", request_id: "waiting" });
  let backedUp = false;
  const backingUp = reach("backup", backup, "--data", net.reach.dataDir).finally(() => {
    backedUp = true;
  });
  while (!backedUp) expect((await operator.client.publish({ capability: "pay", type: "tick" })).cursor).toBeTruthy();
  expect(await backingUp).toMatchObject({ code: 0 });
  before = {
    token: clerk.token,
    receipt,
    cursor: (await operator.client.publish({ capability: "pay", type: "tick" })).cursor,
  };
});

async function expectRestored(server: TestReach): Promise<void> {
  const clerk = server.as(before.token);
  const sent = net.tool.received("pay").length;
  expect((await clerk.invoke(request)).text).toBe(before.receipt);
  expect(net.tool.received("pay")).toHaveLength(sent);
  expect((await clerk.invoke({ capability: "pay" })).body.status).toBe("success");
  expect((await clerk.client.rpc.admin.listBudgets({})).budgets).toMatchObject([{ usedCalls: 3 }]);
  expect((await clerk.client.rpc.report.getUsage({})).total.cost).toBe("0.5");
}

test("a backup taken while serving restores into a new folder, where a call that may have run since is not run again", async () => {
  expect(statSync(backup).mode & 0o777).toBe(0o600);
  const dataDir = join(folder, "restored");
  expect(await reach("restore", backup, "--data", dataDir)).toMatchObject({ code: 0 });
  const server = await startReach({ dataDir, embedded: true });
  onTestFinished(server.stop);
  expect(server.operator.token).toBe(net.reach.operator.token);
  await expectRestored(server);
  expect((await server.as(before.token).get("/v1/calls/waiting")).body).toMatchObject({
    status: "unknown",
    error: { reason: "restored" },
  });
  expect(Number((await server.operator.client.publish({ capability: "pay", type: "tick" })).cursor)).toBeGreaterThan(
    Number(before.cursor),
  );
});

test("an embedded backup restores into a cluster, tokens and queue included, and only into an empty one", async () => {
  const config = await clusterConfig();
  const flags = ["--config", configFile(config)];
  expect(await reach("restore", backup, ...flags, "--resume-queue")).toEqual({
    code: 1,
    text: expect.stringContaining("the server was running"),
  });
  const [stopped, last] = [join(folder, "stopped"), join(folder, "last.backup")];
  await net.reach.shutDown();
  cpSync(net.reach.dataDir, stopped, { recursive: true });
  await net.reach.restart();
  expect(await reach("backup", "--final", last, "--data", stopped)).toMatchObject({ code: 0 });
  expect(await reach("restore", last, ...flags, "--resume-queue")).toMatchObject({ code: 0 });
  expect((await reach("restore", last, "--data", join(folder, "twice"), "--resume-queue")).text).toContain(
    "resumed in the PostgreSQL database",
  );
  expect(await reach("restore", backup, ...flags)).toEqual({
    code: 1,
    text: expect.stringContaining("already holds a Ledger"),
  });
  const server = await startReach({ config });
  onTestFinished(server.stop);
  await expectRestored(server);
  const waiting = async () => (await server.as(before.token).get("/v1/calls/waiting")).body.status;
  expect(await waiting()).toBe("queued");
  expect(await reach("restore", "--settle", ...flags)).toMatchObject({ code: 0 });
  expect(await waiting()).toBe("unknown");
  expect(await reach("doctor", ...flags)).toEqual({
    code: 0,
    text: expect.stringMatching(/ok +ledger .*format 2.*ok +etcd.*ok +clock/s),
  });
});

test("nothing is overwritten, and a damaged backup restores nothing", async () => {
  const cut = join(folder, "cut.backup");
  writeFileSync(cut, readFileSync(backup).subarray(0, 100_000));
  const dataDir = join(folder, "never");
  expect(await reach("restore", cut, "--data", dataDir)).toEqual({
    code: 1,
    text: expect.stringMatching(/^error: .*not a whole backup.*\n$/),
  });
  expect(existsSync(join(dataDir, "ledger.db"))).toBe(false);
  expect(await reach("backup", backup, "--data", net.reach.dataDir)).toEqual({
    code: 1,
    text: expect.stringContaining("exists"),
  });
  expect(await reach("restore", backup, "--data", net.reach.dataDir)).toEqual({
    code: 1,
    text: expect.stringContaining("in use"),
  });
});

test("doctor passes a running server's folder, and says what to fix in a broken setup", async () => {
  expect(await reach("doctor", "--data", net.reach.dataDir)).toMatchObject({ code: 0 });
  const away = `127.0.0.1:${await freePort()}`;
  const stores = {
    postgres: { url: `postgres://reach:hunter2@${away}/reach` },
    etcd: { urls: [`http://${away}`] },
    qdrant: { url: `http://${away}` },
  };
  const broken = await reach("doctor", "--json", "--config", configFile(stores));
  const problems = JSON.parse(broken.text).findings.filter(({ verdict }) => verdict === "problem");
  expect(problems.map(({ message }) => /REACH_\w+/.exec(message)[0])).toEqual([
    "REACH_POSTGRES_URL",
    "REACH_ETCD_URLS",
    "REACH_QDRANT_URL",
  ]);
  expect([broken.code, broken.text.includes("hunter2")]).toEqual([1, false]);

  const dataDir = join(folder, "future");
  await reach("restore", backup, "--data", dataDir);
  const ledger = new Database(join(dataDir, "ledger.db"));
  ledger.exec("update audit set at = at + 3600000");
  expect((await reach("doctor", "--data", dataDir)).text).toMatch(/problem +clock .*Set the clock/);
  ledger.exec("insert into ledger_format values (99, 99)");
  expect((await reach("doctor", "--data", dataDir)).text).toMatch(/problem +ledger .*later release/);
});
