import { once } from "node:events";
import type { ClientHttp2Session, ClientHttp2Stream } from "node:http2";
import { text as readText } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import {
  compressionGzip,
  createConnectTransport,
  createGrpcTransport,
  Http2SessionManager,
} from "@connectrpc/connect-node";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ReachClient } from "../../dist/src/sdk/index.js";
import { useNetwork } from "../support/network.js";
import type { Agent } from "../support/reach.js";
import { latch } from "../support/tool.js";
import { ask, envelope, openSession, pipeline } from "../support/unread.js";

const STREAM = "application/connect+json";

/** Sends a request's headers, and leaves its body to come. */
function begin(session: ClientHttp2Session, way: string, headers: Record<string, string>): ClientHttp2Stream {
  const [method, path] = way.split(" ");
  return session.request({ ":method": method, ":path": path, ...headers }, { endStream: false }).on("error", () => {});
}

/** All that an answer says, in its body or, as gRPC does, in headers and trailers. */
async function answerOf(stream: ClientHttp2Stream): Promise<string> {
  let said = "";
  for (const event of ["response", "trailers"])
    stream.on(event, (headers) => {
      said += decodeURIComponent(headers["grpc-message"] ?? "");
    });
  stream.on("data", (chunk) => {
    said += chunk;
  });
  await once(stream, "end");
  return said;
}

describe("with room for one request of each agent", () => {
  const net = useNetwork({ config: { log_level: "debug", limits: { admitted_calls: 4, admitted_requests: 4 } } });
  let session: ClientHttp2Session;
  beforeAll(() => {
    session = openSession(net.reach.url);
  });
  afterAll(() => session?.destroy());

  /** Takes up the agent's one place in the allowance of a route, and gives the answer to a second request. */
  async function occupy(way: string, token: string): Promise<{ refusal: string; free(): Promise<void> }> {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/grpc" };
    const both = [begin(session, way, headers), begin(session, way, headers)];
    const refusal = await Promise.race(both.map(answerOf));
    async function free(): Promise<void> {
      for (const stream of both) stream.destroy();
      // The server has seen the streams end once it has answered a request that was sent after that.
      await new Promise(setImmediate);
      await answerOf(ask(session, token, "/no-such-path"));
    }
    return { refusal, free };
  }

  test("every method and route that the server has refuses a second request", async () => {
    const { reach, tool } = net;
    const line = reach
      .output()
      .split("\n")
      .find((one) => one.includes("serving routes"));
    const ways: string[] = JSON.parse(line as string).routes.map((route: string) =>
      route.replace(
        / \/\^(.*)\$\/$/,
        (_, pattern) => ` ${pattern.replace(/\(?\[.*?\]\+\)?/g, "id").replaceAll("\\", "")}`,
      ),
    );
    expect(ways.length).toBeGreaterThan(80);
    await net.serve("later", {}, (_, response) => void response.writeHead(202).end());
    await reach.operator.post("/v1/dispatch", { capability: "later" });
    await expect.poll(() => tool.received("later").length).toBe(1);
    const callbackToken = String(tool.received("later")[0].headers["reach-callback-token"]);
    const peer = await reach.operator.client.rpc.federation.addExport({ peer: "acme", patterns: ["*"] });
    const { token } = await reach.agent("asker", { roles: ["admin"] });

    for (const way of ways) {
      const forPeers = /FederationService\/(GetExported|SendCall|FollowCall|SignCall)$/.test(way);
      const { refusal, free } = await occupy(
        way,
        way === "POST /v1/callback" ? callbackToken : forPeers ? peer.secret : token,
      );
      expect.soft(refusal, way).toMatch(/The server is at limits\.admitted_(calls|requests)/);
      await free();
    }
  });

  test("results, heartbeats, cancels and revocations get in while their agent's other requests are refused", async () => {
    const agent = await net.reach.agent("provider", { roles: ["admin"] });
    const { registry, callback, admin } = agent.client.rpc;
    await net.reach.agent("leaked");
    await registry.register({ instanceId: "i1", declaration: "{name: desk, description: Desk, heartbeat_ttl: 600}" });
    await agent.post("/v1/dispatch", { capability: "desk", request_id: "served" });
    const gone = new AbortController();
    onTestFinished(() => gone.abort());
    const messages = callback
      .receive({ instanceId: "i1", concurrency: 1 }, { signal: gone.signal })
      [Symbol.asyncIterator]();
    let message = (await messages.next()).value.message;
    while (message.case !== "attempt") message = (await messages.next()).value.message;
    for (const request_id of ["rest", "mcp"]) await agent.post("/v1/dispatch", { capability: "desk", request_id });

    for (const way of ["POST /v1/invoke", "GET /v1/calls/served"])
      onTestFinished((await occupy(way, agent.token)).free);
    await expect(admin.whoAmI({})).rejects.toThrow("admitted_requests");
    expect((await agent.invoke({ capability: "desk" })).body.error.message).toContain("admitted_calls");

    expect((await agent.post("/v1/calls/rest/cancel")).body.status).toBe("cancelled");
    const params = { name: "reach_cancel", arguments: { request_id: "mcp" } };
    expect((await agent.post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params })).text).toContain(
      "stopped",
    );
    expect((await registry.heartbeat({ instanceId: "i1" })).registered).toBe(true);
    const attempt = { callId: message.value.callId, attempt: 1 };
    expect((await callback.progress(attempt)).running).toBe(true);
    const contentJson = JSON.stringify("x".repeat(1_000_000));
    expect((await callback.complete({ ...attempt, outcome: 1, contentJson })).applied).toBe(true);
    expect((await admin.revokeTokens({ tokens: { case: "agent", value: "leaked" } })).ids).toHaveLength(1);
  });
});

