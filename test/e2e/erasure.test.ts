import { readFileSync } from "node:fs";
import { join } from "node:path";
import { decodeJwt } from "jose";
import Database from "libsql";
import { expect, onTestFinished, test } from "vitest";
import { HandlerError } from "../../dist/src/sdk/index.js";
import { Outcome } from "../../gen/reach/v1/callback_pb.js";
import { vectorKey } from "../../src/routing/tenant-vectors.js";
import { useNetwork } from "../support/network.js";
import { onCluster, startReach } from "../support/reach.js";
import { placesHolding } from "../support/stored-text.js";
import { latch } from "../support/tool.js";

const net = useNetwork(() => {
  // Each word has a dimension, so only texts that share words are alike.
  const words: string[] = [];
  net.tool.endpoint("embeddings", ({ body }) => ({
    data: [body.input].flat().map((text: string, index: number) => {
      const embedding = Array(256).fill(0);
      for (const word of text.toLowerCase().split(/\W+/))
        embedding[(words.includes(word) ? words.indexOf(word) : words.push(word) - 1) % 256] = 1;
      return { index, embedding };
    }),
  }));
  return { model: true, config: { routing: { endpoint: net.tool.url, model: "words" }, log_level: "debug" } };
});

async function newTenant(tenant: string) {
  const rights = { tenant, scopes: ["*"], hosts: [net.tool.host] };
  const admin = await net.reach.agent("boss", { ...rights, roles: ["admin"], provide: ["*"] });
  const clerk = await net.reach.agent("clerk", { ...rights, provide: ["*"] });
  const fail = net.tool.endpoint("fail", ({ text }, response) => void response.writeHead(400).end(text));
  await admin.apply([
    { name: "echo", description: "Repeat a message", effect: "write", endpoint: net.tool.endpoint(`echo-${tenant}`) },
    { name: "fail", description: "Go wrong", endpoint: fail },
    { name: "guarded", description: "Need consent", requires_ticket: true, endpoint: net.tool.endpoint("guarded") },
  ]);
  await clerk.apply({ name: "later", description: "Nobody serves it", agent: "clerk" });
  return { admin, clerk, runs: () => net.tool.received(`echo-${tenant}`).length };
}

type Tenant = Awaited<ReturnType<typeof newTenant>>;

const down = (): string => net.tool.endpoint("down", (_, response) => void response.writeHead(503).end()).url;

/** Makes a running call `unknown`, as its deadline would. A short deadline might pass before the handler has started. */
const timeOut = (clerk: Tenant["clerk"], callId: string) =>
  clerk.client.rpc.callback.complete({ callId, attempt: 1, outcome: Outcome.UNKNOWN, error: { reason: "timeout" } });

/** Leaves the word in every kind of record. Gives a request that succeeded. */
async function plant({ admin, clerk }: Tenant, word: string, by = clerk) {
  const [subject, sessionId] = [`subject-${word}`, `session-${word.length}`];
  const about = { subject, session_id: sessionId };
  const params = { name: word, filler: "x".repeat(9000), again: word };
  expect((await by.invoke({ ...about, intent: `zebra ${word} quartz` })).text).toMatch(/no_match|ambiguous/);
  const base = await by.client.context.put({ sessionId, fields: { name: word } });
  const { contextRef } = await by.client.context.put({ sessionId, fields: { more: 1 }, baseRef: base.contextRef });
  const sent = { ...about, request_id: `r${word.length}`, capability: "echo", intent: `greet ${word}`, params };
  const request = { ...sent, context_ref: contextRef, callback_url: `${down()}?for=${word}` };
  expect((await by.invoke(request)).body.content).toMatchObject({ name: word });
  expect((await by.invoke({ ...about, capability: "fail", params })).body.error.message).toContain(word);
  expect((await by.invoke({ ...about, capability: "guarded", params })).text).toContain("ticket_required");
  const { proposalId } = await by.client.feedback({ intent: `zebra ${word} quartz`, capability: "fail" });
  await admin.client.rpc.router.decideProposal({ id: proposalId, accept: true });
  await expect.poll(async () => (await by.client.rpc.router.listLearned({})).wordings[0]?.intent).toContain(word);
  return { request, subject, sessionId };
}

