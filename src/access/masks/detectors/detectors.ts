import type { DetectorName } from "../../../declarations/masks.js";
import { createCardRules } from "./card.js";
import { createEmailRules } from "./email.js";
import { foldText } from "./fold-text.js";
import { createResidentIdRules, createSsnRules } from "./identity-numbers.js";
import { createCnMobileRules, createPhoneRules } from "./phone.js";
import type { Rule, Span } from "./rule.js";
import { createSecretKeyRules } from "./secret-key.js";

/** Offsets are in UTF-16 code units, as `slice` takes them. */
export interface Finding extends Span {
  kind: DetectorName;
}

/** Every number that a detector finds has seven digits or more. */
const NUMBER = /\d(?:[ .()-]{0,3}\d){6}/;

/** The length of `a@b.cn`. */
const SHORTEST_VALUE = 6;

/** Of two detectors that find the same span, the earlier one names it. */
const DETECTORS: { kind: DetectorName; createRules: () => Rule[]; numeric: boolean }[] = [
  { kind: "secret_key", createRules: createSecretKeyRules, numeric: false },
  { kind: "email", createRules: createEmailRules, numeric: false },
  { kind: "cn_resident_id", createRules: createResidentIdRules, numeric: true },
  { kind: "card", createRules: createCardRules, numeric: true },
  { kind: "us_ssn", createRules: createSsnRules, numeric: true },
  { kind: "cn_mobile", createRules: createCnMobileRules, numeric: true },
  { kind: "phone", createRules: createPhoneRules, numeric: true },
];

/** The function finds values in linear time, and gives them in order. Values that overlap become one finding. */
export function createFinder(names: readonly DetectorName[]): (text: string) => Finding[] {
  const rules = DETECTORS.filter(({ kind }) => names.includes(kind)).flatMap(({ kind, createRules, numeric }) =>
    createRules().map(({ pattern, confirm }) => ({ pattern, confirm, kind, numeric })),
  );
  return (given) => {
    const found: Finding[] = [];
    if (given.length < SHORTEST_VALUE) return found;
    const text = foldText(given);
    const hasNumber = NUMBER.test(text);
    for (const { pattern, confirm, kind, numeric } of rules) {
      if (numeric && !hasNumber) break;
      pattern.lastIndex = 0;
      for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
        const span = confirm(match, text);
        if (span) {
          found.push({ start: span.start, end: span.end, kind });
          pattern.lastIndex = span.end;
        } else if (numeric) {
          // A number may start at a later group of these digits. Matches are short, so this stays linear.
          pattern.lastIndex = match.index + 1;
        }
      }
    }
    return found.length > 1 ? joinOverlaps(found) : found;
  };
}

function joinOverlaps(found: Finding[]): Finding[] {
  const joined: Finding[] = [];
  for (const next of found.sort((a, b) => a.start - b.start || b.end - a.end)) {
    const last = joined.at(-1);
    if (last && next.start < last.end) last.end = Math.max(last.end, next.end);
    else joined.push(next);
  }
  return joined;
}
