import { canonicalJson, ExactNumber } from "../base/json.js";

export type AnyNumber = number | ExactNumber;

export function isNumber(value: unknown): value is AnyNumber {
  return typeof value === "number" || value instanceof ExactNumber;
}

function toDouble(value: AnyNumber): number {
  return typeof value === "number" ? value : Number(value.text);
}

/** The number as sign × digits × 10^exponent, with no zero at either end of the digits. */
function partsOf(value: AnyNumber): { sign: number; digits: string; exponent: number } {
  const text = canonicalJson(value);
  if (text === "0") return { sign: 0, digits: "", exponent: 0 };
  const sign = text.startsWith("-") ? -1 : 1;
  const mark = text.indexOf("e");
  return { sign, digits: text.slice(sign < 0 ? 1 : 0, mark), exponent: Number(text.slice(mark + 1)) };
}

export function isInteger(value: AnyNumber): boolean {
  return typeof value === "number" ? Number.isInteger(value) : partsOf(value).exponent >= 0;
}

/** Whether a double prints back as the same amount, as with `1.10` but not with a 19-digit id. */
export function fitsDouble(value: ExactNumber): boolean {
  const double = Number(value.text);
  return Number.isFinite(double) && canonicalJson(double) === canonicalJson(value);
}

/** The value as a 64-bit integer, if it is one. */
export function toInt64(value: AnyNumber): bigint | undefined {
  const { sign, digits, exponent } = partsOf(value);
  if (exponent < 0 || digits.length + exponent > 19) return undefined;
  const integer = BigInt(sign) * BigInt(digits) * 10n ** BigInt(exponent);
  return BigInt.asIntN(64, integer) === integer ? integer : undefined;
}

/** Negative, zero or positive, by the decimal values as written. */
export function compareNumbers(a: AnyNumber, b: AnyNumber): number {
  // Rounding keeps the order, so the digits have to be compared only if the rounded values are equal.
  const rounded = toDouble(a) - toDouble(b);
  if (rounded || (typeof a === "number" && typeof b === "number")) return rounded;
  const [x, y] = [partsOf(a), partsOf(b)];
  if (x.sign !== y.sign) return x.sign - y.sign;
  const magnitude = x.digits.length + x.exponent - (y.digits.length + y.exponent);
  return x.sign * (magnitude || (x.digits === y.digits ? 0 : x.digits < y.digits ? -1 : 1));
}

/** In decimal arithmetic, where 19.99 is a multiple of 0.01. */
export function isMultipleOf(value: AnyNumber, divisor: number): boolean {
  const [x, y] = [partsOf(value), partsOf(divisor)];
  if (x.sign === 0) return true;
  if (x.exponent < y.exponent) return false;
  const modulus = BigInt(y.digits);
  let remainder = 0n;
  for (let at = 0; at < x.digits.length; at += 15) {
    const chunk = x.digits.slice(at, at + 15);
    remainder = (remainder * 10n ** BigInt(chunk.length) + BigInt(chunk)) % modulus;
  }
  // A double's digits hold fewer than 64 factors of 2 or 5, so further zeros change nothing.
  return (remainder * 10n ** BigInt(Math.min(x.exponent - y.exponent, 64))) % modulus === 0n;
}
