import { Buckets } from "../../access/rate-limit.js";
import { Refusal } from "../../base/errors.js";
import type { Limits } from "../../base/limits.js";

/** Whom a request is charged to. */
export interface Payer {
  tenant: string;
  agent: string;
}

/** Each has limits of its own, so that filling one refuses nothing in another. */
export type Allowance = "work" | "other" | "results" | "heartbeats" | "cancels" | "anonymous";

/** One request's part of an allowance. Its holder must call `leave`, which is harmless twice. */
export interface Admitted {
  /** Counts more of the request's body; throws `overloaded` past the limit. */
  grow(bytes: number): void;
  /** Counts the request among its agent's streams instead, until the function returned is called once. */
  openStream(): () => void;
  leave(): void;
}

/** A request that waits for something to happen, and then reads what may be large. */
export interface Waiter extends Pick<Admitted, "openStream"> {
  /** The client has gone, so nothing that is loaded would be read. */
  readonly isGone: boolean;
  /** Resolves when the agent may load another answer from a store, or the client has gone. */
  beforeLoad(): Promise<void> | undefined;
  /** Says that nothing loaded is on its way to the client, so that the agent's other requests may load theirs. */
  beforeWait(): void;
}

interface Load {
  calls: number;
  bytes: number;
  /** The part of `bytes` that `hold` has charged. */
  held: number;
}

/** The part of `limits.admitted_bytes` that each allowance has. Only work and results carry payloads as a rule. */
const BYTES_PART: Record<Allowance, number> = {
  work: 1,
  results: 1,
  other: 1 / 4,
  heartbeats: 1 / 32,
  cancels: 1 / 32,
  anonymous: 1 / 32,
};

/** Outside new work, an agent may have this many requests under way however full its tenant or the replica is. */
const ASSURED_REQUESTS = 16;
/** They may each have a body of this size, and an agent's only request may have any. */
export const SMALL_BODY_BYTES = 16 * 1024;
const MODEST_PAYLOAD_BYTES = 256 * 1024;

/** How fast an agent's held payloads may follow one another. Each is parsed, outside any request's turn. */
const HELD_BYTES = { rate: 16 * 1024 * 1024, burst: 8 * 1024 * 1024 };

/** Bounds the requests, and their bodies, that a replica holds in memory: in all, for a tenant and for an agent. */
export class Admission {
  /** The new work that is under way. */
  readonly total: Load = { calls: 0, bytes: 0, held: 0 };
  readonly #loads = new Map<string, Load>([["work", this.total]]);
  readonly #heldRates = new Buckets();
  readonly #streams = new Map<string, number>();
  /** The replica's, a tenant's and an agent's part of each limit. */
  readonly #shares: number[];

  constructor(private readonly limits: Limits) {
    this.#shares = [1, limits.tenant_share, limits.tenant_share / 2];
  }

  /** Throws `overloaded` when the allowance has no room for another request of this agent. */
  enter(payer: Payer, allowance: Allowance = "work"): Admitted {
    const { limits } = this;
    const keys = keysOf(allowance, payer);
    const isWork = allowance === "work";
    const setting = isWork ? "admitted_calls" : "admitted_requests";
    const own = (): number => this.#loads.get(keys[2])?.calls ?? 0;
    const isAssured = (): boolean => !isWork && own() < ASSURED_REQUESTS;
    if (this.#isPast(keys, limits[setting], (load, at) => (at < 2 && isAssured() ? 0 : load.calls)))
      throw overloaded(setting);
    const mine = { calls: 0, bytes: 0 };
    let left = false;
    const add = (calls: number, bytes: number): void => {
      if (left) return;
      mine.calls += calls;
      mine.bytes += bytes;
      this.#add(keys, calls, bytes);
    };
    add(1, 0);
    return {
      grow: (bytes) => {
        const isSpared = isAssured() && (own() === 1 || mine.bytes + bytes <= SMALL_BODY_BYTES);
        const limit = limits.admitted_bytes * BYTES_PART[allowance];
        if (!isSpared && this.#isPast(keys, limit + 1, (load) => load.bytes + bytes))
          throw overloaded("admitted_bytes");
        add(0, bytes);
      },
      openStream: () => {
        const close = this.openStream(payer);
        if (isWork) return close;
        add(-1, 0);
        return () => {
          close();
          add(1, 0);
        };
      },
      leave() {
        add(-mine.calls, -mine.bytes);
        left = true;
      },
    };
  }

  /**
   * Whether `hold` would succeed. Held payloads take half of each share, and an agent's first three quarters, so that
   * requests still get in however many agents hold one. A first payload of modest size always has room, and those after
   * the first start at a bounded rate.
   */
  mayHold(payer: Payer, bytes: number): boolean {
    const keys = keysOf("work", payer);
    const holdsSome = Boolean(this.#loads.get(keys[2])?.held);
    if (!holdsSome && bytes <= MODEST_PAYLOAD_BYTES) return true;
    if (holdsSome && this.#heldRates.waitMs(keys[2], HELD_BYTES.rate, HELD_BYTES.burst) > 0) return false;
    const limit = this.limits.admitted_bytes * (holdsSome ? 1 / 2 : 3 / 4);
    return !this.#isPast(keys, limit, (load) => (load.held > 0 ? load.held + bytes : 0));
  }

  /**
   * Charges a payload that outlives any request, such as that of a queued call while it is delivered. Gives the function
   * that frees it, which is harmless twice, or `undefined` if there is no room.
   */
  hold(payer: Payer, bytes: number): (() => void) | undefined {
    if (!this.mayHold(payer, bytes)) return undefined;
    const keys = keysOf("work", payer);
    const { rate, burst } = HELD_BYTES;
    if (this.#heldRates.waitMs(keys[2], rate, burst) === 0) this.#heldRates.spend(keys[2], bytes, rate, burst);
    this.#add(keys, 0, bytes, bytes);
    let freed = false;
    return () => {
      if (!freed) this.#add(keys, 0, -bytes, -bytes);
      freed = true;
    };
  }

  /** Counts a stream or a waiting read against its agent, until the function returned is called once. */
  openStream({ tenant, agent }: Payer): () => void {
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

  #isPast(keys: string[], limit: number, used: (load: Load, at: number) => number): boolean {
    return keys.some((key, at) => used(this.#loads.get(key) ?? NO_LOAD, at) >= limit * (this.#shares[at] as number));
  }

  #add(keys: string[], calls: number, bytes: number, held = 0): void {
    for (const key of keys) {
      let load = this.#loads.get(key);
      if (!load) {
        load = { ...NO_LOAD };
        this.#loads.set(key, load);
      }
      load.calls += calls;
      load.bytes += bytes;
      load.held += held;
      if (load.calls === 0 && load.bytes === 0 && load !== this.total) this.#loads.delete(key);
    }
  }
}

const NO_LOAD: Load = { calls: 0, bytes: 0, held: 0 };

function keysOf(allowance: Allowance, { tenant, agent }: Payer): [string, string, string] {
  return [allowance, `${allowance}/${tenant}`, `${allowance}/${tenant}/${agent}`];
}

export function overloaded(setting: keyof Limits): Refusal {
  return new Refusal("overloaded", `The server is at limits.${setting}. Try again shortly.`, { retryAfterMs: 250 });
}
