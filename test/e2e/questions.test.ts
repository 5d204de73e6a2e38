import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { inputRequired, Server } from "@modelcontextprotocol/server";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { callTool, closeAll, LONG, type Loose, newClient, REVISIONS, serveMcp } from "../ecosystem/support.js";
import { type Agent, clusterConfig, onCluster, startReach, type TestReach } from "../support/reach.js";
import { latch, startTool, type TestTool } from "../support/tool.js";

// On a cluster, `here` and `there` are one agent on two replicas.
let replicas: TestReach[];
let reach: TestReach;
let here: Agent;
let there: Agent;
let tool: TestTool;
let upstream: string;
let provider: { close(): Promise<void> };
/** What the providers have done, by the param `job`. */
const effects: Record<string, string[]> = {};
const did = (job: unknown, what: string) => {
  effects[`${job}`] = [...(effects[`${job}`] ?? []), what];
};
const SEAT = { type: "object", properties: { seat: { type: "integer" } }, required: ["seat"] } as const;
const asking = (name: string, url = upstream) => ({
  name,
  description: "Book a seat",
  endpoint: { type: "mcp", url, tool: "book" },
});

beforeAll(async () => {
  const config = onCluster ? await clusterConfig() : {};
  replicas = await Promise.all((onCluster ? [1, 2] : [1]).map(() => startReach({ config })));
  reach = replicas[0] as TestReach;
  tool = await startTool();
  here = await reach.agent("traveller", { scopes: ["*"] });
  there = (replicas.at(-1) as TestReach).as(here.token);
  upstream = await serveMcp(() => {
    const server = new Server({ name: "seats", version: "1" }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => {
      const { seat, sure } = (mcpReq.inputResponses ?? {}) as Loose;
      did(
        params.arguments?.job,
        seat ? `booked ${seat.content?.seat} ${sure.action} ${mcpReq.requestState()}` : "held",
      );
      if (seat) return { content: [{ type: "text", text: "done" }] };
      const inputRequests = {
        seat: inputRequired.elicit({ message: "Which seat?", requestedSchema: SEAT as Loose }),
        sure: inputRequired.elicit({ message: "Sure?", requestedSchema: { type: "object", properties: {} } }),
      };
      return inputRequired({ inputRequests, requestState: "hold-7" });
    });
    return server;
  });
  await reach.operator.apply([asking("up.book"), asking("up.moved")]);
  const { client } = await reach.agent("desk", { provide: ["desk.*"] });
  provider = await client.provide(
    { name: "desk.book", description: "Book a seat", timeout_ms: 6000 },
    async ({ params, ask }: Loose) => {
      did(params.job, "held");
      const { action, contentJson } = await ask({ message: "Which seat?", schema: SEAT, timeoutMs: params.wait });
      did(params.job, `${action} ${contentJson}`);
      return action;
    },
  );
  await vi.waitUntil(async () => /desk\.book.*up\.moved/.test((await there.get("/v1/capabilities")).text), 60_000);
});
afterAll(async () => {
  await provider.close();
  await closeAll();
  await Promise.all([tool, ...replicas].map((one) => one.stop()));
  for (const replica of replicas) expect(replica.output()).not.toContain('"level":"error"');
});

const start = (capability: string, job: string, more = {}) =>
  here.invoke({ capability, request_id: job, params: { job, ...more } });
const answer = (job: string, body: unknown) => there.post(`/v1/calls/${job}/answer`, body);
const next = async (job: string) => (await there.get(`/v1/calls/${job}?timeout_ms=60000`)).body;

describe.concurrent("a question", () => {
  test("is in the receipt, and its first fitting answer reaches the handler unchanged", async ({ expect }) => {
    const { status, body } = await start("desk.book", "rest");
    expect([status, body.status]).toEqual([202, "running"]);
    expect(body.question).toMatchObject({ id: "1.1", message: "Which seat?", schema: SEAT });
    expect((await start("desk.book", "rest")).body.question).toEqual(body.question);

    const unfit = await answer("rest", { question_id: "1.1", content: { seat: "window" } });
    expect(unfit.body.error).toMatchObject({ reason: "invalid_request", fields: [{ field: "seat" }] });
    expect((await answer("rest", { question_id: "1.1" })).status).toBe(400);
    expect((await answer("rest", { question_id: "1.2", action: "decline" })).body.applied).toBe(false);
    const byAdmin = reach.operator.client.answer({ callId: body.call_id }, { questionId: "1.1", action: "decline" });
    await expect(byAdmin).rejects.toMatchObject({ reason: "permission_denied" });

    const exact = `{"question_id":"1.1","content":{"seat":${LONG}}}`;
    const racing = await Promise.all([here, there, there].map((one) => one.post("/v1/calls/rest/answer", exact)));
    expect(racing.map((one) => one.body.applied).sort()).toEqual([false, false, true]);
    expect(await next("rest")).toMatchObject({ status: "success", attempts: 1 });
    expect(effects.rest).toEqual(["held", `accept {"seat":${LONG}}`]);
    const call = { case: "requestId", value: "rest" } as const;
    const { detail } = await here.client.rpc.invoke.getCall({ call, withDetail: true });
    expect(detail?.timeline.map(({ event }) => event)).toEqual(["accepted", "started", "asked", "answered", "success"]);
  });

  test("holds the attempt's timeout, and gives the provider `cancel` when its own time is up", async ({ expect }) => {
    await start("desk.book", "late", { wait: 8500 });
    await expect.poll(async () => (await next("late")).status).toBe("success");
    expect(effects.late).toEqual(["held", "cancel "]);
  });

  test.for(["desk.book", "up.book"])("of %s ends with a cancel of its call", async (capability, { expect }) => {
    await start(capability, capability);
    await there.post(`/v1/calls/${capability}/cancel`);
    expect(await next(capability)).toMatchObject({ status: "cancelled" });
    expect(effects[capability]).toEqual(["held"]);
  });

  test("of an endpoint that has moved is not answered to the new address", async ({ expect }) => {
    await start("up.moved", "moved");
    await reach.operator.apply(asking("up.moved", `${tool.url}/elsewhere`));
    await expect
      .poll(async () => (await replicas.at(-1)?.operator.client.rpc.registry.export({}))?.yaml)
      .toContain("elsewhere");
    await answer("moved", { question_id: "1.1", content: { seat: 1 } });
    expect(await next("moved")).toMatchObject({ status: "failed", error: { reason: "not_resumed" } });
  });

  test.for(REVISIONS)(
    "is an elicitation in %s, whose answer may go to another replica",
    async (revision, { expect }) => {
      const client = newClient(revision, { capabilities: { elicitation: {} } });
      client.setRequestHandler("elicitation/create", ({ params }) => ({
        action: "accept",
        content: params.message === "Sure?" ? {} : ({ seat: 12 } as Loose),
      }));
      let sent = 0;
      const inTurn: typeof fetch = (_, init) => fetch(`${replicas[sent++ % replicas.length]?.url}/mcp`, init);
      const requestInit = { headers: { authorization: `Bearer ${here.token}` } };
      await client.connect(new StreamableHTTPClientTransport(new URL(reach.url), { requestInit, fetch: inTurn }));
      expect((await callTool(client, "up__book", { job: revision })).content).toEqual([{ type: "text", text: "done" }]);
      expect(effects[revision]).toEqual(["held", "booked 12 accept hold-7"]);
    },
  );
});

