import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { createServer as createEverything } from "@modelcontextprotocol/server-everything/dist/server/index.js";
import { describe, expect, test } from "vitest";
import { createAddressGuard } from "../../src/adapters/address-guard.js";
import { createCredentials, credentialSettings } from "../../src/adapters/credentials.js";
import { listRemoteTools } from "../../src/adapters/mcp/list-remote-tools.js";
import { freePort } from "../support/ports.js";
import { adapterContract } from "./contract.js";
import { createTools, inward, outward } from "./programs/mcp-tools.mjs";
import { atEnd, call, content, listen, numbersIn, openAdapters, serve, start, tempFolder } from "./support.js";

const adapter = openAdapters();
const at = (url: string, tool: string) => ({ type: "mcp", url, tool }) as const;
const log = `${tempFolder()}/log`;
const count = (mark: number) => numbersIn(log).filter((it) => it === mark).length;

const handler = createMcpHandler(() => createTools(log, () => modern.server.closeAllConnections()), {
  legacy: "reject",
});
const modern = await serve(async (response, { method, url, headers, body }) => {
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const init = { method, headers, body: method === "POST" ? inward(`${body}`) : undefined, signal: gone.signal };
  const answer = await handler.fetch(new Request(modern.url + url, init as RequestInit));
  response.writeHead(answer.status, Object.fromEntries([...answer.headers].filter(([it]) => it !== "content-length")));
  for await (const text of answer.body?.pipeThrough(new TextDecoderStream()) ?? []) response.write(outward(text));
  response.end();
});

adapterContract("mcp over HTTP", () => ({
  adapter,
  endpoint: (behaviour) => at(modern.url, behaviour),
  absent: async () => at(`http://127.0.0.1:${await freePort()}`, "echo"),
  arrivals: () => count(1),
  isBusy: () => count(1) > count(0),
  onCancel: "unknown",
  isRemote: true,
}));

test("a call says who makes it, and a message far past the limit is not read", async () => {
  expect(await call(adapter, at(modern.url, "large"), { size: 5e6 })).toMatchObject({ reason: "too_large" });
  expect(modern.last().headers).toMatchObject({ "reach-agent": "support-bot", "mcp-protocol-version": "2026-07-28" });
});

describe("listing", () => {
  const list = (url: string, hosts = ["127.0.0.1"]) => {
    const vendor = { type: "header", name: "X-Vendor-Key", value: "s3cret", agents: ["*"], url_prefixes: [url] };
    const credentials = createCredentials(credentialSettings.parse({ vendor }));
    const server = { endpoint: { url, credential: "vendor" }, tenant: "default", agent: "a", hosts };
    return listRemoteTools(
      { guard: createAddressGuard({ forbidden: [] }), credentials },
      server,
      new AbortController().signal,
    );
  };

  test("reads every page, with the credential and through the guard", async () => {
    expect((await list(modern.url)).tools).toHaveLength(7);
    expect(modern.last().headers["x-vendor-key"]).toBe("s3cret");
    await expect(list(modern.url, [])).rejects.toThrow("reach token create --host");
  });

  test("takes its credential to no other path, and does not repeat it", async () => {
    const moved = await serve((response) => response.writeHead(307, { location: "/elsewhere" }).end());
    await expect(list(`${moved.url}/mcp`)).rejects.toThrow("redirect");
    expect(moved.seen.map((it) => it.url)).not.toContain("/elsewhere");
    const rude = await serve((response, { headers }) =>
      response.writeHead(401).end(`bad key ${headers["x-vendor-key"]}`),
    );
    await expect(list(rude.url)).rejects.toThrow("bad key [redacted]");
  });
});

describe("server-everything", async () => {
  const sessions = new Map<string, StreamableHTTPServerTransport>();
  let openPosts = 0;
  const web = createServer(async (request, response) => {
    if (request.method === "POST") {
      openPosts++;
      response.on("close", () => openPosts--);
    }
    const id = request.headers["mcp-session-id"];
    if (id) return sessions.get(`${id}`)?.handleRequest(request, response) ?? response.writeHead(404).end();
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (opened) => void sessions.set(opened, transport),
      onsessionclosed: (closed) => void sessions.delete(closed),
    });
    const { server, cleanup } = createEverything();
    atEnd(() => cleanup(transport.sessionId));
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  const url = `http://127.0.0.1:${await listen(web)}/mcp`;

  test("gives text, structured and binary content, and errors", async () => {
    expect(content(await call(adapter, at(url, "echo"), { message: "你好" }))).toBe("Echo: 你好");
    expect(content(await call(adapter, at(url, "get-structured-content"), { location: "Chicago" }))).toHaveProperty(
      "humidity",
    );
    expect(content(await call(adapter, at(url, "get-tiny-image"))).content).toContainEqual(
      expect.objectContaining({ type: "image", mimeType: "image/png", data: expect.stringMatching(/^iVBOR/) }),
    );
    expect(await call(adapter, at(url, "nope"))).toMatchObject({
      kind: "failed",
      message: expect.stringContaining("nope"),
    });
  });

  test("reports progress", async () => {
    const attempt = start(adapter, at(url, "trigger-long-running-operation"), { duration: 0.1, steps: 2 });
    content(await attempt.outcome);
    expect(attempt.progress[0]).toMatchObject({ fraction: 0.5 });
  });

  test("a call that is given up leaves no request open", async () => {
    const attempt = start(adapter, at(url, "trigger-long-running-operation"), { duration: 30, steps: 600 });
    await expect.poll(() => attempt.progress.length).toBeGreaterThan(0);
    attempt.expire();
    expect(await attempt.outcome).toMatchObject({ kind: "unknown", reason: "timeout" });
    await expect.poll(() => openPosts).toBe(0);
  });

  test("a stream that dies ends its call", async () => {
    const attempt = start(adapter, at(url, "trigger-long-running-operation"), { duration: 30, steps: 600 });
    await expect.poll(() => attempt.progress.length).toBeGreaterThan(0);
    web.closeAllConnections();
    expect(await attempt.outcome).toMatchObject({ kind: "unknown", reason: "connection_lost" });
  });

  test("a session is one caller's, is renewed when the server forgets it, and is ended on close", async () => {
    const own = openAdapters();
    const echo = async (caller: string) => content(await call(own, at(url, "echo"), { message: "x" }, { caller }));
    await echo("ann");
    sessions.clear();
    for (const caller of ["ann", "bob", "ann"]) await echo(caller);
    expect(sessions.size).toBe(2);
    await own.close();
    expect(sessions.size).toBe(0);
  });
});
