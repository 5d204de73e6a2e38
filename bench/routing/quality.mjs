// The ranking figures of docs/routing-quality.md, with every capability runnable. After `npm run build`:
//   node bench/routing/quality.mjs SETS_FOLDER [--model none] [--threshold 0.9]...
import { parseArgs } from "node:util";
import { routingSettings } from "#built/routing/settings.js";
import { WITH_MODEL, WORDS_ONLY } from "#built/routing/weights.js";
import {
  embedSets,
  HEADER,
  modesOf,
  projectPath,
  readSets,
  readShop,
  row,
  runTrials,
  score,
  variantsOf,
} from "../../scripts/routing/trials.mjs";
import { bm25Top1 } from "./bm25.mjs";

const SHOP_FILES = ["shop-requests", "shop-requests-later", "shop-requests-independent"];
const defaults = routingSettings.parse({});
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    model: { type: "string", default: "default" },
    threshold: { type: "string", multiple: true, default: [String(defaults.match_threshold)] },
  },
});
const folders = [...positionals, projectPath("scripts/routing/sets")];
const sets = [...(await Promise.all(folders.map(readSets))).flat(), ...(await Promise.all(SHOP_FILES.map(readShop)))];
const embedded = await embedSets(sets, values.model);
const tables = values.threshold.map((threshold) => ({ match_threshold: Number(threshold), rows: [] }));
for (const variant of sets.flatMap(variantsOf).flatMap(modesOf)) {
  const trials = await runTrials(variant, embedded);
  const bm25 = variant.mode === "intent" ? bm25Top1(variant) : null;
  for (const { match_threshold, rows } of tables) {
    const metrics = score(trials, embedded ? WITH_MODEL : WORDS_ONLY, { ...defaults, match_threshold });
    rows.push(row(variant, { ...metrics, bm25 }));
  }
}
for (const { match_threshold, rows } of tables) {
  console.log(
    [`${embedded?.model.name ?? "words"}, match_threshold ${match_threshold}`, HEADER, ...rows, ""].join("\n"),
  );
}
