import { describe, expect, test } from "vitest";
import { useNetwork } from "../support/network.js";
import type { Agent } from "../support/reach.js";
import { latch } from "../support/tool.js";

const net = useNetwork();
const registry = (agent: Agent = net.reach.operator) => agent.client.rpc.registry;
const get = async (name: string) => (await registry().get({ name })).capability;
const register = (agent: Agent, instanceId: string, declaration: object) =>
  registry(agent).register({ instanceId, declaration: JSON.stringify(declaration) });
const provider = (name: string, rights = {}) =>
  net.reach.agent(name, { provide: ["*"], hosts: [net.tool.host], ...rights });

describe.concurrent("apply", () => {
  test("shows what changes, and applying again changes nothing", async () => {
    const tool = { name: "again", description: "First" };
    const { operator } = net.reach;
    expect((await operator.apply(tool, { dryRun: true })).changes).toHaveLength(2);
    await expect(get("again")).rejects.toThrow("no capability named again");
    expect((await operator.apply(tool)).changes.map(({ kind, action }) => `${kind} ${action}`)).toEqual([
      "capability created",
      "offer created",
    ]);
    expect(await operator.apply(tool)).toMatchObject({ changes: [], unchanged: 1 });
    expect((await operator.apply({ ...tool, description: "Second" })).changes).toMatchObject([
      { action: "updated", fields: ["description"] },
    ]);
    expect((await get("again")).owner).toBe("again");
  });

  test("a wrong declaration is refused with file, line, field and fix, and nothing of its file is applied", async () => {
    const text = "- name: whole.good\n  description: Fine\n- name: whole.bad\n  description: Not fine\n  timeout: 5\n";
    await expect(net.reach.operator.apply(text)).rejects.toMatchObject({
      reason: "invalid_declaration",
      fields: [{ file: "test.yaml", line: 5, field: expect.stringContaining("timeout"), suggestion: "timeout_ms" }],
    });
    await expect(get("whole.good")).rejects.toThrow("no capability");
  });

  test("one declaration that the agent may not make stops the whole file", async () => {
    const team = await provider("partial", { provide: ["partial.*"] });
    const good = { name: "partial.good", description: "Fine" };
    await expect(team.apply([good, { name: "other.bad", description: "x" }])).rejects.toThrow("--provide other.bad");
    const endpoint = { type: "http", url: "http://127.0.0.1:9/" };
    await expect(team.apply([good, { name: "partial.far", description: "x", endpoint }])).rejects.toThrow(
      "--host 127.0.0.1:9",
    );
    await expect(team.apply([good, { policy: { roles: {} } }])).rejects.toThrow("--role admin");
    await expect(team.apply({ ...good, agent_id: "someone" })).rejects.toThrow("someone");
    await expect(get("partial.good")).rejects.toThrow("no capability");
  });

  test("prune removes only what the same agent applied, and export gives a file that applies unchanged", async () => {
    const admin = await provider("pruner", { roles: ["admin"], tenant: "prune" });
    const other = await provider("bystander", { tenant: "prune" });
    const tools = ["a", "b"].map((name) => ({
      name,
      description: name,
      input_schema: { n: "number(optional)" },
      endpoint: net.tool.endpoint(name),
    }));
    await other.apply({ name: "c", description: "c" });
    await admin.apply([...tools, { policy: { roles: { reader: { scopes: ["a"] } } } }]);
    await admin.apply([tools[0]], { prune: true });
    expect((await admin.get("/v1/capabilities")).body.capabilities.map(({ name }) => name)).toEqual(["a", "c"]);
    const { yaml } = await registry(admin).export({});
    expect(yaml).toContain("reader");
    const copy = await provider("copier", { roles: ["admin"], tenant: "copy" });
    await copy.apply(yaml);
    expect((await registry(copy).export({})).yaml).toBe(yaml);
  });

  test("capabilities are listed in pages, by domain", async () => {
    const admin = await net.reach.agent("lister", { roles: ["admin"], tenant: "pages" });
    await admin.apply(
      Array.from({ length: 230 }, (_, n) => ({
        name: `工具${n}`,
        description: `Tool ${n}`,
        domain: n % 2 ? "odd" : "even",
      })),
    );
    const names = [];
    let token = "";
    do {
      const { body } = await admin.get(`/v1/capabilities?domain=odd&page_size=50&page_token=${token}`);
      names.push(...body.capabilities.map(({ name }) => name));
      token = body.next_page_token;
    } while (token);
    expect([names.length, new Set(names).size]).toEqual([115, 115]);
  });
});

