// What masks cost: npx tsx bench/masks.ts [--only results,calls] [--rounds 7] [--seconds 5]

import { parseArgs } from "node:util";
import { createMasker } from "../src/access/masks/masker.js";
import { DETECTOR_NAMES, type DetectorName } from "../src/declarations/masks.js";
import { interleave, median, rate, verdict } from "./support/load.js";
import { runGroups, startSubject } from "./support/setup.js";

const { values: flags } = parseArgs({
  options: {
    only: { type: "string" },
    rounds: { type: "string", default: "7" },
    seconds: { type: "string", default: "5" },
  },
});

const RESULT_BYTES = 100_000;
const WARM_UP_RUNS = 100;
const RUNS = 300;

const ROWS: Record<string, (at: number) => object> = {
  "no hits": (at) => ({
    id: at,
    title: "Quarterly report of the northern warehouse",
    note: "货物已经送达仓库，等待验收",
    status: "open",
  }),
  "digit-heavy": (at) => ({
    order: `2026${100_000_000_000 + at * 7919}`,
    created: 1_798_761_600_000 + at,
    id: String(4_873_000_000_000_000_000n + BigInt(at * 7919)),
    amount: at * 1.25,
    day: "2026-11-03 08:15:30",
  }),
  "many hits": (at) => ({
    name: `员工${at}`,
    email: `user${at}@example.com`,
    mobile: `138${10_000_000 + at * 7919}`,
    salary: 9000 + at,
    note: "Joined the northern warehouse team",
  }),
};

const MASKS: Record<string, { detect: DetectorName[]; fields: string[] }> = {
  "email and cn_mobile": { detect: ["email", "cn_mobile"], fields: [] },
  "all seven detectors": { detect: [...DETECTOR_NAMES], fields: [] },
  "all seven and a field": { detect: [...DETECTOR_NAMES], fields: ["salary"] },
};

function resultOf(row: (at: number) => object): string {
  const rows: object[] = [];
  for (let bytes = 0; bytes < RESULT_BYTES; bytes += Buffer.byteLength(JSON.stringify(rows.at(-1))) + 1)
    rows.push(row(rows.length));
  return JSON.stringify(rows);
}

async function results(): Promise<void> {
  console.log("| mask | result of 100 KB | values hidden | median ms |\n| --- | --- | --- | --- |");
  let slowest = 0;
  for (const [maskName, mask] of Object.entries(MASKS)) {
    const masker = createMasker([{ ...mask, patterns: {} }]);
    for (const [shape, row] of Object.entries(ROWS)) {
      const json = resultOf(row);
      const tally = new Map<string, number>();
      masker.json(json, tally);
      const hidden = [...tally.values()].reduce((sum, count) => sum + count, 0);
      if (hidden > 0 !== (shape === "many hits")) throw new Error(`${hidden} values were hidden in "${shape}".`);
      const times = Array.from({ length: WARM_UP_RUNS + RUNS }, () => {
        const start = performance.now();
        // Measuring it makes V8 join the pieces, as sending it would.
        Buffer.byteLength(masker.json(json, new Map()));
        return performance.now() - start;
      });
      const ms = median(times.slice(WARM_UP_RUNS));
      slowest = Math.max(slowest, ms);
      console.log(`| ${maskName} | ${shape} | ${hidden} | ${ms.toFixed(2)} |`);
    }
  }
  verdict("The slowest, in ms", slowest, "at most", 2);
}

/** One server under each policy in turn, since two processes differ by more than what is measured. */
async function calls(tool: string): Promise<void> {
  const reach = await startSubject(tool);
  const under =
    (capability: string | undefined, expected = '"status":"success"') =>
    async (seconds: number) => {
      const masks = capability ? [{ capability, detect: DETECTOR_NAMES, fields: ["quantity"] }] : [];
      await reach.operator.apply({ policy: { masks } });
      return reach.invoke(seconds, { expected });
    };
  const [none, others, called] = ["no mask", "a mask on other capabilities", "a mask on the called one"] as const;
  const contenders = { [none]: under(undefined), [others]: under("hr.*"), [called]: under("echo", '"masked":') };
  const medians = await interleave(contenders, Number(flags.rounds), Number(flags.seconds));
  verdict(`With ${others}, of the rate with none`, rate(medians[others], medians[none]), "at least", 0.98);
  console.log(`\nWith ${called}, of the rate with none: ${rate(medians[called], medians[none]).toFixed(2)}`);
}

await runGroups({ results, calls }, flags.only);
