import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { Etcd3 } from "etcd3";
import Database from "libsql";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { loadConfig } from "../../src/config.js";
import { restore } from "../../src/operations/backup.js";
import { examine } from "../../src/operations/doctor.js";
import { verifyReceipt } from "../../src/sdk/index.js";
import { startLink } from "../link/support.js";
import { clusterConfig, onCluster, type ReachOptions, startReach, type TestReach } from "../support/reach.js";
import { KEEP_EVERYTHING, readEverything, type Stored } from "../support/stored-release.js";

const FIXTURES = fileURLToPath(new URL("../fixtures/", import.meta.url));

const unzip = (release: string, name: string) => gunzipSync(readFileSync(join(FIXTURES, release, `${name}.gz`)));

function readFixture(release: string, stores = onCluster ? "cluster" : "embedded") {
  return JSON.parse(readFileSync(join(FIXTURES, release, `${stores}.json`), "utf8"));
}

function unpackFolder(release: string): ReachOptions {
  const dataDir = mkdtempSync(join(tmpdir(), "reach-fixture-"));
  onTestFinished(() => rmSync(dataDir, { recursive: true }));
  execFileSync("tar", ["-xzf", join(FIXTURES, release, "data-folder.tar.gz"), "-C", dataDir]);
  return { dataDir, config: KEEP_EVERYTHING };
}

async function loadCluster(release: string, { operatorToken, secretKey }: Stored): Promise<ReachOptions> {
  const config = await clusterConfig();
  const database = new pg.Client(config.postgres.url);
  await database.connect();
  await database.query(unzip(release, "postgres.sql").toString());
  // The dump empties the search path, and a pooler would hand this session on.
  await database.query("reset all");
  await database.end();
  const etcd = new Etcd3({ hosts: config.etcd.urls });
  const keys: Record<string, string> = JSON.parse(readFileSync(join(FIXTURES, release, "etcd.json"), "utf8"));
  for (const [key, value] of Object.entries(keys)) await etcd.put(config.etcd.prefix + key).value(value);
  etcd.close();
  return { config: { ...KEEP_EVERYTHING, ...config, admin_token: operatorToken, secret_key: secretKey } };
}

/** Starts on a release's stores, and expects all that the release showed of them. */
async function openWhole(release: string) {
  const { stored, shown } = readFixture(release);
  const reach = await startReach(onCluster ? await loadCluster(release, stored) : unpackFolder(release));
  onTestFinished(reach.stop);
  const [operator, clerk] = [reach.as(stored.operatorToken), reach.as(stored.clerkToken)];
  // A request for a ticket lasts a day, so it runs out while the fixture stays as it is.
  for (const request of shown.approvals.approvals.filter(({ callId }) => !callId)) {
    request.status = expect.stringMatching(/^(pending|expired)$/);
    delete request.mayDecide;
  }
  expect(await readEverything(operator, clerk, stored)).toMatchObject(shown);
  expect((await reach.as(stored.revokedToken).get("/v1/capabilities")).status).toBe(401);
  return { reach, operator, clerk, stored };
}

async function serveLater(reach: TestReach) {
  const { client } = await reach.agent("latecomer", { provide: ["later"] });
  return client.provide({ name: "later", description: "Served at last" }, ({ params }) => params);
}

const SINCE_0_2 = readdirSync(FIXTURES).filter((name) => /^\d/.test(name) && name !== "0.1.0");

test.each(SINCE_0_2)("what release %s and its Link stored opens whole, and their open calls run", async (release) => {
  const { reach, operator, clerk, stored } = await openWhole(release);
  const keys = (await operator.get("/.well-known/jwks.json")).body;
  await verifyReceipt(stored.signedReceipt, { keys, result: (await clerk.client.getCall("paid")).content });
  expect((await clerk.client.getCall("masked")).content).toEqual({ mail: "[masked:email]" });
  expect((await clerk.client.getCall("erased")).payloadErased).toBe(true);
  expect((await operator.cli("erase", "--subject", "s-1", "--yes")).code).toBe(0);
  expect((await clerk.client.getCall("about")).payloadErased).toBe(true);

  function prepare(folder: string) {
    mkdirSync(join(folder, "data"));
    writeFileSync(join(folder, "data/link.db"), unzip(release, "link.db"));
  }
  const link = await startLink({ url: reach.url, token: clerk.token, prepare });
  onTestFinished(link.stop);
  const serving = await serveLater(reach);
  expect((await clerk.client.wait("waiting")).content).toEqual({ n: 1 });
  await expect.poll(async () => (await clerk.get("/v1/calls/linked")).body.content).toEqual({ n: 2 });
  const { status, approvalId } = await clerk.client.getCall("unapproved");
  expect(status).toBe("queued");
  await operator.client.rpc.admin.decideApproval({ id: approvalId, grant: true });
  expect((await clerk.client.wait("unapproved")).content).toEqual({ n: 6 });
  await serving.close();
});

