import { Refusal } from "../base/errors.js";
import type { CentredModel } from "./model/centring.js";

interface Job {
  text: string;
  resolve(vector: Float32Array): void;
  reject(error: Refusal): void;
}

/** Of this many turns at the model, one goes to bulk work even while intents wait, so that an apply always ends. */
const TURNS = 8;

/** Shares a model between live intents, which go first, and bulk work. */
export class EmbeddingQueue {
  /** False from a failure of the model until its next answer. */
  healthy = true;
  private readonly intents: Job[] = [];
  private readonly bulk: Job[] = [];
  private running = 0;
  private turn = 0;
  private closed = false;

  constructor(
    readonly model: CentredModel,
    private readonly maxWaitingIntents: number,
  ) {}

  embedIntent(text: string): Promise<Float32Array> {
    if (this.intents.length < this.maxWaitingIntents) return this.enqueue(this.intents, text);
    const message = `${this.intents.length} new intents wait for the model (routing.max_waiting_intents). Retry shortly, or call by name.`;
    return Promise.reject(new Refusal("overloaded", message, { retryAfterMs: 500 }));
  }

  /** Callers bound this queue by awaiting one slice of their texts before they send the next. */
  embedBulk(texts: string[]): Promise<Float32Array[]> {
    return Promise.all(texts.map((text) => this.enqueue(this.bulk, text)));
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.model.close();
  }

  private enqueue(queue: Job[], text: string): Promise<Float32Array> {
    return new Promise((resolve, reject) => {
      queue.push({ text, resolve, reject });
      queueMicrotask(() => this.next());
    });
  }

  private async next(): Promise<void> {
    if (this.running >= this.model.concurrency || this.intents.length + this.bulk.length === 0) return;
    const bulkTurn = this.intents.length === 0 || (++this.turn % TURNS === 0 && this.bulk.length > 0);
    const jobs = (bulkTurn ? this.bulk : this.intents).splice(0, this.model.batchSize);
    this.running++;
    try {
      if (this.closed) throw new Error("the model is closed");
      const vectors = await this.model.embed(jobs.map((job) => job.text));
      this.healthy = true;
      for (const [index, job] of jobs.entries()) job.resolve(vectors[index] as Float32Array);
    } catch (cause) {
      this.healthy = false;
      const refusal = unavailable(`The model ${this.model.name} failed.`, cause);
      // Those behind would each wait out the same failure.
      for (const job of [...jobs, ...this.intents.splice(0), ...this.bulk.splice(0)]) job.reject(refusal);
    } finally {
      this.running--;
      void this.next();
    }
  }
}

export function unavailable(why: string, cause?: unknown): Refusal {
  const message = `${why} Routing by intent is unavailable for now; calls by name still work.`;
  return new Refusal("index_unavailable", message, { retryAfterMs: 1000 }, { cause });
}
