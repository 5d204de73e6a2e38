import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { createGzip, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { createCredentials, credentialSettings } from "../../src/adapters/credentials.js";
import { call, content, openAdapters, type Seen, serve, start } from "./support.js";

type Answer = (response: ServerResponse, id: number, seen: Seen) => unknown;

const LONG = "9007199254740993123";
const JSON_TYPE = { "content-type": "application/json" };
const EVENTS = { "content-type": "text/event-stream" };
const adapter = openAdapters();
const envelope = (id: number, result: string) => `{"jsonrpc":"2.0","id":${id},"result":${result}}`;
const giving =
  (result: string): Answer =>
  (response, id) =>
    response.writeHead(200, JSON_TYPE).end(envelope(id, result));
const DONE = '{"content":[{"type":"text","text":"done"}]}';
const refusal = (message: string, id: number | null = null) =>
  JSON.stringify({ jsonrpc: "2.0", id, error: { code: -32000, message } });

/** A server with sessions, written by hand so that it can say what no SDK would. `gate` may answer in its place. */
async function scripted(answer: Answer, gate: (response: ServerResponse, seen: Seen) => unknown = () => false) {
  const state = { session: randomUUID(), runs: 0, lost: [400, refusal("No valid session")] as [number, string] };
  const server = await serve((response, seen) => {
    if (gate(response, seen)) return;
    if (seen.method !== "POST") return response.writeHead(405).end();
    const { id, method } = JSON.parse(`${seen.body}`);
    if (method === "initialize") {
      const opened = {
        protocolVersion: "2025-11-25",
        capabilities: { tools: {} },
        serverInfo: { name: "s", version: "1" },
      };
      return giving(JSON.stringify(opened))(response.setHeader("mcp-session-id", state.session), id, seen);
    }
    if (seen.headers["mcp-session-id"] !== state.session) {
      const [status, body] = seen.headers["mcp-session-id"] ? state.lost : [400, refusal("No valid session")];
      return response.writeHead(status, JSON_TYPE).end(body);
    }
    if (id === undefined) return response.writeHead(202).end();
    if (method !== "tools/call") return giving('{"tools":[]}')(response, id, seen);
    state.runs++;
    answer(response, id, seen);
  });
  const endpoint = { type: "mcp", url: `${server.url}/mcp`, tool: "t" } as const;
  return Object.assign(state, { server, endpoint, call: () => call(adapter, endpoint) });
}

describe("a tool's answer is kept from", async () => {
  let answer: Answer;
  const tool = await scripted((...args) => answer(...args));
  const answered = (given: Answer) => {
    answer = given;
    return tool.call();
  };
  const text = (it: string) => ({ type: "text", text: it });
  const BLOCKS = {
    "several texts": [text("a"), text("b")],
    "an image": [{ type: "image", data: "AAAA", mimeType: "image/png" }],
    audio: [{ type: "audio", data: "AAAA", mimeType: "audio/wav" }],
    "a link": [{ type: "resource_link", uri: "file:///a", name: "a", size: 3 }],
    "a text resource": [{ type: "resource", resource: { uri: "file:///a", text: "a" } }],
    "a binary resource": [{ type: "resource", resource: { uri: "file:///a", blob: "AAAA" } }],
  };

  test.each(Object.entries(BLOCKS))("%s", async (name, blocks) => {
    expect(content(await answered(giving(JSON.stringify({ content: blocks }))))).toEqual({ content: blocks });
    const both = { content: blocks, structuredContent: { n: 1 } };
    expect(content(await answered(giving(JSON.stringify(both))))).toEqual(name === "several texts" ? { n: 1 } : both);
  });

  test.each([
    ["structured content alone", `{"structuredContent":{"id":${LONG}}}`, `{"id":${LONG}}`],
    ["structured content that is a list", '{"content":[],"structuredContent":[0]}', "[0]"],
    ["structured content that is false", '{"content":[],"structuredContent":false}', "false"],
    ["a text beside a null", '{"content":[{"type":"text","text":"a"}],"structuredContent":null}', '"a"'],
    [
      "a text beside an empty object",
      '{"content":[{"type":"text","text":"a"}],"structuredContent":{}}',
      '{"content":[{"type":"text","text":"a"}],"structuredContent":{}}',
    ],
    ["an empty object that is spelt out", '{"content":[{"type":"text","text":"{}"}],"structuredContent":{}}', "{}"],
    [
      "blocks whose absent members are null",
      '{"content":[{"type":"resource","annotations":null,"resource":{"uri":"a:b","mimeType":null,"text":"a"}}],"isError":null,"_meta":null}',
      '{"content":[{"type":"resource","resource":{"uri":"a:b","text":"a"}}]}',
    ],
    ["structured content with nulls of its own", '{"content":null,"structuredContent":{"a":null}}', '{"a":null}'],
    ["the first revision's toolResult", `{"toolResult":{"id":${LONG}}}`, `{"id":${LONG}}`],
    ["nothing", '{"content":[],"_meta":{"a":1}}', '{"content":[]}'],
  ])("%s", async (_name, result, contentJson) => {
    expect(await answered(giving(result))).toEqual({ kind: "success", contentJson });
  });

  test.each([
    ["a key of its own", '{"answer":42}', "failed"],
    ["a block of no known type", '{"content":[{"type":"video","url":"a"}]}', "failed"],
    ["a task", '{"content":[],"task":{"taskId":"t","status":"working"}}', "unknown"],
  ])("%s, or the call is no success", async (_name, result, kind) => {
    expect(await answered(giving(result))).toMatchObject({ kind, reason: "invalid_result" });
  });

  const note = 'data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"a"}}\n\n';
  test.each<[string, Answer]>([
    ["an event after others", (it, id) => it.writeHead(200, EVENTS).end(`${note}data: ${envelope(id, DONE)}\n\n`)],
    ["a batch", (it, id) => it.writeHead(200, JSON_TYPE).end(`[${envelope(id, DONE)}]`)],
    [
      "gzip",
      (it, id) => it.writeHead(200, { ...JSON_TYPE, "content-encoding": "gzip" }).end(gzipSync(envelope(id, DONE))),
    ],
  ])("%s", async (_name, given) => {
    expect(content(await answered(given))).toBe("done");
  });

  test("GBK", async () => {
    const result = DONE.replace("done", "\xd6\xd0");
    const gbk: Answer = (it, id) =>
      it.writeHead(200, { "content-type": "application/json; charset=GBK" }).end(envelope(id, result), "latin1");
    expect(content(await answered(gbk))).toBe("中");
  });

  test("a compressed stream, whose events arrive as they are sent", async () => {
    const stream = createGzip();
    let finish = () => {};
    answer = (response, id, { body }) => {
      const { progressToken } = JSON.parse(`${body}`).params._meta;
      const params = { progressToken, progress: 1, total: 2 };
      stream.pipe(response.writeHead(200, { ...EVENTS, "content-encoding": "gzip" }));
      stream.write(`data: ${JSON.stringify({ jsonrpc: "2.0", method: "notifications/progress", params })}\n\n`);
      stream.flush();
      finish = () => void stream.end(`data: ${envelope(id, DONE)}\n\n`);
    };
    const attempt = start(adapter, tool.endpoint);
    await expect.poll(() => attempt.progress).toMatchObject([{ fraction: 0.5 }]);
    finish();
    expect(content(await attempt.outcome)).toBe("done");
  });

  test("gzip, unless it is broken or expands past the limit", async () => {
    const packed = (body: Buffer) =>
      answered((it) => it.writeHead(200, { ...JSON_TYPE, "content-encoding": "gzip" }).end(body));
    expect(await packed(gzipSync(" ".repeat(5e6)))).toMatchObject({ reason: "too_large" });
    expect(await packed(Buffer.from("not gzip"))).toMatchObject({ reason: "invalid_result" });
  });
});

describe("a lost session", () => {
  test.each([
    [400, refusal("Bad Request: Server not initialized")],
    [404, refusal("Session not found")],
    [422, "Unexpected message, expect initialize request"],
  ])("that is told by %i %s is replaced, and the call runs once", async (status, body) => {
    const tool = await scripted(giving(DONE));
    content(await tool.call());
    Object.assign(tool, { session: randomUUID(), lost: [status, body] });
    expect([content(await tool.call()), tool.runs]).toEqual(["done", 2]);
  });

  test.each([400, 404])("is not what a tool's own %i means, whatever its words", async (status) => {
    const tool = await scripted((it, id) => it.writeHead(status, JSON_TYPE).end(refusal("Session not found", id)));
    expect([(await tool.call()).kind, tool.runs]).toEqual(["failed", 1]);
  });

  test("while a call's stream is being resumed does not repeat the call", async () => {
    const tool = await scripted(
      (it) => it.writeHead(200, EVENTS).end("id: 1\nretry: 1\ndata:\n\n"),
      (response, { headers }) => headers["last-event-id"] && response.writeHead(404).end(),
    );
    expect([(await tool.call()).kind, tool.runs]).toEqual(["unknown", 1]);
  });

  test("is not lost if the stream can be resumed", async () => {
    let asked = 0;
    const tool = await scripted(
      (it, id) => {
        asked = id;
        it.writeHead(200, EVENTS).end("id: 1\nretry: 1\ndata:\n\n");
      },
      (it, { headers }) =>
        headers["last-event-id"] && it.writeHead(200, EVENTS).end(`data: ${envelope(asked, DONE)}\n\n`),
    );
    expect([content(await tool.call()), tool.runs]).toEqual(["done", 1]);
  });
});

describe("a redirect", () => {
  const movedTo = (location: string, status = 307) =>
    scripted(giving(DONE), (it, { url }) => url === "/mcp" && it.writeHead(status, { location }).end());

  test.each([
    ["/mcp/", 307],
    ["/v2/mcp", 308],
    ["https://127.0.0.1/mcp/", 301],
  ])("of the handshake to %s is followed, and calls go straight there", async (location, status) => {
    const tool = await movedTo(location, status);
    expect([content(await tool.call()), content(await tool.call()), tool.runs]).toEqual(["done", "done", 2]);
    expect(tool.server.seen.filter(({ url }) => url === "/mcp")).toHaveLength(1);
  });

  test("to another origin, or in a circle, is not", async () => {
    const other = await serve();
    for (const location of [`${other.url}/other`, "/mcp"]) {
      const tool = await movedTo(location);
      expect(await tool.call()).toMatchObject({ kind: "not_sent", reason: "redirect" });
    }
    expect(other.seen).toEqual([]);
  });

  test.each([
    ["/mcp/", "success"],
    ["/mcp-admin", "not_sent"],
  ])("with a credential to %s ends as %s", async (location, kind) => {
    const { endpoint } = await movedTo(location);
    const vendor = { type: "bearer", token: "s3cret", agents: ["*"], url_prefixes: [endpoint.url] };
    const own = openAdapters({ credentials: createCredentials(credentialSettings.parse({ vendor })) });
    expect((await call(own, { ...endpoint, credential: "vendor" })).kind).toBe(kind);
  });

  test("of a call is not followed, and the next call finds the new place", async () => {
    let isMoved = false;
    const tool = await scripted(
      giving(DONE),
      (it, { url }) => isMoved && url === "/mcp" && it.writeHead(307, { location: "/mcp/" }).end(),
    );
    content(await tool.call());
    isMoved = true;
    expect([await tool.call(), tool.runs]).toMatchObject([{ kind: "failed", reason: "redirect" }, 1]);
    expect(content(await tool.call())).toBe("done");
  });
});
