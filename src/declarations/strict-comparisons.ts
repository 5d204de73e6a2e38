import { type CelEnv, type CelFunc, CelScalar, type CelValue, celFunc, celType, isCelList } from "@bufbuild/cel";

// In CEL, `"500" == 500` is false and no error, and an integer is rounded before it is compared with a double. Where
// false lets a call through, neither will do.

const { BOOL, DOUBLE, DYN, INT } = CelScalar;
const EQUALITIES = ["_==_", "_!=_", "@in"];
const NUMBERS = ["int", "uint", "double"];

const ORDERS: Record<string, (a: number | bigint, b: number | bigint) => boolean> = {
  "_<_": (a, b) => a < b,
  "_<=_": (a, b) => a <= b,
  "_>_": (a, b) => a > b,
  "_>=_": (a, b) => a >= b,
};

/** The name under which `strictFunctions` has an operator, which is its own unless it compares for equality. */
export function strictName(operator: string): string {
  return EQUALITIES.includes(operator) ? `@strict${operator}` : operator;
}

/** Exact orders for numbers, and equalities that fail on values of different types. */
export function strictFunctions(standard: CelEnv): CelFunc[] {
  const orders = Object.entries(ORDERS).flatMap(([name, holds]) => [
    celFunc(name, [INT, DOUBLE], BOOL, holds),
    celFunc(name, [DOUBLE, INT], BOOL, holds),
  ]);
  const equalities = EQUALITIES.map((name) =>
    celFunc(strictName(name), [DYN, DYN], BOOL, (left, right) => {
      const result = standard.funcs.find(name)?.call(0, undefined, [left, right]);
      const others = name !== "@in" ? [right] : isCelList(right) && result === false ? [...right] : [];
      if (typeof result !== "boolean" || others.some((other) => kindOf(other) !== kindOf(left)))
        throw new Error("values of different types are compared");
      return result;
    }),
  );
  return [...orders, ...equalities];
}

function kindOf(value: CelValue): string {
  const { name } = celType(value);
  return NUMBERS.includes(name) ? "number" : name;
}
