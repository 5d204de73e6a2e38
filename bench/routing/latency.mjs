// How long routing takes. After `npm run build`:  node bench/routing/latency.mjs SETS_FOLDER
// Vectors are kept in the temporary folder, so only the first run embeds the catalogues.
import { mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { EVAL_TENANT, readLabelledSet } from "#built/routing/eval/labelled.js";
import { openRouter } from "#built/routing/router.js";
import { routingSettings } from "#built/routing/settings.js";
import { openSqliteVectors } from "#built/stores/embedded/vectors.js";
import { createLogger } from "#built/telemetry/log.js";

const QUERIES = 200;
const REPEATS = 25;
const [parent] = process.argv.slice(2);
if (!parent) throw new Error("Give the folder of the labelled sets; docs/routing-quality.md names them.");
const folder = join(tmpdir(), "reach-routing-vectors");
mkdirSync(folder, { recursive: true });
const vectors = await openSqliteVectors(join(folder, "vectors.db"));
const settings = routingSettings.parse({ model: process.env.REACH_MODEL });

async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

console.log(
  "| set | capabilities | new intent, median | 95th percentile | seen before | event loop delay, p99 | overlaps of all |",
);
console.log("| --- | --: | --: | --: | --: | --: | --: |");
for (const name of ["massive-zh", "toole", "seal-tools"]) {
  const set = await readLabelledSet(join(parent, name, "capabilities.jsonl"), join(parent, name, "queries.jsonl"));
  const router = await openRouter({ settings, vectors, cluster: true, log: createLogger("warn") });
  await router.prepare(EVAL_TENANT, set.capabilities);
  const overlapsMs = await timed(() => router.overlaps(EVAL_TENANT, set.capabilities));
  for (const capability of set.capabilities) router.update(EVAL_TENANT, capability.name, capability);
  await router.settled(EVAL_TENANT);
  const queries = set.queries.slice(0, QUERIES).map(set.toRouteQuery);

  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  const times = [];
  for (const query of queries) times.push(await timed(() => router.route(query)));
  delay.disable();
  times.sort((a, b) => a - b);
  const repeatsMs = await timed(async () => {
    for (let round = 0; round < REPEATS; round++) for (const query of queries) await router.route(query);
  });
  const cells = [
    `${times[QUERIES * 0.5].toFixed(1)} ms`,
    `${times[QUERIES * 0.95].toFixed(1)} ms`,
    `${((1000 * repeatsMs) / REPEATS / QUERIES).toFixed(0)} µs`,
    `${(delay.percentile(99) / 1e6).toFixed(1)} ms`,
    `${(overlapsMs / 1000).toFixed(1)} s`,
  ];
  console.log(`| ${name} | ${set.capabilities.length} | ${cells.join(" | ")} |`);
  await router.close();
}
await vectors.close();
