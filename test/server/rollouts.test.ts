import { afterAll, beforeAll, expect, test } from "vitest";
import { callTool, closeAll, connectMcp } from "../ecosystem/support.js";
import { useNetwork } from "../support/network.js";
import { freePort } from "../support/ports.js";
import type { Agent } from "../support/reach.js";
import { latch, type ToolHandler } from "../support/tool.js";

const net = useNetwork();
afterAll(closeAll);

let caller: Agent;
beforeAll(async () => {
  caller = await net.reach.agent("caller", { scopes: ["*"] });
});

const serve = (name: string, version: string, terms = {}, handler?: ToolHandler) =>
  net.serve(name, { version, endpoint: net.tool.endpoint(`${name}-${version}`, handler), ...terms });
const registry = (agent = net.reach.operator) => agent.client.rpc.registry;
const rollOut = (capability: string, version: string, percent: number, agent?: Agent) =>
  registry(agent).setRollout({ capability, version, percent });
const end = (requestId: string) => caller.client.wait(requestId).catch((error) => error.receipt);
const count = (versions: string[], version: string) => versions.filter((one) => one === version).length;

let sent = 0;
/** The versions that served some calls. The draw is a hash of the ids, so every run gives the same. */
async function versionsOf(capability: string, calls: number, more = (_: number) => ({})): Promise<string[]> {
  const versions = [];
  for (let n = 0; n < calls; n++) {
    const { body } = await caller.invoke({ capability, request_id: `r${sent++}`, ...more(n) });
    versions.push(body.version ?? body.error.reason);
  }
  return versions;
}
const servers = async (capability: string) => [...new Set(await versionsOf(capability, 10))];

test("weights divide the calls, and an unweighted version serves only when no other is online", async () => {
  await serve("split", "1", { weight: 9 });
  await serve("split", "2", { weight: 1 });
  await serve("split", "3");
  await serve("split", "4", { weight: 0 });
  const versions = await versionsOf("split", 200);
  expect(count(versions, "2")).toBeGreaterThan(9);
  expect(count(versions, "2")).toBeLessThan(33);
  expect(["1", "2", "3", "4"].map((one) => net.tool.received(`split-${one}`).length)).toEqual([
    200 - count(versions, "2"),
    count(versions, "2"),
    0,
    0,
  ]);
  expect((await registry().export({ capabilities: ["split"] })).yaml).toMatch(/weight: 9[\s\S]*weight: 0/);
  await serve("split", "1", { weight: 9, endpoint: undefined });
  expect(await servers("split")).toEqual(["2"]);
  await serve("split", "2", { weight: 1, endpoint: undefined });
  expect(await servers("split")).toEqual(["3"]);
  await serve("split", "3", { endpoint: undefined });
  expect(await servers("split")).toEqual(["no_provider"]);
});

test("every way in can pin a version, and says which one served", async () => {
  await serve("pinned", "1");
  await serve("pinned", "2", { weight: 0 });
  const request = { capability: "pinned", version: "2" };
  expect((await caller.invoke({ ...request, request_id: "pin" })).body.version).toBe("2");
  expect((await caller.invoke({ ...request, request_id: "pin", version: "1" })).status).toBe(409);
  expect((await caller.client.invoke(request)).version).toBe("2");
  const { requestId } = await caller.client.dispatch(request);
  expect((await caller.client.wait(requestId)).version).toBe("2");
  expect(JSON.parse((await caller.cli("invoke", "-c", "pinned", "--version", "2", "--json")).stdout).version).toBe("2");
  const client = await connectMcp(`${net.reach.url}/mcp?tools=plain`, caller.token);
  expect((await callTool(client, "reach_invoke", request)).structuredContent.version).toBe("2");
  const plain = await client.callTool({ name: "pinned", arguments: {}, _meta: { "reach/version": "2" } });
  expect(plain._meta?.["reach/version"]).toBe("2");
  expect(net.tool.received("pinned-1")).toEqual([]);
  expect((await caller.invoke({ ...request, version: "3" })).body.error).toMatchObject({
    reason: "no_provider",
    message: expect.stringContaining("It has: 1, 2"),
  });
});

