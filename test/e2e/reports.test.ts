import { expect, test } from "vitest";
import { useNetwork } from "../support/network.js";
import { latch } from "../support/tool.js";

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
