import { Refusal } from "../../base/errors.js";
import type { RetiredKey, StoredKey } from "./record.js";

/** They share one entry of the Directory with the other keys. This is ten years of daily rotations. */
const MOST_RETIRED = 3700;

/**
 * Keeps the public halves of the signing keys that a rotation deletes. After a leak it withdraws them instead, even
 * those that had ended, since the copy that leaked held their secrets too.
 */
export function retireKeys(
  earlier: RetiredKey[],
  deleted: StoredKey[],
  leaked: boolean,
  withdraw: number[],
): { retired: RetiredKey[]; withdrawn: number[] } {
  const all = [...deleted.map(({ secret, ...key }) => key), ...earlier];
  const unknown = withdraw.find((version) => !all.some((key) => key.version === version));
  if (unknown !== undefined) {
    const advice = "`reach keys` lists them, and an overlap of 0 withdraws the keys that have not ended.";
    throw new Refusal("invalid_request", `No retired signing key has the version ${unknown}. ${advice}`);
  }
  const withdrawn = new Set([...(leaked ? deleted.map(({ version }) => version) : []), ...withdraw]);
  const retired = all.filter(({ version }) => !withdrawn.has(version));
  if (retired.length > MOST_RETIRED) {
    const advice = "Save a copy of the published receipt keys, and withdraw the oldest.";
    throw new Refusal("invalid_request", `At most ${MOST_RETIRED} retired signing keys are kept. ${advice}`);
  }
  return { retired, withdrawn: [...withdrawn] };
}
