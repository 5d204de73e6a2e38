import { createHash } from "node:crypto";
import type { VectorSpace, Vectors } from "../stores/vectors.js";
import type { Logger } from "../telemetry/log.js";
import type { EmbeddingQueue, Refused } from "./embedding-queue.js";
import type { Embedded } from "./entry.js";
import { explained } from "./model/openai-api.js";
import { embeddedTexts, essence, type Texts } from "./texts.js";

const STORE_BATCH = 256;
const STORE_PAUSE_MS = 10_000;

/** Names a text in the store. */
export const vectorKey = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 32);

/**
 * The vectors of one tenant's texts: from memory, else from the store, else from the model. The store only saves
 * work, so while it is down everything goes on without it, and `reconcile` fills it in afterwards.
 */
export class TenantVectors {
  private readonly held = new Map<string, { hash: string; vector: Float32Array; usedAt: number }>();
  private readonly space: VectorSpace;
  private pausedUntil = 0;

  constructor(
    tenant: string,
    private readonly queue: EmbeddingQueue,
    private readonly store: Vectors | undefined,
    private readonly log: Logger,
    /** What the model gets in place of a request's essence. The vector keeps that text's key, by which an erasure finds it. */
    private readonly masked?: (request: string) => string | undefined,
  ) {
    this.space = { tenant, model: queue.model.id, dimensions: queue.model.dimensions };
  }

  loadCapabilities(capabilities: Texts[]): Promise<Embedded> {
    const requests = capabilities.flatMap(({ wholeExamples }) => wholeExamples);
    return this.load(capabilities.flatMap(embeddedTexts), requests, capabilities);
  }

  loadRequests(requests: string[]): Promise<Embedded> {
    return this.load(requests.map(essence), requests, []);
  }

  /** Texts that belong to none of `capabilities` are callers' requests, and stay out of the log. */
  private async load(texts: string[], requests: string[], capabilities: Texts[]): Promise<Embedded> {
    const summaries = new Set(capabilities.map(({ summary }) => summary));
    const found = new Map<string, Float32Array>();
    const missing = new Map<string, string>();
    for (const text of texts) {
      const held = this.held.get(text);
      if (held) {
        held.usedAt = performance.now();
        found.set(text, held.vector);
      } else missing.set(vectorKey(text), text);
    }
    const hold = (hash: string, vector: Float32Array): void => {
      const text = missing.get(hash) as string;
      this.held.set(text, { hash, vector, usedAt: performance.now() });
      found.set(text, vector);
      missing.delete(hash);
    };
    for (const hashes of slices([...missing.keys()], STORE_BATCH)) {
      for (const stored of (await this.useStore((store) => store.get(this.space, hashes))) ?? []) hold(...stored);
    }
    const toMask = this.masked && missing.size > 0 ? requests : [];
    const masked = new Map(toMask.map((request) => [essence(request), this.masked?.(request)]));
    for (const hashes of slices([...missing.keys()], 64)) {
      const batch = hashes.map((hash) => missing.get(hash) as string);
      const embeddings = await this.queue.embedInputs(
        batch.map((text) => ({ text: masked.get(text) ?? text, document: summaries.has(text) })),
      );
      const fresh = new Map<string, Float32Array>();
      for (const [index, { vector, refused }] of embeddings.entries()) {
        const text = batch[index] as string;
        if (refused) this.warnOfRefusal(text, masked.get(text) ?? text, refused, capabilities);
        if (!isSkipped(vector)) fresh.set(hashes[index] as string, vector);
        hold(hashes[index] as string, vector);
      }
      await this.useStore((store) => store.put(this.space, fresh));
    }
    return { vectors: found, mainDimensions: this.queue.model.mainDimensions };
  }

  /** Puts back what the store lost, and collects what has been out of use for the grace period. */
  async reconcile(inUse: Iterable<string>, graceMs: number): Promise<void> {
    const now = performance.now();
    for (const text of inUse) {
      const held = this.held.get(text);
      if (held) held.usedAt = now;
    }
    const wanted = new Map<string, Float32Array>();
    for (const [text, { hash, vector, usedAt }] of this.held) {
      if (now - usedAt > graceMs) this.held.delete(text);
      else if (!isSkipped(vector)) wanted.set(hash, vector);
    }
    this.pausedUntil = 0;
    await this.useStore(async (store) => {
      const stored = await store.list(this.space);
      const lost = [...wanted].filter(([hash]) => !stored.has(hash));
      const unused = [...stored].filter(([hash, putAt]) => !wanted.has(hash) && Date.now() - putAt > graceMs);
      for (const slice of slices(lost, STORE_BATCH)) await store.put(this.space, new Map(slice));
      for (const slice of slices(unused, STORE_BATCH)) await store.delete(this.space, [...new Map(slice).keys()]);
    });
  }

  /** Drops the other texts from memory at once, so that `reconcile` does not store them again. */
  keepOnly(inUse: Set<string>): void {
    for (const text of this.held.keys()) if (!inUse.has(text)) this.held.delete(text);
  }

  private warnOfRefusal(text: string, sent: string, { kept, error }: Refused, capabilities: Texts[]): void {
    const owner = capabilities.find((texts) => embeddedTexts(texts).includes(text));
    const facts = owner
      ? { capability: owner.name.slice(0, 100), text: sent.slice(0, 60), cause: explained(error) }
      : { cause: error.message };
    this.log.warn(
      { tenant: this.space.tenant, ...facts, characters: sent.length, kept },
      `The model refuses a text, so it is ${kept > 0 ? "shortened" : "matched by its words alone"}`,
    );
  }

  private async useStore<T>(action: (store: Vectors) => Promise<T>): Promise<T | undefined> {
    if (!this.store || performance.now() < this.pausedUntil) return undefined;
    try {
      return await action(this.store);
    } catch (err) {
      this.pausedUntil = performance.now() + STORE_PAUSE_MS;
      this.log.warn({ err, tenant: this.space.tenant }, "The vector store failed; routing goes on from memory");
      return undefined;
    }
  }
}

/** A text that the model refused at every length. It is not stored, so that the next start tries again. */
function isSkipped(vector: Float32Array): boolean {
  return vector.every((value) => value === 0);
}

export function* slices<T>(items: T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}
