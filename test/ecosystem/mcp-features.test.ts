import { gunzipSync } from "node:zlib";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { createMcpHandler, inputRequired, ResourceNotFoundError, Server } from "@modelcontextprotocol/server";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { CallStatus } from "../../gen/reach/v1/invoke_pb.js";
import { importSource } from "../../src/declarations/importers/import-source.js";
import { printDeclarations } from "../../src/declarations/print.js";
import { REGISTERED, startLink, stopLinks } from "../link/support.js";
import { CLI, startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";
import { EVERYTHING_ENTRY, serveEverything } from "./everything.js";
import { callTool, closeAll, connectMcp, type Loose, newClient, REVISIONS, serveHandler } from "./support.js";

const [MODERN, OLDER] = REVISIONS;
const DOCUMENT = "demo://resource/static/document/features.md";
const TEMPLATE = "demo://resource/dynamic/text/{resourceId}";
let reach: TestReach;
let tool: TestTool;
let direct: Client;
let notesUrl: string;

/** A server of the newer revision, with resources only, two to a page. */
const notes = { names: ["a", "b", "c"], asked: [] as string[] };
const notesHandler = createMcpHandler(() => {
  const server = new Server({ name: "Note pad", version: "1" }, { capabilities: { resources: { subscribe: true } } });
  server.setRequestHandler("resources/list", ({ params }) => {
    const from = Number(params?.cursor ?? 0);
    const resources = notes.names.slice(from, from + 2).map((name) => ({ name, uri: `note://${name}` }));
    return { resources, nextCursor: from + 2 < notes.names.length ? `${from + 2}` : undefined };
  });
  server.setRequestHandler("resources/read", ({ params: { uri } }, { mcpReq }: Loose) => {
    notes.asked.push(uri);
    if (uri === "note://locked") {
      const word = mcpReq.inputResponses?.unlock?.content.word;
      const form = { message: "Word?", requestedSchema: { type: "object", properties: { word: { type: "string" } } } };
      const inputRequests = { unlock: inputRequired.elicit(form as Loose) };
      return word ? { contents: [{ uri, text: word }] } : inputRequired({ inputRequests });
    }
    if (!notes.names.includes(uri.slice("note://".length))) throw new ResourceNotFoundError(uri);
    return { contents: [{ uri, text: `about ${uri}` }] };
  });
  return server;
});

const yamlOf = async (url: string, prefix?: string) =>
  printDeclarations((await importSource("mcp", url, { prefix })).declarations);

beforeAll(async () => {
  let everything: string;
  [reach, tool, everything, notesUrl] = await Promise.all([
    startReach({ config: { mcp: { sync_seconds: 2 } } }),
    startTool(),
    serveEverything(),
    serveHandler(notesHandler),
  ]);
  const { token } = await reach.agent("desktop", { provide: ["local.*"] });
  const file = { mcpServers: { local: EVERYTHING_ENTRY } };
  await Promise.all([
    startLink({ url: reach.url, token, file, ready: REGISTERED }),
    reach.operator.apply(`${await yamlOf(everything, "web")}---\n${await yamlOf(notesUrl, "notes")}`),
  ]);
  direct = await connectMcp(everything, "none", OLDER);
  const isOnline = async () => (await reach.operator.invoke({ capability: "local.get-tiny-image" })).status === 200;
  await vi.waitUntil(isOnline, { timeout: 100_000, interval: 250 });
});
afterAll(async () => {
  await stopLinks();
  await Promise.all([reach.stop(), tool.stop()]);
  await closeAll();
  expect(reach.output()).not.toContain('"level":"error"');
});

let agents = 0;
async function connect(scopes: string[], revision: string = MODERN, path = "/mcp?tools=plain") {
  const name = `reader-${agents++}`;
  const agent = { ...(await reach.agent(name, { scopes })), name };
  const client = await connectMcp(reach.url + path, agent.token, revision);
  const heard: string[] = [];
  client.fallbackNotificationHandler = async ({ method, params }) =>
    void heard.push([method.replace("notifications/", ""), params?.uri ?? []].flat().join(" "));
  return { agent, client: client as Loose, heard };
}

const zip = (client: Client, prefix: string, name: string) =>
  callTool(client, `${prefix}__gzip-file-as-resource`, { name, data: `data:text/plain,${name}` });
const unzip = ({ contents }: Loose) => gunzipSync(Buffer.from(contents[0].blob, "base64")).toString();

test("a resource that needs approval is listed freely, and read once after a grant", async () => {
  const { agent, client } = await connect(["notes.*"]);
  const when = `caller.agent == '${agent.name}'`;
  await reach.operator.apply({ policy: { approvals: [{ capability: "notes.*", when }] } });
  const read = () => client.readResource({ uri: "note://b" });
  expect((await client.listResources()).resources).not.toEqual([]);
  await expect(read()).rejects.toThrow("reach approvals grant");
  const { approvals } = await reach.operator.client.rpc.admin.listApprovals({ status: "pending" });
  expect(approvals).toHaveLength(1);
  await reach.operator.client.rpc.admin.decideApproval({ id: approvals[0].id, grant: true });
  expect((await read()).contents[0].text).toBe("about note://b");
  await expect(read()).rejects.toThrow("reach approvals grant");
});

describe.each([
  ["web", MODERN],
  ["web", OLDER],
  ["local", MODERN],
  ["local", OLDER],
])("server-everything as %s, in %s", (prefix, revision) => {
  test("resources, templates, prompts and completion are what they are directly", async () => {
    const { client } = await connect([`${prefix}.*`], revision);
    async function survey(asked: Loose, start: string) {
      const complete = async (ref: object, name: string, value: string, context?: object) =>
        (await asked.complete({ ref, argument: { name, value }, context })).completion;
      const prompt = async (name: string, args?: object) =>
        (await asked.getPrompt({ name: start + name, arguments: args })).messages;
      const team = { type: "ref/prompt", name: `${start}completable-prompt` };
      const results = await Promise.all([
        asked.listResources().then((it: Loose) => it.resources.filter(({ uri }: Loose) => !uri.includes("session"))),
        asked.listResourceTemplates().then((it: Loose) => it.resourceTemplates),
        asked.listPrompts().then((it: Loose) => it.prompts),
        ...[DOCUMENT, "demo://resource/dynamic/text/7"].map(
          async (uri) => (await asked.readResource({ uri })).contents,
        ),
        prompt("simple-prompt"),
        prompt("args-prompt", { city: "北京" }),
        prompt("resource-prompt", { resourceType: "Text", resourceId: "3" }),
        complete(team, "department", "E"),
        complete(team, "name", "", { arguments: { department: "Sales" } }),
        complete({ type: "ref/resource", uri: TEMPLATE }, "resourceId", "4"),
      ]);
      return JSON.parse(JSON.stringify(results).replace(/created at [^"]+/g, ""));
    }
    const expected = await survey(direct, "");
    for (const one of expected[2]) one.name = `${prefix}__${one.name}`;
    expect(await survey(client, `${prefix}__`)).toEqual(expected);
    expect(expected.slice(0, 3).map((list: unknown[]) => list.length)).toEqual([7, 2, 4]);
    await expect(client.readResource({ uri: "demo://none" })).rejects.toMatchObject({ data: { uri: "demo://none" } });
    await expect(client.getPrompt({ name: `${prefix}__args-prompt` })).rejects.toMatchObject({ code: -32602 });
  });

  test("a new resource is announced, and the link to it can be read", async () => {
    const { client, heard } = await connect([`${prefix}.*`], revision);
    if (revision === MODERN) await client.listen({ resourcesListChanged: true });
    await client.listResources();
    const { content } = await zip(client, prefix, revision);
    expect(content[0].uri).toBe(`demo://resource/session/${revision}`);
    expect(unzip(await client.readResource({ uri: content[0].uri }))).toBe(revision);
    await expect.poll(() => heard).toContain("resources/list_changed");
  });

  test("a subscriber hears of updates, and its call ends when it leaves", async () => {
    const { agent, client, heard } = await connect([`${prefix}.*`], revision);
    const subscription = await (revision === MODERN
      ? client.listen({ resourceSubscriptions: [DOCUMENT] })
      : client.subscribeResource({ uri: DOCUMENT }));
    await callTool(client, `${prefix}__toggle-subscriber-updates`);
    await expect.poll(() => heard).toContain(`resources/updated ${DOCUMENT}`);
    await callTool(client, `${prefix}__toggle-subscriber-updates`);
    const running = async () =>
      (await agent.client.rpc.invoke.listCalls({ status: CallStatus.RUNNING })).receipts.length;
    expect(await running()).toBe(1);
    await (revision === MODERN ? subscription.close() : client.unsubscribeResource({ uri: DOCUMENT }));
    await expect.poll(running).toBe(0);
  });
});

test("a server of the newer revision is paged and subscribed to, and a change to its list is found", async () => {
  const { client, heard } = await connect(["notes.*", "web.prompts"]);
  const uris = async () => (await client.listResources()).resources.map(({ uri }: Loose) => uri);
  expect(await uris()).toEqual(["note://a", "note://b", "note://c"]);
  expect((await client.listResourceTemplates()).resourceTemplates).toEqual([]);
  const completing = { ref: { type: "ref/resource", uri: "note://{x}" }, argument: { name: "x", value: "" } };
  expect((await client.complete(completing)).completion).toEqual({ values: [] });
  await expect(client.listResources({ cursor: "2" })).rejects.toMatchObject({ code: -32602 });

  await client.listen({ resourceSubscriptions: ["note://a"], resourcesListChanged: true, promptsListChanged: true });
  for (const name of ["b", "a"]) notesHandler.notify.resourceUpdated(`note://${name}`);
  await expect.poll(() => heard).toEqual(["resources/updated note://a"]);
  notes.names.push("d");
  await expect.poll(() => heard).toEqual(["resources/updated note://a", "resources/list_changed"]);
});

test("a resource's question reaches a client that can show it, and fails the read of any other", async () => {
  const { agent, client: unable } = await connect(["notes.*"], OLDER);
  await expect(unable.readResource({ uri: "note://locked" })).rejects.toThrow("asked a question");
  const versionNegotiation = { mode: { pin: MODERN } };
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} }, versionNegotiation });
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { word: "sesame" } }));
  const requestInit = { headers: { authorization: `Bearer ${agent.token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${reach.url}/mcp`), { requestInit }));
  const { contents } = await client.readResource({ uri: "note://locked" }).finally(() => client.close());
  expect(contents).toEqual([{ uri: "note://locked", text: "sesame" }]);
});

