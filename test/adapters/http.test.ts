import type { ServerResponse } from "node:http";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ExactNumber, type Json } from "../../src/base/json.js";
import type { HttpEndpoint, HttpParameter } from "../../src/declarations/types.js";
import { freePort } from "../support/ports.js";
import { adapterContract } from "./contract.js";
import { call, content, HOSTILE, openAdapters, serve } from "./support.js";

const adapters = openAdapters();
const tool = await serve();
const at = (path: string, more: Partial<HttpEndpoint> = {}): HttpEndpoint => ({
  type: "http",
  method: "POST",
  url: tool.url + path,
  ...more,
});

async function answered(answer: (response: ServerResponse) => unknown, more: Partial<HttpEndpoint> = {}, extra = {}) {
  const { url } = await serve(answer);
  return call(adapters, at("", { url, ...more }), {}, extra);
}

describe("a request", () => {
  test("carries the params unchanged, and says who calls", async () => {
    const params = { id: new ExactNumber("9007199254740993123"), price: new ExactNumber("1.10"), to: "张三" };
    const callback = { url: "http://reach.test/v1/callback", token: "once" };
    const more = { callId: "c1", requestId: "单 50%", roles: ["a,b", "c"], callerStatement: "s.t.u", callback };
    await call(adapters, at("/track?v=2"), params, { ...more, traceparent: "00-ab-cd-01" });
    expect(tool.last().url).toBe("/track?v=2");
    expect(`${tool.last().body}`).toBe('{"id":9007199254740993123,"price":1.10,"to":"张三"}');
    expect(tool.last().headers).toMatchObject({
      "content-type": "application/json",
      "idempotency-key": "c1",
      "reach-request-id": "%E5%8D%95 50%25",
      "reach-agent": "support-bot",
      "reach-tenant": "default",
      "reach-roles": "a%2Cb,c",
      "reach-caller-statement": "s.t.u",
      "reach-callback-url": callback.url,
      "reach-callback-token": "once",
      traceparent: "00-ab-cd-01",
    });
  });

  test("to an agent holds the whole call", async () => {
    const more = { callId: "c2", intent: "where is it", sessionId: "s", context: { tier: "gold" } };
    await call(adapters, { type: "agent", url: tool.url }, { a: 1 }, more);
    expect(JSON.parse(`${tool.last().body}`)).toEqual({
      call_id: "c2",
      attempt: 1,
      request_id: "request-1",
      caller: "support-bot",
      tenant: "default",
      capability: "parcel.track",
      session_id: "s",
      intent: "where is it",
      params: { a: 1 },
      context: { tier: "gold" },
    });
  });

  test("lets neither a param nor a fixed header pose as Reach", async () => {
    const names = { a: "Reach-Agent", b: "Reach_Roles", c: "Host", d: "reach-callback-url", e: "X-Fixed" };
    const parameters = Object.fromEntries(
      Object.entries(names).map(([k, name]) => [k, { in: "header" as const, name }]),
    );
    const headers = { "Reach-Tenant": "evil", "x-fixed": "kept" };
    for (const key of Object.keys(names)) {
      const outcome = await call(adapters, at("/", { parameters, headers }), { [key]: "evil" });
      expect(outcome).toMatchObject({ kind: "not_sent", reason: "invalid_params" });
    }
    await call(adapters, at("/", { parameters, headers }));
    expect(JSON.stringify(tool.last().headers)).not.toContain("evil");
    expect(tool.last().headers["x-fixed"]).toBe("kept");
  });

  async function staysData(text: string) {
    const parameters = { q: { in: "query" }, h: { in: "header", name: "X-Note" }, c: { in: "cookie" } } as const;
    content(await call(adapters, at("/shelves/{p}/items", { parameters }), { p: text, q: text, h: text, c: text }));
    const { url, headers } = tool.last();
    const parsed = new URL(url, tool.url);
    expect(parsed.pathname.split("/").map(decodeURIComponent)).toEqual(["", "shelves", text, "items"]);
    expect([...parsed.searchParams]).toEqual([["q", text]]);
    expect(headers.cookie?.split(";").map(decodeURIComponent)).toEqual([`c=${text}`]);
    if (!text.includes("%")) expect(decodeURIComponent(`${headers["x-note"]}`)).toBe(text);
    expect(headers["x-evil"]).toBeUndefined();
  }

  test.each([...HOSTILE, "north/7?all#x", "%2e%2e"])("keeps %j as data in path, query, header and cookie", staysData);

  test("keeps any text as data", async () => {
    const texts = fc.string({ unit: "binary", minLength: 3 });
    await fc.assert(fc.asyncProperty(texts, staysData), { seed: 1, numRuns: 60 });
  });

  test.each([".", "..", "", null, "\ud800", [], [".."]])("is not sent with %j in its path", async (code) => {
    const before = tool.seen.length;
    const outcome = await call(adapters, at("/shelves/{code}"), { code: code as Json });
    expect(outcome).toMatchObject({ kind: "not_sent", permanent: true, reason: "invalid_params" });
    expect(tool.seen).toHaveLength(before);
  });

  test("without a body puts the rest in the query, but never over the endpoint's own", async () => {
    const endpoint = at("/{货号}?mode=read&of={of}", { method: "GET" });
    await call(adapters, endpoint, { 货号: "a", of: "x&y", n: [1, 2], none: null });
    expect(tool.last()).toMatchObject({ url: "/a?mode=read&of=x%26y&n=1&n=2", body: Buffer.alloc(0) });
    expect(await call(adapters, endpoint, { 货号: "a", of: "", o: { mode: "write" } })).toMatchObject({
      kind: "not_sent",
    });
  });

  const list = ["blue", "black"];
  const map = { R: 100, G: 200 };
  test.each<[HttpParameter, Json, string]>([
    [{ in: "path" }, list, "/blue,black"],
    [{ in: "path", explode: true }, map, "/R=100,G=200"],
    [{ in: "path", style: "label", explode: true }, list, "/.blue.black"],
    [{ in: "path", style: "matrix" }, map, "/;color=R,100,G,200"],
    [{ in: "path", style: "matrix", explode: true }, list, "/;color=blue;color=black"],
    [{ in: "query" }, map, "/?R=100&G=200"],
    [{ in: "query", explode: false }, list, "/?color=blue,black"],
    [{ in: "query", style: "spaceDelimited" }, list, "/?color=blue%20black"],
    [{ in: "query", style: "pipeDelimited" }, list, "/?color=blue%7Cblack"],
    [{ in: "query", style: "deepObject" }, map, "/?color%5BR%5D=100&color%5BG%5D=200"],
    [{ in: "query", style: "json" }, [1], "/?color=%5B1%5D"],
  ])("writes %j as OpenAPI does", async (parameter, value, url) => {
    const parameters = { shade: { ...parameter, name: "color" } };
    await call(adapters, at(parameter.in === "path" ? "/{color}" : "/", { parameters }), { shade: value });
    expect(tool.last().url).toBe(url);
  });

  test("can be a form, a multipart upload or raw bytes", async () => {
    await call(adapters, at("/", { contentType: "application/x-www-form-urlencoded" }), { a: "x&y", o: { k: 1 } });
    expect(`${tool.last().body}`).toBe("a=x%26y&o%5Bk%5D=1");

    const file = { base64: "AP8=", filename: "单.bin" };
    await call(adapters, at("/", { contentType: "multipart/form-data" }), { note: "a\nb", tag: ["x", "y"], file });
    const headers = { "content-type": `${tool.last().headers["content-type"]}` };
    const form = await new Response(tool.last().body, { headers }).formData();
    const upload = form.get("file") as File;
    expect([form.get("note"), form.getAll("tag"), upload.name]).toEqual(["a\nb", ["x", "y"], "单.bin"]);
    expect([...new Uint8Array(await upload.arrayBuffer())]).toEqual([0, 255]);

    const raw = at("/", { contentType: "image/png", parameters: { file: { in: "body" } } });
    await call(adapters, raw, { file });
    expect([...tool.last().body]).toEqual([0, 255]);
    expect(await call(adapters, raw, { file: { base64: "not base64!" } })).toMatchObject({ kind: "not_sent" });
  });
});