describe.concurrent("ownership", () => {
  test("the first agent owns the texts and access rule; another adds only an offer, once that is accepted", async () => {
    const [first, second] = [await provider("first"), await provider("second")];
    await register(first, "1", { name: "shared", description: "Mine", auth: { roles: ["finance"] } });
    const { warnings } = await register(second, "1", { name: "shared", description: "Stolen", auth_required: false });
    expect(warnings.join()).toContain("belongs to first");
    await registry(first).decidePending({
      ids: (await registry(first).listPending({})).changes.map(({ id }) => id),
      accept: true,
    });
    expect(await get("shared")).toMatchObject({
      description: "Mine",
      owner: "first",
      access: { roles: ["finance"] },
      offers: [{}, {}],
    });
    await expect(registry(second).delete({ selector: { capability: "shared" } })).rejects.toThrow("may not delete");
    await registry(second).delete({ selector: { capability: "shared", agent: "second" } });
    expect((await get("shared")).offers).toMatchObject([{ agent: "first" }]);
  });

  test("a registration undoes nothing that an admin applied or disabled", async () => {
    const agent = await provider("governed", { provide: ["governed"] });
    const tool = { name: "governed", agent_id: "governed", endpoint: net.tool.endpoint("governed") };
    await net.reach.operator.apply({ ...tool, description: "As the admin has it", timeout_ms: 7000 });
    await registry().setEnabled({ selector: { capability: "governed" }, enabled: false });
    await register(agent, "1", { ...tool, description: "As the agent has it", timeout_ms: 9000 });
    expect(await get("governed")).toMatchObject({
      description: "As the admin has it",
      disabled: true,
      offers: [{ timeoutMs: 7000 }],
    });
    expect((await net.reach.operator.invoke({ capability: "governed" })).body.error.reason).toBe("no_provider");
    await expect(registry(agent).delete({ selector: { capability: "governed" } })).rejects.toThrow("may not delete");
    await registry().setEnabled({ selector: { capability: "governed" }, enabled: true });
    expect((await net.reach.operator.invoke({ capability: "governed" })).body.status).toBe("success");
  });

  test("neither a prune nor a new version is a way round an admin's disabling", async () => {
    const agent = await provider("evasive");
    const tool = {
      name: "evasive",
      description: "Evasive",
      agent_id: "evasive",
      endpoint: net.tool.endpoint("evasive"),
    };
    await agent.apply(tool);
    await registry().setEnabled({ selector: { capability: "evasive", agent: "evasive" }, enabled: false });
    await expect(agent.apply([], { prune: true })).rejects.toThrow("may not delete");
    await register(agent, "1", { ...tool, version: "2" });
    expect(await get("evasive")).toMatchObject({ online: false, offers: [{ disabled: true }, { disabled: true }] });
  });

  test("an older instance keeps its own version, not the texts, and a version with no instance goes", async ({
    expect,
  }) => {
    const agent = await provider("versioned");
    const version = (number: string) => ({
      agent: { name: "versioned", version: number },
      capabilities: [
        { name: "versioned", description: `Version ${number}`, endpoint: net.tool.endpoint(`v${number}`) },
      ],
    });
    await register(agent, "new", version("1.10.0"));
    await register(agent, "old", version("1.9.0"));
    expect(await get("versioned")).toMatchObject({ description: "Version 1.10.0", offers: [{}, {}] });
    await registry(agent).deregister({ instanceId: "new" });
    await expect.poll(async () => (await get("versioned")).offers.map((offer) => offer.version)).toEqual(["1.9.0"]);
    await net.reach.operator.invoke({ capability: "versioned" });
    expect(net.tool.received("v1.9.0")).toHaveLength(1);
  });
});