test("a subscriber that loses the right hears of no further update", async () => {
  const grant = (scopes: string[]) => reach.operator.apply([{ policy: { agents: { [agent.name]: { scopes } } } }]);
  const { agent, client, heard } = await connect([]);
  await grant(["notes.*"]);
  await client.listen({ resourceSubscriptions: ["note://a"], resourcesListChanged: true });
  await grant([]);
  await expect.poll(() => heard).toEqual(["resources/list_changed"]);
  notesHandler.notify.resourceUpdated("note://a");
  const { invoke } = agent.client.rpc;
  await expect.poll(async () => (await invoke.listCalls({ status: CallStatus.RUNNING })).receipts).toEqual([]);
  expect(heard).toEqual(["resources/list_changed"]);
});

test.each(["web", "local"])(
  "every tool of server-everything that needs nothing deprecated is at %s",
  async (prefix) => {
    const { client } = await connect([`${prefix}.*`]);
    const tools = (await client.listTools()).tools.slice(4).map(({ name }: Loose) => name.slice(prefix.length + 2));
    const asking = ["trigger-elicitation-request", "trigger-url-elicitation"];
    expect(tools.sort()).toEqual([...(await direct.listTools()).tools.map(({ name }) => name), ...asking].sort());
  },
);

test("with several servers, each URI leads back to its own and no other is asked for it", async () => {
  const { client } = await connect(["web.*", "local.*", "notes.*"]);
  notes.asked.length = 0;
  const uris = (await client.listResources()).resources.map(({ uri }: Loose) => uri);
  const [atWeb, atLocal] = ["web", "local"].map((prefix) => `reach://${prefix}.resources/${DOCUMENT}`);
  expect(uris).toEqual(expect.arrayContaining([atWeb, atLocal, "reach://notes.resources/note://c"]));
  expect((await client.readResource({ uri: atLocal })).contents[0].uri).toBe(atLocal);
  const { content } = await zip(client, "web", "mine");
  expect(content[0].uri).toBe("reach://web.resources/demo://resource/session/mine");
  expect(unzip(await client.readResource({ uri: content[0].uri }))).toBe("mine");
  const argument = { name: "resourceId", value: "4" };
  const ref = { type: "ref/resource", uri: `reach://web.resources/${TEMPLATE}` };
  expect((await client.complete({ ref, argument })).completion.values).toEqual(["4"]);

  expect((await client.readResource({ uri: "note://c" })).contents).toEqual([
    { uri: "note://c", text: "about note://c" },
  ]);
  await expect(client.readResource({ uri: DOCUMENT })).rejects.toThrow(`one of: ${atLocal}, ${atWeb}`);
  await expect(client.readResource({ uri: "other://secret" })).rejects.toThrow("No server");
  await expect(client.getPrompt({ name: "simple-prompt" })).rejects.toThrow("local__simple-prompt, web__simple-prompt");
  expect(notes.asked).toEqual(["note://c"]);

  const colleague = await connect(["web.*"]);
  expect(JSON.stringify(await colleague.client.listResources())).not.toContain("mine");
  await expect(colleague.client.readResource({ uri: content[0].uri })).rejects.toMatchObject({ code: -32602 });
});

