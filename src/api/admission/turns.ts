import type { Limits } from "../../base/limits.js";
import type { Payer } from "../../calls/admission.js";
import { KINDS, type Kind } from "./kinds.js";
import { type Account, ThreadTime } from "./thread-time.js";
import { type Reader, Unread } from "./unread.js";

/** After this much work for one line, the event loop serves everyone else before the line goes on. */
const SLICE_MS = 20;
/** How many answers a line may load at once. Each small answer adds one, and a large one takes it back to one. */
export const LOADS = { first: 4, most: 32 };

/** One agent's requests of one kind, which take their turns in order. */
export interface Line extends Reader {
  readonly key: string;
  readonly account: Account;
  readonly urgent: boolean;
  readonly waiting: Set<Turn>;
  requests: number;
  loading: number;
  mayLoad: number;
  sliceMs: number;
  timer?: NodeJS.Timeout;
}

export interface Turn {
  /** It parses or prints something large. */
  readonly isCostly: boolean;
  /** Whether it would load an answer from a store. */
  loads(): boolean;
  /** Counts it against a rate and gives 0, or gives the milliseconds until that allows it. */
  pace?(): number;
  start(loads: boolean): void;
}

const settled = Promise.resolve();

/**
 * Decides when each request may use the main thread. A turn is all that runs from its start until the request first
 * waits for I/O. One runs at a time, so that its time can be measured and charged before the next one starts.
 */
export class Turns {
  readonly unread: Unread;
  readonly time: ThreadTime;
  readonly #lines = new Map<string, Line>();
  /** The lines whose first turn may be able to start, served in rotation. */
  readonly #ready = new Set<Line>();
  #running = false;

  constructor(limits: Limits) {
    this.unread = new Unread(limits);
    this.time = new ThreadTime(limits.tenant_share);
  }

  /** The caller must `part` from the line once. */
  join({ tenant, agent }: Payer, kind: Kind): Line {
    const key = `${kind}/${tenant}/${agent}`;
    let line = this.#lines.get(key);
    if (!line) {
      const { allowance, pastRate, urgent = false } = KINDS[kind];
      // Results, heartbeats and cancels do not wait for time that the agent's other requests have used.
      const owner = `${pastRate ? "requests" : allowance}/${tenant}`;
      const account = { payer: `${tenant}/${agent}`, agent: `${owner}/${agent}`, tenant: owner };
      const counts = { requests: 0, loading: 0, mayLoad: LOADS.first, sliceMs: 0, unreadBytes: 0 };
      line = { key, tenant, account, urgent, waiting: new Set(), backlogs: new Set(), ...counts };
      this.#lines.set(key, line);
    }
    line.requests++;
    return line;
  }

  part(line: Line): void {
    if (--line.requests > 0) return;
    clearTimeout(line.timer);
    this.#lines.delete(line.key);
  }

  ask(line: Line, turn: Turn): void {
    line.waiting.add(turn);
    this.wake(line);
  }

  /** To be called when something that the line may be waiting for has changed. */
  wake(line: Line): void {
    if (line.waiting.size === 0) return;
    this.#ready.add(line);
    this.#startNext();
  }

  #startNext(): void {
    if (this.#running) return;
    for (const line of this.#ready) {
      this.#ready.delete(line);
      const [turn] = line.waiting;
      if (!turn || line.timer || line.sliceMs >= SLICE_MS) continue;
      if (!line.urgent && !this.unread.hasRoom(line)) continue;
      const loads = turn.loads();
      if (loads && line.loading >= line.mayLoad) continue;
      const waitMs = this.time.waitMs(line.account, turn.isCostly || line.mayLoad === 1) || turn.pace?.();
      if (!waitMs) {
        this.#run(line, turn, loads);
        return;
      }
      line.timer = setTimeout(() => {
        line.timer = undefined;
        this.wake(line);
      }, waitMs);
    }
  }

  #run(line: Line, turn: Turn, loads: boolean): void {
    this.#running = true;
    line.waiting.delete(turn);
    const begun = performance.now();
    const end = (): void => {
      const ms = performance.now() - begun;
      this.time.charge(line.account, ms);
      line.sliceMs += ms;
      if (line.sliceMs >= SLICE_MS) setImmediate(() => this.#startSlice(line));
      if (line.waiting.size > 0) this.#ready.add(line);
      this.#running = false;
      this.#startNext();
    };
    turn.start(loads);
    // A tick that is asked for from a promise's callback comes once no such callback is left to run.
    void settled.then(() => process.nextTick(end));
  }

  #startSlice(line: Line): void {
    line.sliceMs = 0;
    this.wake(line);
  }
}
