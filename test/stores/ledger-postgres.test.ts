import { randomUUID } from "node:crypto";
import fc from "fast-check";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { readPool } from "../../src/stores/ledger/capacity.js";
import type { Ledger } from "../../src/stores/ledger/ledger.js";
import { openLedger } from "../../src/stores/ledger/open-ledger.js";
import { createPostgresDriver } from "../../src/stores/ledger/postgres/driver.js";
import { render } from "../../src/stores/ledger/postgres/literals.js";
import { SIGNAL, TOPIC } from "../../src/stores/ledger/signals.js";
import { join, sql } from "../../src/stores/ledger/sql.js";
import { startPostgres, type TestPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { startCommitCutter } from "./ledger-commit-cutter.js";
import {
  capability,
  claimRead,
  finish,
  newCall,
  openForTest,
  postgresStore,
  publish,
  queuedCall,
  range,
  readQueue,
  start,
  tenant,
} from "./ledger-support.js";

describe.skipIf(missing("postgres"))("the Ledger shared through PostgreSQL", () => {
  let postgres: TestPostgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());

  async function openPair() {
    const store = await postgresStore(postgres);
    const pair = [await store.open(), await store.open()] as const;
    return { store, pair, either: (n: number) => pair[n % 2] as Ledger };
  }

  test("six replicas that start together migrate once", async () => {
    const store = await postgresStore(postgres);
    const ledgers = await Promise.all(range(6).map(store.open));
    await Promise.all(ledgers.map((ledger, n) => ledger.acceptCall(newCall(`c${n}`))));
    expect(await store.query("select call_id from calls")).toHaveLength(6);
  });

  test("looking for a request id reads none of the caller's other calls, even with no statistics", async () => {
    const store = await postgresStore(postgres);
    const ledger = await openLedger(createPostgresDriver(store.url));
    await store.query("alter table calls set (autovacuum_enabled = false)");
    // Long ids make their index the larger one, which tempts the planner to take another.
    const call = (id: string) =>
      newCall(id, { requestId: randomUUID(), payload: `"${"x".repeat(900)}"`, start: start({ offer: id }) });
    for (const batch of range(200)) await Promise.all(range(10).map((n) => ledger.acceptCall(call(`c${batch}-${n}`))));
    // A connection reports its counts when it ends.
    await ledger.close();
    const written = "select n_tup_ins::int as rows from pg_stat_user_tables where relid = 'calls'::regclass";
    await expect.poll(() => store.query(written)).toEqual([{ rows: 2000 }]);
    const read = `select sum(idx_tup_read)::int as rows from pg_stat_user_indexes
                   where relid = 'calls'::regclass`;
    expect((await store.query(read))[0]?.rows).toBeLessThan(20_000);
  });

  test("request ids, claims, slots and budgets hold across replicas", async () => {
    const { either } = await openPair();
    const count = async (sends: Promise<{ kind: string }>[], kind: string) =>
      (await Promise.all(sends)).filter((answer) => answer.kind === kind).length;
    const twins = range(40).map((n) => either(n).acceptCall(queuedCall(`t${n}`, { requestId: `r${n >> 1}` })));
    expect(await count(twins, "queued")).toBe(20);
    const queue = await readQueue(either(0));
    const claims = await Promise.all(range(40).map((n) => claimRead(either(n), queue[n >> 1])));
    expect(claims.filter(Boolean)).toHaveLength(20);

    const three = { capability: "narrow", start: start({ offer: "narrow", maxConcurrency: 3 }) };
    const narrow = range(30).map((n) => either(n).acceptCall(newCall(`n${n}`, three)));
    expect(await count(narrow, "running")).toBe(3);
    const budgets = [{ agent: "", per: "month" as const, cost: "5" }];
    const priced = range(30).map((n) => either(n).acceptCall(newCall(`p${n}`, { budgets, cost: "1" })));
    expect(await count(priced, "running")).toBe(5);
  });

  test("a cursor never passes a change whose commit is slower than a later one's", async () => {
    const { store, pair } = await openPair();
    const [slow, fast] = pair;
    // The trigger holds the first writer, after it has drawn its number, for as long as the test holds lock 7.
    await store.query(`create function hold() returns trigger language plpgsql as
      'begin perform pg_advisory_xact_lock(7); return null; end'`);
    await store.query(`create trigger hold after insert on changes for each row when (new.capability = 'slow')
      execute function hold()`);
    const holder = new pg.Client(store.url);
    await holder.connect();
    await holder.query("select pg_advisory_lock(7)");
    const waiters = async () => (await holder.query("select 1 from pg_locks where not granted")).rowCount;
    await slow.acceptCall(
      newCall("slow", { capability: "slow", start: start({ offer: "slow", holder: "replica:1" }) }),
    );
    await fast.acceptCall(newCall("fast"));

    const slowEnd = finish(slow, "slow", {}, 1, "replica:1");
    await expect.poll(waiters).toBe(1);
    // No lock is shared by all calls, so this one ends while the other is held.
    await finish(fast, "fast");
    let read = false;
    const page = fast.readChanges({ tenant, topic: TOPIC.allReceipts, after: 0 }).finally(() => (read = true));
    await expect.poll(async () => read || (await waiters()) === 2).toBe(true);
    await holder.end();
    await slowEnd;
    expect((await page).changes.map(({ call }) => call?.callId)).toEqual(["slow", "fast"]);
  });

  test("a call reads as few blocks after hundreds of others as before, while an old snapshot is held", async () => {
    const store = await postgresStore(postgres);
    const ledger = await store.open();
    const dump = new pg.Client(store.url);
    await dump.connect();
    onTestFinished(() => dump.end());
    await dump.query("begin isolation level repeatable read; select count(*) from calls");
    for (const n of range(400)) await ledger.acceptCall(newCall(`c${n}`)).then(() => finish(ledger, `c${n}`));
    const [explained] = await store.query(`explain (analyze, buffers, format json) ${render(readPool("offer"))}`);
    const [{ Plan: plan }] = explained["QUERY PLAN"] as { Plan: Record<string, number> }[];
    expect(plan["Actual Rows"]).toBe(1);
    expect(plan["Shared Hit Blocks"]).toBeLessThan(6);
  });

  test("any text is stored as it was given, however the database reads backslashes", async () => {
    const client = new pg.Client(postgres.url);
    await client.connect();
    onTestFinished(() => client.end());
    const texts = fc.sample(fc.string({ unit: fc.constantFrom(..."'\\\"$;-/*E \n张😀") }), { seed: 1, numRuns: 300 });
    for (const setting of ["on", "off"]) {
      await client.query(`set standard_conforming_strings = ${setting}`);
      const { rows } = await client.query(render(sql`select array[${join(texts)}] as texts, 1 -${-1} as sum`));
      expect(rows).toEqual([{ texts, sum: 2 }]);
    }
  });

  test("a commit whose answer is lost is in doubt, is not repeated, and is found by the resend", async () => {
    const cutter = await startCommitCutter((await postgresStore(postgres)).url);
    onTestFinished(cutter.stop);
    const ledger = await openForTest(createPostgresDriver(cutter.url));
    cutter.cutAfter("doubtful");
    const sends = await Promise.allSettled(["doubtful", "neighbour"].map((id) => ledger.acceptCall(newCall(id))));
    expect(sends).toMatchObject(range(2).map(() => ({ reason: { reason: "acceptance_unknown" } })));
    const resend = await ledger.acceptCall(newCall("again", { requestId: "doubtful" }));
    expect(resend).toMatchObject({ kind: "existing", call: { callId: "doubtful" } });
    expect(await ledger.listAudit({ tenant, limit: 9 })).toHaveLength(2);
  });

  test("a replica that freezes during a write holds up nobody", async () => {
    const store = await postgresStore(postgres);
    const proxy = await startTcpProxy(postgres.port);
    onTestFinished(proxy.stop);
    const frozen = await openForTest(createPostgresDriver(store.url.replace(`${postgres.port}`, `${proxy.port}`)));
    const other = await store.open();
    proxy.stall("replies");
    const stuck = frozen.acceptCall(newCall("stuck"));
    await expect.poll(() => other.getCall({ callId: "stuck" })).toBeDefined();
    expect((await other.acceptCall(newCall("passes"))).kind).toBe("running");
    const open = "select 1 from pg_stat_activity where state like 'idle in transaction%' or wait_event_type = 'Lock'";
    expect(await store.query(open)).toEqual([]);
    proxy.heal();
    expect((await stuck).kind).toBe("running");
  });

  test("a write that arrives after its sender has given up on it is not done", async () => {
    const store = await postgresStore(postgres);
    const ledger = await store.open();
    const driver = createPostgresDriver(store.url);
    onTestFinished(() => driver.close());
    const then = ledger.now() - 10_000;
    const late = driver.commit([{ call: { type: "accept", call: newCall("late") } }], {
      now: then,
      wall: then,
      stepped: 0,
    });
    await expect(late).rejects.toMatchObject({ kind: "stale" });
    expect(await ledger.getCall({ callId: "late" })).toBeUndefined();
  });

  test("text that cannot be stored refuses its own call alone", async () => {
    const ledger = await (await postgresStore(postgres)).open();
    const calls = [newCall("bad", { sessionId: "a\0b" }), newCall("good")];
    expect(await Promise.allSettled(calls.map(ledger.acceptCall))).toMatchObject([
      { reason: { reason: "invalid_request" } },
      { value: { kind: "running" } },
    ]);
  });

  test("a database that cannot hold every script is refused at the start", async () => {
    const store = await postgresStore(postgres);
    await store.query("create database latin template template0 encoding 'LATIN1'");
    await expect(openForTest(createPostgresDriver(new URL("latin", postgres.url).href))).rejects.toThrow(
      /LATIN1.*UTF8/,
    );
  });

  test("after a crash what was acknowledged is there, what was refused is not, and signals cross again", async () => {
    const [one, other] = (await openPair()).pair;
    await one.acceptCall(newCall("kept"));
    await postgres.kill();
    // The first write may use a connection that is not yet known to be dead, and is then in doubt.
    await expect.poll(() => one.acceptCall(newCall("refused")).catch(({ reason }) => reason)).toBe("store_unavailable");
    await expect(one.getCall({ callId: "kept" })).rejects.toMatchObject({ reason: "store_unavailable" });
    await postgres.restart();
    expect(await finish(other, "kept")).toMatchObject({ status: "success" });
    expect(await one.getCall({ callId: "refused" })).toBeUndefined();

    let heard = false;
    let sent = 0;
    other.signals.on(SIGNAL.topic(tenant, TOPIC.events(capability)), () => (heard = true));
    await expect.poll(() => publish(one, `e${sent++}`).then(() => heard)).toBe(true);
  });
});
