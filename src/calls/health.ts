import { LRUCache } from "lru-cache";
import { toNanos } from "../base/money.js";
import type { Target } from "../registry/catalogue.js";

const FAILURES_TO_OPEN = 5;
const FIRST_PAUSE_MS = 2000;
const MAX_PAUSE_MS = 30_000;
/** The weight of the newest observation in each average. */
const SMOOTHING = 0.1;

/** How long having served one caller speaks for an endpoint that fails another. */
const SERVED_MS = 60_000;

export type Verdict = "success" | "error" | "trouble" | "outage";

interface Observed {
  /** The declaration that was observed; a changed one starts afresh. */
  declared: object;
  latencyMs: number | undefined;
  success: number;
  failures: number;
  openUntil: number;
  openedAt?: number;
  /** The last two callers that it served, latest first. */
  served: { caller: string; at: number }[];
  /** The one caller whose errors are put down to its own params. */
  suspect?: string;
}

/** What this replica has seen of each target: a circuit breaker, and the averages that weight the choice. */
export class Health {
  readonly #observed = new LRUCache<string, Observed>({ max: 50_000 });

  of({ key, offer, instance }: Target): Observed {
    let observed = this.#observed.get(key);
    if (observed?.declared !== (instance ?? offer)) {
      observed = {
        declared: instance ?? offer,
        latencyMs: undefined,
        success: offer.spec.reliability,
        failures: 0,
        openUntil: 0,
        served: [],
      };
      this.#observed.set(key, observed);
    }
    return observed;
  }

  /** How long the breaker still keeps calls from the target. */
  pausedMs(target: Target): number {
    const { failures, openUntil } = this.of(target);
    return failures < FAILURES_TO_OPEN ? 0 : Math.max(0, Math.ceil(openUntil - performance.now()));
  }

  /** Whether the breaker is open, or waiting for a probe to succeed. */
  isFailing({ key }: Target): boolean {
    return (this.#observed.peek(key)?.failures ?? 0) >= FAILURES_TO_OPEN;
  }

  usable(targets: Target[]): Target[] {
    return targets.filter((target) => this.pausedMs(target) === 0);
  }

  /** Picks one of at least one usable target. Picking one whose breaker is open makes this call its only probe. */
  choose(targets: Target[], preferCost: boolean | undefined): Target {
    const target = targets.length === 1 ? (targets[0] as Target) : this.#draw(preferCost ? cheapest(targets) : targets);
    holdOpen(this.of(target));
    return target;
  }

  #draw(targets: Target[]): Target {
    const observed = targets.map((target) => this.of(target));
    // A target that has not been tried counts as the quickest, so that it gets tried.
    const quickest = Math.min(1000, ...observed.map(({ latencyMs }) => latencyMs ?? 1000));
    const weights = observed.map(
      ({ latencyMs = quickest, success }) => (Math.max(success, 0.05) / (latencyMs + 5)) ** 2,
    );
    const total = weights.reduce((sum, weight) => sum + weight, 0);
    // Each keeps a small share, or one slow answer would shut it out for good.
    const shares = weights.map((weight) => weight / total + 0.02 / weights.length);
    let point = Math.random() * 1.02;
    for (const [index, share] of shares.entries()) {
      point -= share;
      if (point < 0) return targets[index] as Target;
    }
    return targets[0] as Target;
  }

  /** `trouble` is an answer such as HTTP 500, which may be about the endpoint or about one caller's params. */
  record(target: Target, caller: string, outcome: Verdict, elapsedMs: number): void {
    const observed = this.of(target);
    const now = performance.now();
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
    observed.success += SMOOTHING * ((outcome === "success" ? 1 : 0) - observed.success);
    // A quick failure says nothing good of a target's speed.
    if (outcome === "success" || elapsedMs > (observed.latencyMs ?? Number.POSITIVE_INFINITY)) {
      observed.latencyMs = (observed.latencyMs ?? elapsedMs) * (1 - SMOOTHING) + SMOOTHING * elapsedMs;
    }
    if (outcome === "success" || outcome === "error" || !target.endpoint) observed.failures = 0;
    else {
      observed.failures++;
      holdOpen(observed);
    }
  }

  openBreakers(): number {
    const recently = performance.now() - MAX_PAUSE_MS;
    return [...this.#observed.values()].filter((one) => one.failures >= FAILURES_TO_OPEN && one.openUntil > recently)
      .length;
  }
}

/** The pause grows by time spent failing, not by failures, of which a burst of parallel calls brings many at once. */
function holdOpen(observed: Observed): void {
  const now = performance.now();
  if (observed.failures < FAILURES_TO_OPEN) observed.openedAt = undefined;
  else {
    observed.openedAt ??= now;
    observed.openUntil = now + Math.min(MAX_PAUSE_MS, Math.max(FIRST_PAUSE_MS, (now - observed.openedAt) / 4));
  }
}

export function cheapest(targets: Target[]): Target[] {
  const costs = targets.map((target) => toNanos(target.offer.spec.costPerCall));
  const [least] = costs.toSorted((a, b) => Number(a - b));
  return targets.filter((_, index) => costs[index] === least);
}
