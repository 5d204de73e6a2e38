import { create, type DescField, type DescMessage, ScalarType } from "@bufbuild/protobuf";
import { createValidator } from "@bufbuild/protovalidate";
import { expect, test } from "vitest";
import { GetCallRequestSchema, InvokeRequestSchema } from "../../gen/reach/v1/invoke_pb.js";
import { createPlainlyValid } from "../../src/api/plainly-valid.js";

const contracts = import.meta.glob<Record<string, { kind?: string }>>("../../gen/reach/v1/*_pb.ts", { eager: true });
const schemas = Object.values(contracts)
  .flatMap((exported) => Object.values(exported))
  .filter((one) => one.kind === "message") as DescMessage[];
const SIZES = [0, 1, 2, 17, 33, 65, 101, 129, 257, 513, 1001, 1025, 2049, 4097, 10_001];

function valuesOf(field: DescField): unknown[] {
  if (field.fieldKind === "map") return [];
  let values: unknown[] = [];
  if (field.message) values = [create(field.message)];
  else if (field.enum || field.scalar === ScalarType.UINT32 || field.scalar === ScalarType.DOUBLE) values = SIZES;
  else if (field.scalar === ScalarType.STRING) values = SIZES.map((size) => "!".repeat(size));
  if (field.fieldKind !== "list" || values.length === 0) return values;
  return [...values.map((value) => [value]), ...SIZES.slice(0, 11).map((size) => Array(size).fill(values[0]))];
}

test("the quick test passes no message of the contracts that protovalidate refuses", () => {
  const validator = createValidator();
  let passed = 0;
  for (const schema of schemas) {
    const isPlainlyValid = createPlainlyValid(schema);
    for (const field of schema.fields) {
      for (const value of valuesOf(field)) {
        const set = field.oneof
          ? { [field.oneof.localName]: { case: field.localName, value } }
          : { [field.localName]: value };
        const message = create(schema, set);
        if (!isPlainlyValid(message)) continue;
        passed++;
        if (validator.validate(schema, message).kind !== "valid") expect.fail(`${field} passed`);
      }
    }
  }
  expect(passed).toBeGreaterThan(1000);
});

test("ordinary calls and reads pass it", () => {
  const invoke = create(InvokeRequestSchema, { capability: "a", tags: ["b"], expiresIn: { seconds: 1n } });
  const read = create(GetCallRequestSchema, { call: { case: "requestId", value: "r" }, timeoutMs: 1000 });
  expect(createPlainlyValid(InvokeRequestSchema)(invoke)).toBe(true);
  expect(createPlainlyValid(GetCallRequestSchema)(read)).toBe(true);
});
