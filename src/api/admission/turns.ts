import type { Limits } from "../../base/limits.js";
import type { Payer } from "../../calls/intake/admission.js";
import { KINDS, type Kind, type KindRules } from "./kinds.js";
import { type Account, FREE_MS, ThreadTime } from "./thread-time.js";
import { type Reader, Unread } from "./unread.js";

/** After this much work for one line, the event loop serves everyone else before the line goes on. */
const SLICE_MS = 20;
/** How many answers a line may load at once. Each small answer adds one, and a large one takes it back to one. */
export const LOADS = { first: 4, most: 16 };

/** One agent's requests of one kind, which take their turns in order. */
export interface Line extends Reader {
  readonly key: string;
  readonly account: Account;
  readonly rules: KindRules;
  readonly waiting: Set<Turn>;
  /** Turns that finish an answer. They go first, since those that wait to load one may be waiting for them. */
  readonly finishing: Set<Turn>;
  requests: number;
  loading: number;
  mayLoad: number;
  sliceMs: number;
  timer?: NodeJS.Timeout;
}

export interface Turn {
  /** It parses or prints something large. */
  readonly isCostly: boolean;
  /** It loads an answer from a store. */
  readonly loads: boolean;
  readonly finishes?: boolean;
  /** Counts it against a rate and gives 0, or gives the milliseconds until that allows it. */
  pace?: () => number;
  /** Cleared once it has run, or the tables that `waiting` has outgrown would keep its request (see TransientMap). */
  start: (() => void) | undefined;
}

/** A large payload is handled again after its first turn, when it is stored and delivered. */
const COSTLY_FACTOR = 2;
const MOST_SMALL_MS = 200;

/**
 * A small request may seem costly only because a long garbage collection, or a pause of the whole process, fell in its
 * turn.
 */
function costMs({ isCostly }: Turn, clockMs: number, { user, system }: NodeJS.CpuUsage): number {
  return isCostly ? clockMs * COSTLY_FACTOR : Math.min(clockMs, (user + system) / 1000, MOST_SMALL_MS);
}

const queueOf = (line: Line, turn: Turn): Set<Turn> => (turn.finishes ? line.finishing : line.waiting);
const firstOf = ({ finishing, waiting }: Line): Turn | undefined =>
  (finishing.size > 0 ? finishing : waiting).values().next().value;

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
  #cpu = { at: performance.now(), usage: process.cpuUsage() };

  constructor(limits: Limits, onUnread: (bytes: number) => void) {
    this.unread = new Unread(limits, onUnread);
    this.time = new ThreadTime(limits.tenant_share);
  }

  /** The caller must `part` from the line once. */
  join({ tenant, agent }: Payer, kind: Kind): Line {
    const key = `${kind}/${tenant}/${agent}`;
    let line = this.#lines.get(key);
    if (!line) {
      const rules = KINDS[kind];
      // Results, heartbeats and cancels do not wait for time that the agent's other requests have used.
      const owner = `${rules.pastRate ? "requests" : rules.allowance}/${tenant}`;
      const account = { payer: `${tenant}/${agent}`, agent: `${owner}/${agent}`, tenant: owner };
      const counts = { requests: 0, loading: 0, mayLoad: LOADS.first, sliceMs: 0, unreadBytes: 0 };
      line = { key, tenant, account, rules, waiting: new Set(), finishing: new Set(), backlogs: new Set(), ...counts };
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
    queueOf(line, turn).add(turn);
    this.wake(line);
  }

  withdraw(line: Line, turn: Turn): void {
    queueOf(line, turn).delete(turn);
    this.wake(line);
  }

  /** To be called when something that the line may be waiting for has changed. */
  wake(line: Line): void {
    if (!firstOf(line)) return;
    this.#ready.add(line);
    this.#startNext();
  }

  #startNext(): void {
    if (this.#running) return;
    for (const line of this.#ready) {
      this.#ready.delete(line);
      const turn = firstOf(line);
      if (!turn || line.timer || line.sliceMs >= SLICE_MS) continue;
      if (!line.rules.urgent && !this.unread.hasRoom(line)) continue;
      if (turn.loads && line.loading >= (line.rules.alone ? 1 : line.mayLoad)) continue;
      const waitMs = this.time.waitMs(line.account, turn.isCostly || line.mayLoad === 1) || turn.pace?.();
      if (!waitMs) {
        this.#run(line, turn);
        return;
      }
      line.timer = setTimeout(() => {
        line.timer = undefined;
        this.wake(line);
      }, waitMs);
    }
  }

  #run(line: Line, turn: Turn): void {
    this.#running = true;
    queueOf(line, turn).delete(turn);
    const begun = performance.now();
    // Measuring for every turn would slow calls down, and a slightly older reading only makes the limit less exact.
    if (begun - this.#cpu.at > SLICE_MS) this.#cpu = { at: begun, usage: process.cpuUsage() };
    const end = (): void => {
      const ms = performance.now() - begun;
      this.time.charge(line.account, ms > FREE_MS ? costMs(turn, ms, process.cpuUsage(this.#cpu.usage)) : ms);
      line.sliceMs += ms;
      if (line.sliceMs >= SLICE_MS) setImmediate(() => this.#startSlice(line));
      if (firstOf(line)) this.#ready.add(line);
      this.#running = false;
      this.#startNext();
    };
    turn.start?.();
    turn.start = undefined;
    turn.pace = undefined;
    // A tick that is asked for from a promise's callback comes once no such callback is left to run.
    void settled.then(() => process.nextTick(end));
  }

  #startSlice(line: Line): void {
    line.sliceMs = 0;
    this.wake(line);
  }
}