test.each(SINCE_0_2)("a backup of release %s is restored", async (release) => {
  const { stored, shown } = readFixture(release, "embedded");
  const folder = mkdtempSync(join(tmpdir(), "reach-fixture-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [backup, file, dataDir] = ["backup", "reach.json", "data"].map((name) => join(folder, name));
  const config = { ...KEEP_EVERYTHING, ...(onCluster && (await clusterConfig())), secret_key: stored.secretKey };
  writeFileSync(backup, unzip(release, "backup"));
  writeFileSync(file, JSON.stringify(config));
  await restore(backup, await loadConfig({ file, env: {}, flags: { data: dataDir } }), {});
  const reach = await startReach({ dataDir, config });
  onTestFinished(reach.stop);
  const { resend, declarations, channels, learned, context } = shown;
  const kept = { resend, declarations, channels, learned, context };
  expect(await readEverything(reach.operator, reach.as(stored.clerkToken), stored)).toMatchObject(kept);
});

test("what release 0.1.0 stored opens whole, and is brought up to date", async () => {
  const { reach, operator, clerk } = await openWhole("0.1.0");

  // A cluster runs on without a secret key, and seals its secrets once it has one.
  const isSealed = async () => (await operator.client.rpc.admin.listKeys({})).secretKeyId !== "";
  expect([await isSealed(), reach.output().includes("in the clear in etcd")]).toEqual([!onCluster, onCluster]);
  const settings = JSON.parse(readFileSync(reach.configFile, "utf8"));
  writeFileSync(reach.configFile, JSON.stringify({ ...settings, secret_key: "k".repeat(32) }));
  reach.signal("SIGHUP");
  await expect.poll(isSealed).toBe(true);

  const storage = async () =>
    (await operator.client.rpc.context.listStorage({})).agents.sort((a, b) => b.agent.localeCompare(a.agent));
  expect(await storage()).toMatchObject([
    { agent: "operator", contextBytes: 0, eventBytes: expect.toSatisfy((bytes) => bytes > 100), queuedCalls: 0 },
    { agent: "clerk", contextBytes: expect.toSatisfy((bytes) => bytes >= 18), eventBytes: 0, queuedCalls: 1 },
  ]);

  // It stored `autoRoute: true` for each of them, which was only its default.
  const { registry } = operator.client.rpc;
  const opened = { effect: "write", effectInferred: true, autoRouteOptIn: false, pendingChanges: 0, offers: [{}] };
  expect((await registry.list({})).capabilities).toMatchObject([opened, opened, opened, opened]);
  await registry.setEnabled({ selector: { capability: "pay" }, enabled: false });
  await registry.setEnabled({ selector: { capability: "pay" }, enabled: true });
  expect((await registry.get({ name: "pay" })).capability).toMatchObject(opened);
  expect((await clerk.invoke({ intent: "Pay an invoice" })).body.error.reason).toBe("ambiguous");

  const serving = await serveLater(reach);
  expect((await clerk.client.wait("waiting")).content).toEqual({ n: 1 });
  await serving.close();

  // Counts that were carried over wrongly would leave a remainder.
  const { freeStorage } = operator.client.rpc.context;
  expect(await freeStorage({ agent: "clerk" })).toMatchObject({ deletedSnapshots: 1, deletedEvents: 0 });
  expect(await freeStorage({ agent: "operator" })).toMatchObject({ deletedSnapshots: 0, deletedEvents: 1 });
  expect(await storage()).toEqual([]);
});

test("doctor says that the next start migrates an older Ledger", async () => {
  const sources = { env: { REACH_MODEL: "none" }, flags: { data: unpackFolder("0.1.0").dataDir } };
  const said: Record<string, string> = {};
  for await (const { check, verdict, message } of examine(sources, () => {})) said[check] = `${verdict}: ${message}`;
  expect(said.ledger).toMatch(/^warning: It has format 1. The next start migrates it/);
});

test("a peer is still asked about a call that release 0.1.0 left unknown", async () => {
  const { stored } = readFixture("0.1.0");
  const options = onCluster ? await loadCluster("0.1.0", stored) : unpackFolder("0.1.0");
  // Reach stops asking a week after a call has ended, so this one must not age with the fixture.
  const edit = `update calls set status = 'unknown', plan = replace(plan, '"provider":"', '"provider":"peer~far.')
                 where request_id = 'paid';
                update changes set at = ${Date.now()} where call_id in (select call_id from calls where request_id = 'paid')`;
  if (options.dataDir) {
    const file = new Database(join(options.dataDir, "ledger.db"));
    file.exec(edit);
    file.close();
  } else {
    const database = new pg.Client(options.config.postgres.url);
    await database.connect();
    await database.query(edit).finally(() => database.end());
  }
  const reach = await startReach(options);
  onTestFinished(reach.stop);
  await expect.poll(reach.output).toMatch(/"request_id":"paid".*The peer far\.\S+ has been removed/);
});
