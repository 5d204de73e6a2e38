import type { FieldProblem } from "../../base/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { spend } from "../effort.js";
import {
  contains,
  dependencies,
  items,
  properties,
  propertyNames,
  required,
  withUnevaluated,
} from "./container-keywords.js";
import { createGraph, type SchemaGraph } from "./graph.js";
import { createValueChecks, hasType, lengthOf, typesOf } from "./value-checks.js";
import { all, type Evaluated, fail, type Judge, type JudgeOf, VERDICT_ONLY, type Visit } from "./visit.js";

// Schemas are interpreted, not compiled to code. Ajv took a second to compile 1,500 properties and 15 s for 5,000
// patterns, on the event loop, and it can neither count its steps nor compare a number that a double would round.

const STEPS_A_SUBSCHEMA = 100;
const STEPS_A_CHARACTER = 4;

const accept: Judge = () => {
  spend(STEPS_A_SUBSCHEMA);
  return true;
};
const refuse: Judge = (_value, visit) => {
  spend(STEPS_A_SUBSCHEMA);
  return fail(visit, "is not allowed here");
};

/** Prepares a schema of any draft, in time that follows its size, for use in bounded work. */
export function createJudge(root: JsonObject): Judge {
  const graph = createGraph(root);
  const slots = new Map([...graph.paths.keys()].map((schema) => [schema as Json, { judge: accept }]));
  const judgeOf: JudgeOf = (schema) => {
    const slot = slots.get(schema ?? true);
    if (!slot) return schema === false ? refuse : accept;
    return (value, visit, evaluated) => slot.judge(value, visit, evaluated);
  };
  for (const [schema, slot] of slots) slot.judge = prepare(schema as JsonObject, graph, judgeOf);
  return judgeOf(root);
}

function prepare(schema: JsonObject, graph: SchemaGraph, judgeOf: JudgeOf): Judge {
  if (graph.bareReferences.has(schema)) return bareReference(judgeOf(graph.targets.get(schema)));
  const checks = createValueChecks(schema);
  const judges = [
    required(schema.required),
    ...[properties, propertyNames, dependencies, items, contains, not, conditional].map((keyword) =>
      keyword(schema, judgeOf),
    ),
    graph.targets.has(schema) && judgeOf(graph.targets.get(schema)),
    ...((schema.allOf ?? []) as Json[]).map(judgeOf),
    alternatives(schema.anyOf, false, graph, judgeOf),
    alternatives(schema.oneOf, true, graph, judgeOf),
  ].filter((judge) => judge !== false);
  const judge: Judge = (value, visit, evaluated) => {
    spend(STEPS_A_SUBSCHEMA + lengthOf(value) * STEPS_A_CHARACTER);
    for (const check of checks) {
      const message = check(value);
      if (message !== undefined) return fail(visit, message);
    }
    return judges.length === 0 || all(judges, visit, (each) => each(value, visit, evaluated));
  };
  return withUnevaluated(judge, schema, judgeOf);
}

function bareReference(target: Judge): Judge {
  return (value, visit, evaluated) => {
    spend(STEPS_A_SUBSCHEMA);
    return target(value, visit, evaluated);
  };
}

/** Tries one branch. The keys and items that it evaluated count only if the value fits the branch. */
function fits(judge: Judge, value: Json, evaluated: Evaluated): boolean {
  const own: Evaluated = evaluated && new Set();
  if (!judge(value, VERDICT_ONLY, own)) return false;
  for (const step of own ?? []) evaluated?.add(step);
  return true;
}

function not(schema: JsonObject, judgeOf: JudgeOf): Judge | false {
  if (schema.not === undefined) return false;
  const judge = judgeOf(schema.not);
  return (value, visit) => !judge(value, VERDICT_ONLY) || fail(visit, "is ruled out by the schema's `not`");
}

function conditional(schema: JsonObject, judgeOf: JudgeOf): Judge | false {
  if (schema.if === undefined) return false;
  const [condition, then, otherwise] = [judgeOf(schema.if), judgeOf(schema.then), judgeOf(schema.else)];
  return (value, visit, evaluated) => (fits(condition, value, evaluated) ? then : otherwise)(value, visit, evaluated);
}

function alternatives(
  schemas: Json | undefined,
  onlyOne: boolean,
  graph: SchemaGraph,
  judgeOf: JudgeOf,
): Judge | false {
  if (!Array.isArray(schemas)) return false;
  const branches = schemas.map((schema): Branch => {
    const typed =
      isJsonObject(schema) && (schema.type === undefined || graph.bareReferences.has(schema))
        ? graph.targets.get(schema)
        : schema;
    return { judge: judgeOf(schema), types: isJsonObject(typed) ? typesOf(typed) : [] };
  });
  return (value, visit, evaluated) => {
    let fitting = 0;
    for (const { judge } of branches) {
      if (!fits(judge, value, evaluated)) continue;
      if (!onlyOne && !evaluated) return true;
      if (++fitting > 1 && onlyOne) return fail(visit, "must fit only one of its alternatives, and fits several");
    }
    return fitting > 0 || (visit.problems !== undefined && explain(branches, value, visit));
  };
}

interface Branch {
  judge: Judge;
  types: string[];
}

/** If a value fits none of the alternatives, the problems of the closest alternative help the caller most. */
function explain(branches: Branch[], value: Json, visit: Visit): false {
  const plausible = branches.filter(({ types }) => hasType(value, types));
  if (plausible.length === 0) {
    return fail(visit, `must be of type ${[...new Set(branches.flatMap(({ types }) => types))].join(" or ")}`);
  }
  if (plausible.length > 1) fail(visit, `must fit one of its ${branches.length} alternatives`);
  let nearest: FieldProblem[] | undefined;
  for (const { judge } of plausible) {
    const problems: FieldProblem[] = [];
    judge(value, { problems, path: visit.path });
    if (!nearest || problems.length < nearest.length) nearest = problems;
  }
  for (const { field, message } of nearest ?? []) fail({ problems: visit.problems, path: [] }, message, field);
  return false;
}
