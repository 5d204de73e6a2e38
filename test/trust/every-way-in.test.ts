import {
  createFileRegistry,
  type DescMethod,
  type FileRegistry,
  fromBinary,
  fromJson,
  type JsonObject,
  toJsonString,
} from "@bufbuild/protobuf";
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import { ConnectError, createClient, type Transport } from "@connectrpc/connect";
import { createAsyncIterable } from "@connectrpc/connect/protocol";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { ServerReflection } from "../../gen/grpc/reflection/v1/reflection_pb.js";
import { Period } from "../../gen/reach/v1/admin_pb.js";
import { useNetwork } from "../support/network.js";
import { authorizeAt, startPersonalUpstream } from "../support/personal-upstream.js";
import type { Agent } from "../support/reach.js";
import { federate, newTenant, reasonOf } from "./support.js";

/** All that the owner stores holds this word, and no request does. */
const SECRET = "SECRET";
const [OK, DENIED, ABSENT, NO_MATCH] = ["allowed", "permission_denied", "not_found", "no_match"];
const SHOWS = true;

/**
 * A request aimed at the owner's things, in which `$name` stands for an id; what an agent of the same tenant with no
 * rights gets; what another tenant's admin of the same name gets; and whether the owner's answer shows the secret.
 */
type Row = [request: JsonObject, colleague: string, foreigner: string, shows?: boolean];

const CALL = { capability: "vault" };
const FILE = '{"name":"vault","description":"Replaced"}';
const jsonRpc = (method: string, params: JsonObject) => ({ jsonrpc: "2.0", id: 1, method, params });

