import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "../telemetry/log.js";
import { unavailable } from "./embedding-queue.js";
import { createEntry, type Entry } from "./entry.js";
import { findOverlaps } from "./overlaps.js";
import { Pace } from "./pace.js";
import { SearchTable } from "./search-table.js";
import { slices, type TenantVectors } from "./tenant-vectors.js";
import { type Texts, textsOf } from "./texts.js";
import type { Overlap, Routable, Router } from "./types.js";

const BATCH = 32;
const FIRST_BUILD_WAIT_MS = 5000;
const RETRY_MS = 2000;

/** Copies count down, so that none shares a version, and so cached answers, with an index in use. */
let lastCopyVersion = 0;

/** Keeps one tenant's table in step with the registry. */
export class TenantIndex {
  readonly table = new SearchTable();
  /** Changes whenever an answer might. */
  version = 0;
  private readonly pending = new Map<string, Routable>();
  private indexing: Promise<void> | undefined;
  private filling = false;
  private failure: unknown;
  private retry: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(
    private readonly vectors: TenantVectors | undefined,
    private readonly log: Logger,
  ) {}

  /** An index that lacks part of the registry could hand a call to the runner-up. */
  get searchable(): boolean {
    return this.pending.size === 0 || !(this.filling || this.failure);
  }

  async whenSearchable(): Promise<void> {
    await Promise.race([this.indexing, sleep(FIRST_BUILD_WAIT_MS, undefined, { ref: false })]);
    if (!this.searchable) throw unavailable("The index is still being built.", this.failure);
  }

  update(name: string, capability: Routable | undefined): void {
    this.version++;
    if (!capability) {
      this.pending.delete(name);
      this.table.remove(name);
      return;
    }
    // Tags and `auto_route` hold at once, while new texts wait for their vectors.
    const entry = this.table.get(name);
    if (entry) entry.capability = capability;
    if (this.table.size === 0) this.filling = true;
    this.pending.set(name, capability);
    this.startIndexing();
  }

  async settled(): Promise<void> {
    await this.indexing;
  }

  /** When the model fails the capabilities are written all the same, and embedded once it is back. */
  async prepare(capabilities: Routable[], options: Parameters<Router["prepare"]>[2] = {}): Promise<void> {
    let done = 0;
    for (const batch of slices(capabilities, BATCH)) {
      options.signal?.throwIfAborted();
      try {
        await this.vectors?.loadCapabilities(batch.map(textsOf));
      } catch (err) {
        this.log.warn({ err }, "Capabilities could not be embedded yet");
        return;
      }
      done += batch.length;
      options.onProgress?.(done, capabilities.length);
      await setImmediate();
    }
  }

  async overlaps(incoming?: Routable[]): Promise<Overlap[]> {
    await this.indexing;
    if (!this.searchable) await this.whenSearchable();
    if (!incoming) return findOverlaps(this.table);
    const entries: Entry[] = [];
    for (const batch of slices(incoming, BATCH)) entries.push(...(await this.entriesOf(batch)));
    return findOverlaps(this.table, entries);
  }

  /** An index of its own with these updates made. It follows no later change. */
  async copyWith(updates: ReadonlyMap<string, Routable | undefined>, signal?: AbortSignal): Promise<TenantIndex> {
    await this.indexing;
    if (!this.searchable) await this.whenSearchable();
    const copy = new TenantIndex(this.vectors, this.log);
    copy.version = --lastCopyVersion;
    const pace = new Pace();
    for (const entry of this.table.entries()) {
      if (!updates.has(entry.capability.name)) copy.table.put(entry);
      if (pace.due()) await pace.rest();
    }
    const incoming = [...updates.values()].filter((one) => one !== undefined);
    for (const batch of slices(incoming, BATCH)) {
      signal?.throwIfAborted();
      for (const entry of await this.entriesOf(batch)) copy.table.put(entry);
      await setImmediate();
    }
    return copy;
  }

  async reconcile(graceMs: number): Promise<void> {
    if (this.pending.size > 0) return;
    const inUse = this.table.entries().flatMap((entry) => entry.texts);
    await this.vectors?.reconcile(inUse, graceMs);
  }

  async forgetUnused(): Promise<void> {
    await this.indexing;
    this.vectors?.keepOnly(new Set(this.table.entries().flatMap((entry) => entry.texts)));
  }

  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.retry);
    await this.indexing;
  }

  private startIndexing(): void {
    if (!this.closed) this.indexing ??= this.indexPending();
  }

  private async indexPending(): Promise<void> {
    // Lets a burst of updates gather.
    await setImmediate();
    try {
      while (this.pending.size > 0 && !this.closed) {
        const batch: Routable[] = [];
        for (const capability of this.pending.values()) if (batch.push(capability) === BATCH) break;
        for (const entry of await this.entriesOf(batch)) {
          const { name } = entry.capability;
          if (this.pending.get(name) !== entry.capability) continue;
          this.pending.delete(name);
          this.table.put(entry);
        }
        this.version++;
        await setImmediate();
      }
      [this.filling, this.failure] = [false, undefined];
    } catch (err) {
      if (this.closed) return;
      if (!this.failure) this.log.error({ err }, "Capabilities could not be indexed; trying again");
      this.failure = err;
      clearTimeout(this.retry);
      this.retry = setTimeout(() => this.startIndexing(), RETRY_MS).unref();
    } finally {
      this.indexing = undefined;
    }
  }

  private async entriesOf(capabilities: Routable[]): Promise<Entry[]> {
    const texts = capabilities.map(textsOf);
    const embedded = await this.vectors?.loadCapabilities(texts);
    const pace = new Pace();
    const entries: Entry[] = [];
    for (const [index, capability] of capabilities.entries()) {
      entries.push(createEntry(capability, texts[index] as Texts, embedded));
      if (pace.due()) await pace.rest();
    }
    return entries;
  }
}
