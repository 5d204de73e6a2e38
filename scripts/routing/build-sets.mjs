// Builds the five public sets from their authors' files, which docs/routing-quality.md says how to download.
// After `npm run build`:  node scripts/routing/build-sets.mjs UPSTREAM_FOLDER SETS_FOLDER [SET]...
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readLabelledSet } from "#built/routing/eval/labelled.js";
import { PUBLIC_SETS } from "./public-sets.mjs";

const [upstream, target, ...chosen] = process.argv.slice(2);
const known = Object.keys(PUBLIC_SETS);
if (!target || chosen.some((name) => !known.includes(name)))
  throw new Error(
    `Give the folder of the downloads, a folder to write to, and optionally some of ${known.join(", ")}.`,
  );

for (const name of chosen.length > 0 ? chosen : known) {
  const set = PUBLIC_SETS[name](upstream);
  mkdirSync(join(target, name), { recursive: true });
  const files = ["capabilities", "queries"].map((kind) => {
    const file = join(target, name, `${kind}.jsonl`);
    writeFileSync(file, set[kind].map((line) => `${JSON.stringify(line)}\n`).join(""));
    return file;
  });
  // Reading them back proves that Reach accepts every declaration, and that every label names one.
  const { capabilities, queries } = await readLabelledSet(...files);
  console.log(`${name}: ${capabilities.length} capabilities, ${queries.length} queries`);
}
