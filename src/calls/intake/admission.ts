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

/** What one allowance holds: on the whole replica, for one tenant, or for one of its agents. */
class Load {
  calls = 0;
  bytes = 0;
  /** The part of `bytes` that `hold` has charged. */
  held = 0;
  /** How many requests and payloads count in it. It is forgotten when none does. */
  #users = 0;
  #parts: Map<string, Load> | undefined;

  constructor(
    /** Its part of each limit. */
    readonly share: number,
    readonly whole?: Load,
    private readonly name = "",
  ) {}

  /** A part that nothing counts in yet is kept only once it is used. */
  part(name: string, share: number): Load {
    return this.#parts?.get(name) ?? new Load(share, this, name);
  }

  use(): void {
    if (this.#users++ > 0 || !this.whole) return;
    this.whole.#parts ??= new Map();
    this.whole.#parts.set(this.name, this);
    this.whole.use();
  }

  release(): void {
    if (--this.#users > 0 || !this.whole) return;
    this.whole.#parts?.delete(this.name);
    this.whole.release();
  }

  add(calls: number, bytes: number, held = 0): void {
    this.calls += calls;
    this.bytes += bytes;
    this.held += held;
    this.whole?.add(calls, bytes, held);
  }

  /** Whether this, or a load that it is part of, has reached its share of the limit. */
  isPast(limit: number, used: (load: Load) => number): boolean {
    return used(this) >= limit * this.share || (this.whole?.isPast(limit, used) ?? false);
  }
}

const callsOf = (load: Load): number => load.calls;

class AdmittedShare implements Admitted {
  #calls = 0;
  #bytes = 0;
  #left = false;

  constructor(
    private readonly load: Load,
    private readonly isWork: boolean,
    private readonly mostBytes: number,
    private readonly countStream: () => () => void,
  ) {
    load.use();
    this.#add(1, 0);
  }

  grow(bytes: number): void {
    const { calls } = this.load;
    const isSpared =
      !this.isWork && calls < ASSURED_REQUESTS && (calls === 1 || this.#bytes + bytes <= SMALL_BODY_BYTES);
    if (!isSpared && this.load.isPast(this.mostBytes + 1, (load) => load.bytes + bytes))
      throw overloaded("admitted_bytes");
    this.#add(0, bytes);
  }

  openStream(): () => void {
    const close = this.countStream();
    if (this.isWork) return close;
    this.#add(-1, 0);
    return () => {
      close();
      this.#add(1, 0);
    };
  }

  leave(): void {
    if (this.#left) return;
    this.#add(-this.#calls, -this.#bytes);
    this.#left = true;
    this.load.release();
  }

  #add(calls: number, bytes: number): void {
    if (this.#left) return;
    this.#calls += calls;
    this.#bytes += bytes;
    this.load.add(calls, bytes);
  }
}

/** Bounds the requests, and their bodies, that a replica holds in memory: in all, for a tenant and for an agent. */
export class Admission {
  readonly #totals = new Map(Object.keys(BYTES_PART).map((allowance) => [allowance, new Load(1)]));
  readonly #heldRates = new Buckets();
  readonly #streams = new Map<string, number>();

  constructor(private readonly limits: Limits) {}

  /** The new work that is under way. */
  get total(): { calls: number; bytes: number; held: number } {
    const { calls, bytes, held } = this.#totals.get("work") as Load;
    return { calls, bytes, held };
  }

  /** Throws `overloaded` when the allowance has no room for another request of this agent. */
  enter(payer: Payer, allowance: Allowance = "work"): Admitted {
    const { limits } = this;
    const load = this.#loadOf(allowance, payer);
    const isWork = allowance === "work";
    const setting = isWork ? "admitted_calls" : "admitted_requests";
    const isAssured = !isWork && load.calls < ASSURED_REQUESTS;
    if (isAssured ? load.calls >= limits[setting] * load.share : load.isPast(limits[setting], callsOf))
      throw overloaded(setting);
    return new AdmittedShare(load, isWork, limits.admitted_bytes * BYTES_PART[allowance], () => this.openStream(payer));
  }

  /**
   * Whether `hold` would succeed. Held payloads may use half of each share, or three quarters if it is an agent's
   * first, so that requests still get in however many agents hold one. A first payload of modest size always has room,
   * and later ones start at a limited rate.
   */
  mayHold(payer: Payer, bytes: number): boolean {
    const own = this.#loadOf("work", payer);
    const holdsSome = own.held > 0;
    if (!holdsSome && bytes <= MODEST_PAYLOAD_BYTES) return true;
    if (holdsSome && this.#heldRates.waitMs(keyOf(payer), HELD_BYTES.rate, HELD_BYTES.burst) > 0) return false;
    const limit = this.limits.admitted_bytes * (holdsSome ? 1 / 2 : 3 / 4);
    return !own.isPast(limit, (load) => (load.held > 0 ? load.held + bytes : 0));
  }

  /**
   * Charges a payload that outlives any request, such as that of a queued call while it is delivered. Gives the function
   * that frees it, which is harmless twice, or `undefined` if there is no room.
   */
  hold(payer: Payer, bytes: number): (() => void) | undefined {
    if (!this.mayHold(payer, bytes)) return undefined;
    const key = keyOf(payer);
    const { rate, burst } = HELD_BYTES;
    if (this.#heldRates.waitMs(key, rate, burst) === 0) this.#heldRates.spend(key, bytes, rate, burst);
    const load = this.#loadOf("work", payer);
    load.use();
    load.add(0, bytes, bytes);
    let freed = false;
    return () => {
      if (freed) return;
      freed = true;
      load.add(0, -bytes, -bytes);
      load.release();
    };
  }

  /** Counts a stream or a waiting read against its agent, until the function returned is called once. */
  openStream(payer: Payer): () => void {
    const key = keyOf(payer);
    const open = this.#streams.get(key) ?? 0;
    if (open >= this.limits.agent_streams) throw overloaded("agent_streams");
    this.#streams.set(key, open + 1);
    return () => {
      const left = (this.#streams.get(key) ?? 1) - 1;
      if (left > 0) this.#streams.set(key, left);
      else this.#streams.delete(key);
    };
  }

  #loadOf(allowance: Allowance, { tenant, agent }: Payer): Load {
    const share = this.limits.tenant_share;
    return (this.#totals.get(allowance) as Load).part(tenant, share).part(agent, share / 2);
  }
}

function keyOf({ tenant, agent }: Payer): string {
  return `${tenant}/${agent}`;
}

export function overloaded(setting: keyof Limits): Refusal {
  return new Refusal("overloaded", `The server is at limits.${setting}. Try again shortly.`, { retryAfterMs: 250 });
}
