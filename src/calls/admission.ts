import { Refusal } from "../base/errors.js";
import type { Limits } from "../base/limits.js";

/** One request's place. Its holder must call `leave`, which is harmless twice. */
export interface Admitted {
  /** Counts more of the request's body; throws `overloaded` past the limit. */
  grow(bytes: number): void;
  leave(): void;
}

interface Load {
  calls: number;
  bytes: number;
}

/** Bounds the new work that a replica holds in memory. Results, heartbeats, cancels and probes do not pass through it. */
export class Admission {
  readonly total: Load = { calls: 0, bytes: 0 };
  readonly #loads = new Map<string, Load>();
  readonly #streams = new Map<string, number>();

  constructor(private readonly limits: Limits) {}

  /** A tenant may use its share of the whole, and one agent half of its tenant's. */
  enter({ tenant, agent }: { tenant: string; agent: string }): Admitted {
    const { limits } = this;
    const keys = [tenant, `${tenant}/${agent}`];
    const loads = [this.total, ...keys.map((key) => this.#loads.get(key) ?? { calls: 0, bytes: 0 })];
    const shares = [1, limits.tenant_share, limits.tenant_share / 2];
    if (loads.some((load, at) => load.calls >= limits.admitted_calls * (shares[at] as number)))
      throw overloaded("admitted_calls");
    for (const [at, key] of keys.entries()) this.#loads.set(key, loads[at + 1] as Load);
    for (const load of loads) load.calls++;
    let held = 0;
    let left = false;
    return {
      grow(bytes) {
        if (left) return;
        if (loads.some((load, at) => load.bytes + bytes > limits.admitted_bytes * (shares[at] as number)))
          throw overloaded("admitted_bytes");
        held += bytes;
        for (const load of loads) load.bytes += bytes;
      },
      leave: () => {
        if (left) return;
        left = true;
        for (const load of loads) {
          load.calls--;
          load.bytes -= held;
        }
        for (const [at, key] of keys.entries()) if (loads[at + 1]?.calls === 0) this.#loads.delete(key);
      },
    };
  }

  /** Counts a stream or a waiting read against its agent, until the function returned is called once. */
  openStream({ tenant, agent }: { tenant: string; agent: string }): () => void {
    const key = `${tenant}/${agent}`;
    const open = this.#streams.get(key) ?? 0;
    if (open >= this.limits.agent_streams) throw overloaded("agent_streams");
    this.#streams.set(key, open + 1);
    return () => {
      const left = (this.#streams.get(key) ?? 1) - 1;
      if (left > 0) this.#streams.set(key, left);
      else this.#streams.delete(key);
    };
  }
}

function overloaded(setting: keyof Limits): Refusal {
  return new Refusal("overloaded", `The server is at limits.${setting}. Try again shortly.`, { retryAfterMs: 250 });
}
