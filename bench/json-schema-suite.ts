// Runs the required cases of the JSON Schema Test Suite through Reach's loader and validator:
//   npx tsx bench/json-schema-suite.ts FOLDER [--cases]
// FOLDER is the suite's root, which holds tests/. With --cases it also names each case that does not agree.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { Refusal } from "../src/base/errors.js";
import { type Json, type JsonObject, parseJson, stringifyJson } from "../src/base/json.js";
import { loadFiles } from "../src/declarations/load.js";
import { createValidator } from "../src/declarations/schema.js";

const DRAFTS = {
  draft4: "http://json-schema.org/draft-04/schema#",
  draft6: "http://json-schema.org/draft-06/schema#",
  draft7: "http://json-schema.org/draft-07/schema#",
  "draft2019-09": "https://json-schema.org/draft/2019-09/schema",
  "draft2020-12": "https://json-schema.org/draft/2020-12/schema",
};

interface Group {
  description: string;
  schema: JsonObject | boolean;
  tests: { description: string; data: Json; valid: boolean }[];
}

interface Outcome {
  verdict: "agree" | "refused" | "differ";
  cause?: string;
  name: string;
}

/** Returns the schema as Reach would store it, or the reason why Reach refuses it. */
function load(schema: Group["schema"], $schema: string): JsonObject | string {
  // The suite names the draft by its folder and Reach by `$schema`, which a boolean schema has no room for.
  const declared = { $schema, ...(typeof schema === "boolean" ? { allOf: [schema] } : schema) };
  // An output schema may describe any value, while an input schema must describe an object.
  const text = stringifyJson({ name: "case", description: "A case of the suite", output_schema: declared });
  try {
    return loadFiles([{ name: "case.json", text }]).declarations[0]?.offer.outputSchema as JsonObject;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return error.message.replace(/^\S+ \S+ (".*?" )?/, "").split(/[;\n]/)[0] as string;
  }
}

function runGroup({ description, schema, tests }: Group, draft: keyof typeof DRAFTS, file: string): Outcome[] {
  const loaded = load(schema, DRAFTS[draft]);
  return tests.map((test) => {
    const name = `${draft}/${file}: ${description}: ${test.description}`;
    if (typeof loaded === "string") return { verdict: "refused", cause: loaded, name };
    const accepted = createValidator(loaded)(test.data).length === 0;
    if (accepted === test.valid) return { verdict: "agree", name };
    const cause = `${file}: Reach ${accepted ? "accepts an invalid" : "rejects a valid"} value`;
    return { verdict: "differ", cause, name };
  });
}

const { values, positionals } = parseArgs({ allowPositionals: true, options: { cases: { type: "boolean" } } });
const [root] = positionals;
if (!root || !existsSync(join(root, "tests")))
  throw new Error("Give the suite's folder, which holds tests/; docs/benchmarks.md says how to get it.");

// The optional cases are in subfolders, which are not read.
const outcomes = (Object.keys(DRAFTS) as (keyof typeof DRAFTS)[]).flatMap((draft) =>
  readdirSync(join(root, "tests", draft))
    .filter((file) => file.endsWith(".json"))
    .flatMap((file) => {
      const groups = parseJson(readFileSync(join(root, "tests", draft, file), "utf8")) as unknown as Group[];
      return groups.flatMap((group) => runGroup(group, draft, file));
    }),
);

console.log(`${outcomes.length} required cases`);
for (const verdict of ["agree", "refused", "differ"]) {
  const own = outcomes.filter((outcome) => outcome.verdict === verdict);
  console.log(`${verdict}: ${own.length}`);
  for (const cause of new Set(own.flatMap((outcome) => outcome.cause ?? []))) {
    const cases = own.filter((outcome) => outcome.cause === cause);
    console.log(`${String(cases.length).padStart(6)}  ${cause}`);
    if (values.cases) for (const { name } of cases) console.log(`          ${name}`);
  }
}
