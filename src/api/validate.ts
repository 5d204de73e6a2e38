import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { pathToString } from "@bufbuild/protobuf/reflect";
import { createValidator } from "@bufbuild/protovalidate";
import { Refusal } from "../base/errors.js";

const validator = createValidator();

/** Checks a request against the rules on its fields in the contracts, so that every way in gives the same answer. */
export function validate<Schema extends DescMessage>(schema: Schema, message: MessageShape<Schema>): void {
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
