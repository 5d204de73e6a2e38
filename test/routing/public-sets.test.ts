import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";

const node = (...args: string[]) => promisify(execFile)(process.execPath, args);
const lines = (...rows: unknown[]): string => rows.map((row) => JSON.stringify(row)).join("\n");

const oven = (type: string) => ({ type: "dict", properties: { heat: { type }, fan: { type: "any" } } });
const question = (id: string, content: string, type: string, before: object[] = []) => ({
  id,
  question: [[...before, { role: "user", content }]],
  function: [{ name: "oven.set", description: "Heat the oven", parameters: oven(type) }],
});
const answer = (id: string, heat: unknown) => ({ id, ground_truth: [{ "oven.set": { heat: [heat], fan: ["", 1] } }] });
const sealQuery = (query: string, ...calls: object[]) => ({
  query,
  calling: calls.map((parameters) => ({ api: "water plants", parameters })),
});

/** Made-up rows, in the formats of the real files. */
const UPSTREAM = {
  "MetaTool/dataset/plugin_des.json": JSON.stringify({ "Maps&Roads": "Plan a route", Tides: "Tell the tides" }),
  "MetaTool/dataset/data/all_clean_data.csv":
    'Query,Tool\r\n"Go to ""Bay"", then\nhome",Maps&Roads\r\n Is the ford open?,Tides\r\nIs the ford open?,Maps&Roads\r\n',
  "oos-eval/data/domains.json": JSON.stringify({ garden: ["mow_lawn"] }),
  "oos-eval/data/data_oos_plus.json": JSON.stringify({
    train: [["cut the grass", "mow_lawn"]],
    val: ["cut the grass", "trim the lawn"].map((text) => [text, "mow_lawn"]),
    oos_train: [["tune my cello", "oos"]],
    oos_val: [],
  }),
  "1.0/data/zh-CN.jsonl": lines(
    { partition: "train", intent: "alarm_set", utt: "六点半叫我" },
    { partition: "dev", intent: "alarm_set", utt: "午睡后叫我" },
    { partition: "train", intent: "iot_coffee", utt: "来杯浓的" },
    { partition: "test", intent: "alarm_set", utt: "天亮叫我" },
  ),
  "bfcl_eval/data/BFCL_v4_live_simple.json": lines(question("a", "Make it hot", "string")),
  "bfcl_eval/data/possible_answer/BFCL_v4_live_simple.json": lines(answer("a", "hot")),
  "bfcl_eval/data/BFCL_v4_live_multiple.json": lines(
    question("b", "Heat to 180", "float"),
    question("c", "Heat to 200", "float", [{ role: "system", content: "Be brief" }]),
  ),
  "bfcl_eval/data/possible_answer/BFCL_v4_live_multiple.json": lines(answer("b", 180), answer("c", 200)),
  "Seal-Tools/Seal-Tools_Dataset/tool.jsonl": lines({
    api_name: "water plants",
    api_description: "Water a bed",
    field: "Garden/Beds",
    parameters: { bed: { type: "int", examples: "1, 2" } },
    required: ["bed"],
  }),
  "Seal-Tools/Seal-Tools_Dataset/dev.jsonl": lines(sealQuery("Water bed 1", { bed: 1 })),
  "Seal-Tools/Seal-Tools_Dataset/test_in_domain.jsonl": lines(sealQuery("Water bed two", { bed: "two" })),
  "Seal-Tools/Seal-Tools_Dataset/test_out_domain.jsonl": lines(sealQuery("Water both", { bed: 1 }, { bed: 2 })),
};

const QUERIES = {
  toole: [
    { intent: 'Go to "Bay", then\nhome', expect: ["Maps_Roads"] },
    { intent: "Is the ford open?", expect: ["Tides", "Maps_Roads"] },
  ],
  clinc150: [
    { intent: "trim the lawn", expect: ["mow_lawn"] },
    { intent: "tune my cello", expect: [] },
  ],
  "massive-zh": [
    { intent: "午睡后叫我", expect: ["alarm_set"] },
    { intent: "来杯浓的", expect: [] },
  ],
  "bfcl-live": [
    { intent: "Make it hot", expect: ["oven.set"] },
    { intent: "Heat to 180", params: { heat: 180 }, expect: ["oven.set"] },
  ],
  "seal-tools": [
    { intent: "Water bed 1", params: { bed: 1 }, expect: ["water_plants"] },
    { intent: "Water bed two", expect: ["water_plants"] },
  ],
};

const folder = mkdtempSync(join(tmpdir(), "reach-public-sets-"));
afterAll(() => rmSync(folder, { recursive: true }));
beforeAll(async () => {
  for (const [path, text] of Object.entries(UPSTREAM)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
  await node("scripts/routing/build-sets.mjs", folder, join(folder, "sets"));
});

test.each(Object.entries(QUERIES))("%s is built from files in its authors' format", (name, expected) => {
  const built = readFileSync(join(folder, "sets", name, "queries.jsonl"), "utf8")
    .trim()
    .split("\n");
  expect(new Set(built.map((line) => JSON.parse(line)))).toEqual(new Set<unknown>(expected));
});

test("the fitting script finds the router's modules, which the type checker does not check for it", async () => {
  await expect(node("scripts/routing/fit.mjs")).rejects.toThrow("Give the folder of the labelled sets");
});
