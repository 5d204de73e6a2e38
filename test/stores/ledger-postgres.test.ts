import { randomUUID } from "node:crypto";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { type Ledger, openLedger } from "../../src/stores/ledger/ledger.js";
import { createPostgresDriver } from "../../src/stores/ledger/postgres/driver.js";
import { SIGNAL, TOPIC } from "../../src/stores/ledger/signals.js";
import { startPostgres, type TestPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import { startCommitCutter } from "./ledger-commit-cutter.js";
import {
  capability,
  claim,
  finish,
  newCall,
  openForTest,
  postgresStore,
  publish,
  queuedCall,
  range,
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
                   where relid = 'calls'::regclass and indexrelname not in ('calls_by_offer', 'calls_by_holder')`;
    expect((await store.query(read))[0]?.rows).toBeLessThan(20_000);
  });

  test("request ids, claims, slots and budgets hold across replicas", async () => {
    const { either } = await openPair();
    const count = async (sends: Promise<{ kind: string }>[], kind: string) =>
      (await Promise.all(sends)).filter((answer) => answer.kind === kind).length;
    const twins = range(40).map((n) => either(n).acceptCall(queuedCall(`t${n}`, { requestId: `r${n >> 1}` })));
    expect(await count(twins, "queued")).toBe(20);
    const claims = await Promise.all(range(80).map((n) => claim(either(n), `t${n >> 1}`)));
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
    await store.query(`create trigger hold after insert on changes for each row when (new.event_id = 'slow')
      execute function hold()`);
    const holder = new pg.Client(store.url);
    await holder.connect();
    await holder.query("select pg_advisory_lock(7)");
    const waiters = async () => (await holder.query("select 1 from pg_locks where not granted")).rowCount;

    const writes = [publish(slow, "slow")];
    await expect.poll(waiters).toBe(1);
    let overtook = false;
    writes.push(publish(fast, "fast").finally(() => (overtook = true)));
    await expect.poll(async () => overtook || (await waiters()) === 2).toBe(true);
    const topic = { tenant, topic: TOPIC.events(capability) };
    const early = await fast.readChanges({ ...topic, after: 0 });
    await holder.end();
    await Promise.all(writes);
    const late = await fast.readChanges({ ...topic, after: early.cursor });
    expect([...early.changes, ...late.changes].map(({ event }) => event?.eventId)).toEqual(["slow", "fast"]);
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

  test("a replica that freezes in its turn holds up the others only until PostgreSQL ends its session", async () => {
    const store = await postgresStore(postgres);
    const proxy = await startTcpProxy(postgres.port);
    onTestFinished(proxy.stop);
    const frozen = await openForTest(createPostgresDriver(store.url.replace(`${postgres.port}`, `${proxy.port}`)));
    const other = await store.open();
    proxy.stall("replies");
    const stuck = frozen.acceptCall(newCall("stuck")).catch((refusal) => refusal.reason);
    await expect.poll(() => store.query("select 1 from pg_locks where locktype = 'advisory'")).toHaveLength(1);
    await expect.poll(async () => (await other.acceptCall(newCall("passes"))).kind).toBe("running");
    proxy.heal();
    expect(await stuck).toBe("store_unavailable");
    expect((await frozen.acceptCall(newCall("stuck"))).kind).toBe("running");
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
    await expect(one.acceptCall(newCall("refused"))).rejects.toMatchObject({ reason: "store_unavailable" });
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
