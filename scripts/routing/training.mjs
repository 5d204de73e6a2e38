// The cases that the weights are fitted on, and the fit itself.
import { fitEvidence } from "#built/routing/evidence.js";
import { noneEvidence, race } from "#built/routing/race.js";
import { fitChoices, tabulate } from "./choice-model.mjs";
import { modesOf, runTrials, variantsOf } from "./trials.mjs";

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
const QUERIES_PER_CATALOGUE = 800;
const SMALL_SET = 20;
const FULL_WEIGHT_FROM = 200;
const OUT_OF_SCOPE_PER_QUERY = 0.04;
/** The share of requests whose params are made imperfect, in each of two ways. */
const SLIPS = 0.06;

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

/** A caller that is new has taught few capabilities, and goes on to ask for the others too. */
const newCaller = (set) => ({ ...set, earlierCalls: sample(set.earlierCalls, Math.ceil(set.capabilities.length / 2)) });

/** A set's whole catalogue, its cuts and its variants each weigh the same, and a little less if the set is small. */
export async function gather(sets, embedded) {
  seed = 1;
  const all = [];
  for (const set of sets) {
    const [, ...variants] = variantsOf(set);
    variants.push(...variants.filter(({ earlierCalls }) => earlierCalls).map(newCaller));
    for (const catalogues of [[set], CUTS.map((shape) => cut(set, shape)), variants]) {
      const trials = [];
      for (const variant of catalogues.flatMap(modesOf)) {
        const queries = sample(variant.queries, QUERIES_PER_CATALOGUE).map(slip);
        trials.push(...(await runTrials({ ...variant, queries }, embedded)));
      }
      // A handful of queries must not weigh as much as a thousand.
      const weight = (set.capabilities.length < SMALL_SET ? 0.7 : 1) / Math.max(trials.length, FULL_WEIGHT_FROM);
      for (const trial of trials) all.push({ ...trial, set: set.name, weight });
    }
  }
  return all;
}

const offset = ({ rules }) => rules.example + rules.notFor;
const isRight = (trial, { entry }) => trial.expect.includes(entry.capability.name);

/** Returns a function that fits the weights, on all trials or without those of the set that it is given. */
export function fitterOf(trials) {
  const choices = tabulate(
    trials.map((trial) => {
      const options = trial.shortlist.contenders.map((one) => ({
        evidence: one.fit ? { ...one.evidence, ...fitEvidence(one.fit, one) } : one.evidence,
        offset: offset(one) + one.rules.keyword,
        right: isRight(trial, one),
      }));
      const none = noneEvidence(trial.shortlist.evidence, Boolean(trial.query.params));
      options.push({ evidence: none, offset: 0, right: !options.some(({ right }) => right) });
      return { set: trial.set, weight: trial.weight, options };
    }),
  );
  let last;
  return (without) => {
    const kept = ({ set }) => set !== without;
    const rank = fitChoices({ ...choices, rows: choices.rows.filter(kept) }, 0.002, last);
    last = rank;
    return {
      rank,
      confidence: fitChoices(tabulate(trials.filter(kept).map((trial) => verdictOf(trial, rank))), 0.003),
    };
  };
}

/** Whether the winner is right, as a choice between it and nothing. */
function verdictOf(trial, rank) {
  const { contenders, evidence } = trial.shortlist;
  const result = race(contenders, evidence, { rank, confidence: {} }, trial.query.params && ((one) => one.fit));
  const winner = result.places[0].contender;
  const right = isRight(trial, winner);
  const options = [
    { evidence: result.evidence, offset: offset(winner), right },
    { evidence: {}, offset: 0, right: !right },
  ];
  return { weight: trial.weight, options };
}
