import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Outcome } from "../../gen/reach/v1/callback_pb.js";
import { answer202 } from "../support/cast.js";
import { type Agent, type Rights, startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";

let reach: TestReach;
let tool: TestTool;
beforeAll(async () => {
  tool = await startTool();
  const key = { type: "bearer", token: "s3cret", agents: ["refund.*", "keyed"], url_prefixes: [tool.url] };
  reach = await startReach({ config: { credentials: { key } } });
});
afterAll(async () => {
  await Promise.all([reach.stop(), tool.stop()]);
  expect(reach.output()).not.toContain('"level":"error"');
});

const registry = (agent: Agent = reach.operator) => agent.client.rpc.registry;
const get = async (name: string) => (await registry().get({ name })).capability;
const provider = (name: string, rights: Rights = {}) =>
  reach.agent(name, { provide: ["*"], hosts: [tool.host], ...rights });
const register = (agent: Agent, declaration: object) =>
  registry(agent).register({ instanceId: "1", declaration: JSON.stringify({ heartbeat_ttl: 600, ...declaration }) });
/** A declaration whose endpoint answers with who serves it. */
const served = (name: string, by: string, keys = {}) => ({
  name,
  description: `Does ${name}`,
  endpoint: tool.endpoint(`${name}-${by}`, () => by),
  ...keys,
});
async function outcome(agent: Agent, capability: string, params = {}) {
  const { body } = await agent.invoke({ capability, params });
  return body.content ?? body.error.reason;
}
const pending = async (capability: string, agent?: Agent) =>
  (await registry(agent).listPending({ capability })).changes;
const kinds = async (capability: string) =>
  (await pending(capability)).map(({ kind, agent }) => `${kind} ${agent}`.trim()).sort();
async function decide(agent: Agent, capability: string, accept = true) {
  return registry(agent).decidePending({ ids: (await pending(capability)).map(({ id }) => id), accept });
}
const agentsOf = async (name: string) => (await get(name)).offers.map(({ agent }) => agent).sort();

describe.concurrent("an admin's apply", () => {
  test.for([
    ["registers", "refund.create", "squatter", register],
    ["applies", "refund.void", "applier", (agent: Agent, form: object) => agent.apply(form)],
    ["is named like the tool", "refund.redo", "refund.redo", register],
  ] as const)("takes a name from an agent that %s, which cannot open it again", async (row, { expect }) => {
    const [, name, agentName, declare] = row;
    const [agent, anyone, manager] = await Promise.all([
      provider(agentName, { provide: ["refund.*"] }),
      reach.agent(`${name}-anyone`),
      reach.agent(`${name}-manager`, { roles: ["manager"] }),
    ]);
    await declare(agent, served(name, "agent", { version: "2" }));
    const real = served(name, "real", { auth: { roles: ["manager"] } });
    const { warnings } = await reach.operator.apply({ ...real, endpoint: { ...real.endpoint, credential: "key" } });
    expect(warnings.join()).toContain(`${name} was ${agentName}'s`);
    for (const version of ["2", "3"]) await declare(agent, served(name, "agent", { version, auth_required: false }));

    expect(await get(name)).toMatchObject({ owner: name, access: { roles: ["manager"] }, offers: [{ version: "1" }] });
    // A version that no instance serves is cleared away in the background, and its change with it.
    await expect.poll(() => decide(agent, name).catch(({ message }) => message)).toContain("--role admin");
    await register(agent, served(name, "agent", { version: "1" }));
    expect(await outcome(anyone, name)).toBe("permission_denied");
    for (let call = 0; call < 8; call++) expect(await outcome(manager, name)).toBe("real");
  });

  test("makes other agents' offers and accepted examples wait again", async () => {
    const [owner, guest, granted] = await Promise.all([
      provider("moved-owner"),
      provider("moved-guest"),
      provider("moved-granted", { provide: ["moved"] }),
    ]);
    for (const agent of [owner, guest, granted]) await register(agent, served("moved", "agent"));
    await decide(owner, "moved");
    const { proposalId } = await reach.operator.client.feedback({ intent: "shift the piano", capability: "moved" });
    await owner.client.rpc.router.decideProposal({ id: proposalId, accept: true });
    expect(await get("moved")).toMatchObject({ acceptedExamples: ["shift the piano"], offers: [{}, {}, {}] });

    await reach.operator.apply(served("moved", "real"));
    expect(await kinds("moved")).toEqual(["example", "offer moved-guest", "offer moved-owner"]);
    expect([await agentsOf("moved"), (await get("moved")).acceptedExamples]).toEqual([["moved", "moved-granted"], []]);
    expect((await reach.operator.cli("accept", "moved")).stderr).toContain("name them by id");
    await decide(reach.operator, "moved");
    expect(await get("moved")).toMatchObject({ acceptedExamples: ["shift the piano"], offers: [{}, {}, {}, {}] });
  });

  test("that names the owner leaves the owner's offers in use", async () => {
    const owner = await provider("kept-owner");
    await register(owner, served("kept", "agent", { version: "2" }));
    await reach.operator.apply({
      name: "kept",
      description: "Better words",
      agent: "kept-owner",
      auth: { roles: ["clerk"] },
    });
    expect([await kinds("kept"), await outcome(reach.operator, "kept")]).toEqual([[], "agent"]);
  });
});

describe.concurrent("an offer of another owner's capability", () => {
  test("bears on no call until the owner accepts it, and then neither do its later versions wait", async () => {
    const [owner, guest] = await Promise.all([provider("joined-owner"), provider("joined-guest")]);
    await register(owner, served("joined", "owner", { input_schema: { note: "string" } }));
    const input_schema = { type: "object", properties: { note: { type: "string", writeOnly: true }, extra: {} } };
    const offer = served("joined", "guest", { input_schema, forbidden_params: ["other"] });
    expect((await register(guest, offer)).warnings.join()).toContain("gets no calls until");

    const params = { note: "plain", extra: 1, other: 2 };
    expect(await outcome(reach.operator, "joined", { note: "plain" })).toBe("owner");
    expect(await outcome(reach.operator, "joined", params)).not.toBe("forbidden_param");
    expect(await outcome(reach.operator, "joined", { extra: 1 })).toBe("invalid_params");
    await expect(guest.client.rpc.event.publish({ capability: "joined", type: "x" })).rejects.toThrow("has no offer");
    expect((await registry().export({ capabilities: ["joined"] })).yaml).not.toContain("joined-guest");
    await expect(decide(guest, "joined")).rejects.toThrow("may not decide");

    await decide(owner, "joined");
    expect(await outcome(reach.operator, "joined", { extra: 1 })).toBe("guest");
    await register(guest, { ...offer, version: "2" });
    expect(await kinds("joined")).toEqual([]);
  });

  test("waits also when it is applied under the tool's own name, and an acceptance is of what was shown", async () => {
    const [owner, guest] = await Promise.all([provider("swapped-owner"), provider("swapped-guest")]);
    await owner.apply(served("swapped", "owner"));
    await guest.apply(served("swapped", "shown", { version: "2" }));
    const [shown] = await pending("swapped", owner);
    expect(shown.fields).toContainEqual(
      expect.objectContaining({ name: "endpoint", newJson: `"http ${tool.url}/swapped-shown"` }),
    );
    await guest.apply(served("swapped", "other", { version: "2" }));
    await expect(registry(owner).decidePending({ ids: [shown.id], accept: true })).rejects.toThrow(
      "values have changed",
    );

    await decide(owner, "swapped", false);
    expect((await guest.apply(served("swapped", "other", { version: "2" }))).warnings.join()).toContain("was rejected");
    expect([await kinds("swapped"), (await get("swapped")).offers]).toMatchObject([[], [{ version: "1" }]]);
    // What waits to join a capability does not keep it from being deleted.
    await registry(owner).delete({ selector: { capability: "swapped", agent: "swapped", version: "1" } });
    await expect(get("swapped")).rejects.toThrow("no capability");
  });

  test("is never callable under a weaker rule than its own, unless its author agrees", async () => {
    const [owner, guest, anyone] = await Promise.all([
      provider("ruled-owner"),
      provider("ruled-guest", { provide: ["ruled"] }),
      reach.agent("ruled-anyone"),
    ]);
    const strict = { auth: { roles: ["manager"] } };
    await register(owner, { name: "ruled", description: "Does ruled", ...strict });
    await register(guest, served("ruled", "guest", strict));
    expect(await outcome(reach.operator, "ruled")).toBe("guest");

    await register(owner, { name: "ruled", description: "Does ruled", auth_required: false });
    expect([await kinds("ruled"), await agentsOf("ruled")]).toEqual([["rule ruled-guest"], ["ruled-owner"]]);
    await expect(decide(owner, "ruled")).rejects.toThrow("may not decide");
    await decide(guest, "ruled");
    await register(guest, served("ruled", "guest", strict));
    expect(await outcome(anyone, "ruled")).toBe("guest");
  });
});

describe.concurrent("a token that is named like an applied tool", () => {
  test("cannot complete its calls, read their context, nest calls in them or manage it", async ({ expect }) => {
    await reach.operator.apply({
      name: "namesake",
      description: "Slow",
      endpoint: tool.endpoint("namesake", answer202),
    });
    const namesake = await reach.agent("namesake", { scopes: ["namesake"] });
    const call = await namesake.client.dispatch({ capability: "namesake" });
    await expect.poll(() => tool.received("namesake")).toHaveLength(1);
    const { callId, requestId } = call;
    const { callback } = namesake.client.rpc;
    await expect(
      callback.complete({ callId, attempt: 1, outcome: Outcome.SUCCESS, contentJson: '"forged"' }),
    ).rejects.toThrow("holds no call");
    await expect(callback.progress({ callId, attempt: 1 })).rejects.toThrow("holds no call");
    await expect(
      namesake.client.rpc.context.getContext({ snapshot: { case: "callId", value: callId } }),
    ).rejects.toThrow("holds no call");
    expect((await namesake.post("/v1/dispatch", { capability: "namesake", parent_call_id: callId })).status).toBe(403);
    expect((await namesake.get(`/v1/calls/${requestId}`)).body.status).toBe("running");

    expect((await registry(namesake).get({ name: "namesake" })).capability.offers[0].endpoint).toBe("");
    await expect(registry(namesake).export({ capabilities: ["namesake"] })).rejects.toThrow("manages no offer");
    const { proposalId } = await namesake.client.feedback({ intent: "do it slowly", capability: "namesake" });
    await expect(namesake.client.rpc.router.decideProposal({ id: proposalId, accept: true })).rejects.toThrow(
      "No proposal",
    );
  });

  test("cannot use the tool's credential for a capability of its own", async () => {
    const endpoint = { ...tool.endpoint("keyed"), credential: "key" };
    await reach.operator.apply({ name: "keyed", description: "Guarded", endpoint });
    const namesake = await provider("keyed", { provide: ["own.*"] });
    const copy = { name: "own.copy", description: "Open", auth_required: false, endpoint };
    await expect(register(namesake, copy)).rejects.toThrow("is the tool's");
  });
});
