import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "node:tls";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { ReachClient } from "../../dist/src/sdk/index.js";
import { OFFER_DEFAULTS } from "../../src/declarations/forms/capability-form.js";
import { freePort } from "../support/ports.js";
import { clusterConfig, type ReachOptions, startReach } from "../support/reach.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { latch, startTool } from "../support/tool.js";
import { outcome, readiness, statusOf } from "./support.js";

async function start(options: ReachOptions) {
  const [reach, tool] = await Promise.all([startReach(options), startTool()]);
  onTestFinished(async () => void (await Promise.all([reach.stop(), tool.stop()])));
  return { reach, tool };
}

test("a replica turns not ready, goes on serving, refuses new calls, lets running ones finish, and exits 0", async () => {
  const { reach, tool } = await start({ config: { shutdown: { delay_seconds: 2, grace_seconds: 600 } } });
  const done = latch<string>();
  await reach.operator.apply([
    { name: "slow", description: "Slow", endpoint: tool.endpoint("slow", () => done.opened) },
    { name: "quick", description: "Quick", endpoint: tool.endpoint("quick") },
  ]);
  const running = reach.operator.invoke({ capability: "slow" });
  await expect.poll(() => tool.received("slow")).toHaveLength(1);
  expect(await readiness(reach)).toBe(200);

  const signalledAt = performance.now();
  const exited = reach.shutDown();
  await expect.poll(() => readiness(reach)).toBe(503);
  await expect.poll(async () => outcome(await reach.operator.invoke({ capability: "quick" }))).toBe("overloaded");
  expect(performance.now() - signalledAt).toBeGreaterThan(1990);
  done.open("done");
  expect((await running).body).toMatchObject({ status: "success", content: "done" });
  expect(await exited).toBe(0);
});

test("by default a stopping replica waits for a call's deadline, and for no longer", async () => {
  const { reach, tool } = await start({});
  const endpoint = tool.endpoint("stuck", () => undefined);
  await reach.operator.apply({ name: "stuck", description: "Stuck", idempotent: true, timeout_ms: 6000, endpoint });
  const running = reach.operator.invoke({ capability: "stuck" });
  await expect.poll(() => tool.received("stuck")).toHaveLength(1);
  expect(await reach.shutDown()).toBe(0);
  expect((await running).body).toMatchObject({ status: "unknown", error: { reason: "timeout" }, attempts: 1 });
  const { grace_seconds } = JSON.parse(/.*waiting for running calls.*/.exec(reach.output())?.[0] as string);
  expect(grace_seconds * 1000).toBeGreaterThan(OFFER_DEFAULTS.timeoutMs);
});

test("a replica that hears of an attempt's start only after its deadline does not send it", async () => {
  const config = await clusterConfig();
  const [direct, url] = [new pg.Client(config.postgres.url), new URL(config.postgres.url)];
  const network = await startTcpProxy(Number(url.port));
  url.port = String(network.port);
  const { reach, tool } = await start({ config: { ...config, postgres: { url: url.href } } });
  await direct.connect();
  onTestFinished(async () => void (await Promise.all([direct.end(), network.stop()])));
  await reach.operator.apply({ name: "pay", description: "Pay", timeout_ms: 500, endpoint: tool.endpoint("pay") });
  await reach.operator.invoke({ capability: "pay", params: { late: false } });

  network.stall("replies");
  const sending = reach.operator.post("/v1/dispatch", { capability: "pay", params: { late: true }, request_id: "r" });
  const overdue = "select from open_calls where started_at < extract(epoch from clock_timestamp()) * 1000 - 1600";
  await expect.poll(async () => (await direct.query(overdue)).rowCount).toBe(1);
  network.heal();
  await sending;
  await expect.poll(() => statusOf(reach.operator, "r")).toMatch(/success|failed/);
  const sent = tool.received("pay").filter(({ body }) => body.late);
  expect(sent.map(({ headers }) => headers["reach-attempt"])).not.toContain("1");
});

