import { messageOf } from "../../base/errors.js";
import { loadEncoder } from "./encoder.js";

export type InferenceReply = { vectors: Float32Array[] } | { error: string };

// A signal to the whole process group leaves the model running while the server drains; it ends with its channel.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {});

const [folder, threads] = process.argv.slice(2) as [string, string];
let encoder: ReturnType<typeof loadEncoder> | undefined;

async function answer(texts: string[]): Promise<InferenceReply> {
  try {
    encoder ??= loadEncoder(folder, Number(threads));
    const encode = await encoder;
    const vectors: Float32Array[] = [];
    for (const text of texts) vectors.push(await encode(text));
    return { vectors };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

// The callback swallows the error of a send to a parent that has gone.
process.on("message", async (texts: string[]) => process.send?.(await answer(texts), () => {}));
