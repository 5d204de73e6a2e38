import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { afterAll, beforeAll, describe, test } from "vitest";
import { startReach, type TestReach } from "../support/reach.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { latch, startTool, type TestTool } from "../support/tool.js";
import { isRunning, type LinkSetup, REGISTERED, startLink, stopLinks } from "./support.js";

let reach: TestReach;
let tool: TestTool;
beforeAll(async () => {
  [reach, tool] = await Promise.all([startReach(), startTool()]);
});
afterAll(() => Promise.all([stopLinks(), reach.stop(), tool.stop()]));

async function linkOf(agent: string, file: unknown, setup: Partial<LinkSetup> = {}, provide = [`${agent}.*`]) {
  const { token } = await reach.agent(agent, { provide, scopes: ["*"] });
  return startLink({ url: reach.url, token, file, ready: REGISTERED, ...setup });
}
const invoke = async (capability: string, params = {}, more = {}) =>
  (await reach.operator.invoke({ capability, params, ...more })).body;
const dispatch = (capability: string, request_id: string) =>
  reach.operator.post("/v1/dispatch", { capability, request_id });
const receipt = async (id: string) => (await reach.operator.get(`/v1/calls/${id}`)).body;
const command = (name: string, argv: string[], more = {}) => ({
  name,
  description: `Runs ${name}`,
  endpoint: { type: "command", argv },
  ...more,
});
const textOf = (file: string) => (existsSync(file) ? readFileSync(file, "utf8") : "");