// The owner sends each request last, in this order, to show that it is well formed. So what destroys comes at the end.
// biome-ignore format: one row a line
const ROWS: Record<string, Row> = {
  "POST /v1/route": [{ intent: "open the vault" }, OK, OK, SHOWS],
  "POST /v1/invoke": [CALL, DENIED, NO_MATCH, SHOWS],
  "POST /v1/dispatch": [CALL, DENIED, NO_MATCH],
  "GET /v1/calls/r1": [{}, ABSENT, ABSENT, SHOWS],
  "GET /v1/calls/r1/signed-receipt": [{}, ABSENT, ABSENT],
  "POST /v1/calls/r1/cancel": [{}, ABSENT, ABSENT, SHOWS],
  "POST /v1/calls/r1/answer": [{ question_id: "1.1", action: "decline" }, ABSENT, ABSENT, SHOWS],
  "GET /v1/capabilities": [{}, OK, OK, SHOWS],
  "POST /mcp list": [jsonRpc("tools/list", {}), OK, OK],
  "POST /mcp call": [jsonRpc("tools/call", { name: "reach_invoke", arguments: CALL }), OK, OK, SHOWS],
  "POST /mcp resources": [jsonRpc("resources/list", {}), OK, OK],
  "POST /mcp/": [jsonRpc("tools/call", { name: "reach_invoke", arguments: CALL }), OK, OK, SHOWS],
  "GET /mcp": [{}, OK, OK],
  "GET /mcp/": [{}, OK, OK],
  "POST /a2a list": [jsonRpc("ListTasks", {}), OK, OK, SHOWS],
  "POST /a2a send": [jsonRpc("SendMessage", { message: { messageId: "m1", role: "ROLE_USER", parts: [{ text: "open the vault" }] } }), OK, OK, SHOWS],
  "InvokeService/Invoke": [CALL, DENIED, NO_MATCH, SHOWS],
  "InvokeService/Dispatch": [CALL, DENIED, NO_MATCH],
  "InvokeService/RevealCall": [{ callId: "$call" }, DENIED, ABSENT, SHOWS],
  "InvokeService/GetCall": [{ callId: "$call", withDetail: true }, ABSENT, ABSENT, SHOWS],
  "InvokeService/GetSignedReceipt": [{ callId: "$call" }, ABSENT, ABSENT],
  "InvokeService/ListCalls": [{}, OK, OK, SHOWS],
  "InvokeService/ListRefusals": [{}, OK, OK, SHOWS],
  "InvokeService/Cancel": [{ callId: "$call" }, ABSENT, ABSENT, SHOWS],
  "InvokeService/Answer": [{ callId: "$call", questionId: "1.1", action: "ANSWER_ACTION_DECLINE" }, ABSENT, ABSENT, SHOWS],
  "RouterService/Route": [{ capability: "vaults" }, OK, OK, SHOWS],
  "RouterService/Explain": [{ route: { intent: "open the vault" } }, OK, OK, SHOWS],
  "RouterService/Feedback": [{ intent: "open up", ...CALL }, ABSENT, ABSENT],
  "RouterService/ListProposals": [{}, OK, OK, SHOWS],
  "RouterService/DecideProposal": [{ id: "$proposal" }, ABSENT, ABSENT],
  "RouterService/DecideProposals": [{ ids: ["$proposal"] }, ABSENT, ABSENT],
  "RouterService/RemoveExample": [{ intent: "unlock it", ...CALL }, ABSENT, ABSENT],
  "RouterService/ListLearned": [{}, OK, OK, SHOWS],
  "RouterService/ForgetLearned": [{ agent: "boss" }, DENIED, OK],
  "ContextService/PutContext": [{ sessionId: "s", fieldsJson: "{}", baseRef: "$context" }, ABSENT, ABSENT],
  "ContextService/GetContext": [{ contextRef: "$context" }, ABSENT, ABSENT, SHOWS],
  "ContextService/ListStorage": [{}, OK, OK],
  "EventService/Publish": [{ type: "opened", dataJson: "1", ...CALL }, DENIED, ABSENT],
  "EventService/Subscribe": [{ cursor: "0", ...CALL }, DENIED, ABSENT, SHOWS],
  "EventService/CreateSubscription": [{ callbackUrl: "$url", ...CALL }, DENIED, ABSENT],
  "EventService/ListSubscriptions": [{}, OK, OK, SHOWS],
  "CallbackService/Progress": [{ callId: "$held", attempt: 1 }, ABSENT, ABSENT],
  "CallbackService/Ask": [{ callId: "$held", attempt: 1, number: 1, message: "Sure?", withdraw: true }, ABSENT, ABSENT],
  "CallbackService/Receive": [{ instanceId: "i1", concurrency: 1 }, ABSENT, ABSENT],
  "CallbackService/CompleteMany": [{ results: [{ callId: "$held", attempt: 2, outcome: "OUTCOME_SUCCESS" }] }, ABSENT, ABSENT],
  "CallbackService/Complete": [{ callId: "$held", attempt: 1, outcome: "OUTCOME_SUCCESS", contentJson: "1" }, ABSENT, ABSENT],
  "CallbackService/WatchReceipts": [{ cursor: "0", wholeTenant: true }, DENIED, OK, SHOWS],
  "CallbackService/GetWebhookSecret": [{}, OK, OK],
  "CallbackService/RotateWebhookSecret": [{}, OK, OK],
  "CallbackService/ListWebhooks": [{}, OK, OK, SHOWS],
  "CallbackService/ReplayWebhook": [{ id: "$webhook" }, ABSENT, ABSENT],
  "ReportService/GetOverview": [{}, OK, OK],
  "ReportService/GetUsage": [{}, OK, OK, SHOWS],
  "ReportService/ListOverlaps": [{}, OK, OK],
  "ReportService/ListUnmatched": [{}, OK, OK, SHOWS],
  "ConsoleService/CreateSignInCode": [{}, OK, OK],
  "ConsoleService/GetSettings": [{}, OK, OK],
  "ConsoleService/GetClientRequest": [{ request: "$clientRequest" }, OK, OK],
  "ConsoleService/DecideClientRequest": [{ request: "$clientRequest", allow: true }, OK, OK],
  "AdminService/ListSignIns": [{}, OK, OK, SHOWS],
  "AdminService/WhoAmI": [{}, OK, OK],
  "AdminService/ListTokens": [{}, DENIED, OK, SHOWS],
  "AdminService/CreateToken": [{ agent: "new", tenant: "$tenant" }, DENIED, DENIED],
  "AdminService/RotateToken": [{ id: "$token" }, DENIED, ABSENT, SHOWS],
  "AdminService/GetPolicy": [{}, DENIED, OK, SHOWS],
  "AdminService/CheckAccess": [{ agent: "*", ...CALL }, DENIED, ABSENT, SHOWS],
  "AdminService/SetBudget": [{ agent: "new", per: "PERIOD_DAY", calls: 1 }, DENIED, OK],
  "AdminService/ListBudgets": [{}, OK, OK, SHOWS],
  "AdminService/CreateTicket": [{ caller: "new", ...CALL }, DENIED, OK],
  "AdminService/ListApprovals": [{}, OK, OK, SHOWS],
  "AdminService/DecideApproval": [{ id: "$approval", grant: true }, ABSENT, ABSENT, SHOWS],
  "AdminService/ResolveCall": [{ callId: "$unknown", status: "CALL_STATUS_FAILED" }, DENIED, ABSENT, SHOWS],
  "AdminService/ListAudit": [{}, DENIED, OK, SHOWS],
  "ChannelService/ListChannels": [{}, DENIED, OK, SHOWS],
  "ChannelService/SetChannel": [{ name: "new", kind: "webhook", url: "$url" }, DENIED, OK],
  "ChannelService/TestChannel": [{ name: "desk" }, DENIED, ABSENT],
  "ChannelService/RemoveChannel": [{ name: "desk" }, DENIED, ABSENT],
  "FederationService/ListPeers": [{}, DENIED, OK, SHOWS],
  "FederationService/AddPeer": [{ name: "new", url: "$reach", token: "$peerToken" }, DENIED, OK],
  "FederationService/ListExports": [{}, DENIED, OK, SHOWS],
  "FederationService/AddExport": [{ peer: "new", patterns: ["vault"] }, DENIED, OK],
  "RegistryService/Get": [{ name: "vault" }, ABSENT, ABSENT, SHOWS],
  "RegistryService/List": [{}, OK, OK, SHOWS],
  "RegistryService/Watch": [{}, OK, OK, SHOWS],
  "RegistryService/Export": [{}, OK, OK, SHOWS],
  "RegistryService/ListPending": [{}, OK, OK, SHOWS],
  "RegistryService/DecidePending": [{ ids: ["$pending"], accept: true }, ABSENT, ABSENT],
  "RegistryService/Heartbeat": [{ instanceId: "i1" }, OK, OK],
  "RegistryService/Deregister": [{ instanceId: "i1" }, OK, OK],
  "ContextService/DeleteContext": [{ contextRef: "$context" }, OK, OK],
  "ErasureService/Erase": [{ agent: "new", confirm: true }, DENIED, OK],
  "ContextService/FreeStorage": [{ agent: "new" }, DENIED, OK],
  "EventService/DeleteSubscription": [{ id: "$subscription" }, ABSENT, ABSENT],
  "ConnectionService/ListConnections": [{}, OK, OK, SHOWS],
  "ConnectionService/ListUpstreamTools": [{ credential: "notes", url: "$notes" }, DENIED, ABSENT],
  "ConnectionService/FinishConnection": [{ query: "$answer" }, ABSENT, ABSENT],
  "ConnectionService/StartConnection": [{ target: { credential: "notes", owner: "$owner" } }, DENIED, ABSENT],
  "ConnectionService/DeleteConnection": [{ id: "$connection" }, ABSENT, ABSENT],
  "ConnectionService/SetConnectionKey": [{ target: { credential: "crm", owner: "$owner" }, key: "another key" }, DENIED, ABSENT],
  "AdminService/EndSignIns": [{ id: "$signIn" }, ABSENT, ABSENT],
  "AdminService/RevokeTokens": [{ id: "$token" }, DENIED, ABSENT],
  "FederationService/RemovePeer": [{ name: "skyways" }, DENIED, ABSENT],
  "FederationService/RemoveExport": [{ peer: "acme" }, DENIED, ABSENT],
  "RegistryService/SetEnabled": [{ selector: CALL }, DENIED, ABSENT],
  "RegistryService/SetRollout": [{ ...CALL, version: "1", percent: 100 }, ABSENT, ABSENT],
  "RegistryService/GetRollout": [CALL, ABSENT, ABSENT],
  "RegistryService/Delete": [{ selector: CALL }, ABSENT, ABSENT],
  "RegistryService/Register": [{ declaration: FILE }, DENIED, OK],
  "RegistryService/Diff": [{ files: [{ name: "f.yaml", text: FILE }], prune: true }, DENIED, OK],
  "RegistryService/Apply": [{ files: [{ name: "f.yaml", text: FILE }], prune: true }, DENIED, OK],
};

