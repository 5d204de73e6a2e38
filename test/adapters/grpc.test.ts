import { execFileSync } from "node:child_process";
import { constants, createServer as createHttp2Server } from "node:http2";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Server, ServerCredentials, status } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { ReflectionService } from "@grpc/reflection";
import { expect, test } from "vitest";
import { ExactNumber } from "../../src/base/json.js";
import type { GrpcEndpoint } from "../../src/declarations/types.js";
import { freePort } from "../support/ports.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { adapterContract, LONG_ID } from "./contract.js";
import { atEnd, call, content, listen, openAdapters, start } from "./support.js";

const proto = fileURLToPath(new URL("programs/ledger.proto", import.meta.url));
const definition = loadSync(proto, { longs: String, keepCase: true });
let arrivals = 0;
let busy = 0;
let caller: unknown;

async function startLedger(hasReflection: boolean, options = {}) {
  const server = new Server(options);
  server.addService(definition["shop.v1.Ledger"], {
    Run(rpc, done) {
      const behaviour = rpc.request.do;
      caller = rpc.metadata.get("reach-agent")[0];
      if (behaviour === "echo") return done(null, rpc.request);
      if (behaviour === "fail") return done({ code: status.FAILED_PRECONDITION, details: "ledger closed" });
      if (behaviour === "large") return done(null, { text: "x".repeat(100_000) });
      arrivals++;
      busy++;
      rpc.on("cancelled", () => busy--);
      if (behaviour === "drop") {
        proxy.cut();
        proxy.heal();
      }
    },
    List(rpc) {
      for (let id = 0; id < rpc.request.count; id++) rpc.write({ id });
      rpc.end();
    },
  });
  if (hasReflection) new ReflectionService(definition).addToServer(server);
  atEnd(() => server.forceShutdown());
  return promisify(server.bindAsync.bind(server))("127.0.0.1:0", ServerCredentials.createInsecure());
}

const proxy = await startTcpProxy(await startLedger(true));
atEnd(() => proxy.stop());
const adapter = openAdapters();
const buf = fileURLToPath(new URL("../../node_modules/.bin/buf", import.meta.url));
const set = execFileSync(buf, ["build", "--as-file-descriptor-set", "-o", "-", "--config", '{"version":"v2"}'], {
  cwd: fileURLToPath(new URL("programs", import.meta.url)),
});
const at = (port: number, method = "Run", more = {}): GrpcEndpoint => ({
  type: "grpc",
  url: `grpc://127.0.0.1:${port}`,
  method: `shop.v1.Ledger/${method}`,
  ...more,
});

adapterContract("grpc", () => ({
  adapter,
  endpoint: () => at(proxy.port),
  absent: async () => at(await freePort()),
  arrivals: () => arrivals,
  isBusy: () => busy > 0,
  onCancel: "unknown",
  isRemote: true,
}));

test("JSON maps the same from reflection and from a descriptor set", async () => {
  const bare = await startLedger(false);
  const entry = {
    do: "echo",
    text: "",
    side: "SIDE_DEBIT",
    by_name: { a: { unit_price: 2 } },
    booked_at: "2026-01-02T03:04:05Z",
  };
  const params = { ...entry, id: new ExactNumber(LONG_ID), order_lines: [{ unit_price: new ExactNumber("1.10") }] };
  for (const endpoint of [at(proxy.port), at(bare, "Run", { descriptorSet: set.toString("base64") })]) {
    expect(content(await call(adapter, endpoint, params))).toEqual({
      ...entry,
      id: LONG_ID,
      order_lines: [{ unit_price: 1.1 }],
    });
  }
  expect(caller).toBe("support-bot");
  expect(await call(adapter, at(bare))).toMatchObject({
    permanent: true,
    message: expect.stringContaining("descriptor_set"),
  });
});

test("a server's stream is a list, whole or refused", async () => {
  const ids = content(await call(adapter, at(proxy.port, "List"), { count: 300 })).map((it) => Number(it.id));
  expect(ids).toEqual([...Array(300).keys()]);
  expect(await call(adapter, at(proxy.port, "List"), { count: 3000 })).toMatchObject({ reason: "too_large" });
});

test.each([
  ["Run", { colour: 1 }, "colour"],
  ["Run", { id: 1.5 }, "id"],
  ["Ran", {}, "only Run, List, Load"],
  ["Load", {}, "expects a stream"],
])("%s with %j is not sent, and says why", async (method, params, words) => {
  const message = expect.stringContaining(words);
  expect(await call(adapter, at(proxy.port, method), params)).toMatchObject({
    kind: "not_sent",
    permanent: true,
    message,
  });
});

test("calls go on while the server keeps sending GOAWAY", async () => {
  const restless = await startTcpProxy(await startLedger(true, { "grpc.max_connection_age_ms": 40 }));
  atEnd(() => restless.stop());
  while (restless.connections() < 6) {
    // The library sends a refused stream once more, which may meet the next GOAWAY.
    const outcome = await call(adapter, at(restless.port), { do: "echo" });
    if (outcome.kind === "not_sent") expect(outcome.message).toContain("refused the stream");
    else content(outcome);
  }
});

test("a refused stream never left, unlike a call whose provider answers with those words", async () => {
  const server = createHttp2Server().on("stream", (stream, headers) => {
    stream.on("error", () => {});
    if (headers["x-refuse"]) return stream.close(constants.NGHTTP2_REFUSED_STREAM);
    const relayed = {
      "content-type": "application/grpc",
      "grpc-status": 14,
      "grpc-message": "Stream refused by server",
    };
    stream.respond(relayed, { endStream: true });
  });
  const endpoint = at(await listen(server), "Run", { descriptorSet: set.toString("base64") });
  expect(await call(adapter, { ...endpoint, headers: { "x-refuse": "1" } })).toMatchObject({
    kind: "not_sent",
    message: expect.stringContaining("refused the stream"),
  });
  expect(await call(adapter, endpoint)).toMatchObject({ kind: "unknown" });
});

test("a connection that a middlebox forgot is retired by one timeout", async () => {
  content(await call(adapter, at(proxy.port), { do: "echo" }));
  proxy.forget();
  const lost = start(adapter, at(proxy.port), { do: "echo" }, { timeoutMs: 50 });
  expect(await lost.outcome).toMatchObject({ kind: "unknown", reason: "timeout" });
  content(await call(adapter, at(proxy.port), { do: "echo" }));
});
