import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { describe, expect, test } from "vitest";
import { verifyCallerStatement } from "../../dist/src/sdk/index.js";
import { Period } from "../../gen/reach/v1/admin_pb.js";
import { useNetwork } from "../support/network.js";
import { latch, type ToolHandler } from "../support/tool.js";
import { newTenant, reasonOf, tally } from "./support.js";

const net = useNetwork({ rateLimit: true, config: { log_level: "debug" } });

/** A tenant with the capability `refund`, and an agent that may call it. */
async function shop(declared: object = {}, handler?: ToolHandler) {
  const tenant = await newTenant(net.reach);
  const path = randomUUID();
  await tenant.admin.apply({
    name: "refund",
    description: "Refund an order",
    endpoint: net.tool.endpoint(path, handler),
    ...declared,
  });
  const bot = await tenant.agent("bot", { scopes: ["refund"] });
  const call = async (request: object = {}, agent = bot) =>
    (await agent.invoke({ capability: "refund", ...request })).body;
  const outcome = (request: object = {}, agent = bot) =>
    call(request, agent).then((body) => body.status ?? body.error.reason);
  return { ...tenant, rpc: tenant.admin.client.rpc.admin, bot, call, outcome, received: () => net.tool.received(path) };
}

describe.concurrent("a ticket", () => {
  test("is asked for by a refusal, granted by another agent, used once, and not needed for a resend", async () => {
    const { agent, call, outcome, rpc, received } = await shop({ requires_ticket: true });
    const request = { params: { amount: 5 }, request_id: "r1" };
    const { reason, approval_id: ticket } = (await call(request)).error;
    expect(reason).toBe("ticket_required");
    expect(await outcome({ ...request, ticket })).toBe("ticket_required");
    const itself = await agent("bot", { approve: ["*"], roles: ["admin"] });
    expect(await reasonOf(itself.client.rpc.admin.decideApproval({ id: ticket, grant: true }))).toBe(
      "permission_denied",
    );
    expect(await reasonOf(itself.client.rpc.admin.createTicket({ caller: "bot", capability: "refund" }))).toBe(
      "permission_denied",
    );

    const approver = await agent("supervisor", { approve: ["refund"] });
    expect((await approver.cli("approvals", "list")).stdout).toContain(ticket);
    expect((await approver.cli("approvals", "grant", ticket)).code).toBe(0);
    expect(await outcome({ params: { amount: 500 }, ticket })).toBe("ticket_required");
    expect(await outcome({ ...request, ticket })).toBe("success");
    expect(await outcome(request)).toBe("success");
    expect(await outcome({ ...request, request_id: "r2", ticket })).toBe("ticket_required");
    expect(received()).toHaveLength(1);
    expect((await rpc.listAudit({ outcome: "allowed" })).rows[0].basis).toMatch(new RegExp(`${ticket}.*supervisor`));
  });

  test("is good only for its caller, capability, session and time, and never once denied", async () => {
    const { agent, call, outcome, rpc } = await shop({ requires_ticket: true });
    const issue = async (fields: object) =>
      (await rpc.createTicket({ caller: "bot", capability: "refund", sessionId: "s", ...fields })).ticket;
    const ticket = await issue({});
    const brief = await rpc.createTicket({ caller: "bot", capability: "refund", expiresIn: durationFromMs(1) });
    expect(await outcome({ ticket, session_id: "s" }, await agent("other", { scopes: ["*"] }))).toBe("ticket_required");
    expect(await outcome({ ticket: await issue({ capability: "other" }), session_id: "s" })).toBe("ticket_required");
    expect(await outcome({ ticket, session_id: "t" })).toBe("ticket_required");
    const id = (await call({ ticket: brief.ticket })).error.approval_id;
    await rpc.decideApproval({ id, grant: false });
    expect((await call({ ticket: id })).error.approval_status).toBe("denied");
    expect(await outcome({ ticket, session_id: "s" })).toBe("success");
  });
});

