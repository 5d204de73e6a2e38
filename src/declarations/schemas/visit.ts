import type { FieldProblem } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { formatPath } from "../path.js";

/** The message of a problem whose field is missing. */
export const MISSING = "is required";

const MOST_PROBLEMS = 20;

/** What one validation carries along. */
export interface Visit {
  /** Absent when only the verdict counts. */
  problems?: FieldProblem[];
  path: (string | number)[];
}

/** The keys or indexes that some keyword has dealt with; kept only for the sake of an `unevaluated` keyword. */
export type Evaluated = Set<string | number> | undefined;

/** A subschema, or some of its keywords, ready to judge a value. */
export type Judge = (value: Json, visit: Visit, evaluated?: Evaluated) => boolean;

/** Gives the judge of a subschema, which need not be prepared yet: schemas may be circular. */
export type JudgeOf = (schema: Json | undefined) => Judge;

export const VERDICT_ONLY: Visit = { path: [] };

export function fail(visit: Visit, message: string, key?: string): false {
  if (!isSettled(visit)) {
    const field = formatPath(key === undefined ? visit.path : [...visit.path, key]);
    const isKnown = visit.problems?.some((problem) => problem.field === field && problem.message === message);
    if (!isKnown) visit.problems?.push({ field, message });
  }
  return false;
}

/** Whether nothing more is to be learnt after a failure. */
function isSettled({ problems }: Visit): boolean {
  return problems === undefined || problems.length >= MOST_PROBLEMS;
}

/** Like `every`, but it goes on after a failure while problems are being collected. */
export function all<T>(items: readonly T[], visit: Visit, holds: (item: T, at: number) => boolean): boolean {
  let valid = true;
  for (let at = 0; at < items.length; at++) {
    if (holds(items[at] as T, at)) continue;
    if (isSettled(visit)) return false;
    valid = false;
  }
  return valid;
}

export function judgeChild(judge: Judge, child: Json | undefined, step: string | number, visit: Visit): boolean {
  if (!visit.problems) return judge(child as Json, visit);
  visit.path.push(step);
  const valid = judge(child as Json, visit);
  visit.path.pop();
  return valid;
}
