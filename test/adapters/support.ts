import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo, Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll } from "vitest";
import type { Adapter, Delivery, DeliveryControl, Outcome } from "../../src/adapters/adapter.js";
import { type AdaptersOptions, createAdapters } from "../../src/adapters/adapters.js";
import { createAddressGuard } from "../../src/adapters/address-guard.js";
import { createCredentials } from "../../src/adapters/credentials.js";
import type { JsonObject } from "../../src/base/json.js";
import type { Endpoint } from "../../src/declarations/types.js";

const cleanups: (() => unknown)[] = [];
afterAll(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});
export const atEnd = (cleanup: () => unknown) => void cleanups.push(cleanup);

export const HOSTILE = [
  "; rm -rf x",
  "--help",
  "' or 1=1 --",
  "../x",
  "one\r\nX-Evil: two",
  "$(id) `id` {text} $& 运单",
];

export function openAdapters(options: Partial<AdaptersOptions> = {}) {
  const guard = createAddressGuard({ forbidden: [] });
  const adapters = createAdapters({ guard, credentials: createCredentials({}), ...options });
  atEnd(() => adapters.close());
  return adapters;
}

let calls = 0;

/** Starts a delivery whose deadline and cancel the test fires by hand, so that nothing depends on speed. */
export function start(
  adapter: Adapter,
  endpoint: Endpoint,
  params: JsonObject = {},
  more: Partial<Delivery> = {},
  isLate = false,
) {
  const deadline = new AbortController();
  const cancel = new AbortController();
  const progress: Parameters<DeliveryControl["progress"]>[0][] = [];
  const delivery: Delivery = {
    callId: `call-${++calls}`,
    requestId: "request-1",
    attempt: 1,
    capability: "parcel.track",
    tenant: "default",
    caller: "support-bot",
    roles: ["support"],
    provider: "courier",
    params,
    hosts: ["127.0.0.1:*"],
    timeoutMs: 60_000,
    maxResultBytes: 64 * 1024,
    ...more,
  };
  const control = { deadline: deadline.signal, cancel: cancel.signal, progress: progress.push.bind(progress) };
  if (isLate) deadline.abort();
  const outcome = adapter.deliver(endpoint, delivery, control);
  return { outcome, progress, expire: () => deadline.abort(), cancel: () => cancel.abort() };
}

export const call = (...args: Parameters<typeof start>) => start(...args).outcome;

export function content(outcome: Outcome) {
  if (outcome.kind !== "success") throw new Error(`not a success: ${JSON.stringify(outcome)}`);
  return JSON.parse(outcome.contentJson);
}

export async function listen(server: Server) {
  const sockets = new Set<{ destroy(): void }>();
  server.on("connection", (socket) => sockets.add(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  atEnd(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

export interface Seen {
  method: string;
  url: string;
  headers: IncomingMessage["headers"];
  body: Buffer;
}

export async function serve(answer: (response: ServerResponse, seen: Seen) => unknown = (it) => it.end("{}")) {
  const seen: Seen[] = [];
  const server = createServer(async (request, response) => {
    const { method = "", url = "", headers } = request;
    const one = { method, url, headers, body: await buffer(request) };
    seen.push(one);
    answer(response, one);
  });
  const port = await listen(server);
  return { server, port, url: `http://127.0.0.1:${port}`, seen, last: () => seen.at(-1) as Seen };
}

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), "reach-adapters-"));
  atEnd(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Whether a process that the test started is still running; one that only waits to be reaped is not. */
export function isAlive(pid: number) {
  const state = spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" });
  if (state.error) throw state.error;
  return /^\s*[^Z\s]/.test(state.stdout);
}

export function numbersIn(file: string) {
  return existsSync(file) ? readFileSync(file, "utf8").split(/\s+/).filter(Boolean).map(Number) : [];
}