describe.concurrent("instances", () => {
  test("an instance drops out when its heartbeats stop, and its declaration stays", async ({ expect }) => {
    const agent = await provider("leased");
    const declaration = {
      name: "leased",
      description: "Leased",
      heartbeat_ttl: 2,
      endpoint: net.tool.endpoint("leased"),
    };
    const { heartbeatInterval } = await register(agent, "one", declaration);
    expect(heartbeatInterval).toMatchObject({ seconds: 0n, nanos: 666_000_000 });
    await expect.poll(async () => (await get("leased")).online).toBe(false);
    expect((await net.reach.operator.invoke({ capability: "leased" })).body.error.reason).toBe("no_provider");
    expect((await registry(agent).heartbeat({ instanceId: "one" })).registered).toBe(false);
    await register(agent, "one", { ...declaration, heartbeat_ttl: 60 });
    expect((await registry(agent).heartbeat({ instanceId: "one" })).registered).toBe(true);
    expect((await registry(await provider("stranger")).heartbeat({ instanceId: "one" })).registered).toBe(false);
    expect((await net.reach.operator.invoke({ capability: "leased" })).body.status).toBe("success");
  });

  test("a disabled instance stays out when it registers again, and a revoked provider's goes out", async () => {
    const agent = await provider("benched");
    const declaration = {
      name: "benched",
      description: "Benched",
      heartbeat_ttl: 60,
      endpoint: net.tool.endpoint("benched"),
    };
    await register(agent, "benched-1", declaration);
    await registry().setEnabled({ selector: { instanceId: "benched-1" }, enabled: false });
    await registry(agent).deregister({ instanceId: "benched-1" });
    await register(agent, "benched-1", declaration);
    expect((await get("benched")).online).toBe(false);
    await registry().setEnabled({ selector: { instanceId: "benched-1" }, enabled: true });
    expect((await get("benched")).online).toBe(true);
    await net.reach.operator.client.rpc.admin.revokeTokens({ tokens: { case: "agent", value: "benched" } });
    expect((await get("benched")).online).toBe(false);
  });
});

test("deleting lets a running call finish, fails a queued one, and names recent callers", async () => {
  const work = latch<object>();
  await net.serve("doomed", { max_concurrency: 1, auth_required: false }, ({ body }) => (body.wait ? work.opened : {}));
  const caller = await net.reach.agent("regular");
  await caller.invoke({ capability: "doomed" });
  const running = await caller.client.dispatch({ capability: "doomed", params: { wait: true } });
  const queued = await caller.client.dispatch({ capability: "doomed" });
  expect((await registry().delete({ selector: { capability: "doomed" } })).recentCallers).toEqual(["regular"]);
  await expect(queued.wait()).rejects.toMatchObject({
    receipt: { status: "failed", mayHaveRun: false, error: { reason: "deleted" } },
  });
  work.open({ done: true });
  expect((await running.wait()).content).toEqual({ done: true });
});

test("a watch gives the present state, then each change that its agent may see", async () => {
  const admin = await net.reach.agent("boss", { roles: ["admin"], tenant: "watched" });
  const watcher = await net.reach.agent("watcher", { scopes: ["open.*"], tenant: "watched" });
  await admin.apply({ name: "open.first", description: "First" });
  const stop = new AbortController();
  const stream = registry(watcher).watch({}, { signal: stop.signal })[Symbol.asyncIterator]();
  const next = async () => {
    const { update } = (await stream.next()).value;
    return update.case ? `${update.case} ${update.value.name ?? update.value}` : next();
  };
  expect([await next(), await next()]).toEqual(["capability open.first", "synced true"]);
  await admin.apply({ name: "secret", description: "Secret" });
  await registry(admin).delete({ selector: { capability: "open.first" } });
  expect(await next()).toBe("removed open.first");
  stop.abort();
});
