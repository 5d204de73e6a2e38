import { timestampMs } from "@bufbuild/protobuf/wkt";
import { expect, test } from "vitest";
import { RankBy } from "../../gen/reach/v1/report_pb.js";
import { useNetwork } from "../support/network.js";
import { latch, type ToolHandler } from "../support/tool.js";

const net = useNetwork();

/** The figures of some receipts, worked out without the server. Costs here are whole hundredths. */
function figures(receipts) {
  const cents = receipts.reduce((sum, { cost }) => sum + Math.round(Number(cost) * 100), 0);
  return {
    calls: receipts.length,
    failures: receipts.filter(({ status }) => status !== "success").length,
    timeouts: receipts.filter(({ error }) => error?.reason === "timeout").length,
    cost: String(cents / 100),
  };
}

test("report figures equal those computed from the calls' own receipts", async () => {
  const { operator } = net.reach;
  const open = { auth_required: false };
  await net.serve("cheap", { ...open, cost_per_call: 0.01 });
  await net.serve("shaky", { ...open, cost_per_call: 0.1 }, ({ body }, response) =>
    body.n % 3 ? {} : void response.writeHead(422).end(),
  );
  await net.serve("stuck", { ...open, cost_per_call: 0.07, timeout_ms: 3000 }, () => latch().opened);
  await net.serve("idle", open);
  await operator.apply({ name: "away", description: "Away", ...open });
  const agents = { ann: await net.reach.agent("ann"), bo: await net.reach.agent("bo") };
  const plan = { ann: { cheap: 23, shaky: 7, stuck: 1 }, bo: { cheap: 4, shaky: 10, stuck: 2 } };
  const sends = Object.entries(plan).flatMap(([agent, counts]) =>
    Object.entries(counts).flatMap(([capability, count]) =>
      Array.from({ length: count }, (_, n) => agents[agent].invoke({ capability, params: { n }, timeout_ms: 60_000 })),
    ),
  );
  const receipts = (await Promise.all(sends)).map(({ body }) => body);
  const settled = receipts.find(({ caller, tool_id }) => caller === "bo" && tool_id === "stuck");
  await operator.client.rpc.admin.resolveCall({ callId: settled.call_id, status: 3 });
  Object.assign(settled, { error: undefined }, (await agents.bo.get(`/v1/calls/${settled.request_id}`)).body);
  await agents.bo.post("/v1/dispatch", { capability: "away" });
  for (const intent of ["tune my cello", "tune my cello", "please tune my cello", "order a birthday cake"])
    await agents.ann.invoke({ intent });

  const of = (agent?: string, capability?: string) =>
    figures(
      receipts.filter(({ caller, tool_id }) => (agent ?? caller) === caller && (capability ?? tool_id) === tool_id),
    );
  const report = JSON.parse((await operator.cli("report", "--json")).stdout);
  expect(report.total).toMatchObject(of());
  expect(report.agents).toMatchObject(["ann", "bo"].map((agent) => ({ agent, ...of(agent) })));
  expect(report.capabilities).toMatchObject(
    ["cheap", "shaky", "stuck"].map((capability) => ({ capability, ...of(undefined, capability) })),
  );
  expect(report.pairs).toHaveLength(6);
  for (const pair of report.pairs) expect(pair).toMatchObject(of(pair.agent, pair.capability));
  expect(report.failing).toMatchObject([
    {
      usage: { capability: "shaky", failures: 7 },
      callers: [
        { agent: "bo", failures: 4 },
        { agent: "ann", failures: 3 },
      ],
    },
    { usage: { capability: "stuck", timeouts: 2 } },
  ]);
  expect(report.unused).toEqual(["away", "idle"]);
  expect(report.unmatched).toMatchObject([
    { count: 3, callers: ["ann"], intents: ["tune my cello", "please tune my cello"] },
    { count: 1, intents: ["order a birthday cake"] },
  ]);
  expect(report.overview.attention).toMatchObject([
    { kind: "unknown_calls", count: 2, subjects: ["stuck"] },
    { kind: "stuck_queue", subjects: ["away"] },
  ]);

  const elapsed = receipts.map(({ elapsed_ms }) => elapsed_ms).sort((a, b) => a - b);
  for (const hours of [1, 24, 24 * 30]) {
    const { total, points, queuedNow } = await operator.client.rpc.report.getOverview({ hours });
    expect({ ...total, queuedNow }).toMatchObject({
      calls: 47,
      successes: 38,
      failures: 7,
      unknown: 2,
      cost: of().cost,
      queuedNow: 1,
    });
    expect(points.reduce((sum, { calls }) => sum + calls, 0)).toBe(47);
    for (const percent of [50, 95, 99]) {
      const exact = Math.max(1, elapsed[Math.ceil((47 * percent) / 100) - 1]);
      expect(total[`p${percent}Ms`] / exact).toSatisfy((ratio: number) => ratio > 0.99 && ratio < 1.2);
    }
  }
  await expect.poll(async () => (await operator.client.rpc.report.getOverview({ hours: 1 })).total.queued).toBe(1);

  const own = JSON.parse((await agents.bo.cli("report", "--json")).stdout);
  expect(own).toMatchObject({
    total: of("bo"),
    agents: [{ agent: "bo" }],
    unmatched: [],
    overview: { total: { calls: 16 } },
  });
  expect(JSON.stringify(own)).not.toContain('"ann"');
  await operator.apply({ name: "cake", description: "Bake a cake", example_queries: ["order a birthday cake"] });
  await expect.poll(async () => (await operator.client.rpc.report.listUnmatched({})).groups.length).toBe(1);
  expect((await operator.cli("report")).stdout).toMatch(/shaky +17 +7 +0 +bo \(4\), ann \(3\)/);
});

