import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { ReachClient } from "../../src/sdk/index.js";
import { freePort } from "../support/ports.js";
import { newUser, type Running } from "./run.js";

const user = newUser();
const { reach } = user;
let server: Running;
let url: string;
let token: string;
let agent: ReachClient;

const json = async (line: string, ...more: string[]) => JSON.parse((await reach(`${line} --json`, ...more)).stdout);
const asAgent = (line: string, ...more: string[]) => user.as({ REACH_URL: url, REACH_TOKEN: token })(line, ...more);

function file(name: string, text: string): string {
  writeFileSync(join(user.home, name), text);
  return join(user.home, name);
}

beforeAll(async () => {
  server = user.start(["serve", "--port", "0", "--data", join(user.home, "data")], { REACH_MODEL: "none" });
  await vi.waitFor(() => expect(server.stdout, server.stderr).toContain("Reach is listening on"), 120_000);
  url = /^Reach is listening on (\S+)\n$/.exec(server.stdout)?.[1] as string;
  token = (await reach("token create --agent bot --scope * --provide *")).stdout.trim();
  agent = new ReachClient({ url, token, logger: { info() {}, warn() {} } });
});

afterAll(async () => {
  server.child.kill("SIGTERM");
  expect((await server.ended).code).toBe(0);
  rmSync(user.home, { recursive: true });
});

async function provide(...args: Parameters<ReachClient["provide"]>) {
  const provider = await agent.provide(...args);
  onTestFinished(() => provider.close({ graceMs: 0 }));
}

test("apply shows what changes, and what export prints applies as no change", async () => {
  const dryRun = await reach("apply examples/shop --dry-run");
  expect(dryRun.stdout).toMatch(/created +capability +parcel\.track[\s\S]*Dry run, nothing written/);
  expect(await agent.capabilities()).toEqual([]);
  expect((await reach("apply examples/shop")).code).toBe(0);
  expect((await reach("capabilities --domain orders")).stdout).toMatch(/parcel\.track +online +read +orders +查询包裹/);
  expect((await json("apply", file("export.yaml", (await reach("export")).stdout))).changes).toEqual([]);

  const wrong = await reach("apply", file("wrong.yaml", "name: x\ndescription: y\ntimeout_msec: 5\n"));
  expect(wrong.code).toBe(3);
  expect(wrong.stderr).toMatch(/^error: .*wrong\.yaml:3: .*timeout_ms\b.*\n$/);
});

test("route explains, and a refusal comes in REST's shape and is kept", async () => {
  const explained = await reach("route --explain --as shop-assistant", "is this item in stock");
  expect(explained.stdout).toMatch(/recall[\s\S]*matched: stock\.level/);
  const refused = await reach("invoke -c stock.levl --request-id typo --json");
  expect(refused.code).toBe(3);
  const { request_id, error } = JSON.parse(refused.stdout);
  expect([request_id, error.reason, error.candidates[0].capability]).toEqual(["typo", "no_match", "stock.level"]);
  await expect.poll(async () => (await reach("calls")).stdout).toMatch(/typo .* refused +no_match/);
  expect((await reach("calls show typo")).stdout).toMatch(/status +refused/);
});

test("numbers arrive as typed, and an admin finds the call by its caller's request id", async () => {
  let received = "";
  await provide({ name: "echo", description: "Repeat" }, ({ params, paramsJson }) => {
    received = paramsJson;
    return params;
  });
  const invoked = await asAgent(
    'invoke -c echo --request-id n1 --params {"id":1234567890123456789} -p fee:=1.10 -p zip=007',
  );
  expect(received).toBe('{"id":1234567890123456789,"fee":1.10,"zip":"007"}');
  expect(invoked.stdout).toContain('"id": 1234567890123456789,');
  expect(invoked.stderr).not.toContain("used before");
  const repeated = await asAgent(
    'invoke -c echo --request-id n1 --params {"id":1234567890123456789} -p fee:=1.10 -p zip=007',
  );
  expect(repeated.stderr).toContain("n1 was used before, so nothing ran again");
  const shown = await reach("calls show n1 --json");
  expect(shown.stdout).toContain('"fee": 1.10,');
  const { caller, trace_id, detail } = JSON.parse(shown.stdout);
  expect([caller, trace_id.length, detail.timeline.at(-1).event]).toEqual(["bot", 32, "success"]);
});

test("a write that is held says why, and how to confirm it on the command line alone", async () => {
  await provide({ name: "kettle.boil", description: "Boil the kettle", effect: "write" }, () => null);
  const { stderr } = await asAgent("invoke --request-id k1 boil the kettle");
  expect(stderr).toMatch(/it is a write[\s\S]*--capability CANDIDATE --request-id k1/);
  expect(stderr).not.toContain("request_id");
});

test("a wait that ends exits with 5, and the call can be followed and cancelled", async () => {
  await provide(
    { name: "slow", description: "Wait" },
    ({ signal }) => new Promise((_, reject) => signal.addEventListener("abort", reject)),
  );
  const following = user.start(["calls", "--follow", "--json", "-c", "slow"]);
  onTestFinished(() => void following.child.kill());
  await expect.poll(() => following.stderr).toContain("Following");
  expect(await asAgent("invoke -c slow --timeout 50ms --request-id s1")).toMatchObject({ code: 5, stdout: "" });
  expect((await asAgent("cancel s1")).code).toBe(0);
  await expect.poll(() => following.stdout).toMatch(/^\{.*"request_id":"s1".*"status":"cancelled".*\}\n$/);
});