describe.concurrent("a budget", () => {
  test("adds decimals exactly, ignores resends, and says when it resets", async () => {
    const { admin, call, outcome, rpc } = await shop({ cost_per_call: 0.1 });
    expect((await admin.cli("budget", "set", "--agent", "bot", "--cost", "0.3", "--per", "month")).code).toBe(0);
    for (const request_id of ["a", "b", "a", "c", "c"]) expect(await outcome({ request_id })).toBe("success");
    const now = new Date();
    expect((await call()).error).toMatchObject({
      reason: "budget_exceeded",
      budget: "bot's budget of a cost of 0.3 a month",
      resets_at: new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1)).toISOString(),
    });
    expect((await rpc.listBudgets({})).budgets).toMatchObject([{ usedCalls: 3, usedCost: "0.3" }]);
  });

  test("is settled at the reported cost, up to the declared one", async () => {
    const report: ToolHandler = ({ body }, response) =>
      void response.writeHead(200, { "reach-cost": body.cost }).end("{}");
    const { call, rpc } = await shop({ cost_per_call: 2 }, report);
    await rpc.setBudget({ agent: "bot", per: Period.DAY, cost: "10" });
    for (const [cost, charged] of [
      ["0.000000001", "0.000000001"],
      ["99", "2"],
      ["-1", "2"],
    ])
      expect((await call({ params: { cost } })).cost).toBe(charged);
    expect((await rpc.listBudgets({})).budgets[0].usedCost).toBe("4.000000001");
  });

  test("of the tenant is shared by its agents, held by a queued call, and given back when nothing ran", async () => {
    const { admin, bot, outcome } = await shop({ endpoint: undefined, cost_per_call: 1 });
    await admin.apply({ policy: { budget: { calls: 1, per: "day" } } });
    const dispatch = (agent = bot, request_id?: string) =>
      agent.post("/v1/dispatch", { capability: "refund", request_id });
    expect(await outcome()).toBe("no_provider");
    expect((await dispatch(bot, "r1")).status).toBe(202);
    expect((await dispatch(admin)).body.error.budget).toBe("the tenant's budget of 1 calls a day");
    await bot.post("/v1/calls/r1/cancel");
    expect((await dispatch(admin)).status).toBe(202);
  });
});

describe.concurrent("policy", () => {
  test("holds an agent in a loop to its rate, and leaves others unharmed", async () => {
    const { admin, agent, call, outcome } = await shop();
    await admin.apply({ policy: { agents: { bot: { rate_limit: { rate: 0.01, burst: 5 } } } } });
    expect(tally(await Promise.all(Array.from({ length: 40 }, () => outcome())))).toEqual({
      success: 5,
      rate_limited: 35,
    });
    expect((await call()).error.retry_after_ms).toBeGreaterThan(0);
    expect(await outcome({}, await agent("calm", { scopes: ["refund"] }))).toBe("success");
  });

  test("judges params as they would be delivered, and denies when a rule cannot be worked out", async () => {
    const { admin, agent, call, outcome } = await shop({ aliases: { amount: ["sum"] } });
    const rule = (require: string) =>
      admin.apply({ policy: { rules: [{ capability: "ref*", require, message: "Ask a manager." }] } });
    await expect(rule("params.amount <=")).rejects.toMatchObject({ reason: "invalid_declaration" });
    await rule("params.amount <= 500 || 'manager' in caller.roles");
    expect(await outcome({ params: { amount: 500 } })).toBe("success");
    expect((await call({ params: { sum: 500.01 } })).error).toMatchObject({
      reason: "permission_denied",
      message: "Ask a manager.",
    });
    for (const params of [{}, { amount: "1" }, { amount: null }])
      expect(await outcome({ params })).toBe("permission_denied");
    expect(await outcome({ params: { amount: 501 } }, admin)).toBe("permission_denied");
    expect(await outcome({ params: { amount: 501 } }, await agent("mia", { scopes: ["*"], roles: ["manager"] }))).toBe(
      "success",
    );
  });

  test("gives and takes rights with no new token, and `can-i` says why", async () => {
    const { admin, agent, outcome } = await shop({ auth: { roles: ["finance"], scope: "money:move" } });
    const clerk = await agent("clerk");
    const denied = await clerk.cli("can-i", "refund");
    expect(denied).toMatchObject({ code: 1, stdout: expect.stringContaining("--role finance --scope money:move") });
    const roles = { finance: { scopes: ["money:*"] } };
    await admin.apply({ policy: { roles, agents: { clerk: { roles: ["finance"] } } } });
    expect(await outcome({}, clerk)).toBe("success");
    expect((await admin.cli("can-i", "refund", "--as", "clerk")).stdout).toContain("role finance, scope money:*");
    await admin.apply({ policy: { roles } });
    expect(await outcome({}, clerk)).toBe("permission_denied");
  });

  test("limits the names that an agent may provide, and the hosts that it may name or grant", async () => {
    const { agent } = await shop();
    const declaration = { name: "team.tool", description: "A tool", endpoint: net.tool.endpoint("team") };
    const team = await agent("team", { provide: ["team.*"], hosts: [net.tool.host] });
    await expect(team.apply({ ...declaration, name: "refund" })).rejects.toThrow("--provide refund");
    await expect((await agent("hostless", { provide: ["*"] })).apply(declaration)).rejects.toMatchObject({
      reason: "permission_denied",
    });
    expect((await team.apply(declaration)).changes).toHaveLength(2);
    const deputy = await agent("deputy", { roles: ["admin"] });
    const grants = { hosts: [net.tool.host] };
    expect(await reasonOf(deputy.client.rpc.admin.createToken({ agent: "x", grants }))).toBe("permission_denied");
    await expect(deputy.apply({ policy: { agents: { deputy: grants } } })).rejects.toMatchObject({
      reason: "permission_denied",
    });
  });
});

