// How a long queue drains, and how soon an idle provider gets a dispatch:
// npx tsx bench/queue.ts --stores cluster --calls 100000
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { Command, Option } from "commander";
import { startEtcd } from "../test/support/etcd.js";
import { startPostgres } from "../test/support/postgres.js";
import { clusterConfig, startReach, type TestReach } from "../test/support/reach.js";
import { latch } from "../test/support/tool.js";

const { stores, calls, samples } = new Command()
  .addOption(new Option("--stores <set>").choices(["embedded", "cluster"]).default("embedded"))
  .option("--calls <n>", "calls to queue before the provider comes", Number, 100_000)
  .option("--samples <n>", "dispatches to an idle provider", Number, 300)
  .parse()
  .opts<{ stores: string; calls: number; samples: number }>();

const SENDERS = 64;
const WARM_UP = 50;
const RIGHTS = { scopes: ["*"], provide: ["*"] };

function rssMiB(reach: TestReach): number {
  return Math.round(Number(execFileSync("ps", ["-o", "rss=", "-p", String(reach.pid())])) / 1024);
}

async function measurePickUp(accepting: TestReach, serving: TestReach, name: string): Promise<void> {
  const [caller, provider] = await Promise.all([accepting.agent("caller", RIGHTS), serving.agent("idler", RIGHTS)]);
  let arrival = latch<number>();
  const instance = await provider.client.provide({ name, description: "Note the time" }, () =>
    arrival.open(performance.now()),
  );
  const times: number[] = [];
  for (let sample = -WARM_UP; sample < samples; sample++) {
    await sleep(20);
    arrival = latch<number>();
    const sentAt = performance.now();
    const call = await caller.client.dispatch({ capability: name });
    if (sample >= 0) times.push((await arrival.opened) - sentAt);
    await call.wait();
  }
  await instance.close();
  times.sort((a, b) => a - b);
  const at = (share: number): string => `${times[Math.floor(share * times.length)]?.toFixed(1)} ms`;
  console.log(`dispatch to handler, ${name}: median ${at(0.5)}, 99th percentile ${at(0.99)}`);
}

async function measureDrain(reach: TestReach): Promise<void> {
  const [caller, provider] = await Promise.all([reach.agent("caller", RIGHTS), reach.agent("worker", RIGHTS)]);
  const form = { name: "backlog", description: "Count a call" };
  await provider.apply({ ...form, agent: "worker" });
  let next = 0;
  let since = performance.now();
  const perSecond = (count: number): number => Math.round((1000 * count) / (performance.now() - since));
  async function send(): Promise<void> {
    while (next < calls) await caller.client.dispatch({ capability: form.name, params: { n: next++ } });
  }
  await Promise.all(Array.from({ length: SENDERS }, send));
  console.log(`queued ${calls} calls at ${perSecond(calls)} a second; server RSS ${rssMiB(reach)} MiB`);

  const handled = new Set<unknown>();
  const tenths: Record<number, object> = {};
  const drained = latch();
  let runs = 0;
  let tenth = 1;
  since = performance.now();
  const instance = await provider.client.provide(form, ({ params }) => {
    runs++;
    if (handled.add(params.n).size < (calls * tenth) / 10) return;
    tenths[tenth++] = { "calls a second": perSecond(calls / 10), "server RSS, MiB": rssMiB(reach) };
    since = performance.now();
    if (tenth > 10) drained.open();
  });
  await drained.opened;
  await instance.close();
  console.table(tenths);
  if (runs !== calls) throw new Error(`${calls} calls ran ${runs} times`);
}

const daemons = stores === "cluster" ? await Promise.all([startEtcd(), startPostgres()]) : [];
const config = stores === "cluster" ? await clusterConfig(daemons[0]?.url, daemons[1]?.url) : {};
const first = await startReach({ config });
const second = stores === "cluster" ? await startReach({ config }) : undefined;
try {
  await measurePickUp(first, first, "same-replica");
  if (second) await measurePickUp(first, second, "across-replicas");
  await measureDrain(first);
} finally {
  for (const part of [first, second, ...daemons]) await part?.stop();
}
