import { LRUCache } from "lru-cache";
import type { JsonObject } from "../base/json.js";
import type { Vectors } from "../stores/vectors.js";
import type { Logger } from "../telemetry/log.js";
import { CallerIndex } from "./caller-index.js";
import { decide, type Standings, standingsOf, type Thresholds } from "./decide.js";
import { EmbeddingQueue } from "./embedding-queue.js";
import { type Phrase, phraseOf } from "./entry.js";
import { groupPhrases } from "./group.js";
import type { DownloadOptions } from "./model/files.js";
import { openModel } from "./model/open-model.js";
import { collectRetiredModels } from "./model/retired-models.js";
import { excludedBy } from "./narrow.js";
import { recall } from "./recall.js";
import type { RoutingSettings } from "./settings.js";
import { TenantIndex } from "./tenant-index.js";
import { slices, TenantVectors } from "./tenant-vectors.js";
import { essence } from "./texts.js";
import type { Learned, MaskRequest, RouteQuery, Routing } from "./types.js";
import { WITH_MODEL, WORDS_ONLY } from "./weights.js";

/** Over all callers, at about 4 KB each. A caller that is dropped gets its vectors back from the store. */
const LEARNED_IN_MEMORY = 100_000;

/** Rejects when the model cannot be had. */
export async function openMatcher(
  settings: RoutingSettings,
  store: Vectors | undefined,
  log: Logger,
  download: DownloadOptions,
  mask?: MaskRequest,
): Promise<Matcher> {
  const model = settings.model === "none" ? undefined : await openModel(settings, download);
  const queue = model && new EmbeddingQueue(model, settings.max_waiting_intents);
  return new Matcher(settings, queue, store, log, settings.endpoint ? mask : undefined);
}

/** Everything that belongs to one model, or to matching by words when `queue` is absent. */
export class Matcher {
  readonly name: string;
  private readonly tenants = new Map<string, TenantIndex>();
  private readonly callers = new LRUCache<string, { index: CallerIndex; size: number }>({
    maxSize: LEARNED_IN_MEMORY,
    sizeCalculation: ({ size }) => Math.min(size + 10, LEARNED_IN_MEMORY),
    dispose: ({ index }, _, reason) => reason === "set" || void index.close(),
  });
  private readonly intents = new LRUCache<string, Promise<Float32Array>>({ max: 10_000 });
  private readonly standings = new LRUCache<string, Standings>({
    // The router is not told when aliases change, and they bear on how params fit.
    ttl: 10_000,
    maxSize: 32 * 1024 * 1024,
    sizeCalculation: ({ contenders, rough }, key) => 2 * key.length + 600 * contenders.length + rough.byteLength,
  });
  private readonly searches = new Set<Promise<unknown>>();

  constructor(
    private readonly settings: RoutingSettings,
    private readonly queue: EmbeddingQueue | undefined,
    private readonly store: Vectors | undefined,
    private readonly log: Logger,
    /** Absent for a model on this machine, which sees requests whole. */
    private readonly mask?: MaskRequest,
  ) {
    this.name = queue?.model.name ?? "words";
  }

  get available(): boolean {
    return this.queue?.healthy ?? true;
  }

  tenant(name: string): TenantIndex {
    let index = this.tenants.get(name);
    if (!index) {
      index = new TenantIndex(this.vectorsOf(name, name), this.log);
      this.tenants.set(name, index);
    }
    return index;
  }

  caller(tenant: string, { caller, examples }: Learned): CallerIndex {
    // No tenant's name has a slash, so in the store this is a space of the caller's own.
    const space = `${tenant}/${caller}`;
    const index = this.callers.get(space)?.index ?? new CallerIndex(this.vectorsOf(tenant, space), this.log);
    this.callers.set(space, { index, size: examples.length });
    index.follow(examples);
    return index;
  }

  async route(query: RouteQuery, index?: TenantIndex): Promise<Routing> {
    return (await this.search(query, index))(this.settings);
  }

