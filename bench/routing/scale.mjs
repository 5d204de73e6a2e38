// Routing in a very large catalogue. After `npm run build`:  node bench/routing/scale.mjs SETS_FOLDER [CAPABILITIES]
// The catalogue is renamed copies of seal-tools, and of real-tools if the folder has it. Embedding so many would take
// minutes, so each copy gets its original's vector with noise added. Intents are embedded by the real model, and that
// is part of their time.
import { monitorEventLoopDelay } from "node:perf_hooks";
import { EmbeddingQueue } from "#built/routing/embedding-queue.js";
import { EVAL_TENANT } from "#built/routing/eval/labelled.js";
import { Matcher } from "#built/routing/matcher.js";
import { openModel } from "#built/routing/model/open-model.js";
import { routingSettings } from "#built/routing/settings.js";
import { textsOf } from "#built/routing/texts.js";
import { normalize } from "#built/routing/vector-math.js";
import { createLogger } from "#built/telemetry/log.js";
import { embedSets, readSets } from "../../scripts/routing/trials.mjs";

const QUERIES_PER_SET = 150;
/** Leaves two copies of one capability at a cosine of about 0.85. */
const NOISE = 0.42;

const [parent, size = "40000"] = process.argv.slice(2);
if (!parent) throw new Error("Give the folder of the labelled sets; docs/routing-quality.md names them.");
const sets = (await readSets(parent)).filter(({ name }) => ["seal-tools", "real-tools"].includes(name));
const { vectors, mainDimensions } = await embedSets(sets, "default");
const originals = sets.flatMap(({ capabilities }) => capabilities);

let seed = 1;
function withNoise(vector) {
  const noisy = vector.slice();
  for (const part of [noisy.subarray(0, mainDimensions), noisy.subarray(mainDimensions)]) {
    const width = NOISE * Math.sqrt(12 / part.length);
    for (let i = 0; i < part.length; i++) {
      seed = (seed * 48271) % 2147483647;
      part[i] += width * (seed / 2147483647 - 0.5);
    }
    normalize(part);
  }
  return noisy;
}

const originalOf = (name) => name.replace(/^v\d+\./, "");
const made = new Map();
const capabilities = Array.from({ length: Number(size) }, (_, index) => {
  const original = originals[index % originals.length];
  const copy = { ...original, name: `v${Math.floor(index / originals.length)}.${original.name}` };
  made.set(textsOf(copy).summary, withNoise(vectors.get(textsOf(original).summary)));
  return copy;
});

const settings = routingSettings.parse({});
const log = createLogger("warn");
const model = await openModel(settings);
const embed = (texts) => Promise.all(texts.map(async (text) => made.get(text) ?? (await model.embed([text]))[0]));
const matcher = new Matcher(settings, new EmbeddingQueue({ ...model, embed }, 1), undefined, log);
const index = matcher.tenant(EVAL_TENANT);

/** In milliseconds. The processor time leaves out the model, which has a process of its own. */
async function timed(work) {
  const [started, used] = [performance.now(), process.cpuUsage()];
  const result = await work();
  const { user, system } = process.cpuUsage(used);
  return { result, elapsed: performance.now() - started, processor: (user + system) / 1000 };
}
const seconds = ({ elapsed, processor }) => `${(elapsed / 1000).toFixed(1)} s (${(processor / 1000).toFixed(1)} s)`;
const percent = (part, whole) => `${((100 * part) / whole).toFixed(1)}%`;

console.log(`${capabilities.length} capabilities. Processor time, without the model's, is in brackets.`);
console.log("Preparing:", seconds(await timed(() => index.prepare(capabilities))));
const overlaps = await timed(() => index.overlaps(capabilities));
const paired = overlaps.result.filter(({ capability, other }) => originalOf(capability) === originalOf(other));
const found = new Set(paired.flatMap(({ capability, other }) => [capability, other]));
console.log("Overlaps:", seconds(overlaps), `with a copy found for ${percent(found.size, capabilities.length)}`);
const indexing = await timed(() => {
  for (const capability of capabilities) index.update(capability.name, capability);
  return index.settled();
});
console.log("Indexing:", seconds(indexing));

const delay = monitorEventLoopDelay({ resolution: 1 });
delay.enable();
const times = [];
let right = 0;
for (const set of sets) {
  for (const labelled of set.queries.filter(({ expect }) => expect.length > 0).slice(0, QUERIES_PER_SET)) {
    const query = set.toRouteQuery(labelled);
    const params = query.params && {
      ...query.params,
      fit: (name) => query.params.fit(originalOf(name)) ?? unfit(query),
    };
    const time = await timed(() => matcher.route({ ...query, params }));
    times.push(time);
    if (labelled.expect.includes(originalOf(time.result.leader))) right++;
  }
}
delay.disable();
function quantile(share) {
  const of = (key) => times.map((time) => time[key]).sort((a, b) => a - b)[Math.floor(share * times.length)];
  return `${of("elapsed").toFixed(1)} ms (${of("processor").toFixed(1)} ms)`;
}
console.log(`A new intent: ${quantile(0.5)} at the median, ${quantile(0.95)} at the 95th percentile`);
console.log(`Event loop delay, 99th percentile: ${(delay.percentile(99) / 1e6).toFixed(1)} ms`);
console.log(
  `A copy of the right capability came first for ${percent(right, times.length)} of ${times.length} intents.`,
);
await matcher.close();

/** For a capability of the other set, whose schema this set does not know. */
function unfit({ params }) {
  return { valid: false, used: 0, unused: params.names.length, missing: 1 };
}
