import { EnvHttpProxyAgent, request } from "undici";
import { z } from "zod";
import { normalize } from "../vector-math.js";
import type { Model } from "./model.js";

const TIMEOUT_MS = 20_000;
const answerForm = z.object({
  data: z.array(z.object({ index: z.int().default(0), embedding: z.array(z.number()).min(1) })),
});

/** A model behind an OpenAI-compatible `/embeddings`. */
export async function openEndpointModel(name: string, baseUrl: string, key: string | undefined): Promise<Model> {
  const url = new URL(baseUrl);
  url.pathname = url.pathname.replace(/(\/embeddings)?\/*$/, "/embeddings");
  const dispatcher = new EnvHttpProxyAgent({ maxResponseSize: 16 * 1024 * 1024 });
  let dimensions: number | undefined;

  async function embed(texts: string[]): Promise<Float32Array[]> {
    const { statusCode, body } = await request(url, {
      dispatcher,
      method: "POST",
      headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
      body: JSON.stringify({ model: name, input: texts }),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const answer = answerForm.safeParse(await body.json().catch(() => undefined)).data?.data;
    if (statusCode !== 200) throw new Error(`${url.origin} answered HTTP ${statusCode}`);
    dimensions ??= answer?.[0]?.embedding.length;
    if (answer?.length !== texts.length || answer.some(({ embedding }) => embedding.length !== dimensions)) {
      throw new Error(`${url.origin} did not answer with one embedding, of a steady size, for each text`);
    }
    return answer.sort((a, b) => a.index - b.index).map(({ embedding }) => normalize(Float32Array.from(embedding)));
  }

  const close = (): Promise<void> => dispatcher.destroy();
  try {
    await embed(["ready"]);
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
