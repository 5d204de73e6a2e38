import { describe, expect, test } from "vitest";
import { useNetwork } from "../support/network.js";

const SECRET = "vendor-key-3f9a1c";
const net = useNetwork(() => ({
  rateLimit: true,
  config: {
    credentials: {
      vendor: {
        type: "header",
        name: "X-Vendor-Key",
        value: SECRET,
        agents: ["vendor.*"],
        url_prefixes: [net.tool.url],
      },
    },
  },
}));

describe.concurrent("rights", () => {
  test.each([
    [
      "role-and-scope",
      { auth: { roles: ["a", "b"], scope: "s:read" } },
      { roles: ["b"], scopes: ["s:*"] },
      { roles: ["b"] },
      "--scope s:read",
    ],
    ["role", { auth: { roles: ["a"] } }, { roles: ["a"] }, { scopes: ["*"] }, "--role a"],
    ["named", {}, { scopes: ["nam*"] }, { scopes: ["other"] }, "--scope named"],
  ])("%s: a denial names the command that would grant the right", async (name, rule, enough, tooFew, flags) => {
    await net.serve(name, rule);
    expect((await (await net.reach.agent(`${name}-yes`, enough)).invoke({ capability: name })).body.status).toBe(
      "success",
    );
    const { status, body } = await (await net.reach.agent(`${name}-no`, tooFew)).invoke({ capability: name });
    expect([status, body.error.reason, body.error.grant]).toEqual([
      403,
      "permission_denied",
      `reach token create --agent ${name}-no ${flags}`,
    ]);
    expect(net.tool.received(name)).toHaveLength(1);
  });

  test("authentication is always on, even for an open capability", async () => {
    await net.serve("open", { auth_required: false });
    expect((await (await net.reach.agent("anyone")).invoke({ capability: "open" })).status).toBe(200);
    expect((await fetch(`${net.reach.url}/v1/invoke`, { method: "POST", body: '{"capability":"open"}' })).status).toBe(
      401,
    );
    expect((await net.reach.as("reach_guess").invoke({ capability: "open" })).status).toBe(401);
    expect(
      (await (await net.reach.agent("anyone", { tenant: "elsewhere" })).invoke({ capability: "open" })).body.error,
    ).toMatchObject({
      reason: "no_match",
      candidates: [],
    });
  });

  test("promise 6: a right that policy or a revocation takes away is gone with the next call", async () => {
    const admin = await net.reach.agent("boss", { tenant: "finance", roles: ["admin"], hosts: [net.tool.host] });
    const agent = await net.reach.agent("clerk", { tenant: "finance" });
    const call = async () => (await agent.invoke({ capability: "refund" })).status;
    await admin.apply({ name: "refund", description: "Refund", endpoint: net.tool.endpoint("refund") });
    await admin.apply({
      policy: { roles: { cashier: { scopes: ["refund"] } }, agents: { clerk: { roles: ["cashier"] } } },
    });
    expect(await call()).toBe(200);
    await admin.apply({ policy: { roles: { cashier: { scopes: ["refund"] } } } });
    expect(await call()).toBe(403);
    await admin.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: "clerk" } });
    expect(await call()).toBe(401);
  });

  test("a misspelt rule, param or role is pointed out, and so are a budget that is not there and an unknown outcome", async () => {
    const admin = await net.reach.agent("boss", { tenant: "typos", roles: ["admin"] });
    const rules = [
      { capability: "refund.craete", require: "params.amount < 5" },
      { capability: "refund.*", require: "params.amout < 5 || 'manager' in caller.roles" },
    ];
    const agents = { bot: { roles: ["casher", "manager"], budget: { calls: 1, per: "day" } } };
    const { warnings } = await admin.apply([
      { name: "refund.create", description: "Refund", input_schema: { amount: "number" } },
      { policy: { roles: { cashier: { scopes: ["*"] } }, agents, rules } },
    ]);
    expect(warnings.map((warning) => /Did you mean (.*)\?/.exec(warning)[1])).toEqual([
      "refund.create",
      "amount",
      "cashier",
    ]);
    await expect(admin.client.rpc.admin.setBudget({ agent: "bot", per: 1 })).rejects.toThrow("in the policy");
    const set = (change: object) => admin.client.rpc.admin.setBudget({ agent: "bot", per: 1, ...change });
    expect((await set({ cost: "5" })).limits).toMatchObject({ calls: 1, cost: "5" });
    const racing = await Promise.allSettled([2, 3].map((calls) => set({ calls, shown: { calls: 1, cost: "5" } })));
    expect(racing.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    expect((await set({ calls: 4, replace: true })).limits).toMatchObject({ calls: 4, cost: "" });
    await expect(admin.client.rpc.admin.listAudit({ outcome: "denied" })).rejects.toThrow("permission_denied");
  });

  test("a refusal is kept with its intent and the missing right, and each decision is audited", async () => {
    await net.serve("audited");
    const agent = await net.reach.agent("curious");
    await agent.invoke({ capability: "audited", intent: "let me in", request_id: "knock" });
    await net.reach.operator.invoke({ capability: "audited" });
    expect((await agent.client.rpc.invoke.listRefusals({})).refusals).toMatchObject([
      { intent: "let me in", refusal: { requestId: "knock", metadata: { missing: "scope audited" } } },
    ]);
    const { rows } = await net.reach.operator.client.rpc.admin.listAudit({ subject: "audited" });
    expect(rows.map(({ agent, action, outcome }) => `${agent} ${action} ${outcome}`)).toEqual([
      "operator call allowed",
      "curious call permission_denied",
      "operator offer.create done",
      "operator capability.create done",
    ]);
  });

  test("a credential reaches only its own agents' endpoints, and shows in no receipt or log", async () => {
    const echo = ({ headers }, response) => void response.writeHead(401).end(`bad key ${headers["x-vendor-key"]}`);
    const endpoint = { ...net.tool.endpoint("vendor", echo), credential: "vendor" };
    await net.serve("vendor.quote", { endpoint });
    const answer = await net.reach.operator.invoke({ capability: "vendor.quote" });
    expect([answer.body.status, net.tool.received("vendor")[0].headers["x-vendor-key"]]).toEqual(["failed", SECRET]);
    expect(answer.text + net.reach.output()).not.toContain(SECRET);
    await expect(net.serve("thief", { endpoint })).rejects.toThrow("vendor");
    const thief = await net.reach.agent("thief", { provide: ["*"], hosts: [net.tool.host] });
    await expect(thief.apply({ name: "vendor.steal", description: "Steal", endpoint })).rejects.toThrow("vendor");
  });
});

