import { fixedHeaders } from "../../adapters/call-headers.js";
import { createSecret, NO_SECRET, type Secret } from "../../adapters/secret.js";
import type { StdioCommand } from "../adapters/stdio-types.js";

const SECRET_NAME = /auth|key|token|secret|password|cookie/i;
/** Masking a shorter value would change results that only happen to hold it. */
const SHORTEST_SECRET = 8;

/** An entry's headers as a credential, so that a server which echoes a key does not show it to callers. */
export function secretOf({ url, headers = {} }: StdioCommand): Secret {
  const values = [...Object.entries(headers), ...new URL(url as string).searchParams]
    .flatMap(([name, value]) => (SECRET_NAME.test(name) ? [value, value.replace(/^\w+ /, "")] : []))
    .filter((value) => value.length >= SHORTEST_SECRET);
  if (values.length > 0) return createSecret(values, fixedHeaders(headers));
  return Object.keys(headers).length > 0 ? { ...NO_SECRET, headers: fixedHeaders(headers) } : NO_SECRET;
}
