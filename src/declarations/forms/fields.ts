import { z } from "zod";
import { ExactNumber, isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { DECIMAL, fromNanos, toNanos } from "../../base/money.js";
import { CAPABILITY_NAME, nearNames } from "../names.js";
import { isNumber } from "../numbers.js";
import { member, type Path, type Report } from "../path.js";

// The pieces that the forms are made of. Each takes a value as people write it, such as a version with no quotes.

/** Wrong keys that people often write, and whose spelling is too far from the right key for it to be suggested. */
const USUAL_KEYS = new Map(
  Object.entries({
    roles: "auth.roles",
    scope: "auth.scope",
    parameters: "input_schema",
    params: "input_schema",
    tools: "capabilities",
    retries: "max_attempts",
    cost: "cost_per_call",
    desc: "description",
    approval: "requires_ticket",
    access: "auth",
    examples: "example_queries",
    url: "endpoint.url",
    command: "argv",
    args: "argv",
  }),
);

/** Control characters other than white space, which would upset a terminal or a database. */
export const CONTROLS = /[^\P{Cc}\s]/gu;

/**
 * For a field that accepts more than its parsed type: turns that type's JSON Schema into the schema of what may be
 * written.
 */
export const SPELLINGS = new WeakMap<object, (parsed: JsonObject) => JsonObject>();

export function spelt<T extends z.ZodType>(piece: T, spelling: (parsed: JsonObject) => JsonObject): T {
  SPELLINGS.set(piece, spelling);
  return piece;
}

export const anyText = z.preprocess(
  (value) => (isNumber(value) || typeof value === "boolean" ? String(value) : value),
  spelt(z.string("must be text; put quotes around it"), () => ({ type: ["string", "number", "boolean"] })),
);
export const text = anyText.pipe(
  z
    .string()
    .trim()
    .min(1, "must not be empty")
    .refine((each) => each.search(CONTROLS) < 0, "must hold no control character"),
);
export const flag = z.boolean("must be true or false");

/** YAML parts a list only at an ASCII comma. Names joined by one of these would be read as one, which matches nothing. */
const OTHER_SEPARATOR = /[，、､﹐﹑︐︑،;；﹔؛]/;

function separatorProblem(written: unknown): string | undefined {
  const [found] = (typeof written === "string" && OTHER_SEPARATOR.exec(written)) || [];
  return found && `holds "${found}", which does not separate names; write a list with ASCII commas: [a, b]`;
}

/** Text that names one thing. */
export const singleName = text.superRefine((written, context) => {
  const message = separatorProblem(written);
  if (message) context.addIssue({ code: "custom", message });
});
export const name = singleName.pipe(
  z.string().regex(CAPABILITY_NAME, "must be at most 200 letters, digits and _ . : @ + -, with no space, slash or *"),
);
export const word = singleName.pipe(
  z.string().regex(/^[^\s,\p{Cc}]+$/u, "must be one word; write several as a list: [a, b]"),
);

const MONEY = "must be an amount such as 0.01, with at most nine digits on either side of the point";
export const money = z
  .preprocess(
    (value) => (isNumber(value) ? plainDecimal(String(value)) : value),
    spelt(z.string(MONEY).regex(DECIMAL, MONEY), () => ({ type: ["number", "string"], minimum: 0 })),
  )
  .transform((decimal) => fromNanos(toNanos(decimal)));

/** Programs write small amounts as 1e-7. */
function plainDecimal(written: string): string {
  const fixed = Number(written).toFixed(9);
  return /e|^\./i.test(written) && Number(fixed) === Number(written) ? fixed : written;
}

export function number(least: number, most: number, { whole = false } = {}) {
  const message = `must be a ${whole ? "whole " : ""}number from ${least} to ${most}`;
  const inRange = (value: number) => value >= least && value <= most && (!whole || Number.isInteger(value));
  return z.preprocess(
    (value) =>
      value instanceof ExactNumber || (typeof value === "string" && value.trim()) ? Number(`${value}`) : value,
    spelt(z.number(message).refine(inRange, message), () => ({
      type: whole ? "integer" : "number",
      minimum: least,
      maximum: most,
    })),
  );
}

export const count = (least: number, most = Number.MAX_SAFE_INTEGER) => number(least, most, { whole: true });

export const choice = <const T extends readonly string[]>(choices: T) => z.enum(choices);

/** A list. A single item is accepted as a list of one. */
export function list<T extends z.ZodType>(item: T) {
  return z.preprocess(
    (value) => (Array.isArray(value) || value === undefined ? value : [value]),
    spelt(z.array(item), (many) => ({ anyOf: [many, many.items as Json] })),
  );
}

export function map<T extends z.ZodType>(value: T, key: z.ZodType<string> = z.string()) {
  return z.record(key, value, { error: (issue) => (issue.code === "invalid_type" ? "must be a map" : undefined) });
}

/** A map with fixed keys, where a key with no value counts as absent. */
export function form<T extends z.ZodRawShape>(shape: T) {
  const keys = Object.keys(shape);
  const isSet = ([key, value]: [string, Json]) => value !== null || !keys.includes(key);
  return z.preprocess(
    (value) => (isJsonObject(value) ? Object.fromEntries(Object.entries(value).filter(isSet)) : value),
    // The message of an unknown key carries the known ones to `read`.
    z.strictObject(shape, {
      error: (issue) =>
        issue.code === "unrecognized_keys"
          ? keys.join(", ")
          : `must be a map with keys such as ${keys.slice(0, 2).join(" and ")}`,
    }),
  );
}

/** Parses a value, or reports each thing that is wrong with it. */
export function read<T>(schema: z.ZodType<T>, value: unknown, report: Report): T | undefined {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  for (const issue of result.error.issues) {
    const [path, found] = locate(value, issue.path as Path);
    if (issue.code === "unrecognized_keys") {
      for (const key of issue.keys) reportUnknownKey([...path, key], issue.message.split(", "), report);
    } else if (issue.code === "custom") {
      report(path, issue.message, issue.params?.suggestion);
    } else if (found === undefined || found === null) {
      report(path, typeof path.at(-1) === "number" ? "is empty" : "is required");
    } else if (issue.code === "invalid_value") {
      const choices = issue.values.map(String);
      report(
        path,
        separatorProblem(found) ?? `must be one of ${choices.join(", ")}`,
        typeof found === "string" ? nearNames(found, choices, 1)[0]?.name : undefined,
      );
    } else {
      report(path, (issue.code === "invalid_key" && issue.issues[0]?.message) || issue.message);
    }
  }
  return undefined;
}

function reportUnknownKey(path: Path, known: string[], report: Report): void {
  const key = String(path.at(-1));
  const usual = USUAL_KEYS.get(key);
  const suggestion = known.includes(usual?.split(".")[0] ?? "") ? usual : nearNames(key, known, 1)[0]?.name;
  report(
    path,
    suggestion ? "is not a known key" : `is not a known key; the keys here are ${known.join(", ")}`,
    suggestion,
  );
}

/** The path as the file has it, without the index of a single item that stood for a list, and the value there. */
function locate(root: unknown, steps: Path): [Path, unknown] {
  let value = root;
  const path = steps.filter((step) => {
    if (typeof step === "number" && !Array.isArray(value)) return false;
    value = member(value, step);
    return true;
  });
  return [path, value];
}

/** A field that `parse` reads by itself. */
export function custom<T>(parse: (value: Json, report: Report) => T | undefined) {
  return z.custom<Json>().transform((value, context) => {
    const report: Report = (path, message, suggestion) =>
      context.addIssue({ code: "custom", path: [...path], message, params: { suggestion } });
    return parse(value, report) as T;
  });
}

export function within(prefix: Path, report: Report): Report {
  return (path, message, suggestion) => report([...prefix, ...path], message, suggestion);
}

/** Leaves out absent fields, so that a value equals itself after a trip through JSON. */
export function compact<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}

export const aliases = map(list(singleName)).superRefine((groups, context) => {
  const fields = new Map(Object.keys(groups).map((field) => [field, field]));
  for (const [field, names] of Object.entries(groups)) {
    for (const alias of names) {
      const other = fields.get(alias) ?? field;
      if (other !== field)
        context.addIssue({ code: "custom", path: [field], message: `"${alias}" already means ${other}` });
      fields.set(alias, field);
    }
  }
});
