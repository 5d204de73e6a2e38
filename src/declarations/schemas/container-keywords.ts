import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { spend } from "../effort.js";
import { tupleOf } from "./graph.js";
import { createPattern } from "./pattern.js";
import { all, fail, type Judge, type JudgeOf, judgeChild, MISSING, VERDICT_ONLY } from "./visit.js";

// The keywords that look inside an object or an array.

const STEPS_A_KEY = 50;

function keysOf(value: JsonObject): string[] {
  const keys = Object.keys(value);
  spend(keys.length * STEPS_A_KEY);
  return keys;
}

const entriesOf = (value: Json | undefined): [string, Json][] => Object.entries(isJsonObject(value) ? value : {});

export function required(names: Json | undefined): Judge | false {
  if (!Array.isArray(names)) return false;
  return (value, visit) => {
    spend(names.length * STEPS_A_KEY);
    return (
      !isJsonObject(value) ||
      all(names as string[], visit, (name) => Object.hasOwn(value, name) || fail(visit, MISSING, name))
    );
  };
}

export function properties(schema: JsonObject, judgeOf: JudgeOf): Judge | false {
  const listed = new Map(entriesOf(schema.properties).map(([name, child]) => [name, judgeOf(child)]));
  const patterned = entriesOf(schema.patternProperties).map(
    ([source, child]) => [createPattern(source), judgeOf(child)] as const,
  );
  const others = schema.additionalProperties === undefined ? undefined : judgeOf(schema.additionalProperties);
  if (listed.size + patterned.length === 0 && !others) return false;
  return (value, visit, evaluated) =>
    !isJsonObject(value) ||
    all(keysOf(value), visit, (key) => {
      const own = listed.get(key);
      if (own && patterned.length === 0) {
        evaluated?.add(key);
        return judgeChild(own, value[key], key, visit);
      }
      const judges = own ? [own] : [];
      for (const [pattern, judge] of patterned) if (pattern.test(key)) judges.push(judge);
      if (judges.length === 0 && others) judges.push(others);
      if (judges.length > 0) evaluated?.add(key);
      return all(judges, visit, (judge) => judgeChild(judge, value[key], key, visit));
    });
}

export function propertyNames(schema: JsonObject, judgeOf: JudgeOf): Judge | false {
  if (schema.propertyNames === undefined) return false;
  const judge = judgeOf(schema.propertyNames);
  return (value, visit) =>
    !isJsonObject(value) ||
    all(keysOf(value), visit, (key) => judge(key, VERDICT_ONLY) || fail(visit, "is not an allowed name", key));
}

export function dependencies(schema: JsonObject, judgeOf: JudgeOf): Judge | false {
  const judges = [schema.dependencies, schema.dependentRequired, schema.dependentSchemas]
    .flatMap(entriesOf)
    .map(([name, need]) => [name, required(need) || judgeOf(need)] as const);
  if (judges.length === 0) return false;
  return (value, visit, evaluated) => {
    spend(judges.length * STEPS_A_KEY);
    return (
      !isJsonObject(value) ||
      all(judges, visit, ([name, judge]) => !Object.hasOwn(value, name) || judge(value, visit, evaluated))
    );
  };
}

export function items(schema: JsonObject, judgeOf: JudgeOf): Judge | false {
  const tuple = tupleOf(schema).map(judgeOf);
  const restSchema = Array.isArray(schema.items) ? schema.additionalItems : schema.items;
  const rest = restSchema === undefined ? undefined : judgeOf(restSchema);
  if (tuple.length === 0 && !rest) return false;
  return (value, visit, evaluated) =>
    !Array.isArray(value) ||
    all(rest ? value : value.slice(0, tuple.length), visit, (item, at) => {
      evaluated?.add(at);
      return judgeChild((tuple[at] ?? rest) as Judge, item, at, visit);
    });
}

export function contains(schema: JsonObject, judgeOf: JudgeOf): Judge | false {
  if (schema.contains === undefined) return false;
  const judge = judgeOf(schema.contains);
  const { minContains: least = 1, maxContains: most = Number.POSITIVE_INFINITY } = schema as Record<string, number>;
  return (value, visit, evaluated) => {
    if (!Array.isArray(value)) return true;
    let count = 0;
    for (const [at, item] of value.entries()) {
      if (!judge(item, VERDICT_ONLY)) continue;
      count++;
      evaluated?.add(at);
    }
    if (count >= least && count <= most) return true;
    return fail(
      visit,
      `must have ${count < least ? `at least ${least}` : `at most ${most}`} items that fit \`contains\``,
    );
  };
}

/** Wraps the schema's other keywords, whose findings it needs. */
export function withUnevaluated(others: Judge, schema: JsonObject, judgeOf: JudgeOf): Judge {
  const [ofKeys, ofItems] = [schema.unevaluatedProperties, schema.unevaluatedItems].map((child) =>
    child === undefined ? undefined : judgeOf(child),
  );
  if (!ofKeys && !ofItems) return others;
  return (value, visit, outer) => {
    const judge = Array.isArray(value) ? ofItems : isJsonObject(value) ? ofKeys : undefined;
    if (!judge) return others(value, visit, outer);
    const evaluated = new Set<string | number>();
    const steps: (string | number)[] = Array.isArray(value) ? [...value.keys()] : Object.keys(value as JsonObject);
    spend(steps.length * STEPS_A_KEY);
    for (const step of steps) outer?.add(step);
    return (
      others(value, visit, evaluated) &&
      all(steps, visit, (step) => evaluated.has(step) || judgeChild(judge, (value as JsonObject)[step], step, visit))
    );
  };
}
