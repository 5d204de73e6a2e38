import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { addTo, normalize, sum } from "../vector-math.js";
import { isEnglish, unspacedShare } from "../words.js";
import { CHINESE, ENGLISH, VAGUE } from "./background.js";
import { save } from "./files.js";
import type { Model } from "./model.js";
import { afterPauses } from "./openai-api.js";
import type { Prefixes } from "./recipe.js";

/** A model whose unrelated texts have a similarity near 0, whatever their language. */
export interface CentredModel extends Model {
  /** The main parts of the vectors of requests that are about other things, and of those that say too little. */
  unrelated: Float32Array[];
  vague: Float32Array[];
  /** A text is a request, unless `areDocuments` says that it describes a capability. */
  embed(texts: string[], areDocuments?: boolean[]): Promise<Float32Array[]>;
}

const TEXTS = [...ENGLISH, ...CHINESE, ...VAGUE];
const VAGUE_FROM = ENGLISH.length + CHINESE.length;

/**
 * Subtracts from each vector what all texts of its kind and language share. With `cacheFolder`, later starts are half a
 * second quicker.
 */
export async function centred(model: Model, prefixes: Prefixes, cacheFolder?: string): Promise<CentredModel> {
  const queries = await centreFor(model, prefixes.query, cacheFolder);
  const alike = prefixes.document === prefixes.query;
  const documents = alike ? queries : await centreFor(model, prefixes.document, cacheFolder);
  const anchors = queries.background.map((raw, index) =>
    queries.centre(raw, TEXTS[index] as string).subarray(0, model.mainDimensions),
  );
  return {
    ...model,
    id: alike ? queries.id : hashOf([queries.id, documents.id]),
    unrelated: anchors.slice(0, VAGUE_FROM),
    vague: anchors.slice(VAGUE_FROM),
    async embed(texts, areDocuments = []) {
      const kindOf = (index: number): Centre => (areDocuments[index] ? documents : queries);
      const raws = await model.embed(texts.map((text, index) => kindOf(index).prefix + text));
      return raws.map((raw, index) => kindOf(index).centre(raw, texts[index] as string));
    },
  };
}

/** For the texts that get one prefix. */
interface Centre {
  id: string;
  prefix: string;
  background: Float32Array[];
  centre(raw: Float32Array, text: string): Float32Array;
}

async function centreFor(model: Model, prefix: string, cacheFolder: string | undefined): Promise<Centre> {
  const id = hashOf([model.id, prefix, ...TEXTS]);
  const file = cacheFolder && join(cacheFolder, `background-${id}.f32`);
  const background = (file && (await readVectors(file, model.dimensions))) || [];
  if (background.length === 0) {
    for (let at = 0; at < TEXTS.length; at += model.batchSize) {
      const texts = TEXTS.slice(at, at + model.batchSize).map((text) => prefix + text);
      background.push(...(await afterPauses(() => model.embed(texts))));
    }
    const bytes = background.map((vector) => new Uint8Array(vector.slice().buffer));
    // The folder may be read-only.
    if (file) await save(bytes, file).catch(() => {});
  }

  const split = model.mainDimensions;
  const english = sum(background.slice(0, ENGLISH.length));
  const chinese = sum(background.slice(ENGLISH.length, VAGUE_FROM));
  function centre(raw: Float32Array, text: string): Float32Array {
    const vector = raw.slice();
    const share = unspacedShare(text);
    const main = addTo(vector.subarray(0, split), english, (share - 1) / ENGLISH.length);
    normalize(addTo(main, chinese, -share / CHINESE.length));
    if (isEnglish(text)) normalize(addTo(vector.subarray(split), english.subarray(split), -1 / ENGLISH.length));
    return vector;
  }
  return { id, prefix, background, centre };
}

function hashOf(parts: string[]): string {
  return createHash("sha256").update(parts.join("\n")).digest("hex").slice(0, 16);
}

async function readVectors(file: string, dimensions: number): Promise<Float32Array[] | undefined> {
  const bytes = await readFile(file).catch(() => undefined);
  if (bytes?.length !== TEXTS.length * dimensions * 4) return undefined;
  const values = new Float32Array(new Uint8Array(bytes).buffer);
  return TEXTS.map((_, index) => values.subarray(index * dimensions, (index + 1) * dimensions));
}
