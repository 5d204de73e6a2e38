// Steady calls with retention at work, to see that memory, descriptors and the database level off:
//   tsx bench/soak.ts [--minutes 20] [--rate 500]
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { h2load } from "./support/load.js";
import { benchmark, memoryMiB, PARAMS, startEcho, startSubject } from "./support/setup.js";

const { values: flags } = parseArgs({
  options: { minutes: { type: "string", default: "20" }, rate: { type: "string", default: "500" } },
});
const KEPT_MINUTES = 2;

await benchmark(async () => {
  const days = KEPT_MINUTES / 1440;
  const reach = await startSubject(await startEcho(), {
    config: { retention: { receipts_days: days, audit_days: days } },
  });
  const load = { headers: reach.headers, body: JSON.stringify({ capability: "echo", params: PARAMS }) };
  const rate = Number(flags.rate) / 2;
  console.log(
    "| minute | calls ended | errors | memory MiB | descriptors | database MiB |\n| --- | --- | --- | --- | --- | --- |",
  );
  for (let minute = 1; minute <= Number(flags.minutes); minute++) {
    const send = (path: string) => h2load({ ...load, url: reach.url + path }, 60, rate);
    const samples = await Promise.all([send("/v1/invoke"), send("/v1/dispatch")]);
    const files = readdirSync(reach.dataDir).filter((name) => name.startsWith("ledger.db"));
    const bytes = files.reduce((sum, name) => sum + statSync(join(reach.dataDir, name)).size, 0);
    const row = [
      minute,
      await reach.metric('reach_calls_ended_total{status="success"}'),
      samples.reduce((sum, { errors }) => sum + errors, 0),
      memoryMiB(reach.pid()),
      readdirSync(`/proc/${reach.pid()}/fd`).length,
      Math.round(bytes / 2 ** 20),
    ];
    console.log(`| ${row.join(" | ")} |`);
  }
});
