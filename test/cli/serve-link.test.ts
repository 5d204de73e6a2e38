// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables of clients' files
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { ReachClient } from "../../dist/src/sdk/index.js";
import { isRunning } from "../link/support.js";
import { freePort } from "../support/ports.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { newUser, type Running } from "./run.js";

const KEY = "key-of-the-upstream";
const user = newUser();
const [data, file] = [join(user.home, "data"), join(user.home, ".vscode/mcp.json")];
const stdio = { command: process.execPath, args: [resolve("test/link/upstream.mjs"), "good"] };

/** Speaks Streamable HTTP at /mcp and the older transport at /sse, to those who send the key. At /mcp it is another Reach. */
const streams = new Map<string, SSEServerTransport>();
const upstream = createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url as string, "http://upstream");
  const { authorization } = request.headers;
  if (pathname === "/.well-known/jwks.json") return void response.end('{"keys": [{"kid": "another"}]}');
  if (authorization !== `Bearer ${KEY}`) return void response.writeHead(401).end();
  if (pathname === "/post")
    return streams.get(searchParams.get("sessionId") ?? "")?.handlePostMessage(request, response);
  const server = new McpServer({ name: pathname === "/mcp" ? "agent-reach" : "older", version: "1" });
  server.registerTool("who", {}, () => ({ content: [{ type: "text", text: `${pathname} saw ${authorization}` }] }));
  server.registerTool("drop", {}, () => new Promise(() => response.destroy()));
  if (pathname === "/mcp") {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    return transport.handleRequest(request, response);
  }
  if (request.method !== "GET") return void response.writeHead(405).end();
  const transport = new SSEServerTransport("/post", response);
  streams.set(transport.sessionId, transport);
  await server.connect(transport);
});

let url: string;
let servers: Record<string, object>;
let serving: Running;
let admin: ReachClient;

const save = (more = {}) => writeFileSync(file, JSON.stringify({ servers: { ...servers, ...more } }));
const start = (...args: string[]) =>
  user.start(["serve", "--data", data, "--port", new URL(url).port, ...args], {
    REACH_URL: url,
    REACH_MODEL: "none",
    REACH_INPUT_KEY: KEY,
    REACH_SECRET_KEY: Buffer.alloc(32, 7).toString("base64"),
  });
async function serve() {
  serving = start("--link", file);
  await untilReady();
}
async function untilReady() {
  await vi.waitUntil(() => /Keep your servers|error:/.test(serving.stdout + serving.stderr), { timeout: 100_000 });
  expect(serving.stderr).not.toContain("error:");
  admin = new ReachClient({ url, token: readFileSync(join(data, "admin.token"), "utf8").trim() });
}
const call = (capability: string) =>
  admin.invoke({ capability }).then(
    ({ content }) => content,
    (error) => error.receipt?.status ?? error.reason,
  );
const linkPid = () => Number(readFileSync(`/proc/${serving.child.pid}/task/${serving.child.pid}/children`, "utf8"));
const programs = () => readFileSync(join(user.home, "pids"), "utf8").trim().split("\n").map(Number).filter(isRunning);
const linkTokens = async () =>
  (await admin.rpc.admin.listTokens({ agent: "local-link" })).tokens.filter(({ revoked }) => !revoked);

beforeAll(async () => {
  await once(upstream.listen(0, "127.0.0.1"), "listening");
  const at = `http://127.0.0.1:${(upstream.address() as AddressInfo).port}`;
  const headers = { Authorization: "Bearer ${input:key}" };
  url = `http://127.0.0.1:${await freePort()}`;
  servers = {
    local: { ...stdio, env: { GREETING: "${workspaceFolder}" } },
    http: { type: "http", url: `${at}/mcp`, headers },
    sse: { url: `${at}/sse`, headers },
    keyless: { url: `${at}/mcp` },
    nosy: { ...stdio, env: { GREETING: "${env:REACH_SECRET_KEY}" } },
  };
  mkdirSync(join(user.home, ".vscode"));
  save();
  await serve();
});
afterAll(async () => {
  serving.child.kill("SIGKILL");
  await serving.ended;
  upstream.close().closeAllConnections();
  rmSync(user.home, { recursive: true });
});

const printed = () => [...serving.stdout.matchAll(/^\{[\s\S]*?^\}/gm)].map(([text]) => JSON.parse(text));

