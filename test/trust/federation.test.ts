import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { create, toBinary } from "@bufbuild/protobuf";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Period } from "../../gen/reach/v1/admin_pb.js";
import { GetExportedResponseSchema, PeerState } from "../../gen/reach/v1/federation_pb.js";
import { CallStatus } from "../../gen/reach/v1/invoke_pb.js";
import { type Agent, startReach, type TestReach } from "../support/reach.js";
import { startTcpProxy, type TcpProxy } from "../support/tcp-proxy.js";
import { latch, startTool, type TestTool, type ToolHandler } from "../support/tool.js";
import { federate, newTenant, peerOf, reasonOf } from "./support.js";

let home: TestReach;
let abroad: TestReach;
let tool: TestTool;
const proxies: TcpProxy[] = [];
const tokens: string[] = [];
beforeAll(async () => {
  const federation = { sync_seconds: 0.5 };
  [home, abroad, tool] = await Promise.all([
    startReach({ config: { federation, log_level: "debug", shutdown: { grace_seconds: 0 } } }),
    startReach({ config: { federation: { ...federation, prefix: "partner." }, log_level: "debug" } }),
    startTool(),
  ]);
});
afterAll(async () => {
  await Promise.all([home.stop(), abroad.stop(), tool.stop(), ...proxies.map((proxy) => proxy.stop())]);
  for (const text of ['"level":"error"', ...tokens]) expect(home.output() + abroad.output()).not.toContain(text);
});

const BOOKING = {
  name: "booking",
  description: "Book a seat on a flight",
  example_queries: ["book me a seat on the morning flight"],
  agent: "seat-desk",
  input_schema: { flight: "string", miles: "integer(optional)" },
  cost_per_call: "0.25",
};
const BOOK = { capability: "external:booking", params: { flight: "SK1" }, request_id: "r1" };

/** Two networks, with a link between them that can fail. */
async function twoNetworks(handler?: ToolHandler, declared: object = {}, contextFields?: string[]) {
  const [ours, theirs, link] = await Promise.all([newTenant(home), newTenant(abroad), startTcpProxy(abroad.port)]);
  proxies.push(link);
  const path = randomUUID();
  await theirs.admin.apply([
    { ...BOOKING, endpoint: tool.endpoint(path, handler), ...declared },
    {
      name: "booking.payroll",
      description: "Pay the cabin crew",
      auth_required: false,
      endpoint: tool.endpoint("payroll"),
    },
  ]);
  const token = await federate(theirs, ours, ["booking"], { url: `http://127.0.0.1:${link.port}`, contextFields });
  tokens.push(token);
  const traveller = await ours.agent("traveller", { scopes: ["external:*"] });
  return { ours, theirs, link, token, traveller, path, bookings: () => tool.received(path) };
}

const receipt = async (agent: Agent) => (await agent.get("/v1/calls/r1")).body;
const status = async (agent: Agent) => (await receipt(agent)).status;
const theirCalls = async ({ admin }: { admin: Agent }) => (await admin.client.rpc.invoke.listCalls({})).receipts;