describe.concurrent("on /mcp, a write whose connection is lost", () => {
  const post = (replica: TestReach | undefined, name: string, signal?: AbortSignal): Promise<Loose> =>
    fetch(`${replica?.url}/mcp`, {
      method: "POST",
      headers: { authorization: `Bearer ${here.token}`, "content-type": "application/json" },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: { n: 1 } } }),
      signal,
    }).then(async (response) => ((await response.json()) as Loose).result);

  /** A tool whose calls wait until `finish` opens. */
  async function slowTool(name: string, effect: string) {
    const finish = latch();
    const endpoint = tool.endpoint(name, () => finish.opened.then(() => "sent"));
    await reach.operator.apply({ name, description: `Does ${name}`, effect, endpoint });
    await vi.waitUntil(async () => (await there.get("/v1/capabilities")).text.includes(`"${name}"`), 60_000);
    const arrived = (count: number) => vi.waitUntil(() => tool.received(name).length === count, 60_000);
    async function lose(count: number) {
      const cut = new AbortController();
      post(reach, name, cut.signal).catch(() => {});
      await arrived(count);
      cut.abort();
      // The first replica has seen the close once it has answered later requests, and noted it once one has committed.
      await here.get("/readyz");
      await start("desk.book", `after ${name} ${count}`, { wait: 1 });
    }
    return { finish, arrived, lose };
  }

  test("goes on, and the next same request gets its receipt, once", async ({ expect }) => {
    const { finish, arrived, lose } = await slowTool("mail", "write");
    await lose(1);
    const both = [post(replicas.at(-1), "mail"), post(reach, "mail")];
    await arrived(2);
    finish.open();
    const results = await Promise.all(both);
    const resent = results.filter(({ _meta }) => _meta["reach/resent"]);
    expect(resent.map(({ content }) => content.map((block: Loose) => block.text))).toEqual([
      ["sent", expect.stringContaining("nothing ran again")],
    ]);
    expect(resent[0]._meta["reach/request_id"]).toBe(tool.received("mail")[0]?.headers["reach-request-id"]);
    expect((await post(reach, "mail"))._meta["reach/resent"]).toBeUndefined();
    expect(tool.received("mail")).toHaveLength(3);
  });

  test("is not a read, which runs again", async ({ expect }) => {
    const { finish, lose } = await slowTool("look", "read");
    await lose(1);
    finish.open();
    expect((await post(replicas.at(-1), "look"))._meta["reach/resent"]).toBeUndefined();
    expect(tool.received("look")).toHaveLength(2);
  });
});

test("questions outlast a crash of the replica that took their calls, and nothing runs twice", async () => {
  await Promise.all([start("desk.book", "handler"), start("up.book", "upstream")]);
  await reach.kill();
  if (!onCluster) await reach.restart();
  await answer("upstream", { question_id: "1.1", content: { seat: 3 } });
  expect((await next("upstream")).question).toMatchObject({ id: "1.2", message: "Sure?", name: "sure" });
  expect((await answer("upstream", { question_id: "1.2", content: { sure: false } })).status).toBe(400);
  await answer("upstream", { question_id: "1.2", action: "decline" });
  expect(await next("upstream")).toMatchObject({ status: "success", attempts: 1 });
  expect(effects.upstream).toEqual(["held", "booked 3 decline hold-7"]);

  await answer("handler", { question_id: "1.1", content: { seat: 4 } });
  if (onCluster) await reach.restart();
  expect(await next("handler")).toMatchObject({ status: "success", attempts: 1 });
  expect(effects.handler).toEqual(["held", 'accept {"seat":4}']);
});
