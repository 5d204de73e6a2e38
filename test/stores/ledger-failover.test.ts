import { describe, expect, onTestFinished, test } from "vitest";
import { inspectPostgres } from "../../src/stores/ledger/inspect.js";
import type { Ledger } from "../../src/stores/ledger/ledger.js";
import { createPostgresDriver } from "../../src/stores/ledger/postgres/driver.js";
import { SIGNAL, TOPIC } from "../../src/stores/ledger/signals.js";
import { missingPooler, startPooler } from "../support/pooler.js";
import { startPostgres } from "../support/postgres.js";
import { missing } from "../support/programs.js";
import { startStandby } from "../support/standby.js";
import { startTcpProxy } from "../support/tcp-proxy.js";
import {
  capability,
  claim,
  finish,
  ids,
  newCall,
  openForTest,
  publish,
  queuedCall,
  range,
  readQueue,
  tenant,
} from "./ledger-support.js";

const events = { tenant, topic: TOPIC.events(capability) };
const open = (url: string) => openForTest(createPostgresDriver(url));

async function stoppedLater<Server extends { stop(): Promise<void> }>(starting: Promise<Server>): Promise<Server> {
  const server = await starting;
  onTestFinished(() => server.stop());
  return server;
}

/** Two replicas, which know both servers, and a queued call that the standby has too. */
async function startPair(synchronous: boolean) {
  const primary = await stoppedLater(startPostgres());
  const stream = await stoppedLater(startTcpProxy(primary.port));
  const standby = await stoppedLater(startStandby(primary, { synchronous, through: stream.port }));
  const url = `postgres://reach@127.0.0.1:${standby.port},127.0.0.1:${primary.port}/postgres?target_session_attrs=read-write`;
  const [one, other] = [await open(url), await open(url)];
  await one.acceptCall(queuedCall("waiting"));
  await standby.caughtUp();
  async function failOver(): Promise<void> {
    await primary.kill();
    stream.cut();
    await standby.promote();
  }
  return { primary, standby, stream, url, one, other, failOver };
}

/** Publishes on each replica until all can write again. */
const writeAgain = (...ledgers: Ledger[]) =>
  Promise.all(ledgers.map((ledger, n) => expect.poll(() => publish(ledger, `after${n}`)).toBeTypeOf("number")));

describe.skipIf(missing("postgres"))("a failover of PostgreSQL", () => {
  test("that lost commits runs no started call again, and hides no event from a cursor", async () => {
    const { stream, one, other, failOver } = await startPair(false);
    expect(one.status().isSafeFromFailover).toBe(false);
    stream.stall();
    await claim(one, "waiting");
    let cursor = 0;
    for (const n of range(10)) cursor = (await publish(one, `lost${n}`)) as number;
    await failOver();

    // The replica that has lost nothing of its own must not be the one to decide.
    await writeAgain(other, one);
    for (const n of range(10)) await publish(other, `new${n}`);
    expect(await readQueue(other)).toEqual([]);
    expect(await other.sweepCalls()).toMatchObject([{ status: "unknown", error: { reason: "restored" } }]);
    expect((await other.readChanges({ ...events, after: cursor })).changes).toHaveLength(12);
  });

  test("to an asynchronous standby that had everything keeps the queue", async () => {
    const { primary, standby, one, other, stream } = await startPair(false);
    // A clean stop sends the standby all of the log.
    await primary.restart();
    await standby.caughtUp();
    await primary.kill();
    stream.cut();
    await standby.promote();
    await writeAgain(one, other);
    expect(ids(await readQueue(one))).toEqual(["waiting"]);
  });

  test("to a synchronous standby keeps the queue, for a replica that starts afterwards too", async () => {
    const { url, one, failOver } = await startPair(true);
    expect(one.status().isSafeFromFailover).toBe(true);
    await failOver();
    const fresh = await open(url);
    await writeAgain(one);
    expect(ids(await readQueue(fresh))).toEqual(["waiting"]);
    expect(fresh.status().isSafeFromFailover).toBe(false);
  });

  test("is not undone by the old primary starting again", async () => {
    const { primary, standby, one, failOver } = await startPair(true);
    await failOver();
    await writeAgain(one);
    await one.acceptCall(newCall("fresh", { capability: "other" }));
    await primary.restart();
    const url = `postgres://reach@127.0.0.1:${primary.port},127.0.0.1:${standby.port}/postgres`;
    expect((await inspectPostgres(url)).postgres?.replaced).toEqual([`127.0.0.1:${primary.port}`]);
    expect(await (await open(url)).getCall({ callId: "fresh" })).toMatchObject({ status: "running" });

    // A replica that has seen the new primary waits for it.
    await standby.kill();
    const read = () => one.getCall({ callId: "fresh" }).catch(({ cause }) => cause.message);
    await expect.poll(read).toMatch(/it is an old primary/);
  });

  test("is not what a crash, or an address that points at a standby for a while, amounts to", async () => {
    const { primary, standby, stream } = await startPair(false);
    let port = primary.port;
    const address = await stoppedLater(startTcpProxy(() => port));
    const ledger = await open(`postgres://reach@127.0.0.1:${address.port}/postgres`);
    stream.stall();
    await ledger.acceptCall(newCall("fresh", { capability: "other" }));
    const read = () =>
      ledger.getCall({ callId: "fresh" }).then(
        (call) => call?.status,
        ({ reason }) => reason,
      );
    const readMany = async () => [...new Set(await Promise.all(range(20).map(read)))];
    // New connections go to the standby, and the old ones stay with the primary.
    port = standby.port;
    expect(await readMany()).not.toContain(undefined);
    port = primary.port;
    await expect.poll(readMany).toEqual(["running"]);

    await primary.kill();
    await primary.restart();
    await writeAgain(ledger);
    expect(ids(await readQueue(ledger))).toEqual(["waiting"]);
  });
});

describe.skipIf(missing("postgres") || missingPooler())("behind PgBouncer", () => {
  test.each(["session", "transaction"])("in %s mode calls, searches and signals work", async (mode) => {
    const pooler = await stoppedLater(startPooler(await stoppedLater(startPostgres()), mode));
    const [one, other] = [await open(pooler.url), await open(pooler.url)];
    const heard: string[] = [];
    other.signals.on("call/", (key) => heard.push(key));
    for (const id of ["a", "b"]) await one.acceptCall(newCall(id)).then(() => finish(one, id));
    await expect.poll(() => heard).toEqual(["a", "b"].map(SIGNAL.call));
    expect(ids(await other.listCalls({ tenant, limit: 9 }))).toEqual(["b", "a"]);
    expect((await other.readUsage({ tenant, caller: "", days: 2 })).agents).toMatchObject([{ calls: 2 }]);
  });
});
