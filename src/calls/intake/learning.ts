import { LRUCache } from "lru-cache";
import type { Keys } from "../../access/keys.js";
import type { Principal } from "../../access/principal.js";
import { pause } from "../../base/time.js";
import type { Catalogue } from "../../registry/catalogue.js";
import type { CapabilityRecord } from "../../registry/records.js";
import type { WordingUse } from "../../routing/may-run.js";
import type { Learned, LearnedExample, Router } from "../../routing/types.js";
import { ExampleWordings, setAside, type Values, wordingOf } from "../../routing/wording.js";
import type { LearningStore, SentWording } from "../../stores/ledger/ledger.js";

export const MAX_EXAMPLE_CHARS = 1000;
/** A caller that only calls by name, without a pause this long, costs the model nothing. */
const QUIET_MS = 500;
/** A signal can be lost, so a caller's wordings are also read again when they are used after this long. */
const POLL_MS = 5000;
const LEAST_READ_GAP_MS = 200;
const FIRST_READ_WAIT_MS = 500;

type Caller = Pick<Principal, "tenant" | "agent">;

/** One caller's learned wordings, as this replica last read them. */
interface Copy {
  byId: Map<string, LearnedExample>;
  learned: Learned;
  newest: number;
  readAt: number;
  stale: boolean;
  reading?: Promise<void>;
}

/** The wordings that let a write run unconfirmed. */
export function examplesInUse(record: CapabilityRecord | undefined): string[] {
  return record && !record.held ? [...record.spec.exampleQueries, ...(record.acceptedExamples ?? [])] : [];
}

/** What the router knows of wordings: the owners' examples, and what each caller has taught it for itself. */
export class Learning {
  readonly #examples = new Map<string, ExampleWordings>();
  readonly #copies = new LRUCache<string, Copy>({
    maxSize: 200_000,
    sizeCalculation: ({ byId }) => byId.size + 10,
  });
  readonly #timers = new Map<string, NodeJS.Timeout>();

  constructor(
    private readonly ledger: LearningStore,
    private readonly router: Pick<Router, "learn">,
    private readonly keys: Pick<Keys, "pseudonym">,
    catalogue: Catalogue,
  ) {
    const follow = (tenant: string, name: string, declared: boolean): void => {
      if (!declared) return;
      const record = catalogue.get(tenant, name)?.record;
      const wordings = this.#examples.get(tenant) ?? new ExampleWordings();
      this.#examples.set(tenant, wordings);
      wordings.update(name, examplesInUse(record));
    };
    for (const tenant of catalogue.tenants()) for (const { name } of catalogue.list(tenant)) follow(tenant, name, true);
    catalogue.onChange(follow);
    ledger.signals.on("learned/", (signal) => this.#readWhenQuiet(signal.slice("learned/".length)));
  }

  /** The capabilities, hidden ones too, whose owners have the wording as an example. */
  examplesOf(tenant: string, intent: string, values: Values): string[] {
    return intent.length > MAX_EXAMPLE_CHARS
      ? []
      : (this.#examples.get(tenant)?.capabilitiesWith(intent, values) ?? []);
  }

  /** What a call of the capability with this intent would teach; `undefined` if the intent cannot be learned. */
  wording(caller: Caller, capability: string, intent: string, values: Values): SentWording | undefined {
    const id = this.#idOf(caller, intent, values);
    if (id === undefined) return undefined;
    return { id, tenant: caller.tenant, caller: caller.agent, capability, intent: setAside(intent, values) };
  }

  /** Read from the Ledger, so that no replica lets a write run on what was since forgotten or contested. */
  async useOf(caller: Caller, intent: string, values: Values): Promise<WordingUse | undefined> {
    const id = this.#idOf(caller, intent, values);
    return id === undefined ? undefined : this.ledger.readWordingUse(id);
  }

  /** The caller's learned examples, for ranking. They may be a moment old. */
  async learnedBy({ tenant, agent }: Caller): Promise<Learned | undefined> {
    const key = `${tenant}/${agent}`;
    const known = this.#copies.get(key);
    const copy = known ?? this.#copyOf(key);
    const age = performance.now() - copy.readAt;
    if (!known) await Promise.race([this.#read(key, copy), pause(FIRST_READ_WAIT_MS)]);
    else if (age > (copy.stale ? LEAST_READ_GAP_MS : POLL_MS)) void this.#read(key, copy);
    return copy.byId.size > 0 ? copy.learned : undefined;
  }

  /** Drops this replica's copies, which are read again at their next use. */
  forget(tenant: string): void {
    for (const key of [...this.#copies.keys()]) if (key.startsWith(`${tenant}/`)) this.#copies.delete(key);
  }

  stop(): void {
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #idOf({ tenant, agent }: Caller, intent: string, values: Values): string | undefined {
    const wording = intent.length > MAX_EXAMPLE_CHARS ? "" : wordingOf(intent, values);
    return wording ? `lw_${this.keys.pseudonym(`wording/${tenant}/${agent}/${wording}`)}` : undefined;
  }

  #copyOf(key: string): Copy {
    const learned = { caller: key.slice(key.indexOf("/") + 1), examples: [] };
    const copy = this.#copies.get(key) ?? { byId: new Map(), learned, newest: 0, readAt: 0, stale: true };
    this.#copies.set(key, copy);
    return copy;
  }

  #readWhenQuiet(key: string): void {
    const copy = this.#copies.peek(key);
    if (copy) copy.stale = true;
    if (this.#timers.get(key)?.refresh()) return;
    const read = async (): Promise<void> => {
      this.#timers.delete(key);
      const current = this.#copyOf(key);
      await current.reading;
      if (current.stale) await this.#read(key, current);
    };
    this.#timers.set(key, setTimeout(read, QUIET_MS).unref());
  }

  /** Never rejects. Resolves once the wordings are read; a first read also waits until they count. */
  #read(key: string, copy: Copy): Promise<void> {
    if (copy.reading) return copy.reading;
    const tenant = key.slice(0, key.indexOf("/"));
    [copy.stale, copy.readAt] = [false, performance.now()];
    const changed = this.#merge(tenant, copy).catch(() => {
      copy.stale = true;
      return false;
    });
    copy.reading = changed.then(() => {
      copy.reading = undefined;
    });
    return changed.then(async (differs) => {
      if (!differs) return;
      copy.learned = { caller: copy.learned.caller, examples: [...copy.byId.values()] };
      // The cache weighs an entry only when it is new to it.
      this.#copies.delete(key);
      this.#copies.set(key, copy);
      await this.router.learn(tenant, copy.learned).catch(() => {});
    });
  }

  /** Reads what is new, or everything if something was deleted. True when anything changed. */
  async #merge(tenant: string, copy: Copy, since = copy.newest): Promise<boolean> {
    const { total, wordings } = await this.ledger.readLearned({ tenant, caller: copy.learned.caller, since });
    const known = copy.byId;
    const byId = new Map(since === 0 ? [] : known);
    let changed = false;
    for (const { id, intent, capability } of wordings) {
      const same = known.get(id)?.capability === capability;
      byId.set(id, same ? (known.get(id) as LearnedExample) : { intent, capability });
      changed ||= !same;
    }
    if (since > 0 && byId.size !== total) return this.#merge(tenant, copy, 0);
    copy.byId = byId;
    copy.newest = wordings.at(-1)?.learnedAt ?? since;
    return changed || byId.size !== known.size;
  }
}