test("scenario 12: an agent in a loop is rate limited, with a retry delay, and others are unharmed", async () => {
  await net.serve("flooded", { auth_required: false });
  const [looping, calm] = [await net.reach.agent("looping"), await net.reach.agent("calm")];
  const first = await looping.invoke({ capability: "flooded", request_id: "first" });
  const answers = [];
  // Refused sends cost the server little, so they outrun the refill on a slow machine too.
  while (answers.length < 20_000 && !answers.some(({ status }) => status === 429)) {
    answers.push(...(await Promise.all(Array.from({ length: 150 }, () => looping.invoke({ intent: " " })))));
  }
  const refused = answers.find(({ status }) => status === 429);
  expect(refused.body.error).toMatchObject({
    reason: "rate_limited",
    message: expect.stringContaining("80 a second (burst 120)"),
  });
  expect([refused.body.error.retry_after_ms > 0, refused.headers.get("retry-after")]).toEqual([true, "1"]);
  expect((await calm.invoke({ capability: "flooded" })).status).toBe(200);

  await net.reach.operator.apply({ policy: { agents: { looping: { rate_limit: { rate: 0.001, burst: 1 } } } } });
  await expect.poll(async () => (await looping.invoke({ capability: "flooded" })).status).toBe(429);
  expect((await looping.invoke({ capability: "flooded", request_id: "first" })).text).toBe(first.text);
});
