export interface Asker {
  tenant: string;
  agent: string;
}

/**
 * Runs a few jobs at a time, at most one of each tenant. Tenants take turns, and so do the agents of a tenant, however
 * many jobs each has waiting.
 */
export class FairTurns {
  /** By tenant and agent, each map in the order of their turns. */
  readonly #waiting = new Map<string, Map<string, (() => void)[]>>();
  readonly #running = new Set<string>();

  constructor(private readonly slots: number) {}

  async run<Result>(
    { tenant, agent }: Asker,
    signal: AbortSignal | undefined,
    job: () => Promise<Result>,
  ): Promise<Result> {
    await new Promise<void>((start) => {
      const agents = this.#waiting.get(tenant) ?? new Map<string, (() => void)[]>();
      this.#waiting.set(tenant, agents.set(agent, [...(agents.get(agent) ?? []), start]));
      this.#startNext();
    });
    try {
      signal?.throwIfAborted();
      return await job();
    } finally {
      this.#running.delete(tenant);
      moveToEnd(this.#waiting, tenant);
      moveToEnd(this.#waiting.get(tenant), agent);
      this.#startNext();
    }
  }

  #startNext(): void {
    for (const [tenant, agents] of this.#waiting) {
      const [next] = agents;
      if (!next || this.#running.has(tenant) || this.#running.size >= this.slots) continue;
      const [agent, jobs] = next;
      this.#running.add(tenant);
      jobs.shift()?.();
      if (jobs.length === 0) agents.delete(agent);
      if (agents.size === 0) this.#waiting.delete(tenant);
    }
  }
}

function moveToEnd<Value>(map: Map<string, Value> | undefined, key: string): void {
  const value = map?.get(key);
  if (value !== undefined && map?.delete(key)) map.set(key, value);
}
