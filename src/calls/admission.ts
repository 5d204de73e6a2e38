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
  readonly #tenants = new Map<string, Load>();
  readonly #streams = new Map<string, number>();

  constructor(private readonly limits: Limits) {}

  enter(tenant: string): Admitted {
    const { total, limits } = this;
    const load = this.#tenants.get(tenant) ?? { calls: 0, bytes: 0 };
    if (total.calls >= limits.admitted_calls || load.calls >= limits.admitted_calls * limits.tenant_share) {
      throw overloaded("admitted_calls");
    }
    this.#tenants.set(tenant, load);
    total.calls++;
    load.calls++;
    let held = 0;
    let left = false;
    return {
      grow(bytes) {
        if (left) return;
        if (
          total.bytes + bytes > limits.admitted_bytes ||
          load.bytes + bytes > limits.admitted_bytes * limits.tenant_share
        ) {
          throw overloaded("admitted_bytes");
        }
        held += bytes;
        total.bytes += bytes;
        load.bytes += bytes;
      },
      leave: () => {
        if (left) return;
        left = true;
        total.calls--;
        total.bytes -= held;
        load.bytes -= held;
        if (--load.calls === 0) this.#tenants.delete(tenant);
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
