import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { Etcd3 } from "etcd3";
import Database from "libsql";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { examine } from "../../src/operations/doctor.js";
import { clusterConfig, onCluster, type ReachOptions, startReach } from "../support/reach.js";
import { KEEP_EVERYTHING, readEverything } from "../support/stored-release.js";

const FIXTURES = fileURLToPath(new URL("../fixtures/", import.meta.url));

function unpackFolder(release: string): ReachOptions {
  const dataDir = mkdtempSync(join(tmpdir(), "reach-fixture-"));
  onTestFinished(() => rmSync(dataDir, { recursive: true }));
  execFileSync("tar", ["-xzf", join(FIXTURES, release, "data-folder.tar.gz"), "-C", dataDir]);
  return { dataDir, config: KEEP_EVERYTHING };
}

async function loadCluster(release: string, operatorToken: string): Promise<ReachOptions> {
  const config = await clusterConfig();
  const database = new pg.Client(config.postgres.url);
  await database.connect();
  await database.query(gunzipSync(readFileSync(join(FIXTURES, release, "postgres.sql.gz"))).toString());
  // The dump empties the search path, and a pooler would hand this session on.
  await database.query("reset all");
  await database.end();
  const etcd = new Etcd3({ hosts: config.etcd.urls });
  const keys: Record<string, string> = JSON.parse(readFileSync(join(FIXTURES, release, "etcd.json"), "utf8"));
  for (const [key, value] of Object.entries(keys)) await etcd.put(config.etcd.prefix + key).value(value);
  etcd.close();
  return { config: { ...KEEP_EVERYTHING, ...config, admin_token: operatorToken, secret_key: undefined } };
}

test.each(readdirSync(FIXTURES).filter((name) => /^\d/.test(name)))(
  "what release %s stored opens whole",
  async (release) => {
    const { stored, shown } = JSON.parse(
      readFileSync(join(FIXTURES, release, onCluster ? "cluster.json" : "embedded.json"), "utf8"),
    );
    const reach = await startReach(
      onCluster ? await loadCluster(release, stored.operatorToken) : unpackFolder(release),
    );
    onTestFinished(reach.stop);
    const [operator, clerk] = [reach.as(stored.operatorToken), reach.as(stored.clerkToken)];
    expect(await readEverything(operator, clerk, stored)).toMatchObject(shown);
    expect((await reach.as(stored.revokedToken).get("/v1/capabilities")).status).toBe(401);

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

    const provider = await reach.agent("latecomer", { provide: ["later"] });
    const serving = await provider.client.provide(
      { name: "later", description: "Served at last" },
      ({ params }) => params,
    );
    expect((await clerk.client.wait("waiting")).content).toEqual({ n: 1 });
    await serving.close();

    // Counts that were carried over wrongly would leave a remainder.
    const { freeStorage } = operator.client.rpc.context;
    expect(await freeStorage({ agent: "clerk" })).toMatchObject({ deletedSnapshots: 1, deletedEvents: 0 });
    expect(await freeStorage({ agent: "operator" })).toMatchObject({ deletedSnapshots: 0, deletedEvents: 1 });
    expect(await storage()).toEqual([]);
  },
);

test("doctor says that the next start migrates an older Ledger", async () => {
  const sources = { env: { REACH_MODEL: "none" }, flags: { data: unpackFolder("0.1.0").dataDir } };
  const said: Record<string, string> = {};
  for await (const { check, verdict, message } of examine(sources, () => {})) said[check] = `${verdict}: ${message}`;
  expect(said.ledger).toMatch(/^warning: It has format 1. The next start migrates it/);
});

test("a peer is still asked about a call that release 0.1.0 left unknown", async () => {
  const { stored } = JSON.parse(
    readFileSync(join(FIXTURES, "0.1.0", onCluster ? "cluster.json" : "embedded.json"), "utf8"),
  );
  const options = onCluster ? await loadCluster("0.1.0", stored.operatorToken) : unpackFolder("0.1.0");
  const edit = `update calls set status = 'unknown', plan = replace(plan, '"provider":"', '"provider":"peer~far.')
                 where request_id = 'paid'`;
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