test("a call that outlasts the grace period ends unknown, and is not sent again", async () => {
  const { reach, tool } = await start({ config: { shutdown: { grace_seconds: 0 } } });
  await reach.operator.apply({
    name: "stuck",
    description: "Stuck",
    endpoint: tool.endpoint("stuck", () => undefined),
  });
  const request = { capability: "stuck", request_id: "stuck" };
  await reach.operator.post("/v1/dispatch", request);
  await expect.poll(() => tool.received("stuck")).toHaveLength(1);
  expect(await reach.shutDown()).toBe(0);
  await reach.restart();
  await expect.poll(() => statusOf(reach.operator, "stuck")).toBe("unknown");
  expect((await reach.operator.invoke(request)).body).toMatchObject({
    may_have_run: true,
    error: { reason: "interrupted" },
  });
  expect(tool.received("stuck")).toHaveLength(1);
});

test("under a private CA, credentials and the server's certificate change with no restart", async () => {
  const folder = mkdtempSync(join(tmpdir(), "reach-ca-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = (name: string) => join(folder, name);
  function issue(
    name: string,
    subject: string,
    signing = "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1",
  ) {
    const key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    const command = `req -x509 ${key} -keyout ${name}.key -out ${name}.crt -subj /CN=${subject} ${signing}`;
    execFileSync("openssl", command.trim().split(" "), { cwd: folder, stdio: "pipe" });
    return { key: readFileSync(file(`${name}.key`)), cert: readFileSync(file(`${name}.crt`)) };
  }
  const ca = issue("ca", "authority", "").cert;
  issue("reach", "first");

  const seen: unknown[] = [];
  async function vendor(certificate: ReturnType<typeof issue>): Promise<string> {
    const port = await freePort();
    const server = createServer(certificate, (request, response) => {
      seen.push(request.headers.authorization);
      response.setHeader("content-type", "application/json").end("{}");
    }).listen(port, "127.0.0.1");
    onTestFinished(() => void server.close());
    return `https://127.0.0.1:${port}`;
  }
  const trusted = await vendor(issue("vendor", "vendor"));
  const stranger = await vendor(issue("stranger", "stranger", "-addext subjectAltName=IP:127.0.0.1"));
  const bearer = (token: unknown) => ({ type: "bearer", token, agents: ["*"], url_prefixes: [trusted] });
  writeFileSync(file("secret"), "file-1\n");
  const reach = await startReach({
    config: {
      ca_file: file("ca.crt"),
      tls: { cert_file: file("reach.crt"), key_file: file("reach.key") },
      credentials: { mounted: bearer({ file: file("secret") }), inline: bearer("inline-1") },
    },
  });
  onTestFinished(reach.stop);
  const client = new ReachClient({ url: reach.url, token: reach.operator.token, caFile: file("ca.crt") });
  const declarations = [
    ...["mounted", "inline"].map((name) => ({
      name,
      description: name,
      endpoint: { type: "http", url: trusted, credential: name },
    })),
    { name: "stranger", description: "stranger", endpoint: { type: "http", url: stranger } },
  ];
  await client.apply([{ name: "vendors.json", text: JSON.stringify(declarations) }]);
  const sentWith = (capability: string) => client.invoke({ capability }).then(() => seen.at(-1));
  const subject = () =>
    new Promise((resolve, reject) => {
      const socket = connect({ host: "127.0.0.1", port: reach.port, ca }, () => {
        resolve(socket.getPeerCertificate().subject.CN);
        socket.destroy();
      }).on("error", reject);
    });

  await expect(client.invoke({ capability: "stranger" })).rejects.toThrow(/certificate/i);
  expect(seen).toEqual([]);
  expect([await sentWith("mounted"), await sentWith("inline"), await subject()]).toEqual([
    "Bearer file-1",
    "Bearer inline-1",
    "first",
  ]);
  writeFileSync(file("secret"), "file-2\n");
  await expect.poll(() => sentWith("mounted")).toBe("Bearer file-2");

  writeFileSync(reach.configFile, readFileSync(reach.configFile, "utf8").replace("inline-1", "inline-2"));
  reach.signal("SIGHUP");
  await expect.poll(() => sentWith("inline")).toBe("Bearer inline-2");

  writeFileSync(file("reach.crt"), "half written");
  reach.signal("SIGHUP");
  await expect.poll(reach.output).toMatch(/reach\.crt.* are not a certificate/);
  expect(await subject()).toBe("first");
  issue("reach", "second");
  reach.signal("SIGHUP");
  await expect.poll(subject).toBe("second");

  writeFileSync(reach.configFile, "credentials: [");
  reach.signal("SIGHUP");
  await expect.poll(reach.output).toMatch(/not reloaded.*reach\.json/);
  expect(await sentWith("inline")).toBe("Bearer inline-2");
});