test("the printed settings work as they are, in an empty environment, and give no admin's rights", async () => {
  const [desktop, editor] = printed();
  expect(editor.servers.reach).toEqual({ type: "stdio", ...desktop.mcpServers.reach });
  const client = new Client({ name: "desktop", version: "1" });
  await client.connect(new StdioClientTransport({ ...desktop.mcpServers.reach, env: { PATH: "" }, stderr: "ignore" }));
  onTestFinished(() => client.close());
  expect(await call("local.echo")).toEqual({ greeting: user.home });
  expect(await client.callTool({ name: "local__echo" })).toMatchObject({ structuredContent: { greeting: user.home } });
  const { tokens } = await admin.rpc.admin.listTokens({ agent: "local-mcp" });
  expect(tokens).toMatchObject([{ grants: { roles: [], provide: [] } }]);
  expect(serving.stdout + serving.stderr).not.toContain(readFileSync(join(data, "admin.token"), "utf8").trim());
});

test("Link may provide only the file's names, and gets none of the server's secrets", async () => {
  const [{ grants }] = await linkTokens();
  expect(grants).toMatchObject({ roles: [], scopes: [], hosts: [], approve: [] });
  expect(grants.provide).toEqual(expect.arrayContaining(["http.*", "local.*"]));
  expect(grants.provide).not.toContain("*");
  expect(serving.stderr).toMatch(/nosy is left out: .*REACH_SECRET_KEY, which is not set/);
});

test("servers with a URL are called over either transport, and their key is never shown", async () => {
  for (const [name, path] of Object.entries({ http: "/mcp", sse: "/sse" })) {
    expect(await call(`${name}.who`)).toBe(`${path} saw [redacted]`);
    expect(await call(`${name}.drop`)).toBe("unknown");
    expect(await call(`${name}.who`)).toBe(`${path} saw [redacted]`);
  }
  await expect.poll(() => serving.stderr).toMatch(/keyless gets no calls for now: it answered 401/);
  expect(serving.stderr).not.toContain(KEY);
});

test("a new server is served, and entries that lead back to this Reach are not", async () => {
  const proxy = await startTcpProxy(Number(new URL(url).port));
  onTestFinished(() => proxy.stop());
  const token = readFileSync(/bearer token is in (.*)/.exec(serving.stdout)?.[1] as string, "utf8").trim();
  const selves = {
    pasted: printed()[1].servers.reach,
    direct: { url: `${url.replace("127.0.0.1", "localhost")}/mcp` },
    proxied: { url: `http://127.0.0.1:${proxy.port}/mcp?tools=plain`, headers: { Authorization: `Bearer ${token}` } },
  };
  save({ added: stdio, ...selves });
  await expect.poll(() => call("added.echo")).toEqual({});
  for (const name of Object.keys(selves)) {
    await expect.poll(() => serving.stderr).toContain(`${name} is left out: it is the Reach that this Link serves`);
    expect(await call(`${name}.reach_search`)).toBe("no_match");
  }
  expect(await linkTokens()).toHaveLength(1);
  save();
  await expect.poll(() => call("added.echo")).toBe("no_provider");
});

test("Link comes back after a crash, ends with the server however that ends, and works at the next start", async () => {
  const crashed = linkPid();
  process.kill(crashed, "SIGKILL");
  await expect.poll(() => ![0, crashed].includes(linkPid()) && programs().length).toBe(2);
  const [before, link] = [await linkTokens(), linkPid()];
  serving.child.kill("SIGKILL");
  await serving.ended;
  await expect.poll(() => [isRunning(link), programs()]).toEqual([false, []]);

  await serve();
  expect(await call("local.echo")).toEqual({ greeting: user.home });
  expect(await linkTokens()).toEqual(before);
  serving.child.kill("SIGTERM");
  expect((await serving.ended).code).toBe(0);
  expect(programs()).toEqual([]);
});

test("the settings are printed only when a server that starts slowly can be called", async () => {
  save({ late: { ...stdio, args: [stdio.args[0], "late"] } });
  serving = start("--link", file);
  await expect.poll(() => serving.stderr, { timeout: 100_000 }).toContain("Still waiting for the MCP server late");
  await expect.poll(() => call("local.echo")).toEqual({ greeting: user.home });
  expect(serving.stdout).toBe("");

  writeFileSync(join(user.home, "start"), "");
  await untilReady();
  expect(await call("late.echo")).toEqual({});
});

test("a stop during that wait ends everything, and claims no readiness", async () => {
  serving.child.kill("SIGTERM");
  await serving.ended;
  rmSync(join(user.home, "start"));
  serving = start("--link", file);
  await expect.poll(() => serving.stderr, { timeout: 100_000 }).toContain("Still waiting for the MCP server late");
  serving.child.kill("SIGINT");
  expect(await serving.ended).toMatchObject({ code: 0, stdout: "" });
  await expect.poll(programs).toEqual([]);
});

test("a file that cannot be read stops the command before the server starts", async () => {
  const ended = await start("--link", join(user.home, "none.json")).ended;
  expect(ended).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/^error: .*none.json does not exist\n$/),
  });
});
