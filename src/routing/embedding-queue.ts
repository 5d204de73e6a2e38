import { Refusal } from "../base/errors.js";
import { backoffMs } from "../base/time.js";
import type { CentredModel } from "./model/centring.js";
import { ApiError } from "./model/openai-api.js";

export interface Input {
  text: string;
  /** It describes a capability. Every other text is a request, and some models mark the two apart. */
  document?: boolean;
}

/** The endpoint refused a text, and took `kept` characters of it. With none kept, its vector is all zeros. */
export interface Refused {
  kept: number;
  error: ApiError;
}

export interface Embedding {
  vector: Float32Array;
  refused?: Refused;
}

interface Job extends Input {
  queue: Job[];
  /** Set once a request that held it was refused. From then on it is sent by itself. */
  alone?: boolean;
  refused?: Refused;
  /** How much longer it may wait for an endpoint that asks for pauses. */
  patienceMs: number;
  resolve(embedding: Embedding): void;
  reject(error: Refusal): void;
}

/** Of this many turns at the model, one goes to bulk work even while intents wait, so that an apply always ends. */
const TURNS = 8;
const INTENT_PATIENCE_MS = 5000;
const BULK_PATIENCE_MS = 120_000;
const MAX_PAUSE_MS = 600_000;
const SHORTEST_TEXT = 32;

/** Shares a model between live intents, which go first, and bulk work. One text's trouble never fails another. */
export class EmbeddingQueue {
  /** False from a failure of the model until its next answer. */
  healthy = true;
  private readonly intents: Job[] = [];
  private readonly bulk: Job[] = [];
  private running = 0;
  private turn = 0;
  private closed = false;
  private pause: { until: number; timer: NodeJS.Timeout; cause: unknown } | undefined;
  private pausesInARow = 0;

  constructor(
    readonly model: CentredModel,
    private readonly maxWaitingIntents: number,
  ) {}

  async embedIntent(text: string): Promise<Float32Array> {
    if (this.intents.length >= this.maxWaitingIntents) {
      const message = `${this.intents.length} new intents wait for the model (routing.max_waiting_intents). Retry shortly, or call by name.`;
      throw new Refusal("overloaded", message, { retryAfterMs: 500 });
    }
    const { vector, refused } = await this.enqueue(this.intents, { text }, INTENT_PATIENCE_MS);
    if (refused?.kept !== 0) return vector;
    throw new Refusal(
      "invalid_request",
      `The model ${this.model.name} refuses this intent. Rephrase, or call by name.`,
    );
  }

  /** Callers bound this queue by awaiting one slice of their texts before they send the next. */
  embedInputs(inputs: Input[]): Promise<Embedding[]> {
    return Promise.all(inputs.map((input) => this.enqueue(this.bulk, input, BULK_PATIENCE_MS)));
  }

  async embedBulk(requests: string[]): Promise<Float32Array[]> {
    return (await this.embedInputs(requests.map((text) => ({ text })))).map(({ vector }) => vector);
  }

  async close(): Promise<void> {
    this.closed = true;
    this.resume();
    await this.model.close();
  }

  private enqueue(queue: Job[], input: Input, patienceMs: number): Promise<Embedding> {
    return new Promise((resolve, reject) => {
      const job = { ...input, queue, patienceMs, resolve, reject };
      if (this.outlastsPause(job)) queue.push(job);
      queueMicrotask(() => this.next());
    });
  }

  private next(): void {
    while (!this.pause && this.running < this.model.concurrency && this.intents.length + this.bulk.length > 0) {
      const bulkTurn = this.intents.length === 0 || (++this.turn % TURNS === 0 && this.bulk.length > 0);
      const queue = bulkTurn ? this.bulk : this.intents;
      // Jobs that go alone are always at the front.
      void this.run(queue.splice(0, queue[0]?.alone ? 1 : this.model.batchSize));
    }
  }

