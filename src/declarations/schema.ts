import type { ErrorObject } from "ajv";
import type { FieldProblem } from "../base/errors.js";
import type { Json, JsonObject } from "../base/json.js";
import { createBounded, TooCostlyError } from "./effort.js";
import { formatPath, member, pointerSteps } from "./path.js";
import { compileSchema, type Subject, toSubject } from "./schemas/compile.js";

/** The message of a problem whose field is missing. */
export const MISSING = "is required";

const MOST_PROBLEMS = 20;
/** In a larger value, finding every problem is not worth its time: the first will do. */
const MOST_NODES_EXPLAINED = 2000;

/**
 * Validates values against a schema that `loadFiles` accepted, compiling it on first use. Problems never quote the
 * value. A value that cannot be checked within a time that follows its size is a problem too.
 */
export function createValidator(schema: JsonObject): (value: Json) => FieldProblem[] {
  const bounded = createBounded();
  let findFirst: ReturnType<typeof compileSchema> | undefined;
  let findAll: typeof findFirst;

  function run(find: NonNullable<typeof findFirst>, subject: Subject): ErrorObject[] {
    return bounded(() => find(subject), Math.min(40 + subject.nodes / 250 + subject.characters / 40_000, 1000));
  }

  return (value) => {
    let errors: ErrorObject[] = [];
    try {
      const subject = toSubject(value);
      findFirst ??= compileSchema(schema, false);
      errors = run(findFirst, subject);
      if (errors.length > 0 && subject.nodes <= MOST_NODES_EXPLAINED) {
        findAll ??= compileSchema(schema, true);
        errors = run(findAll, subject);
      }
    } catch (error) {
      // A RangeError is a stack that a pattern or a chain of references has filled.
      if (!(error instanceof TooCostlyError || error instanceof RangeError)) throw error;
      const message = "takes too long to check against the schema; send less, or simplify its patterns and references";
      if (errors.length === 0) return [{ field: "", message }];
    }
    return errors.length === 0 ? [] : toProblems(errors, value);
  };
}

function toProblems(errors: ErrorObject[], value: Json): FieldProblem[] {
  const problems = new Map<string, FieldProblem>();
  for (const error of errors) {
    if (error.keyword === "if") continue;
    const problem = toProblem(error, value);
    if (problems.set(`${problem.field} ${problem.message}`, problem).size === MOST_PROBLEMS) break;
  }
  return [...problems.values()];
}

function toProblem({ instancePath, keyword, params, message }: ErrorObject, root: Json): FieldProblem {
  let value: unknown = root;
  const path = pointerSteps(instancePath).map((step) => {
    const key = Array.isArray(value) ? Number(step) : step;
    value = member(value, key);
    return key;
  });
  const stray = params.additionalProperty ?? params.unevaluatedProperty;
  if (stray !== undefined) return { field: formatPath([...path, stray]), message: "is not allowed here" };
  if (params.missingProperty !== undefined) {
    return { field: formatPath([...path, params.missingProperty]), message: MISSING };
  }
  const field = formatPath(path);
  if (keyword === "type") return { field, message: `must be of type ${[params.type].flat().join(" or ")}` };
  if (keyword === "false schema") return { field, message: "is not allowed here" };
  return { field, message: message?.replace("NOT", "not") ?? "is not valid" };
}