test("rights go by name, every request is a call with a budget, and none runs a tool or answers an intent", async () => {
  const { agent, client } = await connect(["web.get-resource-links", "notes.resources"]);
  expect((await client.listPrompts()).prompts).toEqual([]);
  const link = (await callTool(client, "web__get-resource-links", { count: 1 })).content[1];
  const denied = { data: { error: { reason: "permission_denied" } } };
  await expect(client.readResource({ uri: link.uri })).rejects.toMatchObject(denied);
  await expect(client.getPrompt({ name: "web__simple-prompt" })).rejects.toMatchObject(denied);
  expect((await client.listen({ resourceSubscriptions: [link.uri] })).honoredFilter).toEqual({});
  expect((await client.listTools()).tools.map(({ name }: Loose) => name).slice(4)).toEqual(["web__get-resource-links"]);

  const { operator } = reach;
  const prompting = { method: "completion/complete", ref: { type: "ref/prompt", name: "completable-prompt" } };
  for (const params of [{ method: "tools/call", name: "echo" }, prompting])
    expect((await operator.invoke({ capability: "web.resources", params })).body.error.reason).toBe("invalid_params");
  const routed = await operator.post("/v1/route", { intent: "Lists and reads the resources of an MCP server." });
  expect(routed.text).not.toMatch(/\.(resources|prompts)"/);

  await operator.apply([{ policy: { agents: { thrifty: { budgets: [{ calls: 1, per: "day" }] } } } }]);
  const thrifty = await connectMcp(`${reach.url}/mcp`, (await reach.agent("thrifty", { scopes: ["notes.*"] })).token);
  await thrifty.readResource({ uri: "note://a" });
  await expect(thrifty.listResources()).rejects.toMatchObject({ data: { error: { reason: "budget_exceeded" } } });
  const audit = async (name: string) => (await operator.cli("audit", "--agent", name)).stdout;
  await expect.poll(() => audit("thrifty")).toMatch(/notes\.resources.*allowed/);
  await expect.poll(() => audit(agent.name)).toMatch(/web\.prompts.*permission_denied/);
});

test("a server that is down is left out of a list and named, and one with no prefix is named after itself", async () => {
  const yaml = await yamlOf(notesUrl);
  expect(yaml).toContain("name: Note_pad.resources");
  const { url } = tool.endpoint("down", (_, response) => void response.writeHead(200).end("not MCP"));
  await reach.operator.apply(`${yaml.replace(notesUrl, url)}max_attempts: 1\n`);
  const { client } = await connect(["Note_pad.*", "web.*"]);
  const { resources, _meta } = await client.listResources();
  expect([resources.length, Object.keys(_meta["reach/left_out"])]).toEqual([7, ["Note_pad.resources"]]);
});

test.each(REVISIONS)("in %s, a tool set holds only its own, and its changes are announced", async (revision) => {
  const own = `set${revision}`;
  const declare = (name: string, description = "Is here") =>
    reach.operator.apply([{ name: `${own}.${name}`, description, effect: "read", endpoint: tool.endpoint("set") }]);
  await declare("in.first");
  const { agent, client, heard } = await connect(["*"], revision, `/mcp/?only=${own}.in.*,web.echo`);
  const subscription = revision === MODERN && (await client.listen({ toolsListChanged: true }));
  const names = async () =>
    (await client.listTools()).tools.map(({ name }: Loose) => name.replaceAll("__", ".")).slice(4);
  expect(await names()).toEqual([`${own}.in.first`, "web.echo"]);
  expect((await client.listResources()).resources).toEqual([]);
  for (const [name, args] of [["web__get-tiny-image"], ["reach_invoke", { capability: "web.get-tiny-image" }]] as const)
    expect((await callTool(client, name, args)).structuredContent.error.message).toContain("outside the `only`");
  expect(JSON.stringify(await callTool(client, "reach_search", { intent: "sum two numbers" }))).not.toContain(
    "get-sum",
  );
  expect((await agent.post("/mcp?only=", {})).body.error.message).toContain("?only=orders.*");

  await declare("out");
  await declare("in.second");
  await expect.poll(() => heard).toEqual(["tools/list_changed"]);
  expect(await names()).toContain(`${own}.in.second`);
  await declare("in.first", "Says something else");
  await expect.poll(() => heard).toHaveLength(2);
  await reach.operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: agent.name } });
  if (subscription) expect(await subscription.closed).toBe("graceful");
});