  private async run(jobs: Job[]): Promise<void> {
    this.running++;
    try {
      await this.embed(jobs);
      this.healthy = true;
      this.pausesInARow = 0;
    } catch (cause) {
      if (cause instanceof ApiError && cause.asksForPause && !this.closed) this.waitOut(cause, jobs);
      else this.fail(cause, jobs);
    } finally {
      this.running--;
      this.next();
    }
  }

  private async embed(jobs: Job[]): Promise<void> {
    try {
      if (this.closed) throw new Error("the model is closed");
      const vectors = await this.model.embed(
        jobs.map(sentText),
        jobs.map((job) => job.document ?? false),
      );
      for (const [index, job] of jobs.entries())
        job.resolve({ vector: vectors[index] as Float32Array, refused: job.refused });
    } catch (error) {
      // Some servers answer 500 to a text that they cannot embed, and some answer 400 to everything. Sending a harmless
      // text shows whether the text or the server is at fault.
      if (!(error instanceof ApiError && (error.refusesInput || error.status === 500))) throw error;
      await this.model.embed(["ready"]);
      for (const job of jobs.reverse()) this.tryAgain(job, error);
    }
  }

  /** First by itself, then shorter each time. */
  private tryAgain(job: Job, error: ApiError): void {
    if (job.alone) {
      const length = job.refused?.kept ?? job.text.length;
      const kept = length > SHORTEST_TEXT ? Math.floor(length * 0.7) : 0;
      job.refused = { kept, error };
    }
    job.alone = true;
    if (job.refused?.kept === 0) job.resolve({ vector: new Float32Array(this.model.dimensions), refused: job.refused });
    else if (this.outlastsPause(job)) job.queue.unshift(job);
  }

  private waitOut(cause: ApiError, jobs: Job[]): void {
    const now = performance.now();
    if (!this.pause) this.pausesInARow++;
    const askedMs = Math.min(cause.retryAfterMs ?? backoffMs(this.pausesInARow, 250, 30_000), MAX_PAUSE_MS);
    const before = this.pause?.until ?? now;
    const until = Math.max(before, now + askedMs);
    clearTimeout(this.pause?.timer);
    this.pause = { until, cause, timer: setTimeout(() => this.resume(), until - now) };
    for (const queue of [this.intents, this.bulk]) {
      const waiting = queue.splice(0).filter((job) => this.outlastsPause(job, until - before));
      const returning = jobs.filter((job) => job.queue === queue && this.outlastsPause(job));
      queue.push(...[...returning, ...waiting].sort((a, b) => Number(!a.alone) - Number(!b.alone)));
    }
  }

  /** Charges a job for the pause, if there is one, and refuses at once a job that cannot wait so long. */
  private outlastsPause(job: Job, waitMs?: number): boolean {
    if (!this.pause) return true;
    const leftMs = Math.max(1, Math.ceil(this.pause.until - performance.now()));
    job.patienceMs -= waitMs ?? leftMs;
    if (job.patienceMs >= 0) return true;
    job.reject(unavailable(`The model ${this.model.name} has asked for a pause.`, this.pause.cause, leftMs));
    return false;
  }

  private resume(): void {
    clearTimeout(this.pause?.timer);
    this.pause = undefined;
    this.next();
  }

  private fail(cause: unknown, jobs: Job[]): void {
    // After a second failure in a row, those behind would each wait out the same.
    const behind = this.healthy ? [] : [...this.intents.splice(0), ...this.bulk.splice(0)];
    this.healthy = false;
    const refusal = unavailable(`The model ${this.model.name} failed.`, cause);
    for (const job of [...jobs, ...behind]) job.reject(refusal);
  }
}

/** A text that is too long is cut in the middle, because what it asks for is usually at its start or its end. */
function sentText({ text, refused }: Job): string {
  if (!refused) return text;
  const end = Math.floor(refused.kept / 4);
  return `${text.slice(0, refused.kept - end - 1)} ${text.slice(-end)}`;
}

export function unavailable(why: string, cause?: unknown, retryAfterMs = 1000): Refusal {
  const message = `${why} Routing by intent is unavailable for now; calls by name still work.`;
  return new Refusal("index_unavailable", message, { retryAfterMs }, { cause });
}
