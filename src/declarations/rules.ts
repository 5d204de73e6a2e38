import { type CelInput, celEnv, isCelError, parse, plan } from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { ExactNumber, isJsonObject, type Json, type JsonObject } from "../base/json.js";
import { createBounded, MOST_EXTRA_MS, spend } from "./effort.js";
import { nearNames } from "./names.js";
import { fitsDouble, toInt64 } from "./numbers.js";
import { measure } from "./schemas/value-checks.js";
import { strictFunctions, strictName } from "./strict-comparisons.js";

export interface RuleInput {
  params: JsonObject;
  caller: { agent: string; tenant: string; roles: string[]; scopes: string[] };
}

type Expr = NonNullable<ReturnType<typeof parse>["expr"]>;
type CallExpr = Extract<Expr["exprKind"], { case: "callExpr" }>["value"];

const ENV = celEnv({ funcs: strings });
const STRICT_ENV = celEnv({ funcs: [...strings, ...strictFunctions(ENV)] });
const VARIABLES = ["params", "caller"];
const CALLER_FIELDS = ["agent", "tenant", "roles", "scopes"];
const TYPE_NAMES = ["int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type"];

/** Stands for a number that CEL could only round. It is no CEL value, so a rule that reads it fails. */
const UNREPRESENTABLE = Symbol("a number with too many digits to compare exactly") as unknown as CelInput;

/**
 * Throws if the CEL expression does not compile. The rule throws on any error, and on a result that is no boolean. A
 * strict one also throws when it compares values of different types, unless it has `null` written on one side.
 */
export function compileRule(expression: string, isStrict = false): (input: RuleInput) => boolean {
  const parsed = parse(expression);
  const loops = inspect(parsed.expr, VARIABLES, isStrict ? makeStrict : undefined);
  const evaluate = plan(isStrict ? STRICT_ENV : ENV, parsed);
  const bounded = createBounded();
  return ({ params, caller: { agent, tenant, roles, scopes } }) => {
    const bindings = { params: paramsOf(params), caller: toCel({ agent, tenant, roles, scopes }) };
    const result = bounded(
      () => {
        if (loops) spend(Number.POSITIVE_INFINITY);
        return evaluate(bindings);
      },
      loops ? Math.min(measure(params).nodes / 50, MOST_EXTRA_MS) : 0,
    );
    if (isCelError(result)) throw result;
    if (typeof result !== "boolean") throw new Error("the rule gave neither true nor false");
    return result;
  };
}

/** Converted once, however many rules read them. */
const converted = new WeakMap<JsonObject, CelInput>();

function paramsOf(params: JsonObject): CelInput {
  const value = converted.get(params) ?? toCel(params);
  converted.set(params, value);
  return value;
}

function toCel(value: Json): CelInput {
  if (typeof value === "number")
    return Number.isSafeInteger(value) ? BigInt(value) : Number.isInteger(value) ? (toInt64(value) ?? value) : value;
  if (value instanceof ExactNumber) return toInt64(value) ?? (fitsDouble(value) ? Number(value.text) : UNREPRESENTABLE);
  if (Array.isArray(value)) return value.map(toCel);
  if (!isJsonObject(value)) return value;
  const members = new Map<string, CelInput>();
  for (const key of Object.keys(value)) members.set(key, toCel(value[key] as Json));
  return members;
}

function makeStrict(call: CallExpr): void {
  const isNull = ({ exprKind }: Expr): boolean =>
    exprKind.case === "constExpr" && exprKind.value.constantKind.case === "nullValue";
  if (!call.args.some(isNull)) call.function = strictName(call.function);
}

/** Throws on a name that would only fail once a call arrives. Returns whether the expression loops. */
function inspect(expr: Expr | undefined, variables: string[], onCall?: (call: CallExpr) => void): boolean {
  const any = (exprs: (Expr | undefined)[], scope = variables) =>
    exprs.map((each) => inspect(each, scope, onCall)).includes(true);
  const node = expr?.exprKind;
  switch (node?.case) {
    case "identExpr":
      if (!TYPE_NAMES.includes(node.value.name)) requireKnown("variable", node.value.name, variables);
      return false;
    case "selectExpr": {
      const operand = node.value.operand?.exprKind;
      if (operand?.case === "identExpr" && operand.value.name === "caller") {
        requireKnown("field of caller", node.value.field, CALLER_FIELDS);
      }
      return any([node.value.operand]);
    }
    case "callExpr": {
      const name = node.value.function;
      if (/^[a-z]/i.test(name) && !ENV.funcs.find(name)) throw new Error(`unknown function "${name}"`);
      onCall?.(node.value);
      return any([node.value.target, ...node.value.args]) || name === "matches";
    }
    case "listExpr":
      return any(node.value.elements);
    case "structExpr":
      return any(node.value.entries.map((entry) => entry.value));
    case "comprehensionExpr": {
      const { iterRange, iterVar, accuVar, loopStep } = node.value;
      any([iterRange]);
      any([loopStep], [...variables, iterVar, accuVar]);
      return true;
    }
    default:
      return false;
  }
}

function requireKnown(kind: string, name: string, known: string[]): void {
  if (known.includes(name)) return;
  const [near] = nearNames(name, known, 1);
  throw new Error(
    `unknown ${kind} "${name}"; use ${near?.name ?? known.filter((each) => /^\w/.test(each)).join(" or ")}`,
  );
}
