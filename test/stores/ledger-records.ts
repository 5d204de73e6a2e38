import { expect, test } from "vitest";
import type { Ledger } from "../../src/stores/ledger/ledger.js";
import { TOPIC } from "../../src/stores/ledger/signals.js";
import type { NewSnapshot } from "../../src/stores/ledger/snapshots.js";
import {
  audit,
  capability,
  finish,
  HOUR_MS,
  ids,
  newCall,
  plan,
  publish,
  queuedCall,
  range,
  type Store,
  start,
  tenant,
} from "./ledger-support.js";

const KEEP_ALL = { receiptsMs: HOUR_MS, auditMs: HOUR_MS, totalsMs: HOUR_MS, payloadBytes: 1e9 };
// A negative age makes all that is stored due, with no wait.
const PAST = -72 * HOUR_MS;
const events = { tenant, topic: TOPIC.events(capability) };
const page = { tenant, limit: 99 };

function putSnapshot(ledger: Ledger, ref: string, fields: Partial<NewSnapshot> = {}) {
  const usual = { tenant, owner: "helpdesk", sessionId: "s", share: [], fieldsJson: '{"a":1}', ttlMs: HOUR_MS };
  return ledger.putSnapshot({ ref, ...usual, limits: { snapshotBytes: 20, tenantBytes: 1e9 }, ...fields });
}