describe("with small shares of bytes", () => {
  const MB = 1_000_000;
  const net = useNetwork({ rateLimit: true, config: { limits: { unread_bytes: 16 * MB, admitted_bytes: 12 * MB } } });
  const LARGE = { text: "x".repeat(MB) };
  let calm: Agent;
  beforeAll(async () => {
    await net.serve("large", {}, () => LARGE);
    await net.serve("echo");
    calm = await net.reach.agent("calm", { scopes: ["*"] });
    await calm.invoke({ capability: "large", request_id: "big" });
  });

  function newSession(): ClientHttp2Session {
    const session = openSession(net.reach.url);
    onTestFinished(() => session.destroy());
    return session;
  }

  async function withLargeReceipt(name: string): Promise<Agent> {
    const agent = await net.reach.agent(name, { scopes: ["*"] });
    expect((await agent.invoke({ capability: "large", request_id: "big" })).status).toBe(200);
    return agent;
  }

  const unread = (): Promise<number> => net.reach.metric("reach_unread_bytes");
  const rpc = (name: string, body: object): [string, string] => [`/reach.v1.${name}`, JSON.stringify(body)];
  const getResult = { name: "reach_get_result", arguments: { request_id: "big" } };

  test.for<[string, [path: string, body?: string]]>([
    ["REST reads", ["/v1/calls/big"]],
    ["RPC reads", rpc("InvokeService/GetCall", { requestId: "big" })],
    ["MCP reads", ["/mcp", JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: getResult })]],
    ["cancels", rpc("InvokeService/Cancel", { requestId: "big" })],
    ["resends", ["/v1/invoke", JSON.stringify({ capability: "large", request_id: "big" })]],
  ])(
    "%s of a large receipt wait while their agent leaves answers unread, and then all get it",
    async ([name, request]) => {
      const { token } = await withLargeReceipt(name.replace(" ", "-"));
      const session = newSession();
      const streams = Array.from({ length: 20 }, () => ask(session, token, ...request));
      await expect.poll(unread).toBeGreaterThanOrEqual(4 * MB);
      for (let n = 0; n < 3; n++) expect((await calm.get("/v1/calls/big")).body.content).toEqual(LARGE);
      expect(await unread()).toBeLessThan(15 * MB);
      // On a slow machine the last may have waited too long, and is sent again as the SDKs would.
      const read = async (stream: ClientHttp2Stream): Promise<string> => {
        const answer = await readText(stream);
        return /try again/i.test(answer) ? read(ask(session, token, ...request)) : answer;
      };
      const answers = await Promise.all(streams.map(read));
      expect(answers.filter((answer) => answer.includes(LARGE.text))).toHaveLength(20);
      await expect.poll(unread).toBe(0);
    },
  );

  test("lists of a large catalogue are not all made at once when the Ledger has answered", async () => {
    const admin = await net.reach.agent("lister", { tenant: "large-catalogue", roles: ["admin"] });
    const input_schema = { type: "object", description: "x".repeat(MB / 5) };
    await admin.apply([1, 2, 3, 4, 5].map((n) => ({ name: `tool${n}`, description: `Tool ${n}`, input_schema })));
    const session = newSession();
    for (let n = 0; n < 40; n++) ask(session, admin.token, "/v1/capabilities");
    await expect.poll(unread).toBeGreaterThanOrEqual(4 * MB);
    for (let n = 0; n < 3; n++) expect((await calm.get("/v1/calls/big")).body.content).toEqual(LARGE);
    expect(await unread()).toBeLessThan(8 * MB);
    session.destroy();
    await expect.poll(unread).toBe(0);
  });

  test("watches that one large result wakes are not all answered at once, and closing them frees the share", async () => {
    const work = latch<object>();
    await net.serve("late", {}, () => work.opened);
    const agent = await net.reach.agent("watcher", { scopes: ["*"] });
    await agent.post("/v1/dispatch", { capability: "late", request_id: "late" });
    const session = newSession();
    const watches = Array.from({ length: 60 }, () =>
      ask(session, agent.token, "/reach.v1.CallbackService/WatchReceipts", envelope("{}"), STREAM),
    );
    await Promise.all(watches.map((watch) => once(watch, "response")));
    work.open(LARGE);
    await expect.poll(unread).toBeGreaterThanOrEqual(4 * MB);
    expect((await calm.get("/v1/calls/big")).body.content).toEqual(LARGE);
    expect(await unread()).toBeLessThan(18 * MB);
    session.destroy();
    await expect.poll(unread).toBe(0);
    expect((await agent.get("/v1/calls/late")).body.content).toEqual(LARGE);
  });

  test("pipelined requests are answered one at a time, and in full once the client reads", async () => {
    const { token } = await withLargeReceipt("pipelining");
    const socket = pipeline(net.reach.port, token, "/v1/calls/big", 40);
    onTestFinished(() => void socket.destroy());
    await expect.poll(unread).toBeGreaterThanOrEqual(MB);
    expect((await net.reach.as(token).get("/v1/calls/big")).status).toBe(200);
    expect(await unread()).toBeLessThan(3 * MB);
    let bytes = 0;
    for await (const chunk of socket) {
      bytes += chunk.length;
      if (bytes > 40 * MB) break;
    }
    expect(bytes).toBeGreaterThan(40 * MB);
  });

  test.for([
    ["POST /reach.v1.RegistryService/Apply", STREAM, "provide"],
    ["POST /reach.v1.RegistryService/Register", "application/json", "provide"],
    ["POST /reach.v1.EventService/Publish", "application/json", "provide"],
    ["POST /reach.v1.InvokeService/Invoke", "application/grpc", "call"],
    ["POST /v1/invoke", "application/json", "call"],
    ["POST /v1/route", "application/json", "call"],
    ["POST /mcp", "application/json", "call"],
    ["POST /a2a", "application/json", "call"],
  ])("%s refuses an agent with no rights before its large body has come", async ([way, type, right]) => {
    const { token } = await net.reach.agent("nobody");
    const headers = { authorization: `Bearer ${token}`, "content-type": type };
    const session = newSession();
    const [declared, chunked] = [
      begin(session, way, { ...headers, "content-length": `${2 * MB}` }),
      begin(session, way, headers),
    ];
    chunked.write(Buffer.alloc(20_000));
    for (const answer of await Promise.all([declared, chunked].map(answerOf)))
      expect(answer).toContain(`nobody may not ${right} any capability`);
  });

  test("a large resend gets its receipt after its agent has lost every right, and past its rate limit", async () => {
    const { operator } = net.reach;
    const agent = await net.reach.agent("former");
    await operator.apply({ policy: { agents: { former: { scopes: ["echo"] } } } });
    const request = { capability: "echo", request_id: "once", params: LARGE };
    const first = await agent.invoke(request);
    await operator.apply({ policy: { agents: { former: { rate_limit: { rate: 0.001, burst: 1 } } } } });
    await expect.poll(async () => (await agent.invoke({ capability: "echo" })).status).toBe(429);
    expect([first.status, (await agent.invoke(request)).text]).toEqual([200, first.text]);
    expect((await agent.get("/v1/calls/once")).status).toBe(200);
  });

  test("compressed requests work, and are charged for what they expand to", async () => {
    const { reach } = net;
    const sessionManager = new Http2SessionManager(reach.url);
    onTestFinished(() => sessionManager.abort());
    const options = { baseUrl: reach.url, sendCompression: compressionGzip, sessionManager };
    const headers = { authorization: `Bearer ${reach.operator.token}` };
    for (const transport of [createGrpcTransport(options), createConnectTransport({ ...options, httpVersion: "2" })]) {
      const { invoke, registry } = new ReachClient({ url: reach.url, transport }).rpc;
      const call = (params: object) =>
        invoke.invoke({ capability: "echo", paramsJson: JSON.stringify(params) }, { headers });
      expect((await call(LARGE)).receipt?.contentJson).toBe(JSON.stringify(LARGE));
      await expect(call({ text: "x".repeat(3.5 * MB) })).rejects.toThrow("admitted_bytes");
      const files = [{ name: "f.yaml", text: `# ${"-".repeat(5000)}\n{name: zipped, description: Zipped}` }];
      const updates = [];
      for await (const { update } of registry.apply({ files }, { headers })) updates.push(update.case);
      expect(updates.at(-1)).toBe("result");
    }
    const send = (body: Buffer) => {
      const zipped = { ...headers, "content-type": "application/json", "content-encoding": "gzip" };
      return answerOf(begin(newSession(), "POST /reach.v1.InvokeService/Cancel", zipped).end(body));
    };
    expect(await send(gzipSync(Buffer.alloc(20 * MB)))).toContain("bytes that it may have");
    expect(await send(Buffer.from("{}"))).toContain("not valid gzip");
  });
});
