import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { newFolder } from "./support.js";

export type Files = Record<string, Uint8Array | object>;

type Field = [number, number | string | Uint8Array];

function message(...fields: Field[]): Uint8Array {
  const writer = new BinaryWriter();
  for (const [number, value] of fields) {
    if (typeof value === "number") writer.tag(number, WireType.Varint).uint32(value);
    else writer.tag(number, WireType.LengthDelimited).bytes(Buffer.from(value));
  }
  return writer.finish();
}

const floats = (values: number[]): Uint8Array => new Uint8Array(Float32Array.from(values).buffer);

/** An ONNX graph that looks up each value of `input` in a table of four states, which lies in the file `data`. */
export function lookupGraph({ input = "input_ids", output = "last_hidden_state", data = "model.onnx_data" } = {}) {
  const value = (name: string, type: number) => message([1, name], [2, message([1, message([1, type])])]);
  const table = message([1, 4], [1, 2], [2, 1], [8, "table"], [13, message([1, "location"], [2, data])], [14, 1]);
  const gather = message([1, "table"], [1, input], [2, output], [4, "Gather"]);
  const graph = message([1, gather], [2, "lookup"], [5, table], [11, value(input, 7)], [12, value(output, 1)]);
  return message([1, 8], [7, graph], [8, message([2, 17])]);
}

/** A model that gives the words a, b and c the states (3, 0), (0, 6) and (-1, 2), and any other (1, 1). */
export const TINY_MODEL: Files = {
  "config.json": {},
  "tokenizer_config.json": {},
  "tokenizer.json": {
    added_tokens: [],
    normalizer: null,
    pre_tokenizer: { type: "WhitespaceSplit" },
    post_processor: null,
    decoder: null,
    model: { type: "WordPiece", unk_token: "?", continuing_subword_prefix: "##", vocab: { "?": 0, a: 1, b: 2, c: 3 } },
  },
  "onnx/model.onnx": lookupGraph(),
  "onnx/model.onnx_data": floats([1, 1, 3, 0, 0, 6, -1, 2]),
};

/** The weights of a Dense module with two inputs. */
export function denseWeights(matrix: number[], bias: number[]): Uint8Array {
  const end = 4 * matrix.length;
  const header = JSON.stringify({
    "linear.weight": { dtype: "F32", shape: [bias.length, 2], data_offsets: [0, end] },
    "linear.bias": { dtype: "F32", shape: [bias.length], data_offsets: [end, end + 4 * bias.length] },
  });
  const length = new Uint8Array(BigUint64Array.of(BigInt(header.length)).buffer);
  return Buffer.concat([length, Buffer.from(header), floats([...matrix, ...bias])]);
}

export const bytesOf = (file: Files[string]): Uint8Array | string =>
  file instanceof Uint8Array ? file : JSON.stringify(file);

export function writeModel(files: Files, folder = newFolder()): string {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), bytesOf(content));
  }
  return folder;
}