test.for(["subject", "sessionId", "agent", "containing"] as const)(
  "erasing by %s leaves none of the text",
  async (by) => {
    const [word, kept] = [`Wilhelmina${by}`, `Bartholomew${by}`];
    const [own, foreign] = [await newTenant(by.toLowerCase()), await newTenant(`other-${by.toLowerCase()}`)];
    const { admin, clerk } = own;
    const { request, subject, sessionId } = await plant(own, word);
    await plant(
      own,
      kept,
      await net.reach.agent("other", { tenant: by.toLowerCase(), scopes: ["*"], hosts: [net.tool.host] }),
    );
    const target = { [by]: { subject, sessionId, agent: "clerk", containing: word.toLowerCase() }[by] };
    const vectors = [`greet ${word}`, `zebra ${word} quartz`].map(vectorKey);
    for (const key of onCluster ? [] : vectors) await expect.poll(() => placesHolding(net.reach, key)).not.toEqual([]);
    async function gaps(): Promise<string> {
      const { groups, pending } = await admin.client.rpc.report.listUnmatched({});
      return pending ? gaps() : JSON.stringify(groups.map((one) => one.intents));
    }
    await gaps();
    const totals = await admin.client.rpc.report.getUsage({});

    await expect(clerk.client.erase(target)).rejects.toMatchObject({ reason: "permission_denied" });
    expect(Object.values((await foreign.admin.client.erase({ ...target, confirm: true })).counts)).toEqual(
      Array(12).fill(0),
    );
    const preview = await admin.client.erase(target);
    const counts = {
      calls: 2,
      approvals: 1,
      snapshots: 2,
      webhooks: 1,
      proposals: 1,
      examples: 1,
      wordings: 1,
      openCalls: 0,
    };
    expect(preview.counts).toMatchObject({ ...counts, refusals: by === "containing" ? 1 : 2 });
    expect(preview.calls.map(({ capability }) => capability)).toEqual(["fail", "echo"]);
    expect((await clerk.invoke(request)).body.content).toMatchObject({ name: word });

    const erased = await admin.client.erase({ ...target, confirm: true });
    expect(erased.counts).toEqual(preview.counts);
    for (const text of [word, ...vectors]) expect(await placesHolding(net.reach, text)).toEqual([]);
    expect(await placesHolding(net.reach, kept)).not.toEqual([]);
    expect(net.reach.output().toLowerCase()).not.toContain(word.toLowerCase());
    await expect.poll(gaps).not.toContain(word);
    const { capabilities } = await admin.client.rpc.registry.list({});
    expect(capabilities.flatMap((one) => one.acceptedExamples)).toEqual([`zebra ${kept} quartz`]);
    expect(await admin.client.rpc.report.getUsage({})).toEqual(totals);

    const before = own.runs();
    expect((await clerk.invoke(request)).body).toMatchObject({
      status: "success",
      payload_erased: true,
      content: null,
    });
    expect(own.runs()).toBe(before);
    const { rows } = await admin.client.rpc.admin.listAudit({ agent: "boss" });
    expect(
      rows.filter(({ action }) => action.startsWith("erasure.")).map(({ action, basis }) => [action, basis]),
    ).toEqual([
      ["erasure.finish", expect.stringContaining(`${erased.erasureId}: calls 2, refusals`)],
      ["erasure.start", erased.erasureId],
      ["erasure.preview", ""],
    ]);
    expect(Object.values((await admin.client.erase(target)).counts)).toEqual(Array(12).fill(0));
    expect((await clerk.invoke({ ...request, params: {} })).text).toContain("request_id_reused");
  },
);

test("what a handler calls, stores and publishes inherits the subject, and subscribers see no gap", async () => {
  const { admin, clerk } = await newTenant("children");
  const provider = await clerk.client.provide({ name: "front", description: "Front desk" }, async ({ params }) => {
    await clerk.client.invoke({ capability: "echo", params: params as object });
    await clerk.client.invoke({ capability: "Ottoline" }).catch(() => {});
    await clerk.client.context.put({ sessionId: "own", fields: params as object });
    await clerk.client.publish({ capability: "later", type: "seen", data: params, eventId: "e1" });
    return 1;
  });
  onTestFinished(() => provider.close());
  await admin.client.rpc.event.createSubscription({ capability: "later", callbackUrl: down() });
  const { cursor } = await clerk.client.publish({ capability: "later", type: "first" });
  await admin.client.invoke({ capability: "front", params: { name: "Ottoline" }, subject: "ottoline@example.com" });
  expect(await placesHolding(net.reach, "ottoline@example.com")).toEqual([]);

  const { code, stdout } = await admin.cli("erase", "--subject", "ottoline@example.com", "--yes");
  expect([code, stdout]).toEqual([0, "Erased 2 calls, 1 refusal, 1 context snapshot, 1 event, 1 unsent webhook.\n"]);
  await clerk.client.publish({ capability: "later", type: "seen", data: "Ottoline", eventId: "e1" });
  expect(await placesHolding(net.reach, "Ottoline")).toEqual([]);
  await clerk.client.publish({ capability: "later", type: "last" });
  for await (const event of admin.client.subscribe("later", { cursor })) {
    expect(event.type).toBe("last");
    break;
  }
  const { agents } = await admin.client.rpc.context.listStorage({});
  expect(agents).toMatchObject([{ contextBytes: 0 }]);
});

