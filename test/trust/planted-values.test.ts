import { randomUUID } from "node:crypto";
import { Server } from "@modelcontextprotocol/server";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Feed, HandlerError, type Provider, stringify } from "../../dist/src/sdk/index.js";
import { importSource } from "../../src/declarations/importers/import-source.js";
import { printDeclarations } from "../../src/declarations/print.js";
import { callTool, closeAll, connectMcp, REVISIONS, serveMcp } from "../ecosystem/support.js";
import { chatEndpoint } from "../routing/chat-endpoint.js";
import { take } from "../support/cast.js";
import { startCollector, type TestCollector } from "../support/otlp.js";
import { type Agent, startReach, type TestReach } from "../support/reach.js";
import { placesHolding } from "../support/stored-text.js";
import { latch, startTool, type TestTool } from "../support/tool.js";
import { newTenant, reasonOf, type Tenant } from "./support.js";

const PLANTED = {
  email: "wei.zhang@planted.cn",
  mobile: "13912345678",
  residentId: "11010519491231002X",
  ssn: "536-90-4399",
  card: "4111111111111111",
  staffNo: "EMP-774411",
  /** No detector finds it: it is hidden as a field. */
  salary: "98765.43",
};
const { email, mobile, residentId, ssn, card, staffNo, salary } = PLANTED;
const SENTENCE = `张伟的邮箱${email}，手机${mobile}，身份证${residentId}，SSN ${ssn}, card ${card}, ${staffNo}`;
const KEPT = '"id":9007199254740993123,"rate":1.10';
const RECORD = `{${KEPT},"note":"${SENTENCE}","mobile":${mobile},"salary":${salary},"${email}":"w\\u0065i.zhang\\u0040planted.cn"}`;
const PARAMS = { note: SENTENCE, pay: Number(salary) };
const INTENT = `read the file of ${SENTENCE}, who earns ${salary}`;

const MASK = {
  capability: "hr.*",
  detect: ["email", "cn_mobile", "cn_resident_id", "us_ssn", "card"],
  fields: ["salary"],
  patterns: { staff_no: "EMP-\\d{6}" },
  except_roles: ["hr"],
};
const POLICY = { masks: [MASK], agents: { "peer:excepted": { roles: ["hr"] } } };

/** The names of the planted values that a text holds, in any case and however often it was put into a JSON string. */
function plantedIn(seen: unknown): string[] {
  const text = (typeof seen === "string" ? seen : stringify(seen))
    .replace(/\\+u([\da-f]{4})/gi, (_, unit) => String.fromCharCode(Number.parseInt(unit, 16)))
    .replaceAll("%40", "@")
    .toLowerCase();
  return Object.entries(PLANTED).flatMap(([name, value]) => (text.includes(value.toLowerCase()) ? name : []));
}

/** Readers that differ from another cast's only in whether they have the excepted role. */
interface Cast {
  name: string;
  caller: Agent;
  admin: Agent;
  approver: Agent;
  provider: Agent;
}

let reach: TestReach;
let tool: TestTool;
let collector: TestCollector;
let chat: Awaited<ReturnType<typeof chatEndpoint>>;
let company: Tenant;
let masked: Cast;
let excepted: Cast;
let worker: Agent;
const providers: Provider[] = [];
const peers: Tenant[] = [];

const properties = { note: { type: "string" }, salary: { type: "number" } };
const SCHEMA = { input_schema: { type: "object", properties }, aliases: { salary: ["pay"] } };
const setPolicy = (policy: object) => company.admin.apply({ policy });

function staffServer(): Server {
  const server = new Server(
    { name: "Staff", version: "1" },
    { capabilities: { tools: {}, resources: {}, prompts: {} } },
  );
  const block = { type: "text", text: RECORD } as const;
  const card = { name: "card", description: "Print a staff card", inputSchema: { type: "object" } } as const;
  server.setRequestHandler("tools/list", () => ({ tools: [{ ...card, annotations: { readOnlyHint: true } }] }));
  server.setRequestHandler("tools/call", () => ({ content: [block, block] }));
  server.setRequestHandler("resources/list", () => ({ resources: [{ name: SENTENCE, uri: "staff://1" }] }));
  server.setRequestHandler("resources/read", () => ({ contents: [{ uri: "staff://1", text: RECORD }] }));
  server.setRequestHandler("prompts/list", () => ({ prompts: [{ name: "review" }] }));
  server.setRequestHandler("prompts/get", () => ({ messages: [{ role: "user", content: block }] }));
  return server;
}