test("overlapping capabilities are listed once, and only to those who may see both", async () => {
  const admin = await net.reach.agent("boss", { tenant: "twins", roles: ["admin"] });
  const description = "Send a text message to a customer's phone";
  await admin.apply([
    { name: "sms.send", description },
    { name: "sms.post", description },
    { name: "stock", description: "Count units in a warehouse" },
  ]);
  expect(JSON.parse((await admin.cli("report", "overlaps", "--json")).stdout).overlaps).toHaveLength(1);
  const agent = await net.reach.agent("narrow", { tenant: "twins", scopes: ["sms.send"] });
  expect((await agent.client.rpc.report.listOverlaps({})).overlaps).toEqual([]);
});

test("a diff replays the intents of calls and of refusals", async () => {
  const caller = await net.reach.agent("replayer", { scopes: ["fx", "tides"], provide: ["fx"] });
  await net.serve("tides", { effect: "read", example_queries: ["when is high tide"] });
  for (const intent of ["when is high tide", "convert euros into yen"]) await caller.invoke({ intent });
  await caller.invoke({ intent: "sent with a name", capability: "tides" });
  const fx = { name: "fx", description: "Convert money", effect: "read", example_queries: ["convert euros into yen"] };
  expect(await caller.client.diff([{ name: "fx.json", text: JSON.stringify(fx) }])).toMatchObject({
    replayedIntents: 2,
    movedIntents: [{ intent: "convert euros into yen", after: { capability: "fx" } }],
  });
});

/** An admin of a tenant of its own, so that a test's figures are its own calls'. */
async function adminOf(tenant: string) {
  const admin = await net.reach.agent("boss", { tenant, roles: ["admin"], hosts: ["127.0.0.1"] });
  const serve = (name: string, declaration: object = {}, handler?: ToolHandler) =>
    admin.apply({ name, description: name, endpoint: net.tool.endpoint(name, handler), ...declaration });
  return { admin, serve, rpc: admin.client.rpc };
}

const refuse: ToolHandler = (_, response) => void response.writeHead(422).end();

test("a tool whose calls all fail is failing in the catalogue and the overview, until one succeeds", async () => {
  const { admin, serve, rpc } = await adminOf("health");
  await serve("broken", {}, (request, response) => (request.body.mended ? {} : refuse(request, response)));
  await serve("sound");
  for (const capability of ["sound", "broken"]) await admin.invoke({ capability });
  const failing = async () => (await admin.client.capabilities()).flatMap((one) => (one.failing ? one.name : []));
  // A list does not wait for a slow Ledger, and then shows nothing as failing.
  await expect.poll(failing).toEqual(["broken"]);
  await expect
    .poll(() => rpc.report.getOverview({}))
    .toMatchObject({
      capabilitiesOnline: 1,
      attention: [{ kind: "failing_capabilities", subjects: ["broken"] }],
    });
  await expect.poll(async () => (await admin.cli("capabilities")).stdout).toMatch(/broken +failing/);
  await admin.invoke({ capability: "broken", params: { mended: true } });
  await expect.poll(failing).toEqual([]);
  for (let calls = 0; calls < 5; calls++) await admin.invoke({ capability: "broken" });
  await expect.poll(failing).toEqual(["broken"]);
});

test("every report has one success rate, and a period starts no earlier than it says", async () => {
  const { admin, serve, rpc } = await adminOf("rates");
  await serve("works");
  await serve("fails", {}, refuse);
  await admin.apply({ name: "later", description: "Later" });
  for (const capability of ["works", "works", "fails"]) await admin.invoke({ capability });
  await admin.post("/v1/dispatch", { capability: "later", request_id: "withdrawn" });
  await admin.post("/v1/calls/withdrawn/cancel", {});

  expect((await admin.cli("report")).stdout.match(/66\.7%/g)).toHaveLength(3);
  for (const hours of [1, 24, 168, 720]) {
    const asked = Date.now();
    const { total } = await rpc.report.getOverview({ hours });
    expect(total).toMatchObject({ calls: 4, successRate: 2 / 3 });
    expect(asked - timestampMs(total.start)).toBeLessThanOrEqual(hours * 3_600_000);
    if (hours <= 24) continue;
    expect(await rpc.report.getUsage({ days: hours / 24 })).toMatchObject({
      since: total.start,
      total: { calls: 4, cancelled: 1, successRate: 2 / 3 },
    });
  }
});

