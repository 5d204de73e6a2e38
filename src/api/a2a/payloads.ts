import { WRAPPED_DATA_FLAG } from "../../adapters/a2a/payloads.js";
import { ExactNumber, isJsonObject, type Json, type JsonObject, JsonText, mapMembers } from "../../base/json.js";

// The SDK's server takes and gives objects, and hands a part's data on untouched. It copies everything else.

/** A message, or some of one, with ordinary numbers everywhere but in data. */
export function roundOutsideData(value: Json): Json {
  if (value instanceof ExactNumber) return Number(value.text);
  if (Array.isArray(value)) return value.map(roundOutsideData);
  if (!isJsonObject(value)) return value;
  return mapMembers(value, (member, key) => (key === "data" ? member : roundOutsideData(member)));
}

/** Data must be an object in A2A 0.3. The SDK wraps other data, but takes any JsonText for an object. */
export function wrapTextData(value: unknown): void {
  if (Array.isArray(value)) value.forEach(wrapTextData);
  if (!isJsonObject(value)) return;
  const { data, ...others } = value;
  if (value.kind === "data" && data instanceof JsonText && !data.text.startsWith("{")) {
    value.data = { value: data };
    value.metadata = { ...(value.metadata as JsonObject), [WRAPPED_DATA_FLAG]: true };
  }
  Object.values(others).forEach(wrapTextData);
}