  /** Ranks once, and returns the decision as a function of the thresholds. */
  async search(query: RouteQuery, index = this.tenant(query.tenant)): Promise<(thresholds: Thresholds) => Routing> {
    const caller = query.learned && this.caller(query.tenant, query.learned);
    const shared = await this.standingsFor(query, index);
    const own = caller?.lessons.size ? await this.standingsFor(query, index, caller) : undefined;
    return (thresholds) => {
      const routing = { matcher: this.name, ...decide(own ?? shared, query, thresholds) };
      if (!own) return routing;
      const { leader } = decide(shared, { ...query, limit: 0, explain: false }, thresholds);
      return { ...routing, leaderUnlearned: leader };
    };
  }

  private async standingsFor(query: RouteQuery, index: TenantIndex, caller?: CallerIndex): Promise<Standings> {
    if (!index.searchable) await index.whenSearchable();
    const text = essence(query.intent);
    const exclusions = excludedBy(query);
    const narrowing = [
      query.tenant,
      index.version,
      caller?.version,
      query.domain,
      query.tags,
      exclusions,
      query.params?.names,
    ];
    const key = JSON.stringify(narrowing) + text;
    let standings = this.standings.get(key);
    if (!standings) {
      const values = query.params?.values;
      const sent = this.masked(query.tenant, query.intent, values) ?? text;
      const search = this.embed(query.tenant, sent).then((vector) =>
        recall(index.table, this.phrase(text, vector), { ...query, exclusions }, this.queue?.model, caller?.lessons),
      );
      this.searches.add(search);
      const shortlist = await search.finally(() => this.searches.delete(search));
      standings = standingsOf(shortlist, this.queue ? WITH_MODEL : WORDS_ONLY);
      // Words that this request's params took out of its intent may count in another's.
      if (!values || sent === (this.masked(query.tenant, query.intent) ?? text)) this.standings.set(key, standings);
    }
    return standings;
  }

  async group(requests: string[], tenant?: string): Promise<number[][]> {
    const phrases: Phrase[] = [];
    for (const slice of slices(requests, 64)) {
      const texts = slice.map(essence);
      const sent = texts.map((text, index) => (tenant && this.masked(tenant, slice[index] as string)) || text);
      const vectors = await this.queue?.embedBulk(sent);
      phrases.push(...texts.map((text, index) => this.phrase(text, vectors?.[index])));
    }
    return groupPhrases(phrases);
  }

  /** Rejects unless every tenant's index could be built. */
  async built(): Promise<void> {
    for (const index of this.tenants.values()) {
      await index.settled();
      if (!index.searchable) await index.whenSearchable();
    }
  }

  async reconcile(): Promise<void> {
    await collectRetiredModels(this.store, this.queue?.model, this.settings, this.log);
    if (this.queue?.healthy === false) await this.queue.embedBulk(["ready"]);
    for (const index of this.tenants.values()) await index.reconcile(this.settings.vector_grace_ms);
    for (const { index } of [...this.callers.values()]) await index.reconcile();
  }

  forgetRequests(tenant: string): void {
    const drop = (cache: { keys(): Iterable<string>; delete(key: string): unknown }, prefix: string): void => {
      for (const key of [...cache.keys()]) if (key.startsWith(prefix)) cache.delete(key);
    };
    drop(this.intents, `${tenant}\n`);
    drop(this.callers, `${tenant}/`);
    // Entries past their time are not among the keys, but are still in memory.
    this.standings.clear();
    void this.tenants.get(tenant)?.forgetUnused();
  }

  /** Closes once the searches under way have ended. */
  async retire(): Promise<void> {
    await Promise.allSettled(this.searches);
    await this.close();
  }

  async close(): Promise<void> {
    const indexes = [...this.tenants.values(), ...[...this.callers.values()].map(({ index }) => index)];
    await Promise.all([...indexes.map((index) => index.close()), this.queue?.close()]);
  }

  private vectorsOf(tenant: string, space: string): TenantVectors | undefined {
    const masked = this.mask && ((request: string) => this.masked(tenant, request));
    return this.queue && new TenantVectors(space, this.queue, this.store, this.log, masked);
  }

  /** What a service gets of a request. The mask comes first, since `essence` can leave a rest that no detector finds. */
  private masked(tenant: string, request: string, params?: JsonObject): string | undefined {
    return this.mask && essence(this.mask(tenant, request, params));
  }

  private phrase(text: string, vector: Float32Array | undefined): Phrase {
    return phraseOf(text, vector, this.queue?.model.mainDimensions);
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