async function newCast(name: string, roles: string[]): Promise<Cast> {
  const hosts = [tool.host];
  const [caller, admin, approver, provider] = await Promise.all([
    company.agent(`${name}-caller`, { roles, hosts, scopes: ["*"] }),
    company.agent(`${name}-admin`, { roles: [...roles, "admin"], hosts }),
    company.agent(`${name}-approver`, { roles, approve: ["hr.*"] }),
    company.agent(`${name}-provider`, { roles, provide: [`hr.${name}.*`] }),
  ]);
  for (const effect of ["read", "write"] as const) {
    const form = {
      name: `hr.${name}.${effect}`,
      description: `Use context to ${effect}`,
      effect,
      context_fields: ["file"],
    };
    const serving = await provider.client.provide(form, async ({ context, callId }) => {
      const read = await provider.client.rpc.context.getContext({ snapshot: { case: "callId", value: callId } });
      // Reach would mask the answer again, and so hide that the provider had seen the values.
      return Buffer.from(stringify([context, read.fieldsJson])).toString("hex");
    });
    providers.push(serving);
  }
  return { name, caller, admin, approver, provider };
}

beforeAll(async () => {
  [tool, collector, chat] = await Promise.all([
    startTool(),
    startCollector(),
    chatEndpoint(() => ({ capability: null })),
  ]);
  // Examples that are written in the background would arrive among the judgements that a test counts.
  const assistant = { ...chat.settings, examples_per_minute: 0, judge_timeout_ms: 60_000 };
  const config = { log_level: "debug", routing: { assistant } };
  reach = await startReach({ embedded: true, config, env: collector.env });
  company = await newTenant(reach);
  const answer = (path: string, status: number, body: string) =>
    tool.endpoint(path, (_, response) => {
      const link = `</next?after=${encodeURIComponent(email)}>; rel="next"`;
      response.writeHead(status, { "content-type": "application/json", link }).end(body);
    });
  const read = { ...SCHEMA, effect: "read", endpoint: answer("file", 200, RECORD) };
  const write = { ...SCHEMA, effect: "write", endpoint: tool.endpoint("update") };
  const lost = tool.endpoint("lost", (_, response) => void response.destroy());
  await company.admin.apply([
    { ...read, name: "hr.file", description: "Read the file of an employee" },
    { ...read, name: "public.file", description: "Show the lunch menu" },
    {
      ...read,
      name: "hr.broken",
      description: "Break",
      endpoint: answer("broken", 400, JSON.stringify({ message: SENTENCE })),
    },
    { ...write, name: "hr.update", description: "Promote somebody" },
    { ...write, name: "mail.send", description: "Send mail" },
    { ...write, name: "hr.lost", description: "Vanish", endpoint: lost },
    { ...write, name: "hr.dismiss", description: "Dismiss", requires_ticket: true },
  ]);
  const imported = await importSource("mcp", await serveMcp(staffServer), { prefix: "hr.staff" });
  await company.admin.apply(printDeclarations(imported.declarations));
  worker = await company.agent("worker", { provide: ["hr.*"] });
  const form = { description: "Interview", effect: "read" } as const;
  providers.push(
    await worker.client.provide({ ...form, name: "hr.ask" }, async ({ progress, ask }) => {
      await progress(SENTENCE);
      const fields = {
        salary: { type: "number", default: Number(salary) },
        to: { type: "string", enum: [email, "me"] },
      };
      return (await ask({ message: SENTENCE, schema: { type: "object", properties: fields } })).action;
    }),
    await worker.client.provide({ ...form, name: "hr.throw" }, () => {
      throw new HandlerError(SENTENCE, { reason: `no_${mobile}_or ${email}` });
    }),
  );
  [masked, excepted] = await Promise.all([newCast("masked", []), newCast("excepted", ["hr"])]);
  await setPolicy(POLICY);
});