test("a provider's own reason goes with an erasure or a retention, and does not come back with a late result", async () => {
  const { admin, clerk } = await newTenant("reasons");
  const release = latch();
  const kinds = { plain: {}, brief: { retention_after_collection_seconds: 0 }, late: {} };
  for (const [name, keys] of Object.entries(kinds)) {
    const provider = await clerk.client.provide({ name, description: name, ...keys }, async ({ callId }) => {
      if (name === "late") await timeOut(clerk, callId).then(() => release.opened);
      throw new HandlerError("No such customer", { reason: "no_13812345678" });
    });
    onTestFinished(() => provider.close());
    await admin.invoke({ capability: name, request_id: name, subject: name === "brief" ? undefined : "r" });
  }
  expect((await admin.client.getCall("plain")).error?.reason).toBe("no_13812345678");
  await admin.client.erase({ subject: "r", confirm: true });
  const { callId, error } = await admin.client.getCall("late");
  expect(error?.reason).toBe("timeout");
  await clerk.client.rpc.callback.complete({
    callId,
    attempt: 1,
    outcome: Outcome.FAILED,
    error: { reason: "no_13812345678" },
  });
  release.open();
  for (const name of Object.keys(kinds))
    await expect.poll(async () => (await admin.client.getCall(name)).error?.reason).toBe("erased");
});

test("MCP and A2A take a subject", async () => {
  const { admin, clerk } = await newTenant("ways");
  const send = (path: string, method: string, params: object) =>
    clerk.post(path, { jsonrpc: "2.0", id: 1, method, params }, { accept: "application/json", "a2a-version": "1.0" });
  await send("/mcp", "tools/call", { name: "reach_invoke", arguments: { capability: "echo", subject: "m" } });
  await send("/mcp", "tools/call", {
    name: "reach_invoke",
    arguments: { capability: "echo" },
    _meta: { "reach/subject": "m" },
  });
  const message = {
    messageId: "m1",
    role: "ROLE_USER",
    parts: [{ data: {} }],
    metadata: { capability: "echo", subject: "m" },
  };
  await send("/a2a", "SendMessage", { message });
  expect((await admin.client.erase({ subject: "m" })).counts.calls).toBe(3);
});

test("an open call is named, and it and its context are left for the next erasure", async () => {
  const { admin, clerk } = await newTenant("open");
  const put = async (fields: object, baseRef?: string, subject?: string) =>
    (await clerk.client.context.put({ sessionId: "s", fields, baseRef, subject })).contextRef;
  const shared = await put({ shop: "tea" });
  const [contextRef, others] = [await put({ name: "Perpetua" }, shared), await put({ name: "Bob" }, shared, "bob")];
  await clerk.client.invoke({ capability: "echo", subject: "p", contextRef });
  const { receipt } = await clerk.client.dispatch({ capability: "later", params: { name: "Perpetua" }, contextRef });

  const { stdout } = await admin.cli("erase", "--containing", "Perpetua");
  expect(stdout).toMatch(new RegExp(`Would skip 1 open call[^]*${receipt.callId} +clerk +later`));
  const { counts, openCalls } = await admin.client.erase({ subject: "p", confirm: true });
  expect([counts.calls, counts.snapshots, openCalls[0]?.callId]).toEqual([1, 0, receipt.callId]);
  await clerk.client.cancel(receipt);
  expect((await admin.client.erase({ subject: "p", confirm: true })).counts.snapshots).toBe(1);
  expect(await clerk.client.context.get(others)).toEqual({ shop: "tea", name: "Bob" });
});

