import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import ort from "onnxruntime-node";
import { normalize } from "../vector-math.js";
import { type BertConfig, bertGraph, embedTokens, GRAPH_INPUT } from "./bert-graph.js";
import { POOLING_FILE, weightFile } from "./files.js";
import { openWeights } from "./safetensors.js";
import { createTokenizer } from "./tokenizer.js";

/** From text to a vector of length 1. */
export type Encode = (text: string) => Promise<Float32Array>;
type Run = (ids: number[]) => Promise<ort.Tensor>;

const MAX_TOKENS = 128;

/**
 * Loads a sentence-transformers folder. Texts run one at a time: on a CPU a batch is no faster, and with 8-bit
 * arithmetic a text's vector would depend on its neighbours in the batch.
 */
export async function loadEncoder(folder: string, threads: number): Promise<Encode> {
  const json = (name: string) => JSON.parse(readFileSync(join(folder, name), "utf8"));
  const file = weightFile(folder);
  const tokenize = createTokenizer(json("tokenizer.json"), json("tokenizer_config.json"));
  const firstToken = existsSync(join(folder, POOLING_FILE)) && json(POOLING_FILE).pooling_mode_cls_token;
  const options: ort.InferenceSession.SessionOptions = { intraOpNumThreads: threads, logSeverityLevel: 3 };
  const run = file.endsWith(".onnx")
    ? await loadExport(file, options)
    : await loadSafetensors(file, json("config.json"), options);

  return async (text) => {
    const ids = tokenize(text);
    // A long text loses its middle: what it asks for tends to stand at either end.
    ids.splice(MAX_TOKENS * 0.75, ids.length - MAX_TOKENS);
    const { data, dims } = await run(ids);
    const states = data as Float32Array;
    const vector = states.slice(0, dims.at(-1));
    if (!firstToken) {
      for (let i = vector.length; i < states.length; i++) (vector[i % vector.length] as number) += states[i] as number;
    }
    return normalize(vector);
  };
}

async function loadExport(file: string, options: ort.InferenceSession.SessionOptions): Promise<Run> {
  const session = await ort.InferenceSession.create(file, options);
  const output = session.outputNames.find((name) => name === "sentence_embedding") ?? session.outputNames[0];
  return async (ids) => {
    const feeds = session.inputNames.map((name) => {
      const values = name === "input_ids" ? ids : ids.map(() => (name === "attention_mask" ? 1 : 0));
      return [name, new ort.Tensor("int64", BigInt64Array.from(values, BigInt), [1, ids.length])];
    });
    return (await session.run(Object.fromEntries(feeds)))[output as string] as ort.Tensor;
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