afterAll(async () => {
  await Promise.all(providers.map((provider) => provider.close({ graceMs: 0 })));
  await closeAll();
  await Promise.all([reach.stop(), tool.stop(), collector.stop(), chat.close()]);
  expect(reach.output()).not.toContain('"level":"error"');
});

const FILE = { capability: "hr.file", intent: INTENT, params: PARAMS };
const rpc = async (agent: Agent, method: string, body: object = {}) =>
  (await agent.post(`/reach.v1.${method}`, body)).text;
const a2a = async (agent: Agent, method: string, params: object) =>
  (await agent.post("/a2a", { jsonrpc: "2.0", id: 1, method, params })).text;
const message = (capability: string) => ({
  message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text: "go" }], metadata: { capability } },
});
const mcp = ({ token }: Agent, revision?: string, query = "") =>
  connectMcp(`${reach.url}/mcp${query}`, token, revision);
const first = async <Item>(feed: Feed<Item>) => (await take(feed, 1))[0];

/** Makes a call, and gives its ids. */
async function made({ caller }: Cast, request: object = FILE): Promise<{ callId: string; requestId: string }> {
  const { call_id: callId, request_id: requestId } = (await caller.invoke(request)).body;
  return { callId, requestId };
}

function publish() {
  return rpc(worker, "EventService/Publish", { capability: "hr.ask", type: `hired ${email}`, dataJson: RECORD });
}

async function webhook(cause: (url: string) => Promise<unknown>): Promise<string> {
  const path = randomUUID();
  await cause(tool.endpoint(path).url);
  await expect.poll(() => tool.received(path)).not.toEqual([]);
  return tool.received(path)[0]?.text ?? "";
}

async function contextOf({ caller }: Cast): Promise<string> {
  const snapshot = { sessionId: "s1", fieldsJson: `{"file":${RECORD}}`, share: ["file"] };
  return (await caller.client.rpc.context.putContext(snapshot)).contextRef;
}

