// Converts each public data set to capabilities and labelled queries.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createValidator } from "#built/declarations/schema.js";

const SEED = "1";
const EXAMPLES = 10;
const QUERIES = 2000;
const BFCL_QUERIES = 621;
const SEAL_QUERIES = 247;

const readText = (...path) => readFileSync(join(...path), "utf8");
const readJson = (...path) => JSON.parse(readText(...path));
const readLines = (...path) =>
  readText(...path)
    .split("\n")
    .flatMap((line) => (line.trim() ? [JSON.parse(line)] : []));
const mapValues = (object, convert) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, convert(value)]));

/** Orders the queries by a seeded hash of their text, so a sample is the same on every machine. */
function sample(queries, count = queries.length) {
  return queries
    .map((query) => ({ query, hash: createHash("sha256").update(SEED).update(query.intent).digest("hex") }))
    .sort((a, b) => (a.hash < b.hash ? -1 : 1))
    .slice(0, Math.max(count, 0))
    .map(({ query }) => query);
}

/** Keeps one query for each text that is not among `taken`. A text with several labels accepts them all. */
function distinct(queries, taken = []) {
  const byText = new Map();
  for (const query of queries) {
    const intent = query.intent.trim();
    const first = byText.get(intent) ?? query;
    byText.set(intent, { ...first, intent, expect: [...new Set([...first.expect, ...query.expect])] });
  }
  for (const text of ["", ...taken]) byText.delete(text);
  return [...byText.values()];
}

function examplesOf(name, queries) {
  const own = distinct(queries.filter(({ expect }) => expect.includes(name)));
  return sample(own, EXAMPLES).map(({ intent }) => intent);
}

/** Leaves out params that are empty, or that do not fit the schema of the first expected capability. */
function withFittingParams(queries, capabilities) {
  const schemas = new Map(capabilities.map(({ name, input_schema }) => [name, input_schema]));
  return queries.map(({ intent, params, expect }) => {
    const schema = { ...schemas.get(expect[0]), additionalProperties: false };
    const fits = Object.keys(params).length > 0 && createValidator(schema)(params).length === 0;
    return { intent, ...(fits && { params }), expect };
  });
}

function toole(upstream) {
  const folder = join(upstream, "MetaTool/dataset");
  const nameOf = (tool) => tool.replace("&", "_");
  // The columns are Query, which may be quoted and span lines, and Tool.
  const [, ...rows] = readText(folder, "data/all_clean_data.csv").matchAll(/^(?:"((?:[^"]|"")*)"|([^,\n]*)),(.+)$/gm);
  const queries = rows.map(([, quoted, plain, tool]) => ({
    intent: plain ?? quoted.replaceAll('""', '"'),
    expect: [nameOf(tool)],
  }));
  const tools = Object.entries(readJson(folder, "plugin_des.json"));
  return {
    capabilities: tools.map(([tool, description]) => ({ name: nameOf(tool), description })),
    queries: sample(distinct(queries), QUERIES),
  };
}

function clinc150(upstream) {
  const folder = join(upstream, "oos-eval/data");
  const { train, val, oos_train, oos_val } = mapValues(readJson(folder, "data_oos_plus.json"), (pairs) =>
    pairs.map(([intent, label]) => ({ intent, expect: label === "oos" ? [] : [label] })),
  );
  const capabilities = Object.entries(readJson(folder, "domains.json")).flatMap(([domain, names]) =>
    names.map((name) => ({
      name,
      description: name.replaceAll("_", " "),
      example_queries: examplesOf(name, train),
      domain,
    })),
  );
  const examples = capabilities.flatMap(({ example_queries }) => example_queries);
  const queries = distinct([...val, ...oos_val, ...oos_train], examples);
  const outOfScope = queries.filter(({ expect }) => expect.length === 0);
  const inScope = queries.filter(({ expect }) => expect.length > 0);
  return { capabilities, queries: sample([...sample(inScope, QUERIES - outOfScope.length), ...outOfScope]) };
}

