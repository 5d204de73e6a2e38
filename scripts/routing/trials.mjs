// Turns labelled sets into shortlists, with the router's own code. Vectors are kept on disk between runs.
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { decide, standingsOf } from "#built/routing/decide.js";
import { EmbeddingQueue } from "#built/routing/embedding-queue.js";
import { createEntry, phraseOf } from "#built/routing/entry.js";
import { replay } from "#built/routing/eval/grounds.js";
import { EVAL_TENANT, readLabelledSet, withWrittenExamples } from "#built/routing/eval/labelled.js";
import { measure } from "#built/routing/eval/metrics.js";
import { Lesson } from "#built/routing/lessons.js";
import { openModel } from "#built/routing/model/open-model.js";
import { excludedBy } from "#built/routing/narrow.js";
import { recall } from "#built/routing/recall.js";
import { SearchTable } from "#built/routing/search-table.js";
import { routingSettings } from "#built/routing/settings.js";
import { TenantVectors } from "#built/routing/tenant-vectors.js";
import { embeddedTexts, essence, textsOf } from "#built/routing/texts.js";
import { openSqliteVectors } from "#built/stores/embedded/vectors.js";
import { createLogger } from "#built/telemetry/log.js";

/** A smaller set has too few queries for each capability to replay half of them. */
const REPLAYED_FROM = 1000;

export const projectPath = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Each folder below `parent` holds a capabilities.jsonl and a queries.jsonl, and perhaps a written-examples.jsonl. */
export async function readSets(parent) {
  const sets = [];
  for (const folder of readdirSync(parent, { withFileTypes: true })) {
    if (!folder.isDirectory()) continue;
    const file = (name) => join(parent, folder.name, `${name}.jsonl`);
    const set = { name: folder.name, ...(await readLabelledSet(file("capabilities"), file("queries"))) };
    const written = file("written-examples");
    sets.push({ ...set, written: existsSync(written) && (await withWrittenExamples(set.capabilities, written)) });
  }
  return sets;
}

export async function readShop(name) {
  return { name, ...(await readLabelledSet(projectPath("examples/shop"), projectPath(`bench/routing/${name}.jsonl`))) };
}

/** Embeds every text of the sets. For the model `none` it returns undefined. */
export async function embedSets(sets, modelSetting) {
  if (modelSetting === "none") return undefined;
  const folder = join(tmpdir(), "reach-routing-vectors");
  mkdirSync(folder, { recursive: true });
  const store = await openSqliteVectors(join(folder, "vectors.db"));
  const model = await openModel(routingSettings.parse({ model: modelSetting }));
  const texts = sets.flatMap(({ capabilities, written, queries }) => [
    ...(written || capabilities).map(textsOf).flatMap(embeddedTexts),
    ...[...queries, ...replay([], queries.length >= REPLAYED_FROM ? queries : []).learned].map(({ intent }) =>
      essence(intent),
    ),
  ]);
  const embedded = await new TenantVectors(EVAL_TENANT, new EmbeddingQueue(model, 1), store, createLogger("warn")).load(
    texts,
  );
  await Promise.all([model.close(), store.close()]);
  return { ...embedded, model };
}

export async function runTrials(set, embedded) {
  const catalogue = new SearchTable();
  for (const capability of set.capabilities) catalogue.put(createEntry(capability, textsOf(capability), embedded));
  const phrase = (intent) =>
    phraseOf(essence(intent), embedded?.vectors.get(essence(intent)), embedded?.mainDimensions);
  const lessons = new Map();
  for (const { intent, capability } of replay([], set.earlierCalls ?? []).learned) {
    if (!lessons.has(capability)) lessons.set(capability, new Lesson());
    lessons.get(capability).add(intent, phrase(intent));
  }
  const trials = [];
  for (const labelled of set.queries) {
    const query = set.toRouteQuery(labelled);
    const search = { ...query, exclusions: excludedBy(query) };
    const shortlist = await recall(catalogue, phrase(query.intent), search, embedded?.model, lessons);
    trials.push({ ...labelled, query, shortlist });
  }
  return trials;
}

export const withoutParams = (set) => ({ ...set, queries: set.queries.map(({ params: _, ...query }) => query) });

/**
 * A set as it is, and where it allows: with its written examples; after one caller has replayed every other query;
 * and with descriptions alone, its examples then being the queries.
 */
export function variantsOf(set) {
  const { capabilities, queries, written } = set;
  const variants = [{ ...set, variant: "" }];
  if (written) variants.push({ ...set, variant: "written", capabilities: written });
  if (queries.length >= REPLAYED_FROM) {
    const half = (odd) => queries.filter((_, index) => index % 2 === odd);
    variants.push({ ...set, variant: "learned", earlierCalls: half(0), queries: half(1) });
  }
  const examples = capabilities.flatMap(({ name, exampleQueries }) =>
    exampleQueries.map((intent) => ({ intent, expect: [name] })),
  );
  if (examples.length >= 100) {
    const bare = capabilities.map((capability) => ({ ...capability, exampleQueries: [] }));
    variants.push({ ...set, variant: "bare", capabilities: bare, queries: examples });
  }
  return variants;
}

/** A set as it is measured: by intent alone, and with params if it has any. */
export function modesOf(set) {
  const modes = [{ ...withoutParams(set), mode: "intent" }];
  return set.queries.some(({ params }) => params) ? [...modes, { ...set, mode: "params" }] : modes;
}

export function score(trials, weights, thresholds = routingSettings.parse({})) {
  const routed = trials.map((trial) => ({
    ...trial,
    routing: decide(standingsOf(trial.shortlist, weights), trial.query, thresholds),
    elapsedMs: 0,
  }));
  return measure(routed);
}

export function row({ name, variant, mode }, metrics) {
  const shares = ["top_1", "top_5", "precision", "coverage", "refused", "calibration_error", "bm25"].map((key) =>
    typeof metrics[key] !== "number" ? "" : (100 * metrics[key]).toFixed(1),
  );
  return `| ${[variant ? `${name}, ${variant}` : name, mode, ...shares].join(" | ")} |`;
}

export const HEADER = `| set | given | top-1 | top-5 | precision | coverage | refused | calibration error | BM25 top-1 |
| --- | --- | --: | --: | --: | --: | --: | --: | --: |`;