describe("a reply", () => {
  test("passes on as its own text, with its cost", async () => {
    const contentJson = '{"id": 9007199254740993123, "p": 1.10}';
    const outcome = await answered((it) => it.setHeader("Reach-Cost", "0.25").end(`\ufeff${contentJson}\n`));
    expect(outcome).toEqual({ kind: "success", contentJson, cost: "0.25" });
  });

  test("of 204 is null, and 202 is accepted only with a callback", async () => {
    expect(content(await answered((it) => it.writeHead(204).end()))).toBeNull();
    const later = (it: ServerResponse) => it.writeHead(202).end('{"job":1}');
    expect(content(await answered(later))).toEqual({ job: 1 });
    expect(await answered(later, {}, { callback: { url: "http://r.test", token: "t" } })).toEqual({ kind: "accepted" });
  });

  test.each<[string, (it: ServerResponse) => unknown, string, RegExp]>([
    ["HTML", (it) => it.end("<!DOCTYPE html><title>Sign in</title>"), "failed", /HTML.*Sign in/],
    ["nothing", (it) => it.end(), "failed", /empty body/],
    ["broken JSON", (it) => it.end('{"a":'), "failed", /invalid JSON/],
    ["broken UTF-8", (it) => it.end(Buffer.from([34, 255, 34])), "failed", /UTF-8/],
    ["broken gzip", (it) => it.setHeader("content-encoding", "gzip").end("x"), "failed", /gzip/],
    ["a redirect", (it) => it.writeHead(307, { location: "/" }).end(), "failed", /redirect/],
    ["a huge length", (it) => it.writeHead(200, { "content-length": 1e9 }).flushHeaders(), "failed", /65536 bytes/],
    ["a reset", (it) => it.socket?.resetAndDestroy(), "unknown", /reset/],
    ["half a body", (it) => it.write("[1,", () => it.destroy()), "unknown", /closed/],
    ["a gateway's 502", (it) => it.writeHead(502).end(), "unknown", /502/],
    ["a gateway's 504", (it) => it.writeHead(504).end(), "unknown", /504/],
  ])("of %s names its cause", async (_name, answer, kind, message) => {
    expect(await answered(answer)).toMatchObject({ kind, message: expect.stringMatching(message) });
  });

  test("with an error status keeps the tool's words and body", async () => {
    const body = '{"error":{"message":"ledger closed"},"id":9007199254740993123}';
    expect(await answered((it) => it.writeHead(409).end(body))).toEqual({
      kind: "failed",
      reason: "provider_error",
      message: "The provider answered 409 Conflict: ledger closed",
      contentJson: body,
    });
    const busy = await answered((it) => it.writeHead(429, { "retry-after": "3" }).end("x".repeat(9000)));
    expect(busy).toMatchObject({ transient: true, retryAfterMs: 3000, message: expect.stringMatching(/^.{2000}…$/) });
  });

  test.each<[string, (json: Buffer) => Buffer]>([
    ["gzip", gzipSync],
    ["br", brotliCompressSync],
    ["deflate", deflateSync],
    ["deflate", deflateRawSync],
    ["deflate, GZIP", (json) => gzipSync(deflateSync(json))],
  ])("in %s is expanded, and its size counts then", async (coding, compress) => {
    const packed = (json: string, status = 200) =>
      answered((it) => it.writeHead(status, { "content-encoding": coding }).end(compress(Buffer.from(json))));
    expect(await packed("[9007199254740993123]")).toEqual({ kind: "success", contentJson: "[9007199254740993123]" });
    expect(await packed(`"${"x".repeat(200_000)}"`)).toMatchObject({ reason: "too_large" });
    expect(await packed('{"message":"closed"}', 409)).toMatchObject({ message: expect.stringContaining("closed") });
  });

  test("that is cut short inside its compression fails, and a gateway's error stays unknown", async () => {
    const cut = (status: number) =>
      answered((it) => it.writeHead(status, { "content-encoding": "gzip" }).end(gzipSync("12345").subarray(0, -4)));
    expect(await cut(200)).toMatchObject({ reason: "invalid_result" });
    expect(await cut(502)).toMatchObject({ kind: "unknown" });
  });

  test.each<[string, number[] | Buffer, unknown]>([
    ["application/json; charset=GBK", [34, 0xd6, 0xd0, 34], "中"],
    ['application/json;charset="Shift_JIS"', [34, 0x93, 0xfa, 34], "日"],
    ["application/json; charset=windows-1252", [34, 0x80, 0xe9, 34], "€é"],
    ["application/json; charset=ISO-8859-1", Buffer.from('"中"'), "中"],
    ["application/json; charset=utf8mb4", Buffer.from('"中"'), "中"],
    ["application/json", Buffer.from('\ufeff"中"', "utf16le"), "中"],
    ["application/json", Buffer.from('\ufeff"中"'), "中"],
    ["text/xml", Buffer.from('<?xml encoding="GBK"?>\xd6\xd0', "latin1"), '<?xml encoding="GBK"?>中'],
    ["image/png; charset=UTF-8", [0, 255], { content_type: "image/png; charset=UTF-8", base64: "AP8=" }],
  ])("of %s is read as it says", async (type, bytes, value) => {
    const outcome = answered((it) => it.setHeader("content-type", type).end(Buffer.from(bytes)), { response: "any" });
    expect(content(await outcome)).toEqual(value);
  });

  test("in another charset is measured as UTF-8, and its error is readable", async () => {
    const gbk = (status: number, times: number) =>
      answered((it) =>
        it
          .writeHead(status, { "content-type": "application/json; charset=gbk" })
          .end(`"${"\xd6\xd0".repeat(times)}"`, "latin1"),
      );
    expect(await gbk(200, 30_000)).toMatchObject({ reason: "too_large" });
    expect(await gbk(400, 1)).toMatchObject({ message: expect.stringContaining("中") });
  });

  test("may be text or binary where the endpoint says so", async () => {
    const typed = async (type: string, bytes: number[]) =>
      content(await answered((it) => it.setHeader("content-type", type).end(Buffer.from(bytes)), { response: "any" }));
    expect(await typed("text/csv; charset=gbk", [0xd6, 0xd0])).toBe("中");
    expect(await typed("image/png", [0, 255])).toEqual({ content_type: "image/png", base64: "AP8=" });
    expect(await typed("application/problem+json", [49])).toBe(1);
  });
});