test("a call that waits for approval is skipped, and is erased with the approver's note once it has ended", async () => {
  const { admin, clerk } = await newTenant("waiting");
  const request = { capability: "guarded", params: { name: "Leopoldine" }, subject: "w", waitForApproval: true };
  const { receipt } = await clerk.client.dispatch(request);
  const erase = async () => (await admin.client.erase({ subject: "w", confirm: true })).counts;
  expect(await erase()).toMatchObject({ calls: 0, approvals: 0, openCalls: 1 });
  await admin.client.rpc.admin.decideApproval({ id: receipt.approvalId, note: "Leopoldine has left" });
  expect(await erase()).toMatchObject({ calls: 1, approvals: 1, openCalls: 0 });
  expect(await placesHolding(net.reach, "Leopoldine")).toEqual([]);
  expect((await clerk.client.getCall(receipt)).error?.reason).toBe("approval_denied");
});

test("an unknown call is erased with its earlier receipts and notes, and its late result is not stored", async () => {
  const { admin, clerk } = await newTenant("unknown");
  const release = latch();
  const provider = await clerk.client.provide({ name: "slow", description: "Slow" }, async ({ callId, params }) => {
    await timeOut(clerk, callId);
    return release.opened.then(() => params);
  });
  onTestFinished(() => provider.close());
  const call = async () =>
    (await admin.invoke({ capability: "slow", params: { name: "Anastasia" }, subject: "u" })).body;
  const [late, settled] = await Promise.all([call(), call()]);
  expect([late.status, settled.status]).toEqual(["unknown", "unknown"]);
  await admin.cli("calls", "resolve", settled.call_id, "--as", "failed", "--note", "Anastasia says no");
  expect((await admin.client.getCall({ callId: settled.call_id })).status).toBe("failed");

  expect((await admin.client.erase({ subject: "u", confirm: true })).counts.calls).toBe(2);
  release.open();
  await expect
    .poll(() => admin.client.getCall({ callId: late.call_id }))
    .toMatchObject({ status: "success", payloadErased: true });
  expect(await placesHolding(net.reach, "Anastasia")).toEqual([]);
});

test("a late result's signed receipt claims nothing of params that retention has taken", async () => {
  const { admin, clerk } = await newTenant("late");
  const release = latch();
  const declaration = { name: "slow", description: "Slow", retention_seconds: 2 };
  const provider = await clerk.client.provide(declaration, async ({ callId }) => {
    await timeOut(clerk, callId);
    return release.opened.then(() => "done");
  });
  onTestFinished(() => provider.close());
  await admin.invoke({ capability: "slow", request_id: "r", params: { amount: 500 } });
  await expect.poll(() => admin.client.getCall("r")).toMatchObject({ status: "unknown", payloadErased: true });
  release.open();
  await expect.poll(async () => (await admin.client.getCall("r")).status).toBe("success");
  expect(decodeJwt(await admin.client.getSignedReceipt("r"))).not.toHaveProperty("params_sha256");
});

test("a wording with a masked value becomes no example, so an erasure by that value leaves nothing", async () => {
  const { admin, clerk } = await newTenant("masked");
  const propose = (intent: string) => clerk.client.feedback({ intent, capability: "fail" });
  await propose("zebra Hildegard h@example.com quartz");
  await admin.apply({ policy: { masks: [{ capability: "fail", detect: ["email"] }] } });
  const id = (await admin.client.rpc.router.listProposals({})).proposals[0]?.id;
  for (const mail of ["h@example.com", "[masked:email]"])
    await expect(propose(`walrus Hildegard ${mail} onyx`)).rejects.toThrow("a value that a mask hides");
  await expect(admin.client.rpc.router.decideProposal({ id, accept: true })).rejects.toThrow("Reject that one");
  await admin.client.rpc.router.decideProposal({ id, accept: false });
  const { counts } = await admin.client.erase({ containing: "h@example.com", confirm: true });
  expect(counts).toMatchObject({ proposals: 1, examples: 0 });
  expect(await placesHolding(net.reach, "Hildegard")).toEqual([]);
});

test("an erased example is not kept among the earlier texts of a held capability", async () => {
  const { admin, clerk } = await newTenant("held");
  const example_queries = ["send this parcel abroad"];
  await admin.apply({ name: "ship", description: "Ship", example_queries });
  const { proposalId: id } = await clerk.client.feedback({ intent: "zebra Cunigunde quartz", capability: "later" });
  await admin.client.rpc.router.decideProposal({ id, accept: true });
  const { warnings } = await clerk.apply({ name: "later", description: "Ship", agent: "clerk", example_queries });
  expect(warnings.join()).toContain("would capture");
  await admin.client.erase({ containing: "Cunigunde", confirm: true });
  expect((await admin.post("/reach.v1.RegistryService/ListPending", {})).text).not.toContain("Cunigunde");
  expect(await placesHolding(net.reach, "Cunigunde")).toEqual([]);
});

