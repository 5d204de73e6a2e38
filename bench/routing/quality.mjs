// The figures of docs/routing-quality.md. After `npm run build`:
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
} from "../../scripts/routing/trials.mjs";

const SHOP_FILES = [
  "shop-requests",
  "shop-requests-later",
  "shop-requests-independent",
  "shop-actions",
  "shop-actions-unseen",
];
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
for (const variant of sets.flatMap(modesOf)) {
  const trials = await runTrials(variant, embedded);
  for (const { match_threshold, rows } of tables) {
    rows.push(row(variant, score(trials, embedded ? WITH_MODEL : WORDS_ONLY, { ...defaults, match_threshold })));
  }
}
for (const { match_threshold, rows } of tables) {
  console.log(
    [`${embedded?.model.name ?? "words"}, match_threshold ${match_threshold}`, HEADER, ...rows, ""].join("\n"),
  );
}