test.for([
  ["ticket_required", {}, { requires_ticket: true }],
  ["forbidden_param", {}, { forbidden_params: ["force"] }],
  ["invalid_params", { input_schema: { force: "string" } }, {}],
] as const)("a pin does not get past %s", async ([reason, ofPinned, ofOther]) => {
  await serve(reason, "1", ofPinned);
  await serve(reason, "2", ofOther);
  const { body } = await caller.invoke({ capability: reason, version: "1", params: { force: { all: true } } });
  expect(body.error.reason).toBe(reason);
});

test("a session stays on its version while that has a share", async () => {
  const sessions = () => versionsOf("chat", 16, (n) => ({ session_id: `s${n}` }));
  const others = () => versionsOf("chat", 16, (n) => ({ session_id: `other${n}` }));
  await serve("chat", "1");
  await sessions();
  await serve("chat", "2");
  expect(count(await sessions(), "1")).toBe(16);
  const first = await others();
  expect(new Set(first)).toEqual(new Set(["1", "2"]));
  for (const percent of [1, 99]) {
    await rollOut("chat", "2", percent);
    expect(await others()).toEqual(first);
  }
  await rollOut("chat", "2", 0);
  expect(count(await others(), "1")).toBe(16);
});

test("reach rollout moves calls, compares the versions and rolls back, and no apply undoes that", async () => {
  await serve("release", "1");
  const added = await serve("release", "2", { weight: 0 }, (_, response) => void response.writeHead(400).end("{}"));
  expect(added.warnings).toEqual([]);
  expect((await net.reach.operator.cli("rollout", "release")).stdout).toMatch(/1 +100% +online[\s\S]*2 +0% +online/);
  const rollout = (...args: string[]) => net.reach.operator.cli("rollout", "release", "--version", "2", ...args);
  expect((await rollout("--percent", "25")).stdout).toMatch(/1 +75% +online +0[\s\S]*2 +25% +online +0/);
  const onTwo = count(await versionsOf("release", 40), "2");
  const table = `1 +100% +online +${40 - onTwo} +100% +\\d+ ms.*\\n2 +0% +failing +${onTwo} +0% +\\d+ ms`;
  expect((await rollout("--percent", "0")).stdout).toMatch(new RegExp(table));

  expect((await serve("release", "2", { weight: 50 })).warnings.join()).toContain("A rollout outranks");
  expect((await serve("release", "3")).warnings.join()).toContain("no share");
  expect(await servers("release")).toEqual(["1"]);
  await rollOut("release", "3", 100);
  expect(await servers("release")).toEqual(["3"]);
  await rollOut("release", "3", 0);
  expect(await servers("release")).toEqual(["1"]);
  await registry().setRollout({ capability: "release", clear: true });
  expect(await servers("release")).toEqual(["2"]);
});

test("a rollout that would leave calls with no version, or that is not the agent's to make, is refused", async () => {
  await serve("alone", "1", { weight: 0 });
  await expect(rollOut("alone", "2", 10)).rejects.toThrow("It has: 1");
  await expect(rollOut("alone", "1", 10)).rejects.toThrow("no other version");
  await expect(rollOut("alone", "1", 101)).rejects.toThrow("percent");
  await expect(rollOut("alone", "1", Number.NaN)).rejects.toThrow("percent");
  await expect(rollOut("alone", "1", 100, caller)).rejects.toThrow("admin");
  await expect(registry(caller).getRollout({ capability: "alone" })).rejects.toThrow("admin");
  await rollOut("alone", "1", 100);
  await expect(registry().setRollout({ capability: "alone", clear: true })).rejects.toThrow("weight 0");

  const rival = await net.reach.agent("rival", { provide: ["alone"] });
  const { warnings } = await rival.apply({ name: "alone", description: "alone", agent: "rival", weight: 1000 });
  expect(warnings.join()).toContain("is ignored");
});

