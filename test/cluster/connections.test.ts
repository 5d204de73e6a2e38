import { randomUUID } from "node:crypto";
import {
  Client,
  type ClientOptions,
  StreamableHTTPClientTransport,
  UrlElicitationRequiredError,
} from "@modelcontextprotocol/client";
import { Etcd3 } from "etcd3";
import { createRemoteJWKSet, jwtVerify } from "jose";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { chromiumPath, HOW_TO_GET_CHROMIUM, launchChromium } from "../../scripts/chromium.mjs";
import { startBalancer } from "../support/balancer.js";
import { startIssuer, type TestIssuer } from "../support/issuer.js";
import { newPerson, signInMcpClient } from "../support/mcp-sign-in.js";
import { authorizeAt, type PersonalUpstream, startPersonalUpstream } from "../support/personal-upstream.js";
import { skipBecause } from "../support/programs.js";
import { pythonWithMcp, signInPythonClient } from "../support/python-mcp.js";
import { type Agent, clusterConfig, onCluster, startReach, type TestReach } from "../support/reach.js";
import { latch, startTool, type TestTool } from "../support/tool.js";
import { reasonOf } from "../trust/support.js";
import { outcome, range, readiness, reconfigure, showsWithinASecond } from "./support.js";

let stores: Awaited<ReturnType<typeof clusterConfig>>;
let issuer: TestIssuer;
let notes: PersonalUpstream;
let tool: TestTool;
let front: Awaited<ReturnType<typeof startBalancer>>;
let publicUrl: string;
let a: TestReach;
let b: TestReach;

beforeAll(async () => {
  if (!onCluster) return;
  const targets: string[] = [];
  front = await startBalancer(targets);
  publicUrl = front.url;
  const redirectUris = ["connections", "oauth"].map((path) => `${publicUrl}/${path}/callback`);
  [stores, issuer, notes, tool] = await Promise.all([
    clusterConfig(),
    startIssuer({ redirectUris }),
    startPersonalUpstream(),
    startTool(),
  ]);
  const { client_id, client_secret } = issuer.settings;
  const under = (url: string) => ({ agents: ["*"], url_prefixes: [url] });
  const exchange = {
    issuer: issuer.url,
    client_id,
    client_secret,
    token_url: tool.endpoint("sts", answerExchange).url,
  };
  const config = {
    ...stores,
    public_url: publicUrl,
    log_level: "debug",
    // People's names can then also be given to tokens.
    access: { oidc: [{ ...issuer.settings, agent_prefix: "staff-" }] },
    credentials: {
      notes: { type: "personal_oauth", ...under(notes.url) },
      crm: { type: "personal_key", header: "X-Api-Key", ...under(`${tool.url}/crm`) },
      payroll: { type: "token_exchange", ...exchange, audience: "payroll", ...under(`${tool.url}/payroll`) },
      impostor: { type: "personal_oauth", ...under(`${tool.url}/impostor`) },
    },
  };
  [a, b] = await Promise.all([startReach({ config }), startReach({ config })]);
  targets.push(a.url, b.url);
  const served = (name: string, credential: string, handler: Parameters<TestTool["endpoint"]>[1]) => ({
    name,
    description: name,
    auth_required: false,
    endpoint: { ...tool.endpoint(name, handler), credential },
  });
  await a.operator.apply([
    served("crm", "crm", ({ headers }) => ({ echo: headers["x-api-key"] })),
    served("payroll", "payroll", () => ({})),
    {
      ...served("slow", "crm", undefined),
      max_concurrency: 1,
      endpoint: { ...tool.endpoint("crm/slow", () => held), credential: "crm" },
    },
    {
      name: "notes",
      description: "List my notes",
      effect: "read",
      auth_required: false,
      endpoint: { type: "mcp", url: notes.url, tool: "mine", credential: "notes" },
    },
  ]);
  await vi.waitUntil(async () => outcome(await call(b.operator, "notes")) === "connection_required", 60_000);
});
afterAll(async () => {
  await Promise.all([a, b].map((replica) => replica?.stop()));
  await Promise.all([front?.close(), tool?.stop(), issuer?.close(), notes?.close()]);
});

let held: Promise<object> | object = {};

