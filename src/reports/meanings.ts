import { LRUCache } from "lru-cache";
import type { Principal } from "../access/principal.js";
import { pause } from "../base/time.js";
import { type Catalogue, maySee } from "../registry/catalogue.js";
import type { Overlap, Router } from "../routing/types.js";
import type { ReportStore, Unmatched } from "../stores/ledger/ledger.js";
import { scopeOf } from "./overview.js";

/** How many of the most frequent unmatched intents are routed again, to leave out those that are served by now. */
const MAX_CHECKED = 200;
const PATIENCE_MS = 250;
/** An answer stands this long whatever has changed, or steady changes would keep a client asking for ever. */
const FRESH_MS = 1000;

export interface UnmatchedGroup {
  intents: string[];
  count: number;
  callers: string[];
  lastSeen: number;
}

export interface MeaningsParts {
  ledger: ReportStore;
  catalogue: Catalogue;
  router: Router;
}

/** Results that can take seconds to work out. An asker waits a moment, then gets the last one and is told to ask again. */
class SlowAnswers<Item> {
  readonly #answers = new LRUCache<
    string,
    { version?: number; at: number; items: Item[]; working?: Promise<void>; error?: unknown }
  >({ max: 200 });

  async get(key: string, version: number, work: () => Promise<Item[]>): Promise<{ items: Item[]; pending: boolean }> {
    const answer = this.#answers.get(key) ?? { items: [], at: Number.NEGATIVE_INFINITY };
    this.#answers.set(key, answer);
    const isFresh = (): boolean => answer.version === version || performance.now() - answer.at < FRESH_MS;
    if (!isFresh() && !answer.error) {
      answer.working ??= work()
        .then((items) => void Object.assign(answer, { items, version, at: performance.now() }))
        .catch((error) => void Object.assign(answer, { error }))
        .finally(() => Object.assign(answer, { working: undefined }));
      await Promise.race([answer.working, pause(PATIENCE_MS)]);
    }
    const { error } = answer;
    answer.error = undefined;
    if (error) throw error;
    return { items: answer.items, pending: !isFresh() };
  }
}

/** The reports that need the model. */
export class Meanings {
  readonly #overlaps = new SlowAnswers<Overlap>();
  readonly #unmatched = new SlowAnswers<UnmatchedGroup>();
  readonly #versions = new Map<string, number>();

  constructor(private readonly parts: MeaningsParts) {
    parts.catalogue.onChange((tenant, _name, declared) => {
      if (declared) this.#versions.set(tenant, (this.#versions.get(tenant) ?? 0) + 1);
    });
  }

  async overlaps(principal: Principal): Promise<{ overlaps: Overlap[]; pending: boolean }> {
    const { catalogue, router } = this.parts;
    const { tenant } = principal;
    const { items, pending } = await this.#overlaps.get(tenant, this.#versions.get(tenant) ?? 0, async () => {
      await router.settled(tenant);
      const pairs = (await router.overlaps(tenant)).map(
        (one) => [[one.capability, one.other].sort().join("/"), one] as const,
      );
      return [...new Map(pairs).values()].sort((a, b) => b.similarity - a.similarity);
    });
    const isVisible = (name: string): boolean => {
      const capability = catalogue.get(tenant, name);
      return capability !== undefined && maySee(principal, capability);
    };
    return {
      overlaps: items.filter(({ capability, other }) => isVisible(capability) && isVisible(other)).slice(0, 500),
      pending,
    };
  }

  async unmatched(principal: Principal): Promise<{ groups: UnmatchedGroup[]; pending: boolean }> {
    const scope = scopeOf(principal);
    const refusals = await this.parts.ledger.listUnmatched(scope);
    const key = `${scope.tenant}/${scope.caller}`;
    const { items, pending } = await this.#unmatched.get(
      key,
      (refusals[0]?.seq ?? 0) + refusals.length + (this.#versions.get(scope.tenant) ?? 0),
      () => this.#group(principal, refusals),
    );
    return { groups: items, pending };
  }

  /** Whether a capability has come for the intent since, or is there but was disabled or out of the caller's rights. */
  async #isServed(principal: Principal, intent: string): Promise<boolean> {
    const { catalogue, router } = this.parts;
    const { tenant } = principal;
    const mayCall = (name: string): boolean => {
      const capability = catalogue.get(tenant, name);
      return capability !== undefined && maySee(principal, capability);
    };
    return (
      mayCall(intent) ||
      (await router.route({ tenant, intent, exclusions: [], mayCall, limit: 1 })).decision === "matched"
    );
  }

  async #group(principal: Principal, refusals: Unmatched[]): Promise<UnmatchedGroup[]> {
    const byIntent = new Map<string, Unmatched[]>();
    for (const refusal of refusals) byIntent.set(refusal.intent, [...(byIntent.get(refusal.intent) ?? []), refusal]);
    const frequent = [...byIntent].sort(([, a], [, b]) => b.length - a.length);
    const distinct = frequent.slice(MAX_CHECKED);
    for (const entry of frequent.slice(0, MAX_CHECKED).reverse()) {
      if (!(await this.#isServed(principal, entry[0]))) distinct.unshift(entry);
    }
    const groups = distinct.length > 0 ? await this.parts.router.group(distinct.map(([intent]) => intent)) : [];
    return groups
      .map((indexes) => {
        const members = indexes.toSorted((a, b) => a - b).flatMap((index) => distinct.slice(index, index + 1));
        const all = members.flatMap(([, same]) => same);
        return {
          intents: members.slice(0, 10).map(([intent]) => intent),
          count: all.length,
          callers: [...new Set(all.map(({ caller }) => caller))].sort(),
          lastSeen: Math.max(...all.map(({ at }) => at)),
        };
      })
      .sort((a, b) => b.count - a.count);
  }
}
