// The migration of a large Ledger from format 1, with a kill in the middle of it:
//   npx tsx bench/migrate.ts [--stores embedded,cluster] [--calls 8000000]
// It needs about 2.5 GB of disk for each million calls.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { CallStatus } from "../gen/reach/v1/invoke_pb.js";
import { startEtcd } from "../test/support/etcd.js";
import { startPostgres } from "../test/support/postgres.js";
import { type Agent, clusterConfig } from "../test/support/reach.js";
import {
  callIdOf,
  drawCalls,
  fillFormatOne,
  type LedgerPlace,
  type Past,
  payloadOf,
  requestIdOf,
  runSql,
} from "./support/history.js";
import { PARAMS, runGroups, type Subject, startSubject, stopLater } from "./support/setup.js";

const { values: flags } = parseArgs({
  options: { stores: { type: "string" }, calls: { type: "string", default: "8000000" } },
});
const QUEUED = 100;
const SAMPLES = 200;
/** More rows than are copied between two reports. */
const BETWEEN_REPORTS = 500_000;
const RETENTION = { retention: { receipts_days: 12 } };

async function timed(what: string, work: () => Promise<unknown>): Promise<void> {
  const started = performance.now();
  await work();
  console.log(`${what}: ${((performance.now() - started) / 1000).toFixed(1)} s`);
}

/** Starts the server and shows its progress. It is killed about halfway through the step that `killAt` matches. */
async function startShowingProgress(reach: Subject, killAt?: RegExp): Promise<void> {
  let read = reach.output().length;
  let killed = false;
  let ended = false;
  const starting = reach.restart().finally(() => {
    ended = true;
  });
  starting.catch(() => {});
  while (!ended) {
    await sleep(20);
    const lines = reach.output().slice(read, reach.output().lastIndexOf("\n") + 1);
    read += lines.length;
    for (const [report] of lines.matchAll(/migrating the Ledger[^"\n]*/g)) {
      console.log(`  ${report}`);
      const left = Number(/([\d,]+) to go/.exec(report)?.[1]?.replaceAll(",", ""));
      killed ||= Boolean(killAt?.test(report)) && left <= Math.max(Number(flags.calls) / 2, BETWEEN_REPORTS);
    }
    if (!killed) continue;
    // A report comes before its batch, and the kill is to come in the middle of one.
    await sleep(30);
    return reach.kill();
  }
  await starting;
  assert(!killAt, `The migration ended with no report that matches ${killAt}. Give it more calls.`);
}

/** Every row, by SQL: reading millions of payloads through the API would take hours. */
async function checkRows(place: LedgerPlace, past: Past): Promise<void> {
  const alike = (table: string, columns: string[]): string =>
    columns.map((column) => `${table}.${column} is not distinct from drawn.${column}`).join(" and ");
  const [row] = await runSql<Record<string, number | string>>(place, [
    `select (select count(*) from calls) as calls, (select count(*) from changes) as changes, count(*) as whole
       from ${drawCalls(past)} cross join calls as c cross join changes as r
      where c.seq = n and r.seq = n and r.call_seq = n and r.superseded = 0 and r.at = ended_at and r.body = content
        and ${alike("c", ["call_id", "request_id", "caller", "capability", "session_id", "accepted_at", "payload"])}
        and ${alike("r", ["status", "error"])} and r.agent = drawn.caller`,
  ]);
  const all = past.calls + QUEUED;
  assert.deepEqual([row?.calls, row?.changes, row?.whole].map(Number), [all, all, past.calls]);
}

async function checkThroughApi(reach: Subject, bench: Agent, { calls }: Past): Promise<void> {
  const { rpc } = reach.operator.client;
  for (let n = 1; n <= QUEUED; n++) {
    assert.equal((await bench.client.wait(requestIdOf(n), { timeoutMs: 60_000 })).contentJson, payloadOf(n));
  }
  for (let sample = 1; sample <= SAMPLES; sample++) {
    const n = Math.ceil((calls * sample) / SAMPLES);
    const { receipt, detail } = await rpc.invoke.getCall({
      call: { case: "callId", value: callIdOf(n) },
      withDetail: true,
    });
    assert.deepEqual([receipt?.requestId, receipt?.contentJson], [requestIdOf(n), payloadOf(n)]);
    assert.equal(detail?.paramsJson, payloadOf(n));
  }

  // A cursor from before the migration goes on with the old receipts, and then gives the queued calls' ends.
  const watched: string[] = [];
  for await (const { callId } of reach.operator.client.watchReceipts({
    cursor: `${calls - SAMPLES}`,
    wholeTenant: true,
  })) {
    if (watched.push(callId) === SAMPLES + QUEUED) break;
  }
  const latest = Array.from({ length: SAMPLES }, (_, at) => callIdOf(calls - SAMPLES + at + 1));
  assert.deepEqual(watched.slice(0, SAMPLES), latest);
  assert.equal(new Set(watched).size, SAMPLES + QUEUED);

  const { receipt } = await rpc.invoke.getCall({ call: { case: "callId", value: callIdOf(1) } });
  const firstCaller = await reach.agent(receipt?.caller as string, { scopes: ["*"] });
  const reused = await firstCaller.invoke({ capability: "echo", request_id: requestIdOf(1), params: PARAMS });
  assert.equal(reused.body.error?.reason, "request_id_reused");

  const unknown = await rpc.invoke.listCalls({ status: CallStatus.UNKNOWN, pageSize: 1 });
  assert.equal(unknown.receipts[0]?.callId, callIdOf(calls - ((calls - 7) % 2000)));
  assert.equal((await rpc.report.getUsage({ days: 12 })).total?.calls, calls + QUEUED);
}

async function migrate(tool: string, cluster?: Awaited<ReturnType<typeof clusterConfig>>): Promise<void> {
  const past = { calls: Number(flags.calls), until: Date.now() };
  const reach = await startSubject(tool, { config: { ...cluster, ...RETENTION } });
  const file = join(reach.dataDir, "ledger.db");
  const place = cluster ? cluster.postgres : { file };
  // The Directory stays, with the token behind this call. The Ledger is replaced.
  const bench = await reach.agent("bench", { scopes: ["*"] });
  await bench.client.invoke({ capability: "echo", params: PARAMS });
  await reach.shutDown();
  const [{ identity }] = (await runSql(place, ["select identity from calls"])) as [{ identity: string }];
  if (cluster) await runSql(place, ["drop schema public cascade", "create schema public"]);
  else for (const suffix of ["", "-wal", "-shm"]) rmSync(file + suffix, { force: true });

  await timed(`Filled ${past.calls} calls`, () => fillFormatOne(place, past, { queued: QUEUED, identity }));
  await timed("The migration, with its kills", async () => {
    for (const step of [/copying receipts/, /copying calls/]) {
      await timed("Until kill -9", () => startShowingProgress(reach, step));
    }
    await timed("Until it is ready", () => startShowingProgress(reach));
  });
  await timed("The queue, receipts, a cursor, a resend and the totals are right", () =>
    checkThroughApi(reach, bench, past),
  );
  await reach.shutDown();
  await timed("Every call is there, unchanged", () => checkRows(place, past));
}

await runGroups(
  {
    embedded: (tool) => migrate(tool),
    async cluster(tool) {
      const [etcd, postgres] = [stopLater(await startEtcd()), stopLater(await startPostgres())];
      await migrate(tool, await clusterConfig(etcd.url, postgres.url));
    },
  },
  flags.stores,
);
