import { createContext, Script } from "node:vm";

// Schemas, patterns and rules come from users and run on the event loop. Such work first runs with a small allowance of
// steps, which costs nothing to enforce. If it needs more, it starts again under a watchdog, which can stop even a
// regular expression but needs a thread.

/** About a millisecond of a regular expression's steps. */
const ALLOWANCE = 1_000_000;
const LIMIT_MS = 25;
/** The extra time that the largest request is given. All other requests wait meanwhile. */
export const MOST_EXTRA_MS = 200;
/** After a timeout the same work gets less time for a while, so that a flood of such input is cheap. */
const PROBATION_MS = 10_000;
const PROBATION_LIMIT_MS = 2;

const OUTGROWN = new Error("the allowance of steps is spent");
const runWork = new Script("work()");
let sandbox: { work?: () => unknown } | undefined;
let stepsLeft = Number.POSITIVE_INFINITY;

export class TooCostlyError extends Error {}

/** Called by bounded work before it takes up to this many steps. */
export function spend(steps: number): void {
  if (stepsLeft === Number.POSITIVE_INFINITY) return;
  stepsLeft -= steps;
  if (!(stepsLeft >= 0)) throw OUTGROWN;
}

/** Takes the steps only if the allowance has them. Under the watchdog there is no allowance. */
export function trySpend(steps: number): boolean {
  if (stepsLeft === Number.POSITIVE_INFINITY || !(steps <= stepsLeft)) return false;
  stepsLeft -= steps;
  return true;
}

/**
 * Runs `work`, which must be safe to abandon and to repeat, or throws TooCostlyError. `extraMs` gives large input more
 * time.
 */
export type Bounded = <T>(work: () => T, extraMs?: number | (() => number)) => T;

export function createBounded(): Bounded {
  let probationEnd = 0;
  return (work, extra = 0) => {
    try {
      stepsLeft = ALLOWANCE;
      return work();
    } catch (error) {
      if (error !== OUTGROWN) throw error;
    } finally {
      stepsLeft = Number.POSITIVE_INFINITY;
    }
    const extraMs = typeof extra === "number" ? extra : extra();
    const onProbation = performance.now() < probationEnd;
    const limitMs = (onProbation ? PROBATION_LIMIT_MS : LIMIT_MS) + extraMs;
    // One pause of the garbage collector can use up a short limit, so work with a short limit gets a second try.
    const done = watched(work, limitMs) ?? (extraMs < LIMIT_MS ? watched(work, limitMs) : undefined);
    if (done) return done.result;
    if (!onProbation) probationEnd = performance.now() + PROBATION_MS;
    throw new TooCostlyError(`it takes more than ${Math.ceil(limitMs)} ms`);
  };
}

function watched<T>(work: () => T, limitMs: number): { result: T } | undefined {
  sandbox ??= createContext({});
  let done: { result: T } | undefined;
  // The watchdog measures elapsed time, not CPU time. Work that a busy machine kept waiting has not had its full time,
  // so it runs again.
  for (let timeout = Math.ceil(limitMs); ; timeout *= 2) {
    const before = process.cpuUsage();
    sandbox.work = () => {
      done = { result: work() };
    };
    try {
      runWork.runInContext(sandbox, { timeout });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    } finally {
      sandbox.work = undefined;
    }
    const { user, system } = process.cpuUsage(before);
    if (done || (user + system) / 1000 >= limitMs * 0.8) return done;
  }
}
