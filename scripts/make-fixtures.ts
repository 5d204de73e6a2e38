// Saves this release's stores and contracts as fixtures that every later release must open whole:
//   npm run build && npx tsx scripts/make-fixtures.ts
// Their tokens and keys are made here, and guard nothing.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { Period } from "../gen/reach/v1/admin_pb.js";
import { VERSION } from "../src/base/version.js";
import { startLink } from "../test/link/support.js";
import { startEtcd } from "../test/support/etcd.js";
import { startPostgres } from "../test/support/postgres.js";
import { requireProgram } from "../test/support/programs.js";
import { clusterConfig, startReach, type TestReach } from "../test/support/reach.js";
import { KEEP_EVERYTHING, RESEND, readEverything, type Stored } from "../test/support/stored-release.js";
import { startTool } from "../test/support/tool.js";

const folder = `test/fixtures/${VERSION}`;
const TEN_YEARS = { seconds: 3650n * 86_400n };
const tool = await startTool();

const saveZipped = (name: string, content: string | Buffer): void =>
  writeFileSync(`${folder}/${name}.gz`, gzipSync(content));

async function fill(reach: TestReach, name: string, secretKey: string): Promise<Stored> {
  const { operator } = reach;
  const { admin, registry, router, channel, erasure } = operator.client.rpc;
  await operator.apply([
    {
      name: "pay",
      description: "Pay an invoice",
      cost_per_call: 0.25,
      aliases: { id: ["编号"] },
      endpoint: tool.endpoint("pay"),
    },
    {
      name: "torn",
      description: "Never answers",
      endpoint: tool.endpoint("torn", (_, response) => void response.destroy()),
    },
    { name: "guarded", description: "Needs consent", requires_ticket: true, endpoint: tool.endpoint("guarded") },
    { name: "later", description: "Nobody serves it yet", input_schema: { n: "number" } },
    { name: "staff", description: "Show an employee", effect: "read", endpoint: tool.endpoint("staff") },
    { overlay: { staff: { tags: ["hr"] } } },
    {
      policy: {
        roles: { office: { scopes: ["*"] } },
        rules: [{ capability: "later", require: "params.n < 10" }],
        approvals: [{ capability: "later", when: "params.n > 5" }],
        masks: [{ capability: "staff", detect: ["email"] }],
      },
    },
  ]);
  const [clerk, revoked] = [
    await reach.agent("clerk", { roles: ["office"], hosts: [tool.host] }),
    await reach.agent("former"),
  ];
  await admin.revokeTokens({ tokens: { case: "agent", value: "former" } });
  await admin.setBudget({ agent: "clerk", per: Period.MONTH, calls: 100 });
  await clerk.invoke(RESEND);
  await clerk.invoke({ capability: "torn", callback_url: tool.endpoint("hook").url });
  await clerk.invoke({ capability: "guarded" });
  await clerk.invoke({ intent: "tune my cello" });
  await clerk.post("/v1/dispatch", {
    capability: "later",
    request_id: "waiting",
    params: { n: 1 },
    expires_in: "3650d",
  });
  await clerk.post("/v1/dispatch", {
    capability: "later",
    request_id: "unapproved",
    params: { n: 6 },
    expires_in: "3650d",
    wait_for_approval: true,
  });
  await clerk.invoke({ capability: "staff", request_id: "masked", params: { mail: "kept@example.com" } });
  await clerk.invoke({ capability: "staff", request_id: "about", subject: "s-1", intent: "who is this" });
  await clerk.invoke({ capability: "staff", request_id: "erased", subject: "s-2", params: { id: 2 } });
  let cursor = "";
  do ({ cursor } = await erasure.erase({ target: { case: "subject", value: "s-2" }, confirm: true, cursor }));
  while (cursor);
  await channel.setChannel({ name: "desk", kind: "slack", url: tool.endpoint("chat").url, capabilities: ["staff"] });
  await registry.setRollout({ capability: "staff", version: "1", percent: 100 });
  await registry.setEnabled({ selector: { capability: "torn" }, enabled: false });
  await router.decideProposal({
    id: (await clerk.client.feedback({ intent: "settle the bill", capability: "pay" })).proposalId,
    accept: true,
  });
  await clerk.client.feedback({ intent: "付款", capability: "pay" });
  await clerk.client.rpc.event.createSubscription({ capability: "pay", callbackUrl: tool.endpoint("hook").url });
  await operator.client.publish({ capability: "pay", type: "paid", data: { total: 1 } });
  const snapshot = { sessionId: "s", fieldsJson: '{"customer":"甲"}', share: ["*"], expiresIn: TEN_YEARS };
  const { contextRef } = await clerk.client.rpc.context.putContext(snapshot);
  while ((await operator.client.rpc.callback.listWebhooks({ status: "delivered" })).webhooks.length < 2)
    await sleep(50);

  const stored: Stored = {
    operatorToken: operator.token,
    clerkToken: clerk.token,
    revokedToken: revoked.token,
    contextRef,
    secretKey,
    signedReceipt: await clerk.client.getSignedReceipt("paid"),
  };
  writeFileSync(
    `${folder}/${name}.json`,
    `${JSON.stringify({ stored, shown: await readEverything(operator, clerk, stored) }, undefined, 1)}\n`,
  );
  await reach.shutDown();
  return stored;
}