/** These take no agent's token: a peer's, or the one that a call was delivered with. */
const FOR_PEERS: Record<string, JsonObject> = {
  "FederationService/GetExported": {},
  "FederationService/SendCall": { requestId: "p1", ...CALL },
  "FederationService/FollowCall": { requestId: "p1" },
  "FederationService/SignCall": { requestId: "p1" },
};
const FOR_CODES: Record<string, JsonObject> = {
  "POST /v1/callback": { content: 1 },
  "ConsoleService/SignIn": { code: "guess" },
};

/** These are steps of signing in. An agent's token gains nothing there, and each answers with the status given. */
const FOR_SIGNING_IN: Record<string, [request: JsonObject, status: number]> = {
  "GET /oauth/authorize": [{}, 400],
  "GET /oauth/authorize/guess": [{}, 400],
  "GET /oauth/callback": [{}, 303],
  "POST /oauth/token": [{}, 400],
  "POST /oauth/revoke": [{}, 400],
  "POST /oauth/register": [{ redirect_uris: ["https://app.example/"] }, 201],
  "ConsoleService/BeginIssuerSignIn": [{ issuer: "https://other.example", consoleUrl: "https://other.example" }, 404],
  "ConsoleService/FinishIssuerSignIn": [{ issuer: "https://other.example", consoleUrl: "https://other.example" }, 404],
};

