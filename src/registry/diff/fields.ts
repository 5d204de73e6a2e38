import { isDeepStrictEqual } from "node:util";
import { isJsonObject, type Json } from "../../base/json.js";
import { member } from "../../declarations/path.js";
import { snakeKeys } from "../../declarations/print.js";
import { isSecretHeader } from "../../declarations/response-headers.js";
import type { CapabilityRecord, OfferRecord } from "../records.js";

export interface FieldDifference {
  name: string;
  before?: Json;
  after?: Json;
  overridden?: boolean;
}

const HIDDEN = "[hidden]";
const SECRET_IN_QUERY = /([?&][^=&]*(?:key|token|secret|sig|password|auth|code)[^=&]*=)[^&{]+/gi;

/** A capability under the keys that files use. */
export function capabilityFields({ spec, owner }: CapabilityRecord): object {
  const { name: _, effectInferred: __, access, ...rest } = spec;
  return snakeKeys({ ...rest, auth: access, owner });
}

export function offerFields({ spec }: OfferRecord): object {
  const { agent: _, version: __, endpoint, check, ...rest } = spec;
  const spelt = (value: unknown): unknown => (isJsonObject(value) ? snakeKeys(value) : value);
  return snakeKeys({ ...rest, endpoint: spelt(endpoint), check: spelt(check) });
}

/** The innermost keys whose values differ. A list counts as one value. */
export function fieldDifferences(before: object, after: object): FieldDifference[] {
  const [old, now] = [before, after].map((one) => JSON.parse(JSON.stringify(one)) as Json);
  return differences(old, now, []);
}

function differences(before: Json | undefined, after: Json | undefined, path: string[]): FieldDifference[] {
  if (isDeepStrictEqual(before, after)) return [];
  if (isJsonObject(before) && isJsonObject(after)) {
    return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key) =>
      differences(member(before, key) as Json, member(after, key) as Json, [...path, key]),
    );
  }
  return [{ name: path.join("."), before: shown(before, path), after: shown(after, path) }];
}

/** A diff is pasted into pull requests and logs, and people do put keys into headers and queries. */
function shown(value: Json | undefined, path: string[]): Json | undefined {
  const [field, key, header] = path;
  if (field !== "endpoint" && field !== "check") return value;
  if (isJsonObject(value))
    return Object.fromEntries(Object.entries(value).map(([name, one]) => [name, shown(one, [...path, name]) as Json]));
  if (typeof value !== "string") return value;
  if (key === "url") return value.replace(SECRET_IN_QUERY, `$1${HIDDEN}`);
  return key === "headers" && isSecretHeader(header?.toLowerCase() ?? "") ? HIDDEN : value;
}
