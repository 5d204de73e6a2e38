import { LRUCache } from "lru-cache";
import { toNanos } from "../../base/money.js";
import type { Target } from "../../registry/catalogue.js";
import { Breaker } from "./breaker.js";

/** The weight of the newest observation in each average. */
const SMOOTHING = 0.1;

/** For how long after serving one caller an endpoint counts as working, even though it fails for another. */
const SERVED_MS = 60_000;

/**
 * - `error`: the target answered, with an error that is about the call.
 * - `trouble`: an answer such as HTTP 500, which may be about the endpoint or about the caller's params.
 * - `outage`: no usable answer, which may also be about either.
 * - `unreachable`: no connection could be made.
 */
export type HealthVerdict = "success" | "error" | "trouble" | "outage" | "unreachable";

interface Averages {
  latencyMs: number | undefined;
  success: number;
}

/** Its own averages are over all callers, and are only shown. */
interface Observed extends Averages {
  /** The declaration that was observed; a changed one starts afresh. */
  declared: object;
  /** Absent while nothing has failed since the last answer. */
  breaker?: Breaker;
  /** The last two callers that it served, latest first. */
  served: { caller: string; at: number }[];
  /** The one caller whose errors are put down to its own params. */
  suspect?: string;
}

/**
 * What this replica has seen of each target: a circuit breaker, and the averages that weight the choice. A caller's
 * choice is weighted by its own calls alone, so that nobody can steer another's calls by making an offer fail.
 */
export class Health {
  readonly #observed = new LRUCache<string, Observed>({ max: 50_000 });
  readonly #byCaller = new LRUCache<string, Averages & { declared: object }>({ max: 100_000 });

  of({ key, offer, instance }: Target): Observed {
    let observed = this.#observed.get(key);
    if (observed?.declared !== (instance ?? offer)) {
      observed = { declared: instance ?? offer, latencyMs: undefined, success: offer.spec.reliability, served: [] };
      this.#observed.set(key, observed);
    }
    return observed;
  }

  #seenBy({ key, offer, instance }: Target, caller: string): Averages {
    let seen = this.#byCaller.get(`${caller}/${key}`);
    if (seen?.declared !== (instance ?? offer)) {
      seen = { declared: instance ?? offer, latencyMs: undefined, success: offer.spec.reliability };
      this.#byCaller.set(`${caller}/${key}`, seen);
    }
    return seen;
  }

  /** How long the breaker still keeps the caller's calls from the target or, with no caller, everyone's. */
  pausedMs(target: Target, caller?: string): number {
    return this.of(target).breaker?.pausedMs(caller) ?? 0;
  }

  pausedCallers(target: Target): string[] {
    return this.of(target).breaker?.pausedCallers() ?? [];
  }

  /** Whether the breaker is open, or waiting for a probe to succeed: for the caller or, with none, for anyone. */
  isFailing({ key, offer, instance }: Target, caller?: string): boolean {
    const observed = this.#observed.peek(key);
    return observed?.declared === (instance ?? offer) && (observed.breaker?.isOpen(caller) ?? false);
  }

  usable(targets: Target[], caller?: string): Target[] {
    return targets.filter((target) => this.pausedMs(target, caller) === 0);
  }

  /** Picks one of at least one usable target. Picking one whose breaker is open makes this call its probe. */
  choose(targets: Target[], caller: string, preferCost?: boolean): Target {
    const target =
      targets.length === 1 ? (targets[0] as Target) : this.#draw(preferCost ? cheapest(targets) : targets, caller);
    this.of(target).breaker?.probe(caller);
    return target;
  }

  #draw(targets: Target[], caller: string): Target {
    const seen = targets.map((target) => this.#seenBy(target, caller));
    // A target that has not been tried counts as the quickest, so that it gets tried.
    const quickest = Math.min(1000, ...seen.map(({ latencyMs }) => latencyMs ?? 1000));
    const weights = seen.map(({ latencyMs = quickest, success }) => (Math.max(success, 0.05) / (latencyMs + 5)) ** 2);
    const total = weights.reduce((sum, weight) => sum + weight, 0);
    // Each target keeps a small share of the calls. Otherwise one slow answer would exclude it for ever.
    const shares = weights.map((weight) => weight / total + 0.02 / weights.length);
    let point = Math.random() * 1.02;
    for (const [index, share] of shares.entries()) {
      point -= share;
      if (point < 0) return targets[index] as Target;
    }
    return targets[0] as Target;
  }

  record(target: Target, caller: string, outcome: HealthVerdict, elapsedMs: number): void {
    const observed = this.of(target);
    const now = performance.now();
    addToAverages(this.#seenBy(target, caller), outcome === "success", elapsedMs);
    if (outcome === "success") {
      const [last, before] = observed.served;
      const other = last?.caller === caller ? before : last;
      observed.served = other ? [{ caller, at: now }, other] : [{ caller, at: now }];
      observed.suspect = undefined;
    } else if (
      outcome === "trouble" &&
      observed.served.some((one) => one.caller !== caller && now - one.at < SERVED_MS)
    ) {
      observed.suspect ??= caller;
      if (observed.suspect === caller) return;
    }
    addToAverages(observed, outcome === "success", elapsedMs);
    if (outcome === "success" || outcome === "error" || !target.endpoint) observed.breaker = undefined;
    else {
      observed.breaker ??= new Breaker();
      observed.breaker.fail(outcome === "unreachable" ? undefined : caller);
    }
  }

  openBreakers(): number {
    return [...this.#observed.values()].filter(({ breaker }) => breaker?.isInUse()).length;
  }
}

function addToAverages(averages: Averages, succeeded: boolean, elapsedMs: number): void {
  averages.success += SMOOTHING * (Number(succeeded) - averages.success);
  // A quick failure does not show that the target is fast.
  if (succeeded || elapsedMs > (averages.latencyMs ?? Number.POSITIVE_INFINITY)) {
    averages.latencyMs = (averages.latencyMs ?? elapsedMs) * (1 - SMOOTHING) + SMOOTHING * elapsedMs;
  }
}

export function cheapest(targets: Target[]): Target[] {
  const costs = targets.map((target) => toNanos(target.offer.spec.costPerCall));
  const [least] = costs.toSorted((a, b) => Number(a - b));
  return targets.filter((_, index) => costs[index] === least);
}
