import { DriverError } from "../driver.js";
import type { Sql } from "../sql.js";

// PostgreSQL reads a whole simple query before it runs any of it, and commits it without asking the client again. So
// a transaction sent as one query never waits on a replica. That protocol has no parameters, hence these literals.
// The driver's own escapeLiteral builds its result a character at a time, which stalls the server on a large payload.

const NEEDS_ESCAPE = /['\\\0]/;

export function literal(value: unknown): string {
  if (typeof value === "string") {
    if (!NEEDS_ESCAPE.test(value)) return `'${value}'`;
    if (value.includes("\0")) throw new DriverError("bad_text", "a text holds NUL");
    // The E form means the same under either setting of standard_conforming_strings.
    return ` E'${value.replaceAll("\\", "\\\\").replaceAll("'", "''")}'`;
  }
  if (value === undefined || value === null) return "null";
  if (typeof value === "boolean") return `${value}`;
  if (typeof value !== "number" || !Number.isFinite(value)) throw new DriverError("fault", `${value} is no SQL value`);
  // A minus after a minus would start a comment.
  return value < 0 ? `(${value})` : `${value}`;
}

export function render({ strings, values }: Sql): string {
  return values.reduce<string>((text, value, at) => text + literal(value) + strings[at + 1], strings[0] as string);
}
