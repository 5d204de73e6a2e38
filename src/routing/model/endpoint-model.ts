import { z } from "zod";
import { normalize } from "../vector-math.js";
import type { Model } from "./model.js";
import { afterPauses, connectMethod } from "./openai-api.js";

const TIMEOUT_MS = 20_000;
const answerForm = z.object({
  data: z.array(z.object({ index: z.int().default(0), embedding: z.array(z.number()).min(1) })),
});

/** A model behind an OpenAI-compatible `/embeddings`. */
export async function openEndpointModel(name: string, baseUrl: string, key: string | undefined): Promise<Model> {
  const api = connectMethod(baseUrl, "/embeddings", key, 16 * 1024 * 1024);
  const { origin, close } = api;
  let dimensions: number | undefined;

  async function embed(texts: string[]): Promise<Float32Array[]> {
    // Endpoints refuse half of a surrogate pair, and the way through UTF-8 replaces it.
    const input = texts.map((text) => Buffer.from(text).toString());
    const reply = await api.post(JSON.stringify({ model: name, input }), AbortSignal.timeout(TIMEOUT_MS));
    const answer = answerForm.safeParse(reply).data?.data;
    dimensions ??= answer?.[0]?.embedding.length;
    if (answer?.length !== texts.length || answer.some(({ embedding }) => embedding.length !== dimensions)) {
      throw new Error(`${origin} did not answer with one embedding, of a steady size, for each text`);
    }
    return answer.sort((a, b) => a.index - b.index).map(({ embedding }) => normalize(Float32Array.from(embedding)));
  }

  try {
    await afterPauses(() => embed(["ready"]));
    const size = dimensions as number;
    return {
      name,
      id: `${name}/${size}`,
      dimensions: size,
      mainDimensions: size,
      batchSize: 10,
      concurrency: 8,
      embed,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
