import { Buckets } from "../../access/rate-limit.js";

/** Every request costs about this much, which rate limits bound. Only the rest is charged. */
export const FREE_MS = 1;
/** What an agent, and a tenant, may take at once. */
const BURST_MS = 100;
/** An agent that has had the replica to itself for this long is charged as if its share were the whole thread. */
const ALONE_MS = 5000;

/** The keys under which one agent's time, and its tenant's, is kept. */
export interface Account {
  /** The same for all of an agent's accounts. */
  payer: string;
  agent: string;
  tenant: string;
}

/**
 * Divides the main thread's time among agents. An agent that has used more than its share waits until its average is
 * back within the share.
 */
export class ThreadTime {
  readonly #buckets = new Buckets();
  /** Milliseconds a second. */
  readonly #tenantRate: number;
  #lastPayer = "";
  #lastAt = Number.NEGATIVE_INFINITY;
  /** When an agent other than `#lastPayer` last had a turn. */
  #otherAt = Number.NEGATIVE_INFINITY;

  constructor(tenantShare: number) {
    this.#tenantRate = tenantShare * 1000;
  }

  /**
   * Only costly work waits when the tenant is over its share, so that an agent's small requests never wait because of
   * other agents.
   */
  waitMs({ agent, tenant }: Account, isCostly: boolean): number {
    const own = this.#buckets.waitMs(agent, this.#tenantRate / 2, BURST_MS);
    return isCostly ? Math.max(own, this.#buckets.waitMs(tenant, this.#tenantRate, BURST_MS)) : own;
  }

  charge({ payer, agent, tenant }: Account, ms: number): void {
    const now = performance.now();
    if (payer !== this.#lastPayer) this.#otherAt = this.#lastAt;
    this.#lastPayer = payer;
    this.#lastAt = now;
    if (ms <= FREE_MS) return;
    const agentRate = this.#tenantRate / 2;
    const charged = (ms - FREE_MS) * (now - this.#otherAt > ALONE_MS ? agentRate / 1000 : 1);
    this.#buckets.spend(agent, charged, agentRate, BURST_MS);
    this.#buckets.spend(tenant, charged, this.#tenantRate, BURST_MS);
  }
}
