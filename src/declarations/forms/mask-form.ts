import { z } from "zod";
import { messageOf } from "../../base/errors.js";
import { compilePattern, DETECTOR_NAMES, KIND_NAME, type Mask } from "../masks.js";
import { anyText, choice, form, list, map, singleName, word } from "./fields.js";

const LONGEST_PATTERN = 1000;
/** The time that a pattern takes for each character grows with its program. */
const LARGEST_PROGRAM = 2000;
const MOST_PATTERNS = 32;

function problemOf(source: string): string | undefined {
  if (source.length > LONGEST_PATTERN) return `is longer than ${LONGEST_PATTERN} characters`;
  // In double quotes, YAML and JSON read \b as a backspace, and the pattern would then hide nothing.
  if (source.includes("\b")) return "holds a backspace; put it in single quotes, or write \\\\b";
  try {
    const pattern = compilePattern(source);
    if (pattern.programSize() > LARGEST_PROGRAM) return "repeats too much; use smaller counts";
    return pattern.test("") ? "also matches an empty text; make it need at least one character" : undefined;
  } catch (error) {
    return `is not in RE2's syntax, which has no lookaround or backreference: ${messageOf(error)}`;
  }
}

const pattern = anyText.superRefine((source, context) => {
  const message = problemOf(source);
  if (message) context.addIssue({ code: "custom", message });
});

const kind = z.string().regex(KIND_NAME, "must be named with at most 32 lower-case letters, digits and _");
const field = singleName.pipe(
  z.string().regex(/^[^.*$[\],]+(\.[^.*$[\],]+)*$/, "must be a key such as salary, or a path such as address.street"),
);

export const maskForm = form({
  capability: word,
  detect: list(choice(DETECTOR_NAMES)).default(() => []),
  fields: list(field).default(() => []),
  patterns: map(pattern, kind)
    .refine((all) => Object.keys(all).length <= MOST_PATTERNS, `may hold at most ${MOST_PATTERNS}`)
    .default(() => ({})),
  except_roles: list(word).default(() => []),
})
  .refine(
    ({ detect, fields, patterns }) => detect.length + fields.length + Object.keys(patterns).length > 0,
    "needs `detect`, `fields` or `patterns`",
  )
  .transform(({ except_roles, ...mask }): Mask => ({ ...mask, exceptRoles: except_roles }));
