// Fits src/routing/weights.ts. After `npm run build`:  node scripts/routing/fit.mjs SETS_FOLDER [--held-out | --compare]
// With either flag it writes nothing. --held-out measures each set with weights that were fitted without it, and
// --compare measures each set with the shipped weights and then with newly fitted ones.
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { WITH_MODEL } from "#built/routing/weights.js";
import { fitterOf, gather } from "./training.mjs";
import { embedSets, HEADER, modesOf, projectPath, readSets, row, runTrials, score, variantsOf } from "./trials.mjs";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { "held-out": { type: "boolean" }, compare: { type: "boolean" } },
});
if (positionals.length !== 1)
  throw new Error("Give the folder of the labelled sets; docs/routing-quality.md names them.");
const sets = [...(await readSets(positionals[0])), ...(await readSets(projectPath("scripts/routing/sets")))];

if (values["held-out"]) {
  const embedded = await embedSets(sets, "default");
  const fit = fitterOf(await gather(sets, embedded));
  console.log(HEADER);
  for (const set of sets) {
    const weights = fit(set.name);
    for (const variant of variantsOf(set).flatMap(modesOf))
      console.log(row(variant, score(await runTrials(variant, embedded), weights)));
  }
} else if (values.compare) {
  const embedded = await embedSets(sets, "default");
  const refitted = fitterOf(await gather(sets, embedded))();
  console.log(HEADER);
  for (const variant of sets.flatMap(variantsOf).flatMap(modesOf)) {
    const trials = await runTrials(variant, embedded);
    for (const [label, weights] of Object.entries({ shipped: WITH_MODEL, refitted }))
      console.log(row({ ...variant, mode: `${variant.mode}, ${label}` }, score(trials, weights)));
  }
} else {
  const declare = async (name, model) => {
    const weights = fitterOf(await gather(sets, await embedSets(sets, model)))();
    return `export const ${name}: Weights = ${JSON.stringify(weights, null, 2)
      .replaceAll('"', "")
      .replace(/([\d}])\n/g, "$1,\n")};\n`;
  };
  const head =
    '// Written by scripts/routing/fit.mjs; do not edit.\n// biome-ignore-all lint/suspicious/noApproximativeNumericConstant: fitted values\nimport type { Weights } from "./race.js";\n';
  const parts = [head, await declare("WITH_MODEL", "default"), await declare("WORDS_ONLY", "none")];
  writeFileSync(projectPath("src/routing/weights.ts"), parts.join("\n"));
}