/** A token service that takes the issuer's JWTs and its opaque tokens. */
const answerExchange: NonNullable<Parameters<TestTool["endpoint"]>[1]> = async ({ text }) => {
  const form = new URLSearchParams(text);
  const token = form.get("subject_token") as string;
  const { sub } = token.includes(".")
    ? (await jwtVerify(token, createRemoteJWKSet(new URL("/jwks", issuer.url)))).payload
    : await (await fetch(`${issuer.url}/me`, { headers: { authorization: `Bearer ${token}` } })).json();
  return { access_token: `${form.get("audience")}-for-${sub}`, token_type: "Bearer", expires_in: 600 };
};

/** One person, at each replica. */
async function person(name: string): Promise<[Agent, Agent]> {
  const jwt = await issuer.jwt(name);
  return [a.as(jwt), b.as(jwt)];
}

const rpcOf = (agent: Agent) => agent.client.rpc.connection;
const call = (agent: Agent, capability: string) => agent.invoke({ capability });
const accountOf = async (agent: Agent) => (await call(agent, "notes")).body.content?.account;
const setKey = (agent: Agent, key: string) => rpcOf(agent).setConnectionKey({ target: { credential: "crm" }, key });

async function authorize(agent: Agent, credential: string, form: Record<string, string>): Promise<string> {
  return authorizeAt((await rpcOf(agent).startConnection({ target: { credential } })).authorizationUrl, form);
}

async function connected(name: string): Promise<[Agent, Agent]> {
  const both = await person(name);
  await rpcOf(both[1]).finishConnection({ query: await authorize(both[0], "notes", { account: name }) });
  return both;
}

async function storedConnections(): Promise<string[]> {
  const etcd = new Etcd3({ hosts: stores.etcd.urls });
  const all = await etcd.getAll().prefix(stores.etcd.prefix).strings();
  etcd.close();
  return Object.entries(all).flatMap(([key, value]) => (key.includes("/connection/made/") ? value : []));
}

test("a call is refused with a link that only its own caller can complete", async () => {
  const [[ann], [, bob]] = await Promise.all([person("ann"), person("bob")]);
  const { status, body } = await call(ann, "notes");
  expect([status, body.error.reason, body.error.credential]).toEqual([403, "connection_required", "notes"]);
  const [page, query] = body.error.connect_url.split("?");
  expect(page).toBe(`${publicUrl}/#/connections`);
  const target = { credential: "notes", owner: new URLSearchParams(query).get("for") as string };
  expect(await reasonOf(rpcOf(bob).startConnection({ target }))).toBe("permission_denied");

  // Ann passes the authorization's own address on, and Bob's browser comes back with a code for his account.
  const bobsAnswer = await authorize(ann, "notes", { account: "bob" });
  expect(await reasonOf(rpcOf(bob).finishConnection({ query: bobsAnswer }))).toBe("not_found");
  expect(await reasonOf(rpcOf(ann).finishConnection({ query: bobsAnswer }))).toBe("not_found");

  // Nor can she sign his tab in as herself.
  const { token } = await ann.client.rpc.console.signIn(await ann.client.rpc.console.createSignInCode({}));
  expect(await reasonOf(rpcOf(a.as(token)).startConnection({ target }))).toBe("permission_denied");

  const declined = rpcOf(ann).finishConnection({ query: await authorize(ann, "notes", { account: "" }) });
  await expect(declined).rejects.toThrow("answered access_denied");
  const mixedUp = (await authorize(ann, "notes", { account: "ann" })).replace(/iss=[^&]+/, "iss=https://other.example");
  await expect(rpcOf(ann).finishConnection({ query: mixedUp })).rejects.toThrow("cannot be used");
  expect([outcome(await call(ann, "notes")), outcome(await call(bob, "notes"))]).toEqual([
    "connection_required",
    "connection_required",
  ]);
});