/** These concern every tenant. */
const FOR_OPERATOR = ["AdminService/ListTenants", "AdminService/ListKeys", "AdminService/RotateKeys"];

/** These take no token. */
const OPEN = [
  "GET /healthz",
  "GET /readyz",
  "GET /metrics",
  "GET /.well-known/jwks.json",
  "GET /.well-known/receipt-keys.json",
  "GET /.well-known/agent-card.json",
  "GET /.well-known/oauth-authorization-server",
  "GET /.well-known/oauth-protected-resource",
  "GET /.well-known/oauth-protected-resource/mcp",
  "GET /.well-known/oauth-protected-resource/mcp/",
  "GET /openapi.json",
  "ConsoleService/ListIssuers",
  "GET /connections/callback",
  "GET /connections/client.json",
];
/** The console's files, which are there only once it has been built. */
const STATIC = /^GET \/(assets\/[\w.-]+)?$/;
const STANDARD = /^grpc\.(health|reflection)\./;

const notes = await startPersonalUpstream();
afterAll(() => notes.close());
const personal = { tenant: "t-owners", description: SECRET, agents: ["*"], url_prefixes: [notes.url] };
const credentials = { notes: { type: "personal_oauth", ...personal }, crm: { type: "personal_key", ...personal } };
const net = useNetwork({ config: { log_level: "debug", credentials } });
const methods = new Map<string, DescMethod>();
const ids: Record<string, string> = {};
const tokens: Record<string, string> = {};
let session: Http2SessionManager;
let transport: Transport;

async function reflect(): Promise<void> {
  const ask = async (messageRequest: { case: "listServices" | "fileContainingSymbol"; value: string }) => {
    const answers = createClient(ServerReflection, transport).serverReflectionInfo(
      createAsyncIterable([{ messageRequest }]),
    );
    const all = [];
    for await (const { messageResponse } of answers) all.push(messageResponse.value);
    return all[0];
  };
  for (const { name } of (await ask({ case: "listServices", value: "" })).service) {
    if (STANDARD.test(name)) continue;
    const { fileDescriptorProto } = await ask({ case: "fileContainingSymbol", value: name });
    const files = fileDescriptorProto.map((bytes) => fromBinary(FileDescriptorProtoSchema, bytes));
    const load = (wanted: string): FileRegistry =>
      createFileRegistry(
        files.find((file) => file.name === wanted),
        (imported) => load(imported).getFile(imported),
      );
    const registry = load(files[0].name);
    for (const method of registry.getService(name)?.methods ?? [])
      methods.set(`${method.parent.name}/${method.name}`, method);
  }
}

