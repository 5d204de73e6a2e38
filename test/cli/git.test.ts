import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { REGISTERED, startLink, stopLinks } from "../link/support.js";
import { type Agent, startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";

let reach: TestReach;
let tool: TestTool;
const folder = mkdtempSync(join(tmpdir(), "reach-git-"));
beforeAll(async () => {
  [reach, tool] = await Promise.all([startReach(), startTool()]);
});
afterAll(async () => {
  await Promise.all([stopLinks(), reach.stop(), tool.stop()]);
  rmSync(folder, { recursive: true });
});

const adminOf = (tenant: string) => reach.agent("boss", { tenant, roles: ["admin"], hosts: [tool.host] });
const served = (name: string, description: string, rest = {}) => ({
  name,
  description,
  endpoint: tool.endpoint(name),
  ...rest,
});
const shown = async (agent: Agent, name: string) => (await agent.client.rpc.registry.get({ name })).capability;
const outcome = (agent: Agent, body: object) => agent.invoke(body).then(({ body }) => body.status ?? body.error.reason);
const diff = (agent: Agent, forms: unknown, options = {}) =>
  agent.client.diff([{ name: "test.json", text: JSON.stringify(forms) }], options);
function file(name: string, content: unknown): string {
  writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
  return join(folder, name);
}

describe("overlays", () => {
  test("hold for calls, outlast a new import and other teams' files, and give back what was declared", async () => {
    const admin = await adminOf("applied");
    const caller = await reach.agent("clerk", { tenant: "applied", scopes: ["shop"], roles: ["staff"] });
    const imported = [
      served("shop.refund", "Refund an order", { input_schema: { order_id: "string" }, auth: { scope: "shop" } }),
      served("shop.note", "Add a note", { input_schema: { text: "string" }, example_queries: ["jot this down"] }),
    ];
    await admin.apply(imported);
    const overlay = {
      "shop.*": { timeout_ms: 50_000, auth: { roles: ["staff"] }, aliases: { order_id: ["order"], text: ["words"] } },
      "*": { timeout_ms: 9000 },
      "shop.refund": { requires_ticket: true, timeout_ms: 700 },
      "shop.note": { example_queries: ["remember this for me"] },
    };
    expect((await admin.apply({ overlay })).warnings).toEqual([
      "This removes a protection: shop.note no longer needs the scope shop.note.",
    ]);
    const again = await admin.apply(imported, { prune: true });
    expect([again.changes, again.unchanged]).toEqual([[], 2]);
    await admin.apply({ overlay: { "other.*": { qps: 1 } } });

    expect(await shown(admin, "shop.refund")).toMatchObject({
      access: { roles: ["staff"], scope: "shop" },
      overlays: ["*", "shop.*", "shop.refund"],
      offers: [{ timeoutMs: 700 }],
    });
    expect((await shown(admin, "shop.note"))?.offers[0].timeoutMs).toBe(50_000);
    expect(await outcome(caller, { capability: "shop.refund", params: { order: "1" } })).toBe("ticket_required");
    expect(await outcome(caller, { intent: "remember this for me", params: { words: "hi" } })).toBe("success");
    expect(tool.received("shop.note").map(({ body }) => body)).toEqual([{ text: "hi" }]);

    // Each of these rewrites the stored record, which must take none of the overlay's values with it.
    const { registry, router } = admin.client.rpc;
    for (const enabled of [false, true]) await registry.setEnabled({ selector: { capability: "shop.note" }, enabled });
    const { proposalId: id } = await router.feedback({ capability: "shop.note", intent: "make a memo" });
    await router.decideProposal({ id, accept: true });
    const exported = (await registry.export({})).yaml;
    expect((await admin.apply(exported, { prune: true })).changes).toEqual([]);
    await admin.apply([...imported, { overlay: {} }], { prune: true });
    expect(await shown(admin, "shop.note")).toMatchObject({
      exampleQueries: ["jot this down"],
      access: { roles: [] },
      overlays: [],
      offers: [{ timeoutMs: 120_000 }],
    });
    expect(await outcome(caller, { capability: "shop.refund", params: { order_id: "1" } })).toBe("success");
  });

  test("protect what an SDK and Link register later, with their schemas, and only an admin sets one", async () => {
    const admin = await adminOf("registered");
    const provider = await reach.agent("edge", { tenant: "registered", provide: ["edge.*"] });
    const overlay = {
      "edge.*": { requires_ticket: true, effect: "destructive" },
      "edge.echo": { requires_ticket: false },
    };
    await expect(provider.apply({ overlay })).rejects.toMatchObject({ reason: "permission_denied" });
    const registering = provider.client.rpc.registry.register({ declaration: JSON.stringify({ overlay }) });
    await expect(registering).rejects.toThrow("cannot hold an overlay");
    expect((await admin.apply({ overlay })).warnings).toContain("The overlay edge.* matches no capability.");

    const server = { command: process.execPath, args: [resolve("test/link/upstream.mjs"), "plain"] };
    await startLink({
      url: reach.url,
      token: provider.token,
      file: { mcpServers: { edge: server } },
      ready: REGISTERED,
    });
    await expect.poll(() => outcome(admin, { capability: "edge.echo" })).toBe("success");
    expect(await outcome(admin, { capability: "edge.crash" })).toBe("ticket_required");
    const crash = await shown(admin, "edge.crash");
    expect(crash).toMatchObject({ owner: "edge", effect: "destructive", effectInferred: false, pendingChanges: 0 });
    expect(JSON.parse(crash?.offers[0].inputSchemaJson ?? "")).toEqual({ type: "object", properties: {} });

    for (const version of ["1", "2"]) {
      const declaration = { name: "edge.wipe", description: "Wipe", effect: "read", requires_ticket: false, version };
      const instance = await provider.client.provide(declaration, () => ({}));
      expect(await outcome(admin, { capability: "edge.wipe" })).toBe("ticket_required");
      await instance.close();
    }
  });

  test("a misspelt one is pointed out, and so is one whose capability is renamed", async () => {
    const admin = await adminOf("misspelt");
    const overlay = { "pay.refnud": { requires_ticket: true }, "pay.refund": { aliases: { amuont: ["sum"] } } };
    const refund = served("pay.refund", "Refund", { input_schema: { amount: "number" } });
    expect((await admin.apply([refund, { overlay }])).warnings).toEqual([
      "The overlay pay.refnud matches no capability. Did you mean pay.refund?",
      "The overlay pay.refund has aliases for amuont, which no schema lists. Did you mean amount?",
    ]);
    expect((await admin.apply({ overlay: { "pya.*": { qps: 1 } } }, { dryRun: true })).warnings).toContain(
      "The overlay pya.* matches no capability. Did you mean pay.*?",
    );
    expect((await admin.apply({ ...refund, name: "pay.refund2" }, { prune: true, dryRun: true })).warnings).toContain(
      "The overlay pay.refund matches no capability. Did you mean pay.refund2?",
    );
  });
});

test("an apply sums up warnings that many capabilities share", async () => {
  const admin = await adminOf("warned");
  const many = (version: string) =>
    Array.from({ length: 30 }, (_, at) => served(`list.items${at}`, "List all the items of the shop", { version }));
  const [alike] = (await admin.apply(many("1"))).warnings;
  expect(alike).toMatch(/^30 capabilities are hard to tell from others: list\.items\d+, .* and 25 more\./);
  const { warnings } = await admin.apply(many("2"));
  expect(warnings).toEqual([
    expect.stringMatching(/list\.items0@1 still gets calls.* The same holds .* and 24 more\.$/),
  ]);
});

describe("a diff", () => {
  test("gives old and new values, marks what breaks callers, hides keys, and writes nothing", async () => {
    const admin = await adminOf("diffed");
    const endpoint = (key: string) => ({ url: `${tool.url}/a?api_key=${key}&v=1`, headers: { "X-Api-Key": key } });
    const find = served("find", "Find an order", { input_schema: { id: "string" }, endpoint: endpoint("SECRET1") });
    const [gone, guarded] = [served("gone", "Goes away"), served("guarded", "Pay a bill")];
    const rest = [
      { overlay: { guarded: { timeout_ms: 50 } } },
      { policy: { roles: { staff: { scopes: ["a", "b"] } } } },
    ];
    await admin.apply([find, gone, guarded, ...rest]);
    expect((await diff(admin, [find, gone, guarded, ...rest], { prune: true })).differences).toEqual([]);

    const before = await admin.client.rpc.registry.export({});
    const changed = [
      { ...find, description: "Find one order", input_schema: { id: "integer" }, endpoint: endpoint("SECRET2") },
      { ...guarded, timeout_ms: 70, auth: { roles: ["staff"] } },
      { policy: { roles: { staff: { scopes: ["a"] } } } },
    ];
    const { differences } = await diff(admin, changed, { prune: true });
    expect(differences.map(({ action, name, breaking }) => [action, name, ...breaking])).toEqual([
      ["updated", "diffed", "the role staff loses scopes: b"],
      ["updated", "find"],
      ["updated", "find by find@1", "the param id may no longer be string"],
      ["deleted", "gone", "calls of it fail"],
      ["deleted", "gone by gone@1"],
      [
        "updated",
        "guarded",
        "guarded no longer needs the scope guarded",
        "callers need a role or scope that they did not",
      ],
      ["updated", "guarded by guarded@1"],
    ]);
    expect(differences.flatMap(({ fields }) => fields)).toEqual(
      expect.arrayContaining([
        { name: "description", before: "Find an order", after: "Find one order", overridden: false },
        { name: "input_schema.properties.id.type", before: "string", after: "integer", overridden: false },
        { name: "endpoint.headers.X-Api-Key", before: "[hidden]", after: "[hidden]", overridden: false },
        { name: "timeout_ms", before: 120_000, after: 70, overridden: true },
      ]),
    );
    expect(JSON.stringify(differences)).not.toContain("SECRET");
    expect(await admin.client.rpc.registry.export({})).toEqual(before);
  });

  test("a new version with other params breaks callers only once the old one goes", async () => {
    const admin = await adminOf("versions");
    const first = served("track", "Track a parcel", { input_schema: { id: "string" } });
    const second = { ...first, version: "2", input_schema: { id: "string", carrier: "string" } };
    await admin.apply(first);
    const breaks = async (form: object, prune: boolean) =>
      (await diff(admin, form, { prune })).differences.flatMap(({ breaking }) => breaking);
    expect(await breaks(second, false)).toEqual([]);
    expect(await breaks(second, true)).toEqual(["the param carrier is now required"]);
    expect(await breaks({ ...first, version: "2", weight: 0 }, true)).toEqual(["no offer takes its calls"]);
  });

  test("lists the recent intents that would go elsewhere, as they then do, and to an agent only its own", async () => {
    const admin = await adminOf("replayed");
    const rights = { tenant: "replayed", scopes: ["*"], provide: ["*"], hosts: [tool.host] };
    const [caller, other] = [await reach.agent("helpdesk", rights), await reach.agent("other", rights)];
    const read = (name: string, description: string, examples: string[]) =>
      served(name, description, { effect: "read", example_queries: examples });
    const mail = served("mail.send", "Send an email", { example_queries: ["mail the customer"] });
    const weather = read("weather", "The weather forecast", ["will it rain tomorrow"]);
    await admin.apply([read("parcel.track", "Track a parcel", ["where is my parcel"]), weather, mail]);
    const intents = ["where is my parcel", "will it rain tomorrow", "mail the customer", "convert euros into yen"];
    for (const intent of [intents[0], ...intents]) await caller.invoke({ intent });
    await caller.invoke({ intent: "named, so never routed", capability: "weather" });
    await caller.invoke({ intent: "named wrongly", capability: "missing" });

    const added = read("fx", "Convert a currency", ["convert euros into yen"]);
    const overlay = { "mail.send": { effect: "destructive" } };
    const proposed = [read("parcel.find", "Track a parcel", ["where is my parcel"]), weather, mail, added, { overlay }];
    const sent = tool.received("parcel.track").length;
    const { movedIntents, replayedIntents } = await diff(admin, proposed, { prune: true });
    expect(replayedIntents).toBe(4);
    expect(movedIntents.map(({ intent, count, before, after }) => [intent, count, before, after])).toEqual([
      [
        intents[0],
        2,
        { decision: "matched", capability: "parcel.track" },
        { decision: "matched", capability: "parcel.find" },
      ],
      [intents[3], 1, { decision: "no_match" }, { decision: "matched", capability: "fx" }],
      [
        intents[2],
        1,
        { decision: "matched", capability: "mail.send" },
        { decision: "ambiguous", capability: "mail.send" },
      ],
    ]);
    expect(tool.received("parcel.track")).toHaveLength(sent);
    expect((await caller.client.route({ intent: intents[3] })).decision).toBe("no_match");
    expect(await diff(other, added)).toMatchObject({ movedIntents: [], replayedIntents: 0 });
    expect((await diff(caller, added)).movedIntents).toMatchObject([{ intent: intents[3], caller: "helpdesk" }]);

    await admin.apply(proposed, { prune: true });
    for (const { intent, after } of movedIntents) {
      const { decision, candidates } = await caller.client.route({ intent });
      expect({ decision, capability: candidates[0].capability }).toEqual(after);
    }
  });
});

test("losing a protection breaks a diff, and an apply warns of it", async () => {
  const admin = await adminOf("losses");
  await admin.apply([
    served("pay", "Pay", { requires_ticket: true, forbidden_params: ["role"] }),
    { policy: { masks: [{ capability: "pay", detect: ["card"] }], approvals: [{ capability: "pay" }] } },
  ]);
  const bare = file("bare.json", [served("pay", "Pay"), { policy: { roles: { staff: {} } } }]);
  const losses = [
    "pay no longer masks card",
    "calls of pay may now run without approval",
    "pay no longer asks for approval",
    "pay no longer forbids role",
  ];
  const { code, stdout } = await admin.cli("diff", bare, "--fail-on", "breaking");
  expect([code, stdout.match(/(?<=BREAKING: ).*/g)]).toEqual([1, losses]);
  const { stderr } = await admin.cli("apply", bare);
  expect(stderr.match(/(?<=warning: This removes a protection: ).*(?=\.)/g)).toEqual(losses);
});

test("each key that protects a capability is a loss when it is loosened, and none when it is tightened", async () => {
  const admin = await adminOf("loosened");
  const withPin = (writeOnly: boolean) => ({ type: "object", properties: { pin: { type: "string", writeOnly } } });
  const auth = (roles: string[], scope?: string) => ({ auth: { roles, scope } });
  const cases: [strict: object, loose: object, loss: string][] = [
    [{}, { auth_required: false }, "is now open to every agent of the tenant"],
    [auth(["hr"]), auth(["hr", "temp"]), "now admits the role temp"],
    [auth(["hr"], "pay"), auth([], "pay"), "no longer needs the role hr"],
    [auth(["hr"], "pay"), auth(["hr"]), "no longer needs the scope pay"],
    [{ effect: "destructive" }, { effect: "write" }, "now has the effect write instead of destructive"],
    [{ effect: "write" }, { effect: "read" }, "now has the effect read instead of write"],
    [{ auto_route: false }, {}, "can now be run by more intents"],
    [{}, { auto_route: true }, "can now be run by more intents"],
    [{ retention_seconds: 60 }, { retention_seconds: 61 }, "keeps its calls' payloads longer"],
    [{ retention_after_collection_seconds: 0 }, {}, "keeps its calls' payloads longer"],
    [{}, { idempotent: true }, "may now repeat a call that has run"],
    [{}, { upstream: { trusted: true } }, "now takes its MCP server's changes without review"],
    [{ context_fields: ["a"] }, { context_fields: ["a", "b"] }, "may now read the context fields b"],
    [{ input_schema: withPin(true) }, { input_schema: withPin(false) }, "no longer keeps secret the param pin"],
    [{ output_schema: withPin(true) }, {}, "no longer keeps secret the result's pin"],
    [{ output_schema: { type: "string", writeOnly: true } }, {}, "no longer keeps secret the result"],
    [{ requires_ticket: true }, {}, "no longer asks for approval"],
    [{ forbidden_params: ["role"] }, {}, "no longer forbids role"],
  ];
  const nameOf = (at: number) => `case${10 + at}`;
  const [strict, loose] = [0, 1].map((side) => cases.map((one, at) => served(nameOf(at), "Pay", one[side])));
  const losses = cases.map(([, , loss], at) => `${nameOf(at)} ${loss}`);
  const warned = async (forms: object[], options = {}) =>
    (await admin.apply(forms, options)).warnings.flatMap((one) => /a protection: (.*)\.$/.exec(one)?.[1] ?? []);
  // One offer's approval and forbidden params also hold for the calls that another would serve.
  await admin.apply([...strict, ...loose.slice(-2).map((one) => ({ ...one, version: "0" }))]);
  expect((await diff(admin, loose)).differences.flatMap(({ breaking }) => breaking)).toEqual(losses);
  expect(await warned(loose, { dryRun: true })).toEqual(losses);
  expect(await warned(loose)).toEqual(losses);
  expect(await warned(strict)).toEqual([]);
});

test("enabling accepts nothing that waits for a decision", async () => {
  const admin = await adminOf("enabled");
  const guest = await reach.agent("guest", { tenant: "enabled", provide: ["guest.*"] });
  const { registry } = admin.client.rpc;
  const set = (capability: string, enabled: boolean) => registry.setEnabled({ selector: { capability }, enabled });
  const example_queries = ["track the parcel that I ordered"];
  await admin.apply(served("parcel.track", "Track a parcel", { example_queries }));
  await guest.apply({ name: "guest.help", agent: "guest", description: "Help", example_queries });
  await expect(set("guest.help", true)).rejects.toThrow("reach accept guest.help");
  await set("guest.help", false);
  expect((await admin.cli("enable", "guest.help")).stderr).toContain("reach pending guest.help");
  expect(await shown(admin, "guest.help")).toMatchObject({ disabled: false, held: true });

  for (const names of [["guest.old"], ["guest.old", "guest.new"]]) {
    const capabilities = names.map((name) => ({ name, description: name, upstream: { server: "s" } }));
    await guest.client.rpc.registry.register({ instanceId: "1", declaration: JSON.stringify({ capabilities }) });
  }
  const ids = (await registry.listPending({ capability: "guest.new" })).changes.map(({ id }) => id);
  await expect(set("guest.new", true)).rejects.toThrow("reach accept guest.new");
  // Disabling it first is no way around the review, and leaves the decision to an admin.
  await set("guest.new", false);
  await expect(set("guest.new", true)).rejects.toThrow("reach accept guest.new");
  await expect(guest.client.rpc.registry.decidePending({ ids, accept: true })).rejects.toThrow("--role admin");
  await registry.decidePending({ ids, accept: true });
  expect(await shown(admin, "guest.new")).toMatchObject({ disabled: false, pendingChanges: 0 });
});

test("a watch says that a capability is failing, as a list does", async () => {
  const admin = await adminOf("watched");
  const endpoint = tool.endpoint("refusing", (_, response) => void response.writeHead(422).end());
  await admin.apply(served("broken", "Fail", { endpoint }));
  await admin.invoke({ capability: "broken" });
  await expect.poll(() => shown(admin, "broken")).toMatchObject({ failing: true });
  const stop = new AbortController();
  const first = await admin.client.rpc.registry.watch({}, { signal: stop.signal })[Symbol.asyncIterator]().next();
  stop.abort();
  expect(first.value.update.value).toMatchObject({ name: "broken", failing: true });
});

test("reach diff never exits with 1 for a failure, and reach check names each problem", async () => {
  const { cli } = await adminOf("codes");
  const [good, bad] = [file("good.json", served("a", "A")), file("bad.yaml", "name: a\ndescription: A\ntimeout: 5\n")];
  const link = file("link.yaml", "name: a\ndescription: A\nendpoint: {type: command, argv: [date]}\n");
  const [harmless, missing, checked, hinted] = await Promise.all([
    cli("diff", good, "--fail-on", "breaking", "--json"),
    cli("diff", join(folder, "missing.yaml")),
    cli("check", bad),
    cli("check", link),
  ]);
  expect([harmless, missing, checked, hinted].map(({ code }) => code)).toEqual([0, 2, 1, 1]);
  expect(JSON.parse(harmless.stdout).differences).toHaveLength(2);
  expect(checked.stderr).toBe(`${bad}:3: timeout is not a known key (did you mean timeout_ms?)\nFound 1 problem.\n`);
  expect(hinted.stderr).toContain("check it with --link");
});
