// The console's queries, and live calls, with a long history behind them:
//   tsx bench/history.ts [--stores embedded|cluster] [--calls 8000000] [--pause]
// It needs about 1.2 GB of disk for each million calls. --pause waits for a line of input between filling and measuring.
import { once } from "node:events";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { CallStatus } from "../gen/reach/v1/invoke_pb.js";
import { startEtcd } from "../test/support/etcd.js";
import { startPostgres } from "../test/support/postgres.js";
import { type Agent, clusterConfig } from "../test/support/reach.js";
import { CAPABILITIES, fillHistory } from "./support/history.js";
import { h2load, interleave, median } from "./support/load.js";
import {
  benchmark,
  filler,
  memoryMiB,
  PARAMS,
  type Subject,
  startEcho,
  startSubject,
  stopLater,
} from "./support/setup.js";

const { values: flags } = parseArgs({
  options: {
    stores: { type: "string", default: "embedded" },
    calls: { type: "string", default: "8000000" },
    pause: { type: "boolean" },
  },
});

function queriesOf({ client: { rpc } }: Agent, admin: boolean): Record<string, () => Promise<unknown>> {
  const forAll = {
    "overview, 1 hour": () => rpc.report.getOverview({ hours: 1 }),
    "overview, 10 days": () => rpc.report.getOverview({ hours: 240 }),
    "usage, 11 days": () => rpc.report.getUsage({ days: 11 }),
    "unmatched intents": () => rpc.report.listUnmatched({}),
    overlaps: () => rpc.report.listOverlaps({}),
    "catalogue, 1,000 a page": () => rpc.registry.list({ pageSize: 1000 }),
    calls: () => rpc.invoke.listCalls({}),
    "calls by capability": () => rpc.invoke.listCalls({ capability: "tool.3900" }),
    "calls by status": () => rpc.invoke.listCalls({ status: CallStatus.UNKNOWN }),
    "calls by a status that none has": () => rpc.invoke.listCalls({ status: CallStatus.RUNNING }),
    "calls by capability and status": () => rpc.invoke.listCalls({ capability: "tool.7", status: CallStatus.FAILED }),
    "calls by session": () => rpc.invoke.listCalls({ sessionId: "session-12" }),
    "calls by request id": () => rpc.invoke.listCalls({ requestId: "request-000000000777" }),
    "calls by either id": () => rpc.invoke.listCalls({ id: "request-000000000777" }),
    refusals: () => rpc.invoke.listRefusals({}),
    "refusals by capability": () => rpc.invoke.listRefusals({ capability: "tool.7" }),
  };
  if (!admin) return forAll;
  return {
    ...forAll,
    "calls by agent": () => rpc.invoke.listCalls({ caller: "agent-5" }),
    "one call": () =>
      rpc.invoke.getCall({ call: { case: "callId", value: "00000000-0000-7000-8000-000000000777" }, withDetail: true }),
    audit: () => rpc.admin.listAudit({}),
    "audit by agent and capability": () => rpc.admin.listAudit({ agent: "agent-5", subject: "tool.3900" }),
    "audit of refusals": () => rpc.admin.listAudit({ outcome: "refused" }),
  };
}

async function timeOf(query: () => Promise<unknown>): Promise<string> {
  const times: number[] = [];
  for (let round = 0; round < 3; round++) {
    const started = performance.now();
    await query();
    times.push(performance.now() - started);
  }
  return `${Math.round(median(times))} (${Math.round(Math.max(...times))})`;
}

await benchmark(async () => {
  const tool = await startEcho();
  const stores =
    flags.stores === "cluster" ? [stopLater(await startEtcd()).url, stopLater(await startPostgres()).url] : undefined;
  async function withHistory(calls: number): Promise<Subject> {
    const cluster = stores && (await clusterConfig(...stores));
    const reach = await startSubject(tool, { config: { ...cluster, retention: { receipts_days: 11 } } });
    await reach.operator.apply(filler(CAPABILITIES, tool));
    await reach.shutDown();
    await fillHistory(cluster ? cluster.postgres : { file: join(reach.dataDir, "ledger.db") }, {
      calls,
      until: Date.now(),
    });
    return reach;
  }
  const calls = Number(flags.calls);
  const [tenth, full] = [await withHistory(calls / 10), await withHistory(calls)];
  if (flags.pause) {
    console.log("Filled. Press Enter to measure.");
    await once(process.stdin, "data");
    process.stdin.destroy();
  }
  await Promise.all([tenth.restart(), full.restart()]);

  const [ofAdmin, ofAgent] = [
    queriesOf(full.operator, true),
    queriesOf(await full.agent("agent-5", { scopes: ["*"] }), false),
  ];
  const counted = (await full.operator.client.rpc.report.getUsage({ days: 11 })).total?.calls;
  if (counted !== calls) throw new Error(`The reports count ${counted} calls, and there should be ${calls}.`);
  console.log("| query | an admin's, ms: median (slowest) of 3 | an agent's |\n| --- | --- | --- |");
  for (const [name, query] of Object.entries(ofAdmin)) {
    console.log(`| ${name} | ${await timeOf(query)} | ${ofAgent[name] ? await timeOf(ofAgent[name]) : ""} |`);
  }
  console.log();

  const live = {
    url: `${full.url}/v1/invoke`,
    headers: full.headers,
    body: JSON.stringify({ capability: "echo", params: PARAMS }),
  };
  const [few, many] = Object.values(
    await interleave(
      {
        [`${calls / 10} stored calls`]: tenth.invoke,
        [`${calls} stored calls`]: full.invoke,
        "200 a second": (seconds) => h2load(live, seconds, 200),
        async "200 a second, with the queries running without a pause"(seconds) {
          let measuring = true;
          const querying = (async () => {
            while (measuring) for (const query of Object.values(ofAdmin)) if (measuring) await query();
          })();
          const sample = await h2load(live, seconds, 200);
          measuring = false;
          await querying;
          return sample;
        },
      },
      3,
      4,
    ),
  );
  const ratio = ((many?.perSecond ?? 0) / (few?.perSecond ?? 0)).toFixed(2);
  console.log(
    `\nTen times the stored calls: ${ratio} of the throughput; memory from ${memoryMiB(tenth.pid())} to ${memoryMiB(full.pid())} MiB`,
  );
});
