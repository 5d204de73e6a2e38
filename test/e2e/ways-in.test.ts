import { execFile } from "node:child_process";
import { connect, type IncomingHttpHeaders } from "node:http2";
import { promisify } from "node:util";
import { gunzipSync } from "node:zlib";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport, createGrpcTransport, createGrpcWebTransport } from "@connectrpc/connect-node";
import { Client, credentials, Metadata } from "@grpc/grpc-js";
import { beforeAll, describe, expect, test } from "vitest";
import { Reason, RefusalSchema } from "../../gen/reach/v1/errors_pb.js";
import { CallStatus, InvokeService } from "../../gen/reach/v1/invoke_pb.js";
import { Decision, RouterService } from "../../gen/reach/v1/router_pb.js";
import { useNetwork } from "../support/network.js";
import { missing, requireProgram } from "../support/programs.js";

const run = promisify(execFile);
const net = useNetwork();
const intent = "where is my parcel";
const paramsJson = '{"waybill_id":1234567890123456789}';
let token: string;

beforeAll(async () => {
  if (!net.reach) return;
  await net.serve("parcel.track", { description: "Track a parcel", example_queries: [intent] });
  token = (await net.reach.agent("helpdesk", { scopes: ["parcel.*"] })).token;
});

describe("each client routes and invokes on the one port", () => {
  test("@grpc/grpc-js", async () => {
    const client = new Client(`127.0.0.1:${net.reach.port}`, credentials.createInsecure());
    const metadata = new Metadata();
    metadata.set("authorization", `Bearer ${token}`);
    const call = (method, request) =>
      new Promise((resolve, reject) =>
        client.makeUnaryRequest(
          `/${method.parent.typeName}/${method.name}`,
          (value) => Buffer.from(toBinary(method.input, create(method.input, value))),
          (bytes) => fromBinary(method.output, bytes),
          request,
          metadata,
          (error, response) => (error ? reject(error) : resolve(response)),
        ),
      );
    expect(await call(RouterService.method.route, { intent })).toMatchObject({ decision: Decision.MATCHED });
    expect(await call(InvokeService.method.invoke, { intent, paramsJson })).toMatchObject({
      receipt: { status: CallStatus.SUCCESS, contentJson: paramsJson },
    });
    await expect(call(InvokeService.method.invoke, { capability: "包裹" })).rejects.toMatchObject({
      code: 5,
      details: expect.stringContaining("包裹"),
    });
    client.close();
  });

  test.skipIf(missing("grpcurl"))("grpcurl, with no proto file", async () => {
    const grpcurl = async (flags: string[], ...words: string[]) =>
      (await run(requireProgram("grpcurl"), ["-plaintext", ...flags, `127.0.0.1:${net.reach.port}`, ...words])).stdout;
    const call = async (method: string, body: object) =>
      JSON.parse(await grpcurl(["-H", `authorization: Bearer ${token}`, "-d", JSON.stringify(body)], method));
    expect(await grpcurl([], "list")).toContain("reach.v1.InvokeService");
    expect(await grpcurl([], "describe", "reach.v1.InvokeService.Invoke")).toContain("InvokeRequest");
    expect(await grpcurl([], "grpc.health.v1.Health/Check")).toContain('"SERVING"');
    expect((await call("reach.v1.RouterService/Route", { intent })).decision).toBe("DECISION_MATCHED");
    expect((await call("reach.v1.InvokeService/Invoke", { intent, params_json: paramsJson })).receipt.contentJson).toBe(
      paramsJson,
    );
  });

  test.each(["--http1.1", "--http2-prior-knowledge"])("curl %s", async (version) => {
    const curl = async (path: string, body: string) =>
      (await run("curl", ["-sS", version, "-H", `Authorization: Bearer ${token}`, "-d", body, net.reach.url + path]))
        .stdout;
    expect(JSON.parse(await curl("/v1/route", JSON.stringify({ intent })))).toMatchObject({
      decision: "matched",
      matcher: "words",
      candidates: [{ capability: "parcel.track", online: true }],
    });
    expect(await curl("/v1/invoke", `{"intent":"${intent}","params":${paramsJson}}`)).toContain(
      `"content":${paramsJson}`,
    );
  });

  test("the SDK", async () => {
    const { client } = net.reach.as(token);
    expect((await client.route({ intent })).decision).toBe("matched");
    expect(await client.invoke({ intent, params: { n: 1 } })).toMatchObject({
      toolId: "parcel.track",
      content: { n: 1 },
    });
  });

  test.each([
    ["Connect", (baseUrl) => createConnectTransport({ baseUrl, httpVersion: "1.1", useBinaryFormat: false })],
    ["gRPC-Web", (baseUrl) => createGrpcWebTransport({ baseUrl, httpVersion: "1.1" })],
    ["gRPC", (baseUrl) => createGrpcTransport({ baseUrl })],
  ])("%s, whose refusals carry a reason", async (_, transport) => {
    const client = createClient(InvokeService, transport(net.reach.url));
    const headers = { authorization: `Bearer ${token}` };
    const reasonOf = (sent: Promise<unknown>) =>
      sent.catch((error) => Reason[ConnectError.from(error).findDetails(RefusalSchema)[0].reason]);
    expect((await client.invoke({ intent, paramsJson }, { headers })).receipt.contentJson).toBe(paramsJson);
    expect(await reasonOf(client.invoke({ intent }))).toBe("UNAUTHENTICATED");
    expect(await reasonOf(client.invoke({ intent, paramsJson: "[1]" }, { headers }))).toBe("INVALID_REQUEST");
    expect(await reasonOf(client.invoke({ intent, requestId: "x".repeat(300) }, { headers }))).toBe("INVALID_REQUEST");
    expect(await reasonOf(client.invoke({ intent, paramsJson: `{"a":"${"x".repeat(5 << 20)}"}` }, { headers }))).toBe(
      "TOO_LARGE",
    );
  });
});

