import type { Logger } from "../telemetry/log.js";
import { phraseOf } from "./entry.js";
import { Lesson } from "./lessons.js";
import { Pace } from "./pace.js";
import type { TenantVectors } from "./tenant-vectors.js";
import { essence } from "./texts.js";
import type { LearnedExample } from "./types.js";

const BATCH = 64;
const RETRY_MS = 2000;

/** Shared by all callers, so that an index that was dropped and built again never repeats a version. */
let lastVersion = 0;

/** Keeps one caller's lessons in step with its list of learned examples. */
export class CallerIndex {
  readonly lessons = new Map<string, Lesson>();
  /** Changes whenever an answer might. */
  version = ++lastVersion;
  private examples: readonly LearnedExample[] | undefined;
  /** Those that wait for their vectors, the newest last. */
  private pending: LearnedExample[] = [];
  private indexing: Promise<void> | undefined;
  private retryAt = 0;
  private storeMayHoldUnused = true;
  private closed = false;

  constructor(
    private readonly vectors: TenantVectors | undefined,
    private readonly log: Logger,
  ) {}

  /** What the list lacks stops counting at once, and what is new is embedded in the background. */
  follow(examples: readonly LearnedExample[]): void {
    if (examples !== this.examples) {
      this.examples = examples;
      const known = new Set<unknown>();
      this.pending = examples.filter(({ capability, intent }) => {
        const phrase = this.lessons.get(capability)?.phrases.get(intent);
        if (phrase) known.add(phrase);
        return !phrase;
      });
      this.keepOnly(known);
    }
    if (this.pending.length > 0 && performance.now() >= this.retryAt) this.indexing ??= this.indexPending();
  }

  /** False when some examples are not in use, because the model failed. */
  async settled(): Promise<boolean> {
    await this.indexing;
    return this.pending.length === 0;
  }

  /** Deletes the stored vectors of forgotten examples. */
  async reconcile(): Promise<void> {
    if (!this.storeMayHoldUnused || this.pending.length > 0) return;
    this.storeMayHoldUnused = false;
    const inUse = [...this.lessons.values()].flatMap(({ phrases }) => [...phrases.values()].map(({ text }) => text));
    await this.vectors?.reconcile(inUse, 0);
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.indexing;
  }

  private keepOnly(phrases: Set<unknown>): void {
    for (const [capability, lesson] of this.lessons) {
      for (const [intent, phrase] of lesson.phrases) {
        if (phrases.has(phrase)) continue;
        lesson.remove(intent);
        this.version = ++lastVersion;
        this.storeMayHoldUnused = true;
      }
      if (lesson.phrases.size === 0) this.lessons.delete(capability);
    }
  }

  private async indexPending(): Promise<void> {
    const pace = new Pace();
    try {
      await pace.rest();
      while (this.pending.length > 0 && !this.closed) {
        const batch = this.pending.slice(-BATCH);
        const texts = new Map(batch.map(({ intent }) => [intent, essence(intent)]));
        const embedded = await this.vectors?.loadRequests([...texts.keys()]);
        // The list may have changed meanwhile, so only what is still pending is taken.
        this.pending = this.pending.filter(({ capability, intent }) => {
          const text = texts.get(intent);
          if (text === undefined) return true;
          const lesson = this.lessons.get(capability) ?? new Lesson();
          this.lessons.set(capability, lesson);
          lesson.add(intent, phraseOf(text, embedded?.vectors.get(text), embedded?.mainDimensions));
          return false;
        });
        this.version = ++lastVersion;
        await pace.rest();
      }
    } catch (err) {
      this.retryAt = performance.now() + RETRY_MS;
      if (!this.closed) this.log.warn({ err }, "Learned examples could not be embedded yet");
    } finally {
      this.indexing = undefined;
    }
  }
}
