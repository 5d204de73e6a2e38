import { LRUCache } from "lru-cache";
import { Refusal } from "../base/errors.js";
import type { Principal } from "./principal.js";
import { own, type Rights } from "./rights.js";
import type { AccessSettings } from "./settings.js";

/** Token buckets by key, on the monotonic clock. */
export class Buckets {
  readonly #buckets = new LRUCache<string, { tokens: number; at: number }>({ max: 100_000 });

  /** Takes a token and gives 0, or gives the milliseconds until there is one. */
  take(key: string, rate: number, burst: number): number {
    const waitMs = this.waitMs(key, rate, burst);
    if (waitMs === 0) this.spend(key, 1, rate, burst);
    return waitMs;
  }

  /** The milliseconds until the bucket has a token. */
  waitMs(key: string, rate: number, burst: number): number {
    const tokens = this.#refill(key, rate, burst)?.tokens ?? burst;
    return tokens >= 1 ? 0 : Math.ceil(((1 - tokens) * 1000) / rate);
  }

  /** Takes tokens whether or not they are there, so the bucket may be left in debt. */
  spend(key: string, tokens: number, rate: number, burst: number): void {
    const bucket = this.#refill(key, rate, burst);
    if (bucket) bucket.tokens -= tokens;
    else this.#buckets.set(key, { tokens: burst - tokens, at: performance.now() });
  }

  #refill(key: string, rate: number, burst: number): { tokens: number } | undefined {
    const bucket = this.#buckets.get(key);
    if (!bucket) return undefined;
    const now = performance.now();
    bucket.tokens = Math.min(burst, bucket.tokens + ((now - bucket.at) * rate) / 1000);
    bucket.at = now;
    return bucket;
  }
}

export interface RateLimit {
  /** Counts a request for new work, and throws `rate_limited` when the agent has asked for too much. */
  (principal: Principal): void;
  /** Whether that would throw now. */
  isSpent(principal: Principal): boolean;
  /** Counts a request that is not new work and gives 0, or gives the milliseconds for which it has to wait. */
  pace(principal: Principal): number;
}

/** How many other requests an agent may make for each one that its rate limit allows: a call is often read many times. */
const OTHERS_PER_CALL = 10;

export function createRateLimit(rights: Rights, settings: AccessSettings): RateLimit {
  const [work, others] = [new Buckets(), new Buckets()];
  const usual = { rate: settings.rate_limit, burst: settings.burst ?? Math.ceil(settings.rate_limit * 1.5) };
  const limitOf = ({ tenant, agent }: Principal): typeof usual =>
    own(rights.policy(tenant).agents, agent)?.rateLimit ?? usual;
  const keyOf = ({ tenant, agent }: Principal): string => `${tenant}/${agent}`;

  function count(principal: Principal): void {
    const { rate, burst } = limitOf(principal);
    const retryAfterMs = rate === 0 ? 0 : work.take(keyOf(principal), rate, burst);
    if (retryAfterMs === 0) return;
    const message = `${principal.agent} is over its rate limit of ${rate} a second (burst ${burst}). Try again in ${retryAfterMs} ms.`;
    throw new Refusal("rate_limited", message, { retryAfterMs });
  }

  return Object.assign(count, {
    isSpent(principal: Principal): boolean {
      const { rate, burst } = limitOf(principal);
      return rate !== 0 && work.waitMs(keyOf(principal), rate, burst) > 0;
    },
    pace(principal: Principal): number {
      const { rate } = limitOf(principal);
      if (rate === 0 || usual.rate === 0) return 0;
      // An agent that is allowed few calls can still read its receipts.
      const allowed = Math.max(rate, usual.rate, 1) * OTHERS_PER_CALL;
      return others.take(keyOf(principal), allowed, allowed);
    },
  });
}