test("a tool can check who calls it against the published keys", async () => {
  const { name: tenant, outcome, received, bot } = await shop();
  await outcome();
  const statement = received()[0].headers["reach-caller-statement"] as string;
  const check = { capability: "refund", tenant, url: net.reach.url };
  expect(await verifyCallerStatement(statement, check)).toMatchObject({ caller: "bot", tenant });
  const [header, claims, signature] = statement.split(".");
  const forged = Buffer.from(Buffer.from(claims, "base64url").toString().replace("bot", "boss")).toString("base64url");
  await expect(verifyCallerStatement([header, forged, signature].join("."), check)).rejects.toThrow("signature");
  await expect(verifyCallerStatement(statement, { ...check, capability: "payout" })).rejects.toThrow("aud");
  await expect(verifyCallerStatement(statement, { ...check, tenant: "default" })).rejects.toThrow("another tenant");
  expect((await net.reach.as(statement).get("/v1/capabilities")).status).toBe(401);
  expect(JSON.stringify(received())).not.toContain(bot.token);
});

test("the audit has decisions, denials and changes, and its CSV is safe in a spreadsheet", async () => {
  const { admin, agent, bot, outcome, rpc } = await shop();
  await outcome({ request_id: '=HYPERLINK("x"),1', params: { note: "confidential" } });
  await outcome({}, await agent("stranger"));
  await reasonOf(bot.client.rpc.admin.createToken({ agent: "bot", grants: { roles: ["admin"] } }));
  const rows = async (filter: object) =>
    (await rpc.listAudit(filter)).rows.map((row) => `${row.agent} ${row.action} ${row.subject}: ${row.basis}`);
  expect(await rows({ outcome: "refused" })).toEqual([
    "bot request CreateToken: missing role admin",
    "stranger call refund: missing scope refund",
  ]);
  expect(await rows({ agent: "boss" })).toContainEqual(expect.stringContaining("capability.create refund"));
  expect(await rows({ subject: "stranger" })).toEqual([expect.stringContaining("operator token.create")]);
  const [csv, lines, none] = await Promise.all([
    admin.cli("audit", "--agent", "bot", "--capability", "refund", "--since", "1h", "--format", "csv"),
    admin.cli("audit", "--outcome", "allowed", "--format", "jsonl"),
    admin.cli("audit", "--until", "1h", "--format", "jsonl"),
  ]);
  expect(csv.stdout).toContain(`"allowed","scope refund","'=HYPERLINK(""x""),1"`);
  expect(JSON.parse(lines.stdout)).toMatchObject({ agent: "bot", request_id: '=HYPERLINK("x"),1' });
  expect(csv.stdout + lines.stdout).not.toContain("confidential");
  expect(none).toMatchObject({ code: 0, stdout: "" });
});

test("a writeOnly field is delivered, never shown, and gone from the files when the call has ended", async () => {
  const pin = `pin-${randomUUID()}`;
  const card = { type: "object", properties: { pin: { type: "string", writeOnly: true, minLength: 41 } } };
  const input_schema = { type: "object", properties: { card, note: { type: "string" } } };
  const done = latch();
  const declared = { input_schema, aliases: { card: ["payment"] }, requires_ticket: true };
  const { admin, bot, call, rpc, received } = await shop(declared, () => done.opened.then(() => "paid"));
  const params = { payment: { pin: `${pin}!` }, note: "kept-in-the-ledger" };
  const refusals = [await call({ params: { card: { pin } } }), await call({ params })];
  expect(refusals.map(({ error }) => error.reason)).toEqual(["invalid_params", "ticket_required"]);
  const ticket = refusals[1].error.approval_id;
  await rpc.decideApproval({ id: ticket, grant: true });
  const { call_id: callId } = (
    await bot.post("/v1/dispatch", { capability: "refund", params, ticket, request_id: "r1" })
  ).body;
  await expect.poll(received).toMatchObject([{ body: { card: params.payment } }]);
  const reads = {
    "InvokeService/GetCall": { callId, withDetail: true },
    "InvokeService/ListRefusals": {},
    "AdminService/ListApprovals": {},
  };
  const shown = await Promise.all(
    Object.entries(reads).map(async ([method, body]) => (await admin.post(`/reach.v1.${method}`, body)).text),
  );
  expect(shown[0]).toContain(params.note);
  expect(shown.join() + JSON.stringify(refusals) + net.reach.output()).not.toContain(pin);

  const { dataDir } = net.reach;
  const onDisk = (text: string) =>
    readdirSync(dataDir).some((file) => readFileSync(join(dataDir, file)).includes(text));
  expect(onDisk(pin)).toBe(true);
  done.open();
  await expect.poll(() => onDisk(pin), { interval: 250 }).toBe(false);
  expect(onDisk(params.note)).toBe(true);
  expect(onDisk(bot.token)).toBe(false);
  expect((await call({ params, request_id: "r1" })).status).toBe("success");
});