test("the time that an admin takes to resolve a call is not its latency", async () => {
  const { admin, serve, rpc } = await adminOf("latency");
  await serve("silent", {}, (_, response) => void response.destroy());
  const { body: first } = await admin.invoke({ capability: "silent" });
  expect(first.status).toBe("unknown");
  const latencies = () =>
    Promise.all([1, 24].map(async (hours) => (await rpc.report.getOverview({ hours })).total.p99Ms));
  const before = await latencies();
  const { versions } = (await rpc.registry.getRollout({ capability: "silent" })).rollout;
  await expect.poll(() => Date.now() - Date.parse(first.accepted_at)).toBeGreaterThan(2 * first.elapsed_ms + 50);
  const { receipt } = await rpc.admin.resolveCall({ callId: first.call_id, status: 3 });
  expect(receipt.elapsedMs).toBe(first.elapsed_ms);
  expect(await latencies()).toEqual(before);
  expect((await rpc.registry.getRollout({ capability: "silent" })).rollout.versions).toMatchObject([
    { successes: 1, p95Ms: versions[0].p95Ms },
  ]);
});

test("the wait for an approval is not latency, and a denied call has none", async () => {
  const { serve, rpc } = await adminOf("waits");
  await serve("wire", { requires_ticket: true, auth_required: false });
  const caller = await net.reach.agent("teller", { tenant: "waits" });
  async function decide(request_id: string, grant: boolean) {
    const call = { capability: "wire", request_id, params: { grant }, wait_for_approval: true };
    const { body } = await caller.post("/v1/dispatch", call);
    await expect.poll(() => Date.now() - Date.parse(body.accepted_at)).toBeGreaterThan(100);
    await rpc.admin.decideApproval({ id: body.approval_id, grant });
    const { receipt, detail } = await rpc.invoke.getCall({
      call: { case: "callId", value: body.call_id },
      timeoutMs: 30_000,
      withDetail: true,
    });
    return { receipt, at: Object.fromEntries(detail.timeline.map(({ event, at }) => [event, timestampMs(at)])) };
  }
  const totals = () => Promise.all([1, 24].map(async (hours) => (await rpc.report.getOverview({ hours })).total));

  expect((await decide("no", false)).receipt.elapsedMs).toBe(0);
  expect(await totals()).toMatchObject(Array(2).fill({ calls: 1, p99Ms: 0 }));
  const { receipt, at } = await decide("yes", true);
  expect(receipt.elapsedMs).toBe(at.success - at.approved);
  for (const { p50Ms } of await totals())
    expect(p50Ms / Math.max(1, receipt.elapsedMs)).toSatisfy((ratio: number) => ratio > 0.99 && ratio < 1.2);
});

test("an ambiguous request is a tool to build until its caller confirms it", async () => {
  const { admin, serve, rpc } = await adminOf("gaps");
  await serve("table.book", { effect: "write", description: "Reserve a table at a restaurant" });
  const intents = ["reserve a table for the train", "reserve a restaurant table", "reserve a table, party B12"];
  for (const [n, intent] of intents.entries())
    expect((await admin.invoke({ intent, request_id: `ask-${n}` })).body.error.reason).toBe("ambiguous");
  const listed = async () => (await rpc.report.listUnmatched({})).groups.flatMap((group) => group.intents).sort();
  await expect.poll(listed).toEqual(intents.toSorted());

  await admin.invoke({ capability: "table.book", request_id: "ask-1" });
  await admin.invoke({ capability: "table.book", intent: intents[2], params: { party: "B12" } });
  await expect
    .poll(async () => (await rpc.report.listUnmatched({})).groups)
    .toMatchObject([{ intents: [intents[0]], count: 1, unconfirmed: 1 }]);
});

