import { Ajv2020, type ErrorObject, type FuncKeywordDefinition } from "ajv/dist/2020.js";
import type { DataValidateFunction } from "ajv/dist/types/index.js";
import { fullFormats } from "ajv-formats/dist/formats.js";
import { ExactNumber, isJsonObject, type Json, type JsonObject } from "../../base/json.js";
import { spend } from "../effort.js";
import { isInteger } from "../numbers.js";
import { member } from "../path.js";
import { createGraph, mapSubschemas, SUBSCHEMAS, SUBSCHEMAS_BY_NAME } from "./graph.js";
import { createPattern } from "./pattern.js";
import { createValueChecks, type ValueCheck } from "./value-checks.js";

/** A value made ready for Ajv, which knows no ExactNumber. */
export interface Subject {
  original: Json;
  /** The value with a stand-in of the right type for each ExactNumber. */
  plain: unknown;
  /** From each container that had to be copied to its original. */
  originals?: Map<unknown, Json>;
  nodes: number;
  characters: number;
}

const AJV_KEYWORDS = new Set([
  ...SUBSCHEMAS,
  ...SUBSCHEMAS_BY_NAME,
  ...["type", "required", "dependentRequired", "pattern", "format", "minLength", "maxLength"],
  ...["minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties"],
]);

/** Other formats are only annotations. Times may lack a zone, as those of many Python tools do. */
const FORMATS = {
  date: fullFormats.date,
  time: fullFormats["iso-time"],
  "date-time": fullFormats["iso-date-time"],
  duration: fullFormats.duration,
  email: fullFormats.email,
  hostname: fullFormats.hostname,
  ipv4: fullFormats.ipv4,
  ipv6: fullFormats.ipv6,
  uuid: fullFormats.uuid,
  uri: (text: string) => URL.canParse(text),
};

const STEPS_A_SUBSCHEMA = 200;

export function toSubject(original: Json): Subject {
  const subject: Subject = { original, plain: undefined, nodes: 0, characters: 0 };
  subject.plain = toPlain(original, subject);
  return subject;
}

function toPlain(value: Json, subject: Subject): unknown {
  subject.nodes++;
  if (typeof value === "string") subject.characters += value.length;
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof ExactNumber) {
    subject.characters += value.text.length;
    return isInteger(value) ? 0 : 0.5;
  }
  let copy: object | undefined;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    if (typeof key === "string") subject.characters += key.length;
    const child = (value as JsonObject)[key] as Json;
    const plain = toPlain(child, subject);
    if (plain === child) continue;
    copy ??= Array.isArray(value) ? [...value] : { ...value };
    (copy as Record<string, unknown>)[key] = plain;
  }
  if (!copy) return value;
  subject.originals ??= new Map();
  subject.originals.set(copy, value);
  return copy;
}

/** Compiles a schema for use in bounded work. It has an Ajv of its own, so nothing outlives it or shares its `$id`. */
export function compileSchema(schema: JsonObject, allErrors: boolean): (subject: Subject) => ErrorObject[] {
  const checks: ValueCheck[][] = [];
  const ajv = new Ajv2020({
    allErrors,
    meta: false,
    validateSchema: false,
    strict: false,
    logger: false,
    inlineRefs: false,
    ownProperties: true,
    passContext: true,
    loopRequired: 20,
    formats: FORMATS,
    code: { optimize: false, regExp: Object.assign((source: string) => createPattern(source), { code: "pattern" }) },
  });
  ajv.addKeyword(checksKeyword(checks));
  const validate = ajv.compile(modernize(schema, checks));
  return (subject) => {
    const errors = validate.call(subject, subject.plain) ? [] : (validate.errors ?? []);
    validate.errors = null;
    return errors;
  };
}

/** Runs first in every subschema: it pays for the visit, then compares the original value. */
function checksKeyword(checks: ValueCheck[][]): FuncKeywordDefinition {
  return {
    keyword: "checks",
    before: "$ref",
    compile(index: number, schema) {
      const own = checks[index] ?? [];
      const validate: DataValidateFunction = function (this: Subject, data: unknown, where) {
        const scan = this.characters + this.nodes * 20;
        spend(STEPS_A_SUBSCHEMA + scan + (schema.format && typeof data === "string" ? data.length ** 2 : 0));
        if (own.length === 0) return true;
        let value = data as Json;
        if (this.originals && typeof data !== "string") {
          const parent = where?.parentData;
          value = parent
            ? (member(this.originals.get(parent) ?? parent, where.parentDataProperty) as Json)
            : this.original;
        } else if (typeof data === "number" && !where?.parentData) {
          value = this.original;
        }
        for (const check of own) {
          const message = check(value);
          if (message === undefined) continue;
          validate.errors = [{ keyword: "checks", message, params: {} }];
          return false;
        }
        return true;
      };
      return validate;
    },
  };
}

/** Rewrites a schema of any draft as 2020-12, with every reference pointing into one flat `$defs`. */
function modernize(root: JsonObject, checks: ValueCheck[][]): JsonObject {
  const { targets } = createGraph(root);
  const numbers = new Map([...new Set(targets.values())].map((target, at) => [target, at]));

  function convert(schema: Json): Json {
    if (!isJsonObject(schema)) return schema;
    const modern: JsonObject = { checks: checks.push(createValueChecks(schema)) - 1 };
    for (const [keyword, value] of Object.entries(schema)) {
      if (AJV_KEYWORDS.has(keyword)) modern[keyword] = mapSubschemas(keyword, value, convert);
    }
    if (Array.isArray(modern.items)) {
      if (modern.items.length > 0) modern.prefixItems = modern.items;
      modern.items = modern.additionalItems ?? true;
    }
    if (schema.nullable === true && modern.type) modern.type = [...new Set([modern.type, "null"].flat())];
    const target = targets.get(schema);
    if (target !== undefined) modern.$ref = `#/$defs/${numbers.get(target)}`;
    return modern;
  }

  const $defs = Object.fromEntries([...numbers].map(([target, at]) => [at, convert(target)]));
  return { ...(convert(root) as JsonObject), $defs };
}
