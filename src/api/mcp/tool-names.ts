import { hash } from "node:crypto";
import { TOOL } from "./default-tools.js";

const LONGEST = 64;
const HASH_DIGITS = 16;
/** Words joined by single dots or underscores, so that `__` can stand for a dot and `___` for nothing else. */
const SIMPLE = /^[A-Za-z][A-Za-z0-9-]*(?:[._][A-Za-z0-9-]+)*$/;
const RESERVED: string[] = Object.values(TOOL);
export const HASH_MARK = "___";

/** A name that every model API takes. It depends on the capability's name alone, and no two names share one. */
export function toolName(capability: string): string {
  const spelt = capability.replaceAll(".", "__");
  if (SIMPLE.test(capability) && spelt.length <= LONGEST && !RESERVED.includes(spelt)) return spelt;
  const stem = capability.replace(/[^A-Za-z0-9-]+/g, "_").replace(/^[^A-Za-z]+/, "") || "tool";
  const digest = hash("sha256", capability).slice(0, HASH_DIGITS);
  return stem.slice(0, LONGEST - HASH_MARK.length - HASH_DIGITS) + HASH_MARK + digest;
}
