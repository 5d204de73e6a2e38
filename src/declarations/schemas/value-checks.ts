import { canonicalJson, type Json, type JsonObject } from "../../base/json.js";
import { compareNumbers, isMultipleOf, isNumber } from "../numbers.js";

/** Says what is wrong with a value, without quoting it. */
export type ValueCheck = (value: Json) => string | undefined;

const SHOWN_CHOICES = 20;

/** The keywords that compare values. Ajv would round exact numbers in them, and take quadratic time for uniqueItems. */
export function createValueChecks(schema: JsonObject): ValueCheck[] {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf } = schema;
  const checks = [
    // In draft-04 the exclusive keywords are flags on the inclusive ones.
    bound(exclusiveMinimum === true ? minimum : exclusiveMinimum, "above", (order) => order > 0),
    bound(exclusiveMaximum === true ? maximum : exclusiveMaximum, "below", (order) => order < 0),
    bound(minimum, "at least", (order) => order >= 0),
    bound(maximum, "at most", (order) => order <= 0),
  ].filter((check) => check !== undefined);
  if (typeof multipleOf === "number") {
    const message = `must be a multiple of ${multipleOf}`;
    checks.push((value) => (isNumber(value) && !isMultipleOf(value, multipleOf) ? message : undefined));
  }
  if (Array.isArray(schema.enum)) checks.push(oneOf(schema.enum));
  if (schema.const !== undefined) checks.push(oneOf([schema.const]));
  if (schema.uniqueItems === true) checks.push(unique);
  return checks;
}

function bound(limit: Json | undefined, words: string, holds: (order: number) => boolean): ValueCheck | undefined {
  if (!isNumber(limit)) return undefined;
  return (value) => (isNumber(value) && !holds(compareNumbers(value, limit)) ? `must be ${words} ${limit}` : undefined);
}

function oneOf(choices: Json[]): ValueCheck {
  const allowed = new Set(choices.map(canonicalJson));
  const shown = choices.slice(0, SHOWN_CHOICES).map((choice) => JSON.stringify(choice));
  const rest = choices.length > shown.length ? ` and ${choices.length - shown.length} more` : "";
  const message = `must be ${choices.length > 1 ? "one of " : ""}${shown.join(", ")}${rest}`;
  return (value) => (allowed.has(canonicalJson(value)) ? undefined : message);
}

function unique(value: Json): string | undefined {
  if (!Array.isArray(value)) return undefined;
  const seen = new Set<string>();
  const repeat = value.findIndex((item) => seen.size === seen.add(canonicalJson(item)).size);
  return repeat < 0 ? undefined : `must not repeat an item, as item ${repeat} does`;
}
