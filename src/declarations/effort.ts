import { createContext, Script } from "node:vm";

// Schemas, patterns and rules come from users and run on the event loop. Work first runs on a small allowance of
// steps, which costs nothing to enforce. Work that outgrows it starts again under a watchdog, which can stop even a
// regular expression but costs a thread.

/** About a millisecond of a regular expression's steps. */
const ALLOWANCE = 1_000_000;
/** After a timeout the same work gets a twentieth of its time for a while, so that a flood of such input is cheap. */
const PROBATION_MS = 10_000;
const PROBATION_SHARE = 1 / 20;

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

/** Runs `work`, which must be safe to abandon and to repeat. Throws TooCostlyError past the limit. */
export type Bounded = <T>(work: () => T, limitMs: number) => T;

export function createBounded(): Bounded {
  let probationEnd = 0;
  return (work, limitMs) => {
    try {
      stepsLeft = ALLOWANCE;
      return work();
    } catch (error) {
      if (error !== OUTGROWN) throw error;
    } finally {
      stepsLeft = Number.POSITIVE_INFINITY;
    }
    try {
      return watched(work, performance.now() < probationEnd ? limitMs * PROBATION_SHARE : limitMs);
    } catch (error) {
      if (error instanceof TooCostlyError) probationEnd = performance.now() + PROBATION_MS;
      throw error;
    }
  };
}

function watched<T>(work: () => T, limitMs: number): T {
  sandbox ??= createContext({});
  // The watchdog reads the wall clock. Work that a busy machine kept waiting has not had its time, and goes again.
  let usedMs = 0;
  for (let timeout = Math.ceil(limitMs); usedMs < limitMs * 0.8; timeout *= 2) {
    const before = process.cpuUsage();
    sandbox.work = work;
    try {
      return runWork.runInContext(sandbox, { timeout });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    } finally {
      sandbox.work = undefined;
    }
    const { user, system } = process.cpuUsage(before);
    usedMs = (user + system) / 1000;
  }
  throw new TooCostlyError(`it takes more than ${Math.ceil(limitMs)} ms`);
}