/** The contract for all that the Ledger keeps beside calls, and for how long. */
export function recordsSuite(newStore: () => Promise<Store>): void {
  const open = async () => (await newStore()).open();

  test("the change log pages through a topic in order, and takes an event's id once", async () => {
    const ledger = await open();
    const { cursor } = await ledger.readChanges(events);
    const published = (await Promise.all(range(205).map((n) => publish(ledger, `e${n}`)))) as number[];
    expect(await publish(ledger, "e7")).toBe(published[7]);
    expect(await publish(ledger, "more", 100)).toBe("over_quota");
    const first = await ledger.readChanges({ ...events, after: cursor });
    const second = await ledger.readChanges({ ...events, after: first.cursor });
    expect([first, second]).toMatchObject([
      { more: true, gap: false },
      { more: false, gap: false },
    ]);
    expect([...first.changes, ...second.changes].map(({ seq }) => seq)).toEqual(published.toSorted((a, b) => a - b));
    expect((await ledger.readChange(published[3] as number))?.event?.eventId).toBe("e3");
    expect((await ledger.readChanges({ ...events, tenant: "elsewhere", after: 0 })).changes).toEqual([]);
    expect((await ledger.readChanges({ ...events, after: second.cursor + 1 })).gap).toBe(true);
  });

  test("a settled call is in the change log twice, and its webhooks go out in that order", async () => {
    const ledger = await open();
    await ledger.acceptCall(newCall("c", { callbackUrl: "https://hook.test/", start: start({}, -1) }));
    await ledger.sweepCalls();
    await finish(ledger, "c", { content: "1" });
    const { changes } = await ledger.readChanges({ tenant, topic: TOPIC.allReceipts, after: 0 });
    expect(changes.map(({ call }) => [call?.status, call?.content])).toEqual([
      ["unknown", undefined],
      ["success", "1"],
    ]);
    const take = async (owner = `${tenant}/helpdesk`) => {
      const listed = await ledger.listDueWebhooks({ owner, limit: 9 });
      return Promise.all(listed.map(({ id }) => ledger.claimWebhook({ id, holdMs: HOUR_MS })));
    };
    expect(await take(`${tenant}/other`)).toEqual([]);
    const due = await take();
    expect(due).toMatchObject([{ changeSeq: changes[0]?.seq, attempts: 1 }]);
    const id = due[0]?.id as string;
    expect(await take()).toEqual([]);
    expect(await ledger.claimWebhook({ id, holdMs: HOUR_MS })).toBeUndefined();
    expect(await ledger.listWebhookOwners()).toEqual([
      { owner: `${tenant}/helpdesk`, dueInMs: expect.closeTo(HOUR_MS, -6) },
    ]);
    await ledger.recordWebhookTry({ tenant, id, attempts: 1, error: "503", retry: { delayMs: 0, forMs: HOUR_MS } });
    expect(await take()).toMatchObject([{ id, attempts: 2 }]);
    await ledger.recordWebhookTry({ tenant, id, attempts: 1 });
    await ledger.recordWebhookTry({ tenant, id, attempts: 2, error: "503", retry: { delayMs: 0, forMs: 0 } });
    const [next] = await take();
    expect(next?.changeSeq).toBe(changes[1]?.seq);
    await ledger.recordWebhookTry({ tenant, id: next?.id as string, attempts: 1 });
    expect(await ledger.listWebhooks(page)).toMatchObject([
      { status: "delivered" },
      { status: "failed", lastError: "503" },
    ]);
    expect(await ledger.listWebhookOwners()).toEqual([]);
    expect(await ledger.replayWebhook({ tenant, agent: "other", id })).toBe(false);
    expect(await ledger.replayWebhook({ tenant, id })).toBe(true);
    expect(await take()).toMatchObject([{ id }]);
  });

  test("a subscription is made once, gets each event, and takes its pending webhooks along", async () => {
    const ledger = await open();
    const subscription = { tenant, agent: "helpdesk", identity: "identity", capability, url: "https://hook.test/" };
    const made = await Promise.all(["s1", "s2"].map((id) => ledger.createSubscription({ id, ...subscription })));
    expect(made).toEqual(["s1", "s1"]);
    expect(await ledger.listSubscriptions({ tenant })).toMatchObject([{ id: "s1" }]);
    await Promise.all([publish(ledger, "e1"), publish(ledger, "e2"), publish(ledger, "e1")]);
    expect(await ledger.listWebhooks({ ...page, lane: "s1" })).toHaveLength(2);
    expect(await ledger.deleteSubscription({ tenant, agent: "other", id: "s1" })).toBe(false);
    expect(await ledger.deleteSubscription({ tenant, id: "s1" })).toBe(true);
    expect(await ledger.listWebhooks(page)).toEqual([]);
  });

  test("a ticket is good for one call, with the params that were approved", async () => {
    const ledger = await open();
    const scope = { tenant, caller: "helpdesk", capability, sessionId: "", ttlMs: HOUR_MS };
    const ask = (id: string) => ledger.requestApproval({ ...scope, id, paramsHashes: ["p"] });
    const use = async (callId: string, id: string, paramsHash = "p") =>
      (await ledger.acceptCall(newCall(callId, { ticket: { id, paramsHashes: ["newer", paramsHash] } }))).kind;
    expect(await Promise.all([ask("t1"), ask("t2")])).toMatchObject([{ id: "t1" }, { id: "t1" }]);
    expect(await use("early", "t1")).toBe("bad_ticket");
    expect(await ledger.listApprovals({ ...page, status: "pending" })).toMatchObject([{ id: "t1" }]);
    const decide = (grant: boolean) => ledger.decideTicketRequest({ id: "t1", grant, ttlMs: HOUR_MS, audit: audit() });
    expect(await Promise.all([decide(true), decide(false)])).toEqual([true, false]);
    const uses = await Promise.all([use("a", "t1", "other"), use("b", "t1"), use("c", "t1")]);
    expect(uses).toEqual(["bad_ticket", "running", "bad_ticket"]);
    await ledger.createTicket({ ticket: { ...scope, id: "any" }, audit: audit() });
    await ledger.createTicket({ ticket: { ...scope, id: "old", ttlMs: 0 }, audit: audit() });
    expect([await use("d", "any", "other"), await use("e", "old")]).toEqual(["running", "bad_ticket"]);
  });

  test("a snapshot is read with its layers, within its tenant and its limits", async () => {
    const ledger = await open();
    await putSnapshot(ledger, "z");
    await putSnapshot(ledger, "top", { baseRef: "z" });
    await putSnapshot(ledger, "expired", { ttlMs: 0 });
    expect((await ledger.readSnapshot({ tenant, ref: "top" }))?.layers.map(({ ref }) => ref)).toEqual(["z", "top"]);
    expect(await ledger.findSnapshot({ tenant, ref: "top" })).toMatchObject({ owner: "helpdesk", totalBytes: 14 });
    expect(await ledger.findSnapshot({ tenant: "elsewhere", ref: "top" })).toBeUndefined();
    expect(await ledger.readSnapshot({ tenant, ref: "expired" })).toBeUndefined();
    expect(await putSnapshot(ledger, "x", { baseRef: "top" })).toBe("too_large");
    expect(await putSnapshot(ledger, "x", { baseRef: "z", owner: "other" })).toBe("no_base");
    expect(await putSnapshot(ledger, "x", { limits: { snapshotBytes: 20, tenantBytes: 25 } })).toBe("over_quota");
  });

  test("a pick among candidates becomes a proposal, and a decided one stays decided", async () => {
    const ledger = await open();
    const proposal = { id: "p", tenant, capability, intent: "写封邮件", proposedBy: "helpdesk" };
    await ledger.noteQuestion({ id: "q", candidates: [capability] });
    await ledger.answerQuestion({ questionId: "q", proposal: { ...proposal, id: "no", capability: "x" } });
    await Promise.all(range(2).map(() => ledger.answerQuestion({ questionId: "q", proposal })));
    expect(await ledger.proposeExample(proposal)).toBe(true);
    expect(await ledger.listProposals({ tenant })).toMatchObject([{ ...proposal, times: 2 }]);
    await ledger.closeProposals({ ids: ["p"], accepted: false });
    await ledger.proposeExample(proposal);
    await ledger.proposeExample(proposal, ["accepted"]);
    expect(await ledger.listProposals({ tenant })).toEqual([]);
    await ledger.proposeExample(proposal, ["accepted", "rejected"]);
    expect(await ledger.listProposals({ tenant })).toMatchObject([{ id: "p", status: "open" }]);
  });

  test("calls, refusals and changes are audited, and rows of one instant page without loss", async () => {
    const ledger = await open();
    await ledger.acceptCall(newCall("c"));
    const body = { message: "no", traceId: "t", details: { metadata: { missing: "role finance" } } };
    const refused = { tenant, caller: "intern", tokenId: "t", requestId: "r", capability, body };
    await ledger.recordRefusal({ ...refused, reason: "permission_denied" });
    await ledger.appendAudit(range(3).map((n) => audit({ subject: `s${n}` })));
    expect(await ledger.listRefusals({ ...page, requestId: "r" })).toMatchObject([{ caller: "intern", body }]);
    expect(await ledger.listAudit({ ...page, outcome: "refused" })).toMatchObject([{ basis: "missing role finance" }]);
    expect(await ledger.listAudit({ ...page, agent: "helpdesk" })).toMatchObject([{ basis: "scope mail.*" }]);
    const first = await ledger.listAudit({ tenant, limit: 2 });
    const rest = await ledger.listAudit({ ...page, before: first[1] });
    expect([...first, ...rest].map(({ subject }) => subject)).toEqual(["s2", "s1", "s0", capability, capability]);
  });

  test("reports count each call once, as it last ended", async () => {
    const ledger = await open();
    const priced = { cost: "0.6", plan: plan({ cost: "0.6" }), start: start({}, -1) };
    await Promise.all([...["a", "b", "c"].map((id) => newCall(id, priced)), queuedCall("d")].map(ledger.acceptCall));
    await finish(ledger, "a");
    await ledger.sweepCalls();
    await finish(ledger, "b");
    await ledger.sampleQueueDepths();
    const body = { intent: "tune my cello", message: "no", traceId: "t", details: {} };
    await ledger.recordRefusal({
      tenant,
      caller: "x",
      tokenId: "t",
      requestId: "r",
      capability,
      reason: "no_match",
      body,
    });
    const all = { tenant, caller: "" };
    for (const hours of [1, 48, 2400]) {
      const { rows } = await ledger.readTraffic({ ...all, hours });
      const count = (wanted: string) => rows.reduce((sum, row) => sum + (row.status === wanted ? row.calls : 0), 0);
      expect([count("success"), count("unknown")]).toEqual([2, 1]);
    }
    expect((await ledger.readUsage({ ...all, days: 2 })).agents).toMatchObject([
      { calls: 3, failures: 1, timeouts: 1 },
    ]);
    expect((await ledger.countOpenMatters(all)).unknownCalls).toEqual([capability]);
    expect((await ledger.listUnmatched(all)).refusals).toMatchObject([{ intent: "tune my cello" }]);
  });

  test("retention works in batches, spares open calls, frees the quota, and tells a late reader of the gap", async () => {
    const store = await newStore();
    const ledger = await store.open();
    await Promise.all(range(520).map((n) => ledger.acceptCall(newCall(`c${n}`))));
    await Promise.all(range(520).map((n) => finish(ledger, `c${n}`)));
    await Promise.all([ledger.acceptCall(newCall("running")), ledger.acceptCall(queuedCall("queued"))]);
    const last = (await publish(ledger, "e")) as number;
    await putSnapshot(ledger, "expired", { ttlMs: -1 });
    expect(await ledger.trimLedger(KEEP_ALL)).toBe(false);
    expect(await ledger.readChanges({ ...events, after: 0 })).toMatchObject({ gap: false, changes: [{ seq: last }] });

    const receiptsOnly = { ...KEEP_ALL, receiptsMs: PAST };
    expect([await ledger.trimLedger(receiptsOnly), await ledger.trimLedger(receiptsOnly)]).toEqual([true, false]);
    expect(ids(await ledger.listCalls(page))).toEqual(["queued", "running"]);
    expect(await store.query("select kind from agent_bytes")).toEqual([]);
    expect(await ledger.readChanges({ ...events, after: 0 })).toMatchObject({ gap: true, cursor: last });
    expect((await ledger.readChanges({ ...events, after: last })).gap).toBe(false);
    expect(await publish(ledger, "next")).toBeGreaterThan(last);
    expect(await ledger.listAudit(page)).toHaveLength(99);
    expect(await ledger.recentCallers({ tenant, capability })).toEqual(["helpdesk"]);

    while (await ledger.trimLedger({ ...KEEP_ALL, auditMs: PAST, totalsMs: PAST }));
    expect([await ledger.listAudit(page), await ledger.recentCallers({ tenant, capability })]).toEqual([[], []]);
  });

  test("past the byte budget the oldest payloads are erased, and their resends are still known", async () => {
    const ledger = await open();
    for (const id of ["old", "new"]) {
      await ledger.acceptCall(newCall(id));
      const { at } = (await finish(ledger, id, { content: '"result"', responseHeaders: { a: "" } })) ?? {};
      await expect.poll(ledger.now).toBeGreaterThan((at as number) + 1);
    }
    await ledger.acceptCall(newCall("open"));
    await ledger.trimLedger({ ...KEEP_ALL, payloadBytes: 40 });
    const calls = await Promise.all(
      ["old", "new", "open"].map((callId) => ledger.getCall({ callId, payload: "sent" })),
    );
    expect(calls.map((call) => [call?.erased, Boolean(call?.payload), call?.content])).toEqual([
      [true, false, undefined],
      [false, true, '"result"'],
      [false, true, undefined],
    ]);
    expect(calls.map((call) => call?.responseHeaders)).toEqual([undefined, { a: "" }, undefined]);
    const resend = await ledger.acceptCall(newCall("again", { requestId: "old" }));
    expect(resend).toMatchObject({ kind: "existing", call: { status: "success", payloadHash: "hash" } });
  });

  test("past the byte budget an agent loses its own payloads, not a smaller colleague's older ones", async () => {
    const ledger = await open();
    for (const [id, caller, content] of [
      ["older", "modest", "1"],
      ["newer", "bulk", "1".repeat(100)],
    ] as const) {
      await ledger.acceptCall(newCall(id, { caller }));
      await finish(ledger, id, { content });
    }
    await ledger.trimLedger({ ...KEEP_ALL, payloadBytes: 50 });
    expect(await ledger.listCalls(page)).toMatchObject([{ erased: true }, { callId: "older", erased: false }]);
  });

  test("deleting works in batches that are bounded in bytes", async () => {
    const ledger = await open();
    const large = { fieldsJson: "x".repeat(4 << 20), limits: { snapshotBytes: 1e9, tenantBytes: 1e9 } };
    for (const n of range(3)) await putSnapshot(ledger, `s${n}`, large);
    const batch = () => ledger.deleteSnapshotsOf({ tenant, owner: "helpdesk" });
    expect([await batch(), await batch(), await batch()]).toEqual([2, 1, 0]);
  });

  test("a caller's pending approvals are bounded in bytes", async () => {
    const ledger = await open();
    const request = { tenant, caller: "helpdesk", capability, sessionId: "", ttlMs: HOUR_MS };
    const payload = "x".repeat(8 << 20);
    const asked = [];
    for (const id of ["a", "b", "c"])
      asked.push(await ledger.requestApproval({ ...request, id, paramsHashes: [id], payload }));
    expect(asked.map((approval) => approval?.id)).toEqual(["a", "b", undefined]);
  });

  test("a newer format is used if it says that it may be, and otherwise refused untouched", async () => {
    const store = await newStore();
    await (await store.open()).acceptCall(newCall("c"));
    await store.query("insert into ledger_format values (98, 1) returning version");
    expect((await (await store.open()).getCall({ callId: "c" }))?.status).toBe("running");
    await store.query("insert into ledger_format values (99, 99) returning version");
    const contents = () =>
      Promise.all(["ledger_format", "calls"].map((table) => store.query(`select * from ${table}`)));
    const before = await contents();
    await expect(store.open()).rejects.toThrow(/format 99, and this release reads up to \d+/);
    expect(await contents()).toEqual(before);
  });
}