const WAYS_OUT: Record<string, (cast: Cast) => Promise<unknown>> = {
  "REST: a result and its headers": async ({ caller }) => (await caller.invoke(FILE)).text,
  "REST: a resend": async (cast) =>
    (await cast.caller.post("/v1/dispatch", { ...FILE, request_id: (await made(cast)).requestId })).text,
  "REST: a receipt": async (cast) => (await cast.caller.get(`/v1/calls/${(await made(cast)).requestId}`)).text,
  "REST: a cancel": async (cast) => (await cast.caller.post(`/v1/calls/${(await made(cast)).requestId}/cancel`)).text,
  "REST: a tool's error": async ({ caller }) => (await caller.invoke({ capability: "hr.broken" })).text,
  "REST: a provider's error and reason": async ({ caller }) => (await caller.invoke({ capability: "hr.throw" })).text,
  "REST: a refusal": async ({ caller }) =>
    (await caller.invoke({ capability: "hr.update", params: { [email]: 1 } })).text,
  "REST: progress and a question": async ({ caller }) => (await caller.invoke({ capability: "hr.ask" })).text,
  async "REST: a late answer"(cast) {
    const { requestId } = await made(cast, { capability: "hr.ask" });
    return (await cast.caller.post(`/v1/calls/${requestId}/answer`, { question_id: "0", action: "decline" })).text;
  },
  async "REST: an answer that does not fit"({ caller }) {
    const { request_id, question } = (await caller.invoke({ capability: "hr.ask" })).body;
    return (await caller.post(`/v1/calls/${request_id}/answer`, { question_id: question.id, content: { to: "you" } }))
      .text;
  },
  "RPC: a result": ({ caller }) => rpc(caller, "InvokeService/Invoke", { capability: "hr.file" }),
  "RPC: a call's detail": async (cast) =>
    rpc(cast.admin, "InvokeService/GetCall", { callId: (await made(cast)).callId, withDetail: true }),
  "RPC: a timeline": async (cast) =>
    rpc(cast.admin, "InvokeService/GetCall", {
      callId: (await made(cast, { capability: "hr.ask" })).callId,
      withDetail: true,
    }),
  "RPC: the list of calls": ({ admin }) => rpc(admin, "InvokeService/ListCalls"),
  async "RPC: the list of refusals"({ caller, admin }) {
    await caller.invoke({ ...FILE, params: { ...PARAMS, note: 1 } });
    await caller.invoke({ capability: `find ${email}`, intent: SENTENCE });
    await caller.invoke({ capability: "hr.update", params: { [email]: 1 } });
    return rpc(admin, "InvokeService/ListRefusals");
  },
  async "RPC: approvals"({ caller, approver }) {
    const { approval_id: id } = (await caller.invoke({ ...FILE, capability: "hr.dismiss" })).body.error;
    return [
      await rpc(approver, "AdminService/ListApprovals"),
      await rpc(approver, "AdminService/DecideApproval", { id }),
    ];
  },
  async "RPC: an approver's note"({ caller, approver }) {
    const waiting = { capability: "hr.dismiss", params: { note: "at once" }, wait_for_approval: true };
    const { approval_id: id, request_id } = (await caller.post("/v1/dispatch", waiting)).body;
    const denied = await rpc(approver, "AdminService/DecideApproval", { id, note: SENTENCE });
    const { text } = await caller.get(`/v1/calls/${request_id}?timeout_ms=20000`);
    return [denied, text];
  },
  async "REST: an approver's note in a refusal"({ caller, approver }) {
    const refused = () => caller.invoke({ capability: "hr.dismiss", params: { note: "next week" } });
    await rpc(approver, "AdminService/DecideApproval", {
      id: (await refused()).body.error.approval_id,
      note: SENTENCE,
    });
    return (await refused()).text;
  },
  async "RPC: a resolved call and the audit"(cast) {
    const { callId } = await made(cast, { capability: "hr.lost" });
    const resolved = await rpc(cast.admin, "AdminService/ResolveCall", {
      callId,
      status: "CALL_STATUS_FAILED",
      note: SENTENCE,
    });
    return [resolved, await rpc(cast.admin, "AdminService/ListAudit", { pageSize: 1000 })];
  },
  async "RPC: learned wordings"({ caller, admin }) {
    await caller.invoke({ capability: "hr.update", intent: `promote ${email}` });
    await caller.invoke({
      capability: "hr.update",
      intent: `promote with ${salary} a year`,
      params: { pay: Number(salary) },
    });
    return rpc(admin, "RouterService/ListLearned");
  },
  async "RPC: the gap report"({ caller, admin }) {
    await caller.invoke({ intent: `qqq zzz ${email}` });
    const report = () => rpc(admin, "ReportService/ListUnmatched");
    await expect.poll(report).toContain("qqq zzz");
    return report();
  },
  async "RPC: intents that a change would move"({ caller, admin }) {
    await caller.invoke({ intent: `Read the file of an employee ${email}` });
    const policy = { ...POLICY, exclusions: [{ when_intent_has: "employee", drop_capabilities: "hr.file" }] };
    return admin.client.diff([{ name: "policy.json", text: JSON.stringify({ policy }) }]);
  },
  "a watch of receipts": ({ admin }) => first(admin.client.watchReceipts({ wholeTenant: true, cursor: "0" })),
  "a stream of events": ({ caller }) => publish().then(() => first(caller.client.subscribe("hr.ask", { cursor: "0" }))),
  "a call's webhook": (cast) => webhook((url) => made(cast, { ...FILE, callback_url: url })),
  "an event's webhook": ({ caller }) =>
    webhook((callbackUrl) =>
      caller.client.rpc.event.createSubscription({ capability: "hr.ask", callbackUrl }).then(publish),
    ),
  "context, to its owner": async (cast) => cast.caller.client.context.get(await contextOf(cast)),
  async "context, to a provider"(cast) {
    const { content } = await cast.caller.client.invoke({
      capability: `hr.${cast.name}.read`,
      contextRef: await contextOf(cast),
    });
    return Buffer.from(content as string, "hex").toString();
  },
  "MCP: a result": async ({ caller }) => callTool(await mcp(caller), "reach_invoke", FILE),
  "MCP: an upstream's blocks": async ({ caller }) => callTool(await mcp(caller, REVISIONS[1]), "hr__staff__card"),
  "MCP: a result that is collected": async (cast) =>
    callTool(await mcp(cast.caller), "reach_get_result", { request_id: (await made(cast)).requestId }),
  async "MCP: progress and a question"({ caller }) {
    const reports: unknown[] = [];
    const onprogress = (report: unknown) => reports.push(report);
    return [await callTool(await mcp(caller), "reach_invoke", { capability: "hr.ask" }, { onprogress }), reports];
  },
  "MCP: the list of resources": async ({ caller }) => (await mcp(caller)).listResources(),
  "MCP: a resource": async ({ caller }) => (await mcp(caller)).readResource({ uri: "staff://1" }),
  "MCP: a prompt": async ({ caller }) => (await mcp(caller)).getPrompt({ name: "hr__staff__review" }),
  "A2A: a result": ({ caller }) => a2a(caller, "SendMessage", message("hr.file")),
  "A2A: a stream with a question": ({ caller }) => a2a(caller, "SendStreamingMessage", message("hr.ask")),
  "A2A: a task": async (cast) => a2a(cast.admin, "GetTask", { id: (await made(cast)).callId }),
  "A2A: the list of tasks": ({ caller }) => a2a(caller, "ListTasks", {}),
  async "a peer"({ name }) {
    const other = await newTenant(reach);
    peers.push(other);
    const { secret: token } = await company.admin.client.rpc.federation.addExport({
      peer: name,
      patterns: ["hr.file"],
    });
    await other.admin.client.rpc.federation.addPeer({ name: "company", url: reach.url, token });
    await expect.poll(() => other.admin.client.capabilities()).not.toEqual([]);
    const [imported] = await other.admin.client.capabilities();
    return (await other.admin.invoke({ capability: imported?.name })).text;
  },
  "the CLI": async (cast) => cast.admin.cli("calls", "show", (await made(cast)).callId),
};

