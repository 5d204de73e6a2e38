import { isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { isNumber } from "../numbers.js";
import { toRegExp } from "../schemas/pattern.js";
import { textIn } from "./imported.js";

const LIMITS = ["minimum", "maximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems"];
const DECIMAL = /^-?\d+(\.\d+)?$/;
/** Syntax of Java, .NET, PCRE and Ruby that JavaScript would accept and read as something else. */
const FOREIGN_SYNTAX = /\\[QEGHRXhe]|\\x\{|\[:\w+:\]|&&\[|-\[.*\]\]|\\p\{(Alpha|Lower|Upper)\}/;
const ANCHORS: Record<string, string> = { "\\A": "^", "\\Z": "$", "\\z": "$" };

/**
 * A copy of one schema, without the quirks of other languages' frameworks that would make valid values, or the schema
 * itself, be refused.
 */
export function mendDialect(written: JsonObject): JsonObject {
  const schema = { ...written };
  if (schema.format === "int-or-string" || schema["x-kubernetes-int-or-string"] === true) {
    schema.type = ["integer", "string"];
    delete schema.format;
  }
  for (const keyword of LIMITS) {
    const limit = schema[keyword];
    if (typeof limit === "string" && DECIMAL.test(limit)) schema[keyword] = Number(limit);
  }
  for (const keyword of ["allOf", "anyOf", "oneOf", "enum"]) {
    const list = schema[keyword];
    if (Array.isArray(list) && list.length === 0) delete schema[keyword];
  }
  if (Array.isArray(schema.enum)) mendChoices(schema, schema.enum);
  if (typeof schema.pattern === "string") mendPattern(schema, schema.pattern);
  return schema;
}

function mendChoices(schema: JsonObject, choices: Json[]): void {
  if (schema.type === "array" && !choices.some(Array.isArray)) {
    // Springfox and others put the choices of a list's items on the list.
    schema.items = { enum: choices, ...(isJsonObject(schema.items) && schema.items) };
    delete schema.enum;
    return;
  }
  // In YAML, `enum: [1, 2]` is how people list the strings "1" and "2"; Java's annotations can list only strings.
  schema.enum = choices.map((choice) => {
    if (schema.type === "string") return isNumber(choice) || typeof choice === "boolean" ? String(choice) : choice;
    if (typeof choice !== "string") return choice;
    if (schema.type === "boolean" && /^(true|false)$/.test(choice)) return choice === "true";
    const isNumeric = schema.type === "integer" || schema.type === "number";
    return isNumeric && String(Number(choice)) === choice ? Number(choice) : choice;
  });
}

/** A pattern that JavaScript cannot read is left for the API to check, and callers see it in the description. */
function mendPattern(schema: JsonObject, written: string): void {
  const [, bare = written, flags = ""] = /^\/((?:\^|\\A).*)\/([a-zA-Z]*)$/s.exec(written) ?? [];
  const pattern = bare.replace(/\\.|\(\?P</gs, (token) => (token === "(?P<" ? "(?<" : (ANCHORS[token] ?? token)));
  if (!/[imsx]/.test(flags) && !FOREIGN_SYNTAX.test(pattern.replaceAll("\\\\", "")) && compiles(pattern)) {
    schema.pattern = pattern;
    return;
  }
  delete schema.pattern;
  schema.description = [textIn(schema.description), `Matches the pattern ${written}`].filter(Boolean).join("\n\n");
}

function compiles(pattern: string): boolean {
  try {
    toRegExp(pattern);
    return true;
  } catch {
    return false;
  }
}
