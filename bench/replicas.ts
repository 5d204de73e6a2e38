// Whether replicas add up, and whether a frozen one holds up the others:
//   npx tsx bench/replicas.ts [--only distant,loopback,frozen] [--rounds 3] [--seconds 3] [--points 12]
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import pg from "pg";
import { Period } from "../gen/reach/v1/admin_pb.js";
import { startEtcd } from "../test/support/etcd.js";
import { startPostgres } from "../test/support/postgres.js";
import { clusterConfig } from "../test/support/reach.js";
import { startFreezingRelay } from "./support/freezing-relay.js";
import { type Contenders, interleave, type Load, median, rate, type Sample, verdict } from "./support/load.js";
import { PARAMS, runGroups, type Subject, startProgram, startSubject, stopLater } from "./support/setup.js";

const { values: flags } = parseArgs({
  options: {
    only: { type: "string" },
    rounds: { type: "string", default: "3" },
    seconds: { type: "string", default: "3" },
    points: { type: "string", default: "12" },
  },
});
const ROUND_TRIP_MS = 10;
const FREEZE_MS = 2000;
const LARGE_BYTES = 3 << 20;
/** What Node reads at once. Only a message that is larger still fills it, in this benchmark. */
const FULL_READ_BYTES = 1 << 16;

type Config = Awaited<ReturnType<typeof clusterConfig>>;

async function compare(contenders: Contenders): Promise<Sample[]> {
  return Object.values(await interleave(contenders, Number(flags.rounds), Number(flags.seconds)));
}

async function startStores(): Promise<{ config: Config; postgresPort: number }> {
  const [etcd, postgres] = [stopLater(await startEtcd()), stopLater(await startPostgres())];
  return { config: await clusterConfig(etcd.url, postgres.url), postgresPort: postgres.port };
}

function through(config: Config, port: number | string): Config {
  return { ...config, postgres: { url: Object.assign(new URL(config.postgres.url), { port }).href } };
}

async function startReplicas(tool: string, configs: Config[]): Promise<Subject[]> {
  const replicas: Subject[] = [];
  for (const config of configs) replicas.push(await startSubject(tool, { config }));
  return replicas;
}

/** Puts the same load on each of the replicas at once. */
function onEach(replicas: Subject[], load: Partial<Load>): Contenders[string] {
  return async (seconds) => {
    const samples = await Promise.all(replicas.map((replica) => replica.invoke(seconds, load)));
    const sum = (field: keyof Sample): number => samples.reduce((total, sample) => total + sample[field], 0);
    const most = (field: keyof Sample): number => Math.max(...samples.map((sample) => sample[field]));
    return { perSecond: sum("perSecond"), p50Ms: most("p50Ms"), p99Ms: most("p99Ms"), errors: sum("errors") };
  };
}