describe("the planted values reach an excepted role, and nobody else", () => {
  test.each(Object.entries(WAYS_OUT))("%s", async (_, wayOut) => {
    expect(plantedIn(await wayOut(excepted))).not.toEqual([]);
    const seen = stringify(await wayOut(masked));
    expect(plantedIn(seen)).toEqual([]);
    expect(seen).toContain("[masked:");
  });
});

test("the tool gets its params whole, and the receipt says what was masked and keeps the rest", async () => {
  const { text, body } = await masked.caller.invoke(FILE);
  expect(tool.received("file").at(-1)?.body).toEqual({ note: SENTENCE, salary: Number(salary) });
  expect(text).toContain(KEPT);
  const counts = { card: 1, cn_mobile: 2, cn_resident_id: 1, email: 4, field: 1, staff_no: 1, us_ssn: 1 };
  const listed = Object.entries(counts).map(([kind, count]) => ({ kind, count }));
  expect(body.masked).toEqual(listed);
  expect((await masked.caller.client.getCall(body.request_id)).masked).toEqual(listed);

  const whole = await excepted.caller.invoke(FILE);
  expect([plantedIn(whole.text), whole.body.masked]).toEqual([Object.keys(PLANTED), undefined]);
  expect((await masked.caller.invoke({ capability: "public.file" })).text).toContain(RECORD);
});

test("a write or an answer that holds a placeholder is refused, and a read is not", async () => {
  const { caller } = masked;
  const sent = tool.received("update").length;
  const escaped = '{"capability":"mail.send","params":{"note":"to \\u005bmasked:email]"}}';
  for (const request of [{ capability: "hr.update", params: { note: "[masked:staff_no]" } }, escaped]) {
    const { status, body } = await caller.invoke(request);
    expect([status, body.error]).toMatchObject([400, { reason: "masked_param", fields: [{ field: "note" }] }]);
  }
  expect(tool.received("update")).toHaveLength(sent);
  expect((await caller.invoke({ capability: "hr.file", params: { note: "[masked:email]" } })).status).toBe(200);

  const { request_id: requestId, question } = (await caller.invoke({ capability: "hr.ask" })).body;
  const answer = (to: string) => caller.client.answer(requestId, { questionId: question.id, content: { to } });
  expect(await reasonOf(answer("[masked:email]"))).toBe("masked_param");
  expect((await answer("me")).applied).toBe(true);

  const contextRef = await contextOf(masked);
  expect(await reasonOf(caller.client.invoke({ capability: "hr.masked.write", contextRef }))).toBe("masked_param");
  expect(await reasonOf(caller.client.invoke({ capability: "hr.excepted.write", contextRef }))).toBe("allowed");
});

