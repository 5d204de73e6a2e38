import { createRequire } from "node:module";
import type { RE2JS } from "re2js";

export const DETECTOR_NAMES = [
  "email",
  "cn_mobile",
  "phone",
  "cn_resident_id",
  "us_ssn",
  "card",
  "secret_key",
] as const;
export type DetectorName = (typeof DETECTOR_NAMES)[number];

/** What a receipt calls the values that `fields` hid. */
export const FIELD_KIND = "field";
export const KIND_NAME = /^[a-z][a-z0-9_]{0,31}$/;

/** Values that the policy hides from those who read what a capability's calls hold. */
export interface Mask {
  /** A name, or a pattern with `*`. */
  capability: string;
  detect: DetectorName[];
  /** Keys at any depth, or dotted paths such as `address.street`. */
  fields: string[];
  /** RE2 expressions, by the kind that their placeholder names. */
  patterns: Record<string, string>;
  exceptRoles: string[];
}

/** Throws if the source is not in RE2's syntax, which has nothing that needs backtracking. */
export function compilePattern(source: string): RE2JS {
  // Most servers never meet a pattern.
  const engine = createRequire(import.meta.url)("re2js") as typeof import("re2js");
  return engine.RE2JS.compile(source);
}