describe.concurrent("Link as a provider", () => {
  test("asks its check about a call that a kill -9 cut off, and only for itself says never_ran", async ({ expect }) => {
    // The command kills Link itself, since the test could be too late for the attempt's deadline.
    const work = 'if [ "$REACH_ATTEMPT" = 1 ]; then kill -9 $(cat pid); sleep 600; fi; printf "$REACH_ATTEMPT"';
    const check = {
      type: "command",
      argv: ["sh", "-c", `echo "$0" >> asked; echo '{"status": "never_ran"}'`, "{attempt}"],
    };
    const file = command("checker.work", ["sh", "-c", work], { check, timeout_ms: 3000 });
    const link = await linkOf("checker", file);
    writeFileSync(join(link.folder, "pid"), `${link.pid()}`);
    await dispatch("checker.work", "checked");
    await expect.poll(link.pid).toBeUndefined();
    const other = await linkOf("checker", file);
    await expect.poll(() => textOf(join(other.folder, "asked"))).toMatch(/^1\n1\n/);
    expect(await receipt("checked")).toMatchObject({ status: "running", attempts: 1 });
    await link.restart();
    await expect.poll(async () => (await receipt("checked")).status).toMatch(/success|failed/);
    expect(await receipt("checked")).toMatchObject({ status: "success", content: "2" });
  });

  test("serves the example's command and query, with params that stay data", async ({ expect }) => {
    const example = readFileSync("examples/link/link.yaml", "utf8");
    const prepare = (folder: string) => {
      const db = new Database(join(folder, "stock.db"));
      db.exec("create table stock (sku text, units integer); insert into stock values ('A-1', 7)");
      db.close();
    };
    const link = await linkOf("ops-agent", example, { prepare }, ["text.*", "stock.*"]);
    expect(link.output()).toMatch(/Registered as instance [\w-]+, with a TTL of 15 s/);
    for (const text of ["; rm -rf x", "' or 1=1 --", "../x", "two\nlines", "你好"]) {
      await expect.poll(async () => (await invoke("text.echo", { text })).content).toBe(text);
    }
    // It is out of rotation until its first health check has passed.
    await expect.poll(() => invoke("stock.level", { sku: "A-1" })).toMatchObject({ content: { rows: [{ units: 7 }] } });
    expect(JSON.stringify((await invoke("stock.level", { sku: "' or 1=1 --" })).content)).not.toContain("7");
    expect((await reach.operator.cli("export")).stdout).not.toMatch(/printf|stock\.db/);

    expect(await link.shutDown()).toBe(0);
    expect((await invoke("text.echo", { text: "x" })).error.reason).toBe("no_provider");
  });

  const shared = "../shared/declarations/agent.yaml";
  test.skipIf(!existsSync(shared))(
    "serves a file with no endpoints through --forward, intents included",
    async ({ expect }) => {
      const { url } = tool.endpoint("forward", () => ({ stage: "paid", days_left: 0 }));
      const link = await linkOf("travel-agent", textOf(shared), { args: ["--forward", url] }, ["claim_status"]);
      expect(link.output()).toContain("with a TTL of 60 s");
      const ask = () => reach.operator.invoke({ capability: "claim_status", intent: "报销单 B-7 到哪了" });
      await expect.poll(async () => (await ask()).body.content).toEqual({ stage: "paid", days_left: 0 });
      expect(tool.received("forward")[0]?.body).toMatchObject({
        intent: "报销单 B-7 到哪了",
        capability: "claim_status",
      });
    },
  );

  test("follows a rename and a swapped link, and keeps the old declarations through a bad edit", async ({ expect }) => {
    const says = (text: string) => command("edit.say", ["printf", text]);
    const said = async () => (await invoke("edit.say")).content;
    const link = await linkOf("edit", says("one"));
    link.save([says("two"), command("edit.more", ["true"])]);
    await expect.poll(said).toBe("two");

    link.save("name: edit.say\ndescription: Says\ntimeout: 5\n");
    await expect.poll(link.output).toMatch(/Not reloaded.*link\.yaml:3: timeout is not a known key/);
    link.save([says("three"), command("foreign.name", ["true"])]);
    await expect.poll(link.output).toMatch(/Reach refused what the file declares.*foreign\.name/);
    expect(await said()).toBe("two");

    // As Kubernetes mounts a ConfigMap: the file is a link through a link to a folder, and only the second changes.
    for (const version of ["four", "five"]) {
      mkdirSync(join(link.folder, version));
      writeFileSync(join(link.folder, version, "link.yaml"), JSON.stringify(says(version)));
      symlinkSync(version, join(link.folder, "next"));
      renameSync(join(link.folder, "next"), join(link.folder, "..data"));
      if (version === "four") {
        rmSync(link.config);
        symlinkSync("..data/link.yaml", link.config);
      }
      await expect.poll(said).toBe(version);
    }
    expect((await invoke("edit.more")).error.reason).toBe("no_provider");
  });

  test("takes an offer out of rotation while its health check fails, and no other", async ({ expect }) => {
    let status = 200;
    const { url } = tool.endpoint("health", (_, response) => void response.writeHead(status).end());
    const link = await linkOf("health", [
      command("health.url", ["true"], { health_check: { url, interval_ms: 100 } }),
      command("health.argv", ["true"], { health_check: { argv: ["test", "-e", "up"], interval_ms: 100 } }),
    ]);
    const states = () =>
      Promise.all(["health.url", "health.argv"].map((name) => invoke(name).then((it) => it.status ?? it.error.reason)));
    await expect.poll(states).toEqual(["success", "no_provider"]);
    await dispatch("health.argv", "waits-for-health");
    status = 503;
    writeFileSync(join(link.folder, "up"), "");
    await expect.poll(states).toEqual(["no_provider", "success"]);
    await expect.poll(async () => (await receipt("waits-for-health")).status).toBe("success");
  });

  test("killed in mid-command, reports unknown, ends the command and does not run it again", async ({ expect }) => {
    const link = await linkOf("kill", [
      command("kill.slow", ["sh", "-c", "echo $$ >> runs; exec sleep 600"]),
      command("kill.quick", ["true"]),
    ]);
    await dispatch("kill.slow", "killed");
    await expect.poll(() => textOf(join(link.folder, "runs"))).toMatch(/\d+\n/);
    const first = textOf(join(link.folder, "runs"));
    expect((await invoke("kill.quick")).status).toBe("success");
    await link.kill();
    await expect.poll(() => isRunning(Number(first))).toBe(false);
    await link.restart();
    await expect.poll(() => receipt("killed")).toMatchObject({ status: "unknown", may_have_run: true, attempts: 1 });
    await expect.poll(async () => (await invoke("kill.quick")).status).toBe("success");
    expect(textOf(join(link.folder, "runs"))).toBe(first);

    await dispatch("kill.slow", "cancelled");
    await expect.poll(() => textOf(join(link.folder, "runs"))).not.toBe(first);
    await reach.operator.post("/v1/calls/cancelled/cancel");
    await expect.poll(async () => (await receipt("cancelled")).status).toBe("cancelled");
  });

  test("killed with a result that Reach has not heard, delivers it later and then erases it", async ({ expect }) => {
    const proxy = await startTcpProxy(reach.port);
    const answer = latch<object>();
    const endpoint = { ...tool.endpoint("kept", () => answer.opened), credential: "key" };
    const file = {
      credentials: { key: { type: "bearer", token: { env: "KEY" }, url_prefixes: [tool.url] } },
      capabilities: [{ name: "kept.result", description: "Answers late", endpoint }],
    };
    const link = await linkOf("kept", file, { url: `http://127.0.0.1:${proxy.port}`, env: { KEY: "upstream-key" } });
    await dispatch("kept.result", "kept");
    await expect.poll(() => tool.received("kept")[0]?.headers.authorization).toBe("Bearer upstream-key");
    proxy.cut();
    answer.open({ figure: "confidential-figure" });
    await expect.poll(() => link.hasOnDisk("confidential-figure")).toBe(true);
    await link.kill();
    proxy.heal();
    await link.restart();
    await expect.poll(() => receipt("kept")).toMatchObject({ content: { figure: "confidential-figure" } });
    await expect.poll(() => link.hasOnDisk("confidential-figure")).toBe(false);
    expect(tool.received("kept")).toHaveLength(1);
    await proxy.stop();
  });

  test("takes the result of a 202 at its own port, also after a restart", async ({ expect }) => {
    const endpoint = tool.endpoint("job", (_, response) => void response.writeHead(202).end());
    const link = await linkOf("job", { name: "job.train", description: "Trains", endpoint });
    async function start(id: string) {
      await dispatch("job.train", id);
      const headers = () => tool.received("job").find((one) => one.headers["reach-request-id"] === id)?.headers;
      await expect.poll(headers).toBeDefined();
      const path = new URL(`${headers()?.["reach-callback-url"]}`).pathname;
      return (body: unknown, suffix = "") => link.post(path, body, `${headers()?.["reach-callback-token"]}${suffix}`);
    }
    const [first, second] = [await start("job-1"), await start("job-2")];
    expect((await first({ content: 1 }, "x")).status).toBe(401);
    expect((await first({ request_id: "job-2", content: 1 })).status).toBe(403);
    expect((await first('{"content":{"a":1,"a":2}}')).body.error.message).toContain("the same key twice");
    expect((await first({ request_id: "job-1", progress: { message: "epoch 3" } })).body.running).toBe(true);
    await expect.poll(async () => (await receipt("job-1")).progress?.message).toBe("epoch 3");
    expect((await receipt("job-1")).status).toBe("running");
    expect((await first('{"content": {"id": 9007199254740993123}}')).body).toEqual({ applied: true });
    await expect.poll(async () => (await reach.operator.get("/v1/calls/job-1")).text).toContain("9007199254740993123");

    await link.kill();
    await link.restart();
    await expect.poll(async () => (await receipt("job-2")).status).toBe("unknown");
    expect((await second({ request_id: "job-1", content: "done" })).status).toBe(403);
    await second({ content: "done" });
    await expect.poll(() => receipt("job-2")).toMatchObject({ status: "success", content: "done" });
    expect(tool.received("job")).toHaveLength(2);
  });

  test("resumes a subscription after an outage of its endpoint and of Link, in order", async ({ expect }) => {
    let status = 500;
    const taken: number[] = [];
    const { url } = tool.endpoint("events", ({ body }, response) => {
      if (status === 200) taken.push(body.data.n);
      response.writeHead(status).end();
    });
    await reach.operator.apply({ name: "news.feed", description: "Publishes news" });
    const publish = (n: number) =>
      reach.operator.client.rpc.event.publish({ capability: "news.feed", type: "story", dataJson: `{"n":${n}}` });
    const link = await linkOf("reader", { subscriptions: [{ capability: "news.feed", url }] });
    await expect.poll(link.output).toContain("Subscribed to news.feed");
    await publish(1);
    await expect.poll(() => tool.received("events").length).toBeGreaterThan(1);
    await link.kill();
    await publish(2);
    status = 200;
    await link.restart();
    await publish(3);
    await expect.poll(() => taken).toEqual([1, 2, 3]);
  });

  test("ends with Reach's reason when its first registration is refused", async ({ expect }) => {
    const starting = linkOf("denied", command("other.name", ["true"]));
    await expect(starting).rejects.toThrow(/ended with 3[\s\S]*--provide other\.name/);
  });
});