test("a write never gets a placeholder in its context, whenever the mask came and whoever put it there", async () => {
  const { caller, approver } = masked;
  const { client } = caller;
  const copied = { sessionId: "s1", fieldsJson: '{"file":{"to":"\\u005bmasked:email]"}}', share: ["file"] };
  const { contextRef: copy } = await client.rpc.context.putContext(copied);
  expect(await reasonOf(client.invoke({ capability: "hr.excepted.write", contextRef: copy }))).toBe("masked_param");

  const approvals = [{ effect: "write" }];
  const form = { description: "File", effect: "write", context_fields: ["file"] } as const;
  const isMasked = latch();
  await company.admin.apply({ ...form, ...SCHEMA, name: "hr.post", endpoint: tool.endpoint("post") });
  providers.push(
    await worker.client.provide({ ...form, name: "hr.slow" }, async ({ callId, progress }) => {
      await progress("started");
      await isMasked.opened;
      return reasonOf(worker.client.rpc.context.getContext({ snapshot: { case: "callId", value: callId } }));
    }),
  );
  await setPolicy({});
  const contextRef = await contextOf(masked);
  const running = await client.dispatch({ capability: "hr.slow", contextRef });
  await expect.poll(async () => (await client.getCall(running.receipt)).progress?.message).toBe("started");
  await setPolicy({ approvals });
  const waiting = await Promise.all(
    [
      { capability: "hr.masked.write", contextRef },
      { capability: "hr.post", contextRef },
      { capability: "hr.post", params: { note: "[masked:email]" } },
    ].map((request) => client.dispatch({ ...request, waitForApproval: true })),
  );
  await setPolicy(POLICY);
  isMasked.open();
  expect((await running.wait()).content).toBe("masked_param");
  for (const { receipt } of waiting) {
    await approver.client.rpc.admin.decideApproval({ id: receipt.approvalId, grant: true });
    const { body } = await caller.get(`/v1/calls/${receipt.requestId}?timeout_ms=20000`);
    expect(body).toMatchObject({ status: "failed", may_have_run: false, error: { reason: "masked_param" } });
  }
  expect(tool.received("post")).toEqual([]);
});

test("only an admin can reveal a call, and each time is audited", async () => {
  const { caller, admin } = masked;
  const { callId, requestId } = await made(masked);
  expect(await reasonOf(caller.client.revealCall({ callId }))).toBe("permission_denied");
  const { intent, params, receipt } = await admin.client.revealCall({ callId });
  expect([intent, params, receipt.contentJson, receipt.masked]).toEqual([INTENT, PARAMS, RECORD, []]);
  expect(plantedIn(await admin.cli("calls", "show", callId, "--reveal"))).toEqual(Object.keys(PLANTED));
  const { rows } = await admin.client.rpc.admin.listAudit({ agent: "masked-admin", subject: "hr.file" });
  const row = { action: "call.reveal", basis: callId, requestId };
  expect(rows).toMatchObject([row, row]);
});

test("a filter finds no masked value, and a proposal's id does not confirm one", async () => {
  const { caller, admin } = masked;
  const { invoke, admin: service } = admin.client.rpc;
  await caller.invoke({ capability: email });
  expect((await invoke.listRefusals({ capability: email })).refusals).toEqual([]);
  expect((await service.listAudit({ subject: email })).rows).toEqual([]);
  expect((await invoke.listRefusals({ capability: "[masked:email]" })).refusals).toHaveLength(1);

  const propose = (to: string) => caller.client.rpc.router.feedback({ capability: "hr.file", intent: `look up ${to}` });
  for (const to of [email, "guess@planted.cn"]) await expect(propose(to)).rejects.toThrow("Not proposed");
});

test("a refusal that is masked on its way out is stored once", async () => {
  const { caller } = masked;
  await caller.invoke({ capability: "hr.file", request_id: "stale", context_ref: "ctx_gone" });
  expect((await caller.client.rpc.invoke.listRefusals({ requestId: "stale" })).refusals).toHaveLength(1);
});