async function authorizeNotes({ client }: Agent): Promise<string> {
  const { authorizationUrl } = await client.rpc.connection.startConnection({ target: { credential: "notes" } });
  return authorizeAt(authorizationUrl, { account: "boss" });
}

beforeAll(async () => {
  const { reach, tool } = net;
  session = new Http2SessionManager(reach.url);
  transport = createGrpcTransport({ baseUrl: reach.url, sessionManager: session });
  await reflect();
  const [owners, foreigners, partners] = await Promise.all([
    newTenant(reach, personal.tenant),
    newTenant(reach),
    newTenant(reach),
  ]);
  const { admin: owner } = owners;
  const { rpc } = owner.client;
  const clerk = await owners.agent(`${SECRET}-clerk`, { scopes: ["*"] });
  const revoked = await owners.agent("former", { roles: ["admin"] });
  await rpc.admin.revokeTokens({ tokens: { case: "agent", value: "former" } });
  const endpoint = tool.endpoint("vault", () => SECRET);
  await owner.apply([
    {
      name: "vault",
      description: `Open the vault ${SECRET}`,
      effect: "write",
      example_queries: ["open the vault"],
      endpoint,
    },
    { name: "guarded", description: SECRET, requires_ticket: true, endpoint },
    { name: "flaky", description: SECRET, endpoint: tool.endpoint("flaky", (_, response) => void response.destroy()) },
    {
      name: "slow",
      description: SECRET,
      agent: "boss",
      endpoint: tool.endpoint("slow", (_, response) => void response.writeHead(202).end()),
    },
    { policy: { roles: { [SECRET]: { scopes: ["x"] } } } },
  ]);
  const callbackUrl = tool.endpoint(SECRET, (_, response) => void response.writeHead(410).end()).url;
  // A 410 would end the subscription.
  const subscriberUrl = tool.endpoint(`${SECRET}-events`).url;
  const call = {
    ...CALL,
    intent: SECRET,
    request_id: "r1",
    session_id: SECRET,
    params: { word: SECRET },
    callback_url: callbackUrl,
  };
  await rpc.admin.setBudget({ agent: `${SECRET}-clerk`, per: Period.DAY, calls: 100 });
  await rpc.channel.setChannel({ name: "desk", kind: "webhook", url: subscriberUrl, capabilities: [SECRET] });
  await rpc.registry.register({
    instanceId: "i1",
    declaration: `{name: desk, description: ${SECRET}, heartbeat_ttl: 3600}`,
  });
  const guest = await owners.agent("guest", { provide: ["va*"] });
  await guest.apply({ name: "vault", description: SECRET, agent: "guest", endpoint_hint: SECRET });
  await clerk.invoke({ intent: `zebra xylophone ${SECRET}`, domain: "none" });
  await owner.client.publish({ ...CALL, type: "opened", data: SECRET });
  const example = await owner.client.feedback({ intent: "unlock it", ...CALL });
  await rpc.router.decideProposal({ id: example.proposalId, accept: true });
  await federate(partners, owners, ["*"], { prefix: SECRET });
  await rpc.federation.addExport({ peer: SECRET, patterns: ["vault"] });
  await rpc.connection.setConnectionKey({ target: { credential: "crm" }, key: "the first key" });
  const { connections, owner: ownerId } = await rpc.connection.listConnections({});
  await rpc.connection.finishConnection({ query: await authorizeNotes(owner) });
  await rpc.console.signIn({ code: (await clerk.client.rpc.console.createSignInCode({})).code });
  const asking = `client_id=reach-cli&response_type=code&code_challenge_method=S256&code_challenge=${"c".repeat(43)}`;
  const consentPage = await fetch(`${reach.url}/oauth/authorize?${asking}`, { redirect: "manual" });
  Object.assign(ids, {
    signIn: (await rpc.admin.listSignIns({})).signIns[0].id,
    clientRequest: consentPage.headers.get("location")?.split("request=")[1],
    notes: notes.url,
    owner: ownerId,
    connection: connections[0].id,
    answer: await authorizeNotes(owner),
    tenant: owners.name,
    url: callbackUrl,
    reach: reach.url,
    call: (await owner.invoke(call)).body.call_id,
    held: (await owner.post("/v1/dispatch", { capability: "slow" })).body.call_id,
    unknown: (await clerk.invoke({ capability: "flaky" })).body.call_id,
    approval: (await clerk.invoke({ capability: "guarded" })).body.error.approval_id,
    context: (await owner.client.context.put({ sessionId: "s", fields: { word: SECRET }, share: ["*"] })).contextRef,
    proposal: (await clerk.client.feedback({ intent: SECRET, ...CALL })).proposalId,
    pending: (await rpc.registry.listPending({})).changes[0].id,
    subscription: (await rpc.event.createSubscription({ ...CALL, callbackUrl: subscriberUrl })).subscription?.id,
    token: (await rpc.admin.listTokens({ agent: `${SECRET}-clerk` })).tokens[0].id,
    peerToken: (await partners.admin.client.rpc.federation.addExport({ peer: "new", patterns: ["*"] })).secret,
  });
  Object.assign(tokens, {
    owner: owner.token,
    revoked: revoked.token,
    colleague: (await owners.agent("colleague")).token,
    foreigner: foreigners.admin.token,
    peer: (await rpc.federation.addExport({ peer: "acme", patterns: ["vault"] })).secret,
  });
  await vi.waitUntil(async () => (await rpc.callback.listWebhooks({ status: "failed" })).webhooks.length > 0, 60_000);
  ids.webhook = (await rpc.callback.listWebhooks({})).webhooks[0].id;
  await vi.waitUntil(() => tool.received("slow").length > 0, 60_000);
});
afterAll(() => session?.abort());