test("two people each see their own data in their own session, and two replicas refresh a token once", async () => {
  const cat = await connected("cat");
  const { registrations } = notes.state;
  const dan = await connected("dan");
  expect(notes.state.registrations).toBe(registrations);
  const seen = async () => Promise.all([...cat, ...dan].map(async (one) => (await call(one, "notes")).body.content));
  const before = await seen();
  expect(before.map(({ account }) => account)).toEqual(["cat", "cat", "dan", "dan"]);
  expect(new Set(before.map(({ session }) => session)).size).toBe(4);
  expect(before[0].sent).toBe("[redacted]");

  // The second round works only if the rotated refresh token was stored, and the first was never used again.
  for (const round of [1, 2]) {
    await notes.end("cat", "tokens");
    expect((await call(cat[0], "notes")).body.error).toMatchObject({
      reason: "provider_unauthorized",
      message: expect.stringContaining("connect your account again"),
    });
    await rpcOf(cat[1]).listConnections({});
    const [asked, answer] = [latch(), latch<undefined>()];
    notes.state.beforeToken = () => {
      asked.open();
      return answer.opened;
    };
    const calls = range(12).map((index) => accountOf(cat[index % 2]));
    await asked.opened;
    expect(await Promise.all(dan.map(accountOf))).toEqual(["dan", "dan"]);
    answer.open(undefined);
    expect(await Promise.all(calls)).toEqual(Array(12).fill("cat"));
    expect(notes.state.refreshes.filter((account) => account === "cat")).toHaveLength(round);
  }
  expect(await seen()).toEqual(before);
});

const NOTES = { name: "reach_invoke", arguments: { capability: "notes" } };
const OPENS_LINKS = { capabilities: { elicitation: { url: {} } } };
const MODERN = { ...OPENS_LINKS, versionNegotiation: { mode: "auto" } } as const;

async function mcpClient(token: string, options: ClientOptions, url = publicUrl): Promise<Client> {
  const client = new Client({ name: "test", version: "1" }, options);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }));
  onTestFinished(() => client.close());
  return client;
}

test("on /mcp the link is a URL elicitation for a client that has it, in both revisions", async () => {
  const jwt = await issuer.jwt("pam");
  const [plain, older, newer] = await Promise.all([{}, OPENS_LINKS, MODERN].map((options) => mcpClient(jwt, options)));
  const asked: object[] = [];
  newer.setRequestHandler("elicitation/create", ({ params }) => {
    asked.push(params);
    return { action: "decline" };
  });
  const { error } = (await plain.callTool(NOTES)).structuredContent as { error: Record<string, string> };
  expect(error.reason).toBe("connection_required");
  const link = { mode: "url", url: error.connect_url };
  const thrown = await older.callTool(NOTES).catch((failure) => failure);
  expect(thrown).toBeInstanceOf(UrlElicitationRequiredError);
  expect(thrown.elicitations).toMatchObject([link]);
  expect(await newer.callTool(NOTES)).toMatchObject({ isError: true, structuredContent: { error } });
  expect(asked).toMatchObject([link]);
});