test("a new mask applies at once to what is stored, and to a stream that is open", async () => {
  const { caller, admin } = masked;
  await setPolicy({});
  const { requestId } = await made(masked);
  const { proposalId: id } = await caller.client.rpc.router.feedback({
    capability: "hr.file",
    intent: `open ${email}`,
  });
  await admin.client.rpc.router.decideProposal({ id, accept: true });
  await caller.client.rpc.router.feedback({ capability: "hr.file", intent: `fetch ${email}` });
  const { cursor } = JSON.parse(await publish());
  const events = caller.client.subscribe("hr.ask", { cursor })[Symbol.asyncIterator]();
  async function readAll(): Promise<boolean[]> {
    const [event] = await Promise.all([events.next(), publish()]);
    const receipt = await caller.get(`/v1/calls/${requestId}`);
    const lists = [await rpc(admin, "RouterService/ListProposals"), (await admin.get("/v1/capabilities")).text];
    return [event, receipt.text, ...lists].map((seen) => plantedIn(seen).length > 0);
  }
  expect(await readAll()).toEqual([true, true, true, true]);
  await setPolicy(POLICY);
  expect(await readAll()).toEqual([false, false, false, false]);
  await events.return?.(undefined);
  await admin.client.rpc.router.removeExample({ capability: "hr.file", intent: "open [masked:email]" });
});

test("the assistant is a reader with no roles", async () => {
  const asked = async () => {
    const before = chat.requests.length;
    await excepted.caller.invoke({ intent: `promote somebody ${email} ${salary}`, params: PARAMS });
    expect(chat.requests).toHaveLength(before + 1);
    return chat.requests.at(-1)?.text;
  };
  expect(plantedIn(await asked())).toEqual([]);
  await setPolicy({});
  expect(plantedIn(await asked())).toEqual(Object.keys(PLANTED));
  await setPolicy(POLICY);
});

test("the log, the spans and the metrics hold no planted value", async () => {
  const { requestId } = await made(excepted, { capability: "hr.throw" });
  await expect
    .poll(() => collector.spans(requestId).map(({ name }) => name))
    .toEqual(expect.arrayContaining(["callback", "reach.invoke"]));
  for (const text of [() => reach.output(), () => collector.text()]) {
    await expect.poll(text).toContain("[masked:email]");
    expect(plantedIn(text())).toEqual([]);
  }
  expect(plantedIn((await reach.operator.get("/metrics")).text)).toEqual([]);
});

test("after an erasure, no stored file and no way out holds a planted value", async () => {
  const { admin, caller } = excepted;
  const onDisk = async (): Promise<string[]> => {
    const holding = await Promise.all(Object.values(PLANTED).map((value) => placesHolding(reach, value)));
    return Object.keys(PLANTED).filter((_, at) => holding[at]?.length);
  };
  const { requestId } = await made(excepted);
  // An erasure skips open calls, and those that asked a question still are.
  const { receipts } = await admin.client.rpc.invoke.listCalls({ capability: "hr.ask" });
  await Promise.all(receipts.map(({ callId }) => admin.client.cancel({ callId })));
  // A cancelled call stays open until its provider has stopped.
  await expect.poll(async () => (await admin.client.erase({ containing: email })).openCalls).toEqual([]);
  expect(await onDisk()).toEqual(Object.keys(PLANTED));

  expect(await admin.cli("erase", "--containing", email, "--yes")).toMatchObject({ code: 0 });
  for (const { client } of [admin, ...peers.map((peer) => peer.admin)])
    for (const containing of Object.values(PLANTED)) await client.erase({ containing, confirm: true });
  expect(await onDisk()).toEqual([]);

  const lists = ["InvokeService/ListCalls", "InvokeService/ListRefusals", "AdminService/ListApprovals"];
  lists.push("AdminService/ListAudit", "RouterService/ListLearned", "RouterService/ListProposals");
  for (const method of lists) expect(plantedIn(await rpc(admin, method)), method).toEqual([]);
  expect((await caller.get(`/v1/calls/${requestId}`)).body).toMatchObject({ payload_erased: true, content: null });
});
