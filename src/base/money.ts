const PLACES = 9;
const SCALE = 10n ** BigInt(PLACES);

/** An amount of money: at most nine digits on either side of the point. */
export const DECIMAL = /^\d{1,9}(\.\d{1,9})?$/;

/** Amounts are added and compared as whole billionths, so that no sum is ever rounded. */
export function toNanos(decimal: string): bigint {
  const [whole = "0", fraction = ""] = decimal.split(".");
  return BigInt(whole) * SCALE + BigInt(fraction.padEnd(PLACES, "0"));
}

export function fromNanos(nanos: bigint): string {
  const fraction = (nanos % SCALE).toString().padStart(PLACES, "0").replace(/0+$/, "");
  return fraction ? `${nanos / SCALE}.${fraction}` : `${nanos / SCALE}`;
}