describe.skipIf(!chromiumPath && skipBecause(HOW_TO_GET_CHROMIUM))("in a browser", () => {
  let browser: Browser;
  beforeAll(async () => {
    if (onCluster) browser = await launchChromium();
  });
  afterAll(() => browser?.close());

  const press = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true }).last().click();

  async function followLink(page: Page, link: string, account: string): Promise<void> {
    await page.goto(link);
    await press(page, /^Sign in with/);
    await press(page, "Connect");
    await page.getByLabel("Account").fill(account);
    await press(page, "Allow");
    await page.getByText("Connected", { exact: true }).waitFor();
    await expect.poll(() => page.url()).toBe(`${publicUrl}/?tenant=default#/connections?connect=notes`);
  }

  test("a tab that was handed a token's sign-in connects nothing that it did not begin", async () => {
    const [{ page }, holder] = await Promise.all([newPerson(browser, "sam"), a.agent("holder")]);
    const answer = await authorize(holder, "notes", { account: "sam" });
    await page.goto(`${publicUrl}/#code=${(await holder.client.rpc.console.createSignInCode({})).code}`);
    await page.getByRole("navigation").first().waitFor();
    await page.goto(`${publicUrl}/connections/callback?${answer}`);
    await page.getByText("This tab did not begin that authorization").waitFor();
    expect(await reasonOf(rpcOf(holder).finishConnection({ query: answer }))).toBe("not_found");
    expect(outcome(await call(holder, "notes"))).toBe("connection_required");
    const { token } = await holder.client.rpc.console.signIn(await holder.client.rpc.console.createSignInCode({}));
    expect(await reasonOf(setKey(a.as(token), "key-of-sam"))).toBe("permission_denied");
  });

  test.skipIf(!pythonWithMcp())("the official clients, signed in, each see their own person's data", async () => {
    const [quinn, rita] = await Promise.all([newPerson(browser, "quinn"), newPerson(browser, "rita")]);
    const typescript = await signInMcpClient(`${publicUrl}/mcp`, quinn, MODERN);
    onTestFinished(() => typescript.client.close());
    const python = await signInPythonClient(`${publicUrl}/mcp`, rita);

    // The client retries at once, and that one call goes through when the person has connected.
    let following: Promise<void> | undefined;
    typescript.client.setRequestHandler("elicitation/create", ({ params }) => {
      following = followLink(quinn.page, (params as { url: string }).url, "quinn");
      return { action: "accept" };
    });
    const first = await typescript.client.callTool(NOTES);
    await following;
    expect(first.structuredContent).toMatchObject({ content: { account: "quinn" } });

    const { connect_url: link } = (await python.callTool(NOTES)).structuredContent.error;
    await quinn.page.goto(link);
    await quinn.page.getByText("This link is for someone else").waitFor();
    await followLink(rita.page, link, "rita");

    const accountsSeen = async () => {
      const results = [];
      for (const _ of [a, b]) results.push(await typescript.client.callTool(NOTES), await python.callTool(NOTES));
      return results.map(({ structuredContent }) => structuredContent.content?.account);
    };
    expect(await accountsSeen()).toEqual(["quinn", "rita", "quinn", "rita"]);

    // Their sign-ins at Reach and their tokens at the upstream are all refreshed.
    for (const client of [typescript, python]) client.spoilAccessToken();
    for (const account of ["quinn", "rita"]) await notes.end(account, "tokens");
    await expect.poll(accountsSeen).toEqual(["quinn", "rita", "quinn", "rita"]);
    expect(notes.state.refreshes.filter((account) => /quinn|rita/.test(account)).sort()).toEqual(["quinn", "rita"]);

    await rita.page.goto(`${publicUrl}/#/connections?connect=crm`);
    await press(rita.page, "Enter a key");
    await rita.page.getByLabel("Key", { exact: true }).fill("key-of-rita");
    await press(rita.page, "Save");
    await rita.page.getByText("Connected", { exact: true }).waitFor();
    const crm = async () => (await python.callTool({ ...NOTES, arguments: { capability: "crm" } })).structuredContent;
    expect(await crm()).toMatchObject({ status: "success" });
    expect(tool.received("crm").at(-1)?.headers["x-api-key"]).toBe("key-of-rita");
    await press(rita.page, "Disconnect");
    await rita.page.getByRole("dialog").getByRole("button", { name: "Disconnect" }).click();
    await expect.poll(crm).toMatchObject({ error: { reason: "connection_required" } });
  });
});

test("a token is renewed before it expires, through an outage, until its grant is ended", async () => {
  notes.state.tokenSeconds = 2;
  const [eve] = await connected("eve");
  notes.state.tokenSeconds = 3600;
  notes.state.beforeToken = async () => 503;
  await expect.poll(async () => (await call(eve, "notes")).body.error?.message).toMatch(/is not available: .* 503/);
  notes.state.beforeToken = undefined;
  await expect.poll(() => accountOf(eve)).toBe("eve");

  await notes.end("eve", "grants");
  expect(outcome(await call(eve, "notes"))).toBe("failed");
  expect(outcome(await call(eve, "notes"))).toBe("connection_required");
  const { rows } = await a.operator.client.rpc.admin.listAudit({ agent: "staff-eve" });
  expect(rows.map(({ action }) => action)).toEqual(expect.arrayContaining(["connection.create", "connection.end"]));
});