describe("a binary unary request", () => {
  const { input, output } = InvokeService.method.invoke;
  const frame = (bytes: Uint8Array): Buffer => {
    const framed = Buffer.concat([Buffer.alloc(5), bytes]);
    framed.writeUInt32BE(bytes.length, 1);
    return framed;
  };
  const message = (paramsJson: string) => toBinary(input, create(input, { capability: "parcel.track", paramsJson }));

  async function grpc(body: Buffer, extra = {}): Promise<{ headers: IncomingHttpHeaders; body: Buffer }> {
    const session = connect(net.reach.url);
    const stream = session.request({
      ":method": "POST",
      ":path": "/reach.v1.InvokeService/Invoke",
      "content-type": "application/grpc",
      authorization: `Bearer ${token}`,
      ...extra,
    });
    const headers = {};
    for (const event of ["response", "trailers"]) stream.on(event, (more) => Object.assign(headers, more));
    const chunks = await stream.end(body).toArray();
    session.close();
    return { headers, body: Buffer.concat(chunks) };
  }

  test("gets a large answer in gzip only if it accepts that", async () => {
    const large = JSON.stringify({ text: "x".repeat(70_000) });
    const plain = await grpc(frame(message(large)));
    const zipped = await grpc(frame(message(large)), { "grpc-accept-encoding": "identity, gzip" });
    expect([plain.body[0], plain.headers["grpc-encoding"], plain.headers["grpc-status"]]).toEqual([0, undefined, "0"]);
    expect([zipped.body[0], zipped.headers["grpc-encoding"], zipped.headers["grpc-status"]]).toEqual([1, "gzip", "0"]);
    for (const bytes of [plain.body.subarray(5), gunzipSync(zipped.body.subarray(5))]) {
      expect(fromBinary(output, bytes).receipt?.contentJson).toBe(large);
    }
  });

  const good = frame(message("{}"));
  test.each([
    ["no message", Buffer.alloc(0), {}],
    ["two messages", Buffer.concat([good, good]), {}],
    ["half a message", good.subarray(0, -1), {}],
    ["bytes that are no message", frame(Buffer.from([0x0a, 0x7f])), {}],
    ["an unknown compression", good, { "grpc-encoding": "lz4" }],
    ["a malformed timeout", good, { "grpc-timeout": "soon" }],
  ])("with %s is refused, and runs nothing", async (_, body, headers) => {
    const before = net.tool.received("parcel.track").length;
    expect(Number((await grpc(body, headers)).headers["grpc-status"])).toBeGreaterThan(0);
    expect(net.tool.received("parcel.track")).toHaveLength(before);
  });
});

test("Connect's JSON refuses a misspelt field, which could otherwise let a resend run twice", async () => {
  const answer = await net.reach.as(token).post("/reach.v1.InvokeService/Invoke", { intent, request_ids: "a" });
  expect([answer.status, answer.body.message]).toEqual([400, expect.stringContaining("request_ids")]);
});

test.each([
  ["not JSON", "{intent: 1}", 400, "invalid_request", "JSON"],
  ["a list", "[]", 400, "invalid_request", "object"],
  ["nothing wanted", "{}", 400, "invalid_request", "intent"],
  ["a blank intent", '{"intent":"  "}', 400, "invalid_request", "intent"],
  ["a misspelt key", '{"intent":"a","requestId":"1"}', 400, "invalid_request", "Did you mean request_id"],
  ["params as text", '{"intent":"a","params":"{}"}', 400, "invalid_request", "params must be an object"],
  ["a negative wait", '{"intent":"a","timeout_ms":-1}', 400, "invalid_request", "timeout_ms"],
  ["an expiry with no unit", '{"intent":"a","expires_in":"30"}', 400, "invalid_request", "expires_in"],
  ["a line break in an id", '{"intent":"a","request_id":"a\\nb"}', 400, "invalid_request", "request_id"],
  ["another agent's id", '{"intent":"a","agent_id":"boss"}', 403, "permission_denied", "agent_id"],
  ["too deep", `{"intent":"a","params":${'{"a":'.repeat(65)}1${"}".repeat(65)}}`, 413, "too_large", "json_depth"],
  ["too long an intent", JSON.stringify({ intent: "字".repeat(32_001) }), 413, "too_large", "intent_chars"],
  [
    "too large params",
    JSON.stringify({ intent, params: { a: "x".repeat(4 << 20) } }),
    413,
    "too_large",
    "payload_bytes",
  ],
  [
    "a far too large body",
    JSON.stringify({ intent, params: { a: "x".repeat(9 << 20) } }),
    413,
    "too_large",
    "payload_bytes",
  ],
])("REST refuses %s", async (_, body, status, reason, hint) => {
  const answer = await net.reach.as(token).invoke(body);
  expect([answer.status, answer.body.error]).toMatchObject([
    status,
    { reason, message: expect.stringContaining(hint) },
  ]);
});

test("REST takes null for a key left out, preferred_tool, and a byte-order mark", async () => {
  const body = { preferred_tool: "parcel.track", intent: null, params: null, agent_id: "helpdesk", expires_in: "2h" };
  expect((await net.reach.as(token).invoke(`\uFEFF${JSON.stringify(body)}`)).body.status).toBe("success");
});

test("an unknown path and a wrong method get JSON errors", async () => {
  const caller = net.reach.as(token);
  expect((await caller.get("/v1/nothing")).body.error.reason).toBe("not_found");
  const wrong = await caller.get("/v1/invoke");
  expect([wrong.status, wrong.headers.get("allow")]).toEqual([405, "POST"]);
});