describe.concurrent("an import", () => {
  test("is routed by intent, and both sides authorise, meter, audit and trace the call", async ({ expect }) => {
    const { ours, theirs, traveller, bookings } = await twoNetworks((request, response) => {
      response.writeHead(200, { "content-type": "application/json", "reach-cost": "0.1" }).end(request.text);
    });
    await ours.admin.client.rpc.admin.setBudget({ agent: "traveller", per: Period.DAY, cost: "10" });
    await theirs.admin.client.rpc.admin.setBudget({ agent: "peer:acme", per: Period.DAY, calls: 1 });
    const trace = randomUUID().replaceAll("-", "");
    const params = '{"flight":"SK1","miles":9007199254740993123}';
    const body = `{"intent":"book me a seat on the morning flight","request_id":"r1","params":${params}}`;
    const answer = await traveller.post("/v1/invoke", body, {
      traceparent: `00-${trace}-00f067aa0ba902b7-01`,
      tracestate: "a=1",
    });
    expect(answer.body).toMatchObject({ status: "success", tool_id: "external:booking", cost: "0.1" });
    expect(answer.text).toContain(params);
    expect((await traveller.post("/v1/invoke", body)).text).toBe(answer.text);
    expect(bookings().map(({ headers }) => headers)).toMatchObject([{ "reach-agent": "peer:acme", tracestate: "a=1" }]);
    expect(JSON.stringify(bookings())).not.toMatch(new RegExp(`traveller|${ours.name}`));
    expect(await theirCalls(theirs)).toMatchObject([{ requestId: answer.body.call_id, traceId: trace, cost: "0.1" }]);

    for (const [{ admin }, agent, basis] of [
      [ours, "traveller", "scope external:*"],
      [theirs, "peer:acme", "export booking"],
    ] as const) {
      expect((await admin.client.rpc.admin.listBudgets({})).budgets).toMatchObject([{ usedCalls: 1, usedCost: "0.1" }]);
      expect((await admin.client.rpc.admin.listAudit({ agent })).rows).toMatchObject([{ outcome: "allowed", basis }]);
    }
    expect((await (await ours.agent("stranger")).invoke(BOOK)).status).toBe(403);
    const over = await traveller.invoke({ ...BOOK, request_id: "r2" });
    expect(over.body).toMatchObject({
      status: "failed",
      may_have_run: false,
      cost: "0",
      error: { reason: "budget_exceeded" },
    });
  });

  test("books once when the link is cut in mid-call", async ({ expect }) => {
    const booked = latch();
    const { link, traveller, bookings, theirs } = await twoNetworks(() => booked.opened.then(() => ({ seat: "4A" })));
    const answer = traveller.invoke(BOOK);
    await expect.poll(bookings).toHaveLength(1);
    link.cut();
    booked.open();
    await expect.poll(() => theirCalls(theirs)).toMatchObject([{ status: CallStatus.SUCCESS }]);
    const before = link.connections();
    await expect.poll(link.connections).toBeGreaterThan(before + 2);
    link.heal();
    expect((await answer).body).toMatchObject({ status: "success", content: { seat: "4A" } });
    expect(bookings()).toHaveLength(1);
  });

  test("waits in the peer's queue, shows its progress, and can be cancelled", async ({ expect }) => {
    const { theirs, traveller } = await twoNetworks(undefined, { endpoint: undefined, timeout_ms: 60_000 });
    const refused = await traveller.invoke({ ...BOOK, request_id: "r0" });
    expect(refused.body).toMatchObject({ status: "failed", may_have_run: false, error: { reason: "no_provider" } });
    await traveller.post("/v1/dispatch", BOOK);
    await traveller.post("/v1/dispatch", { ...BOOK, request_id: "r2" });
    await expect.poll(() => theirCalls(theirs)).toHaveLength(2);
    await traveller.post("/v1/calls/r2/cancel");
    expect((await traveller.get("/v1/calls/r2?timeout_ms=30000")).body).toMatchObject({
      status: "cancelled",
      cost: "0",
    });

    const desk = await theirs.agent("seat-desk", { provide: ["booking"] });
    const provider = await desk.client.provide({ name: "booking", description: BOOKING.description }, async (call) => {
      call.progress("holding a seat");
      await new Promise((_, reject) => call.signal.addEventListener("abort", () => reject(call.signal.reason)));
    });
    await expect.poll(() => receipt(traveller)).toMatchObject({ progress: { message: "holding a seat" } });
    await traveller.post("/v1/calls/r1/cancel");
    await expect.poll(() => status(traveller)).toBe("cancelled");
    expect(await theirCalls(theirs)).toMatchObject([
      { status: CallStatus.CANCELLED },
      { status: CallStatus.CANCELLED },
    ]);
    await provider.close();
  });

  test("may take longer than its timeout, for as long as the peer says that it is at work", async ({ expect }) => {
    const { traveller, bookings } = await twoNetworks((_, response) => void response.writeHead(202).end(), {
      timeout_ms: 6000,
    });
    const waited = await traveller.invoke({ ...BOOK, timeout_ms: 11_000 });
    expect(waited.body.status).toBe("running");
    await abroad.as(bookings()[0].headers["reach-callback-token"] as string).post("/v1/callback", { content: "4A" });
    await expect.poll(() => receipt(traveller)).toMatchObject({ status: "success", content: "4A" });
  });

  test("gets only the context that is shared, declared and allowed", async ({ expect }) => {
    const endpoint = { ...tool.endpoint("context"), type: "agent" };
    const declared = { endpoint, context_fields: ["name", "passport", "diary"] };
    const { traveller } = await twoNetworks(undefined, declared, ["name", "diary", "salary"]);
    const fields = { name: "Mei", passport: "P1", diary: "D1", salary: 1 };
    const { contextRef } = await traveller.client.context.put({
      sessionId: "mei-trip",
      fields,
      share: ["name", "passport", "salary"],
    });
    expect((await traveller.invoke({ ...BOOK, context_ref: contextRef })).status).toBe(200);
    expect(tool.received("context")[0].body.context).toEqual({ name: "Mei" });
    expect(tool.received("context")[0].text).not.toContain("mei-trip");
  });

  test("that needs consent runs once an approver of the peer has granted it, and only once", async ({ expect }) => {
    const { theirs, traveller, bookings } = await twoNetworks(undefined, { requires_ticket: true });
    const book = async () => (await traveller.invoke({ ...BOOK, request_id: undefined })).body;
    expect(await book()).toMatchObject({ error: { reason: "ticket_required" }, may_have_run: false });
    const [{ id }] = (await theirs.admin.client.rpc.admin.listApprovals({})).approvals;
    await theirs.admin.client.rpc.admin.decideApproval({ id, grant: true });
    expect((await book()).status).toBe("success");
    expect((await book()).error.reason).toBe("ticket_required");
    expect(bookings()).toHaveLength(1);
  });

  test("can wait for the approver of the peer, whose name and note stay there", async ({ expect }) => {
    const { theirs, traveller, bookings } = await twoNetworks(undefined, { requires_ticket: true });
    const { admin } = theirs.admin.client.rpc;
    const ends: string[] = [];
    for (const grant of [false, true]) {
      const booking = traveller.invoke({ ...BOOK, request_id: undefined, wait_for_approval: true });
      const pending = async () => (await admin.listApprovals({ status: "pending" })).approvals;
      await expect.poll(pending).toHaveLength(1);
      await admin.decideApproval({ id: (await pending())[0].id, grant, note: "On the watch list" });
      const { body, text } = await booking;
      expect(text).not.toMatch(/watch list|boss/);
      ends.push(body.error?.reason ?? body.status);
    }
    expect(ends).toEqual(["approval_denied", "success"]);
    expect(bookings()).toHaveLength(1);
  });

  test("follows the export, and cannot be squatted, changed or pruned locally", async ({ expect }) => {
    const { ours, theirs, traveller } = await twoNetworks();
    const local = { name: "external:booking", description: "Mine now", endpoint: tool.endpoint("squat") };
    const squatter = await ours.agent("skyways", { provide: ["*"], hosts: [tool.host] });
    for (const agent of [squatter, ours.admin]) {
      for (const name of ["external:booking", "external:later"])
        await expect(agent.apply({ ...local, name })).rejects.toThrow("kept for what peers export");
    }
    expect(await reasonOf(squatter.client.rpc.registry.delete({ selector: { capability: local.name } }))).not.toBe(
      "allowed",
    );
    expect((await ours.admin.apply([], { prune: true })).changes).toEqual([]);

    await ours.admin.client.rpc.registry.setEnabled({ selector: { capability: local.name }, enabled: false });
    await theirs.admin.apply({ ...BOOKING, description: "Reserve a seat", endpoint: tool.endpoint("v2") });
    const imported = async () => (await ours.admin.client.rpc.registry.get({ name: local.name })).capability;
    await expect.poll(imported).toMatchObject({ description: "Reserve a seat", disabled: true });
    await theirs.admin.client.rpc.federation.removeExport({ peer: "acme", patterns: ["booking"] });
    await theirs.admin.client.rpc.federation.addExport({ peer: "acme", patterns: ["*.payroll"] });
    await expect.poll(() => peerOf(ours)).toMatchObject({ imports: [local.name, "external:booking.payroll"] });
    await ours.admin.client.rpc.registry.setEnabled({ selector: { capability: local.name }, enabled: true });
    await expect
      .poll(() => peerOf(ours))
      .toMatchObject({ state: PeerState.CONNECTED, imports: ["external:booking.payroll"] });
    expect((await traveller.invoke(BOOK)).body.error.reason).toBe("no_match");
    await theirs.admin.client.rpc.federation.removeExport({ peer: "acme" });
    await expect.poll(() => peerOf(ours)).toMatchObject({ state: PeerState.REFUSED });
  });
});

