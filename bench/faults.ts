// The long fault run: npx tsx bench/faults.ts --stores cluster --calls 100000 --faults 100 --seed 1
import { Command, Option } from "commander";
import { RULES } from "../test/faults/checker.js";
import { type RunOptions, runFaults } from "../test/faults/run.js";

const options = new Command()
  .addOption(new Option("--stores <set>").choices(["embedded", "cluster"]).default("embedded"))
  .option("--calls <n>", "calls to have acknowledged", Number, 100_000)
  .option("--faults <n>", "faults to inflict", Number, 100)
  .option("--seed <n>", "fixes the calls and the faults", Number, 1)
  .option("--workers <n>", "calls that each of the two callers has on their way", Number, 64)
  .parse()
  .opts<RunOptions>();

if (options.calls < 50 * options.faults) throw new Error("Give at least 50 calls for each fault");

const begun = performance.now();
const { violations, savedIn, ...figures } = await runFaults(options);
const seconds = Math.round((performance.now() - begun) / 1000);
const unknownShare = `${((100 * figures.unknown) / figures.calls).toFixed(2)}%`;
console.log({ stores: options.stores, seed: options.seed, seconds, ...figures, unknownShare });
for (const [rule, text] of Object.entries(RULES)) {
  const ids = violations.filter((violation) => violation.rule === rule).map(({ id }) => id);
  console.log(ids.length === 0 ? `held    ${text}` : `BROKEN  ${text}: ${ids.length} times, as by ${ids.slice(0, 3)}`);
}
if (savedIn) {
  console.log(`The history is in ${savedIn}`);
  process.exitCode = 1;
}
