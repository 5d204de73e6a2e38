import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { addTo, normalize, sum } from "../vector-math.js";
import { isEnglish, unspacedShare } from "../words.js";
import { CHINESE, ENGLISH, VAGUE } from "./background.js";
import { save } from "./files.js";
import type { Model } from "./model.js";

/** A model whose unrelated texts have a similarity near 0, whatever their language. */
export interface CentredModel extends Model {
  /** The main parts of the vectors of requests that are about other things, and of those that say too little. */
  unrelated: Float32Array[];
  vague: Float32Array[];
}

const TEXTS = [...ENGLISH, ...CHINESE, ...VAGUE];

/** Takes from each vector what all requests in its language share. `cacheFolder` spares later starts half a second. */
export async function centred(model: Model, prefix: string, cacheFolder?: string): Promise<CentredModel> {
  const id = createHash("sha256")
    .update([model.id, prefix, ...TEXTS].join("\n"))
    .digest("hex")
    .slice(0, 16);
  const embed = (texts: string[]): Promise<Float32Array[]> => model.embed(texts.map((text) => prefix + text));
  const file = cacheFolder && join(cacheFolder, `background-${id}.f32`);
  const background = (file && (await readVectors(file, model.dimensions))) || [];
  if (background.length === 0) {
    for (let at = 0; at < TEXTS.length; at += model.batchSize) {
      background.push(...(await embed(TEXTS.slice(at, at + model.batchSize))));
    }
    const bytes = background.map((vector) => new Uint8Array(vector.slice().buffer));
    // The folder may be read-only.
    if (file) await save(bytes, file).catch(() => {});
  }

  const split = model.mainDimensions;
  const vagueFrom = ENGLISH.length + CHINESE.length;
  const english = sum(background.slice(0, ENGLISH.length));
  const chinese = sum(background.slice(ENGLISH.length, vagueFrom));
  function centre(raw: Float32Array, text: string): Float32Array {
    const vector = raw.slice();
    const share = unspacedShare(text);
    const main = addTo(vector.subarray(0, split), english, (share - 1) / ENGLISH.length);
    normalize(addTo(main, chinese, -share / CHINESE.length));
    if (isEnglish(text)) normalize(addTo(vector.subarray(split), english.subarray(split), -1 / ENGLISH.length));
    return vector;
  }
  const anchors = background.map((raw, index) => centre(raw, TEXTS[index] as string).subarray(0, split));
  return {
    ...model,
    id,
    unrelated: anchors.slice(0, vagueFrom),
    vague: anchors.slice(vagueFrom),
    embed: async (texts) => (await embed(texts)).map((raw, index) => centre(raw, texts[index] as string)),
  };
}

async function readVectors(file: string, dimensions: number): Promise<Float32Array[] | undefined> {
  const bytes = await readFile(file).catch(() => undefined);
  if (bytes?.length !== TEXTS.length * dimensions * 4) return undefined;
  const values = new Float32Array(new Uint8Array(bytes).buffer);
  return TEXTS.map((_, index) => values.subarray(index * dimensions, (index + 1) * dimensions));
}
