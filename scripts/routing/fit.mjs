// Fits src/routing/weights.ts. After `npm run build`:  node scripts/routing/fit.mjs SETS_FOLDER [--held-out]
// With --held-out it writes nothing, and measures each set with weights that were fitted without it.
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { fitEvidence } from "#built/routing/evidence.js";
import { noneEvidence, race } from "#built/routing/race.js";
import { fitChoices } from "./choice-model.mjs";
import { embedSets, HEADER, modesOf, projectPath, readSets, row, runTrials, score } from "./trials.mjs";

/** Smaller catalogues cut from each set, as [capabilities, examples for each]. */
const CUTS = [
  [1, 0],
  [1, 3],
  [2, 0],
  [2, 2],
  [3, 0],
  [3, 10],
  [4, 2],
  [5, 0],
  [8, 3],
  [12, 10],
  [12, 2],
  [14, 0],
  [30, 3],
  [40, 0],
  [60, 10],
  [100, 2],
];
const QUERIES_PER_CUT = 100;
const OUT_OF_SCOPE_PER_QUERY = 0.04;
/** The share of requests whose params are made imperfect, in each of two ways. */
const SLIPS = 0.06;

const { values, positionals } = parseArgs({ allowPositionals: true, options: { "held-out": { type: "boolean" } } });
if (positionals.length !== 1)
  throw new Error("Give the folder of the labelled sets; docs/routing-quality.md names them.");
const sets = [...(await readSets(positionals[0])), ...(await readSets(projectPath("scripts/routing/sets")))];

let seed = 1;
function random() {
  seed = (seed * 48271) % 2147483647;
  return seed / 2147483647;
}

function sample(items, count) {
  const shuffled = items.map((item) => [random(), item]).sort((a, b) => a[0] - b[0]);
  return shuffled.slice(0, count).map(([, item]) => item);
}

/** Queries for capabilities that were cut away become out-of-scope ones, many of them near misses. */
function cut(set, [size, examples]) {
  const kept = new Set(sample([...new Set(set.queries.flatMap(({ expect }) => expect.slice(0, 1)))], size));
  const queries = set.queries.map((query) => ({ ...query, expect: query.expect.filter((name) => kept.has(name)) }));
  const inScope = sample(
    queries.filter(({ expect }) => expect.length > 0),
    QUERIES_PER_CUT,
  );
  const outOfScope = queries.filter(({ expect }) => expect.length === 0);
  return {
    ...set,
    capabilities: set.capabilities
      .filter(({ name }) => kept.has(name))
      .map((capability) => ({ ...capability, exampleQueries: capability.exampleQueries.slice(0, examples) })),
    queries: [...inScope, ...sample(outOfScope, Math.ceil(inScope.length * OUT_OF_SCOPE_PER_QUERY) + 1)],
  };
}

/** Labelled params fit perfectly, while a real caller forgets one or invents one. */
function slip(query) {
  if (!query.params) return query;
  const chance = random();
  if (chance < SLIPS) return { ...query, params: { ...query.params, invented: 1 } };
  if (chance < 2 * SLIPS) return { ...query, params: Object.fromEntries(Object.entries(query.params).slice(0, -1)) };
  return query;
}

/** Each set weighs the same, half for its whole catalogue and half for its cuts. */
async function gather(embedded) {
  seed = 1;
  const all = [];
  for (const set of sets) {
    for (const catalogues of [[set], CUTS.map((shape) => cut(set, shape))]) {
      const trials = [];
      for (const variant of catalogues.flatMap(modesOf)) {
        trials.push(...(await runTrials({ ...variant, queries: variant.queries.map(slip) }, embedded)));
      }
      for (const trial of trials) all.push({ ...trial, set: set.name, weight: 1 / trials.length });
    }
  }
  return all;
}

function fit(trials) {
  const offset = ({ rules }) => rules.example + rules.notFor;
  const isRight = (trial, { entry }) => trial.expect.includes(entry.capability.name);
  const choices = trials.map((trial) => {
    const options = trial.shortlist.contenders.map((one) => ({
      evidence: one.fit ? { ...one.evidence, ...fitEvidence(one.fit, one.entry) } : one.evidence,
      offset: offset(one) + one.rules.keyword,
      right: isRight(trial, one),
    }));
    const none = noneEvidence(trial.shortlist.evidence, Boolean(trial.query.params));
    options.push({ evidence: none, offset: 0, right: !options.some(({ right }) => right) });
    return { weight: trial.weight, options };
  });
  const rank = fitChoices(choices, 0.002);
  const verdicts = trials.map((trial) => {
    const { contenders, evidence } = trial.shortlist;
    const result = race(contenders, evidence, { rank, confidence: {} }, trial.query.params && ((one) => one.fit));
    const winner = result.places[0].contender;
    const right = isRight(trial, winner);
    const options = [
      { evidence: result.evidence, offset: offset(winner), right },
      { evidence: {}, offset: 0, right: !right },
    ];
    return { weight: trial.weight, options };
  });
  return { rank, confidence: fitChoices(verdicts, 0.003) };
}

if (values["held-out"]) {
  const embedded = await embedSets(sets, "default");
  const trials = await gather(embedded);
  console.log(HEADER);
  for (const set of sets) {
    const weights = fit(trials.filter((trial) => trial.set !== set.name));
    for (const variant of modesOf(set)) console.log(row(variant, score(await runTrials(variant, embedded), weights)));
  }
} else {
  const declare = async (name, model) => {
    const weights = fit(await gather(await embedSets(sets, model)));
    return `export const ${name}: Weights = ${JSON.stringify(weights, null, 2)
      .replaceAll('"', "")
      .replace(/([\d}])\n/g, "$1,\n")};\n`;
  };
  const head =
    '// Written by scripts/routing/fit.mjs; do not edit.\n// biome-ignore-all lint/suspicious/noApproximativeNumericConstant: fitted values\nimport type { Weights } from "./race.js";\n';
  const parts = [head, await declare("WITH_MODEL", "default"), await declare("WORDS_ONLY", "none")];
  writeFileSync(projectPath("src/routing/weights.ts"), parts.join("\n"));
}
