import { messageOf } from "../../base/errors.js";
import { isEnglish } from "../words.js";
import { type Encode, loadEncoder } from "./encoder.js";

export type InferenceReply = { vectors: Float32Array[]; mainDimensions: number } | { error: string };

// The process ignores a signal to the whole process group, so that the model keeps running while the server drains. It
// ends when its channel to the server closes.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});

const [threads, ...folders] = process.argv.slice(2);
let loading: Promise<{ encode: Encode; size: number }[]> | undefined;

async function load(folder: string): Promise<{ encode: Encode; size: number }> {
  const encode = await loadEncoder(folder, Number(threads));
  return { encode, size: (await encode("ready")).length };
}

async function answer(texts: string[]): Promise<InferenceReply> {
  try {
    loading ??= Promise.all(folders.map(load));
    const [main, english] = await loading;
    if (!main) throw new Error("no model folder was given");
    const vectors: Float32Array[] = [];
    for (const text of texts) {
      const vector = new Float32Array(main.size + (english?.size ?? 0));
      vector.set(await main.encode(text));
      if (english && isEnglish(text)) vector.set(await english.encode(text), main.size);
      vectors.push(vector);
    }
    return { vectors, mainDimensions: main.size };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

// The callback swallows the error of a send to a parent that has gone.
process.on("message", async (texts: string[]) => process.send?.(await answer(texts), () => {}));