test("rankings go by calls, spend or failures, and a list that is cut says how long it is", async () => {
  const { admin, serve, rpc } = await adminOf("ranks");
  const names = Array.from({ length: 101 }, (_, n) => `bad.${n}`);
  const endpoint = net.tool.endpoint("bad", refuse);
  await admin.apply(names.map((name) => ({ name, description: name, endpoint })));
  await serve("small", { auth_required: false, cost_per_call: 0.1 });
  await serve("dear", { auth_required: false, cost_per_call: 900 });
  await Promise.all(names.map((capability) => admin.invoke({ capability })));
  for (const capability of ["small", "small"]) await admin.invoke({ capability });
  await (await net.reach.agent("whale", { tenant: "ranks" })).invoke({ capability: "dear" });

  const firsts = async (rankBy: RankBy) => {
    const { agents, capabilities } = await rpc.report.getUsage({ rankBy });
    return [agents[0].agent, capabilities[0].capability];
  };
  expect(await firsts(RankBy.CALLS)).toEqual(["boss", "small"]);
  expect(await firsts(RankBy.SPEND)).toEqual(["whale", "dear"]);
  expect(await firsts(RankBy.FAILURES)).toEqual(["boss", "bad.0"]);
  const { stdout } = await admin.cli("report", "--by", "spend", "--limit", "200");
  expect(stdout).toMatch(/Agents, by spend\n.*\nwhale /);
  expect(stdout).toMatch(/boss \(1\)\n… and 1 more/);
});

test("a call with too many children to list keeps the one that failed, and a filter finds them all", async () => {
  const { admin, serve, rpc } = await adminOf("family");
  await serve("child", {}, (request, response) => (request.body.last ? refuse(request, response) : {}));
  const parent = { name: "parent", description: "Parent", timeout_ms: 100_000 };
  const provider = await admin.client.provide(parent, async ({ callId }) => {
    const child = (params: object) => admin.invoke({ capability: "child", params, parent_call_id: callId });
    for (let batch = 0; batch < 4; batch++) await Promise.all(Array.from({ length: 50 }, () => child({})));
    return (await child({ last: true })).body.call_id;
  });
  const { body } = await admin.invoke({ capability: "parent", request_id: "head", timeout_ms: 100_000 });
  await provider.close();
  const { detail } = await rpc.invoke.getCall({ call: { case: "callId", value: body.call_id }, withDetail: true });
  expect([detail.children.length, detail.totalChildren, detail.children.at(-1).callId]).toEqual([
    200,
    201,
    body.content,
  ]);
  const found = async (filter: object) =>
    (await rpc.invoke.listCalls({ ...filter, pageSize: 1000 })).receipts.map(({ callId }) => callId);
  expect(await found({ parentCallId: body.call_id })).toHaveLength(201);
  expect(await found({ parentCallId: body.call_id, status: 4 })).toEqual([body.content]);
  for (const id of ["head", body.call_id]) expect(await found({ id })).toEqual([body.call_id]);
  expect((await net.reach.operator.client.rpc.invoke.listCalls({ id: body.call_id })).receipts).toEqual([]);
});

test("an approver's overview counts the requests that it may decide", async () => {
  const { admin, serve } = await adminOf("consent");
  for (const capability of ["pay.wire", "mail.send"]) {
    await serve(capability, { requires_ticket: true });
    await admin.invoke({ capability });
  }
  const attentionOf = async (approve: string[]) => {
    const agent = await net.reach.agent(`approver-${approve.length}`, { tenant: "consent", approve });
    return (await agent.client.rpc.report.getOverview({})).attention;
  };
  expect(await attentionOf(["pay.*"])).toMatchObject([{ kind: "pending_approvals", count: 1, subjects: ["pay.wire"] }]);
  expect(await attentionOf([])).toEqual([]);
});

test("a malformed request is listed once among the refusals, whichever way it came", async () => {
  const { admin, rpc } = await adminOf("malformed");
  const secret = { intent: "my pin is 4711", capability: "pin.set" };
  await admin.invoke({ ...secret, request_id: "rest", parms: {} });
  await admin.invoke({ ...secret, request_id: "line\nbreak" });
  await admin.invoke({ request_id: "empty" });
  await admin.post("/v1/invoke", []);
  await admin.post("/reach.v1.InvokeService/Invoke", { requestID: "misspelt" });
  await expect(rpc.invoke.invoke({ ...secret, requestId: "rpc", paramsJson: "{" })).rejects.toThrow(/as JSON/);
  const params = { name: "reach_invoke", arguments: { ...secret, request_id: "mcp", parms: {} } };
  await admin.post(
    "/mcp",
    { jsonrpc: "2.0", id: 1, method: "tools/call", params },
    { accept: "application/json, text/event-stream" },
  );
  await admin.post("/v1/route", { parms: {} });

  const listed = async () => (await rpc.invoke.listRefusals({})).refusals;
  await expect
    .poll(async () => (await listed()).map(({ refusal }) => refusal.requestId).sort())
    .toEqual(["", "", "empty", "line\uFFFDbreak", "mcp", "rest", "rpc"]);
  expect(JSON.stringify((await listed()).map(({ intent, message }) => [intent, message]))).not.toContain("4711");
  expect((await admin.cli("calls", "show", "rest")).stdout).toMatch(/invalid_request: parms is not a known key/);
});
