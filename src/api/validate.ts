import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { pathToString } from "@bufbuild/protobuf/reflect";
import { createValidator } from "@bufbuild/protovalidate";
import { Refusal } from "../base/errors.js";
import { createPlainlyValid } from "./plainly-valid.js";

const validator = createValidator();
const quickTests = new Map<DescMessage, (message: object) => boolean>();

/** Checks a request against the rules on its fields in the contracts, so that every way in gives the same answer. */
export function validate<Schema extends DescMessage>(schema: Schema, message: MessageShape<Schema>): void {
  if (!quickTests.has(schema)) quickTests.set(schema, createPlainlyValid(schema));
  if (quickTests.get(schema)?.(message)) return;
  const result = validator.validate(schema, message);
  if (result.kind === "valid") return;
  if (result.kind === "error") throw result.error;
  const fields = result.violations.map((violation) => ({
    field: pathToString(violation.field),
    message: violation.message,
  }));
  throw new Refusal("invalid_request", `${fields.map(({ field, message }) => `${field}: ${message}`).join("; ")}.`, {
    fields,
  });
}