test("a capability's own retention erases payloads after their end or their collection", async () => {
  const { admin, clerk } = await newTenant("retention");
  const form = (name: string, keys: object) => ({
    name,
    description: name,
    endpoint: net.tool.endpoint(name),
    ...keys,
  });
  await admin.apply([form("brief", { retention_seconds: 1 }), form("once", {})]);
  const overlay = { overlay: { once: { retention_after_collection_seconds: 0 } } };
  const diff = await admin.client.diff([{ name: "o.json", text: JSON.stringify(overlay) }]);
  expect(JSON.stringify(diff)).toMatch(/retention_after_collection_seconds.*erased sooner/);
  await admin.apply(overlay);
  expect((await admin.client.rpc.registry.export({})).yaml).toContain("retention_seconds: 1");

  const request = (capability: string, name: string, more = {}) => ({
    capability,
    requestId: name,
    params: { name },
    ...more,
  });
  const watched = (await clerk.client.dispatch(request("once", "watched"))).receipt;
  for await (const receipt of clerk.client.watchReceipts({ cursor: "0" })) if (receipt.callId === watched.callId) break;
  await admin.client.getCall({ callId: watched.callId });
  await clerk.client.invoke(request("once", "unsent", { callbackUrl: down() }));
  await clerk.client.dispatch(request("brief", "uncollected"));
  await clerk.client.dispatch(request("once", "posted", { callbackUrl: net.tool.endpoint("hook").url }));
  await (await clerk.client.dispatch(request("once", "read"))).wait();
  expect((await clerk.client.invoke(request("once", "invoked"))).content).toEqual({ name: "invoked" });

  const erased = async () =>
    (await clerk.client.rpc.invoke.listCalls({})).receipts.flatMap((one) => (one.payloadErased ? one.requestId : []));
  await expect.poll(erased).toEqual(["invoked", "read", "posted", "uncollected"]);
  expect(net.tool.received("hook")[0]?.body.data.content).toEqual({ name: "posted" });
  expect(await clerk.client.invoke(request("once", "invoked"))).toMatchObject({ payloadErased: true });
  expect(net.tool.received("once")).toHaveLength(5);
});

test("an erasure that a kill cuts short is finished by running it again, on any replica", async () => {
  const { admin, clerk } = await newTenant("killed");
  // Each call fills a batch.
  const params = `{"phone":1.3800138e10,"filler":"${"x".repeat(300_000)}"}`;
  for (let count = 0; count < 12; count++) await clerk.invoke(`{"capability":"echo","params":${params}}`);
  const config = JSON.parse(readFileSync(net.reach.configFile, "utf8"));
  const replica = onCluster ? await startReach({ config, model: true }) : net.reach;
  if (onCluster) onTestFinished(() => replica.stop());

  const embeddings = async () => {
    await clerk.client.route({ intent: "ring Cuthbert" });
    return net.tool.received("embeddings").filter(({ text }) => text.includes("Cuthbert")).length;
  };
  expect([await embeddings(), await embeddings()]).toEqual([1, 1]);
  await replica.as(admin.token).client.erase({ containing: "Cuthbert", confirm: true });
  await expect.poll(embeddings, { message: "every replica drops its cached intents" }).toBe(2);

  const target = { case: "containing", value: "13800138000" } as const;
  const cut = replica
    .as(admin.token)
    .client.rpc.erasure.erase({ target, confirm: true })
    .catch(() => {});
  const isBegun = async () => (await clerk.client.rpc.invoke.listCalls({})).receipts[0]?.payloadErased;
  await expect.poll(isBegun, { interval: 1 }).toBe(true);
  await replica.kill();
  await cut;
  if (!onCluster) {
    const ledger = new Database(join(net.reach.dataDir, "ledger.db"));
    ledger.exec(`pragma secure_delete = off; create table earlier as select body from changes union all select '${params}';
                 drop table earlier; pragma wal_checkpoint(truncate)`);
    ledger.close();
    await replica.restart();
  }
  await admin.client.erase({ containing: target.value, confirm: true });
  expect(await placesHolding(net.reach, "1.3800138e10")).toEqual([]);
  const forged = admin.client.rpc.erasure.erase({ target, confirm: true, cursor: "e30.x" });
  await expect(forged).rejects.toThrow("cursor is not from this erasure");
});
