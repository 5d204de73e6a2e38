import { execFile, execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { CallStatus, InvokeService } from "../../gen/reach/v1/invoke_pb.js";
import { loadConfig } from "../../src/config.js";
import { backUp, restore } from "../../src/operations/backup.js";
import { examine } from "../../src/operations/doctor.js";
import { selfSigned } from "../support/certificate.js";
import { useNetwork } from "../support/network.js";
import { CLI, startReach } from "../support/reach.js";
import { latch } from "../support/tool.js";

const folder = mkdtempSync(join(tmpdir(), "reach-start-"));
afterAll(() => rmSync(folder, { recursive: true }));
const net = useNetwork();

function serve(...args: string[]): Promise<{ code: unknown; lines: string[] }> {
  const env = { PATH: process.env.PATH, HOME: folder, REACH_MODEL: "none" };
  return new Promise((resolve) =>
    execFile(process.execPath, [CLI, "serve", ...args], { env }, (error, stdout, stderr) =>
      resolve({ code: error?.code, lines: (stdout + stderr).trim().split("\n") }),
    ),
  );
}

test("a port or a data folder in use gives one clear line", async () => {
  expect(await serve("--port", `${net.reach.port}`)).toEqual({
    code: 1,
    lines: [expect.stringContaining("the port is in use")],
  });
  expect(await serve("--port", "0", "--data", net.reach.dataDir)).toEqual({
    code: 1,
    lines: [expect.stringContaining("in use")],
  });
});

test("doctor finds a damaged or lost Directory and a missing folder, and changes nothing", async () => {
  const data = join(folder, "examined");
  const sources = { env: { REACH_MODEL: "none" }, flags: { data } };
  async function finding(wanted: string): Promise<string | undefined> {
    for await (const { check, verdict, message } of examine(sources, () => {})) {
      if (check === wanted) return `${verdict}: ${message}`;
    }
  }
  expect(await finding("data folder")).toMatch(/^warning: .*examined does not exist/);
  await expect(backUp(net.reach.dataDir, join(data, "b"))).rejects.toThrow(/folder .*examined: it does not exist/);

  await net.reach.agent("audited", {});
  await backUp(net.reach.dataDir, join(folder, "b"));
  await restore(join(folder, "b"), await loadConfig(sources), false);
  const file = join(data, "directory.db");
  const whole = readFileSync(file);
  expect(await finding("directory")).toMatch(/^ok: It has format/);
  expect(readFileSync(file).equals(whole)).toBe(true);
  for (const [name, bytes] of Object.entries({
    torn: Buffer.from(whole).fill(7, 4096),
    text: "x".repeat(5000),
    empty: "",
  })) {
    sources.flags.data = join(folder, name);
    cpSync(data, sources.flags.data, { recursive: true, filter: (path) => !path.includes("directory.db") });
    const damaged = join(sources.flags.data, "directory.db");
    writeFileSync(damaged, bytes);
    expect(await finding("directory")).toMatch(/^problem: .*directory.db.*reach restore/);
    expect(existsSync(`${damaged}-wal`)).toBe(false);
    expect(readFileSync(damaged).equals(Buffer.from(bytes))).toBe(true);
  }
});

test("the data folder and its files are private", () => {
  const modes = ["", "admin.token", "ledger.db", "directory.db"].map(
    (name) => statSync(join(net.reach.dataDir, name)).mode & 0o777,
  );
  expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
});

test("after kill -9, 50 sends of a request_id get its receipt, and a call that was cut off is unknown and not repeated", async () => {
  const { operator } = net.reach;
  await net.serve("ended", {}, () => ({ at: Math.random() }));
  await net.serve("cut", {}, () => latch().opened);
  const fifty = (capability: string) =>
    Promise.all(Array.from({ length: 50 }, () => operator.invoke({ capability, request_id: capability })));
  const before = await fifty("ended");
  const lost = fifty("cut").catch(() => {});
  await expect.poll(() => net.tool.received("cut").length).toBe(1);
  await net.reach.kill();
  await lost;
  await net.reach.restart();

  expect(new Set([...before, ...(await fifty("ended"))].map(({ text }) => text))).toEqual(new Set([before[0].text]));
  const after = await fifty("cut");
  expect(new Set(after.map(({ text }) => text)).size).toBe(1);
  expect(after[0].body).toMatchObject({ status: "unknown", may_have_run: true });
  expect([net.tool.received("ended").length, net.tool.received("cut").length]).toEqual([1, 1]);
});

test("a backup of a running server that has served a report loses none of its later calls", async () => {
  const reach = await startReach();
  onTestFinished(reach.stop);
  const { operator } = reach;
  await operator.apply({ name: "pay", description: "Pay", endpoint: net.tool.endpoint("pay") });
  await operator.client.rpc.report.getUsage({});
  await operator.client.rpc.invoke.listCalls({});
  expect(await operator.cli("backup", join(folder, "live"), "--data", reach.dataDir)).toMatchObject({ code: 0 });
  // The last program to close a database deletes its log, and goes by the file's locks to know that it is the last.
  expect(readdirSync(reach.dataDir)).toEqual(expect.arrayContaining(["ledger.db-wal", "directory.db-wal"]));
  const first = await operator.invoke({ capability: "pay", request_id: "paid" });
  await reach.kill();
  await reach.restart();
  expect((await operator.invoke({ capability: "pay", request_id: "paid" })).body).toEqual(first.body);
  expect(net.tool.received("pay")).toHaveLength(1);
});

test("with TLS the one port serves HTTP/1.1 and gRPC", async () => {
  const tls = selfSigned(folder);
  const reach = await startReach({ config: { tls } });
  onTestFinished(reach.stop);
  await reach.operator.apply({ name: "secure", description: "Secure", endpoint: net.tool.endpoint("secure") });
  expect((await reach.operator.client.invoke({ capability: "secure" })).status).toBe("success");
  const grpc = createClient(
    InvokeService,
    createGrpcTransport({ baseUrl: reach.url, nodeOptions: { ca: readFileSync(tls.cert_file) } }),
  );
  const { receipt } = await grpc.invoke(
    { capability: "secure" },
    { headers: { authorization: `Bearer ${reach.operator.token}` } },
  );
  expect(receipt.status).toBe(CallStatus.SUCCESS);
  expect(await reach.shutDown()).toBe(0);
});

// A limit on the size of the server's files stands in for a full disk, and a preloaded module for its free space.
describe.skipIf(process.platform !== "linux")("a disk that fills up", () => {
  test("gives one clear line at start", () => {
    const args = ["--fsize=0", process.execPath, CLI, "serve", "--port", "0", "--data", join(folder, "full")];
    const { status, stderr } = spawnSync("prlimit", args, {
      env: { PATH: process.env.PATH, HOME: folder },
      encoding: "utf8",
    });
    expect([status, stderr.trim().split("\n")]).toEqual([1, [expect.stringMatching(/disk|large/)]]);
  });

  test("refuses new calls, is not ready, still stores results, and resumes unaided", async () => {
    const [preload, low] = [join(folder, "free-space.cjs"), join(folder, "low")];
    writeFileSync(
      preload,
      `const fs = require("node:fs"), { statfs } = fs.promises;
       fs.promises.statfs = async (path) => (fs.existsSync(${JSON.stringify(low)}) ? { bavail: 1, bsize: 1 } : statfs(path));
       require("node:module").syncBuiltinESMExports();`,
    );
    const reach = await startReach({ env: { NODE_OPTIONS: `--require ${preload}` } });
    onTestFinished(reach.stop);
    const limitFiles = (bytes: string) => execFileSync("prlimit", ["--pid", `${reach.pid()}`, `--fsize=${bytes}:`]);
    const readiness = async () => (await fetch(`${reach.url}/readyz`)).status;
    const [early, late] = [latch<object>(), latch<object>()];
    const endpoint = net.tool.endpoint("disk", ({ body }) => ({ early, late })[body.wait]?.opened ?? {});
    await reach.operator.apply({ name: "disk", description: "Disk", endpoint });
    const call = (wait?: string) => reach.operator.invoke({ capability: "disk", params: { wait } });
    const [first, second] = [call("early"), call("late")];
    await expect.poll(() => net.tool.received("disk").length).toBe(2);

    writeFileSync(low, "");
    await expect
      .poll(async () => (await call()).body.error)
      .toMatchObject({ reason: "store_unavailable", message: expect.stringContaining("disk") });
    expect(await readiness()).toBe(503);
    early.open({ stored: true });
    expect((await first).body.content).toEqual({ stored: true });
    rmSync(low);
    await expect.poll(readiness).toBe(200);

    limitFiles("0");
    late.open({ kept: true });
    await expect.poll(readiness).toBe(503);
    await expect.poll(reach.output).toContain("the Ledger cannot be used: disk");
    limitFiles("unlimited");
    expect((await second).body.content).toEqual({ kept: true });
    expect([await readiness(), (await call()).status]).toEqual([200, 200]);
  });
});

describe("the configuration", () => {
  function load(text: string, env = {}, flags = {}) {
    const file = join(folder, "reach.yaml");
    writeFileSync(file, text);
    return loadConfig({ file, env, flags });
  }

  test("flags override variables, which override the file", async () => {
    const config = await load(
      "\uFEFFport: 1\r\nrouting:\r\n  model: a\r\n  name_fallback: true\r\nlimits:\r\n",
      { REACH_MODEL: "b" },
      { port: 2 },
    );
    expect(config).toMatchObject({ host: "127.0.0.1", port: 2, routing: { model: "b", name_fallback: true } });
  });

  test.each(["\n", "\r\n", "\r"])("lines may end with %j", async (end) => {
    const config = await load(["# Ours", "port: 7555", "shutdown:", "  grace_seconds: 1.50", ""].join(end));
    expect(config).toMatchObject({ port: 7555, shutdown: { grace_seconds: 1.5 } });
  });

  test.each([
    [
      "port: 1\nrouting:\n  name_fallbak: true\n",
      {},
      /reach.yaml:3: routing.name_fallbak is not a known key \(did you mean name_fallback\?\)/,
    ],
    ["limits:\n  payload_bytes: lots\n", {}, /reach.yaml:2: limits.payload_bytes: .*number/],
    ["port: 1\nport: 2\n", {}, /reach.yaml:2: .*"port" twice/],
    ["port:\u00a01\n", {}, /reach.yaml:1: .*an ordinary space/],
    ["port:\u00a01\nhost: a\n", {}, /reach.yaml:1: .*an ordinary space/],
    ["routing:\n\u00a0\u00a0model: a\n", {}, /reach.yaml:2: .*no-break/],
    ["```yaml\nport: 1\n```\n", {}, /reach.yaml:1: .*Markdown fence/],
    ["port: 1\n---\nhost: a\n", {}, /reach.yaml:3: starts a second document/],
    ["", { REACH_POSTGRES_URL: "postgres://a:secret@db/reach" }, /^A cluster needs both etcd and PostgreSQL/],
    ["", { REACH_ADMIN_TOKEN: "short" }, /^REACH_ADMIN_TOKEN: admin_token: must be at least 8/],
  ])("%j with %j is refused with its place and cause", async (text, env, message) => {
    await expect(load(text, env)).rejects.toThrow(message);
  });
});
