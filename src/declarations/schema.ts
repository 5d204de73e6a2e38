import type { FieldProblem } from "../base/errors.js";
import type { Json, JsonObject } from "../base/json.js";
import { createBounded, MOST_EXTRA_MS, TooCostlyError } from "./effort.js";
import { createJudge } from "./schemas/judge.js";
import { measure } from "./schemas/value-checks.js";
import { type Judge, VERDICT_ONLY } from "./schemas/visit.js";

const TOO_COSTLY = "takes too long to check against the schema; send less, or simplify its patterns and references";

/**
 * Validates values against a schema that `loadFiles` accepted. Problems never quote the value. A value that cannot
 * be checked within a time that follows its size is a problem too. `mostMs` bounds that time.
 */
export function createValidator(schema: JsonObject, mostMs = MOST_EXTRA_MS): (value: Json) => FieldProblem[] {
  const bounded = createBounded();
  let prepared: Judge | undefined;
  return (value) => {
    let problems: FieldProblem[] = [];
    try {
      prepared ??= createJudge(schema);
      const judge = prepared;
      const sizeMs = (): number => {
        const { nodes, characters } = measure(value);
        return Math.min(nodes / 200 + characters / 20_000, mostMs);
      };
      if (bounded(() => judge(value, VERDICT_ONLY), sizeMs)) return problems;
      bounded(() => {
        problems = [];
        judge(value, { problems, path: [] });
      }, sizeMs);
    } catch (error) {
      // A RangeError means that a pattern or a chain of references overflowed the stack.
      if (!(error instanceof TooCostlyError || error instanceof RangeError)) throw error;
    }
    return problems.length > 0 ? problems : [{ field: "", message: TOO_COSTLY }];
  };
}
