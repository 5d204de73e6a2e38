// By-name throughput and memory at ten times the capabilities and the connected instances: tsx bench/scale.ts
// bench/history.ts does the same for stored calls.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { interleave } from "./support/load.js";
import {
  benchmark,
  filler,
  memoryMiB,
  type Subject,
  startEcho,
  startSubject,
  stopAll,
  stopLater,
} from "./support/setup.js";

async function addInstances(reach: Subject, count: number): Promise<void> {
  const { rpc } = (await reach.agent("fleet", { provide: ["*"] })).client;
  const stop = new AbortController();
  const { signal } = stop;
  setMaxListeners(0, signal);
  stopLater({ stop: async () => stop.abort() });
  for (let n = 0; n < count; n++) {
    const instanceId = `instance-${n}`;
    await rpc.registry.register({
      instanceId,
      declaration: JSON.stringify({ name: `fleet.${n % 50}`, description: `Fleet work ${n % 50}` }),
    });
    const listen = async (): Promise<void> => {
      for await (const _ of rpc.callback.receive({ instanceId }, { signal }));
    };
    const beat = async (): Promise<void> => {
      while (await sleep(5000, true, { signal })) await rpc.registry.heartbeat({ instanceId });
    };
    for (const loop of [listen, beat]) loop().catch((error) => signal.aborted || console.error(error));
  }
}

const GROWTHS: [
  what: string,
  small: number,
  grow: (reach: Subject, count: number, tool: string) => Promise<unknown>,
][] = [
  ["capabilities", 4000, (reach, count, tool) => reach.operator.apply(filler(count, tool))],
  ["connected instances", 100, addInstances],
];

await benchmark(async () => {
  for (const [what, small, grow] of GROWTHS) {
    const tool = await startEcho();
    const subjects: [string, Subject][] = [];
    for (const count of [small, small * 10]) {
      const reach = await startSubject(tool);
      await grow(reach, count, tool);
      subjects.push([`${count} ${what}`, reach]);
    }
    const [few, many] = Object.values(
      await interleave(Object.fromEntries(subjects.map(([name, reach]) => [name, reach.invoke])), 3, 5),
    );
    const memory = subjects.map(([, reach]) => memoryMiB(reach.pid())).join(" to ");
    console.log(
      `\nTen times the ${what}: ${((many?.perSecond ?? 0) / (few?.perSecond ?? 0)).toFixed(2)} of the throughput; memory from ${memory} MiB\n`,
    );
    await stopAll();
  }
});
