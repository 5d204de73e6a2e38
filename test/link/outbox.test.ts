import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer, connect as dial } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { afterAll, beforeAll, describe, test } from "vitest";
import { ReachClient } from "../../src/sdk/index.js";
import { freePort } from "../support/ports.js";
import { startReach, type TestReach } from "../support/reach.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { startTool, type TestTool } from "../support/tool.js";
import { type LinkSetup, startLink, stopLinks, type TestLink } from "./support.js";

const HOUR_MS = 3_600_000;
let reach: TestReach;
let tool: TestTool;
const proxies: { stop(): Promise<void> }[] = [];

beforeAll(async () => {
  [reach, tool] = await Promise.all([startReach(), startTool()]);
  await reach.operator.apply([
    { name: "note", description: "Takes a note", endpoint: tool.endpoint("note") },
    { name: "reading", description: "Stores a reading", endpoint: tool.endpoint("reading") },
    { policy: { agents: { limited: { rate_limit: { rate: 40, burst: 5 } } } } },
  ]);
});
afterAll(() => Promise.all([stopLinks(), reach.stop(), tool.stop(), ...proxies.map((proxy) => proxy.stop())]));

/** A Link that starts while it cannot reach the server. */
async function offlineLink(name: string, setup: Partial<LinkSetup> = {}) {
  const agent = await reach.agent(name, { scopes: ["note", "reading"], provide: [`${name}.*`] });
  const port = await freePort();
  const link = await startLink({ url: `http://127.0.0.1:${port}`, token: agent.token, ...setup });
  async function connect(target = reach.port) {
    const relay = createServer({ noDelay: true }, (client) => {
      pipeline(client, dial({ port: target, host: "127.0.0.1", noDelay: true }), client, () => {});
    });
    await once(relay.listen(port, "127.0.0.1"), "listening");
    proxies.push({ stop: async () => void relay.close() });
  }
  return { agent, link, connect };
}
const note = (request_id: string, params = {}) => ({ capability: "note", request_id, params });
const waiting = async (link: TestLink) => (await link.get("/healthz")).body.waiting;
const noted = (agent: string) => tool.received("note").filter((one) => one.headers["reach-agent"] === agent);

async function acceptedInOrder(agent: Awaited<ReturnType<TestReach["agent"]>>) {
  const ids: string[] = [];
  let pageToken = "";
  do {
    const page = await agent.client.rpc.invoke.listCalls({ pageSize: 1000, pageToken });
    ids.push(...page.receipts.map((receipt) => receipt.requestId));
    pageToken = page.nextPageToken;
  } while (pageToken);
  return ids.reverse();
}

