import { expect, test } from "vitest";
import { PRIORITY } from "../../src/calls/model/call.js";
import type { NewCall } from "../../src/stores/ledger/call-writes.js";
import type { Ledger, QueuedCall } from "../../src/stores/ledger/ledger.js";
import { SIGNAL } from "../../src/stores/ledger/signals.js";
import {
  audit,
  capability,
  claim,
  claimRead,
  finish,
  HOUR_MS,
  ids,
  newCall,
  plan,
  queuedCall,
  range,
  readQueue,
  type Store,
  start,
  tenant,
} from "./ledger-support.js";

const accept = async (ledger: Ledger, ...calls: NewCall[]) =>
  (await Promise.all(calls.map(ledger.acceptCall))).map(({ kind }) => kind);
const head = (ledger: Ledger, terms = start()) => ledger.readQueueHead({ tenant, capability, slots: [terms.slot] });

/** The contract for accepting, queueing, charging and ending calls. */
export function callsSuite(newStore: () => Promise<Store>): void {
  const open = async () => (await newStore()).open();

  test("a call survives reopening with its payload unchanged, and is masked once it ends", async () => {
    const store = await newStore();
    const payload = '{"params":{"id":9007199254740993123,"to":"张三 😀\\u0000","pin":"1234"}}';
    const content = '{"total":0.10000000000000000001}';
    await (await store.open()).acceptCall(newCall("c", { payload, maskedPayload: "{}" }));
    const ledger = await store.open();
    expect(await ledger.getCall({ callId: "c", payload: "sent" })).toMatchObject({ status: "running", payload });
    expect((await ledger.getCall({ callId: "c", payload: "masked" }))?.payload).toBe("{}");
    const heard: string[] = [];
    ledger.signals.on(SIGNAL.call("c"), (key) => heard.push(key));
    await finish(ledger, "c", { content });
    expect(heard).toHaveLength(1);
    expect(await ledger.getCall({ callId: "c", payload: "sent" })).toMatchObject({ content, payload: "{}" });
    expect(await ledger.recentCallers({ tenant, capability })).toEqual(["helpdesk"]);
  });

  test("a request id belongs to one caller in one tenant, and its repeat is found before any limit", async () => {
    const ledger = await open();
    const again = (callId: string, fields = {}) => newCall(callId, { requestId: "r", ...fields });
    expect(
      await accept(ledger, again("a"), again("b"), again("c", { caller: "x" }), again("d", { tenant: "y" })),
    ).toEqual(["running", "existing", "running", "running"]);
    const budgets = [{ agent: "", per: "day", calls: 0 }];
    expect(await ledger.acceptCall(again("e", { budgets }))).toMatchObject({ kind: "existing", call: { callId: "a" } });
  });

  test("an offer's slots and an instance's limit hold, and a result frees a slot for the same transaction", async () => {
    const ledger = await open();
    const two = start({ maxConcurrency: 2 });
    const calls = range(4).map((n) => newCall(`c${n}`, { start: two }));
    expect(await accept(ledger, ...calls)).toEqual(["running", "running", "queued", "queued"]);
    expect(await head(ledger, two)).toMatchObject({ calls: [], blocked: true });
    expect(await claim(ledger, "c2", two)).toBeUndefined();
    const [second, third] = await Promise.all([
      ...(await readQueue(ledger)).map((call) => claimRead(ledger, call, two)),
      finish(ledger, "c0"),
    ]);
    expect([second, third]).toEqual([expect.any(Number), undefined]);
    expect(await claim(ledger, "c3", start({ holderLimit: 2 }))).toBeUndefined();
    expect(ids(await ledger.listHeld("a")).sort()).toEqual(["c1", "c2"]);
  });

  test("a caller leaves slots free for others, whose calls are found behind its backlog", async () => {
    const ledger = await open();
    const terms = start({ maxConcurrency: 32 });
    const started = async (caller: string, count: number) => {
      const calls = range(count).map((n) => newCall(`${caller}${n}`, { caller, start: terms }));
      await accept(ledger, ...calls);
      const { calls: next } = await head(ledger, terms);
      await Promise.all(next.map((call) => claimRead(ledger, call, terms)));
      return (await ledger.listCalls({ tenant, caller, status: "running", limit: 99 })).length;
    };
    expect([await started("a", 200), await started("b", 200), await started("c", 1)]).toEqual([29, 2, 1]);
    await finish(ledger, "c0");
    expect(await head(ledger, terms)).toMatchObject({ calls: [], blocked: true });
    expect(await claim(ledger, "a29", terms)).toBeUndefined();
  });

  test("a page of the queue is bounded in bytes, and carries only small payloads", async () => {
    const ledger = await open();
    const large = { payload: "x".repeat(600_000), bytes: 600_000 };
    await accept(ledger, queuedCall("small"), ...range(3).map((n) => queuedCall(`large${n}`, large)));
    const { calls } = await head(ledger);
    expect(calls.map(({ callId, payload }) => [callId, payload])).toEqual([
      ["small", '{"params":{}}'],
      ["large0", undefined],
      ["large1", undefined],
    ]);
    await claim(ledger, "large0");
    expect(await ledger.readQueuedPayloads(["large0", "large1"])).toEqual(new Map([["large1", large.payload]]));
  });

  test("a used-up pace queues the Invokes of a caller that has had less than its share", async () => {
    const ledger = await open();
    const invokes = (caller: string, count: number) =>
      range(count).map((n) =>
        newCall(`${caller}${n}`, { caller, priority: PRIORITY.invoke, start: start({ qps: 4 }) }),
      );
    expect(await accept(ledger, ...invokes("a", 5), ...invokes("b", 3))).toEqual([
      ...["running", "running", "running", "running", "paced"],
      ...["queued", "queued", "paced"],
    ]);
  });

  test("the pace refuses an Invoke and queues a dispatch", async () => {
    const ledger = await open();
    const hourly = start({ qps: 1 / 3600 });
    expect(await accept(ledger, newCall("first", { start: hourly }))).toEqual(["running"]);
    await finish(ledger, "first");
    const paced = await ledger.acceptCall(newCall("invoke", { start: hourly, priority: PRIORITY.invoke }));
    expect(paced).toEqual({ kind: "paced", waitMs: expect.closeTo(HOUR_MS, -6) });
    expect(await accept(ledger, newCall("dispatch", { start: hourly }))).toEqual(["queued"]);
    expect(await claim(ledger, "dispatch", hourly)).toBeUndefined();
    expect(await head(ledger, hourly)).toMatchObject({ calls: [], waitMs: expect.closeTo(HOUR_MS, -6) });
    const burst = range(5).map((n) => newCall(`b${n}`, { capability: "x", start: start({ offer: "x", qps: 3 }) }));
    expect(await accept(ledger, ...burst)).toEqual(["running", "running", "running", "queued", "queued"]);
  });

  test("callers take turns, Invokes go first, and reading can go on from a place", async () => {
    const ledger = await open();
    await accept(ledger, ...range(20).map((n) => queuedCall(`bulk${n}`, { caller: "bulk" })));
    await accept(ledger, queuedCall("small0"), queuedCall("small1"));
    await accept(ledger, queuedCall("invoke", { priority: PRIORITY.invoke }));
    expect(await accept(ledger, newCall("late", { caller: "bulk" }))).toEqual(["queued"]);
    const order = ids((await head(ledger)).calls);
    expect(order.slice(0, 2)).toEqual(["invoke", "bulk0"]);
    expect(order.slice(2, 6).sort()).toEqual(["bulk1", "bulk2", "small0", "small1"]);
    expect(order.at(-1)).toBe("late");
    const after = (await head(ledger)).calls[2];
    expect(ids((await ledger.readQueueHead({ tenant, capability, slots: [start().slot], after })).calls)).toEqual(
      order.slice(3),
    );
    expect((await ledger.summarizeQueues()).queues).toEqual([{ tenant, capability, queued: 24 }]);
  });

  test("the queue is bounded in calls and bytes, and is empty again when its calls have gone", async () => {
    const ledger = await open();
    const queueLimits = { calls: 2, bytes: 60 };
    const calls = [
      ...range(3).map((n) => queuedCall(`c${n}`, { queueLimits })),
      queuedCall("o", { queueLimits, caller: "o", bytes: 31 }),
    ];
    expect(await Promise.all(calls.map(ledger.acceptCall))).toMatchObject([
      { kind: "queued" },
      { kind: "queued" },
      { kind: "queue_full", limit: "calls" },
      { kind: "queue_full", limit: "bytes" },
    ]);
    const group = { tenant, capability, identity: "identity" };
    expect(await ledger.listQueuedGroups()).toEqual([group]);
    await ledger.changeCall({ callId: "c0", event: { type: "cancel" } });
    const error = { reason: "revoked", message: "gone" };
    expect(await ledger.dropQueued({ group, error })).toMatchObject([{ status: "failed", mayHaveRun: false, error }]);
    expect(await ledger.summarizeQueues()).toEqual({ queues: [], oldestMs: 0 });
    expect(await head(ledger)).toMatchObject({ calls: [], blocked: false });
  });

  test("a budget reserves exactly, and gives back what was not spent", async () => {
    const ledger = await open();
    const budgets = [{ agent: "helpdesk", per: "month" as const, cost: "0.3" }];
    const priced = (id: string) => newCall(id, { budgets, cost: "0.1", plan: plan({ cost: "0.1" }) });
    expect(await accept(ledger, ...["a", "b", "c", "d"].map(priced))).toEqual([
      "running",
      "running",
      "running",
      "over_budget",
    ]);
    await Promise.all([
      finish(ledger, "a", { cost: "0.04" }),
      finish(ledger, "b", { cost: "5" }),
      finish(ledger, "c", { status: "failed", ran: false }),
    ]);
    expect(await ledger.readBudgetUse({ tenant, budgets })).toMatchObject([{ usedCalls: 2, usedCost: "0.14" }]);
    expect(await accept(ledger, priced("d"), priced("e"))).toEqual(["running", "over_budget"]);
  });

  test("calls at the highest price still end, however many there are", async () => {
    const ledger = await open();
    const cost = "999999999";
    await accept(
      ledger,
      ...range(12).map((n) => newCall(`c${n}`, { cost, plan: plan({ cost }), start: start({}, -1) })),
    );
    expect(await ledger.sweepCalls()).toMatchObject(range(12).map(() => ({ status: "unknown", cost })));
  });

  test("only the holder of the present attempt ends it, and only once", async () => {
    const ledger = await open();
    await ledger.acceptCall(newCall("c"));
    await finish(ledger, "c", { status: "failed", ran: false, retry: { delayMs: 0, avoid: "target" } });
    const [queued] = await readQueue(ledger);
    expect(await claimRead(ledger, { ...queued, version: 0 }, start({ holder: "b" }))).toBeUndefined();
    await claimRead(ledger, queued, start({ holder: "b" }));
    const results = await Promise.all([
      finish(ledger, "c", { content: "1" }, 1, "b"),
      finish(ledger, "c", { content: "2" }, 2, "a"),
      finish(ledger, "c", { content: "3" }, 2, "b"),
      finish(ledger, "c", { content: "4" }, 2, "b"),
    ]);
    expect(results.map(Boolean)).toEqual([false, false, true, false]);
    expect(await ledger.getCall({ callId: "c" })).toMatchObject({
      content: "3",
      runs: 1,
      history: [{ avoid: "target" }],
    });
  });

  test("each attempt counts once for its version, unless Reach took it back", async () => {
    const ledger = await open();
    const retried = (reason: string) =>
      ({ status: "failed", ran: false, error: { reason, message: "" }, retry: { delayMs: 0 } }) as const;
    const reasons = { saved: "unreachable", dropped: "unreachable", unsent: "store_unavailable" };
    for (const [id, reason] of Object.entries(reasons)) {
      await ledger.acceptCall(newCall(id, { plan: plan({ version: "new" }) }));
      await finish(ledger, id, retried(reason));
      if (id === "dropped") {
        await ledger.changeCall({ callId: id, event: { type: "drop", error: { reason: "expired", message: "" } } });
      } else {
        await claim(ledger, id, start(), plan({ version: "old" }));
        await finish(ledger, id, {}, 2);
      }
    }
    const { rows } = await ledger.readVersionOutcomes({ tenant, capability, windowMs: HOUR_MS });
    expect(rows.map(({ version, status, calls }) => `${version} ${status} ${calls}`).sort()).toEqual([
      "new failed 1",
      "new failed 1",
      "old success 1",
      "old success 1",
    ]);
  });

  test("undoing a start that was in doubt leaves alone an attempt that a claim has started since", async () => {
    const ledger = await open();
    await accept(ledger, newCall("started"), queuedCall("claimed"));
    await claim(ledger, "claimed");
    const undo = (id: string) =>
      finish(ledger, id, { status: "failed", ran: false, retry: { delayMs: 0 }, ofAcceptance: true });
    expect([await undo("started"), await undo("claimed")]).toMatchObject([{ status: "queued" }, undefined]);
  });

  test("a sweep requeues only the idempotent, and an unknown call is settled once", async () => {
    const ledger = await open();
    const lost = start({}, -1);
    await accept(ledger, newCall("alive"));
    expect(await ledger.isSweepDue()).toBe(false);
    await accept(
      ledger,
      newCall("late", { start: lost }),
      newCall("lost", { start: lost }),
      newCall("safe", { start: lost, plan: plan({ idempotent: true }) }),
      queuedCall("expired", { expiresInMs: 0 }),
    );
    expect(await readQueue(ledger)).toEqual([]);
    const expired = { ...(await ledger.getCall({ callId: "expired" })), version: 0 } as QueuedCall;
    expect(await claimRead(ledger, expired)).toBeUndefined();
    expect(await ledger.isSweepDue()).toBe(true);
    await ledger.sweepCalls();
    const statuses = async () =>
      Object.fromEntries((await ledger.listCalls({ tenant, limit: 9 })).map((call) => [call.callId, call.status]));
    expect(await statuses()).toEqual({
      alive: "running",
      late: "unknown",
      lost: "unknown",
      safe: "queued",
      expired: "failed",
    });

    await finish(ledger, "late");
    const resolve = (callId: string) =>
      ledger.changeCall({ callId, event: { type: "resolve", status: "failed" }, audit: audit() });
    expect(await resolve("late")).toBeUndefined();
    expect((await Promise.all(["lost", "lost"].map(resolve))).filter(Boolean)).toHaveLength(1);
    expect(await statuses()).toMatchObject({ late: "success", lost: "failed" });
    expect(await ledger.listAudit({ tenant, outcome: "done", limit: 9 })).toHaveLength(1);
  });

  test("progress moves a deadline up to the expiry, and a holder's death spares calls that await a callback", async () => {
    const ledger = await open();
    await accept(ledger, ...["slow", "detached", "shown"].map((id) => newCall(id, { start: start({}, 1000) })));
    const extend = (callId: string, extend: number | "detach", attempt = 1) =>
      ledger.extendAttempt({ callId, tenant, capability, attempt, extend, progress: { fraction: 0.5 } });
    expect(await extend("slow", 600_000)).toEqual({ cancelRequested: false, remainingMs: 600_000 });
    expect((await extend("slow", 1))?.remainingMs).toBeGreaterThan(1);
    expect(await extend("slow", 1, 2)).toBeUndefined();
    await ledger.changeCall({ callId: "slow", event: { type: "cancel" } });
    expect((await extend("slow", 9 * HOUR_MS))?.cancelRequested).toBe(true);
    const slow = await ledger.getCall({ callId: "slow" });
    expect(slow).toMatchObject({ deadline: slow?.expiresAt, progress: { fraction: 0.5 } });
    expect((await ledger.markMayHaveRun({ callId: "shown", tenant, capability }))?.mayHaveRun).toBe(true);
    expect((await finish(ledger, "shown", { status: "failed", ran: false }))?.mayHaveRun).toBe(true);
    await extend("detached", "detach");
    await ledger.abandonAttempts("a");
    expect(await ledger.sweepCalls()).toMatchObject([{ status: "unknown" }]);
    expect(ids(await ledger.listHeld("a"))).toEqual(["detached"]);
  });

  test("a result is stored rightly by a replica that knows an older state of its call", async () => {
    const store = await newStore();
    const [holder, other] = [await store.open(), await store.open()];
    await accept(holder, newCall("cancelled"), newCall("shown"), newCall("swept", { start: start({}, -1) }));
    await other.changeCall({ callId: "cancelled", event: { type: "cancel" } });
    await other.markMayHaveRun({ callId: "shown", tenant, capability });
    await other.sweepCalls();
    const unsent = { status: "failed", ran: false, retry: { delayMs: 0 } } as const;
    expect(await finish(holder, "cancelled", unsent)).toMatchObject({ status: "cancelled" });
    expect(await finish(holder, "shown", { ...unsent, unlessShown: true })).toBeUndefined();
    expect(await finish(holder, "swept")).toMatchObject({ from: "unknown", status: "success" });
    expect((await head(holder)).pools[0]?.[0]).toMatchObject({ used: 1, held: new Map([["helpdesk", 1]]) });
  });

  test("the end of a call wakes its own queue, and no other", async () => {
    const ledger = await open();
    await accept(ledger, newCall("a"), newCall("b"), queuedCall("elsewhere", { capability: "x" }));
    const woken: string[] = [];
    ledger.signals.on("queued/", (key) => woken.push(key));
    await finish(ledger, "a");
    expect(woken).toEqual([]);
    await accept(ledger, queuedCall("waits"));
    await finish(ledger, "b");
    expect(woken).toEqual(range(2).map(() => SIGNAL.queued(tenant, capability)));
  });

  test("an attempt in doubt keeps its slot while it is checked, and runs again only if it never ran", async () => {
    const ledger = await open();
    const budgets = [{ agent: "", per: "month" as const, calls: 9 }];
    const lost = (id: string, checkable: "declared" | "protocol") =>
      newCall(id, { budgets, start: start({}, -1), plan: plan({ checkable }) });
    await accept(ledger, lost("open", "declared"), lost("ended", "protocol"));
    await ledger.sweepCalls();
    expect(await ledger.listHeld("a")).toMatchObject([{ callId: "open", inDoubt: 1 }]);
    expect(await ledger.isSweepDue()).toBe(false);
    expect(ids(await ledger.listDueChecks({ limit: 9 })).sort()).toEqual(["ended", "open"]);
    const take = () => ledger.claimCheck({ callId: "open", tries: 0, holdMs: HOUR_MS });
    expect([await take(), await take()]).toEqual([true, false]);
    await ledger.postponeCheck({ callId: "open", delayMs: 0 });

    const neverRan = (callId: string, attempt = 1) =>
      ledger.changeCall({ callId, event: { type: "never_ran", attempt, retry: { delayMs: 0 } } });
    expect(await neverRan("open", 2)).toBeUndefined();
    expect(await neverRan("open")).toMatchObject({ status: "queued", runs: 0 });
    expect(await neverRan("ended")).toMatchObject({ from: "unknown", status: "failed", runs: 0 });
    expect(await ledger.listDueChecks({ limit: 9 })).toEqual([]);
    expect(await ledger.readBudgetUse({ tenant, budgets })).toMatchObject([{ usedCalls: 1 }]);
  });

  test("after a restore, that an attempt never ran says nothing of the attempts that were lost", async () => {
    const ledger = await open();
    const lost = (id: string, checkable: "declared" | "protocol") =>
      newCall(id, { start: start({}, -1), plan: plan({ checkable }) });
    await accept(ledger, lost("open", "declared"), lost("ended", "protocol"));
    await ledger.sweepCalls();
    await ledger.doubtOpenWork();
    for (const callId of ["open", "ended"]) {
      await ledger.changeCall({ callId, event: { type: "never_ran", attempt: 1, retry: { delayMs: 0 } } });
      expect((await ledger.getCall({ callId }))?.status).toBe("unknown");
    }
  });

  test("calls are listed by each filter, newest first, within their tenant", async () => {
    const ledger = await open();
    const calls = [
      newCall("a", { sessionId: "s" }),
      newCall("b", { parentCallId: "a", caller: "other", capability: "x" }),
      queuedCall("c"),
      newCall("d", { tenant: "elsewhere", requestId: "b" }),
    ];
    for (const call of calls) await accept(ledger, call);
    await finish(ledger, "a");
    const list = async (filter: object) => ids(await ledger.listCalls({ tenant, limit: 9, ...filter })).join("");
    const [newest] = await ledger.listCalls({ tenant, limit: 1 });
    const filters = [
      {},
      { before: newest?.seq },
      { sessionId: "s" },
      { caller: "other" },
      { capability },
      { requestId: "b" },
    ];
    expect(await Promise.all(filters.map(list))).toEqual(["cba", "ba", "a", "b", "ca", "b"]);
    expect(await Promise.all(["success", "running", "queued"].map((status) => list({ status })))).toEqual([
      "a",
      "b",
      "c",
    ]);
    expect(ids((await ledger.listChildren({ parentCallId: "a" })).calls)).toEqual(["b"]);
  });

  test("a job that fails leaves nothing behind, and the rest of its group is committed once", async () => {
    const ledger = await open();
    const budgets = [{ agent: "", per: "day" as const, calls: 9 }];
    const calls = [newCall("a", { budgets }), newCall("a", { budgets, requestId: "clash" }), newCall("b", { budgets })];
    const settled = await Promise.allSettled(calls.map(ledger.acceptCall));
    expect(settled.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
    expect(await ledger.readBudgetUse({ tenant, budgets })).toMatchObject([{ usedCalls: 2 }]);
    expect(await ledger.listAudit({ tenant, limit: 9 })).toHaveLength(2);
  });
}
