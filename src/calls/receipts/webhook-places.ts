/** How many webhooks may be under way at once: `usual` until its tenant or the replica is busy, and then `busy`. */
const AGENT = { usual: 16, busy: 4 };
/** From `busy` on, its agents get few places each. It never has more than `most`. */
const TENANT = { busy: 256, most: 2048 };
const REPLICA = { busy: 1024, most: 8192 };

const tenantOf = (owner: string): string => owner.slice(0, owner.indexOf("/"));

/**
 * Counts the webhooks that a replica is sending, by owner (`tenant/agent`). A receiver that hangs costs little more
 * than a socket, so each agent has a few places of its own, and only the further ones are shared.
 */
export class WebhookPlaces {
  readonly #counts = new Map<string, number>();

  free(owner: string): number {
    const [all, tenant] = [this.#count(""), this.#count(tenantOf(owner))];
    const own = all < REPLICA.busy && tenant < TENANT.busy ? AGENT.usual : AGENT.busy;
    return Math.max(0, Math.min(own - this.#count(owner), TENANT.most - tenant, REPLICA.most - all));
  }

  /** Gives the function that frees the place, which must be called once. */
  take(owner: string): () => void {
    this.#add(owner, 1);
    return () => this.#add(owner, -1);
  }

  /** The owners that have a free place: first those that have the least under way, and whose tenants have. */
  inTurn(owners: string[]): string[] {
    return owners
      .filter((owner) => this.free(owner) > 0)
      .sort((a, b) => this.#count(a) - this.#count(b) || this.#count(tenantOf(a)) - this.#count(tenantOf(b)));
  }

  #count(key: string): number {
    return this.#counts.get(key) ?? 0;
  }

  #add(owner: string, change: number): void {
    for (const key of ["", tenantOf(owner), owner]) {
      const count = this.#count(key) + change;
      if (count > 0) this.#counts.set(key, count);
      else this.#counts.delete(key);
    }
  }
}
