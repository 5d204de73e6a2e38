import { createGraphWriter } from "./onnx-writer.js";
import type { TensorFile } from "./safetensors.js";

/** The keys of a model's config.json that shape its graph. */
export interface BertConfig {
  model_type: string;
  hidden_act: string;
  hidden_size: number;
  num_hidden_layers: number;
  num_attention_heads: number;
  layer_norm_eps: number;
  pad_token_id: number;
  position_embedding_type?: string;
}

export const GRAPH_INPUT = "embedded";

/** A BERT encoder with 8-bit weights, from the output of `embedTokens` to one state for each token. */
export function bertGraph(config: BertConfig, weights: TensorFile): Uint8Array {
  if (!["bert", "xlm-roberta"].includes(config.model_type) || config.hidden_act !== "gelu") {
    throw new Error(`a ${config.model_type} model with ${config.hidden_act} must be exported to ONNX`);
  }
  if ((config.position_embedding_type ?? "absolute") !== "absolute") {
    throw new Error(`a model with ${config.position_embedding_type} positions must be exported to ONNX`);
  }
  const graph = createGraphWriter();
  const stored = (name: string): string => graph.constant(weights.read(name));
  const dense = (input: string, name: string): string => {
    const [outputs, inputs] = weights.shape(`${name}.weight`) as [number, number];
    const { matrix, scales } = quantize(weights.read(`${name}.weight`), outputs, inputs);
    return graph.fused("DynamicQuantizeMatMul", [
      input,
      graph.constant(matrix, [inputs, outputs]),
      graph.constant(scales),
      graph.constant(new Uint8Array(outputs).fill(ZERO)),
      stored(`${name}.bias`),
    ]);
  };
  const addAndNormalize = (input: string, skip: string, name: string): string =>
    graph.fused("SkipLayerNormalization", [input, skip, stored(`${name}.weight`), stored(`${name}.bias`)], {
      epsilon: config.layer_norm_eps,
    });

  // The input arrives halved, so that adding it to itself restores it.
  let state = addAndNormalize(GRAPH_INPUT, GRAPH_INPUT, "embeddings.LayerNorm");
  for (let index = 0; index < config.num_hidden_layers; index++) {
    const layer = `encoder.layer.${index}`;
    const projections = ["query", "key", "value"].map((part) => dense(state, `${layer}.attention.self.${part}`));
    const heads = graph.fused("MultiHeadAttention", projections, { num_heads: config.num_attention_heads });
    const attention = dense(heads, `${layer}.attention.output.dense`);
    state = addAndNormalize(attention, state, `${layer}.attention.output.LayerNorm`);
    const widened = graph.fused("Gelu", [dense(state, `${layer}.intermediate.dense`)]);
    state = addAndNormalize(dense(widened, `${layer}.output.dense`), state, `${layer}.output.LayerNorm`);
  }
  return graph.finish(GRAPH_INPUT, state);
}

/** Half the sum of each token's word, position and type vectors. */
export function embedTokens(config: BertConfig, weights: TensorFile, ids: number[]): Float32Array {
  const width = config.hidden_size;
  const firstPosition = config.model_type === "bert" ? 0 : config.pad_token_id + 1;
  const type = weights.read("embeddings.token_type_embeddings.weight", 0);
  const sums = new Float32Array(ids.length * width);
  ids.forEach((id, index) => {
    const word = weights.read("embeddings.word_embeddings.weight", id);
    const position = weights.read("embeddings.position_embeddings.weight", firstPosition + index);
    for (let i = 0; i < width; i++) {
      sums[index * width + i] = ((word[i] as number) + (position[i] as number) + (type[i] as number)) / 2;
    }
  });
  return sums;
}

// Unsigned weights: with signed ones, processors that lack VNNI overflow their 16-bit sums.
const ZERO = 128;

/** Transposes, with one scale for each output. */
function quantize(values: Float32Array, outputs: number, inputs: number): { matrix: Uint8Array; scales: Float32Array } {
  const matrix = new Uint8Array(values.length);
  const scales = new Float32Array(outputs);
  for (let output = 0; output < outputs; output++) {
    const row = values.subarray(output * inputs, (output + 1) * inputs);
    let largest = 1e-12;
    for (let i = 0; i < inputs; i++) largest = Math.max(largest, Math.abs(row[i] as number));
    const steps = 127 / largest;
    scales[output] = 1 / steps;
    for (let i = 0; i < inputs; i++) matrix[i * outputs + output] = (row[i] as number) * steps + ZERO + 0.5;
  }
  return { matrix, scales };
}
