// Turns labelled sets into shortlists, with the router's own code. Vectors are kept on disk between runs.
import { mkdirSync, readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Catalogue } from "#built/routing/catalogue.js";
import { decide, standingsOf } from "#built/routing/decide.js";
import { EmbeddingQueue } from "#built/routing/embedding-queue.js";
import { createEntry, phraseOf } from "#built/routing/entry.js";
import { EVAL_TENANT, readLabelledSet } from "#built/routing/eval/labelled.js";
import { measure } from "#built/routing/eval/metrics.js";
import { openModel } from "#built/routing/model/open-model.js";
import { excludedBy } from "#built/routing/narrow.js";
import { recall } from "#built/routing/recall.js";
import { routingSettings } from "#built/routing/settings.js";
import { TenantVectors } from "#built/routing/tenant-vectors.js";
import { embeddedTexts, essence, textsOf } from "#built/routing/texts.js";
import { openSqliteVectors } from "#built/stores/embedded/vectors.js";
import { createLogger } from "#built/telemetry/log.js";

export const projectPath = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Each folder below `parent` holds a capabilities.jsonl and a queries.jsonl. */
export async function readSets(parent) {
  const sets = [];
  for (const folder of readdirSync(parent, { withFileTypes: true })) {
    if (!folder.isDirectory()) continue;
    const file = (name) => join(parent, folder.name, `${name}.jsonl`);
    sets.push({ name: folder.name, ...(await readLabelledSet(file("capabilities"), file("queries"))) });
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
  const texts = sets.flatMap(({ capabilities, queries }) => [
    ...capabilities.map(textsOf).flatMap(embeddedTexts),
    ...queries.map(({ intent }) => essence(intent)),
  ]);
  const embedded = await new TenantVectors(EVAL_TENANT, new EmbeddingQueue(model, 1), store, createLogger("warn")).load(
    texts,
  );
  await Promise.all([model.close(), store.close()]);
  return { ...embedded, model };
}

export async function runTrials(set, embedded) {
  const catalogue = new Catalogue();
  for (const capability of set.capabilities) catalogue.put(createEntry(capability, textsOf(capability), embedded));
  const trials = [];
  for (const labelled of set.queries) {
    const query = set.toRouteQuery(labelled);
    const text = essence(query.intent);
    const phrase = phraseOf(text, embedded?.vectors.get(text), embedded?.mainDimensions);
    const shortlist = await recall(catalogue, phrase, { ...query, exclusions: excludedBy(query) }, embedded?.model);
    trials.push({ ...labelled, query, shortlist });
  }
  return trials;
}

export const withoutParams = (set) => ({ ...set, queries: set.queries.map(({ params: _, ...query }) => query) });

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

export function row({ name, mode }, metrics) {
  const shares = ["top_1", "top_5", "precision", "coverage", "refused", "calibration_error"].map((key) =>
    metrics[key] === null ? "" : (100 * metrics[key]).toFixed(1),
  );
  return `| ${[name, mode, ...shares].join(" | ")} |`;
}

export const HEADER = `| set | given | top-1 | top-5 | precision | coverage | refused | calibration error |
| --- | --- | --: | --: | --: | --: | --: | --: |`;