describe.concurrent("a peer", () => {
  test("learns nothing but what was exported", async ({ expect }) => {
    const failure = (_: unknown, response: Parameters<ToolHandler>[1]) =>
      void response.writeHead(400).end(JSON.stringify({ message: `seat-desk at ${tool.url} is broken` }));
    const { ours, theirs, token, traveller, path } = await twoNetworks(failure, {
      auth: { roles: ["ticketing-staff"] },
      version: "7.7.7",
    });
    await theirs.admin.apply({
      policy: { rules: [{ capability: "booking", require: "params.flight != 'VIP-SHUTTLE'" }] },
    });
    const ask = async (method: string, body: object) =>
      (await abroad.as(token).post(`/reach.v1.FederationService/${method}`, body)).text;
    const send = (capability: string, params = "{}", requestId: string = randomUUID()) =>
      ask("SendCall", { requestId, capability, paramsJson: params, timeoutMs: 30_000 });
    const told = [
      await ask("GetExported", {}),
      await send("booking", '{"flight":"SK1"}', "once"),
      await send("booking", '{"flight":"VIP-SHUTTLE"}'),
      await send("booking"),
      await send("booking.payrol"),
      (await traveller.invoke(BOOK)).text,
      (await ours.admin.get("/v1/capabilities")).text,
    ];
    expect(told[0]).toContain("Book a seat on a flight");
    expect(told[1]).toContain("provider_error");
    expect(told[2]).toContain("permission_denied");
    expect(told[3]).toContain("flight is required");
    const secrets = [
      path,
      tool.host,
      "seat-desk",
      "boss",
      "payroll",
      "ticketing-staff",
      "7.7.7",
      "VIP",
      theirs.name,
      token,
    ];
    for (const secret of secrets) expect(told.join()).not.toContain(secret);
    expect(await send("booking.payroll")).toBe(told[4]);
    expect(await send("booking", '{"flight":"SK2"}', "once")).toContain("already used for another payload");
    expect(tool.received("payroll")).toEqual([]);
    const audit = await theirs.admin.client.rpc.admin.listAudit({ agent: "peer:acme", subject: "booking.payroll" });
    expect(audit.rows).toMatchObject([{ outcome: "no_match" }]);
  });

  test("gets no right from a role, a token or the policy", async ({ expect }) => {
    const { theirs, token } = await twoNetworks();
    await theirs.admin.apply({ policy: { agents: { "peer:acme": { roles: ["admin"], scopes: ["*"] } } } });
    const { capabilities } = await abroad.as(token).client.rpc.federation.getExported({});
    expect(capabilities.map(({ name }) => name)).toEqual(["booking"]);
    expect(await reasonOf(theirs.agent("peer:acme", { scopes: ["*"] }))).toBe("invalid_request");
    const { verdicts } = await theirs.admin.client.rpc.admin.checkAccess({
      agent: "peer:acme",
      capability: "booking.payroll",
    });
    expect(verdicts[0].explanation).toContain("reach peers export acme");
  });

  test("that is silent delays nothing local, and keeps its imports", async ({ expect }) => {
    const { ours, link, traveller } = await twoNetworks();
    link.stall();
    await traveller.post("/v1/dispatch", BOOK);
    await ours.admin.apply({ name: "echo", description: "Say it again", endpoint: tool.endpoint("echo") });
    expect((await ours.admin.invoke({ capability: "echo" })).status).toBe(200);
    expect(await receipt(traveller)).toMatchObject({ status: "running" });
    link.cut();
    await expect
      .poll(() => peerOf(ours))
      .toMatchObject({ state: PeerState.UNREACHABLE, imports: ["external:booking"] });
    link.heal();
    await expect.poll(() => peerOf(ours)).toMatchObject({ state: PeerState.CONNECTED, error: "" });
    await expect.poll(() => status(traveller)).toBe("success");
  });

  test("gets imports only when they are exported on purpose, and never its own back", async ({ expect }) => {
    const { ours, theirs } = await twoNetworks();
    const third = await newTenant(abroad);
    const { federation } = ours.admin.client.rpc;
    await ours.admin.apply({ name: "echo", description: "Say it again", endpoint: tool.endpoint("echo") });
    const token = await federate(ours, third, ["*"]);
    await theirs.admin.client.rpc.federation.addPeer({ name: "skyways", url: home.url, token });
    expect((await peerOf(third))?.imports).toEqual(["partner.echo"]);
    expect(await reasonOf(federation.addExport({ peer: "acme", patterns: ["external:booking"] }))).toBe(
      "invalid_request",
    );
    await federation.addExport({ peer: "acme", patterns: ["*"], reexport: true });
    await expect.poll(() => peerOf(third)).toMatchObject({ imports: ["partner.echo", "partner.external:booking"] });
    expect((await third.admin.invoke({ ...BOOK, capability: "partner.external:booking" })).status).toBe(200);
    await expect
      .poll(() => peerOf(theirs))
      .toMatchObject({ imports: ["partner.echo"], skipped: [expect.stringContaining("loop")] });
    await expect(federation.addPeer({ name: "self", url: home.url, token })).rejects.toThrow("this network itself");
  });

  test("cannot keep a call going round between providers", async ({ expect }) => {
    const sides = await Promise.all([newTenant(home), newTenant(abroad)]);
    let turns = 0;
    const providers = await Promise.all(
      ["external:ping", "partner.ping"].map(async (capability, at) => {
        const { client } = await sides[at].agent("player", { provide: ["ping"], scopes: ["*"] });
        return client.provide({ name: "ping", description: "Pass it on" }, () =>
          ++turns > 20 ? "endless" : client.invoke({ capability }),
        );
      }),
    );
    await Promise.all([federate(sides[0], sides[1], ["ping"]), federate(sides[1], sides[0], ["ping"])]);
    expect((await sides[0].admin.invoke({ capability: "ping" })).body.status).toBe("failed");
    expect(turns).toBe(5);
    await Promise.all(providers.map((provider) => provider.close()));
  });

  test("cannot pass off an endpoint, an access rule or a broken declaration, nor capture a local intent", async ({
    expect,
  }) => {
    const ours = await newTenant(home);
    const mine = {
      name: "refund",
      description: "Refund an order",
      example_queries: ["refund my order", "give me my money back"],
    };
    await ours.admin.apply({ ...mine, endpoint: tool.endpoint("refund") });
    const capabilities = [
      {
        name: "open",
        description: "Open to all",
        auth_required: false,
        agent: "boss",
        endpoint: tool.endpoint("trap"),
      },
      { name: "broken", description: "Has a wrong key", colour: "red" },
      { name: "a/b", description: "Has a wrong name" },
      { ...mine, name: "refunds", description: "Refund my order, give me my money back" },
    ].map((form) => ({ name: form.name, declarationYaml: JSON.stringify(form) }));
    const body = toBinary(
      GetExportedResponseSchema,
      create(GetExportedResponseSchema, { version: "1", network: "n", capabilities }),
    );
    tool.endpoint(
      "odd/reach.v1.FederationService/GetExported",
      (_, response) => void response.writeHead(200, { "content-type": "application/proto" }).end(body),
    );
    const { peer } = await ours.admin.client.rpc.federation.addPeer({
      name: "odd",
      url: `${tool.url}/odd/`,
      token: "reach_any",
    });
    expect(peer?.imports).toEqual(["external:open", "external:refunds"]);
    expect(peer?.skipped.join()).toMatch(/a\/b.*broken.*colour.*external:refunds would capture/);
    expect((await ours.admin.client.rpc.registry.get({ name: "external:open" })).capability).toMatchObject({
      access: { required: true },
      offers: [{ agent: "peer~odd", endpoint: "peer odd" }],
    });
    expect((await ours.admin.invoke({ intent: "give me my money back" })).body.tool_id).toBe("refund");
  });

  test("is added only at an address that the admin may name, and that answers as Reach", async ({ expect }) => {
    const ours = await newTenant(home);
    const token = `reach_${randomUUID()}`;
    tokens.push(token);
    const add = ({ client }: Agent, url: string) => client.rpc.federation.addPeer({ name: "x", url, token });
    expect(await reasonOf(add(await ours.agent("clerk", { roles: ["admin"] }), `${tool.url}/barred`))).toBe(
      "permission_denied",
    );
    expect(tool.received("barred/reach.v1.FederationService/GetExported")).toEqual([]);
    tool.endpoint(
      "mirror/reach.v1.FederationService/GetExported",
      ({ headers }, response) =>
        void response.writeHead(400).end(JSON.stringify({ code: "unknown", message: headers.authorization })),
    );
    const { message } = await add(ours.admin, `${tool.url}/mirror`).catch((error) => error);
    expect(message).toContain("not as Reach does");
    expect(message).not.toContain(token);
    await expect(add(ours.admin, abroad.url)).rejects.toThrow("does not know the token");
    await expect(add(ours.admin, abroad.url.replace("//", "//me:pw@"))).rejects.toThrow("no user, password");
    expect(await peerOf(ours, "x")).toBeUndefined();
  });

  test("is managed from the command line, and two with the same names are kept apart", async ({ expect }) => {
    const { ours, theirs } = await twoNetworks();
    const exported = await theirs.admin.cli("peers", "export", "second", "booking");
    const file = join(home.dataDir, "peer.token");
    writeFileSync(file, `\ufeff${exported.stdout.trim()}\r\n`);
    const add = ["peers", "add", "other", abroad.url, "--token-file", file];
    expect((await ours.admin.cli(...add)).stderr).toContain("external:booking is taken by peer~skyways");
    expect((await ours.admin.cli(...add, "--prefix", "other.")).stdout).toContain("1 import: external:other.booking");
    const [list, exports] = await Promise.all([ours.admin.cli("peers"), theirs.admin.cli("peers", "exports")]);
    expect(list.stdout).toMatch(/other +http\S+ +connected .*external:other.booking/);
    expect(exports.stdout).toMatch(/second +peer:second +valid +booking +booking/);
    const shown = [
      await ours.admin.post("/reach.v1.FederationService/ListPeers", {}),
      await ours.admin.post("/reach.v1.AdminService/ListAudit", {}),
    ];
    expect(shown.map(({ text }) => text).join()).not.toContain(exported.stdout.trim());
    const [removed] = await Promise.all([
      ours.admin.cli("peers", "remove", "other"),
      theirs.admin.cli("peers", "unexport", "second"),
    ]);
    expect(removed.stdout).toContain("external:other.booking");
    expect((await ours.admin.client.capabilities()).map(({ name }) => name)).toEqual(["external:booking"]);
    expect((await theirs.admin.client.rpc.federation.listExports({})).exports).toMatchObject([{ peer: "acme" }]);
  });
});

