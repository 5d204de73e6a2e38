import { openSync, readSync } from "node:fs";

interface TensorInfo {
  dtype: string;
  shape: number[];
  data_offsets: [number, number];
}

export interface TensorFile {
  shape(name: string): number[];
  /** A whole tensor, or one row of a matrix. */
  read(name: string, row?: number): Float32Array;
}

const BYTES: Record<string, number> = { F32: 4, BF16: 2 };

/**
 * Reads tensors straight from a safetensors file, which stays open for the life of the process. The word table is
 * nine tenths of a multilingual model, and this way it stays in the page cache, shared by every process.
 */
export function openWeights(file: string): TensorFile {
  const descriptor = openSync(file, "r");
  const bytesAt = (position: number, length: number): ArrayBuffer => {
    const bytes = new Uint8Array(length);
    if (readSync(descriptor, bytes, 0, length, position) < length) throw new Error(`${file} is cut short`);
    return bytes.buffer;
  };
  const headerBytes = new DataView(bytesAt(0, 8)).getUint32(0, true);
  const tensors: Record<string, TensorInfo> = JSON.parse(Buffer.from(bytesAt(8, headerBytes)).toString());
  const infoOf = (name: string): TensorInfo => {
    const info = tensors[name];
    if (!info) throw new Error(`${file} has no tensor ${name}; export the model to ONNX`);
    return info;
  };

  return {
    shape: (name) => infoOf(name).shape,
    read(name, row) {
      const { dtype, shape, data_offsets: offsets } = infoOf(name);
      const size = BYTES[dtype];
      if (!size) throw new Error(`${file} holds ${dtype} weights; export the model to ONNX`);
      const length = row === undefined ? offsets[1] - offsets[0] : (shape[1] as number) * size;
      const bytes = bytesAt(8 + headerBytes + offsets[0] + (row ?? 0) * length, length);
      if (dtype === "F32") return new Float32Array(bytes);
      // A bfloat16 is the upper half of a float32.
      const words = new Uint32Array(new Uint16Array(bytes));
      for (let i = 0; i < words.length; i++) words[i] = (words[i] as number) << 16;
      return new Float32Array(words.buffer);
    },
  };
}