async function timeOf(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

async function measureRoundTrip(url: string): Promise<number> {
  const client = new pg.Client(url);
  await client.connect();
  const times: number[] = [];
  while (times.length < 50) times.push(await timeOf(() => client.query("select 1")));
  await client.end();
  return median(times);
}

async function distant(tool: string): Promise<void> {
  const { config, postgresPort } = await startStores();
  const relay = await startProgram("delaying-relay", (port) => [port, `${postgresPort}`, `${ROUND_TRIP_MS}`]);
  const far = through(config, new URL(relay).port);
  const roundTripMs = await measureRoundTrip(far.postgres.url);
  const replicas = await startReplicas(tool, [far, far, far]);
  // Four callers so far away would take minutes to warm a replica up.
  await onEach(replicas, { connections: 32 })(15);
  const [lone, one, three] = await compare({
    "a lone call": onEach(replicas.slice(0, 1), { connections: 1 }),
    "one replica, four callers": onEach(replicas.slice(0, 1), { connections: 4 }),
    "three replicas, four callers each": onEach(replicas, { connections: 4 }),
  });
  const trips = (lone?.p50Ms ?? 0) / roundTripMs;
  verdict(`A lone call, in round trips of ${roundTripMs.toFixed(1)} ms as measured`, trips, "at most", 5);
  verdict("Three replicas against one", rate(three, one), "at least", 2.5);
}

async function loopback(tool: string): Promise<void> {
  const { config } = await startStores();
  const replicas = await startReplicas(tool, [config, config]);
  for (const slots of [32, 1000]) {
    const name = `echo.${slots}`;
    const form = { name, description: "Repeat an order", max_concurrency: slots, endpoint: { url: `${tool}/echo` } };
    for (const { operator } of replicas) await operator.apply(form);
    const body = JSON.stringify({ request_id: "@ID@", capability: name, params: PARAMS });
    const [one, two] = await compare({
      [`${slots} slots: one replica, 64 at once`]: onEach(replicas.slice(0, 1), { body, connections: 64 }),
      [`${slots} slots: two replicas, 32 at once each`]: onEach(replicas, { body, connections: 32 }),
    });
    verdict(`Two replicas against one, at ${slots} slots`, rate(two, one), "at least", 0.85);
    console.log();
  }
}

/** Each kind of write, as one agent makes it at one replica. They share a budget, a topic and an offer's slots. */
async function writesAt(replica: Subject): Promise<Record<string, (note: string) => Promise<unknown>>> {
  const { client } = await replica.agent("bench", { scopes: ["*"], provide: ["news"] });
  const request = (note: string) => ({ capability: "echo", params: { ...PARAMS, note } });
  return {
    invoke: (note) => client.invoke(request(note)),
    "dispatch, then wait": async (note) => (await client.dispatch(request(note))).wait(),
    "store context": (note) => client.context.put({ sessionId: "bench", fields: { note }, expiresIn: "1m" }),
    async "publish, then receive"(note) {
      const feed = client.subscribe("news");
      await feed.ready;
      const { eventId } = await client.publish({ capability: "news", type: "noted", data: note });
      for await (const event of feed) if (event.eventId === eventId) break;
    },
  };
}

async function frozen(tool: string): Promise<void> {
  const { config, postgresPort } = await startStores();
  const relay = stopLater(await startFreezingRelay(postgresPort));
  // The one that will freeze starts first, so that it also holds whatever falls to one replica alone.
  const [victim, other] = (await startReplicas(tool, [through(config, relay.port), config])) as [Subject, Subject];
  await other.operator.client.rpc.admin.setBudget({ agent: "bench", per: Period.DAY, calls: 1_000_000_000 });
  await (await other.agent("bench", { provide: ["*"] })).apply({ name: "news", description: "News", agent: "bench" });
  const [ofVictim, ofOther] = [await writesAt(victim), await writesAt(other)];
  const large = "x".repeat(LARGE_BYTES);

  /** Keeps both replicas writing while `meanwhile` runs, and gives the other's longest wait for each kind of write. */
  async function longestWaits(meanwhile: () => Promise<void>): Promise<number[]> {
    let going = true;
    async function repeat(write: (note: string) => Promise<unknown>): Promise<number> {
      let longest = 0;
      for (; going; await sleep(10)) longest = Math.max(longest, await timeOf(() => write("small")));
      return longest;
    }
    const [waits] = await Promise.all([
      Promise.all(Object.values(ofOther).map(repeat)),
      Promise.all(Object.values(ofVictim).map(repeat)),
      meanwhile().finally(() => {
        going = false;
      }),
    ]);
    return waits;
  }

  async function freezeAfter(chosen: (bytes: number) => boolean): Promise<void> {
    await relay.freezeAfter(chosen);
    victim.signal("SIGSTOP");
    await sleep(FREEZE_MS);
    victim.signal("SIGCONT");
    relay.thaw();
  }

  await longestWaits(() => sleep(FREEZE_MS));
  const rows = {
    never: await longestWaits(() => sleep(3 * FREEZE_MS)),
    [`after any write to PostgreSQL, ${flags.points} times`]: await longestWaits(async () => {
      for (let point = 0; point < Number(flags.points); point++) {
        await sleep(200);
        await freezeAfter(() => Math.random() < 0.05);
      }
    }),
    "in the middle of sending 3 MiB, for each kind of write": await longestWaits(async () => {
      for (const write of Object.values(ofVictim))
        await Promise.all([freezeAfter((bytes) => bytes >= FULL_READ_BYTES), write(large)]);
    }),
  };
  const kinds = Object.keys(ofOther);
  console.log(`The other replica's longest wait, in ms, while one is frozen for ${FREEZE_MS} ms at a time:\n`);
  console.log(`| frozen | ${kinds.join(" | ")} |\n| --- |${" --: |".repeat(kinds.length)}`);
  for (const [when, waits] of Object.entries(rows)) console.log(`| ${when} | ${waits.map(Math.round).join(" | ")} |`);
  verdict(
    "The longest wait, as a part of a freeze",
    Math.max(...Object.values(rows).flat()) / FREEZE_MS,
    "at most",
    0.5,
  );
}

await runGroups({ distant, loopback, frozen }, flags.only);