test("a key is its owner's alone, whoever else has the name", async () => {
  const [[fay, fayAtB], namesake] = await Promise.all([person("fay"), a.agent("staff-fay", { roles: ["admin"] })]);
  for (const bad of ["short", "two\nlines of it", "密钥密钥密钥密钥", "k".repeat(4097), "\\".repeat(64)])
    expect(await reasonOf(setKey(fay, bad))).toBe("invalid_request");
  await setKey(fay, "-/".repeat(2048));
  expect((await call(fay, "crm")).body.content).toEqual({ echo: "[redacted]" });
  await setKey(fay, " key-of-fay\r\n");
  // A list brings the other replica up to date, which may still hold the key before.
  await rpcOf(fayAtB).listConnections({});
  expect((await call(fayAtB, "crm")).body.content).toEqual({ echo: "[redacted]" });
  expect(tool.received("crm").at(-1)?.headers["x-api-key"]).toBe("key-of-fay");
  expect(outcome(await call(namesake, "crm"))).toBe("connection_required");

  await setKey(namesake, "key-of-a-token");
  expect(outcome(await call(namesake, "crm"))).toBe("success");
  expect(outcome(await call(await a.agent("staff-fay"), "crm"))).toBe("connection_required");

  expect((await fay.cli("connections")).stdout).toMatch(/crm +personal_key +connected/);
  expect((await fay.cli("connections", "remove", "crm")).stdout).toBe("Removed crm.\n");
  expect(await showsWithinASecond(async () => outcome(await call(fayAtB, "crm")) === "connection_required")).toBe(true);
});

test("each queued call uses its own caller's key, and fails if that has gone", async () => {
  const people = await Promise.all(["gil", "hal", "ivy"].map(person));
  await Promise.all(people.map(([one], index) => setKey(one, `queued-key-${index}`)));
  const release = latch<object>();
  held = release.opened;
  const dispatch = (one: Agent, request_id: string) => one.post("/v1/dispatch", { capability: "slow", request_id });
  await dispatch(people[0][0], "first");
  await expect.poll(() => tool.received("crm/slow")).toHaveLength(1);
  for (const [index, both] of people.entries()) expect(outcome(await dispatch(both[1], `q${index}`))).toBe("queued");
  const [{ id }] = (await rpcOf(people[2][0]).listConnections({})).connections;
  await rpcOf(a.operator).deleteConnection({ id });
  await rpcOf(b.operator).listConnections({});
  release.open({});
  const receipts = () => Promise.all(people.map(async ([one], index) => (await one.get(`/v1/calls/q${index}`)).body));
  await expect
    .poll(receipts)
    .toMatchObject([
      { status: "success" },
      { status: "success" },
      { status: "failed", error: { reason: "connection_required" } },
    ]);
  const sent = tool.received("crm/slow").map(({ headers }) => `${headers["reach-agent"]} ${headers["x-api-key"]}`);
  expect(sent.sort()).toEqual(["staff-gil queued-key-0", "staff-gil queued-key-0", "staff-hal queued-key-1"]);
});

test("the issuer's token is exchanged: one that the caller brings, or one from a link", async () => {
  const jon = await person("jon");
  const answers = await Promise.all(range(6).map((index) => call(jon[index % 2], "payroll")));
  expect(answers.map(outcome)).toEqual(Array(6).fill("success"));
  expect(tool.received("sts").map(({ text }) => Object.fromEntries(new URLSearchParams(text)))).toEqual([
    expect.objectContaining({
      grant_type: "urn:ietf:params:oauth:grant-type:token-exchange",
      subject_token: jon[0].token,
      audience: "payroll",
    }),
  ]);

  const script = await a.agent("script");
  expect(outcome(await call(script, "payroll"))).toBe("connection_required");
  await rpcOf(script).finishConnection({ query: await authorize(script, "payroll", { name: "kim" }) });
  expect(outcome(await call(b.as(script.token), "payroll"))).toBe("success");
  expect(tool.received("payroll").map(({ headers }) => headers.authorization)).toEqual([
    ...Array(6).fill("Bearer payroll-for-jon"),
    "Bearer payroll-for-kim",
  ]);
});

test("an upstream cannot pose as another, or send Reach to a private host", async () => {
  const describe = (metadata: object) => {
    const { url } = tool.endpoint("about", () => metadata);
    const challenge = { "www-authenticate": `Bearer resource_metadata="${url}"` };
    tool.endpoint("impostor", (_, response) => void response.writeHead(401, challenge).end());
    return rpcOf(a.operator).startConnection({ target: { credential: "impostor" } });
  };
  await expect(describe({ resource: notes.url, authorization_servers: [notes.issuer] })).rejects.toThrow(
    "does not cover",
  );
  const elsewhere = notes.issuer.replace("127.0.0.1", "localhost");
  await expect(describe({ resource: `${tool.url}/impostor`, authorization_servers: [elsewhere] })).rejects.toThrow(
    "neither its own host nor a public HTTPS one",
  );
});