mkdirSync(dirname(folder), { recursive: true });
mkdirSync(folder);
const embedded = await startReach({ config: KEEP_EVERYTHING });
const secretKey = readFileSync(join(embedded.dataDir, "secret.key"), "utf8").trim();
const { clerkToken } = await fill(embedded, "embedded", secretKey);
execFileSync("tar", [
  "-czf",
  `${folder}/data-folder.tar.gz`,
  "--owner=0",
  "--group=0",
  "--numeric-owner",
  "-C",
  embedded.dataDir,
  ".",
]);
const backup = join(dirname(embedded.dataDir), "backup");
await embedded.operator.cli("backup", backup, "--data", embedded.dataDir);
saveZipped("backup", readFileSync(backup));

// The server has stopped, so this dispatch stays in the outbox.
const link = await startLink({ url: embedded.url, token: clerkToken });
await link.post("/v1/dispatch", { capability: "later", request_id: "linked", params: { n: 2 } });
await link.shutDown();
saveZipped("link.db", readFileSync(join(link.dataDir, "link.db")));

const [etcd, postgres] = await Promise.all([startEtcd(), startPostgres()]);
const config = await clusterConfig(etcd.url, postgres.url);
const cluster = await startReach({ config: { ...KEEP_EVERYTHING, ...config } });
await fill(cluster, "cluster", config.secret_key);
const pgDump = join(dirname(realpathSync(requireProgram("postgres"))), "pg_dump");
const dump = execFileSync(pgDump, ["--inserts", "--no-owner", config.postgres.url], { encoding: "utf8" });
// Plain SQL, without psql's own commands.
saveZipped("postgres.sql", dump.replace(/^\\.*/gm, ""));
const { kvs } = JSON.parse(await etcd.ctl("get", "--prefix", config.etcd.prefix, "-w", "json")) as {
  kvs: { key: string; value: string }[];
};
const decode = (base64: string): string => Buffer.from(base64, "base64").toString();
const keys = Object.fromEntries(
  kvs.map(({ key, value }) => [decode(key).slice(config.etcd.prefix.length), decode(value)]),
);
writeFileSync(`${folder}/etcd.json`, `${JSON.stringify(keys, undefined, 1)}\n`);

execFileSync("npx", ["buf", "build", "proto", "--exclude-source-info", "-o", "test/fixtures/contracts.binpb"]);
await Promise.all([embedded, link, cluster, etcd, postgres, tool].map((server) => server.stop()));
