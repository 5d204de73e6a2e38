import { ExactNumber, isJsonObject, type Json, parseJson, stringifyJson } from "../base/json.js";

// The protocols' SDKs use JSON.parse and JSON.stringify, which round long numbers. Inside a payload, such a number
// crosses them as the marked string that an ExactNumber prints, and stringifyJson turns it back.

/** A message as an SDK should read it: exact under `payloadKey`, with ordinary numbers in the protocol's own fields. */
export function towardsSdk(text: string, payloadKey: string): string {
  if (!text.includes(`"${payloadKey}"`)) return text;
  const rounded = (value: Json): Json => {
    if (value instanceof ExactNumber) return Number(value.text);
    if (Array.isArray(value)) return value.map(rounded);
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, it]) => [key, key === payloadKey ? it : rounded(it)]));
  };
  try {
    return JSON.stringify(rounded(parseJson(text)));
  } catch {
    // The SDK reports what is not JSON.
    return text;
  }
}

/** A message that an SDK printed, as it goes on the wire. */
export function fromSdk(text: string): string {
  return stringifyJson(JSON.parse(text));
}
