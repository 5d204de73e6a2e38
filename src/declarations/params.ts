import type { FieldProblem } from "../base/errors.js";
import { canonicalJson, isJsonObject, type Json, type JsonObject, setMember } from "../base/json.js";
import { createBounded, TooCostlyError } from "./effort.js";
import { createForbiddenFinder } from "./forbidden.js";
import { inferValues } from "./infer.js";
import { nearNames } from "./names.js";
import { member } from "./path.js";
import { createValidator } from "./schema.js";
import { createGraph, describing } from "./schemas/graph.js";
import { createPattern } from "./schemas/pattern.js";
import { createRedactor, scrub } from "./schemas/redact.js";
import { createRespellingFinder } from "./schemas/respellings.js";
import { findValues } from "./schemas/suggest.js";
import { MISSING } from "./schemas/visit.js";
import type { OfferSpec } from "./types.js";

export interface CheckedParams {
  /**
   * What to deliver: aliases mapped and unused params dropped, with no default filled in and no value changed. With
   * nothing to map or drop, it is the very object that was sent.
   */
  params: JsonObject;
  unused: string[];
  /** From each alias that was sent to the field's own name. */
  renamed: Record<string, string>;
  /** The paths of forbidden fields, as they were sent. */
  forbidden: string[];
  problems: FieldProblem[];
  /** How many params are delivered. */
  used: number;
  /** How many required fields are absent. */
  missing: number;
}

export interface ParamsChecker {
  /** Given the intent, problems suggest values found in it. */
  check(params: JsonObject, intent?: string): CheckedParams;
  /** Values from the intent for the required params that `checked` lacks, where only one can be meant. */
  infer(checked: CheckedParams, intent: string): JsonObject;
  /** The listed param that an unused one may have meant. */
  nearestParam(name: string): string | undefined;
  readonly hasWriteOnly: boolean;
  /** The params, as sent or as checked, with every `writeOnly` field masked. What was masked is added to `hidden`. */
  redact(params: JsonObject, hidden?: Json[]): JsonObject;
  /** The params that would be dropped. */
  unused(params: JsonObject): string[];
}

type ParamRules = Pick<OfferSpec, "inputSchema" | "aliases" | "forbiddenParams">;
type Mapped = Pick<CheckedParams, "params" | "renamed" | "problems" | "used">;
type Aliases = Record<string, string[]>;

/** It does no work until it is first used. */
export function createParamsChecker(offer: ParamRules, tenantAliases: Aliases): ParamsChecker {
  let built: ParamsChecker | undefined;
  const checker = (): ParamsChecker => {
    built ??= build(offer, tenantAliases);
    return built;
  };
  return {
    check: (params, intent) => checker().check(params, intent),
    infer: (checked, intent) => checker().infer(checked, intent),
    nearestParam: (name) => checker().nearestParam(name),
    redact: (params, hidden) => checker().redact(params, hidden),
    unused: (params) => checker().unused(params),
    get hasWriteOnly() {
      return checker().hasWriteOnly;
    },
  };
}

/** The top-level params that a schema names. */
export function listedParams(schema: JsonObject = {}): Set<string> {
  return listedIn(describing([schema], createGraph(schema)));
}

function listedIn(tops: JsonObject[]): Set<string> {
  return new Set(tops.flatMap((top) => [...Object.keys(top.properties ?? {}), ...((top.required ?? []) as string[])]));
}