describe.concurrent("the policy's approvals", () => {
  test("are skipped only where a condition is plainly false", async () => {
    const { admin, bot } = await shop();
    const CASES: Record<string, [runs: string[], asks: string[]]> = {
      "params.v > 300": [
        ["300", "300.0", "299.99", "3e2"],
        ["301", "300.01", "300.00000000000000000001", "1e400", '"5"', "null", "[5]", "true"],
      ],
      "params.v > 9007199254740992.0": [["9007199254740992"], ["9007199254740993", "99999999999999999999999"]],
      "params.v == 1234567890123456789": [["1234567890123456788"], ["1234567890123456789", '"1234567890123456789"']],
      "params.v in ['prod', 'live']": [['"test"'], ['"prod"', '["prod"]', "1", "null"]],
      "!(params.v != true)": [["false"], ["true", '"true"', "1"]],
      "params.v != null": [["null"], ["0"]],
      "params.v.exists(one, one == 'x')": [['["y"]'], ['["x"]', '[["x"]]']],
      "params.other > 1": [[], ["0"]],
      "params.v": [["false"], ["0"]],
    };
    for (const [when, [runs, asks]] of Object.entries(CASES)) {
      await admin.apply({ policy: { approvals: [{ capability: "ref*", when }] } });
      for (const value of [...runs, ...asks]) {
        const { body } = await bot.invoke(`{"capability":"refund","params":{"v":${value}}}`);
        const expected = runs.includes(value) ? "success" : "ticket_required";
        expect(body.status ?? body.error.reason, `${when} with ${value}`).toBe(expected);
      }
    }
  });

  test("go by pattern and effect, bind admins, and show in the policy, a diff and can-i", async () => {
    const { admin, outcome, call, rpc } = await shop({ effect: "destructive" });
    for (const [rule, expected] of [
      [{ capability: "hr.*" }, "success"],
      [{ capability: "refund", effect: "read" }, "success"],
      [{ effect: "write" }, "ticket_required"],
      [{ effect: "destructive" }, "ticket_required"],
    ] as const) {
      await admin.apply({ policy: { approvals: [rule] } });
      expect([await outcome(), await outcome({}, admin)]).toEqual([expected, expected]);
    }
    const { approval_id: ticket } = (await call()).error;
    await rpc.decideApproval({ id: ticket, grant: true });
    expect(await call({ ticket })).toMatchObject({ status: "success", approval_id: ticket });

    const { yaml } = await rpc.getPolicy({});
    expect(yaml).toContain("- effect: destructive");
    expect((await admin.apply(yaml)).changes).toEqual([]);
    expect((await admin.cli("can-i", "refund", "--as", "bot")).stdout).toContain("an approval");
    const mistyped = await admin.apply("policy: {approvals: [{capability: refnd}]}", { dryRun: true });
    expect(mistyped.warnings.join()).toContain("Did you mean refund?");
    await expect(admin.apply("policy: {approvals: [{}]}")).rejects.toThrow("needs `capability`, `effect` or `when`");
    await expect(admin.apply("policy: {approvals: [{when: 'param.a > 1'}]}")).rejects.toThrow("does not compile");
    await admin.apply("policy: {approvals: []}");
    expect(await outcome()).toBe("success");
  });

  test("are waited for and decided from the command line", async () => {
    const { admin, bot, received } = await shop({ requires_ticket: true });
    const sent = await bot.cli("dispatch", "-c", "refund", "--wait-for-approval", "--request-id", "r");
    const [id] = /tkt_\w+/.exec(sent.stderr) ?? [""];
    expect((await admin.cli("approvals", "deny", id, "--note", "Not today")).code).toBe(0);
    await expect(bot.client.invoke({ capability: "refund", requestId: "r" })).rejects.toThrow("Not today");
    const waiting = bot.client.invoke({ capability: "refund", waitForApproval: true, timeoutMs: 0 });
    await expect(waiting).rejects.toThrow("still waiting for the approval tkt_");
    expect(received()).toEqual([]);
  });
});
