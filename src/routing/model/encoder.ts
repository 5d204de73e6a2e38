import { readFileSync } from "node:fs";
import { join } from "node:path";
import ort from "onnxruntime-node";
import { dot, normalize } from "../vector-math.js";
import { type BertConfig, bertGraph, embedTokens, GRAPH_INPUT } from "./bert-graph.js";
import { weightFile } from "./files.js";
import { pool, sumOfStates } from "./pooling.js";
import { lowersCase, readRecipe, type Step } from "./recipe.js";
import { openWeights } from "./safetensors.js";
import { createTokenizer } from "./tokenizer.js";

/** From text to a vector of length 1. */
export type Encode = (text: string) => Promise<Float32Array>;
type Run = (ids: number[]) => Promise<ort.Tensor>;
type Finish = (states: Float32Array, width: number) => Float32Array;

const MAX_TOKENS = 128;
/** In order of preference. */
const OUTPUTS = ["sentence_embedding", "last_hidden_state", "token_embeddings"];
const INPUTS: Record<string, (id: number, position: number) => number> = {
  input_ids: (id) => id,
  attention_mask: () => 1,
  token_type_ids: () => 0,
  position_ids: (_, position) => position,
};

/**
 * Loads a sentence-transformers folder. Texts run one at a time: on a CPU a batch is no faster, and with 8-bit
 * arithmetic a text's vector would depend on its neighbours in the batch.
 */
export async function loadEncoder(folder: string, threads: number): Promise<Encode> {
  const json = (name: string) => JSON.parse(readFileSync(join(folder, name), "utf8"));
  const file = weightFile(folder);
  const tokenize = createTokenizer(json("tokenizer.json"), json("tokenizer_config.json"));
  const lower = lowersCase(folder);
  const options: ort.InferenceSession.SessionOptions = { intraOpNumThreads: threads, logSeverityLevel: 3 };
  const run = file.endsWith(".onnx")
    ? await loadExport(file, options)
    : await loadSafetensors(file, json("config.json"), options);
  let finish: Finish | undefined;

  return async (text) => {
    const ids = tokenize(lower ? text.toLowerCase() : text);
    // A text that is too long is cut in the middle, because what it asks for is usually at its start or its end.
    ids.splice(MAX_TOKENS * 0.75, ids.length - MAX_TOKENS);
    const { data, dims, type } = await run(ids);
    if (type !== "float32") throw new Error(`it gives ${type} numbers; export it with float32 outputs`);
    // An export that gives one vector for the text has run the folder's modules itself.
    if (dims.length === 2) return normalize((data as Float32Array).slice());
    finish ??= loadModules(folder);
    return normalize(finish(data as Float32Array, dims.at(-1) as number));
  };
}

/** The pooling, and whatever follows it. */
function loadModules(folder: string): Finish {
  const { pooling, steps } = readRecipe(folder);
  if (pooling.join() === "mean" && steps.length === 0) return sumOfStates;
  const layers = steps.map((step) => (step.kind === "dense" ? loadDense(folder, step) : normalize));
  return (states, width) => layers.reduce((vector, layer) => layer(vector), pool(pooling, states, width));
}

function loadDense(folder: string, step: Extract<Step, { kind: "dense" }>): (vector: Float32Array) => Float32Array {
  const weights = openWeights(join(folder, step.file));
  const [outputs, inputs] = weights.shape("linear.weight") as [number, number];
  const matrix = weights.read("linear.weight");
  const bias = step.bias ? weights.read("linear.bias") : new Float32Array(outputs);
  return (vector) => {
    if (vector.length !== inputs) throw new Error(`${step.file} takes ${inputs} numbers, and gets ${vector.length}`);
    const sums = bias.map((offset, row) => offset + dot(vector, matrix.subarray(row * inputs)));
    return step.tanh ? sums.map(Math.tanh) : sums;
  };
}

async function loadExport(file: string, options: ort.InferenceSession.SessionOptions): Promise<Run> {
  const session = await ort.InferenceSession.create(file, options);
  const output = OUTPUTS.find((name) => session.outputNames.includes(name)) ?? (session.outputNames[0] as string);
  if (/logits/.test(output)) throw new Error(`it gives ${output}, so it is no embedding model`);
  const inputs = session.inputNames.map((name) => {
    const valueAt = INPUTS[name];
    if (!valueAt) throw new Error(`its graph asks for ${name}; Reach gives only ${Object.keys(INPUTS).join(", ")}`);
    return { name, valueAt };
  });
  return async (ids) => {
    const feeds = inputs.map(({ name, valueAt }) => [
      name,
      new ort.Tensor("int64", BigInt64Array.from(ids.map(valueAt), BigInt), [1, ids.length]),
    ]);
    return (await session.run(Object.fromEntries(feeds)))[output] as ort.Tensor;
  };
}

async function loadSafetensors(
  file: string,
  config: BertConfig,
  options: ort.InferenceSession.SessionOptions,
): Promise<Run> {
  const weights = openWeights(file);
  const session = await ort.InferenceSession.create(bertGraph(config, weights), options);
  return async (ids) => {
    const input = new ort.Tensor("float32", embedTokens(config, weights, ids), [1, ids.length, config.hidden_size]);
    return (await session.run({ [GRAPH_INPUT]: input }))[session.outputNames[0] as string] as ort.Tensor;
  };
}
