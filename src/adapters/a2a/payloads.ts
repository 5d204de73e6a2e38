import { isJsonObject, type Json, type JsonObject, JsonText, parseOutline, stringifyJson } from "../../base/json.js";
import { box, rewrite, unbox } from "../sdk-json.js";

/** In A2A 0.3 data must be an object, so other data is sent as `{value}` with this flag in the part's metadata. */
export const WRAPPED_DATA_FLAG = "data_part_compat";

/**
 * Turns a request that the SDK printed into what is sent, by unwrapping its payloads (see sdk-json.ts). Each binding
 * keeps data in different places. Reach wrote the whole request, so every wrapper in it holds a payload.
 */
export function fromSdk(text: string): string {
  return stringifyJson(JSON.parse(text, (_key, it) => (isJsonObject(it) && "json" in it ? unbox(it) : it)));
}

/**
 * Wraps the data of each part in an agent's answer (see sdk-json.ts). In A2A 0.3 over HTTP+JSON, that data is one level
 * deeper.
 */
export function towardsSdk(text: string, isDataNested: boolean): string {
  function boxData(part: JsonObject): void {
    const data = isDataNested ? memberOf(part.data, "data") : part.data;
    if (data === undefined) return;
    const isWrapped = isJsonObject(part.metadata) && part.metadata[WRAPPED_DATA_FLAG] === true;
    const wrapped = isWrapped ? memberOf(data, "value") : undefined;
    const boxed = box(wrapped === undefined ? data : wrapped);
    part.data = isDataNested ? { data: boxed } : boxed;
  }
  function visit(value: Json): Json {
    if (Array.isArray(value)) value.forEach(visit);
    if (!isJsonObject(value)) return value;
    for (const [key, member] of Object.entries(value)) {
      if ((key === "parts" || key === "content") && Array.isArray(member)) member.filter(isJsonObject).forEach(boxData);
      else if (key !== "metadata") visit(member);
    }
    return value;
  }
  return rewrite(text, ["data"], visit);
}

function memberOf(object: Json | undefined, key: string): Json | undefined {
  if (!(object instanceof JsonText)) return undefined;
  const outline = parseOutline(object.text, { values: 100, keepsText: (depth) => depth > 0 });
  return isJsonObject(outline) ? outline[key] : undefined;
}