test("a version that hangs holds up only its own calls, and a rollback moves those that are queued", async () => {
  const hung = latch();
  await serve("queue", "1", { input_schema: { n: "number(optional)" } });
  await serve("queue", "2", { max_concurrency: 1 }, () => hung.opened.then(() => ({})));
  await rollOut("queue", "2", 50);
  const dispatch = (requestId: string, more = {}) =>
    caller.client.dispatch({ capability: "queue", requestId, ...more });
  await dispatch("running", { version: "2" });
  await expect.poll(() => net.tool.received("queue-2").length).toBe(1);
  await dispatch("waiting", { version: "2" });
  await dispatch("only-fits-2", { params: { n: "many" } });
  const ids = Array.from({ length: 12 }, (_, n) => `queued${n}`);
  for (const id of ids) await dispatch(id);
  expect((await caller.invoke({ capability: "queue", version: "1" })).body.status).toBe("success");
  await expect.poll(() => net.tool.received("queue-1").length).toBeGreaterThan(2);
  expect(net.tool.received("queue-1").length).toBeLessThan(13);

  await rollOut("queue", "2", 0);
  for (const id of ids) expect(await end(id)).toMatchObject({ status: "success", version: "1" });
  expect(await end("only-fits-2")).toMatchObject({
    version: "",
    mayHaveRun: false,
    error: { reason: "offer_changed" },
  });
  hung.open();
  for (const id of ["running", "waiting"]) expect(await end(id)).toMatchObject({ status: "success", version: "2" });
});

test.for([
  ["the same agent's other version", "ours", { status: "success", version: "1", attempts: 2 }],
  ["no other agent", "theirs", { version: "2", attempts: 1, mayHaveRun: true, error: { reason: "offer_changed" } }],
] as const)("after a rollback, a retry goes to %s", async ([, agent, receipt]) => {
  const capability = `retry.${agent}`;
  await serve(capability, "1", { idempotent: true, agent: "ours" });
  await serve(capability, "2", { idempotent: true, agent }, async (_, response) => {
    await rollOut(capability, "2", 0);
    response.writeHead(503).end();
  });
  await rollOut(capability, "2", 100);
  const { requestId } = await caller.client.dispatch({ capability });
  expect(await end(requestId)).toMatchObject(receipt);
  const { rollout } = await registry().getRollout({ capability });
  const saved = Number(receipt.version === "1");
  expect(rollout?.versions).toMatchObject([
    { calls: saved, successes: saved },
    { calls: 1, successes: 0 },
  ]);
});

test("a version that cannot be reached shows as failing, although another serves its calls", async () => {
  await serve("dropped", "1");
  await serve("dropped", "2", { endpoint: { url: `http://127.0.0.1:${await freePort()}/` } });
  await rollOut("dropped", "2", 99.999);
  expect(await versionsOf("dropped", 2)).toEqual(["1", "1"]);
  expect((await registry().getRollout({ capability: "dropped" })).rollout?.versions).toMatchObject([
    { calls: 2, successes: 2 },
    { calls: 2, successes: 0 },
  ]);
});

test("an owner's rollback holds when its instances stop and register again, and ends with its ownership", async () => {
  const team = await net.reach.agent("team", { provide: ["live*"] });
  const start = (version: string, weight?: number) =>
    team.client.provide({ name: "live", description: "Lives", version, weight }, () => version);
  const [old, canary] = [await start("1"), await start("2", 100)];
  expect(await servers("live")).toEqual(["2"]);
  await rollOut("live", "2", 0, team);
  await canary.close();
  const again = await start("2", 100);
  expect(await servers("live")).toEqual(["1"]);
  await old.close();
  expect(await servers("live")).toEqual(["no_provider"]);
  await again.close();
  await serve("live", "2");
  expect(await servers("live")).toEqual(["2"]);
});