function build(offer: ParamRules, tenantAliases: Aliases): ParamsChecker {
  const schema = offer.inputSchema ?? {};
  const graph = createGraph(schema);
  const tops = describing([schema], graph);
  const listed = listedIn(tops);
  const groups = [...Object.entries(offer.aliases), ...Object.entries(tenantAliases)];
  const fields = fieldsByAlias(offer.aliases, tenantAliases, listed);
  const findUnused = createUnusedFinder(tops, listed);
  const findForbidden = createForbiddenFinder(offer.forbiddenParams, (name) => [
    name,
    ...groups.flatMap(([field, aliases]) =>
      field === name || (aliases.includes(name) && !listed.has(field)) ? [field, ...aliases] : [],
    ),
  ]);
  const validate = offer.inputSchema ? createValidator(schema) : () => [];
  const redactor = createRedactor(schema, graph, meaningsOf(groups));
  const findRespellings = createRespellingFinder(schema, graph);
  const bounded = createBounded();

  const schemasOf = (field: string): JsonObject[] =>
    field.split(".").reduce(
      (outer, key) =>
        describing(
          outer.map((each) => member(each.properties, key)),
          graph,
        ),
      tops,
    );

  function suggest(problem: FieldProblem, intent: string): void {
    const [suggestion] = findValues(schemasOf(problem.field), intent, bounded) ?? [];
    if (suggestion !== undefined) problem.suggestion = suggestion;
  }

  /** A suggestion is stored with its refusal, so it must not be a secret that also appears in the intent. */
  function withoutSecrets(intent: string, sent: JsonObject, unused: string[]): string {
    if (!redactor) return intent;
    const hidden = unused.map((key) => sent[key] as Json);
    redactor(sent, hidden);
    return scrub(intent, hidden);
  }

  function infer(checked: CheckedParams, intent: string): JsonObject {
    const gaps = missingParams(checked).map((field) => ({ field, schemas: schemasOf(field) }));
    return inferValues(
      gaps,
      intent,
      Object.values(checked.params).flatMap((value) =>
        isJsonObject(value) || Array.isArray(value) ? [] : String(value),
      ),
      bounded,
    );
  }

  function mapAndDrop(sent: JsonObject, keys: string[], unused: string[]): Mapped {
    const problems: FieldProblem[] = [];
    const renamed: Record<string, string> = {};
    if (unused.length === 0 && !keys.some((key) => fields.has(key)))
      return { params: sent, renamed, problems, used: keys.length };
    const params: JsonObject = {};
    const dropped = new Set(unused);
    let used = 0;
    for (const key of keys) {
      if (dropped.has(key)) continue;
      const field = fields.get(key) ?? key;
      const value = sent[key] as Json;
      if (field !== key) renamed[key] = field;
      if (!Object.hasOwn(params, field)) {
        setMember(params, field, value);
        used++;
      } else if (canonicalJson(params[field] as Json) !== canonicalJson(value)) {
        const names = keys.filter((other) => (fields.get(other) ?? other) === field);
        problems.push({ field, message: `has different values as ${names.join(" and ")}; send one of them` });
      }
    }
    return { params, renamed, problems, used };
  }

  function check(sent: JsonObject, intent?: string): CheckedParams {
    const keys = Object.keys(sent);
    const unused = findUnused(keys, fields);
    const { params, renamed, problems, used } = mapAndDrop(sent, keys, unused);
    problems.push(...findRespellings(params));
    let missing = 0;
    let shownIntent: string | undefined;
    for (const problem of validate(params)) {
      problems.push(problem);
      if (problem.message !== MISSING) continue;
      missing++;
      if (!intent) continue;
      shownIntent ??= withoutSecrets(intent, sent, unused);
      suggest(problem, shownIntent);
    }
    return { params, unused, renamed, forbidden: findForbidden(sent), problems, used, missing };
  }

  return {
    check,
    infer,
    nearestParam: (name) => nearNames(name, listed, 1)[0]?.name,
    hasWriteOnly: redactor !== undefined,
    redact: (params, hidden) => (redactor?.(params, hidden) ?? params) as JsonObject,
    unused: (params) => findUnused(Object.keys(params), fields),
  };
}

/** The required params that are absent, not counting fields inside those that were sent. */
export function missingParams({ problems }: CheckedParams): string[] {
  return [
    ...new Set(problems.flatMap(({ field, message }) => (message === MISSING && !/[.[]/.test(field) ? field : []))),
  ];
}

/** The offer's aliases win over the tenant's, and a name that the schema lists is never an alias. */
function fieldsByAlias(own: Aliases, tenant: Aliases, listed: Set<string>): Map<string, string> {
  const groups = [...Object.entries(tenant).filter(([field]) => listed.has(field)), ...Object.entries(own)];
  return new Map(
    groups.flatMap(([field, aliases]) => aliases.filter((alias) => !listed.has(alias)).map((alias) => [alias, field])),
  );
}

function meaningsOf(groups: [string, string[]][]): Map<string, string[]> {
  const meanings = new Map<string, string[]>();
  for (const [field, aliases] of groups) {
    for (const alias of aliases) meanings.set(alias, [...(meanings.get(alias) ?? []), field]);
  }
  return meanings;
}

/** Finds the keys that a schema with `properties` neither lists nor allows by an explicit keyword. */
function createUnusedFinder(tops: JsonObject[], listed: Set<string>) {
  const open =
    !tops.some((top) => top.properties) || tops.some((top) => top.additionalProperties || top.unevaluatedProperties);
  const patterns = tops.flatMap((top) => Object.keys(top.patternProperties ?? {}).map(createPattern));
  const bounded = createBounded();
  return (keys: string[], fields: Map<string, string>): string[] => {
    if (open) return [];
    const unlisted = keys.filter((key) => !listed.has(fields.get(key) ?? key));
    if (patterns.length === 0) return unlisted;
    try {
      const unmatched = () => unlisted.filter((key) => !patterns.some((pattern) => pattern.test(key)));
      return bounded(unmatched, unlisted.length / 200);
    } catch (error) {
      // The validator runs the same patterns, and refuses the call.
      if (error instanceof TooCostlyError || error instanceof RangeError) return [];
      throw error;
    }
  };
}