async function send(
  way: string,
  request: JsonObject,
  token?: string,
  tenant?: string,
): Promise<{ reason: string; text: string }> {
  const body = JSON.stringify(request).replace(/\$(\w+)/g, (_, name) => ids[name]);
  const headers = { ...(token && { authorization: `Bearer ${token}` }), ...(tenant && { "reach-tenant": tenant }) };
  const method = methods.get(way);
  if (!method) {
    const [verb, path] = way.split(" ");
    const types = {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "a2a-version": "1.0",
    };
    const response = await fetch(net.reach.url + path, {
      method: verb,
      headers: { ...types, ...headers },
      body: verb === "GET" ? undefined : body,
      redirect: "manual",
    });
    // A GET's stream of notices does not end.
    const isEndless = verb === "GET" && response.headers.get("content-type") === "text/event-stream";
    const text = isEndless ? ((await response.body?.cancel()) ?? "") : await response.text();
    return { reason: response.status < 400 ? OK : JSON.parse(text).error.reason, text };
  }
  let text = "";
  const enough = new AbortController();
  async function exchange(): Promise<void> {
    const client = createClient(method.parent, transport);
    const answer = client[method.localName](fromJson(method.input, JSON.parse(body)), {
      headers,
      signal: enough.signal,
    });
    try {
      for await (const message of method.methodKind === "unary" ? [await answer] : answer) {
        text += toJsonString(method.output, message);
        // A stream that stays open is read for a moment more. The owner's shows that this is time enough to leak.
        if (
          !["Apply", "Diff"].includes(method.name) &&
          (token !== tokens.owner || !ROWS[way]?.[3] || text.includes(SECRET))
        )
          setTimeout(() => enough.abort(), 200);
      }
    } catch (error) {
      if (enough.signal.aborted) return;
      const { message, details } = ConnectError.from(error);
      text += message + details.map(({ value }) => Buffer.from(value).toString());
      throw error;
    }
  }
  return { reason: await reasonOf(exchange()), text };
}