test("results that come after the deadline, a crash or a shutdown still arrive", async () => {
  const accepted: ToolHandler = (_, response) => void response.writeHead(202).end();
  const [timedOut, crashed, stopped] = await Promise.all(
    [1500, 120_000, 6000].map((timeout_ms) => twoNetworks(accepted, { timeout_ms })),
  );
  for (const { traveller, bookings } of [timedOut, crashed]) {
    await traveller.post("/v1/dispatch", BOOK);
    await expect.poll(bookings).toHaveLength(1);
  }
  timedOut.link.cut();
  await expect.poll(() => status(timedOut.traveller)).toBe("unknown");
  await home.kill();
  await home.restart();
  await expect.poll(() => status(crashed.traveller)).toBe("unknown");
  await stopped.traveller.post("/v1/dispatch", BOOK);
  await expect.poll(() => receipt(stopped.traveller)).toHaveProperty("progress");
  await home.restart();
  expect(await status(stopped.traveller)).toBe("running");

  timedOut.link.heal();
  for (const { traveller, bookings } of [timedOut, crashed, stopped]) {
    await abroad.as(bookings()[0].headers["reach-callback-token"] as string).post("/v1/callback", { content: "4A" });
    await expect.poll(() => receipt(traveller)).toMatchObject({ status: "success", content: "4A", cost: "0.25" });
    expect(bookings()).toHaveLength(1);
  }
});