describe("a kept connection", () => {
  test("that the server closed while idle is replaced", async () => {
    const own = await serve();
    const endpoint = at("", { url: own.url });
    for (let round = 0; round < 20; round++) {
      content(await call(adapters, endpoint));
      own.server.closeIdleConnections();
      await new Promise(setImmediate);
    }
    expect(own.seen).toHaveLength(20);
  });

  test.each(["POST", "GET"])("that closes under a %s leaves it unknown, and it is not sent again", async (method) => {
    const own = await serve((response) => (own.seen.length === 2 ? response.destroy() : response.end("{}")));
    const endpoint = at("", { url: own.url, method });
    content(await call(adapters, endpoint));
    await new Promise(setImmediate);
    expect(await call(adapters, endpoint)).toMatchObject({ kind: "unknown", reason: "connection_lost" });
    content(await call(adapters, endpoint));
    expect(own.seen).toHaveLength(3);
  });
});

for (const type of ["http", "agent"] as const) {
  let busy = 0;
  const { url, seen } = await serve((response, { url: path, body }) => {
    const endless = () => response.write("x".repeat(16_384), (error) => error || endless());
    if (path === "/echo") response.end(body);
    else if (path === "/fail") response.writeHead(409).end("ledger closed");
    else if (path === "/drop") response.destroy();
    else if (path === "/large") endless();
    else {
      busy++;
      response.on("close", () => busy--);
    }
  });
  adapterContract(type, () => ({
    adapter: adapters,
    endpoint: (behaviour) => ({ type, method: "POST", url: `${url}/${behaviour}` }),
    absent: async () => ({ type, method: "POST", url: `http://127.0.0.1:${await freePort()}` }),
    arrivals: () => seen.filter((it) => /hang|drop/.test(it.url)).length,
    isBusy: () => busy > 0,
    isRemote: true,
  }));
}
