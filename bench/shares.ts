// Whether one agent can take more than its share: npx tsx bench/shares.ts [--only NAME...] [--seconds 8]
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Command, Option } from "commander";
import { startReach, type TestReach } from "../test/support/reach.js";
import { SCENARIOS, type Scenario } from "./shares/scenarios.js";
import { createScene, type Neighbour, type Scene } from "./shares/scene.js";
import { benchmark, startEcho, stopLater } from "./support/setup.js";

const { only, seconds, model } = new Command()
  .addOption(new Option("--only <name...>", "the scenarios to run").choices(Object.keys(SCENARIOS)))
  .option("--seconds <n>", "how long each scenario lasts", Number, 8)
  .option("--model", "start the default model too, and count its memory")
  .parse()
  .opts<{ only?: string[]; seconds: number; model?: boolean }>();

const EVERY_MS = 100;
const MOST_WAIT_MS = 1000;
const MOST_MIB = 1024;
const GIVE_UP_MS = 20_000;
const METER = new URL("./programs/stall-meter.mjs", import.meta.url).href;

interface Steady {
  requests: number;
  longestMs: number;
  /** The most processor time that the server's main thread used during one request. */
  longestBusyMs: number;
  failures: string[];
}

/** Starts a request every 100 ms, whether or not the ones before have been answered. */
async function callSteadily(
  neighbour: Neighbour,
  { alongside }: Scenario,
  { reach, ended, neighbours }: Scene,
): Promise<Steady> {
  const steady: Steady = { requests: 0, longestMs: 0, longestBusyMs: 0, failures: [] };
  const busyMs = (): number => Number.parseInt(readFileSync(`/proc/${reach.pid()}/schedstat`, "utf8"), 10) / 1e6;
  const giveUp = async (): Promise<never> => {
    await sleep(GIVE_UP_MS, undefined, { ref: false });
    throw new Error("no answer");
  };
  async function time(request: () => Promise<unknown>): Promise<void> {
    const [begun, busyBefore] = [performance.now(), busyMs()];
    await Promise.race([request(), giveUp()]).catch((error) => steady.failures.push(error.message));
    steady.longestMs = Math.max(steady.longestMs, performance.now() - begun);
    steady.longestBusyMs = Math.max(steady.longestBusyMs, busyMs() - busyBefore);
    steady.requests++;
  }
  const started: Promise<void>[] = [];
  for (let n = 0; !ended.aborted; n++, await sleep(EVERY_MS)) {
    started.push(time(() => neighbour.call()));
    if (alongside && n % 20 === 5 + 10 * neighbours.indexOf(neighbour))
      started.push(time(() => alongside(neighbour, n)));
  }
  await Promise.all(started);
  return steady;
}

async function readStall(reach: TestReach): Promise<string> {
  const from = reach.output().length;
  reach.signal("SIGUSR2");
  for (const until = performance.now() + GIVE_UP_MS; performance.now() < until; await sleep(20)) {
    const [, clock, processor] = /longest stall: (\d+) (\d+)/.exec(reach.output().slice(from)) ?? [];
    if (clock) return `${clock} (${processor})`;
  }
  throw new Error(`The server does not answer:\n${reach.output().slice(-2000)}`);
}

/** The most memory that a process has had resident, and each of its children. */
function peakMiB(pid: number | string): number {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
  const own = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
  return Math.round(children.reduce((sum, child) => sum + peakMiB(child), own));
}

async function run(name: string, scenario: Scenario, echoUrl: string): Promise<boolean> {
  const env = { NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} --import ${METER}` };
  const reach = stopLater(await startReach({ rateLimit: true, model, env, config: { limits: scenario.limits } }));
  const ending = new AbortController();
  const scene = await createScene(reach, echoUrl, ending.signal);
  const press = await scenario.prepare(scene);
  await readStall(reach);
  const calling = Promise.all(scene.neighbours.map((one) => callSteadily(one, scenario, scene)));
  await sleep(3 * EVERY_MS);
  const pressing = press();
  await sleep(seconds * 1000);
  ending.abort();
  const steady = await calling;
  const [stall, memory] = [await readStall(reach), peakMiB(reach.pid())];
  await reach.stop();
  await Promise.all([pressing, scene.tool.stop()]);

  const failures = steady.flatMap((one) => one.failures);
  const met = failures.length === 0 && memory < MOST_MIB && steady.every((one) => one.longestMs <= MOST_WAIT_MS);
  const cells = [
    `\`${name}\``,
    [...scene.outcomes].map(([outcome, count]) => `${count} ${outcome}`).join(", "),
    `${failures.length} of ${steady.reduce((sum, one) => sum + one.requests, 0)}`,
    ...steady.map((one) => `${Math.round(one.longestMs)} (${Math.round(one.longestBusyMs)})`),
    stall,
    memory,
    met ? "met" : "**missed**",
  ];
  console.log(`| ${cells.join(" | ")} |`);
  for (const failure of [...new Set(failures)].slice(0, 3)) console.error(`  ${failure.slice(0, 300)}`);
  return met;
}

await benchmark(async () => {
  const echoUrl = await startEcho();
  console.log(
    "| scenario | what the agent got | others' failures | longest wait, its tenant, ms | another tenant, ms | longest stall, ms | peak MiB | |",
  );
  console.log("| --- | --- | --: | --: | --: | --: | --: | --- |");
  for (const [name, scenario] of Object.entries(SCENARIOS)) {
    if (only && !only.includes(name)) continue;
    if (!(await run(name, scenario, echoUrl))) process.exitCode = 1;
  }
});
