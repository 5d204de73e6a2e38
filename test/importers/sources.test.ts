import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import { Command } from "commander";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { addImportCommand } from "../../src/cli/commands/import.js";
import { importAgentCard } from "../../src/declarations/importers/a2a.js";
import { importSource } from "../../src/declarations/importers/import-source.js";
import { listMcpTools } from "../../src/declarations/importers/mcp.js";
import { printDeclarations } from "../../src/declarations/print.js";
import { serve } from "../adapters/support.js";
import { hasShared, load, SHARED, withoutOrigins } from "../declarations/support.js";
import { freePort } from "../support/ports.js";

type Page = (cursor: string | undefined) => { tools: object[]; nextCursor?: string };

const tool = (name: string, type = "string") => ({
  name,
  inputSchema: { type: "object", properties: { a: { type } } },
});

function mcpServer(page: Page) {
  const server = new Server({ name: "tools", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", (request) => page(request.params?.cursor) as never);
  return server;
}

function serveMcp(page: Page) {
  const handler = createMcpHandler(() => mcpServer(page));
  return serve(async (response, { method, url, headers, body }) => {
    const init = { method, headers: headers as Record<string, string>, body: method === "POST" ? body : undefined };
    const reply = await handler.fetch(new Request(`http://127.0.0.1${url}`, init));
    response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(await reply.text());
  });
}

async function reachImport(...args: string[]) {
  const printed = { stdout: "", stderr: "" };
  const spies = (["stdout", "stderr"] as const).map((stream) =>
    vi.spyOn(process[stream], "write").mockImplementation((text) => {
      printed[stream] += text;
      return true;
    }),
  );
  const program = new Command();
  addImportCommand(program);
  try {
    await program.parseAsync(["import", ...args], { from: "user" });
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
  return { ...printed, declarations: load(printed.stdout).declarations };
}

describe("MCP", () => {
  test("all pages are imported, and one broken tool is named without stopping the rest", async () => {
    const tools = [..."abcdefg"].map((name) => tool(name)).toSpliced(4, 0, tool("broken", "text"));
    const server = await serveMcp((cursor = "0") => ({
      tools: tools.slice(+cursor, +cursor + 3),
      nextCursor: +cursor < 6 ? `${+cursor + 3}` : undefined,
    }));
    const { declarations, stdout, stderr } = await reachImport(
      "mcp",
      `${server.url}/mcp`,
      "--prefix",
      "kit",
      "--agent",
      "bench",
      "--header",
      "X-Key: s3cret",
    );
    expect(declarations.map(({ capability }) => capability.name).join()).toBe(
      "kit.a,kit.b,kit.c,kit.d,kit.e,kit.f,kit.g",
    );
    expect(declarations[6]?.offer).toMatchObject({
      agent: "bench",
      idempotent: false,
      endpoint: { type: "mcp", tool: "g", url: `${server.url}/mcp` },
    });
    expect(stderr).toMatch(/^Skipped broken: .*"text" is not one of.*\nImported 7 capabilities, skipped 1.\n$/);
    expect(server.last().headers["x-key"]).toBe("s3cret");
    expect(stdout).not.toContain("s3cret");
  });

  test("a list that never ends is an error", async () => {
    const server = await serveMcp(() => ({ tools: [tool("a")], nextCursor: "again" }));
    await expect(importSource("mcp", server.url, {})).rejects.toThrow("does not end: 21 pages gave 1 different tools");
  });

  test("an empty or repeated cursor does not end the list, and a tool with no schema does not spoil its page", async () => {
    const pages = [
      { tools: [tool("a")], nextCursor: "" },
      { tools: [tool("a"), tool("b")], nextCursor: "" },
      { tools: [{ name: "c" }] },
    ];
    const [near, far] = InMemoryTransport.createLinkedPair();
    await mcpServer(() => pages.shift() as never).connect(far);
    const client = new Client({ name: "test", version: "1" });
    await client.connect(near);
    onTestFinished(() => client.close());
    expect(await listMcpTools(client)).toEqual({ tools: [tool("a"), tool("b"), { name: "c" }] });
  });
});

describe("A2A", () => {
  const skills = [
    { id: "quote", name: "Quote", description: "Price a trip", examples: ["How much to Oslo?", '{"to": "Oslo"}'] },
  ];
  const supportedInterfaces = [
    { url: "http://127.0.0.1:1/grpc", protocolBinding: "GRPC", protocolVersion: "1.0" },
    { url: "http://127.0.0.1:1/rpc/v1", protocolBinding: "JSONRPC", protocolVersion: "1.0" },
  ];

  test("the card is sought under the URL unless its URL is given, and names the endpoint", async () => {
    const agent = await serve((response) =>
      response.end(JSON.stringify({ name: "Travel", supportedInterfaces, skills })),
    );
    const { declarations } = await reachImport("a2a", `${agent.url}/rpc/v1`, "--credential", "travel");
    await reachImport("a2a", `${agent.url}/cards/travel.json`);
    expect(agent.seen.map(({ url }) => url)).toEqual(["/rpc/v1/.well-known/agent-card.json", "/cards/travel.json"]);
    expect(declarations).toMatchObject([
      {
        capability: { name: "quote", exampleQueries: ["How much to Oslo?"] },
        offer: {
          endpoint: {
            type: "a2a",
            url: "http://127.0.0.1:1/rpc/v1",
            skill: "quote",
            binding: "JSONRPC",
            credential: "travel",
          },
        },
      },
    ]);
  });

  test("a card is found in each of its places, and the one at the root never stands in for another agent", async () => {
    const cards: Record<string, object> = {
      "/.well-known/agent.json": { name: "Desk", url: "/rpc" },
      "/agents/cook/.well-known/agent.json": { name: "Cook", url: "rpc" },
      "/cards/7": { name: "Seven", supportedInterfaces: [{ url: "/shared", protocolBinding: "JSONRPC", tenant: "7" }] },
    };
    const site = await serve((response, { url }) =>
      url.startsWith("/private")
        ? response.writeHead(401).end()
        : response.writeHead(cards[url] ? 200 : 404).end(JSON.stringify(cards[url])),
    );
    const imported = (path: string) => importSource("a2a", site.url + path, {});
    const endpointAt = async (path: string) => (await imported(path)).declarations[0]?.offer.endpoint;
    expect(await endpointAt("")).toMatchObject({ url: `${site.url}/rpc` });
    expect(await endpointAt("/rpc/")).toMatchObject({ url: `${site.url}/rpc` });
    expect(await endpointAt("/agents/cook")).toMatchObject({ url: `${site.url}/agents/cook/rpc` });
    expect(await endpointAt("/cards/7")).toMatchObject({ url: `${site.url}/shared`, tenant: "7" });
    expect((await imported("/rpc")).notes).toEqual([
      `The card of Desk was read from ${site.url}/.well-known/agent.json.`,
    ]);
    await expect(imported("/agents/tailor")).rejects.toThrow("the card at the root is of Desk");
    await expect(imported("/private")).rejects.toThrow("--header");
    expect(() => importAgentCard({ name: "Desk", url: "/rpc" })).toThrow("--base-url");
  });

  test("an older card with no skills is one capability", () => {
    expect(
      importAgentCard({ name: "Travel desk", description: "Books trips", url: "http://127.0.0.1:1/" }).declarations,
    ).toMatchObject([
      {
        capability: { name: "Travel_desk", description: "Books trips" },
        offer: { endpoint: { protocolVersion: "0.3" } },
      },
    ]);
  });
});

describe("a source at a URL", () => {
  test("is followed within its origin, and a relative server is read against it", async () => {
    const site = await serve((response, { url }) =>
      url === "/docs"
        ? response.writeHead(302, { location: "/openapi" }).end()
        : response.end("openapi: 3.1\nservers: [{url: /v1}]\npaths: {/a: {get: {}}}"),
    );
    expect((await reachImport("openapi", `${site.url}/docs`)).declarations[0]?.offer.endpoint).toMatchObject({
      url: `${site.url}/v1/a`,
    });
  });

  test.each(["openapi", "mcp", "a2a"] as const)("%s: another origin never sees the user's header", async (kind) => {
    const other = await serve();
    const site = await serve((response) => response.writeHead(307, { location: other.url }).end());
    await expect(importSource(kind, site.url, { headers: { "X-Vendor-Key": "k" } })).rejects.toThrow(
      "redirects to another origin",
    );
    expect([site.last().headers["x-vendor-key"], other.seen]).toEqual(["k", []]);
  });

  test("that is down, refuses or is a web page gives one clear line", async () => {
    const site = await serve((response, { url }) => response.writeHead(url === "/" ? 200 : 401).end("<!doctype html>"));
    const failure = (url: string) => expect(importSource("openapi", url, {})).rejects;
    await failure(`http://127.0.0.1:${await freePort()}`).toThrow("ECONNREFUSED");
    await failure(`${site.url}/private`).toThrow("answered 401; send a credential with --header");
    await failure(site.url).toThrow("is a web page");
  });
});

test.skipIf(!hasShared).each([
  ["mcp", "git", 13],
  ["mcp", "12306", 8],
  ["mcp", "antv-chart", 25],
  ["a2a", "air-ticketing", 1],
  ["a2a", "currency", 1],
  ["a2a", "route-planner", 2],
] as const)("all of the real %s file %s imports and loads", async (kind, file, count) => {
  const { declarations } = await importSource(kind, `${SHARED}/imports/${kind}/${file}.json`, {
    baseUrl: "http://127.0.0.1:1/x",
  });
  expect(declarations.map(({ offer }) => offer.endpoint)).toMatchObject(
    Array(count).fill({ type: kind, url: "http://127.0.0.1:1/x" }),
  );
  expect(withoutOrigins(load(printDeclarations(declarations)).declarations)).toEqual(declarations);
});
