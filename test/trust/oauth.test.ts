import { hash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:http2";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { selfSigned } from "../support/certificate.js";
import { useNetwork } from "../support/network.js";
import type { Agent } from "../support/reach.js";
import { reasonOf } from "./support.js";

const REDIRECT = "http://127.0.0.1:1/callback";
const VERIFIER = "v".repeat(43);

const folder = mkdtempSync(join(tmpdir(), "reach-oauth-"));
const tls = selfSigned(folder);
const documents = new Map<string, object>();
const fetched: string[] = [];
/** Two hosts of clients' documents, of which only the first is in the configuration. */
const hosts = [1, 2].map(() =>
  createServer({ cert: readFileSync(tls.cert_file), key: readFileSync(tls.key_file) }, (request, response) => {
    const url = `https://${request.headers.host}${request.url}`;
    fetched.push(url);
    if (documents.has(url)) response.end(JSON.stringify(documents.get(url)));
    else response.writeHead(302, { location: "/client.json" }).end();
  }),
);
const hostOf = (index: number) => `127.0.0.1:${(hosts[index].address() as AddressInfo).port}`;
beforeAll(() => Promise.all(hosts.map((host) => once(host.listen(0, "127.0.0.1"), "listening"))));
afterAll(() => {
  for (const host of hosts) host.close().closeAllConnections();
  rmSync(folder, { recursive: true });
});

const net = useNetwork(() => ({
  config: { ca_file: tls.cert_file, access: { sign_in: { client_hosts: [hostOf(0)], refresh_repeat_seconds: 0 } } },
}));

type Fields = Record<string, string>;

async function post(path: string, body: string | Fields) {
  const sent = typeof body === "string" ? body : new URLSearchParams(body);
  const answer = await fetch(net.reach.url + path, { method: "POST", body: sent });
  return { status: answer.status, ...JSON.parse((await answer.text()) || "{}") };
}

const register = (more = {}) => post("/oauth/register", JSON.stringify({ redirect_uris: [REDIRECT], ...more }));

/** What a browser gets from the authorization endpoint. */
async function authorize(client_id: string, more: Fields = {}) {
  const code_challenge = hash("sha256", VERIFIER, "base64url");
  const fixed = { response_type: "code", redirect_uri: REDIRECT, state: "s", code_challenge_method: "S256" };
  const query = new URLSearchParams({ ...fixed, client_id, code_challenge, ...more });
  const answer = await fetch(`${net.reach.url}/oauth/authorize?${query}`, { redirect: "manual" });
  const location = answer.headers.get("location");
  const cookie = answer.headers
    .getSetCookie()
    .map((one) => one.split(";")[0])
    .join("; ");
  return {
    status: answer.status,
    text: await answer.text(),
    location,
    cookie,
    request: location?.split("request=")[1],
  };
}

/** Where the browser that opens a decision is sent. */
async function resume(path: string, cookie: string): Promise<URLSearchParams | undefined> {
  const answer = await fetch(net.reach.url + path, { redirect: "manual", headers: { cookie } });
  return URL.parse(answer.headers.get("location") ?? "")?.searchParams;
}

async function codeFor(person: Agent, client_id: string, more?: Fields): Promise<string> {
  const { request, cookie } = await authorize(client_id, more);
  const { path } = await person.client.rpc.console.decideClientRequest({ request, allow: true });
  return (await resume(path, cookie))?.get("code") as string;
}

const redeem = (client_id: string, code: string, more = {}) =>
  post("/oauth/token", { grant_type: "authorization_code", client_id, code, code_verifier: VERIFIER, ...more });

async function signIn(person: Agent, client?: string, more?: Fields) {
  const client_id = client ?? (await register()).client_id;
  return { client_id, ...(await redeem(client_id, await codeFor(person, client_id, more))) };
}

const refresh = ({ client_id, refresh_token }: Fields) =>
  post("/oauth/token", { grant_type: "refresh_token", client_id, refresh_token });

const onMcp = (token: string, method = "tools/list", params = {}) =>
  net.reach
    .as(token)
    .post("/mcp", { jsonrpc: "2.0", id: 1, method, params }, { accept: "application/json, text/event-stream" });
const works = async (token: string) => (await onMcp(token)).status === 200;
const newPerson = (rights = {}) => net.reach.agent(`person-${randomUUID()}`, rights);

test("a 401 from /mcp leads to metadata that names the address that was used", async () => {
  const { url } = net.reach;
  for (const path of ["/mcp", "/mcp?tools=plain"]) {
    const challenge = (await fetch(url + path, { method: "POST" })).headers.get("www-authenticate") as string;
    expect(challenge).toBe(
      `Bearer resource_metadata="${url}/.well-known/oauth-protected-resource${path}", scope="reach"`,
    );
    const metadata = await (await fetch(challenge.split('"')[1])).json();
    expect(metadata).toMatchObject({ resource: url + path, authorization_servers: [url] });
  }
  expect((await onMcp("unknown")).headers.get("www-authenticate")).toMatch(/^Bearer error="invalid_token", resource_/);
});

test("an MCP client's token has its person's rights, on /mcp alone", async () => {
  await net.serve("notes.read", { effect: "read" });
  await net.serve("payroll.read", { effect: "read" });
  const { access_token } = await signIn(await newPerson({ scopes: ["notes.*"] }), undefined, { scope: "openid other" });
  const call = (capability: string) =>
    onMcp(access_token, "tools/call", { name: "reach_invoke", arguments: { capability } });
  expect((await call("notes.read")).text).toContain("success");
  expect((await call("payroll.read")).text).toContain("permission_denied");
  const elsewhere = net.reach.as(access_token);
  expect((await elsewhere.invoke({ capability: "notes.read" })).status).toBe(401);
  expect(await reasonOf(elsewhere.client.rpc.console.createSignInCode({}))).toBe("unauthenticated");

  const operators = net.reach.as((await signIn(net.reach.operator)).access_token);
  expect((await operators.post("/mcp", {}, { "reach-tenant": "other" })).status).toBe(403);
});

test.for<[string, Fields]>([
  ["no PKCE", { code_challenge: "", code_challenge_method: "" }],
  ["plain PKCE", { code_challenge_method: "plain" }],
  ["another resource", { resource: "https://other.example/mcp" }],
  ["an address that is not registered", { redirect_uri: "https://other.example/callback" }],
  ["a token in the address", { response_type: "token" }],
  ["an unknown client", { client_id: "<b>nobody</b>" }],
])("a request with %s is refused, and sends the browser nowhere", async ([, more]) => {
  const answer = await authorize((await register()).client_id, more);
  expect(answer).toMatchObject({ status: 400, location: null, text: expect.stringContaining("Reach cannot sign") });
});

test("a decision counts once, unchanged, and only in the browser that brought the request", async () => {
  const { rpc } = (await newPerson()).client;
  const { client_id } = await register({ client_name: "Notes\u202e\n app" });
  const [{ request, cookie }, other] = [await authorize(client_id), await authorize(client_id)];
  const described = await rpc.console.getClientRequest({ request });
  expect(described).toMatchObject({ clientName: "Notes app", redirectUri: REDIRECT, mcpOnly: true, documentHost: "" });
  const forged = `${other.request?.split(".")[0]}.${request?.split(".")[1]}`;
  expect(await reasonOf(rpc.console.decideClientRequest({ request: forged, allow: true }))).toBe("not_found");

  const { path } = await rpc.console.decideClientRequest({ request, allow: true });
  expect(await resume(path, "")).toBeUndefined();
  expect(await resume(path, other.cookie)).toBeUndefined();
  expect(await resume(`${path.split("?")[0]}?request=${request}`, cookie)).toBeUndefined();
  expect(Object.fromEntries((await resume(path, cookie)) ?? [])).toEqual({
    code: expect.any(String),
    state: "s",
    iss: net.reach.url,
  });
  expect((await resume(path, cookie))?.get("code") ?? null).toBeNull();

  const denied = await rpc.console.decideClientRequest({ request: other.request, allow: false });
  expect((await resume(denied.path, other.cookie))?.get("error")).toBe("access_denied");
});

test("a code needs its client and its verifier, and using it twice ends the sign-in", async () => {
  const [{ client_id }, other] = [await register(), await register()];
  const code = await codeFor(await newPerson(), client_id);
  expect(await works(code)).toBe(false);
  expect((await redeem(other.client_id, code)).error).toBe("invalid_grant");
  expect((await redeem(client_id, code, { code_verifier: "w".repeat(43) })).error).toBe("invalid_grant");
  const { access_token, refresh_token } = await redeem(client_id, code);
  expect([await works(access_token), await works(refresh_token)]).toEqual([true, false]);
  expect((await redeem(client_id, code)).error).toBe("invalid_grant");
  expect(await works(access_token)).toBe(false);
});

test("refresh tokens rotate and outlast a restart, and any spent one ends the sign-in", async () => {
  const first = await signIn(await newPerson());
  await net.reach.restart();
  let latest = first;
  for (let turn = 0; turn < 4; turn++) latest = { ...latest, ...(await refresh(latest)) };
  expect((await refresh({ ...latest, client_id: (await register()).client_id })).error).toBe("invalid_grant");
  expect([await works(first.access_token), await works(latest.access_token)]).toEqual([false, true]);
  expect((await refresh(first)).error).toBe("invalid_grant");
  expect([await works(latest.access_token), (await refresh(latest)).error]).toEqual([false, "invalid_grant"]);
  const { rows } = await net.reach.operator.client.rpc.admin.listAudit({ pageSize: 1 });
  expect(rows[0]).toMatchObject({ action: "sign_in.end", basis: expect.stringContaining("used twice") });
});

test("with no time for repeats, even the token that was spent last ends the sign-in", async () => {
  const first = await signIn(await newPerson());
  const { access_token } = await refresh(first);
  expect([await works(access_token), (await refresh(first)).error]).toEqual([true, "invalid_grant"]);
  expect(await works(access_token)).toBe(false);
});

test("the endpoints answer over HTTP/2, which browsers use under TLS", async () => {
  const { client_id, refresh_token } = await signIn(await newPerson());
  const session = connect(net.reach.url);
  onTestFinished(() => session.destroy());
  const query = `client_id=${client_id}&response_type=code&code_challenge_method=S256&code_challenge=${VERIFIER}`;
  const [asked] = await once(session.request({ ":path": `/oauth/authorize?${query}` }).resume(), "response");
  expect(asked.location).toContain(`${net.reach.url}/#/authorize?request=`);
  const form = { ":method": "POST", ":path": "/oauth/token", "content-type": "application/x-www-form-urlencoded" };
  const body = `${new URLSearchParams({ grant_type: "refresh_token", client_id, refresh_token })}`;
  const answer = await text(session.request({ ...form, "content-length": body.length }).end(body));
  expect(await works(JSON.parse(answer).access_token)).toBe(true);
});

test("a client that asked for a secret must show it, and any client can sign itself out", async () => {
  const { client_id, client_secret } = await register({ token_endpoint_auth_method: "client_secret_post" });
  const code = await codeFor(await newPerson(), client_id);
  expect((await redeem(client_id, code, { client_secret: "guess" })).error).toBe("invalid_client");
  const { access_token: token } = await redeem(client_id, code, { client_secret });
  await post("/oauth/revoke", { client_id: (await register()).client_id, token });
  expect(await works(token)).toBe(true);
  await post("/oauth/revoke", { client_id, client_secret, token });
  expect(await works(token)).toBe(false);
});

test("registration takes the addresses of real clients, refuses unsafe or long ones, and contacts nothing", async () => {
  const statusWith = async (uri: string) => (await register({ redirect_uris: [uri] })).status;
  for (const uri of [
    "cursor://anysphere.cursor-mcp/oauth/callback",
    "http://localhost:6274/cb",
    "https://app.example/cb",
  ])
    expect(await statusWith(uri), uri).toBe(201);
  for (const uri of ["javascript:alert(1)", "http://app.example/cb", "https://app.example/#x", "nothing"])
    expect(await statusWith(uri), uri).toBe(400);
  expect((await register({ redirect_uris: Array(9).fill(`https://app.example/${"x".repeat(200)}`) })).status).toBe(400);
  expect((await register({ client_name: "x".repeat(20_000) })).status).toBe(413);
  const link = `https://${hostOf(0)}/link`;
  expect((await register({ jwks_uri: link, sector_identifier_uri: link, subject_type: "pairwise" })).status).toBe(201);
  expect(fetched).not.toContain(link);

  const fields = fc.record({
    redirect_uris: fc.oneof(fc.jsonValue(), fc.array(fc.webUrl())),
    client_name: fc.jsonValue(),
  });
  const body = fc.oneof(
    fc.string(),
    fc.json(),
    fields.map((one) => JSON.stringify(one)),
  );
  const property = fc.asyncProperty(body, async (sent) => {
    expect([201, 400]).toContain((await post("/oauth/register", sent)).status);
    expect((await authorize(`dyn_12345678${Buffer.from(sent).toString("base64url")}`)).status).toBe(400);
  });
  await fc.assert(property, { seed: 18, numRuns: 30 });
});

test("a metadata document is read from a configured host, and from no other", async () => {
  const [listed, unlisted] = [0, 1].map((index) => `https://${hostOf(index)}/client.json`);
  const grant_types = ["authorization_code", "urn:ietf:params:oauth:grant-type:device_code"];
  const document = { client_name: "Editor", redirect_uris: ["http://127.0.0.1/callback"], grant_types };
  for (const url of [listed, unlisted]) documents.set(url, { ...document, client_id: url });
  documents.set(`${listed}?other`, { ...document, client_id: listed });

  const person = await newPerson();
  const described = await person.client.rpc.console.getClientRequest({ request: (await authorize(listed)).request });
  expect(described).toMatchObject({ clientName: "Editor", documentHost: hostOf(0) });
  expect(await works((await signIn(person, listed)).access_token)).toBe(true);
  expect((await authorize(unlisted)).text).toContain("access.sign_in.client_hosts does not allow");
  for (const url of [`${listed}?other`, `${listed}?moved`]) expect((await authorize(url)).status).toBe(400);
  expect(fetched.filter((url) => url.endsWith(".json"))).toEqual([listed]);
});

test("a sign-in lasts no longer than the token that allowed it", async () => {
  const { admin } = net.reach.operator.client.rpc;
  const { secret, token } = await admin.createToken({ agent: "brief", expiresIn: { seconds: 600n } });
  const tokens = await signIn(net.reach.as(secret));
  expect(tokens.expires_in).toBeLessThanOrEqual(600);
  await admin.revokeTokens({ tokens: { case: "id", value: token?.id as string } });
  expect([await works(tokens.access_token), (await refresh(tokens)).error]).toEqual([false, "invalid_grant"]);
  expect((await admin.listSignIns({ agent: "brief" })).signIns).toEqual([]);
});

test("ending a sign-in ends its streams, its queued calls and the consoles that it opened", async () => {
  const provider = await net.reach.agent("away", { provide: ["later"] });
  await provider.client.rpc.registry.register({ instanceId: "i", declaration: "{name: later, description: Later}" });
  const person = await newPerson({ scopes: ["later"] });
  const cli = net.reach.as((await signIn(person, "reach-cli")).access_token);
  const kept = await signIn(person);
  const { token: tab } = await cli.client.rpc.console.signIn(
    await cli.client.rpc.console.createSignInCode({}).then(({ code }) => ({ code })),
  );
  expect((await cli.post("/v1/dispatch", { capability: "later", request_id: "q" })).body.status).toBe("queued");
  const stream = cli.client.rpc.registry.watch({})[Symbol.asyncIterator]();
  await stream.next();

  const { signIns } = await cli.client.rpc.admin.listSignIns({});
  expect(signIns.map(({ kind, current }) => `${kind} ${current}`)).toEqual(["console false", "mcp false", "cli true"]);
  expect((await person.cli("sign-ins", "end", "--id", signIns[2].id)).stdout).toContain("Ended 1 sign-in");
  const readToEnd = async () => {
    while (!(await stream.next()).done);
  };
  expect(await reasonOf(readToEnd())).toBe("unauthenticated");
  await vi.waitUntil(async () => (await person.get("/v1/calls/q")).body.status === "failed", 60_000);
  expect(await Promise.all([cli.token, tab, kept.access_token, person.token].map(works))).toEqual([
    false,
    false,
    true,
    true,
  ]);
});

test("an agent has 20 clients signed in at most, and the one renewed longest ago gives way", async () => {
  const person = await newPerson();
  const [renewed, idle] = [await signIn(person), await signIn(person)];
  const { access_token } = await refresh(renewed);
  for (let more = 0; more < 19; more++) await signIn(person, idle.client_id);
  expect([await works(access_token), await works(idle.access_token)]).toEqual([true, false]);
  expect((await person.client.rpc.admin.listSignIns({})).total).toBe(20);
});