test("reach mcp passes on a tool set, resources and the notice of a new right", async () => {
  const agent = await reach.agent("bridged", { scopes: ["notes.*"] });
  const client = newClient(OLDER);
  const [args, env] = [
    [CLI, "mcp", "--only", "notes.*,web.prompts"],
    { REACH_URL: reach.url, REACH_TOKEN: agent.token },
  ];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env }));
  const heard = vi.fn();
  client.setNotificationHandler("notifications/prompts/list_changed", heard);
  expect((await client.readResource({ uri: "note://a" })).contents).toHaveLength(1);
  await reach.operator.apply([{ policy: { agents: { bridged: { scopes: ["*"] } } } }]);
  await vi.waitUntil(() => heard.mock.calls.length, { timeout: 60_000 });
  expect((await client.listPrompts()).prompts).toHaveLength(4);
});

test("a plain tool's schema is one that clients accept, and its arguments arrive under the declared keys", async () => {
  const rows = { type: "array", items: { type: "object", properties: { "@id": { type: ["string", "null"] } } } };
  const input_schema = {
    type: "object",
    properties: { "filter[colour]": { type: "string" }, rows, tags: { type: "array" } },
    oneOf: ["id", "$name"].map((key) => ({ properties: { [key]: { type: "string" } }, required: [key] })),
  };
  const endpoint = tool.endpoint("find");
  await reach.operator.apply([{ name: "find", description: "Find", effect: "write", input_schema, endpoint }]);
  const { client } = await connect(["find"]);
  const text = { type: "string" };
  const [id] = Object.keys((await client.listTools()).tools[4].inputSchema.properties.rows.items.properties) as [
    string,
  ];
  expect((await client.listTools()).tools[4]).toMatchObject({
    annotations: { readOnlyHint: false, destructiveHint: false },
    inputSchema: {
      description: "Give id, or name.",
      properties: { filter_colour: text, id: text, name: text, tags: { type: "array", items: {} } },
    },
  });
  const args = { filter_colour: "red", name: "n", rows: [{ [id]: null, name: "kept" }] };
  const params = { "filter[colour]": "red", $name: "n", rows: [{ "@id": null, name: "kept" }] };
  for (const sent of [args, params]) expect((await callTool(client, "find", sent)).structuredContent).toEqual(params);
  for (const sent of [
    { ...args, id: "both" },
    { ...args, "filter[colour]": "blue" },
  ])
    expect((await callTool(client, "find", sent)).isError).toBe(true);
  expect(tool.received("find")).toHaveLength(2);
});
