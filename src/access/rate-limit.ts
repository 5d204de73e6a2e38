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
    const now = performance.now();
    let bucket = this.#buckets.get(key);
    if (!bucket) {
      bucket = { tokens: burst, at: now };
      this.#buckets.set(key, bucket);
    }
    bucket.tokens = Math.min(burst, bucket.tokens + ((now - bucket.at) * rate) / 1000);
    bucket.at = now;
    if (bucket.tokens < 1) return Math.ceil(((1 - bucket.tokens) * 1000) / rate);
    bucket.tokens--;
    return 0;
  }
}

/** Throws `rate_limited` when the agent has asked for too much new work. */
export type RateLimit = (principal: Principal) => void;

export function createRateLimit(rights: Rights, settings: AccessSettings): RateLimit {
  const buckets = new Buckets();
  const usual = { rate: settings.rate_limit, burst: settings.burst ?? Math.ceil(settings.rate_limit * 1.5) };
  return ({ tenant, agent }) => {
    const { rate, burst } = own(rights.policy(tenant).agents, agent)?.rateLimit ?? usual;
    const retryAfterMs = rate === 0 ? 0 : buckets.take(`${tenant}/${agent}`, rate, burst);
    if (retryAfterMs === 0) return;
    const message = `${agent} is over its rate limit of ${rate} a second (burst ${burst}). Try again in ${retryAfterMs} ms.`;
    throw new Refusal("rate_limited", message, { retryAfterMs });
  };
}
