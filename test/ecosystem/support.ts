import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Client, type ClientOptions, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createMcpHandler, type McpServer, type Server } from "@modelcontextprotocol/server";
import type { TestReach } from "../support/reach.js";
import { latch } from "../support/tool.js";

// biome-ignore lint/suspicious/noExplicitAny: tests look into whatever the server answered
export type Loose = any;

export const SHARED = fileURLToPath(new URL("../../../shared", import.meta.url));
export const hasShared = existsSync(`${SHARED}/imports`);
export const LONG = "9007199254740993123";
export const REVISIONS = ["2026-07-28", "2025-11-25"] as const;

const closers: (() => unknown)[] = [];

export const closeLater = (close: () => unknown): void => void closers.push(close);

export async function closeAll(): Promise<void> {
  for (const close of closers.splice(0).reverse()) await close();
}

export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer({ keepAliveTimeout: 600_000 }, listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  closers.push(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** An MCP server on the official SDK. */
export function serveMcp(factory: () => Server | McpServer): Promise<string> {
  return serveHandler(createMcpHandler(factory));
}

export function serveHandler(handler: ReturnType<typeof createMcpHandler>): Promise<string> {
  return serve(async (request, response) => {
    const { method, headers } = request;
    const init = { method, headers, body: method === "POST" ? await buffer(request) : undefined };
    const answer = await handler.fetch(new Request("http://upstream/", init as RequestInit));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    for await (const chunk of answer.body ?? []) response.write(chunk);
    response.end();
  });
}

export function newClient(revision: string, options: ClientOptions = {}): Client {
  const versionNegotiation = { mode: revision === REVISIONS[0] ? { pin: revision } : "legacy" } as const;
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation, ...options });
  closers.push(() => client.close());
  return client;
}

export async function connectMcp(url: string, token: string, revision: string = REVISIONS[0]): Promise<Client> {
  const client = newClient(revision);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  return client;
}

export const callTool = (client: Client, name: string, args: object = {}, options?: object): Promise<Loose> =>
  client.callTool({ name, arguments: { ...args } }, options);

/** The calls of shop.job that have started, by their param `job`. */
export type Jobs = Map<string, { finish(): void; signal: AbortSignal }>;

/** Serves shop.job, which reports progress and then waits to be finished or cancelled. */
export async function provideJobs(reach: TestReach, jobs: Jobs) {
  const { client } = await reach.agent("worker", { provide: ["shop.*"] });
  return client.provide({ name: "shop.job", description: "Work slowly", effect: "read" }, async (call: Loose) => {
    const done = latch();
    call.signal.addEventListener("abort", () => done.open());
    jobs.set(call.params.job, { finish: done.open, signal: call.signal });
    await call.progress("halfway", 0.5);
    await done.opened;
    call.signal.throwIfAborted();
    return "finished";
  });
}
