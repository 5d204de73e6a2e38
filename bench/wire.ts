// Checks the requests that Reach makes for imported OpenAPI documents. It makes calls from each document's schemas and
// examples and sends them to a mock, where express-openapi-validator checks each request against the document.
// The importer was corrected against the documents of these GitHub repositories, so others may still show faults:
// kubernetes-client/go, stripe/openapi, box/box-openapi, goharbor/harbor, slackapi/slack-api-specs, qdrant/qdrant,
// swagger-api/swagger-petstore, Redocly/museum-openapi-example, Adyen/adyen-openapi and OAI/learn.openapis.org.
import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { parseArgs } from "node:util";
import { runOracle } from "./wire/oracle.js";

const LEAST_PASSING = 0.995;

const { values, positionals } = parseArgs({
  options: { seed: { type: "string", default: "1" }, only: { type: "string", default: "" } },
  allowPositionals: true,
});
if (positionals.length === 0) {
  console.error("Usage: npx tsx bench/wire.ts FOLDER|DOCUMENT... [--seed N] [--only TEXT]");
  process.exit(2);
}
const documentsIn = (folder: string): string[] =>
  readdirSync(folder).flatMap((name) => (/\.(ya?ml|json)$/.test(name) ? join(folder, name) : []));

const total = { operations: 0, passed: 0, refused: 0, wrong: 0, requests: 0, "refused calls": 0 };
const rows: Record<string, typeof total> = {};
for (const path of positionals.flatMap((it) => (statSync(it).isDirectory() ? documentsIn(it) : it))) {
  const { operations, refused, faults, requests, refusedCalls } = await runOracle(path, {
    seed: Number(values.seed),
    select: (all) => all.filter(({ label }) => label.includes(values.only)),
  });
  const name = basename(path);
  for (const [label, reason] of refused) console.log(`${name}: ${label} is refused at import: ${reason}`);
  for (const [label, fault] of faults) console.log(`${name}: ${label} ${fault.slice(0, 300)}`);
  const passed = operations - refused.size - faults.size;
  const row = {
    operations,
    passed,
    refused: refused.size,
    wrong: faults.size,
    requests,
    "refused calls": refusedCalls,
  };
  rows[name] = row;
  for (const key of Object.keys(total) as (keyof typeof total)[]) total[key] += row[key];
}
console.table({ ...rows, total });
process.exitCode = total.wrong === 0 && total.passed / total.operations >= LEAST_PASSING ? 0 : 1;