describe.concurrent("Link's outbox", () => {
  test("answers for dispatches while Reach is down, and forwards what it can once it is back", async ({ expect }) => {
    const { link, connect } = await offlineLink("edge");
    expect(statSync(join(link.dataDir, "link.token")).mode & 0o777).toBe(0o600);
    expect((await link.post("/v1/dispatch", note("x"), "wrong")).status).toBe(401);
    expect(await link.get("/healthz", "none")).toMatchObject({ status: 200, body: { reach: "offline" } });
    expect(await link.post("/v1/invoke", note("now"))).toMatchObject({
      status: 503,
      body: { request_id: "now", error: { reason: "store_unavailable" } },
    });
    expect((await link.post("/v1/dispatch", { capabilty: "note" })).body.error.message).toContain("capability?");

    const exact = '{"capability":"note","request_id":"a/1","params":{"id":9007199254740993123,"pin":"secret-pin"}}';
    const first = await link.post("/v1/dispatch", exact);
    expect(first).toMatchObject({ status: 202, body: { status: "queued", outbox: "waiting" } });
    expect((await link.post("/v1/dispatch", exact)).body.accepted_at).toBe(first.body.accepted_at);
    expect((await link.post("/v1/dispatch", note("a/1"))).body.error.reason).toBe("request_id_reused");
    await link.post("/v1/dispatch", { capability: "nothing", request_id: "refused", params: { pin: "secret-pin" } });
    await link.post("/v1/dispatch", { ...note("expired"), expires_in: "1ms" });
    await link.post("/v1/dispatch", note("cancelled"));
    const { request_id: last } = (await link.post("/v1/dispatch", { capability: "note" })).body;
    expect((await link.post("/v1/calls/cancelled/cancel")).body).toMatchObject({ cancel: "stopped" });
    expect((await link.post("/v1/invoke", note("cancelled"))).status).toBe(424);
    const page = (await link.get("/v1/outbox?page_size=3")).body;
    const rest = (await link.get(`/v1/outbox?page_token=${page.next_page_token}`)).body;
    const listed = [...page.dispatches, ...rest.dispatches].map((one) => one.request_id);
    expect(listed).toEqual(["a/1", "refused", "expired", last]);
    expect(link.hasOnDisk("secret-pin")).toBe(true);

    const result = link.get("/v1/calls/a%2F1?timeout_ms=100000");
    await connect();
    expect((await result).text).toMatch(/"status":"success".*9007199254740993123/);
    await expect.poll(() => noted("edge").length).toBe(2);
    await expect.poll(() => waiting(link)).toBe(0);
    expect((await link.get("/v1/outbox")).body.dispatches).toMatchObject([
      { request_id: "refused", status: "failed", may_have_run: false, error: { reason: "no_match" } },
      { request_id: "expired", outbox: "refused", error: { reason: "expired" } },
    ]);
    await expect.poll(() => link.hasOnDisk("secret-pin")).toBe(false);

    expect((await link.post("/v1/dispatch", exact)).body.status).toBe("success");
    expect(await link.post("/v1/invoke", note("refused", { n: 1 }))).toMatchObject({ body: { content: { n: 1 } } });
    expect((await link.get("/v1/calls/refused")).body.status).toBe("success");
    expect((await link.post("/v1/route", { capability: "note" })).body.decision).toBe("matched");
    expect((await link.get("/v1/capabilities?page_size=1")).body.capabilities).toHaveLength(1);
    expect(noted("edge")).toHaveLength(3);
  });

  test("tells an SDK that it is a Link, and names itself in its OpenAPI document", async ({ expect }) => {
    const { agent, link, connect } = await offlineLink("misdirected");
    const client = new ReachClient({ url: link.url, token: agent.token });
    await expect(client.capabilities()).rejects.toThrow("This is a Link, which serves REST only");
    await expect(client.subscribe("note")[Symbol.asyncIterator]().next()).rejects.toThrow("This is a Link");
    await connect();
    await expect.poll(async () => (await link.get("/openapi.json")).body.servers).toEqual([{ url: link.url }]);
  });

  test("refuses past its bounds, and keeps the order under a rate limit", async ({ expect }) => {
    const file = { outbox: { max_dispatches: 30, max_bytes: 10_000 } };
    const { agent, link, connect } = await offlineLink("limited", { file, env: { REACH_LINK_TOKEN: "given" } });
    const large = await link.post("/v1/dispatch", note("large", { text: "x".repeat(10_000) }));
    expect(large.body.error.message).toContain("outbox.max_bytes");
    const ids = Array.from({ length: 30 }, (_, n) => `n-${n}`);
    for (const id of ids) await link.post("/v1/dispatch", note(id));
    expect(await link.post("/v1/dispatch", note("more"))).toMatchObject({ body: { error: { reason: "overloaded" } } });
    expect((await link.post("/v1/dispatch", note("n-0"))).status).toBe(202);
    await connect();
    await expect.poll(() => waiting(link)).toBe(0);
    expect(await acceptedInOrder(agent)).toEqual(ids);
  });

  test("resends a dispatch in doubt, but not once Reach may have forgotten it", async ({ expect }) => {
    const { link, connect } = await offlineLink("doubt");
    const proxy = await startTcpProxy(reach.port);
    proxies.push(proxy);
    await connect(proxy.port);
    async function loseAnswerTo(id: string, runs: number) {
      await expect.poll(async () => (await link.get("/healthz")).body.reach).toBe("online");
      proxy.stall("replies");
      await link.post("/v1/dispatch", note(id));
      await expect.poll(() => noted("doubt").length).toBe(runs);
      await link.post("/v1/dispatch", note(`after-${id}`));
      await link.kill();
      proxy.heal();
    }
    await loseAnswerTo("recent", 1);
    await link.restart();
    await expect.poll(() => waiting(link)).toBe(0);
    expect((await link.get("/v1/calls/recent")).body.status).toBe("success");

    await loseAnswerTo("old", 3);
    link.setClockAhead(8 * 24 * HOUR_MS);
    await link.restart();
    await expect.poll(() => noted("doubt").length).toBe(4);
    expect((await link.get("/v1/outbox")).body.dispatches[0]).toMatchObject({
      request_id: "old",
      status: "unknown",
      may_have_run: true,
    });
  });

  test("two hours offline: 10,000 dispatches and the calls for Link all arrive, once, across kills", async ({
    expect,
  }) => {
    const inbound = { name: "plant.valve", description: "Sets a valve" };
    const file = { ...inbound, endpoint: tool.endpoint("valve") };
    const { agent, link, connect } = await offlineLink("plant", { file });
    await agent.apply({ ...inbound, agent: "plant" });
    for (let n = 0; n < 20; n++)
      await reach.operator.post("/v1/dispatch", { capability: "plant.valve", params: { n } });

    const COUNT = 10_000;
    async function dispatchAll(from: number, to: number) {
      let next = from;
      const sender = async () => {
        while (next < to) {
          const body = { capability: "reading", request_id: `r-${next}`, params: { n: next++, pin: "secret-pin" } };
          expect((await link.post("/v1/dispatch", body)).status).toBe(202);
        }
      };
      await Promise.all(Array.from({ length: 32 }, sender));
    }
    await dispatchAll(0, COUNT / 2);
    await link.kill();
    link.setClockAhead(2 * HOUR_MS);
    await link.restart();
    await dispatchAll(COUNT / 2 - 100, COUNT);
    const acknowledged: string[] = [];
    for (let token = "0"; token; ) {
      const { body } = await link.get(`/v1/outbox?page_size=1000&page_token=${token}`);
      acknowledged.push(...body.dispatches.map((one: { request_id: string }) => one.request_id));
      token = body.next_page_token;
    }
    expect(acknowledged).toHaveLength(COUNT);

    const patiently = { timeout: 550_000, interval: 250 };
    await connect();
    await expect.poll(() => tool.received("valve").length, patiently).toBe(20);
    await expect.poll(() => waiting(link), patiently).toBeLessThan(COUNT - 500);
    await link.kill();
    await link.restart();
    await expect.poll(() => tool.received("reading").length, patiently).toBe(COUNT);
    expect(await acceptedInOrder(agent)).toEqual(acknowledged);
    expect(new Set(tool.received("reading").map((one) => one.body.n)).size).toBe(COUNT);
    expect(tool.received("valve")).toHaveLength(20);
    await expect.poll(() => link.hasOnDisk("secret-pin")).toBe(false);
  }, 600_000);
});
