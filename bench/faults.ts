// The long fault run: npx tsx bench/faults.ts --stores cluster --calls 300000 --faults 300 --seed 1
import { Command, Option } from "commander";
import { RULES } from "../test/faults/rules/rules.js";
import { type RunOptions, runFaults } from "../test/faults/run.js";

const options = new Command()
  .addOption(new Option("--stores <set>").choices(["embedded", "cluster"]).default("embedded"))
  .option("--calls <n>", "calls to have acknowledged", Number, 100_000)
  .option("--faults <n>", "faults to inflict", Number, 100)
  .option("--kinds <pattern>", "only the kinds of fault that match, such as freeze|postgres", (text) => RegExp(text))
  .option("--seed <n>", "fixes the calls and the faults", Number, 1)
  .option("--workers <n>", "calls that each of the two callers has on their way", Number, 64)
  .option("--keep", "keep the history even if no rule is broken")
  .parse()
  .opts<RunOptions & { faults: number }>();

if (options.calls < 50 * options.faults) throw new Error("Give at least 50 calls for each fault");

const begun = performance.now();
const seconds = (): number => Math.round((performance.now() - begun) / 1000);
const onProgress = (text: string): void => console.error(`${seconds()} s: ${text}`);
const { violations, savedIn, ...figures } = await runFaults({ ...options, onProgress });
console.log({ stores: options.stores, seed: options.seed, seconds: seconds(), ...figures });
for (const [rule, text] of Object.entries(RULES)) {
  const ids = violations.filter((violation) => violation.rule === rule).map(({ id }) => id);
  console.log(ids.length === 0 ? `held    ${text}` : `BROKEN  ${text}: ${ids.length} times, as by ${ids.slice(0, 3)}`);
}
const share = ({ calls, unknown }: typeof figures.withCheck): string => `${((100 * unknown) / calls).toFixed(3)}%`;
console.log(
  `Left unknown: ${share(figures.withCheck)} with a check (target: under 0.1%), ${share(figures.withoutCheck)} without`,
);
if (savedIn) console.log(`The history is in ${savedIn}`);
if (violations.length > 0) process.exitCode = 1;
