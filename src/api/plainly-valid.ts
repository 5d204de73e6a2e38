import { type DescField, type DescMessage, getOption, hasOption, toJsonString } from "@bufbuild/protobuf";
import * as rules from "../../gen/buf/validate/validate_pb.js";

type Fields = Record<string, unknown>;
type Test = (value: never) => boolean;

const NEVER = (): boolean => false;
const LONGEST = /^\{"(?:string":\{"maxLen|repeated":\{"maxItems)":"(\d+)"\}\}$/;
const LARGEST = /^\{"uint32":\{"lte":(\d+)\}\}$/;
const DEFINED_ONLY = '{"enum":{"definedOnly":true}}';

/**
 * A quick test that passes only for a message that keeps every rule in the contracts. It knows the commonest rules, and
 * fails on any other. protovalidate then decides, and words the error.
 */
export function createPlainlyValid(schema: DescMessage): (message: object) => boolean {
  if (hasOption(schema, rules.message)) return NEVER;
  const tests = schema.members.flatMap((member) => {
    const test = member.kind === "oneof" ? oneofTest(member.fields) : fieldTest(member);
    return test ? { name: member.localName, test } : [];
  });
  return (message) => {
    for (const { name, test } of tests) if (!test((message as Fields)[name] as never)) return false;
    return true;
  };
}

/** One with nothing set may be required. */
function oneofTest(fields: DescField[]): Test {
  const tests = new Map(fields.map((field) => [field.localName, fieldTest(field)]));
  if (fields.some((field) => getOption(field, rules.field).required)) return NEVER;
  return (oneof: { case?: string; value: never }) =>
    oneof.case !== undefined && (tests.get(oneof.case)?.(oneof.value) ?? true);
}

/** `undefined` for a field that no value makes invalid. */
function fieldTest(field: DescField): Test | undefined {
  const holdsRules = field.message !== undefined && !field.message.typeName.startsWith("google.protobuf.");
  if (!hasOption(field, rules.field)) {
    return holdsRules
      ? (value?: unknown[]) => value === undefined || (Array.isArray(value) && !value.length)
      : undefined;
  }
  if (holdsRules) return NEVER;
  const rule = toJsonString(rules.FieldRulesSchema, getOption(field, rules.field));
  if (rule === DEFINED_ONLY) return (value: number) => field.enum?.value[value] !== undefined;
  const [longest, largest] = [Number(LONGEST.exec(rule)?.[1]), Number(LARGEST.exec(rule)?.[1])];
  if (largest >= 0) return (value = 0) => value <= largest;
  // A text has no more characters than its length.
  return longest >= 0 ? (value = "") => value.length <= longest : NEVER;
}