test("an unknown call is settled by hand", async () => {
  await provide({ name: "stuck", description: "Never answer", timeout_ms: 1000 }, () => new Promise(() => {}));
  const id = (await asAgent("dispatch -c stuck")).stdout.trim();
  expect((await reach(`calls show ${id} --wait 1m`)).code).toBe(5);
  expect(await json(`calls resolve ${id} --as success --content {"ok":true}`)).toMatchObject({
    status: "success",
    content: { ok: true },
  });
});

test("a published event reaches a subscriber", async () => {
  await provide({ name: "news", description: "Tell" }, () => null);
  await asAgent('publish news flash {"n":9007199254740993}');
  expect((await reach("subscribe news --cursor 0 --count 1 --json")).stdout).toContain('"data":{"n":9007199254740993}');
});

test("consent and a budget govern a call, and the audit records them", async () => {
  await provide({ name: "pay", description: "Pay", requires_ticket: true }, () => "paid");
  await expect(agent.invoke({ capability: "pay" })).rejects.toMatchObject({ reason: "ticket_required" });
  const [{ id }] = (await json("approvals list")).approvals;
  await reach(`approvals grant ${id}`);
  await reach("budget set --agent bot --calls 1 --per day");
  expect((await agent.invoke({ capability: "pay", ticket: id })).content).toBe("paid");
  const ticket = (await reach("ticket create --agent bot -c pay")).stdout.trim();
  await expect(agent.invoke({ capability: "pay", ticket })).rejects.toMatchObject({ reason: "budget_exceeded" });
  expect((await reach("budget")).stdout).toMatch(/bot +day +1 of 1/);
  await expect
    .poll(async () => (await reach("audit --agent bot --since 1h --format csv")).stdout)
    .toContain('"pay","budget_exceeded"');
});

test("feedback waits for acceptance, and a capability can be disabled and deleted", async () => {
  await asAgent("feedback -c export.customers", "pull the mailing list");
  const [{ id }] = (await json("examples list")).proposals;
  await reach(`examples accept ${id}`);
  await reach("disable export.customers");
  expect((await reach("capabilities export.customers")).stdout).toMatch(/state +disabled[\s\S]*pull the mailing list/);
  expect((await reach("export")).stderr).toMatch(
    /disabled state of export.customers;.*reach backup.*\n.*accepted examples of export.customers;/,
  );
  expect((await reach("export parcel.track")).stderr).toBe("");
  expect((await json("capabilities --name-contains CUSTOMERS")).capabilities).toMatchObject([{ disabled: true }]);
  await reach("enable export.customers");
  await reach("examples remove -c export.customers", "pull the mailing list");
  expect((await asAgent("feedback -c export.customers", "pull the mailing list")).stdout).toContain("rejected before");
  expect((await reach("delete export.customers")).stdout).toMatch(/deleted +capability +export\.customers/);
});

test("a likely slip in a role, an agent or a param's type gets a suggestion", async () => {
  await provide(
    { name: "tip", description: "Tip", input_schema: { amount: "number" }, auth: { roles: ["finance"] } },
    () => "thanks",
  );
  const created = await reach("token create --agent clerk --role finanse --role finance");
  expect(created.stderr.match(/warning.*/g)).toEqual([expect.stringMatching(/finanse \(did you mean finance\?/)]);
  expect(await reach("budget set --agent clerc --calls 1 --per day")).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/clerc has no token.*did you mean clerk/),
  });
  expect((await reach("budget set --agent clerc --cost 2 --per day")).stderr).toContain("limit of 1 calls stays");
  expect((await reach("invoke -c tip -p amount:=1 -p amount:=2")).stderr).toContain("amount is given twice");
  expect((await reach("invoke -c tip -p amount=19.90")).stderr).toContain("did you mean -p amount:=19.90?");
});

test("a peer that is not there is called a peer", async () => {
  const added = await reach(
    `peers add away http://127.0.0.1:${await freePort()} --token-file`,
    file("peer.token", token),
  );
  expect(added.stderr).toContain("The peer away did not answer. Could not connect: ");
});

test("rights are explained, kept to a tenant, and revoked", async () => {
  expect(await reach("can-i refund.create --as shop-assistant")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("finance"),
  });
  expect((await json("capabilities --tenant acme")).capabilities).toEqual([]);
  expect((await reach("token revoke --agent bot")).stdout).toContain("Revoked 1 token");
  expect(await asAgent("whoami")).toMatchObject({ code: 3, stderr: expect.stringContaining("unauthenticated") });
});

test("SIGHUP does not end the server, and a second one on its folder gets one line", async () => {
  server.child.kill("SIGHUP");
  const second = await user.as({ REACH_MODEL: "none" })("serve --port 0 --data", join(user.home, "data"));
  expect(second).toEqual({ code: 1, stdout: "", stderr: expect.stringMatching(/^error: .*\n$/) });
  expect(await json("whoami")).toMatchObject({ url, operator: true });
});
