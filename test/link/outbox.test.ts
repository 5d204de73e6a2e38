import { once } from "node:events";
import { mkdirSync, readFileSync, statSync } from "node:fs";
import { createServer, connect as dial } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import Database from "libsql";
import { afterAll, beforeAll, describe, test } from "vitest";
import { ReachClient } from "../../src/sdk/index.js";
import { freePort } from "../support/ports.js";
import { startReach, type TestReach } from "../support/reach.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { startTool, type TestTool } from "../support/tool.js";
import { type LinkSetup, REGISTERED, startLink, stopLinks, type TestLink } from "./support.js";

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
  test("keeps a dispatch's trace, which Link also hands to the endpoint that serves it", async ({ expect }) => {
    const file = [{ name: "traced.note", description: "Takes a note", endpoint: tool.endpoint("traced") }];
    const { token } = await reach.agent("traced", { scopes: ["traced.*"], provide: ["traced.*"] });
    const link = await startLink({ url: reach.url, token, file, ready: REGISTERED });
    const trace = { traceparent: `00-${"a".repeat(32)}-${"b".repeat(16)}-01`, tracestate: "vendor=a1" };
    await link.post("/v1/dispatch", { capability: "traced.note" }, undefined, trace);
    await expect.poll(() => tool.received("traced")).toMatchObject([{ headers: trace }]);
  });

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
    expect((await link.get(`/v1/outbox?state=refused&page_token=${page.next_page_token}`)).status).toBe(400);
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

  test("never takes back may_have_run, and neither does the receipt that it passes on", async ({ expect }) => {
    const { agent, link, connect } = await offlineLink("steady");
    const proxy = await startTcpProxy(reach.port);
    proxies.push(proxy);
    await connect(proxy.port);
    const receipt = async (id: string) => (await link.get(`/v1/calls/${id}`)).body;
    async function seenOnItsWay(request: { request_id: string }) {
      await expect.poll(async () => (await link.get("/healthz")).body.reach).toBe("online");
      proxy.stall("replies");
      await link.post("/v1/dispatch", request);
      await expect.poll(() => receipt(request.request_id)).toMatchObject({ outbox: "waiting", may_have_run: true });
      proxy.heal();
    }
    await seenOnItsWay({ ...note("refused"), capability: "nothing" });
    await expect.poll(() => receipt("refused")).toMatchObject({ outbox: "refused", may_have_run: true });

    await agent.apply({ name: "steady.idle", description: "Has no instance", agent: "steady", auth_required: false });
    await seenOnItsWay({ ...note("queued"), capability: "steady.idle" });
    await expect.poll(() => receipt("queued")).toMatchObject({ attempts: 0, may_have_run: true });
    expect((await agent.get("/v1/calls/queued")).body.may_have_run).toBe(false);

    await reach.operator.cli("token", "revoke", "--agent", "steady");
    await seenOnItsWay(note("released"));
    await expect.poll(async () => (await receipt("released")).last_error?.reason).toBe("unauthenticated");
    await link.post("/v1/calls/released/cancel");
    await expect.poll(() => receipt("released")).toMatchObject({ status: "cancelled", may_have_run: true });
  });

  test("an id that was invoked is in doubt when it is dispatched offline and cancelled", async ({ expect }) => {
    const { link, connect } = await offlineLink("invoker");
    const proxy = await startTcpProxy(reach.port);
    proxies.push(proxy);
    expect((await link.post("/v1/invoke", note("unsent"))).status).toBe(503);
    await connect(proxy.port);
    await expect.poll(async () => (await link.post("/v1/invoke", note("answered"))).status).toBe(200);
    expect((await link.post("/v1/invoke", { ...note("refused"), capability: "nothing" })).status).toBe(404);
    proxy.stall("replies");
    const lost = link.post("/v1/invoke", note("lost")).catch(() => {});
    await expect.poll(() => noted("invoker").length).toBe(2);
    await link.kill();
    await lost;
    proxy.cut();
    await link.restart();

    const cancelled = async (id: string) => {
      await link.post("/v1/dispatch", note(id));
      return (await link.post(`/v1/calls/${id}/cancel`)).body;
    };
    for (const id of ["lost", "answered"]) {
      expect(await cancelled(id)).toMatchObject({ cancel: "acknowledged", may_have_run: true });
    }
    for (const id of ["unsent", "refused"]) {
      expect(await cancelled(id)).toMatchObject({ cancel: "stopped", may_have_run: false });
    }
    proxy.heal();
    await expect.poll(async () => (await link.get("/v1/calls/lost")).body.status).toBe("success");
    expect(noted("invoker")).toHaveLength(2);
  });

  test("an intent and the request that confirms it are one call", async ({ expect }) => {
    const endpoint = tool.endpoint("shred");
    await reach.operator.apply({
      name: "paper.shred",
      description: "Shred a paper",
      effect: "destructive",
      auth_required: false,
      endpoint,
    });
    const { link, connect } = await offlineLink("confirmer");
    const asked = (request_id: string) => ({ request_id, intent: "shred a paper", params: { paper: request_id } });
    await link.post("/v1/dispatch", { ...asked("offline"), capability: "paper.shred" });
    expect(await link.post("/v1/dispatch", asked("offline"))).toMatchObject({
      status: 202,
      body: { outbox: "waiting" },
    });
    await link.post("/v1/dispatch", asked("online"));
    await connect();
    await expect
      .poll(async () => (await link.get("/v1/calls/online")).body.error)
      .toMatchObject({ reason: "ambiguous", candidates: expect.arrayContaining([{ capability: "paper.shred" }]) });
    await link.post("/v1/dispatch", { ...asked("online"), intent: undefined, capability: "paper.shred" });
    const { call_id } = (await link.get("/v1/calls/online?timeout_ms=60000")).body;
    for (const path of ["/v1/dispatch", "/v1/invoke"]) {
      expect((await link.post(path, asked("online"))).body).toMatchObject({ call_id, status: "success" });
      expect((await link.post(path, { ...asked("online"), params: {} })).body.error.reason).toBe("request_id_reused");
    }
    await expect.poll(() => tool.received("shred").length).toBe(2);
  });

  test("opens the store of Link 0.1.0, and forwards what waits in it", async ({ expect }) => {
    function prepare(folder: string) {
      mkdirSync(join(folder, "data"));
      const store = new Database(join(folder, "data", "link.db"));
      store.exec(readFileSync(new URL("store-0.1.0.sql", import.meta.url), "utf8"));
      // So that nothing in it is past retention.
      store.exec(`update dispatches set accepted_at = ${Date.now()}, ended_at = ended_at * 0 + ${Date.now()}`);
      store.close();
    }
    const { link, connect } = await offlineLink("upgraded", { prepare });
    expect((await link.get("/v1/calls/old-cancelled")).body).toMatchObject({
      status: "cancelled",
      may_have_run: false,
    });
    const resend = '{"capability":"note","request_id":"old-waiting","params":{"price":1.1,"id":9007199254740993123}}';
    expect((await link.post("/v1/dispatch", resend)).status).toBe(202);
    await connect();
    await expect.poll(() => noted("upgraded")).toMatchObject([{ text: '{"id":9007199254740993123,"price":1.10}' }]);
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
    for (let token: string | undefined = ""; token !== undefined; ) {
      const { body } = await link.get(`/v1/outbox?page_size=1000&page_token=${token}`);
      acknowledged.push(...body.dispatches.map((one: { request_id: string }) => one.request_id));
      token = body.next_page_token || undefined;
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
