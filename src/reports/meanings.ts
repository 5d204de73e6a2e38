import { LRUCache } from "lru-cache";
import { onErasure } from "../access/erasure-notices.js";
import type { Principal } from "../access/principal.js";
import { pause } from "../base/time.js";
import { examplesInUse } from "../calls/intake/learning.js";
import { type Catalogue, maySee } from "../registry/catalogue.js";
import type { Overlap, Router } from "../routing/types.js";
import { wordingOf } from "../routing/wording.js";
import type { Directory } from "../stores/directory.js";
import type { ReportStore, Unmatched } from "../stores/ledger/ledger.js";
import { scopeOf } from "./overview.js";

/** How many of the most frequent unmatched intents are routed again, to leave out those that are served by now. */
const MAX_CHECKED = 200;
const MAX_OVERLAPS = 500;
const NAMED_INTENTS = 10;
const PATIENCE_MS = 250;
/** An answer stands this long whatever has changed, or steady changes would keep a client asking for ever. */
const FRESH_MS = 1000;

export interface UnmatchedGroup {
  intents: string[];
  moreIntents: number;
  count: number;
  unconfirmed: number;
  callers: string[];
  lastSeen: number;
}

export interface MeaningsParts {
  ledger: ReportStore;
  directory: Directory;
  catalogue: Catalogue;
  router: Router;
}

/** Results that can take seconds to work out. An asker waits a moment, then gets the last one and is told to ask again. */
class SlowAnswers<Item> {
  readonly #answers = new LRUCache<
    string,
    { version?: string; at: number; items: Item[]; working?: Promise<void>; error?: unknown }
  >({ max: 200 });

  clear(): void {
    this.#answers.clear();
  }

  async get(key: string, version: string, work: () => Promise<Item[]>): Promise<{ items: Item[]; pending: boolean }> {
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

/** One text for the intents of a caller that differ only in their values. */
function outlineOf({ caller, intent }: { caller: string; intent: string }): string {
  return `${caller}/${wordingOf(intent, () => true)}`;
}

/** The reports that need the model. */
export class Meanings {
  readonly #overlaps = new SlowAnswers<Overlap>();
  readonly #unmatched = new SlowAnswers<UnmatchedGroup>();
  readonly #versions = new Map<string, number>();

  constructor(private readonly parts: MeaningsParts) {
    onErasure(parts.directory, () => {
      this.#unmatched.clear();
      this.#overlaps.clear();
    });
    parts.catalogue.onChange((tenant, _name, declared) => {
      if (declared) this.#versions.set(tenant, (this.#versions.get(tenant) ?? 0) + 1);
    });
  }

  async overlaps(principal: Principal): Promise<{ overlaps: Overlap[]; total: number; pending: boolean }> {
    const { catalogue, router } = this.parts;
    const { tenant } = principal;
    const { items, pending } = await this.#overlaps.get(tenant, String(this.#versions.get(tenant)), async () => {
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
    const visible = items.filter(({ capability, other }) => isVisible(capability) && isVisible(other));
    return { overlaps: visible.slice(0, MAX_OVERLAPS), total: visible.length, pending };
  }

  async unmatched(principal: Principal): Promise<{ groups: UnmatchedGroup[]; since?: number; pending: boolean }> {
    const scope = scopeOf(principal);
    const { refusals: all, wordings, since } = await this.parts.ledger.listUnmatched(scope);
    // A caller may also confirm under a new request id, by sending the same words with a capability's name.
    const confirmed = new Set(wordings.map(outlineOf));
    const refusals = all.filter((refusal) => refusal.offered === undefined || !confirmed.has(outlineOf(refusal)));
    const key = `${scope.tenant}/${scope.caller}`;
    const { items, pending } = await this.#unmatched.get(
      key,
      [refusals[0]?.seq, refusals.length, this.#versions.get(scope.tenant)].join(),
      () => this.#group(principal, refusals),
    );
    return { groups: items, since, pending };
  }

  /** Whether a capability has come for the intent since, or is there but was disabled or out of the caller's rights. */
  async #isServed(principal: Principal, intent: string, refusals: Unmatched[]): Promise<boolean> {
    const { catalogue, router } = this.parts;
    const { tenant } = principal;
    const mayCall = (name: string): boolean => {
      const capability = catalogue.get(tenant, name);
      return capability !== undefined && maySee(principal, capability);
    };
    if (mayCall(intent)) return true;
    const { decision, candidates } = await router.route({ tenant, intent, exclusions: [], mayCall, limit: 1 });
    const best = decision === "matched" && catalogue.get(tenant, candidates[0]?.capability ?? "");
    if (!best) return false;
    // The callers were offered this very capability and did not take it, so it counts only if it now runs unasked.
    if (!refusals.some(({ offered }) => offered === best.name)) return true;
    const { effect, autoRoute } = best.record.spec;
    if (effect === "destructive" || autoRoute === false) return false;
    return effect === "read" || autoRoute === true || examplesInUse(best.record).includes(intent);
  }

  async #group(principal: Principal, refusals: Unmatched[]): Promise<UnmatchedGroup[]> {
    const byIntent = new Map<string, Unmatched[]>();
    for (const refusal of refusals) byIntent.set(refusal.intent, [...(byIntent.get(refusal.intent) ?? []), refusal]);
    const frequent = [...byIntent].sort(([, a], [, b]) => b.length - a.length);
    const distinct = frequent.slice(MAX_CHECKED);
    for (const entry of frequent.slice(0, MAX_CHECKED).reverse()) {
      if (!(await this.#isServed(principal, ...entry))) distinct.unshift(entry);
    }
    const intents = distinct.map(([intent]) => intent);
    const groups = intents.length > 0 ? await this.parts.router.group(intents, principal.tenant) : [];
    return groups
      .map((indexes) => {
        const members = indexes.toSorted((a, b) => a - b).flatMap((index) => distinct.slice(index, index + 1));
        const all = members.flatMap(([, same]) => same);
        return {
          intents: members.slice(0, NAMED_INTENTS).map(([intent]) => intent),
          moreIntents: Math.max(0, members.length - NAMED_INTENTS),
          count: all.length,
          unconfirmed: all.filter(({ offered }) => offered !== undefined).length,
          callers: [...new Set(all.map(({ caller }) => caller))].sort(),
          lastSeen: Math.max(...all.map(({ at }) => at)),
        };
      })
      .sort((a, b) => b.count - a.count);
  }
}