test("every method and route that the server has is in the table", () => {
  const line = net.reach
    .output()
    .split("\n")
    .find((one) => one.includes("serving routes"));
  const routes: string[] = JSON.parse(line as string).routes;
  const listed = [...Object.keys({ ...ROWS, ...FOR_PEERS, ...FOR_CODES, ...FOR_SIGNING_IN }), ...FOR_OPERATOR, ...OPEN];
  const isRpc = (path: string) => methods.has(path.replace("/reach.v1.", "")) || STANDARD.test(path.slice(1));
  const unlisted = routes.filter((route) => {
    const [verb, path] = route.split(" ");
    const fits = (tried: string) =>
      path.startsWith("/^") ? new RegExp(path.slice(1, -1)).test(tried) : path === tried;
    return (
      !isRpc(path) &&
      !STATIC.test(route) &&
      !listed.some((way) => (verb === "*" || way.startsWith(`${verb} `)) && fits(way.split(" ")[1] ?? ""))
    );
  });
  expect([...unlisted, ...[...methods.keys()].filter((way) => !listed.includes(way))]).toEqual([]);
  expect(methods.size).toBeGreaterThan(50);
});

test.for(Object.entries(ROWS))("%s keeps out all but the owner", async ([way, [request, colleague, foreigner]]) => {
  const answers = await Promise.all([
    ...[undefined, tokens.revoked, tokens.peer, tokens.colleague, tokens.foreigner].map((token) =>
      send(way, request, token),
    ),
    send(way, request, tokens.foreigner, ids.tenant),
  ]);
  expect(answers.map(({ reason }) => reason)).toEqual([
    "unauthenticated",
    "unauthenticated",
    DENIED,
    colleague,
    foreigner,
    DENIED,
  ]);
  expect(answers.map(({ text }) => text).join()).not.toContain(SECRET);
});

test.for(Object.entries(FOR_PEERS))("%s is for peers alone", async ([way, request]) => {
  const answers = [undefined, tokens.revoked, tokens.colleague, tokens.foreigner, tokens.peer].map((token) =>
    send(way, request, token),
  );
  expect((await Promise.all(answers)).map(({ reason }) => reason)).toEqual([
    "unauthenticated",
    "unauthenticated",
    DENIED,
    DENIED,
    OK,
  ]);
});

test.for(FOR_OPERATOR)("%s is for the operator alone", async (way) => {
  const askers = [undefined, tokens.revoked, tokens.peer, tokens.colleague, tokens.owner, net.reach.operator.token];
  const answers = await Promise.all(askers.map((token) => send(way, {}, token)));
  expect(answers.map(({ reason }) => reason)).toEqual([
    "unauthenticated",
    "unauthenticated",
    DENIED,
    DENIED,
    DENIED,
    OK,
  ]);
});

test.for(Object.entries(FOR_CODES))("%s takes no agent's token", async ([way, request]) => {
  for (const token of [undefined, ...Object.values(tokens)])
    expect((await send(way, request, token)).reason).toBe("unauthenticated");
});

test.for(Object.entries(FOR_SIGNING_IN))("%s gives nothing for an agent's token", async ([way, [request, status]]) => {
  const [method, path] = methods.has(way) ? ["POST", `/reach.v1.${way}`] : way.split(" ");
  for (const token of [undefined, tokens.owner]) {
    const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
    const body = method === "GET" ? undefined : JSON.stringify(request);
    const answer = await fetch(net.reach.url + path, { method, headers, body, redirect: "manual" });
    expect(answer.status).toBe(status);
    expect(await answer.text()).not.toMatch(new RegExp(`${SECRET}|${ids.tenant}|reach_`));
  }
});

test.for(OPEN)("%s shows nothing of a tenant", async (way) => {
  const { reason, text } = await send(way, {});
  expect(reason).toBe(OK);
  expect(text).not.toMatch(new RegExp(`${SECRET}|${ids.tenant}|vault`));
});

test("each request works for the owner, whose things are all still there", async () => {
  // An authorization is spent when it turns up with anyone else.
  ids.answer = await authorizeNotes(net.reach.as(tokens.owner));
  for (const [way, [request, , , shows]] of Object.entries(ROWS)) {
    const { reason, text } = await send(way, request, tokens.owner);
    expect.soft(reason, `${way}: ${text}`).toBe(OK);
    if (shows) expect.soft(text, way).toContain(SECRET);
  }
});
