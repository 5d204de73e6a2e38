import { LRUCache } from "lru-cache";
import type { Vectors } from "../stores/vectors.js";
import type { Logger } from "../telemetry/log.js";
import { decide } from "./decide.js";
import type { EmbeddingQueue } from "./embedding-queue.js";
import { groupTexts } from "./group.js";
import { excludedBy } from "./narrow.js";
import { recall, type Shortlist } from "./recall.js";
import type { RoutingSettings } from "./settings.js";
import { TenantIndex } from "./tenant-index.js";
import { slices, TenantVectors } from "./tenant-vectors.js";
import { gist } from "./texts.js";
import type { RouteQuery, Routing } from "./types.js";

/** Everything that belongs to one model, or to matching by words when `queue` is absent. */
export class Matcher {
  readonly name: string;
  private readonly tenants = new Map<string, TenantIndex>();
  private readonly intents = new LRUCache<string, Promise<Float32Array>>({ max: 10_000 });
  private readonly shortlists = new LRUCache<string, Shortlist>({
    max: 10_000,
    maxSize: 32 * 1024 * 1024,
    sizeCalculation: (shortlist, key) => 2 * key.length + shortlist.bytes,
  });
  private readonly searches = new Set<Promise<unknown>>();

  constructor(
    private readonly settings: RoutingSettings,
    private readonly queue: EmbeddingQueue | undefined,
    private readonly store: Vectors | undefined,
    private readonly log: Logger,
  ) {
    this.name = queue?.model.name ?? "words";
  }

  get available(): boolean {
    return this.queue?.healthy ?? true;
  }

  tenant(name: string): TenantIndex {
    let index = this.tenants.get(name);
    if (!index) {
      index = new TenantIndex(this.queue && new TenantVectors(name, this.queue, this.store, this.log), this.log);
      this.tenants.set(name, index);
    }
    return index;
  }

  async route(query: RouteQuery): Promise<Routing> {
    const index = this.tenant(query.tenant);
    if (!index.searchable) await index.whenSearchable();
    const text = gist(query.intent);
    const exclusions = excludedBy(query);
    const narrowing = [query.tenant, index.version, query.domain, query.tags, exclusions, query.params?.names];
    const key = JSON.stringify(narrowing) + text;
    let shortlist = this.shortlists.get(key);
    if (!shortlist) {
      const search = this.embed(query.tenant, text).then((vector) =>
        recall(index.catalogue, { ...query, text, vector, exclusions, paramNames: query.params?.names }),
      );
      this.searches.add(search);
      shortlist = await search.finally(() => this.searches.delete(search));
      this.shortlists.set(key, shortlist);
    }
    return decide(shortlist, query, this.settings, this.name);
  }

  async group(texts: string[]): Promise<number[][]> {
    const gists = texts.map(gist);
    if (!this.queue) return groupTexts(gists);
    const vectors: Float32Array[] = [];
    for (const slice of slices(gists, 64)) vectors.push(...(await this.queue.embedBulk(slice)));
    return groupTexts(gists, vectors);
  }

  /** Rejects unless every tenant's index could be built. */
  async built(): Promise<void> {
    for (const index of this.tenants.values()) {
      await index.settled();
      if (!index.searchable) await index.whenSearchable();
    }
  }

  async reconcile(): Promise<void> {
    if (this.queue?.healthy === false) await this.queue.embedBulk(["ready"]);
    for (const index of this.tenants.values()) await index.reconcile(this.settings.vector_grace_ms);
  }

  /** Closes once the searches under way have ended. */
  async retire(): Promise<void> {
    await Promise.allSettled(this.searches);
    await this.close();
  }

  async close(): Promise<void> {
    await Promise.all([...[...this.tenants.values()].map((index) => index.close()), this.queue?.close()]);
  }

  private async embed(tenant: string, text: string): Promise<Float32Array | undefined> {
    if (!this.queue) return undefined;
    // Per tenant, or an answer's speed would tell what other tenants have asked.
    const key = `${tenant}\n${text}`;
    let vector = this.intents.get(key);
    if (!vector) {
      vector = this.queue.embedIntent(text);
      this.intents.set(key, vector);
      vector.catch(() => this.intents.delete(key));
    }
    return vector;
  }
}