/** Eight of its 60 intents are not declared, so that their utterances are out of scope. */
function massiveZh(upstream) {
  const isDeclared = (intent) => !/^(cooking_|social_|takeaway_|iot_cleaning|iot_coffee)/.test(intent);
  const rows = readLines(upstream, "1.0/data/zh-CN.jsonl");
  const [train, dev] = ["train", "dev"].map((name) =>
    rows
      .filter(({ partition }) => partition === name)
      .map(({ utt, intent }) => ({ intent: utt, expect: isDeclared(intent) ? [intent] : [] })),
  );
  const capabilities = [...new Set(train.flatMap(({ expect }) => expect))].map((name) => ({
    name,
    description: name.replaceAll("_", " "),
    example_queries: examplesOf(name, train),
    domain: name.split("_")[0],
  }));
  const examples = capabilities.flatMap(({ example_queries }) => example_queries);
  const queries = distinct(dev, examples);
  const spare = distinct(train, [...examples, ...queries.map(({ intent }) => intent)]);
  return { capabilities, queries: sample([...queries, ...sample(spare, QUERIES - queries.length)], QUERIES) };
}

const JSON_TYPES = { dict: "object", tuple: "array", float: "number", str: "string", int: "integer", bool: "boolean" };

/** BFCL and Seal-Tools name types as Python does. */
function toJsonSchema({ type, ...schema }) {
  return {
    ...(type !== "any" && { type: JSON_TYPES[type] ?? type }),
    ...schema,
    ...(schema.properties && { properties: mapValues(schema.properties, toJsonSchema) }),
    ...(schema.items && { items: toJsonSchema(schema.items) }),
    ...(typeof schema.examples === "string" && { examples: schema.examples.split(", ") }),
  };
}

/** BFCL lists the accepted values of each argument. An empty string among them means that it may be left out. */
function firstAccepted(value) {
  if (Array.isArray(value)) return value.map(firstAccepted);
  if (value === null || typeof value !== "object") return value;
  const needed = Object.entries(value)
    .map(([name, accepted]) => [name, [accepted].flat()])
    .filter(([, accepted]) => accepted.length > 0 && !accepted.includes(""));
  return Object.fromEntries(needed.map(([name, [first]]) => [name, firstAccepted(first)]));
}

/** Pools the functions of all questions by name. Where a name has several definitions, the most called one is kept. */
function bfclLive(upstream) {
  const folder = join(upstream, "bfcl_eval/data");
  const files = ["BFCL_v4_live_simple.json", "BFCL_v4_live_multiple.json"];
  const answers = new Map(
    files
      .flatMap((file) => readLines(folder, "possible_answer", file))
      .map(({ id, ground_truth }) => [id, ground_truth]),
  );
  // This name differs from another only by case, which Reach does not allow.
  const nameOf = (name) => (name === "get_parcel_state" ? `${name}-2` : name);
  const calls = new Map();
  const asked = [];
  for (const { id, question, function: offered } of files.flatMap((file) => readLines(folder, file))) {
    const [[called, accepted]] = Object.entries(answers.get(id)[0]);
    for (const definition of offered) {
      const text = JSON.stringify(definition);
      calls.set(text, (calls.get(text) ?? 0) + Number(definition.name === called));
    }
    const [messages] = question;
    if (messages.every(({ role }) => role === "user"))
      asked.push({ intent: messages[0].content, params: firstAccepted(accepted), expect: [nameOf(called)] });
  }
  const kept = new Map();
  for (const [text] of [...calls].sort((a, b) => b[1] - a[1])) {
    const { name, description, parameters } = JSON.parse(text);
    if (!kept.has(name)) kept.set(name, { name: nameOf(name), description, input_schema: toJsonSchema(parameters) });
  }
  const capabilities = [...kept.values()];
  const queries = sample(distinct(asked), BFCL_QUERIES);
  return { capabilities, queries: withFittingParams(queries, capabilities) };
}

/** Only the queries that a single call answers are used. */
function sealTools(upstream) {
  const folder = join(upstream, "Seal-Tools/Seal-Tools_Dataset");
  const nameOf = (api) => api.replaceAll(" ", "_");
  const capabilities = readLines(folder, "tool.jsonl").map((tool) => ({
    name: nameOf(tool.api_name),
    description: tool.api_description,
    input_schema: toJsonSchema({ type: "object", properties: tool.parameters, required: tool.required }),
    domain: tool.field.split("/")[0],
  }));
  const queries = ["dev", "test_in_domain", "test_out_domain"]
    .flatMap((name) => readLines(folder, `${name}.jsonl`))
    .filter(({ calling }) => calling.length === 1)
    .map(({ query, calling: [{ api, parameters }] }) => ({ intent: query, params: parameters, expect: [nameOf(api)] }));
  return { capabilities, queries: withFittingParams(sample(distinct(queries), SEAL_QUERIES), capabilities) };
}

export const PUBLIC_SETS = { "bfcl-live": bfclLive, clinc150, "massive-zh": massiveZh, "seal-tools": sealTools, toole };