test("an admin imports with their own connection, and resources are each caller's too", async () => {
  const importNotes = () =>
    a.operator.cli("import", "mcp", notes.url, "--prefix", "n", "--credential", "notes", "--as-me");
  const unconnected = rpcOf(a.operator).listUpstreamTools({ credential: "notes", url: notes.url });
  expect(await reasonOf(unconnected)).toBe("connection_required");
  await rpcOf(a.operator).finishConnection({ query: await authorize(a.operator, "notes", { account: "boss" }) });
  await a.operator.apply((await importNotes()).stdout);
  expect((await call(a.operator, "n.mine")).body.content.account).toBe("boss");

  const reader = await a.agent("reader", { scopes: ["n.*"] });
  const client = await mcpClient(reader.token, {}, a.url);
  expect(await client.listResources()).toMatchObject({
    resources: [],
    _meta: { "reach/left_out": { "n.resources": expect.stringContaining("connect=notes") } },
  });
  await rpcOf(reader).finishConnection({ query: await authorize(reader, "notes", { account: "reader" }) });
  const [{ uri }] = (await client.listResources()).resources;
  const readers = [client, await mcpClient(a.operator.token, {}, a.url)];
  expect(await Promise.all(readers.map(async (one) => (await one.readResource({ uri })).contents))).toMatchObject([
    [{ text: "A note of reader" }],
    [{ text: "A note of boss" }],
  ]);
  const elsewhere = rpcOf(a.operator).listUpstreamTools({ credential: "notes", url: `${tool.url}/crm` });
  expect(await reasonOf(elsewhere)).toBe("permission_denied");
});

test("removing a person deletes their connections and revokes their tokens", async () => {
  await connected("lee");
  const [stored, { revocations }] = [(await storedConnections()).length, notes.state];
  await a.operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: "staff-lee" } });
  await expect.poll(storedConnections).toHaveLength(stored - 1);
  await expect.poll(() => notes.state.revocations).toBe(revocations + 1);
});

test("a connection does not follow its credential to another address", async () => {
  const [max] = await person("max");
  await setKey(max, "key-of-max");
  const { binding } = (await rpcOf(max).listConnections({})).credentials[1];
  await reconfigure(a, ({ credentials }) => credentials.crm.url_prefixes.push(`${tool.url}/moved`));
  await a.operator.apply({
    name: "crm",
    description: "crm",
    auth_required: false,
    endpoint: { ...tool.endpoint("moved"), credential: "crm" },
  });
  expect(outcome(await call(max, "crm"))).toBe("connection_required");
  const asShown = rpcOf(max).setConnectionKey({ target: { credential: "crm", binding }, key: "key-of-max" });
  await expect(asShown).rejects.toThrow("have changed");
  expect(tool.received("moved")).toEqual([]);
});

test("a replica that lacks the new secret key stays ready when a connection changes", async () => {
  const old = await connected("ned");
  const secret_key = randomUUID();
  await reconfigure(a, (config) => Object.assign(config, { secret_key }));
  const [fresh, freshAtB] = await person("oli");
  await rpcOf(fresh).finishConnection({ query: await authorize(fresh, "notes", { account: "oli" }) });
  expect(outcome(await call(freshAtB, "notes"))).toBe("store_unavailable");
  expect([await readiness(b), await accountOf(old[1])]).toEqual([200, "ned"]);
  await reconfigure(b, (config) => Object.assign(config, { secret_key }));
  expect(await accountOf(freshAtB)).toBe("oli");
});

test("no key or token is in etcd, a log, the audit or a list", async () => {
  const stored = await storedConnections();
  expect(stored.length).toBeGreaterThan(5);
  expect(stored.filter((value) => !value.startsWith("sealed "))).toEqual([]);
  const shown = await Promise.all([
    a.operator.post("/reach.v1.ConnectionService/ListConnections", { wholeTenant: true }),
    a.operator.post("/reach.v1.AdminService/ListAudit", { pageSize: 1000 }),
  ]);
  for (const { text } of shown) expect(text).toContain("staff-cat");
  const everything = [a.output(), b.output(), ...shown.map(({ text }) => text)].join();
  const secrets = [...notes.tokens, "key-of-", "queued-key-", "payroll-for-", issuer.settings.client_secret];
  expect(secrets.filter((secret) => everything.includes(secret))).toEqual([]);
});
